"""Turning similarities into a confidence, and into "unknown", from held-out calls.

A confidence is the product of two probabilities: that the caller is known at all, which grows
with the best similarity, and that the most similar individual is the right one among those.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # Loads each sub-module on first use, so labelling starts without the optimisers.

from analysis.identity.arrays import Floats, Indices

_REFUSED_WITHOUT_STRANGERS = 0.05


@dataclass(frozen=True)
class Calibration:
    """A call less similar than `threshold` is unknown. `known_accepted` and `strangers_refused`
    are the shares of the calibrating trials that it sorts rightly."""

    threshold: float
    steepness: float
    sharpness: float
    known_accepted: float
    strangers_refused: float | None

    def confidences(self, similarities: Floats) -> Floats:
        """For each row of (call, individual), the probability that the best match is right."""
        is_known = scipy.special.expit(self.steepness * (similarities.max(axis=1) - self.threshold))
        is_best = scipy.special.softmax(self.sharpness * similarities, axis=1).max(axis=1)
        return np.asarray(is_known * is_best)


def calibrate(similarities: Floats, labels: Indices, strangers: Floats) -> Calibration:
    """Fit to held-out (call, individual) `similarities` with true columns `labels`, and to the
    best similarity of calls whose individual was left out altogether (there may be none)."""
    known = similarities.max(axis=1).astype(np.float64)
    if len(strangers):
        threshold, steepness = _separate(known, strangers.astype(np.float64))
    else:
        threshold = float(np.quantile(known, _REFUSED_WITHOUT_STRANGERS))
        steepness = 2 / max(float(known.std()), 0.01)
    return Calibration(
        threshold,
        steepness,
        _sharpness(similarities.astype(np.float64), labels),
        known_accepted=float(np.mean(known >= threshold)),
        strangers_refused=float(np.mean(strangers < threshold)) if len(strangers) else None,
    )


def _separate(known: Floats, strangers: Floats) -> tuple[float, float]:
    """The middle and slope of a logistic curve, with both kinds of call equally likely."""

    def cost(parameters: Floats) -> float:
        total = 0.0
        for values, sign in ((known, 1), (strangers, -1)):
            log_odds = sign * parameters[1] * (values - parameters[0])
            total += np.mean(np.logaddexp(0, -log_odds) + _doubt(len(values)) * log_odds)
        return total

    start = [(known.mean() + strangers.mean()) / 2, 10]
    fitted = scipy.optimize.minimize(cost, start, method="Nelder-Mead", bounds=[(-1, 1), (0, 1000)])
    return float(fitted.x[0]), float(fitted.x[1])


def _sharpness(similarities: Floats, labels: Indices) -> float:
    doubt, individuals = _doubt(len(labels)), similarities.shape[1]
    targets = np.where(np.eye(individuals)[labels], 1 - doubt, doubt / (individuals - 1))

    def cost(sharpness: float) -> float:
        return -float(np.sum(targets * scipy.special.log_softmax(sharpness * similarities, axis=1)))

    return float(scipy.optimize.minimize_scalar(cost, bounds=(0, 200)).x)


def _doubt(trials: int) -> float:
    """Laplace's rule: even a faultless run of trials leaves this chance of an error."""
    return 1 / (trials + 2)
