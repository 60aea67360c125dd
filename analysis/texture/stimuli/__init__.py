"""The stimulus sets of a singer-recognition study, and its experiment file."""
