"""The live node: sockets, playback and recording around the streaming stages."""

DEFAULT_ADDRESS = "tcp://127.0.0.1:5556"  # The Open Ephys ZMQ Interface's own.
