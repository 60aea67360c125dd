"""Offline analysis of recordings and behaviour: arrays in, results out."""
