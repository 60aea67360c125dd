"""Which kind of annotation a file is, and evsonganaly's `.not.mat`."""

from pathlib import Path

import numpy as np

from analysis.segment.annotations.annotation import Annotation, from_fields
from analysis.segment.annotations.audacity import is_label_track, read_label_track
from analysis.segment.annotations.praat import read_textgrid
from analysis.segment.annotations.selections import read_selections
from oscine.errors import MissingFile, OscineError
from oscine.files import PathLike, read_text
from oscine.tables import TABLE_SUFFIXES

SUFFIXES = frozenset({".mat", ".textgrid", ".txt", *TABLE_SUFFIXES})

_MAX_BYTES = 100_000_000


def read_annotations(path: PathLike, tier: str | None = None) -> Annotation:
    """Read the syllables that were marked in Raven, Audacity, Praat, evsonganaly or a table.

    Parameters
    ----------
    path : str or Path
        One annotation file.
    tier : str, optional
        The interval tier to use of a TextGrid with several.

    Returns
    -------
    Annotation
        `intervals_s`, shape (n, 2), in seconds and in order of onset, with their `labels`,
        `channels`, `recordings` and other `columns`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("song.csv").write_text("onset_s,offset_s,label\\n0.25,0.5,a\\n")
    >>> read_annotations("song.csv").intervals_s.tolist()
    [[0.25, 0.5]]
    """
    file = Path(path)
    if not file.is_file():
        raise MissingFile(f"There is no annotation file {file}.")
    if (suffix := file.suffix.lower()) == ".mat":
        return _read_notmat(file)
    if suffix == ".textgrid":
        return read_textgrid(file, read_text(file, limit_bytes=_MAX_BYTES), tier)
    if suffix == ".txt" and is_label_track(read_text(file, limit_bytes=_MAX_BYTES)):
        return read_label_track(file)
    return read_selections(file)


def _read_notmat(file: Path) -> Annotation:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        stored = loadmat(file, variable_names=["onsets", "offsets", "labels"])
        onsets_ms, offsets_ms = (
            stored[name].ravel().astype(float) for name in ("onsets", "offsets")
        )
        labels = list("".join(stored["labels"].ravel()))
    except (
        MatReadError,
        ValueError,
        KeyError,
        TypeError,
        OSError,
        IndexError,
        NotImplementedError,
    ) as error:
        raise OscineError(
            f"{file} is not a .not.mat file with onsets, offsets and labels ({error}). "
            "Save it again from evsonganaly, in MATLAB's format 7 or older."
        ) from error
    if not onsets_ms.size == offsets_ms.size == len(labels):
        raise OscineError(f"{file} has unequal numbers of onsets, offsets and labels.")
    times_s = np.column_stack([onsets_ms, offsets_ms]) / 1000
    return from_fields(file, times_s, labels, [{}] * len(labels))
