"""The share of clips that were named rightly, and how sure that is.

Clips of one day succeed or fail together, so the unit is one group (a day or recording) of one
bird. The birds count as given: an interval speaks of new groups of these same birds.

Unequal units count for less, by Kish's formula. Each bird's first unit is not counted, and a day
that several birds share counts for two units at most. Without groups, each bird is one unit.

The interval is Clopper and Pearson's, extended to units that are partly right. It comes from a beta
curve with the mean and variance of a Bayesian bootstrap. That has one more unit, which is all wrong
for the lower end and all right for the upper. The variance is the larger of that between units and
that between shared days. It is doubled, since each held-out unit also trains the others. The
p-value against chance is the share of the lower end's curve that lies under one in the number of
scored birds.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

# Held-out groups are not independent either: two groups that resemble each other each name the
# other, which can double the variance.
_MUTUAL = 2
_UNITS_A_GROUP = 2  # However many birds share a day, the next day may be bad for them all.
_LEAST_VARIANCE = 1e-12


class Accuracy(NamedTuple):
    """A share from 0 to 1, with its 95% interval. As text it is like `95% (81% to 99%)`."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.0%} ({self.low:.0%} to {self.high:.0%})"

    @property
    def cell(self) -> str:
        """The text for a table in a report, where it stays on one line."""
        return str(self).replace(" ", "\N{NO-BREAK SPACE}")


def accuracy_of(
    right: ArrayLike, individuals: ArrayLike, groups: ArrayLike | None, *, balanced: bool = True
) -> Accuracy:
    """The share of clips that are `right`. If `balanced`, every bird weighs the same.

    Each argument has an entry for each scored clip. Without `groups`, a bird's clips count as one
    group. The interval is Clopper and Pearson's, extended to groups that are partly right. It
    stays wide when a few groups are all right, since the next could be all wrong.
    """
    units = _Units.of(right, individuals, groups, balanced)
    low = scipy.special.betaincinv(*units.beta(0), 0.025) if units.mean > 0 else 0
    high = scipy.special.betaincinv(*units.beta(1), 0.975) if units.mean < 1 else 1
    return Accuracy(units.mean, float(min(low, units.mean)), float(max(high, units.mean)))


def p_of_chance(right: ArrayLike, individuals: ArrayLike, groups: ArrayLike | None) -> float:
    """The one-sided p-value of a balanced accuracy, against one in the number of birds."""
    units = _Units.of(right, individuals, groups, balanced=True)
    chance = 1 / len(np.unique(np.asarray(individuals)))
    return float(scipy.special.betainc(*units.beta(0), chance)) if units.mean > 0 else 1.0


def numbered(*columns: ArrayLike) -> NDArray[np.intp]:
    """One number from 0 for each combination of the columns' values, in sorted order."""
    numbers = np.zeros((), np.intp)
    for column in columns:
        values, codes = np.unique(np.asarray(column), return_inverse=True)
        numbers = numbers * len(values) + codes
    return np.unique(numbers, return_inverse=True)[1]


class _Units(NamedTuple):
    """The units' shares of right clips, which are `worth` so many independent and equal ones."""

    mean: float
    variance: float
    worth: float

    @classmethod
    def of(
        cls, right: ArrayLike, individuals: ArrayLike, groups: ArrayLike | None, balanced: bool
    ) -> "_Units":
        hits, bird = np.asarray(right, float), numbered(individuals)
        group = bird if groups is None else numbered(groups)
        unit = numbered(bird, group)
        weight = 1 / np.bincount(bird)[bird] if balanced else np.ones(len(bird))
        mean = float(np.average(hits, weights=weight))
        weight /= weight.sum()
        by_unit, by_group = (np.bincount(each, weight * (hits - mean)) for each in (unit, group))
        # Birds that were recorded on the same day may fare alike.
        crossed = by_group @ by_group * len(by_group) / max(len(by_group) - 1, 1)
        error, count = max(by_unit @ by_unit, crossed), _worth(unit, weight)
        if groups is not None:
            error *= _MUTUAL
            count *= max(1 - (bird.max() + 1) / len(by_unit), 1 / 2)  # A bird's first only trains.
            count = min(count, _UNITS_A_GROUP * _worth(group, weight))
        return cls(mean, float(error * count), float(count))

    def beta(self, unseen: float) -> tuple[float, float]:
        """The beta curve with the mean and variance of a Bayesian bootstrap of these units, and
        of one more whose share is `unseen`."""
        count = self.worth
        mean = (count * self.mean + unseen) / (count + 1)
        squares = count * (self.variance + (self.mean - mean) ** 2) + (unseen - mean) ** 2
        variance = max(squares / (count + 1) / (count + 2), _LEAST_VARIANCE)
        size = max(mean * (1 - mean) / variance - 1, 1)
        return mean * size, (1 - mean) * size


def _worth(parts: NDArray[np.intp], weight: NDArray[np.floating]) -> float:
    """The number of equal parts that would be worth as much as these (Kish's formula)."""
    return float(1 / np.sum(np.bincount(parts, weight) ** 2))
