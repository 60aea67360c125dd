"""The form that every design's results take, so that one report and one page can show them all."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from protocols.designs.trials import Column, Trials
from protocols.uncertainty import share_interval

Answer = Literal["yes", "no", "undecided"]


class Estimate(NamedTuple):
    """A value with its 95% interval. Whatever the trials cannot give is NaN."""

    value: float
    low: float = math.nan
    high: float = math.nan
    form: str = ".0f"

    @property
    def texts(self) -> tuple[str, str]:
        """The value and the interval, either of which may be empty."""
        value, low, high = ("" if math.isnan(x) else f"{x:{self.form}}" for x in self[:3])
        if low and high:
            return value, f"{low}\xa0to\xa0{high}"
        return value, f"above\xa0{low}" if low else high and f"below\xa0{high}"

    def __str__(self) -> str:
        value, interval = self.texts
        return f"{value} ({interval})" if value and interval else value


@dataclass(frozen=True)
class Table:
    """For each value of `by`, such as a class, each measure. The first is the one to plot."""

    by: str
    caption: str
    rows: dict[str, dict[str, Estimate]]
    mark: float | None = None
    """A value of the first measure that tells the reader something, such as chance."""

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows.values() for name in row))


@dataclass(frozen=True)
class Account:
    """What one stage's trials show, in the words of its design."""

    design: str
    text: str
    """A sentence with the bird as its unspoken subject, such as "pecked in 3% of sounds."."""
    tables: list[Table] = field(default_factory=list)
    answer: Answer | None = None
    """To the design's own question. None where that is only whether the bird has learned."""
    claim: str = ""
    """What "yes" says of some birds, such as "preferred one set"."""


def share(trials: Trials, happened: Column) -> Estimate:
    """The interval allows for days."""
    if not len(trials):
        return Estimate(math.nan)
    return Estimate(float(happened.mean()), *share_interval(happened, [trials.day_codes]), ".0%")


def median_s(trials: Trials, column: str) -> Estimate:
    """Woodruff's interval: that of the share below the median, read back as times."""
    timed = trials.where(trials.filled(column))
    if not len(timed):
        return Estimate(math.nan)
    times_s = timed[column].astype(float)
    lower_half = np.argsort(np.argsort(times_s)) < len(timed) / 2
    _, low, high, _ = share(timed, lower_half)
    middle = float(np.median(times_s))
    if len(timed) < 6:  # Even the whole range of five times misses the median too often.
        return Estimate(middle, form=".2f")
    low_s, high_s = np.quantile(times_s, [low, high]).tolist()
    return Estimate(middle, low_s, high_s, ".2f")


def listed(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
