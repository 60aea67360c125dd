"""Syllables as other programs keep them: read, matched to recordings, and written again."""

from analysis.segment.annotations.annotation import Annotation
from analysis.segment.annotations.matching import annotations_for
from analysis.segment.annotations.reading import read_annotations

__all__ = ["Annotation", "annotations_for", "read_annotations"]
