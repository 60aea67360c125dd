"""Syllables, bouts and clips from recordings. See docs/segmenting.md."""

from typing import TYPE_CHECKING

from oscine.lazy import exports

if TYPE_CHECKING:
    from analysis.segment.annotation_files import read_annotations
    from analysis.segment.batch import segment_corpus
    from analysis.segment.detect import Segmentation, onset_f1, segment, segment_file
    from analysis.segment.editing import cut_clips, find_bouts, shuffle_syllables
    from analysis.segment.settings import SegmentSettings

__all__ = [
    "SegmentSettings",
    "Segmentation",
    "cut_clips",
    "find_bouts",
    "onset_f1",
    "read_annotations",
    "segment",
    "segment_corpus",
    "segment_file",
    "shuffle_syllables",
]
__getattr__ = exports(
    __name__,
    {
        "SegmentSettings": "settings",
        "read_annotations": "annotation_files",
        "segment_corpus": "batch",
    }
    | dict.fromkeys(["Segmentation", "onset_f1", "segment", "segment_file"], "detect")
    | dict.fromkeys(["cut_clips", "find_bouts", "shuffle_syllables"], "editing"),
)
