"""Fitting a decoder to a recording of neurons and song."""
