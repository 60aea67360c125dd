"""Syllables as other programs keep them: read, matched to recordings, and written again.

| Format | Name, for `a.wav` | Notes |
|---|---|---|
| Raven | `a.Table.1.selections.txt` | Several recordings need `Begin File` and `File Offset`. |
| BirdNET | `a.BirdNET.selection.table.txt` | The label is the common name. |
| warbleR | `a.csv`, or any name | `sound.files` names the recording. |
| Audacity | `a.txt` | Point labels are counted and passed over. |
| Praat | `a.TextGrid` | `tier` picks the syllables, and other tiers become columns. |
| evsonganaly | `a.wav.not.mat` | It must be in MATLAB's format 7 or older. |
| A table | `a.csv` | It has `onset_s` and `offset_s`, and perhaps `label`, `path` and `channel`. |

Each syllable is cut from the channel that it was marked on. The labels `SIL` and `silence` mark
gaps. A recording with no annotation, or one that is annotated past its end, is listed as failed.

Given a folder that `segment` wrote, each recording is cut by the annotation that you changed, or as
before if you changed none. Labels, channels and your own columns come back from all three programs.
A folder that holds corrections is never replaced, even with `--overwrite`.
"""

from analysis.segment.annotations.annotation import Annotation
from analysis.segment.annotations.matching import annotations_for
from analysis.segment.annotations.reading import read_annotations

__all__ = ["Annotation", "annotations_for", "read_annotations"]
