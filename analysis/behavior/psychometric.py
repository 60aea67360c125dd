"""The four-parameter logistic, fitted by likelihood, with profile-likelihood intervals.

P(x) = lower + (upper - lower) / (1 + exp(-steepness (x - midpoint)))

`lower`, `upper`, `steepness` and `midpoint` are A, K, B and M in Chen (2022). The midpoint lies
halfway between the asymptotes, where P need not be 0.5. The slope there is B (K - A) / 4.

Responses are pooled by stimulus value. Damped Fisher scoring from four starts maximises the
binomial likelihood, with no prior. The intervals can be asymmetric, and those of the asymptotes
stay between 0 and 1.

The data fix no boundary in three cases:

- There are fewer than four different stimulus values, or five for proportions without counts.
- The curve is no better than a flat line, by a likelihood-ratio test at p = 0.001.
- The midpoint's interval reaches an end of the tested range.

Where a step fits to within a deviance of 1, the likelihood has no useful top. The estimate is then
the gentlest curve that fits as well, and the interval of the steepness runs to infinity.

Given `days`, each interval is widened by how much the days disagree, with the degrees of freedom
that so many days give. The fit is that of the average curve, which is a little flatter than any one
day's. Without `days`, trials are taken to be independent.

Proportions without `trials` all weigh the same, and their intervals come from their scatter about
the curve (quasi-likelihood, with an F threshold). Fewer than 14 proportions say little about their
own scatter. Where it narrows the result, the scatter of 10 trials a point then fills in for the
intervals, and that of 20 for the test against a flat line.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analysis.behavior._likelihood import LEFT, LOG_STEEPNESS, MIDPOINT, RIGHT, Likelihood
from oscine.errors import OscineError
from protocols.uncertainty import Spread, added_by

Floats = NDArray[np.float64]
Interval = tuple[float, float]

PARAMETERS = ("lower", "upper", "steepness", "midpoint")
# Stricter than usual, because the midpoint is free to seek out any chance step in flat data.
_FLAT_P_VALUE = 0.001
_ENOUGH_FREEDOM = 10
_TRIALS_FOR_INTERVALS, _TRIALS_FOR_FLATNESS = 10, 20
_ROUNDING = 1e-8


def logistic(x: ArrayLike, lower: float, upper: float, steepness: float, midpoint: float) -> Floats:
    """P(x) = lower + (upper - lower) / (1 + exp(-steepness (x - midpoint))).

    Parameters
    ----------
    x : array_like
        Stimulus values, in any unit.
    lower, upper : float
        The probabilities at which the curve levels off.
    steepness : float
        How fast it rises, per unit of `x`. It is negative for a falling curve.
    midpoint : float
        The `x` at which it is halfway.

    Returns
    -------
    ndarray
        Probabilities, in the shape of `x`.

    Examples
    --------
    >>> logistic([0, 64, 128], 0.1, 0.9, 0.2, 64).round(2)
    array([0.1, 0.5, 0.9])
    """
    rise = 0.5 + 0.5 * np.tanh(0.5 * steepness * (np.asarray(x, dtype=float) - midpoint))
    return np.asarray(lower + (upper - lower) * rise)


@dataclass(frozen=True)
class PsychometricFit:
    """A fitted curve. `lower <= upper` always; a falling curve has a negative `steepness`.

    When the data fix no boundary, `problem` says why and every parameter is NaN.

    Attributes
    ----------
    lower, upper : float
        The probabilities at which the curve levels off.
    steepness, midpoint : float
        Per unit of x, and in units of x.
    intervals : dict of str to (float, float)
        The interval of each of those four, by its name, at the level of `confidence`.
    problem : str or None
        Why there is no fit.

    Examples
    --------
    >>> fit = fit_psychometric([1, 2, 3, 4, 5], [0.5] * 5, trials=100)
    >>> fit.has_boundary, fit.problem
    (False, 'the responses show no clear change along the stimulus axis')
    """

    lower: float
    upper: float
    steepness: float
    midpoint: float
    intervals: dict[str, Interval]
    confidence: float
    problem: str | None = None

    @property
    def has_boundary(self) -> bool:
        return self.problem is None

    @property
    def slope(self) -> float:
        """Change in probability per unit of x at the midpoint."""
        return self.steepness * (self.upper - self.lower) / 4

    def cells(self) -> dict[str, float]:
        """Each parameter and the ends of its interval, as a table names them."""
        cells: dict[str, float] = {}
        for name in PARAMETERS:
            low, high = self.intervals[name]
            cells |= {name: getattr(self, name), f"{name}_low": low, f"{name}_high": high}
        return cells

    def predict(self, x: ArrayLike) -> Floats:
        """The fitted probability at each x."""
        if self.problem is not None:
            raise OscineError(f"There is no curve to predict from: {self.problem}.")
        return logistic(x, self.lower, self.upper, self.steepness, self.midpoint)


def fit_psychometric(
    x: ArrayLike,
    responses: ArrayLike,
    *,
    trials: ArrayLike | None = None,
    days: ArrayLike | None = None,
    confidence: float = 0.95,
) -> PsychometricFit:
    """Fit the four-parameter logistic to single trials or to proportions.

    Parameters
    ----------
    x : array_like, shape (n,)
        The stimulus value of each trial or proportion, in any unit.
    responses : array_like, shape (n,)
        0 or 1 for single trials, or proportions between them.
    trials : float or array_like of shape (n,), optional
        How many trials stand behind each proportion. Without it, the intervals of proportions
        come from their scatter about the curve.
    days : array_like of shape (n,), optional
        The day or session of each single trial. The intervals then allow for a curve that
        moves from day to day.
    confidence : float
        The share of experiments in which an interval should hold the true value.

    Returns
    -------
    PsychometricFit
        With `lower`, `upper`, `steepness`, `midpoint` and their `intervals`.

    Examples
    --------
    >>> shares = [0.05, 0.08, 0.2, 0.5, 0.8, 0.92, 0.95]
    >>> fit = fit_psychometric([1, 2, 3, 4, 5, 6, 7], shares, trials=100)
    >>> print(f"{fit.midpoint:.1f}")
    4.0
    """
    from scipy import special  # a quarter of a second, which importers should not pay

    positions, shares, weights = _checked(x, responses, trials, confidence)
    counted = trials is not None or bool(np.isin(shares, (0, 1)).all())
    if days is not None and (trials is not None or not counted or np.shape(days) != shares.shape):
        raise OscineError("`days` needs single trials, with one day for each and no `trials`.")
    needed = 4 if counted else 5
    if (distinct := len(np.unique(positions))) < needed:
        problem = f"a curve needs {needed} different stimulus values, and there are {distinct}"
        return _no_boundary(problem, confidence)

    likelihood = Likelihood(positions, shares, weights)
    best, deviance = likelihood.maximise()
    gain = likelihood.flat_deviance() - deviance
    if counted:
        allowance = special.chdtri(1, 1 - confidence)
        flat_allowance = special.chdtri(3, _FLAT_P_VALUE)
    else:
        allowance, flat_allowance = _allowances_from_scatter(
            deviance, distinct - 4, shares, confidence
        )
    if gain < flat_allowance:
        problem = "the responses show no clear change along the stimulus axis"
        return _no_boundary(problem, confidence)

    limits = likelihood.profile_limits(best, deviance, float(allowance))
    if limits[MIDPOINT, 0] <= 0 or limits[MIDPOINT, 1] >= 1:
        problem = "the boundary may lie outside the range of stimuli that was tested"
        return _no_boundary(problem, confidence)
    if limits[LOG_STEEPNESS, 1] >= likelihood.highest[LOG_STEEPNESS]:
        one_standard_error = allowance / special.chdtri(1, 1 - confidence)
        best = likelihood.eased(best, deviance, float(one_standard_error))
    if days is not None:
        limits = _widened(likelihood, best, limits, np.asarray(days), confidence)
    return _in_stimulus_units(likelihood, best, limits, confidence)


def _widened(
    likelihood: Likelihood, best: Floats, limits: Floats, days: NDArray[Any], confidence: float
) -> Floats:
    """Each parameter's limits, moved out by as much as the days add to its error."""
    day = np.unique(days, return_inverse=True)[1]
    widened = limits.copy()
    for at, (moved, variance) in enumerate(zip(*likelihood.influence(best), strict=True)):
        # A parameter at its bound leaves influences that do not sum to zero.
        moved = moved - moved.sum() * variance / variance.sum()
        of_trials = Spread(float(variance.sum()))
        spread = of_trials + added_by([day], moved, information=variance)
        widening = spread.margin(confidence) / of_trials.margin(confidence)
        widened[at] += (widening - 1) * (limits[at] - best[at])
    # The midpoint may lie beyond the stimuli, but no other parameter beyond its bounds.
    bounds = (each[:MIDPOINT, None] for each in (likelihood.lowest, likelihood.highest))
    widened[:MIDPOINT] = np.clip(widened[:MIDPOINT], *bounds)
    return widened


def _allowances_from_scatter(
    deviance: float, freedom: int, shares: Floats, confidence: float
) -> Interval:
    """The deviance that an interval may cost, and that a curve must gain over a flat line.

    A handful of proportions say so little about their own scatter that the clearest curve would
    fail. The scatter of a modest number of trials a point makes up the missing degrees of freedom.
    """
    from scipy import special

    lent = np.array([0, max(0, _ENOUGH_FREEDOM - freedom)])
    # Shares of few trials are coarse, and a curve can pass through a handful of them by luck.
    least = [np.diff(np.union1d(shares, (0, 1))).min() + 1e-9, 1e-9]

    def allowance(parameters: int, level: float, trials: int) -> float:
        dispersion = np.maximum((deviance + lent / trials) / (freedom + lent), least)
        threshold = parameters * special.fdtri(parameters, freedom + lent, level)
        return float((dispersion * threshold).min())

    return (
        allowance(1, confidence, _TRIALS_FOR_INTERVALS),
        allowance(3, 1 - _FLAT_P_VALUE, _TRIALS_FOR_FLATNESS),
    )


def _checked(
    x: ArrayLike, responses: ArrayLike, trials: ArrayLike | None, confidence: float
) -> tuple[Floats, Floats, Floats]:
    try:
        positions = np.asarray(x, dtype=float)
        shares = np.asarray(responses, dtype=float)
        weights = np.asarray(1 if trials is None else trials, dtype=float)
    except (TypeError, ValueError) as error:
        raise OscineError(f"A psychometric fit takes numbers only ({error}).") from error
    if positions.ndim != 1 or shares.shape != positions.shape or not positions.size:
        raise OscineError(
            f"x has shape {positions.shape} and responses {shares.shape}. "
            "Give two flat lists of one length, with at least one response."
        )
    if weights.shape not in ((), positions.shape):
        raise OscineError("Give `trials` as one number, or as one number for each response.")
    if not (np.isfinite(positions).all() and np.isfinite(shares).all()):
        raise OscineError("x or responses hold NaN or infinity. Leave out unanswered trials.")
    if shares.min() < 0 or shares.max() > 1:
        raise OscineError("Responses must lie from 0 to 1. Give proportions, not counts or %.")
    if not (np.isfinite(weights).all() and (weights > 0).all()):
        raise OscineError("`trials` must be above 0. Leave out stimuli that had no trials.")
    if not 0 < confidence < 1:
        raise OscineError(f"confidence is {confidence}. Give a share such as 0.95.")
    return positions, shares, np.broadcast_to(weights, positions.shape)


def _no_boundary(problem: str, confidence: float) -> PsychometricFit:
    nan = math.nan
    intervals = dict.fromkeys(PARAMETERS, (nan, nan))
    return PsychometricFit(nan, nan, nan, nan, intervals, confidence, problem)


def _in_stimulus_units(
    likelihood: Likelihood, best: Floats, limits: Floats, confidence: float
) -> PsychometricFit:
    table = np.column_stack([best, limits])  # each row: estimate, low limit, high limit
    asymptotes = table[[LEFT, RIGHT]]  # the search stops just short of 0 and 1
    at_bound = np.abs(asymptotes - asymptotes.round()) < _ROUNDING
    table[[LEFT, RIGHT]] = np.where(at_bound, asymptotes.round(), asymptotes)
    rising = best[RIGHT] >= best[LEFT]
    steepness = np.exp(table[LOG_STEEPNESS]) / likelihood.span
    if limits[LOG_STEEPNESS, 1] >= likelihood.highest[LOG_STEEPNESS]:
        steepness[2] = np.inf  # the data cannot tell this curve from a step
    rows = (
        table[LEFT if rising else RIGHT],
        table[RIGHT if rising else LEFT],
        steepness if rising else -steepness,
        likelihood.origin + table[MIDPOINT] * likelihood.span,
    )
    lower, upper, signed_steepness, midpoint = (float(row[0]) for row in rows)
    intervals = {
        name: (float(row[1:].min()), float(row[1:].max()))
        for name, row in zip(PARAMETERS, rows, strict=True)
    }
    return PsychometricFit(lower, upper, signed_steepness, midpoint, intervals, confidence)
