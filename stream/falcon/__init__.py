"""Scoring the decoder on FALCON's B1 benchmark, by its own split and metric."""
