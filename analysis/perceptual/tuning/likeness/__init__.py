"""Tuning on judgments of likeness: ratings of pairs, and choices among triplets."""
