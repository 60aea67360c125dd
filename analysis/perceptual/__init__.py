"""Auditory perceptual distance, morphs, and their comparison with birds."""
