"""The page on which a person checks the cuts. Its size does not grow with the corpus."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.segment.annotations.writing import FORMATS, annotation_file
from analysis.segment.figures import Excerpt, draw_cuts, excerpt_of
from analysis.segment.recording import Recording
from oscine.audio import resample
from oscine.errors import OscineError
from oscine.results import Plot, report

TERMS = {
    "Certainty": "The share of a recording's syllables whose edges stay put when the threshold is "
    "3 dB higher or lower, times the share of its sound that was kept. It tells you where to look "
    "first, and is not the chance of being right.",
    "Left out": "A sound that is no syllable: too short, a stray outside song, too faint beside "
    "the song, or in another band. left_out.csv lists each one.",
}

_MOST_DRAWN, _MOST_EMPTY_DRAWN, _MOST_LISTED = 6, 2, 40
_PLAYED_HZ = 8000, 32_000
_HEARD_HZ, _SPEED_RATIO = (150, 12_000), 10  # for the middle of a band


def least_certain_first(recordings: Sequence[Recording]) -> list[int]:
    """Most recordings with no syllable go last, or a night of empty files would hide the rest."""
    rows = sorted(range(len(recordings)), key=lambda row: _doubt(recordings[row]))
    empty = [row for row in rows if not recordings[row].marks.labels]
    last = set(empty[_MOST_EMPTY_DRAWN:] if recordings[0].detection else empty)
    return sorted(rows, key=last.__contains__)


def _doubt(recording: Recording) -> tuple[float, int]:
    certainty = recording.detection.certainty if recording.detection else 1
    return certainty, -sum(map(len, recording.left_out_s.values()))


def cuts_plot(recording: Recording, caption: str, excerpt: Excerpt | None = None) -> Plot:
    def draw(axes: Any) -> None:
        draw_cuts(axes, recording, excerpt or excerpt_of(recording))

    return Plot(draw, caption, (9.0, 2.4))


def sections(
    text: str,
    lengths: Plot,
    recordings: Sequence[Recording],
    table: Mapping[str, list[Any]],
    stems: Sequence[Path],
) -> Iterator[report.Section]:
    rows, is_detected = least_certain_first(recordings), bool(recordings[0].detection)
    yield report.Section(
        "What was found", [*map(report.paragraph, text.splitlines()), lengths.html()]
    )
    key = "A blue bar along the top marks each syllable."
    if is_detected:
        key += (
            " It is yellow if an edge is unsure. A grey bar along the bottom is a sound left out."
        )
    parts = [report.paragraph(key)]
    for row in rows[:_MOST_DRAWN]:
        parts += _shown(recordings[row], table["recording"][row], stems[row])
    yield report.Section("The least certain recordings" if is_detected else "The cuts", parts)
    names = ["recording", "syllables", "bouts", *["certainty", "left_out"] * is_detected]
    listed = {
        name.replace("_", " "): [table[name][row] for row in rows[:_MOST_LISTED]] for name in names
    }
    caption = f"{min(len(rows), _MOST_LISTED)} of {len(rows)}. recordings.csv lists them all."
    advice = (
        "To correct a recording, open its file from the folder annotations in Raven, Audacity or "
        "Praat, and save it under the same name. Then segment again into a new folder, and give "
        "this one as --annotations."
    )
    yield report.Section("Recordings", [report.paragraph(advice), report.table(listed, caption)])


def _shown(recording: Recording, name: str, stem: Path) -> list[report.Html]:
    try:
        excerpt = excerpt_of(recording)
    except OscineError as error:  # Of an annotated recording, only the bouts have been read.
        return [report.warning(str(error))]
    caption = f"{name} has {len(recording.marks.labels)} syllable(s)."
    if found := recording.detection:
        caption += f" Its certainty is {found.certainty:.2f}. It was cut from {found.scale}."
    files = report.links("Correct it in:", map(partial(annotation_file, stem=stem), FORMATS))
    return [cuts_plot(recording, caption, excerpt).html(), _player(excerpt), files]


def _player(excerpt: Excerpt) -> report.Html:
    middle_hz, speed, how = np.sqrt(np.prod(excerpt.band)), 1.0, ""
    if middle_hz > _HEARD_HZ[1]:
        speed, how = 1 / _SPEED_RATIO, f", slowed {_SPEED_RATIO} times"
    elif middle_hz < _HEARD_HZ[0]:
        speed, how = _SPEED_RATIO, f", sped up {_SPEED_RATIO} times"
    rate = int(np.clip(excerpt.rate * speed, *_PLAYED_HZ))
    caption = f"From {excerpt.start_s:.2f} to {excerpt.stop_s:.2f} s{how}"
    return report.audio(resample(excerpt.samples, excerpt.rate * speed, rate), rate, caption)
