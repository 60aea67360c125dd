"""What was found in one recording, by detection or in its annotation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.clip import END_SLACK_S, Clip
from analysis.corpus import GROUP_COLUMNS, Corpus
from analysis.manifest import ALIASES
from analysis.segment.annotations.annotation import HIGH_HZ, LOW_HZ, Annotation
from analysis.segment.detect import REASONS, Segmentation
from analysis.segment.editing import Floats, bout_of, cut_clips, find_bouts, margins_s
from analysis.segment.settings import SegmentSettings
from analysis.segmented import MARGIN_COLUMNS
from oscine.errors import OscineError
from oscine.tables import column_name

OWN_COLUMNS = ("recording", "bout", "onset_s", "offset_s", "label", *MARGIN_COLUMNS)


@dataclass(frozen=True, eq=False)
class Recording:
    """Times are seconds from the start of `clip`. `stem` names its sounds."""

    clip: Clip
    stem: str
    marks: Annotation
    intervals_s: dict[str, Floats]  # by kind: syllables, bouts, clips
    margins_s: Floats | None  # before and after each syllable
    detection: Segmentation | None

    @property
    def left_out_s(self) -> dict[str, Floats]:
        return (
            self.detection.left_out_s
            if self.detection
            else dict.fromkeys(REASONS, np.empty((0, 2)))
        )

    def syllables_in_margins(self) -> list[Clip]:
        """A stretch of samples in memory holds only its own, so it must be cut with its margins."""
        syllables_s = self.intervals_s["syllables"]
        if self.clip.path or self.margins_s is None:
            return self.clip.stretches(syllables_s)
        wide = self.clip.stretches((syllables_s + self.margins_s * [-1, 1]).clip(0))
        within_s = (syllables_s - syllables_s[:, :1] + self.margins_s[:, :1]).tolist()
        return [
            Clip(c.source, a, b, is_final=True) for c, (a, b) in zip(wide, within_s, strict=True)
        ]

    def sound_name(self, kind: str, index: int) -> str:
        return f"{kind}/{self.stem}_{index + 1:04d}.wav"

    def bouts_of(self, kind: str) -> list[int]:
        return list(bout_of(self.intervals_s[kind], self.intervals_s["bouts"]).tolist())


def recording_of(
    clip: Clip, stem: str, found: Annotation | Segmentation, settings: SegmentSettings
) -> Recording:
    info, detection = clip.info(), found if isinstance(found, Segmentation) else None
    if isinstance(found, Segmentation):  # To the digits of the tables, so that all files agree.
        times_s, count = found.syllables_s.round(6).clip(0, info.duration_s), len(found.syllables_s)
        found = Annotation(times_s, [""] * count, [], [clip.channel] * count)
    syllables_s, around_s = found.intervals_s, None
    if settings.margin_s:
        # Whole samples, so that the table's times place a syllable in its file exactly.
        starts, lengths = np.round(np.diff(syllables_s, prepend=0) * info.rate).T
        syllables_s = (
            np.column_stack([starts, starts + lengths.clip(1)]).clip(0, info.frames) / info.rate
        )
        others_s = np.concatenate(
            [np.empty((0, 2)), *(detection.left_out_s.values() if detection else ())]
        )
        around_s = margins_s(syllables_s, others_s, settings.margin_s, info.duration_s)
        around_s = np.floor(around_s * info.rate + 1e-6) / info.rate
    intervals_s = {
        "syllables": syllables_s,
        "bouts": find_bouts(syllables_s, settings.bout_gap_s),
        "clips": cut_clips(syllables_s, settings.clip_s, info.duration_s, settings.bout_gap_s),
    }
    return Recording(clip, stem, found, intervals_s, around_s, detection)


def marks_by_channel(clip: Clip, whole: Annotation) -> dict[int, Annotation]:
    """The clip's own rows of its file's annotation. With no channel, it takes every one."""
    info = Clip(clip.source).info()
    if (end_s := whole.intervals_s.max(initial=0)) > info.duration_s + END_SLACK_S:
        raise OscineError(
            f"{clip.path} lasts {info.duration_s:.3f} s, but is annotated up to {end_s:.3f} s. "
            "Check that the annotation is of this file, and in seconds."
        )
    marked = sorted({channel for channel in whole.channels if channel is not None})
    if max([*marked, clip.channel or 0]) >= info.channels:
        raise OscineError(
            f"{clip.path} has {info.channels} channel(s), fewer than {whole.file} or `channel` "
            "needs. Raven and warbleR count channels from 1, and other tables from 0."
        )
    if len(marked) > 1 and None in whole.channels:
        raise OscineError(f"{whole.file} marks several channels. Give each syllable its channel.")
    times_s, length_s = whole.intervals_s - clip.onset_s, clip.info().duration_s
    times_s = times_s.round(9) if clip.onset_s else times_s
    is_within = (times_s.mean(axis=1) >= 0) & (times_s.mean(axis=1) < length_s)
    is_within |= not clip.is_stretch
    moved = replace(
        whole, intervals_s=times_s.clip(0, length_s), columns=_true_bands(whole, info.rate)
    )
    is_within &= np.diff(moved.intervals_s)[:, 0] > 0
    found = {}
    for channel in (marked or [0]) if clip.channel is None else [clip.channel]:
        rows = [
            row
            for row in np.flatnonzero(is_within).tolist()
            if whole.channels[row] in (channel, None)
        ]
        if None in whole.channels and marked and channel not in marked:
            rows = []  # A syllable that was added to a track is on the channel of the others.
        found[channel] = replace(moved.select(rows), channels=[channel] * len(rows))
    return found


def _true_bands(marks: Annotation, rate: int) -> dict[str, list[str]]:
    """A box of the whole height says nothing, and Raven cannot do without one."""
    columns = dict(marks.columns)
    if LOW_HZ in columns and HIGH_HZ in columns:
        bands = zip(columns.pop(LOW_HZ), columns.pop(HIGH_HZ), strict=True)
        true = [("", "") if band == ("0", f"{rate / 2:.10g}") else band for band in bands]
        if any(map(any, true)):
            columns |= {LOW_HZ: [low for low, _ in true], HIGH_HZ: [high for _, high in true]}
    return columns


def own_columns(
    corpus: Corpus, found: Sequence[Recording], kind: str
) -> dict[str, list[list[Any]]]:
    """For each recording, each piece's `bout`, label, margins and marked columns.

    A marked column replaces the recording's own wherever it has a value. Bouts and clips take only
    the individual and the groups, and only where all their syllables agree.
    """
    marked = [_by_table_name(each.marks.columns) for each in found]
    columns: dict[str, list[list[Any]]] = {}
    for name in dict.fromkeys(name for each in marked for name in each):
        if kind != "syllables" and name not in ("individual", *GROUP_COLUMNS):
            continue
        defaults, columns[name] = corpus.columns.get(name, [""] * len(found)), []
        for each, own, default in zip(found, marked, defaults, strict=True):
            cells = [cell or default for cell in own.get(name, [""] * len(each.marks.labels))]
            columns[name].append(cells if kind == "syllables" else _agreed(cells, each, kind))
    columns["bout"] = _bout_numbers(found, kind)
    if kind == "syllables":
        columns["label"] = [each.marks.labels for each in found]
        if margins := [each.margins_s.round(7) for each in found if each.margins_s is not None]:
            for side, name in enumerate(MARGIN_COLUMNS):
                columns[name] = [each[:, side].tolist() for each in margins]
    return columns


def _by_table_name(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    named = {column_name(title) or "column": cells for title, cells in columns.items()}
    for name in [*ALIASES["individual"], "caller"]:
        if name in named and "individual" not in named:
            named["individual"] = named.pop(name)
    taken = {*OWN_COLUMNS, "path", *ALIASES["path"], "channel", "self", "intervals_s"}
    return {f"source_{name}" if name in taken else name: cells for name, cells in named.items()}


def _agreed(cells: list[str], recording: Recording, kind: str) -> list[str]:
    """Syllables are in order of onset, and no bout or clip cuts one."""
    onsets_s = recording.intervals_s["syllables"][:, 0]
    spans = np.searchsorted(onsets_s, recording.intervals_s[kind]).tolist()
    return [cells[first] if len(set(cells[first:last])) == 1 else "" for first, last in spans]


def _bout_numbers(recordings: Sequence[Recording], kind: str) -> list[list[int]]:
    """Each piece's bout, counted from 1 and on through the stretches of one file."""
    earlier: Counter[object] = Counter()
    numbers = []
    for each in recordings:
        file = each.clip.source, each.clip.channel
        numbers.append([earlier[file] + bout + 1 for bout in each.bouts_of(kind)])
        earlier[file] += len(each.intervals_s["bouts"])
    return numbers
