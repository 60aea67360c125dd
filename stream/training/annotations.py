"""Tables of times that come with a song: its motifs, and sync pulses."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from oscine.tables import read_table
from stream.names import bare_label, name_list
from stream.spans import Seconds

_MOTIF_ALIASES = {
    "onset_s": ["onset", "start", "start_s", "begin_time_s"],
    "offset_s": ["offset", "stop", "stop_s", "end", "end_s", "end_time_s"],
}


class Motifs(NamedTuple):
    """Rows of (onset, offset) in order of time, and the bout of each if the table names it."""

    spans_s: Seconds
    bouts: list[str] | None = None

    @classmethod
    def of_trials(cls, spans_s: Seconds) -> "Motifs":
        """Motifs that were cut out and joined, so that pauses say nothing of their bouts."""
        return cls(spans_s, [str(trial) for trial in range(len(spans_s))])


def read_motifs(path: Path, song_s: float, label: str | None = None) -> Motifs:
    """Times are seconds of the song file, which lasts `song_s`. `label` keeps one kind of row."""
    required = ["onset_s", "offset_s", *(["label"] if label else [])]
    table = read_table(path, required=required, aliases=_MOTIF_ALIASES)
    spans_s = np.column_stack([table.numbers("onset_s"), table.numbers("offset_s")])
    rows = np.argsort(spans_s[:, 0], kind="stable")
    if label:
        rows = rows[_labelled(table.text("label", allow_empty=True), label, path)[rows]]
    if len(rows) == 0:
        raise OscineError(f"{path} lists no motifs to use.")
    _check_spans(spans_s[rows], song_s, path)
    bouts = table.names("bout", allow_empty=True) if "bout" in table.columns else None
    return Motifs(spans_s[rows], [bouts[row] for row in rows] if bouts and all(bouts) else None)


def _labelled(labels: list[str], wanted: str, path: Path) -> NDArray[np.bool_]:
    """`A` and `a` are often different syllables, so a near miss is neither taken nor dropped."""
    present = sorted(set(labels) - {""})
    if wanted not in present:
        raise OscineError(
            f"{path} lists no motifs labelled '{wanted}'. "
            f"Its labels are: {name_list(present) or 'none'}."
        )
    if len(alike := [label for label in present if bare_label(label) == bare_label(wanted)]) > 1:
        raise OscineError(
            f"{path} has the labels {name_list(alike)}. Spell them alike if they are one motif, "
            "and otherwise rename one."
        )
    return np.asarray(np.array(labels) == wanted)


def _check_spans(spans_s: Seconds, song_s: float, path: Path) -> None:
    onsets, offsets = spans_s.T
    # Times are rounded when typed, so they may pass the next one by a hair.
    slack_s = 0.005
    problems = {
        "does not end after it starts": ~(offsets > onsets),
        f"lies outside the song, which lasts {song_s:.2f} s": (onsets < 0)
        | (offsets > song_s + slack_s),
        "overlaps the one before it": np.append(False, onsets[1:] < offsets[:-1] - slack_s),
    }
    for problem, rows in problems.items():
        if rows.any():
            onset, offset = spans_s[np.argmax(rows)]
            raise OscineError(
                f"{path}: the motif from {onset:g} to {offset:g} {problem}. "
                "List each motif once, in seconds of the song file."
            )


def read_pulse_times(path: Path) -> Seconds:
    table = read_table(path, required=["time_s"], aliases={"time_s": ["time", "onset_s"]})
    return np.unique(table.numbers("time_s"))
