"""How near each method's psychometric curves come to the birds', beside how near birds come.

A distance d becomes a curve through d(x, A) / (d(x, A) + d(x, B)), and every method's curve is
fitted with the same logistic. One that has no boundary counts as flat and centred. Where a curve
cannot be told from a step, it counts with the least steepness that its data allow. A bird's curve
of that kind is left out of the errors in steepness, and named.

In `scores.csv`, `excess` is the error beyond that between birds of one cohort, and `p_value` tests
it. With one bird a cohort, it is the error beyond that of pixel RMSE. A large p-value does not show
that a method equals the birds, so read the interval. `thesis_p_value` is from the mixed model of
Chen (2022), which ignores that curves share motifs and birds.
"""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from analysis.behavior.psychometric import fit_psychometric, logistic
from analysis.perceptual.evidence import Contest, Design, Estimate
from analysis.perceptual.tuning.curves import BirdCurve, is_step, supported_steepness

Floats = NDArray[np.float64]
Quantity = Literal["midpoint", "steepness"]

NAIVE, TUNED, OUTPUT = "naive APD", "tuned APD", "network output"
UNTUNED = ("pixel RMSE", "pixel MSE", NAIVE)
METHODS = (*UNTUNED, TUNED, OUTPUT)
# Guesses that hear no sound. Tuning can beat the untuned distance just by moving towards one.
MEAN_GUESS, MIDDLE_GUESS = GUESSES = "mean boundary", "middle"
BIRDS = "between birds"
COHORT_MODEL = "cohort model"
QUANTITIES: tuple[Quantity, ...] = ("midpoint", "steepness")
_END_SHARE = 10 / 128
_TOO_STEEP = "These curves are too steep to measure, and are left out of the errors in steepness"


def squares_to_ends(vectors: NDArray[Any]) -> Floats:
    """Squared distances (2, steps) to the first and last row; for unit vectors, twice the APD."""
    return np.array([np.square(vectors - vectors[end]).sum(axis=1) for end in (0, -1)], float)


def distance_curve(to_start: Floats, to_end: Floats) -> Floats:
    """The chance of calling each morph the end motif, from its distances to the two motifs.

    The share of the distance that lies towards the start is stretched so that the first and last
    ten of 128 steps have medians of 0 and 1. Steps run along the last axis.
    """
    total = to_start + to_end
    share = np.divide(to_start, total, out=np.full(total.shape, 0.5), where=total > 0)
    ends = max(1, round(_END_SHARE * share.shape[-1]))
    share -= np.median(share[..., :ends], axis=-1, keepdims=True)
    top = np.median(share[..., -ends:], axis=-1, keepdims=True)
    return np.asarray(
        np.divide(share, top, out=np.full(total.shape, 0.5), where=top > 0).clip(0, 1)
    )


def fitted_curve(name: str, positions: NDArray[np.int64], chances: Floats) -> dict[str, Any]:
    """A method's curve and the logistic through it, in the form that the cache can keep."""
    fit = fit_psychometric(positions, chances)
    return {
        f"{name}/chances": chances,
        f"{name}/fit": [fit.midpoint, supported_steepness(fit)],
        f"{name}/problem": fit.problem or "",
    }


@dataclass(frozen=True)
class Prediction:
    """One method's chance of a right peck at each step of a continuum that one bird judged."""

    truth: BirdCurve
    method: str
    p_right: Floats
    midpoint: float
    steepness: float
    problem: str

    @staticmethod
    def of(
        truth: BirdCurve, method: str, found: Mapping[str, Any], stored_as: str | None = None
    ) -> "Prediction":
        """From a `fitted_curve`, turned to the bird's own sides.

        A distance says which motif a morph is like, and which side that motif is on, the bird was
        taught. The network's output is the chance of a right peck on the cohort's sides.
        """
        chances, (midpoint, steepness), problem = (
            found[f"{stored_as or method}/{part}"] for part in ("chances", "fit", "problem")
        )
        if truth.mirrored if method == OUTPUT else truth.fit.steepness < 0:
            chances, steepness = 1 - chances, -steepness
        return Prediction(truth, method, chances, float(midpoint), float(steepness), str(problem))

    def estimate(self, quantity: Quantity) -> float:
        """A curve with no boundary counts as flat and centred: leaving it out would flatter."""
        flat = {"midpoint": self.truth.continuum.positions.mean(), "steepness": 0.0}
        return float(flat[quantity] if self.problem else getattr(self, quantity))

    def error(self, quantity: Quantity) -> float:
        """NaN where the bird's own answers do not fix the quantity."""
        if not _fixes(self.truth, quantity):
            return np.nan
        return float(abs(self.estimate(quantity) - getattr(self.truth.fit, quantity)))


def guesses(held: BirdCurve, kept: Sequence[BirdCurve]) -> list[Prediction]:
    """The mean of the curves that the tuning learned from, and that curve moved to the middle.

    A bird that favours a side moves its rising and its falling curves opposite ways. So the mean is
    of those that run as `held` does, or without any, of the others in reverse.
    """
    sign, positions = np.sign(held.fit.steepness), held.continuum.positions
    alike = [each for each in kept if each.fit.steepness * sign > 0]
    shares = [
        (each.fit.midpoint - each.continuum.positions[0]) / np.ptp(each.continuum.positions)
        for each in alike or kept
    ]
    mean = np.mean(shares) if alike else 1 - np.mean(shares)
    midpoints = positions[0] + np.ptp(positions) * np.array([mean, 0.5])
    steepness = float(sign * np.median([abs(each.steepness) for each in kept]))
    return [
        Prediction(held, name, logistic(positions, 0, 1, steepness, at), at, steepness, "")
        for name, at in zip(GUESSES, midpoints.tolist(), strict=True)
    ]


def _fixes(truth: BirdCurve, quantity: Quantity) -> bool:
    return quantity == "midpoint" or not is_step(truth.fit)


@dataclass(frozen=True)
class Score:
    """One method's absolute error on each curve, their mean, and its excess over the yardstick."""

    method: str
    errors: Floats
    mean: Estimate
    excess: float
    interval: tuple[float, float]
    p_value: float


@dataclass(frozen=True)
class Comparison:
    """Scores in one quantity. The yardstick is pixel RMSE when no cohort has two birds."""

    quantity: Quantity
    yardstick: str
    scores: list[Score]
    notes: list[str]

    def mean_error(self, method: str) -> float:
        return next(score.mean.value for score in self.scores if score.method == method)


def compare(predictions: Sequence[Prediction], quantity: Quantity) -> Comparison:
    """Each method's mean error, and its excess over the yardstick's on the same curves."""
    every = dict.fromkeys(each.truth for each in predictions)
    steps = [f"{each.bird} {each.continuum.name}" for each in every if not _fixes(each, quantity)]
    notes = [f"{_TOO_STEEP}: {', '.join(steps)}."] if steps else []
    truths, errors = _errors(predictions, quantity)
    if not truths:
        return Comparison(quantity, BIRDS, [], notes)
    design = paired_design = _design(truths)
    paired, between, influence = _between_birds(truths, quantity)
    if paired:
        paired_design = _design([truths[row] for row in paired])
        yardstick, to_beat, own, mean = BIRDS, influence, between, paired_design.size(influence)
    else:
        yardstick, paired = next(iter(errors)), list(range(len(truths)))
        to_beat = own = errors.pop(yardstick)
        mean = design.size(own)
    scores = [Score(yardstick, own, mean, np.nan, (np.nan, np.nan), np.nan)]
    for name, own in errors.items():
        excess, low, high, p_value = paired_design.mean(own[paired] - to_beat)
        scores.append(Score(name, own, design.size(own), excess, (low, high), p_value))
    return Comparison(quantity, yardstick, scores, notes)


def against_controls(predictions: Sequence[Prediction]) -> Contest:
    """Whether tuned midpoints beat the untuned ones, and both guesses."""
    truths, errors = _errors(predictions, "midpoint")
    controls = {name: errors[name] for name in (NAIVE, *GUESSES)}
    return Contest.of(_design(truths), errors[TUNED], controls)


def _errors(
    predictions: Sequence[Prediction], quantity: Quantity
) -> tuple[list[BirdCurve], dict[str, Floats]]:
    """The birds' curves that fix the quantity, and each method's errors on them."""
    found: dict[str, dict[BirdCurve, float]] = defaultdict(dict)
    for each in predictions:
        if _fixes(each.truth, quantity) and (quantity, each.method) != ("steepness", MIDDLE_GUESS):
            found[each.method][each.truth] = each.error(quantity)
    truths = list(next(iter(found.values()), ()))
    return truths, {name: np.array([own[each] for each in truths]) for name, own in found.items()}


def _design(truths: Sequence[BirdCurve]) -> Design:
    """Curves fare alike if they share a motif, a continuum or a bird."""
    motifs = [(each.continuum.start, each.continuum.end) for each in truths]
    return Design(
        len(truths),
        motifs,
        [[each.continuum.name] for each in truths],
        [[each.bird] for each in truths],
        [[(each.bird, motif) for motif in own] for each, own in zip(truths, motifs, strict=True)],
    )


def _between_birds(
    truths: Sequence[BirdCurve], quantity: Quantity
) -> tuple[list[int], Floats, Floats]:
    """The rows that others of their cohort also judged, and their mean difference from those.

    Last come the same differences with their scatter doubled, since each bird is in both its own
    difference and the others'.
    """
    values = np.array([t.fit.midpoint if quantity == "midpoint" else t.steepness for t in truths])
    rows_of = defaultdict(list)
    for row, truth in enumerate(truths):
        rows_of[truth.continuum.name, truth.cohort].append(row)
    paired, between, influence = [], [], []
    for rows in (rows for rows in rows_of.values() if len(rows) > 1):
        own = np.abs(values[rows, None] - values[rows]).sum(axis=1) / (len(rows) - 1)
        paired += rows
        between += own.tolist()
        influence += (2 * own - own.mean()).tolist()
    return paired, np.array(between), np.array(influence)


def thesis_p_values(predictions: Sequence[Prediction], quantity: Quantity) -> dict[str, float]:
    """Chen's mixed model, error ~ method with a random intercept for each continuum.

    It takes continua as independent and birds as given. A fit that fails gives no p-values.
    """
    with warnings.catch_warnings():  # Importing statsmodels adds filters.
        from statsmodels.regression.mixed_linear_model import MixedLM

    truths, errors = _errors(predictions, quantity)
    paired, between, _ = _between_birds(truths, quantity)
    columns = {BIRDS: ([truths[row] for row in paired], between)}
    columns |= {name: (truths, errors[name]) for name in METHODS if name in errors}
    # The birds of a cohort meet the same curve of a method, so their errors count as one.
    cells = defaultdict(list)
    for name, column in columns.items():
        for truth, error in zip(*column, strict=True):
            cells[name, truth.continuum.name, truth.cohort.name].append(error)
    if not cells:
        return {}
    method, continuum, _ = (np.array(column) for column in zip(*cells, strict=True))
    means = np.array([np.mean(each) for each in cells.values()])
    tested = list(dict.fromkeys(method.tolist()))[1:]
    design = np.column_stack([np.ones(len(means)), *(method == name for name in tested)])
    unit = means.std() or 1.0  # The optimiser's tolerances are absolute.
    with warnings.catch_warnings(action="ignore"):  # It warns whenever a variance is zero.
        try:
            result = MixedLM(means / unit, design, continuum).fit(method="powell")
        except np.linalg.LinAlgError:
            return {}
        return dict(zip(tested, result.pvalues[1:], strict=False)) if result.converged else {}
