"""The sounds and tables of a segment folder."""

import wave
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

from analysis.clip import Clip
from analysis.corpus import RECORDING_COLUMNS, Corpus
from analysis.segment.annotations.annotation import joined
from analysis.segment.annotations.writing import annotation_stems, write_annotations
from analysis.segment.recording import OWN_COLUMNS, Recording, own_columns
from analysis.segmented import KINDS
from oscine.audio import Samples, write_sound
from oscine.results.folder import file_name, unique_names
from oscine.tables import write_rows

_HEADER_BYTES, _SAMPLE_BYTES, _FULL_SCALE = 44, 3, 2**23


def stems_of(corpus: Corpus) -> list[str]:
    individuals = corpus.columns.get("individual", [""] * len(corpus))
    stems = unique_names([clip.path or Path(clip.name) for clip in corpus])
    return [
        f"{file_name(individual)}/{name}" if individual else name
        for individual, name in zip(individuals, stems, strict=True)
    ]


def write_sounds(recording: Recording, folder: Path) -> dict[str, Any]:
    """Read each bout once, and cut all three kinds from it."""
    rate, pieces = recording.clip.rate, defaultdict(list)
    for kind, intervals_s in recording.intervals_s.items():
        (folder / kind / recording.stem).parent.mkdir(parents=True, exist_ok=True)
        starts = np.round(intervals_s[:, 0] * rate).astype(int)
        stops = starts + np.round(np.diff(intervals_s)[:, 0] * rate).astype(int).clip(1)
        if kind == "syllables" and recording.margins_s is not None:
            before, after = np.round(recording.margins_s * rate).astype(int).T
            starts, stops = (starts - before).clip(0), stops + after
        for index, bout in enumerate(recording.bouts_of(kind)):
            path = f"{folder}/{recording.sound_name(kind, index)}"
            pieces[bout].append((int(starts[index]), int(stops[index]), path))
    for of_bout in pieces.values():
        if all(_is_whole(path, stop - start) for start, stop, path in of_bout):
            continue  # A run that was stopped has cut it.
        first, last = min(piece[0] for piece in of_bout), max(piece[1] for piece in of_bout)
        samples = recording.clip.stretches([first / rate, last / rate])[0].read().samples
        _write_pieces(samples, rate, {path: slice(a - first, b - first) for a, b, path in of_bout})
    return {}


def _is_whole(path: str, frames: int) -> bool:
    file = Path(path)
    return file.exists() and file.stat().st_size == _HEADER_BYTES + frames * _SAMPLE_BYTES


def _write_pieces(samples: Samples, rate: int, spans: dict[str, slice]) -> None:
    if np.abs(samples).max() > 1:
        for path, span in spans.items():
            write_sound(path, samples[span], rate, "FLOAT")
        return
    # Syllables are so many and so small that the bout is converted once for all of them.
    steps = np.rint(samples * _FULL_SCALE).clip(max=_FULL_SCALE - 1).astype("<i4")
    packed = steps.view(np.uint8).reshape(-1, 4).take(range(_SAMPLE_BYTES), axis=1)
    for path, span in spans.items():
        with wave.open(path, "wb") as file:
            file.setparams((1, _SAMPLE_BYTES, rate, 0, "NONE", ""))
            file.writeframes(packed[span].tobytes())


def write_tables(folder: Path, corpus: Corpus, recordings: list[Recording]) -> None:
    carried = {name: cells for name, cells in corpus.columns.items() if name not in OWN_COLUMNS}
    if "recording" in corpus.columns:  # Files of one recording must still stay in one fold.
        carried.setdefault(RECORDING_COLUMNS[0], corpus.columns["recording"])
    for kind in KINDS:
        times_s = [(each.intervals_s[kind] + each.clip.onset_s).round(6) for each in recordings]
        columns: dict[str, Any] = {
            name: map(repeat, cells)
            for name, cells in (carried | {"recording": corpus.file_names}).items()
        }
        columns |= own_columns(corpus, recordings, kind)
        columns["onset_s"], columns["offset_s"] = (
            [each[:, side].tolist() for each in times_s] for side in (0, 1)
        )
        names = [name for name in columns if name not in OWN_COLUMNS]
        names += [name for name in OWN_COLUMNS if name in columns]
        rows = _rows(kind, recordings, [columns[name] for name in names])
        write_rows(folder / f"{kind}.csv", ["path", *names], rows)


def _rows(kind: str, recordings: list[Recording], columns: list[Any]) -> Iterator[list[Any]]:
    for each, *own in zip(recordings, *columns, strict=True):
        for index, cells in enumerate(zip(*own, strict=False)):  # A carried cell repeats for ever.
            yield [each.sound_name(kind, index), *cells]


def annotation_stems_of(recordings: list[Recording]) -> list[Path]:
    """The stretches and channels of one sound file share their annotation files."""
    stems = annotation_stems([each.clip.path for each in recordings if each.clip.path])
    return [stems[each.clip.path] if each.clip.path else Path(each.stem) for each in recordings]


def write_all_annotations(folder: Path, recordings: list[Recording]) -> None:
    of_file = defaultdict(list)
    for stem, each in zip(annotation_stems_of(recordings), recordings, strict=True):
        of_file[stem].append(each)
    for stem, parts in of_file.items():
        info, moved = Clip(parts[0].clip.source).info(), []
        for each in {each.clip: each for each in parts}.values():
            times_s, onset_s = each.marks.intervals_s, each.clip.onset_s
            times_s = (times_s + onset_s).round(9).clip(0, info.duration_s) if onset_s else times_s
            moved.append(replace(each.marks, intervals_s=times_s))
        marks = joined(moved)
        if not any(each.clip.channel for each in parts):  # The first channel goes without saying.
            marks = replace(marks, channels=[None] * len(marks.labels))
        write_annotations(folder, stem, marks, info)
