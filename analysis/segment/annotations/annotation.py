"""What any annotation file says, whichever program wrote it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from analysis.clip import END_SLACK_S
from analysis.segment.editing import Floats
from oscine.errors import OscineError
from oscine.tables import column_name

SILENCE_LABELS = frozenset({"sil", "silence", "nocall"})  # BirdNET gives an empty file the last.
UNLABELLED = "(unlabelled)"  # Praat takes an empty label for a gap, and crowsetta refuses one.
CHANNEL, LOW_HZ, HIGH_HZ = "Channel", "Low Freq (Hz)", "High Freq (Hz)"

_SPARE_ZEROS = re.compile(r"(\.\d*[1-9])0+$|\.0*$")


@dataclass(frozen=True, eq=False)
class Annotation:
    """Marked syllables, in order of onset.

    Attributes
    ----------
    intervals_s : ndarray of shape (n, 2)
        Onsets and offsets in seconds.
    labels : list of str
    recordings : list of str
        The sound file of each syllable, as typed. The list is empty if the file names none.
    channels : list of int or None
        Counted from 0, or None where the file does not say.
    columns : dict of str to list of str
        The other columns, under their names as typed.
    """

    intervals_s: Floats
    labels: list[str]
    recordings: list[str]
    channels: list[int | None]
    columns: dict[str, list[str]] = field(default_factory=dict)
    file: Path | None = None
    named: Sequence[str] = ()  # Every recording with a row, even one that marks no syllable.
    points: int = 0

    def select(self, rows: Sequence[int]) -> "Annotation":
        return replace(
            self,
            intervals_s=self.intervals_s[list(rows)],
            labels=[self.labels[row] for row in rows],
            recordings=[self.recordings[row] for row in rows] if self.recordings else [],
            channels=[self.channels[row] for row in rows],
            columns={name: [cells[row] for row in rows] for name, cells in self.columns.items()},
            named=(),
        )

    @property
    def written_labels(self) -> list[str]:
        return [label or UNLABELLED for label in self.labels]

    def rows_as_fields(self) -> list[dict[str, str]]:
        """What each syllable has besides its times and label, for formats that have no columns."""
        columns = dict(self.columns)
        if any(each is not None for each in self.channels):
            columns[CHANNEL] = ["" if each is None else str(each + 1) for each in self.channels]
        rows = range(len(self.labels))
        return [{name: cells[row] for name, cells in columns.items() if cells[row]} for row in rows]


def from_fields(
    file: Path, intervals_s: ArrayLike, labels: list[str], fields: Sequence[Mapping[str, str]]
) -> Annotation:
    """The reverse of `rows_as_fields`."""
    names = dict.fromkeys(name for row in fields for name in row)
    columns = {name: [row.get(name, "") for row in fields] for name in names}
    typed = columns.pop(CHANNEL, [""] * len(fields))
    for cell in (
        cell
        for cell in typed
        if cell and not (cell.isdecimal() and 0 < len(cell) < 5 and int(cell))
    ):
        raise OscineError(f"{file}: '{cell}' is no channel. Count from 1.")
    channels = [int(cell) - 1 if cell else None for cell in typed]
    return checked(
        Annotation(np.reshape(intervals_s, (-1, 2)), labels, [], channels, columns, file)
    )


def joined(parts: Sequence[Annotation]) -> Annotation:
    """One annotation of the same recording's stretches and channels."""
    names = dict.fromkeys(name for part in parts for name in part.columns)
    whole = Annotation(
        np.concatenate([part.intervals_s for part in parts]),
        [label for part in parts for label in part.labels],
        [],
        [channel for part in parts for channel in part.channels],
        {
            name: [
                cell for part in parts for cell in part.columns.get(name, [""] * len(part.labels))
            ]
            for name in names
        },
    )
    return whole.select(np.argsort(whole.intervals_s[:, 0], kind="stable").tolist())


def checked(typed: Annotation) -> Annotation:
    """Without points and marked silences, and in order of onset. Impossible times are refused."""
    times_s = typed.intervals_s.astype(np.float64)
    # A program that smooths the sound puts the first onset a little before its start.
    wrong = ~((times_s[:, 0] >= -END_SLACK_S) & (times_s[:, 1] >= times_s[:, 0]))
    for onset_s, offset_s in times_s[wrong][:1]:
        raise OscineError(
            f"{typed.file} has a syllable from {onset_s:g} s to {offset_s:g} s. Mend it."
        )
    if len(set(map(column_name, typed.columns))) < len(typed.columns):
        raise OscineError(f"{typed.file} has two columns or tiers of one name. Rename one.")
    times_s = times_s.clip(0)
    is_point = times_s[:, 1] == times_s[:, 0]
    rows = [
        row
        for row in np.argsort(times_s[:, 0], kind="stable").tolist()
        if not is_point[row] and typed.labels[row].lower() not in SILENCE_LABELS
    ]
    labels = ["" if label == UNLABELLED else label for label in typed.labels]
    hertz = {  # Each program gives them decimals of its own.
        name: [_SPARE_ZEROS.sub(r"\1", cell) for cell in cells]
        for name, cells in typed.columns.items()
        if name in (LOW_HZ, HIGH_HZ)
    }
    kept = replace(typed, intervals_s=times_s, labels=labels, columns=typed.columns | hertz).select(
        rows
    )
    return replace(kept, named=list(dict.fromkeys(typed.recordings)), points=int(is_point.sum()))


def hertz_text(cell: str) -> str:
    """With a decimal point, as the programs write it and as crowsetta needs."""
    return f"{cell}.0" if cell.isdecimal() else cell


def seconds_text(time_s: float) -> str:
    """Every digit, and no exponent, which not every program reads."""
    return np.format_float_positional(time_s, trim="0")
