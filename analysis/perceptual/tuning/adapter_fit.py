"""Fitting an adapter to a listener's boundaries, as strongly as held-out boundaries bear out.

Kernel ridge regression learns how far each morph lies from the bird's fitted boundary, which gives
the chance of a right peck. It works from two things, with equal weight: the trunk's vector, and the
share of the sound's loudness up to each band.

The weight of the choices in the tuned distance is its *strength*: 0, which leaves the distance
untuned, or 1/256, 1/128... up to 1/2. It is chosen inside each tuning, and never on the continuum
under test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from analysis.perceptual.apd.adapter import Adapter, choice_points
from analysis.perceptual.tuning.comparison import distance_curve, squares_to_ends

Floats = NDArray[np.float64]

# Choices lie much further apart than the trunk's vectors, so small shares already count.
STRENGTHS = np.array([0, *(0.5 / 2.0 ** np.arange(7, -1, -1))])
_ANCHORS_A_CONTINUUM = 32
_REACH = 0.25  # of a continuum; further from the boundary than this, all morphs count about alike
_CROSSING_SHARPNESS = 10
# Of the anchors' variance. Other motifs lie further than this from the nearest anchor.
_FAMILIAR_WITHIN = 0.4


@dataclass(frozen=True)
class Lesson:
    """One continuum in order, and a listener's curve on it, with its whole length as the unit.

    `inputs` come from `adapter_inputs` for an adapter, and are spectrograms otherwise.
    `offsets` say how far each morph lies beyond the boundary, towards the right-hand answer.
    """

    inputs: NDArray[np.float32]
    offsets: Floats
    steepness: float


def fit_adapter(
    lessons: Sequence[Lesson],
    bands: int,
    ridge: float,
    strength: float | None = None,
    unjudged: Sequence[NDArray[np.float32]] = (),
) -> Adapter:
    """Kernel ridge regression on the distance from the boundary.

    The choices themselves are 0 or 1 along most of a continuum, and so say little about where
    the boundary of another will lie. Without a `strength`, validation chooses it. The
    inputs of `unjudged` continua become anchors with no weight, which only makes them familiar.
    """
    thinned = [
        Lesson(_thinned(each.inputs), _thinned(each.offsets), each.steepness) for each in lessons
    ]
    anchors = torch.tensor(np.concatenate([each.inputs for each in thinned]))
    adapter = Adapter(len(anchors), anchors.shape[1] - bands, bands)
    spread = torch.stack([part.sum() for part in torch.split(anchors.var(dim=0), adapter.parts)])
    adapter.anchors, adapter.spread = anchors, spread.clamp(min=1e-5)
    adapter.reach = _FAMILIAR_WITHIN * adapter.spread[:1]
    regression = _Regression(adapter.likeness(adapter.squares(anchors)).double(), thinned, ridge)
    adapter.weights = regression.weights_without([]).float()
    adapter.strength[0] = _validated_strength(regression, bands) if strength is None else strength
    adapter.anchors = torch.cat([anchors, *(torch.tensor(_thinned(each)) for each in unjudged)])
    adapter.weights = functional.pad(adapter.weights, (0, len(adapter.anchors) - len(anchors)))
    return adapter


def _thinned(steps: NDArray[Any]) -> NDArray[Any]:
    count = min(len(steps), _ANCHORS_A_CONTINUUM)
    return np.asarray(steps[((np.arange(count) + 0.5) * len(steps) / count).astype(int)])


class _Regression:
    """One inverse of the kernel serves the fit to all lessons, and every fit without some."""

    def __init__(self, kernel: Tensor, lessons: Sequence[Lesson], ridge: float) -> None:
        self.kernel, self.lessons, self._ridge = kernel, lessons, ridge
        self.lesson_of_row = np.repeat(range(len(lessons)), [len(each.inputs) for each in lessons])
        self._offsets = torch.tensor(np.concatenate([each.offsets for each in lessons]))
        self._targets = (self._offsets / _REACH).tanh()
        self._inverse = torch.linalg.inv(kernel + ridge * torch.eye(len(kernel)))
        self._weights = self._inverse @ self._targets

    def weights_without(self, left_out: Sequence[int]) -> Tensor:
        """The anchors' weights in the log odds, as if these lessons had never been given."""
        out = torch.from_numpy(np.isin(self.lesson_of_row, left_out))
        columns = self._inverse[:, out]
        weights = self._weights - columns @ torch.linalg.solve(columns[out], self._weights[out])
        # The ridge flattens the fit, so its slope at the boundaries is brought back to the bird's.
        offsets, fitted = self._offsets[~out], (self._targets - self._ridge * weights)[~out]
        near = offsets.abs() <= offsets.abs().min().clamp(min=_REACH / 2)
        slope = fitted[near] @ offsets[near] / offsets[near].square().sum()
        steepness = [each.steepness for at, each in enumerate(self.lessons) if at not in left_out]
        scaled: Tensor = weights * float(np.median(steepness)) / slope.nan_to_num().clamp(min=0.1)
        return scaled


def _validated_strength(regression: _Regression, bands: int) -> float:
    """The strength that best places held-out boundaries, if it gains more than a standard error.

    One lesson cannot be checked.
    """
    if len(regression.lessons) == 1:
        return float(STRENGTHS[-1])
    errors = np.zeros((len(regression.lessons), len(STRENGTHS)))
    for index, held in enumerate(regression.lessons):
        likeness = regression.kernel[regression.lesson_of_row == index]
        choices = choice_points(likeness @ regression.weights_without([index])).numpy()
        naive = squares_to_ends(held.inputs[:, :-bands])
        errors[index] = _boundary_errors(held, naive, squares_to_ends(choices))
    best = errors.sum(axis=0).argmin()
    gains = errors[:, 0] - errors[:, best]
    return float(STRENGTHS[best]) if gains.mean() > gains.std(ddof=1) / len(gains) ** 0.5 else 0.0


def _boundary_errors(lesson: Lesson, naive: Floats, choices: Floats) -> Floats:
    """At each strength, how far from the listener's boundary the distance's curve passes a half."""
    shares = STRENGTHS[:, None]
    curves = distance_curve(*((1 - shares) * naive[:, None] + shares * choices[:, None]))
    steps_before = (0.5 - 0.5 * np.tanh(_CROSSING_SHARPNESS * (curves - 0.5))).sum(axis=1)
    offsets = np.interp(steps_before - 0.5, range(len(lesson.offsets)), lesson.offsets)
    return np.asarray(np.abs(offsets))
