"""Turning similarities into a confidence, and into "unknown", from held-out calls.

A confidence is the product of two probabilities: that the caller is known at all, which grows
with the best similarity, and that the most similar individual is the right one among those.

The trials for this are the held-out groups, and each individual left out whole as a stranger. A
trial stranger is compared with one individual fewer than a real stranger will be, and so looks less
familiar. With n individuals, its similarities are therefore moved 1/n of the way to those of known
calls. A call is `unknown` if its similarity lies below the midpoint of the two kinds of trial. With
few individuals or days, the trials are only a rough guide to how many strangers will be refused.
"""

from dataclasses import dataclass, field

import numpy as np
import scipy  # Loads each sub-module on first use, so labelling starts without the optimisers.

from analysis.identity.arrays import Floats, Indices, Names
from analysis.identity.validation import Validation
from analysis.recognition.accuracy import Accuracy, accuracy_of, numbered

_LEAST_SD = 0.05  # Of similarities. New calls vary this much, however alike the trials were.
_MOST_TRIALS = 5000  # For the sharpness, which is one number.


@dataclass(frozen=True)
class Calibration:
    """A call less similar than `threshold` is unknown. `known_accepted` and `strangers_refused`
    are the shares of the calibrating trials that it sorts rightly, and `intervals` has the ends
    of their 95% intervals, by those names. An identifier of release 0.1.0 has none."""

    threshold: float
    steepness: float
    sharpness: float
    known_accepted: float
    strangers_refused: float
    intervals: dict[str, list[float]] = field(default_factory=dict)

    def describe(self) -> str:
        accepted, refused = (
            Accuracy(getattr(self, name), *self.intervals[name])
            if self.intervals
            else f"{getattr(self, name):.0%}"
            for name in ("known_accepted", "strangers_refused")
        )
        return f"accepted {accepted} of known birds' calls and refused {refused} of strangers'"

    def confidences(self, similarities: Floats) -> Floats:
        """For each row of (call, individual), the probability that the best match is right."""
        is_known = scipy.special.expit(self.steepness * (similarities.max(axis=1) - self.threshold))
        is_best = scipy.special.softmax(self.sharpness * similarities, axis=1).max(axis=1)
        return np.asarray(is_known * is_best)


def calibrate(
    similarities: Floats, strangers: Floats, individuals: Names, way: Validation
) -> Calibration:
    """Fit to (call, individual) `similarities` that were held out in that `way`, and to each
    call's best similarity when its individual was left out altogether."""
    best, scored = similarities.max(axis=1).astype(np.float64), way.scored
    threshold, steepness = _separate(best[scored], strangers.astype(np.float64))
    accepted = way.share(best >= threshold, individuals)
    # The next stranger is another bird, so here the unit is the bird.
    refused = accuracy_of(strangers < threshold, individuals, None, balanced=False)
    return Calibration(
        threshold,
        steepness,
        _sharpness(similarities[scored], numbered(individuals)[scored]),
        accepted.value,
        refused.value,
        {"known_accepted": [*accepted[1:]], "strangers_refused": [*refused[1:]]},
    )


def against_everyone(strangers: Floats, known: Floats) -> Floats:
    """What strangers' best similarities would be with no individual missing.

    A trial stranger meets one individual fewer than a real one will, and so looks less familiar.
    With 2 to 8 individuals that costs up to one in their number of its gap to `known`, which is
    as (call, individual).
    """
    gap = max(known.max(axis=1).mean() - strangers.mean(), 0)
    return np.asarray(strangers + gap / known.shape[1])


def _separate(known: Floats, strangers: Floats) -> tuple[float, float]:
    """The middle and slope of the logistic curve that two equally likely normal curves give.

    Unlike a fitted curve it stays sensible where the trials are few, overlap, or never meet.
    """
    variance = max((known.var() + strangers.var()) / 2, _LEAST_SD**2)
    gap = max(known.mean() - strangers.mean(), 0)
    return float(strangers.mean() + gap / 2), float(gap / variance)


def _sharpness(similarities: Floats, labels: Indices) -> float:
    step = -(-len(labels) // _MOST_TRIALS)
    similarities, labels = similarities[::step].astype(np.float64), labels[::step]
    # Laplace's rule: even a faultless run of trials leaves some chance of an error.
    doubt, individuals = 1 / (len(labels) + 2), similarities.shape[1]
    targets = np.where(np.eye(individuals)[labels], 1 - doubt, doubt / (individuals - 1))

    def cost(sharpness: float) -> float:
        return -float(np.sum(targets * scipy.special.log_softmax(sharpness * similarities, axis=1)))

    return float(scipy.optimize.minimize_scalar(cost, bounds=(0, 200)).x)
