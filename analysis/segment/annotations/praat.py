"""Praat's TextGrids, in the long or the short text form.

One interval tier holds the syllables, and its empty intervals are gaps. A tier cannot hold two
intervals at once, so syllables that overlap go to tiers named like `syllables (overlap 1)`. A
column is a tier named like `syllables: Individual`, and `Channel` there counts from 1. Any other
interval tier is read as a column too. A syllable takes the text of the interval that covers most of
it, so a boundary need be moved on the first tier only.
"""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from analysis.segment.annotations.annotation import Annotation, from_fields, seconds_text
from oscine.audio import SoundInfo
from oscine.errors import OscineError

_OUR_TIER = "syllables"
_TIER_NAME = re.compile(r"(?P<lane>(?P<base>.*?)( \(overlap \d+\))?)(: (?P<column>.+))?", re.S)
# The long and short forms hold the same texts and numbers. All else is names and comments.
_VALUE = re.compile(r'"((?:[^"]|"")*)"|![^\n]*|(?<![^\s=])([-+.\d][-+.\deE]*)(?!\S)')

Interval = tuple[float, float, str]


class _Tier(NamedTuple):
    name: str
    intervals: list[Interval]  # Only those with a text, in order.


def read_textgrid(file: Path, text: str, tier: str | None) -> Annotation:
    try:
        tiers = list(_interval_tiers(text))
    except ValueError as error:
        raise OscineError(
            f"{file} is cut off, or is not a TextGrid in text form. Save it again from Praat."
        ) from error
    names = [each.name for each in tiers]
    parts = [_parts(name, names) for name in names]
    bases = [name for name, (base, _, _) in zip(names, parts, strict=True) if base == name]
    wanted = tier or (_OUR_TIER if _OUR_TIER in bases else None)
    chosen = [name for name in bases if wanted is None or name.lower() == wanted.lower()]
    if len(chosen) != 1:
        listed = ", ".join(bases) or "none"
        raise OscineError(f"Choose one interval tier of {file} with `tier`. It has: {listed}.")
    intervals: list[Interval] = []
    fields: list[dict[str, str]] = []
    for lane in (
        t for t, (base, _, col) in zip(tiers, parts, strict=True) if base == chosen[0] and not col
    ):
        columns = {
            column if of == lane.name else other.name: _texts_at(lane.intervals, other.intervals)
            for other, (base, of, column) in zip(tiers, parts, strict=True)
            if base != chosen[0] or (column and of == lane.name)
        }
        intervals += lane.intervals
        fields += [
            {n: each[row] for n, each in columns.items()} for row in range(len(lane.intervals))
        ]
    labels = [label for _, _, label in intervals]
    return from_fields(file, [interval[:2] for interval in intervals], labels, fields)


def praat_text(marks: Annotation, info: SoundInfo) -> str:
    lanes: list[list[int]] = [[]]
    times_s, labels, fields = (
        _pairs(marks),
        marks.written_labels,
        marks.rows_as_fields(),
    )
    for row, (onset_s, _) in enumerate(times_s):
        free = next((lane for lane in lanes if not lane or times_s[lane[-1]][1] <= onset_s), None)
        if free is None:
            lanes.append(free := [])
        free.append(row)
    tiers: dict[str, list[Interval]] = {}
    columns = dict.fromkeys([*marks.columns, *(name for row in fields for name in row)])
    for number, rows in enumerate(lanes):
        name = f"{_OUR_TIER} (overlap {number})" if number else _OUR_TIER
        tiers[name] = [(*times_s[row], labels[row]) for row in rows]
        for column in columns:
            tiers[f"{name}: {column}"] = [(*times_s[r], fields[r].get(column, "")) for r in rows]
    span = ["xmin = 0", f"xmax = {seconds_text(info.duration_s)}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *span]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, marked) in enumerate(tiers.items(), 1):
        intervals = list(_with_gaps(marked, info.duration_s))
        head = ['class = "IntervalTier"', f"name = {_quoted(name)}", *span]
        lines += [f"    item [{number}]:", *(f"        {line}" for line in head)]
        lines.append(f"        intervals: size = {len(intervals)}")
        for place, (onset_s, offset_s, text) in enumerate(intervals, 1):
            lines += [
                f"        intervals [{place}]:",
                f"            xmin = {seconds_text(onset_s)}",
                f"            xmax = {seconds_text(offset_s)}",
                f"            text = {_quoted(text)}",
            ]
    return "\n".join(lines) + "\n"


def _pairs(marks: Annotation) -> list[tuple[float, float]]:
    return [(onset_s, offset_s) for onset_s, offset_s in marks.intervals_s.tolist()]


def _parts(name: str, names: list[str]) -> tuple[str, str, str]:
    """The tier that a tier belongs to, the one whose intervals it follows, and its column."""
    parts = _TIER_NAME.fullmatch(name)
    if parts and parts["base"] in names:
        return parts["base"], parts["lane"], parts["column"] or ""
    return name, name, ""


def _texts_at(syllables: list[Interval], others: list[Interval]) -> list[str]:
    onsets_s, offsets_s = (np.array([each[side] for each in others]) for side in (0, 1))
    texts = []
    for onset_s, offset_s, _ in syllables:
        first, last = (
            np.searchsorted(offsets_s, onset_s, "right"),
            np.searchsorted(onsets_s, offset_s),
        )
        shared_s = offsets_s[first:last].clip(max=offset_s) - onsets_s[first:last].clip(onset_s)
        texts.append(others[first + shared_s.argmax()][2] if shared_s.size else "")
    return texts


def _with_gaps(marked: list[Interval], duration_s: float) -> Iterator[Interval]:
    reached_s = 0.0
    for interval in marked:
        if interval[0] > reached_s:
            yield reached_s, interval[0], ""
        yield interval
        reached_s = interval[1]
    if reached_s < duration_s:
        yield reached_s, duration_s, ""


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _interval_tiers(text: str) -> Iterator[_Tier]:
    found = _VALUE.finditer(text)
    values = (each[each.lastindex].replace('""', '"').strip() for each in found if each.lastindex)
    _, _, _, _, tiers = islice(values, 5)
    for _ in range(int(tiers)):
        kind, name, _, _, count = islice(values, 5)
        if kind == "IntervalTier":
            rows = (islice(values, 3) for _ in range(int(count)))
            intervals = [(float(onset), float(offset), label) for onset, offset, label in rows]
            yield _Tier(name, sorted(interval for interval in intervals if interval[2]))
        else:
            list(islice(values, 2 * int(count)))  # Points have a time and a mark.
