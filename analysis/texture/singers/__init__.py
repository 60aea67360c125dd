"""Telling singers apart by texture: clustering, classification and their report."""
