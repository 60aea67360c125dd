"""The live node: sockets, playback and recording around the streaming stages."""
