"""How near each method's psychometric curves come to the birds', beside how near birds come."""

import itertools
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from analysis.behavior.psychometric import PsychometricFit, fit_psychometric
from analysis.perceptual.judgments import BirdCurve

Floats = NDArray[np.float64]
Quantity = Literal["midpoint", "steepness"]

METHODS = ("pixel RMSE", "pixel MSE", "naive APD", "tuned APD", "network output")
BIRDS = "between birds"
COHORT_MODEL = "cohort model"
QUANTITIES: tuple[Quantity, ...] = ("midpoint", "steepness")
_END_SHARE = 10 / 128


def distance_curve(to_start: Floats, to_end: Floats) -> Floats:
    """The chance of calling each morph the end motif, from its distances to the two motifs.

    The share of the distance that lies towards the start is stretched so that the first and last
    ten of 128 steps have medians of 0 and 1.
    """
    total = to_start + to_end
    share = np.divide(to_start, total, out=np.full(len(total), 0.5), where=total > 0)
    ends = max(1, round(_END_SHARE * len(share)))
    share -= np.median(share[:ends])
    top = np.median(share[-ends:])
    return np.clip(share / top, 0, 1) if top > 0 else np.full(len(share), 0.5)


@dataclass(frozen=True)
class Prediction:
    """One method's chance of a right peck at each step of a continuum that one bird judged."""

    truth: BirdCurve
    method: str
    p_right: Floats
    fit: PsychometricFit

    @staticmethod
    def fitted(truth: BirdCurve, method: str, p_right: Floats) -> "Prediction":
        fit = fit_psychometric(truth.continuum.positions, p_right)
        return Prediction(truth, method, p_right, fit)

    def estimate(self, quantity: Quantity) -> float:
        """A curve with no boundary counts as flat and centred: leaving it out would flatter."""
        flat = {"midpoint": self.truth.continuum.positions.mean(), "steepness": 0.0}
        return float(getattr(self.fit, quantity) if self.fit.has_boundary else flat[quantity])

    def error(self, quantity: Quantity) -> float:
        return float(abs(self.estimate(quantity) - getattr(self.truth.fit, quantity)))


@dataclass(frozen=True)
class Score:
    """One method's absolute errors. `excess` is over the yardstick, by the mixed model."""

    method: str
    errors: Floats
    excess: float = np.nan
    interval: tuple[float, float] = (np.nan, np.nan)
    p_value: float = np.nan


@dataclass(frozen=True)
class Comparison:
    """Scores in one quantity. The yardstick is pixel RMSE when no cohort has two birds."""

    quantity: Quantity
    yardstick: str
    scores: list[Score]
    notes: list[str]

    def mean_error(self, method: str) -> float:
        return next(float(score.errors.mean()) for score in self.scores if score.method == method)


def compare(predictions: Sequence[Prediction], quantity: Quantity) -> Comparison:
    """Fit error ~ method, with a random intercept for each continuum."""
    truths = list(dict.fromkeys(each.truth for each in predictions))
    rows = _between_birds(truths, quantity) + [
        (each.method, each.truth.continuum.name, each.error(quantity)) for each in predictions
    ]
    method, continuum, error = (np.array(column) for column in zip(*rows, strict=True))
    yardstick, *others = [name for name in (BIRDS, *METHODS) if name in method]
    design = np.column_stack([np.ones(len(error)), *(method == name for name in others)])
    effects, notes = _mixed_model(error, design, continuum)
    scores = [Score(yardstick, error[method == yardstick])] + [
        Score(name, error[method == name], excess, (low, high), p_value)
        for name, (excess, low, high, p_value) in zip(others, effects[1:].tolist(), strict=True)
    ]
    return Comparison(quantity, yardstick, scores, notes)


def _between_birds(truths: list[BirdCurve], quantity: Quantity) -> list[tuple[str, str, float]]:
    return [
        (BIRDS, one.continuum.name, abs(getattr(one.fit, quantity) - getattr(two.fit, quantity)))
        for one, two in itertools.combinations(truths, 2)
        if (one.cohort, one.continuum.name) == (two.cohort, two.continuum.name)
    ]


def _mixed_model(
    error: Floats, design: Floats, groups: NDArray[np.str_]
) -> tuple[Floats, list[str]]:
    """For each column of the design: its effect, 95% limits and p-value. Also any caveats."""
    from statsmodels.regression.mixed_linear_model import MixedLM

    unit = error.std() or 1.0  # the optimiser's tolerances are absolute
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = MixedLM(error / unit, design, groups).fit(method="powell")
        except np.linalg.LinAlgError:
            return np.full((design.shape[1], 4), np.nan), ["Too few curves for the mixed model."]
        table = np.column_stack([result.params * unit, result.conf_int() * unit, result.pvalues])
    notes = [f"Mixed model: {text}" for text in dict.fromkeys(str(w.message) for w in caught)]
    return table[: design.shape[1]], notes
