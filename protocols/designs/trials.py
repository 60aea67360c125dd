"""Some rows of a bird's records, and the ways in which the designs divide them."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.coded import Coded, coded

Column = NDArray[Any]


@dataclass(frozen=True)
class Trials:
    """`columns` are named as by `rig.read_trials`."""

    columns: Mapping[str, Column]
    rows: NDArray[np.intp]
    known: dict[str, Coded] = field(default_factory=dict)
    """Whole columns that have been coded already."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Column:
        """A column that these records lack is empty text."""
        if name not in self.columns:
            return np.full(len(self), "", object)
        return self.columns[name][self.rows]

    def where(self, chosen: Column) -> "Trials":
        return Trials(self.columns, self.rows[chosen], self.known)

    def filled(self, name: str) -> NDArray[np.bool_]:
        if name in self.columns and self.columns[name].dtype.kind == "f":
            return np.asarray(~np.isnan(self[name]))
        return ~self.has(name, "")

    def has(self, name: str, *texts: str) -> NDArray[np.bool_]:
        """Which rows hold one of these in a column."""
        cells = self._cells(name)
        return Coded([value in texts for value in cells.values], cells.codes).array(bool)

    def _cells(self, name: str) -> Coded:
        """Its `values` are those of the whole column."""
        if name not in self.columns:
            return Coded.constant("", len(self))
        if name not in self.known:
            self.known[name] = coded(self.columns[name])
        return Coded(self.known[name].values, self.known[name].codes.take(self.rows))

    def by(self, name: str) -> Iterator[tuple[str, "Trials"]]:
        """Divided by a column, in the order of its values. Empty cells are left out."""
        filled = self.where(self.filled(name))
        members = dict(filled._cells(name).map(str).merged().members())
        for value in sorted((value for value, rows in members.items() if len(rows)), key=_natural):
            yield value, filled.where(members[value])

    @property
    def days(self) -> list[str]:
        days = self._cells("day")
        return sorted(days.values[place] for place in np.flatnonzero(np.bincount(days.codes)))

    @property
    def day_codes(self) -> NDArray[np.intp]:
        return self._cells("day").codes

    @property
    def dates(self) -> str:
        days = self.days
        return f"on {days[0]}" if len(days) == 1 else f"from {days[0]} to {days[-1]}"

    def recent(self, days: int | None) -> "Trials":
        """The last `days`, or else the later half, so that the time of learning is left out."""
        every = self.days
        first = every[-(days or math.ceil(len(every) / 2)) :][0]
        return self.where(self._cells("day").map(first.__le__).array(bool))


def pecks_in_sound(pecks: Column, onset_s: Column, offset_s: Column) -> NDArray[np.float64]:
    """For each trial, from the columns of those names. NaN where the sound was not timed."""
    counts = np.where(np.isnan(onset_s + offset_s), np.nan, 0.0)
    # Only few trials need be parsed: any peck during a sound has this phase.
    for row in np.flatnonzero(np.fromiter(('"playing"' in text for text in pecks), bool)):
        times_s = (time_s for time_s, _, _ in json.loads(pecks[row]))
        counts[row] += sum(onset_s[row] <= time_s < offset_s[row] for time_s in times_s)
    return counts


def _natural(value: str) -> list[Any]:
    """So that step 2 comes before step 10."""
    parts = re.split(r"(\d+)", value)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]
