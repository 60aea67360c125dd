"""Intervals and tests for trials that share a sound, a day or a bird, and so are not independent.

An estimate's variance is that of independent trials (or birds), plus what each kind of unit adds
to it. A few units may agree by chance and so seem to add nothing. Therefore no interval is narrower
than the t interval of any one kind of unit, which for two days has one degree of freedom.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oscine.coded import coded
from oscine.student import critical_t, t_tails
from protocols.measures import NO_PORT, Counts, counts_of, interval, ports_of

Floats = NDArray[np.float64]

# For tests, which a chance difference between two days would otherwise fail. They stay valid,
# since a bird that cannot tell the sounds apart does no better on one day than on another.
_LEAST_FREEDOM = 2.0
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Spread:
    """The variance of an estimate, and the degrees of freedom with which it is known."""

    variance: float = 0.0
    freedom: float = math.inf
    floors: tuple["Spread", ...] = ()
    """What each kind of unit gives when taken alone."""

    def __add__(self, other: "Spread") -> "Spread":
        """Each part counts by its variance. Satterthwaite's rule covers too little on few units."""
        variance = self.variance + other.variance
        doubt = sum(part.variance / part.freedom for part in (self, other))
        return Spread(variance, variance / doubt if doubt else math.inf, self.floors + other.floors)

    def p_value(self, estimate: float) -> float:
        """The two-sided t-test against zero."""
        if not self.variance:
            return 0.0 if estimate else 1.0
        tests = [(each.variance, max(each.freedom, _LEAST_FREEDOM)) for each in self.floors]
        tests.append((self.variance, self.freedom))
        return max(t_tails(estimate / math.sqrt(variance), freedom) for variance, freedom in tests)

    def margin(self, confidence: float = 0.95) -> float:
        """Half the width of the t interval."""
        spreads = (self, *self.floors)
        return max(
            critical_t(each.freedom, confidence) * math.sqrt(each.variance) for each in spreads
        )


def added_by(
    units: Sequence[ArrayLike],
    influence: Floats,
    *,
    strata: ArrayLike = 0,
    information: ArrayLike = 1.0,
    within: ArrayLike | None = None,
) -> Spread:
    """What crossed kinds of unit add to a variance: the covariance of rows that share a unit.

    Each kind labels every row. `influence` is how far each row moved the estimate. It sums to zero
    in each of the `strata`, in which a row weighs as its `information` does. Rows that share a
    label of `within`, such as a bird, have had their covariance counted already.
    """
    total, rows = Spread(), len(influence)
    stratum = codes_of(np.broadcast_to(strata, rows))
    weight = np.broadcast_to(np.asarray(information, float), rows)
    whole = np.bincount(stratum, weight)[stratum]

    def corrected(in_cell: NDArray[Any]) -> tuple[Floats, Floats]:
        """A unit pulls the estimate towards itself, which hides that share of its scatter."""
        left = 1 - in_cell / whole
        return influence / np.sqrt(np.where(left > _ROUNDING, left, np.inf)), left

    for unit in map(codes_of, units):
        cell = _crossed(unit, stratum)
        moved, left = corrected(np.bincount(cell, weight).take(cell))
        if not (compared := left > _ROUNDING).any():
            continue
        counted: NDArray[Any]
        if within is None:
            counted = corrected(weight)[0][compared]
        else:
            group = codes_of(within)
            # The scatter between groups misses what they all share, even each one's own part of it.
            moved *= math.sqrt(1 + 1 / max(group.max(), 1))
            counted = np.bincount(_crossed(unit, group), moved)
        of_units = float(np.sum(np.bincount(unit, moved) ** 2))
        if of_units <= _ROUNDING * float(influence @ influence):
            continue
        sizes = np.bincount(unit, weight * compared)
        freedom = float(sizes.sum() * np.sum(weight * left) / np.sum(sizes**2))
        total += Spread(floors=(Spread(of_units, max(freedom, 1)),))
        added = of_units - float(np.sum(counted**2))
        if added > _ROUNDING * of_units:
            # What is added is as unsure as the units' whole variance. The limit of one half lets
            # the interval widen smoothly from an addition of nothing.
            total += Spread(added, max(freedom, _LEAST_FREEDOM) * max(added / of_units, 0.5))
    return total


def share_interval(
    happened: ArrayLike, units: Sequence[ArrayLike], strata: ArrayLike = 0
) -> tuple[float, float]:
    """Wilson's 95% interval, on as many independent trials as these are worth."""
    values = np.asarray(happened, float)
    if not (count := len(values)):
        return math.nan, math.nan
    share = float(values.mean())
    # A unit that all rows share, such as the day of one day's trials, adds nothing.
    units = [unit for unit in map(np.asarray, units) if (unit != unit[0]).any()]
    added = (
        added_by(units, deviations(values, strata) / count, strata=strata) if units else Spread()
    )
    return _widened(share, count, added)


def _widened(share: float, trials: float, added: Spread) -> tuple[float, float]:
    if added.floors and 0 < share < 1:
        of_trials = Spread(share * (1 - share) / trials)
        trials *= (of_trials.margin() / (of_trials + added).margin()) ** 2
    return interval(share * trials, trials)


def deviations(values: ArrayLike, strata: ArrayLike) -> Floats:
    """Each value less the mean of its stratum."""
    numbers = np.asarray(values, float)
    stratum = codes_of(np.broadcast_to(strata, len(numbers)))
    return np.asarray(numbers - (np.bincount(stratum, numbers) / np.bincount(stratum))[stratum])


@dataclass(frozen=True, eq=False, kw_only=True)
class Answers(Counts):
    """Counts whose interval and test allow for the units, such as sounds and days, of their trials.

    A unit that is alone on its side cannot be compared with another, and adds nothing.
    """

    asked: NDArray[np.intp]
    """The port, as a row of `table`."""
    was_correct: NDArray[np.bool_]
    units: list[NDArray[Any]]

    @classmethod
    def of(cls, answer: NDArray[Any], response: NDArray[Any], *units: NDArray[Any]) -> Self:
        """From the columns of those names. Ignored and unscored trials are left out."""
        asked, went = ports_of(answer), ports_of(response)
        scored = (asked != NO_PORT) & (went != NO_PORT)
        return cls(
            *astuple(counts_of(asked, went)),
            asked=asked[scored],
            was_correct=(asked == went)[scored],
            units=[unit[scored] for unit in units],
        )

    @cached_property
    def accuracy_interval(self) -> tuple[float, float]:
        return share_interval(self.was_correct, self.units, self.asked)

    @cached_property
    def even_interval(self) -> tuple[float, float]:
        added = (
            added_by(self.units, self.influence(), strata=self.asked) if self.trials else Spread()
        )
        return _widened(self.even_accuracy, self.even_trials, added)

    @property
    def p_chance(self) -> float:
        """The t-test of balanced accuracy, or `p_shuffled` where that is the stricter."""
        exact = self.p_shuffled
        if math.isnan(exact):
            return exact
        added = added_by(self.units, self.influence(), strata=self.asked)
        if not added.floors:
            return exact
        table = self.table
        asked = table.sum(1) > 0
        trials, guessed = table.sum(1)[asked], table.sum(0)[asked] / self.trials
        excess = float(np.mean(table.diagonal()[asked] / trials - guessed))
        spread = Spread(float(np.sum(guessed * (1 - guessed) / trials)) / len(trials) ** 2) + added
        return max(exact, spread.p_value(excess))

    def influence(self) -> Floats:
        """How far each trial moved `even_accuracy`."""
        trials = self.table.sum(1)
        moved = deviations(self.was_correct, self.asked)
        return np.asarray(moved / (np.count_nonzero(trials) * trials[self.asked]))


def codes_of(labels: ArrayLike) -> NDArray[np.intp]:
    """A number for each label. Sorting would take far longer on text."""
    values = np.asarray(labels)
    if values.dtype.kind != "i" or not len(values):
        return coded(values).codes
    if int(values.max()) - int(low := values.min()) > 4 * len(values):
        return np.unique(values, return_inverse=True)[1]
    values = values.astype(np.intp, copy=False) - low
    is_used = np.bincount(values) > 0
    return np.asarray(values if is_used.all() else (is_used.cumsum() - 1).take(values))


def _crossed(first: NDArray[np.intp], second: NDArray[np.intp]) -> NDArray[np.intp]:
    return codes_of(first * (second.max() + 1) + second)
