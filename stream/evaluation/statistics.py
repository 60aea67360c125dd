"""Intervals and tests. Motifs of one bout are alike, so bouts are the independent samples."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from stream.evaluation.scores import Values

_RESAMPLES = 2000


class Estimate(NamedTuple):
    """Mean and standard deviation over motifs, and the mean's 95% interval."""

    mean: float
    sd: float
    low: float
    high: float


class Comparison(NamedTuple):
    """`difference` is the first's mean less the second's. Both tests are two-sided."""

    first: str
    second: str
    difference: float
    low: float
    high: float
    p_t_test: float  # The thesis's test: two samples of motifs.
    p_paired_by_bout: float


def estimate(values: Values, bouts: NDArray[np.int64], seed: int) -> Estimate:
    """`values` has a row for each motif. The interval is a bootstrap over whole bouts."""
    sums, sizes = _by_bout(values.reshape(len(values), -1).mean(axis=1), bouts)
    draws = np.random.default_rng(seed).integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.percentile(sums[draws].sum(axis=1) / sizes[draws].sum(axis=1), [2.5, 97.5])
    if len(sums) < 2:
        low = high = np.nan
    return Estimate(float(values.mean()), float(values.std(ddof=1)), float(low), float(high))


def compare(
    names: tuple[str, str], first: Values, second: Values, bouts: NDArray[np.int64], seed: int
) -> Comparison:
    """Compare two scores of the same motifs."""
    gap = estimate(first - second, bouts, seed)
    sums, sizes = _by_bout(first - second, bouts)
    gaps = sums / sizes
    paired = np.nan
    if len(gaps) > 1 and gaps.any():
        paired = _p_value(gaps.mean(), gaps.var(ddof=1) / len(gaps), len(gaps) - 1)
    variance = (first.var(ddof=1) + second.var(ddof=1)) / len(first)
    plain = _p_value(gap.mean, variance, 2 * len(first) - 2)
    return Comparison(*names, gap.mean, gap.low, gap.high, plain, paired)


def _p_value(mean: float, variance: float, freedom: int) -> float:
    """Of Student's t. Importing `scipy.stats` for it would take most of a second."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(2 * special.stdtr(freedom, -abs(mean) / np.sqrt(variance)))


def _by_bout(values: Values, bouts: NDArray[np.int64]) -> tuple[Values, NDArray[np.intp]]:
    index = np.unique(bouts, return_inverse=True)[1]
    return np.bincount(index, values).astype(np.float64), np.bincount(index)
