"""Means of scores that share a motif, a recording or a bird, and whether they beat controls.

Sixteen continua between eight motifs are not sixteen independent tests, and neither are one bird's
curves. So the variance of a mean has a part for each kind of unit. The interval is Student's, with
few degrees of freedom where units are few. Errors and their ratios are treated as logarithms.

A method beats its controls if the 95% interval of its error over each control's lies below 1. It
does not if one interval lies above 0.95. Otherwise the finding is undecided.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from oscine.results.finding import Answer
from oscine.student import critical_t, t_tails

Floats = NDArray[np.float64]
# One kind of unit. Each score lists those that it belongs to, such as a continuum's two motifs.
Kind = Sequence[Iterable[Hashable]]

# To err more than this share of what a control does is no gain worth having.
_NO_BETTER = 0.95
INTERVAL = "Of intervals made in this way, 95 in 100 hold the true value."
_NORMAL_95 = 1.96
_LARGEST_LOG = 100
# A kind with few units may by chance seem to add nothing, so its doubt never vanishes wholly.
# Nor may a chance difference between two birds hide every result.
_LEAST_FREEDOM, _FEW_UNITS_FREEDOM = 2, 6


class Estimate(NamedTuple):
    """A value, its 95% interval, and the two-sided p-value against zero. NaN where unknown."""

    value: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan

    def text(self, form: str, unit: str = "") -> str:
        limits = f"95% interval {self.low:{form}} to {self.high:{form}}"
        return f"{self.value:{form}}{unit} ({'no interval' if math.isnan(self.low) else limits})"

    def brief(self, form: str) -> str:
        """For a table's cell."""
        limits = "" if math.isnan(self.low) else f" ({self.low:{form}} to {self.high:{form}})"
        return "-" if math.isnan(self.value) else f"{self.value:{form}}{limits}"

    def cells(self, name: str) -> dict[str, float]:
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


class Design:
    """Which scores share which units. The kinds may be crossed or nested.

    Each kind's variance is found by the method of moments, and counts as zero if that is negative.
    Scores of one of the `clusters` are first joined into one, which weighs as much as they did.
    No interval is narrower than independent scores would give.
    """

    def __init__(self, count: int, *kinds: Kind, clusters: ArrayLike | None = None) -> None:
        labels = np.arange(count) if clusters is None else clusters
        _, firsts, self._cluster = np.unique(labels, return_index=True, return_inverse=True)
        self.count = count = len(firsts)
        members = [_members([kind[row] for row in firsts]) for kind in kinds]
        members = [each for each in members if each.size]
        self._centred = centred = [each - each.mean(axis=0) for each in members]
        # The last kind is each score's own noise.
        self._overlaps = np.full((len(centred) + 1, len(centred) + 1), count - 1.0)
        for at, one in enumerate(centred):
            self._overlaps[at, :-1] = [np.square(one.T @ other).sum() for other in centred]
            self._overlaps[at, -1] = self._overlaps[-1, at] = np.square(one).sum()
        self._reach = np.array([*(np.square(z.mean(axis=0)).sum() for z in members), 1 / count])

    def mean(self, scores: ArrayLike) -> Estimate:
        values = np.asarray(scores, float)
        mean = float(values.mean())
        if self.count < 2:
            return Estimate(mean)
        apart = np.bincount(self._cluster, values - mean) * self.count / len(values)
        squares = [*(np.square(apart @ each).sum() for each in self._centred), apart @ apart]
        parts = np.linalg.lstsq(self._overlaps, squares, rcond=1e-9)[0].clip(0) * self._reach
        parts[-1] += max(values.var(ddof=1) / len(values) - parts.sum(), 0)  # As if independent.
        if not (error := math.sqrt(parts.sum())):
            return Estimate(mean, mean, mean, float(mean == 0))
        freedoms = np.square(self._overlaps[-1]) / self._overlaps.diagonal()
        freedoms = freedoms.clip(min(_LEAST_FREEDOM, self.count - 1))
        freedom = min(error**2 / (parts / freedoms).sum(), max(freedoms.min(), _FEW_UNITS_FREEDOM))
        margin = critical_t(freedom) * error
        p_value = t_tails(mean / error, freedom)
        return Estimate(mean, mean - margin, mean + margin, p_value)

    def size(self, scores: ArrayLike) -> Estimate:
        """A mean that cannot be negative, such as an error's. Its interval is even in ratio."""
        mean, _, high, _ = self.mean(scores)
        ratio = math.exp(min(high / mean - 1, _LARGEST_LOG)) if mean > 0 else 1
        return Estimate(mean, mean / ratio, mean * ratio)

    def share(self, hits: ArrayLike) -> Estimate:
        """Clopper and Pearson's interval, on as many independent tries as these are worth."""
        share, _, high, _ = self.mean(hits)
        if self.count < 2:
            return Estimate(share)
        worth = float(len(self._cluster))
        if high > share:
            worth = min(worth, share * (1 - share) * (_NORMAL_95 / (high - share)) ** 2)
        right, wrong = share * worth, (1 - share) * worth
        low = scipy.special.betaincinv(right, wrong + 1, 0.025) if right else 0
        high = scipy.special.betaincinv(right + 1, wrong, 0.975) if wrong else 1
        return Estimate(share, float(low), float(high))

    def ratio(self, errors: Floats, others: Floats) -> Estimate:
        """One mean error over another, with the p-value against 1.

        Large errors also scatter more, so the test is of the ratio's logarithm.
        """
        own, theirs = float(errors.mean()), float(others.mean())
        if not theirs:
            return Estimate(*[math.inf if own else 1.0] * 3)
        if not own:
            _, least, _, p_value = self.mean(others / theirs)
            return Estimate(0, 0, max(1 - least, 0) if self.count > 1 else math.nan, p_value)
        *logs, p_value = self.mean(math.log(own / theirs) + errors / own - others / theirs)
        value, low, high = np.exp(np.minimum(logs, _LARGEST_LOG)).tolist()
        return Estimate(value, low, high, p_value)


class Contest(NamedTuple):
    """How many times as much a method errs as each control does, and which control decides."""

    answer: Answer
    control: str
    ratios: dict[str, Estimate]

    @classmethod
    def of(cls, design: Design, errors: Floats, controls: Mapping[str, Floats]) -> "Contest":
        """It is won by beating every control, and lost once one cannot be beaten by much."""
        ratios = {name: design.ratio(errors, theirs) for name, theirs in controls.items()}
        lost = [name for name in ratios if ratios[name].low >= _NO_BETTER]
        unbeaten = [name for name in ratios if not ratios[name].high < 1]
        deciding = max(lost or unbeaten or ratios, key=lambda name: ratios[name].value)
        return cls("no" if lost else "undecided" if unbeaten else "yes", deciding, ratios)

    @property
    def ratio(self) -> Estimate:
        return self.ratios[self.control]

    def rows(self) -> list[dict[str, object]]:
        """For a table: each control's ratio, with its interval and p-value."""
        return [
            {"control": name, **ratio.cells("ratio"), "p_value": ratio.p_value}
            for name, ratio in self.ratios.items()
        ]


def _members(kind: Kind) -> Floats:
    """Shape (scores, units). A unit that all scores share cannot be compared, and is left out."""
    places: dict[Hashable, int] = {}
    cells = [
        (row, places.setdefault(unit, len(places))) for row, own in enumerate(kind) for unit in own
    ]
    members = np.zeros((len(kind), len(places)))
    members[tuple(zip(*cells, strict=True))] = 1
    return members[:, ~members.all(axis=0)]
