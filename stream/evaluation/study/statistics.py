"""Intervals and tests, whose unit is the bout: the motifs of one bout are alike.

In cross-validation the bouts are not independent either. Those of one fold share a fitted model,
and each bout helps to train the models that the others are scored by.

So every 95% interval is the wider of two t intervals, whose errors come from leaving out one
group at a time. The first is over bouts. Its variance is doubled, which is Nadeau and Bengio's
correction for overlapping training sets. The second is over folds, and is wide if there are only
two or three. Bouts of unequal length count as fewer bouts, and a single bout gives no interval.

The scores of one saved model need only the plain interval over bouts. The interval between birds
holds for the motifs in `--others`, and says nothing about further birds.

In `tests.csv`, `p_paired_by_bout` agrees with the interval. `p_t_test` is the thesis's two-sample
test, which takes every motif as independent. Neither is corrected for the number of comparisons.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oscine.student import critical_t, t_tails
from stream.evaluation.scores import Values

Labels = NDArray[np.int64]

# Nadeau and Bengio's (2003) correction for training sets that overlap, with one bout left out.
_OVERLAP_VARIANCE = 2


class Groups(NamedTuple):
    """Each motif's bout, and its fold. There are no folds if one given model decoded them all."""

    bouts: Labels
    folds: Labels | None = None

    @property
    def bout_count(self) -> int:
        return len(np.unique(self.bouts))


class Estimate(NamedTuple):
    """Mean and standard deviation over motifs, and the mean's 95% interval (NaN for one bout)."""

    mean: float
    sd: float
    low: float
    high: float

    def within(self, least: float = -np.inf, most: float = np.inf) -> "Estimate":
        """With the interval held to the values that the measure can take."""
        low, high = np.clip([self.low, self.high], least, most).tolist()
        return self._replace(low=low, high=high)


class Comparison(NamedTuple):
    """`difference` is the first's mean less the second's. Both tests are two-sided."""

    first: str
    second: str
    difference: float
    low: float
    high: float
    p_t_test: float  # The thesis's test: two samples of motifs.
    p_paired_by_bout: float


def estimate(values: Values, groups: Groups, weights: Values | None = None) -> Estimate:
    """The mean of a value for each motif, with the wider of its intervals by bout and by fold."""
    mean, errors = float(np.average(values, weights=weights)), _errors(values, groups, weights)
    reach = float(np.max([error * critical_t(freedom) for error, freedom in errors]))
    sd = float(values.std(ddof=1)) if len(values) > 1 else np.nan
    return Estimate(mean, sd, mean - reach, mean + reach)


def share_removed(errors: Values, baseline: Values, groups: Groups) -> Estimate:
    """1 less the sum of `errors` over the sum of the `baseline`'s."""
    baseline = np.maximum(baseline, 1e-12)
    return estimate(1 - errors / baseline, groups, baseline).within(most=1)


def paired_test(differences: Values, groups: Groups) -> float:
    """The p of a mean of 0. It is under 0.05 just where `estimate`'s interval leaves 0 out."""
    mean = float(differences.mean())
    return float(np.max([_p_value(mean, *each) for each in _errors(differences, groups)]))


def thesis_test(first: Values, second: Values) -> float:
    """The p of a two-sample t-test, which takes every motif as independent."""
    error = np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / len(first))
    return _p_value(first.mean() - second.mean(), error, 2 * len(first) - 2)


def in_words(mean: float, low: float, high: float, form: str) -> str:
    """As in "0.0740 (95% interval 0.0712 to 0.0768)". `form` is a format such as ".4f"."""
    interval = "" if np.isnan(low) else f" (95% interval {low:{form}} to {high:{form}})"
    return f"{mean:{form}}{interval}"


def _errors(
    values: Values, groups: Groups, weights: Values | None = None
) -> list[tuple[float, float]]:
    """The mean's standard error and its degrees of freedom, by bout and then by fold."""
    weights = np.ones(len(values)) if weights is None else weights
    error, freedom = _jackknife(values, weights, groups.bouts)
    if groups.folds is None:
        return [(error, freedom)]
    by_bout = error * np.sqrt(_OVERLAP_VARIANCE), freedom
    return [by_bout, _jackknife(values, weights, groups.folds)]


def _jackknife(values: Values, weights: Values, labels: Labels) -> tuple[float, float]:
    """Leave out each group in turn. For groups of one size, this is the t-test of their means."""
    group = np.unique(labels, return_inverse=True)[1]
    sums, sizes = np.bincount(group, values * weights), np.bincount(group, weights)
    if (count := len(sums)) < 2:
        return np.nan, 0
    moves = (sums.sum() - sums) / (sizes.sum() - sizes) - sums.sum() / sizes.sum()
    # Groups of unequal size count as fewer, since the large ones decide the mean (Kish's number).
    effective = sizes.sum() ** 2 / np.sum(sizes**2)
    return float(np.sqrt((count - 1) * np.mean(moves**2))), max(float(effective) - 1, 1)


def _p_value(mean: float, error: float, freedom: float) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return t_tails(np.abs(mean) / error, freedom)
