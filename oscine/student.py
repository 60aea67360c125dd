"""Student's t distribution, for every interval and test. A box and its hub have no SciPy."""

import math
from functools import lru_cache
from itertools import count
from statistics import NormalDist

_AS_GOOD_AS_NORMAL = 1e7  # degrees of freedom
_PRECISION = 1e-14


def t_tails(t: float, freedom: float) -> float:
    """The two-sided p of `t`. NaN if there are no degrees of freedom."""
    square = float(t) * float(t)
    if math.isnan(square) or not freedom > 0:
        return math.nan
    if square in (0, math.inf) or freedom > _AS_GOOD_AS_NORMAL:
        return math.erfc(abs(t) / math.sqrt(2))
    half, whole, height = float(freedom) / 2, float(freedom) + square, _height(abs(t), freedom)
    # This is an incomplete beta function, whose fraction converges quickly from the nearer end.
    if square * (half + 1) > 3 * half:
        return height / half / _beta_fraction(half, 0.5, 2 * half / whole)
    return 1 - 2 * height / _beta_fraction(0.5, half, square / whole)


@lru_cache(maxsize=1024)
def critical_t(freedom: float, confidence: float = 0.95) -> float:
    """How many standard errors an interval reaches to each side of its estimate."""
    t = -NormalDist().inv_cdf((1 - confidence) / 2)
    if freedom > _AS_GOOD_AS_NORMAL:
        return t
    if not freedom > 0:
        return math.nan
    step = math.inf
    while abs(step) > 1e-7:  # Newton's method cannot stray, since log p is concave in log t.
        tails = t_tails(t, freedom)
        step = math.log(tails / (1 - confidence)) * tails / (2 * _height(t, freedom))
        t *= math.exp(step)
    return t


def _height(t: float, freedom: float) -> float:
    """`t` times the density there."""
    power = (freedom + 1) / 2
    log = math.lgamma(power) - math.lgamma(freedom / 2) - power * math.log1p(t * t / freedom)
    return float(t * math.exp(log) / math.sqrt(math.pi * freedom))


def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    value, above, below = 1.0, 1.0, 0.0
    for term in count(1):
        m = term // 2
        top = -(a + m) * (a + b + m) if term % 2 else m * (b - m)
        part = top * x / ((a + term - 1) * (a + term))
        above, below = 1 + part / above, 1 / (1 + part * below)
        value *= above * below
        if term % 2 and abs(above * below - 1) < _PRECISION:
            break
    return value
