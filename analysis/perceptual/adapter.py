"""Quick tuning: two dimensions added to a frozen trunk, which hold the listener's likely choice."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

_ANCHORS_A_CONTINUUM = 32
_REACH = 0.25  # of a continuum; further from the boundary than this, all morphs count about alike
_LOUDNESS_EXPONENT = 0.3  # loudness grows as this power of intensity


@dataclass(frozen=True)
class Lesson:
    """One continuum in order, and a listener's curve on it, with its whole length as the unit.

    `inputs` come from `adapter_inputs` for an adapter, and are spectrograms otherwise.
    `offsets` say how far each morph lies beyond the boundary, towards the right-hand answer.
    """

    inputs: NDArray[np.float32]
    offsets: NDArray[np.float64]
    steepness: float


def adapter_inputs(vectors: Tensor, spectrograms: Tensor, range_db: float) -> Tensor:
    """The trunk's vectors, and after them the share of each sound's loudness up to each band.

    The trunk works in decibels, in which a morph changes evenly while one motif's loudness
    suddenly overtakes the other's. Running shares also differ more, the further energy moves.
    """
    loudness = (spectrograms * (_LOUDNESS_EXPONENT * range_db / 10 * math.log(10))).expm1()
    running = loudness.sum(dim=2).cumsum(dim=1)
    return torch.cat([vectors, running / running[:, -1:].clamp(min=1e-6)], dim=1)


class Adapter(nn.Module):
    """Gives the log odds of a right peck from a sound's likeness to morphs that were judged.

    The odds become a point on a half circle, on which the distance to the left end is in
    proportion to the chance of a right peck. That point and the trunk's vector weigh equally.
    """

    anchors: Tensor
    weights: Tensor
    spread: Tensor

    def __init__(self, anchors: int, width: int, bands: int) -> None:
        super().__init__()
        self.parts = [width, bands]
        self.register_buffer("anchors", torch.zeros(anchors, width + bands))
        self.register_buffer("weights", torch.zeros(anchors))
        self.register_buffer("spread", torch.ones(len(self.parts)))

    def likeness(self, inputs: Tensor) -> Tensor:
        """To each anchor: the mean of a Gaussian kernel on each part of the inputs, plus one."""
        centre = self.anchors.mean(dim=0)  # keeps small distances precise
        own, anchors = (
            torch.split(rows - centre, self.parts, dim=1) for rows in (inputs, self.anchors)
        )
        squares = torch.stack([*map(torch.cdist, own, anchors)], dim=2).square()
        return 1 + (-squares / (2 * self.spread)).exp().mean(dim=2)

    def log_odds(self, inputs: Tensor) -> Tensor:
        return self.likeness(inputs) @ self.weights

    def forward(self, inputs: Tensor) -> Tensor:
        vectors = inputs[:, : self.parts[0]]
        half = self.log_odds(inputs)[:, None].clamp(-40, 40) / 2
        return torch.cat([vectors, half.tanh(), 1 / half.cosh()], dim=1) / math.sqrt(2)


def fit_adapter(lessons: Sequence[Lesson], bands: int, ridge: float) -> Adapter:
    """Kernel ridge regression on the distance from the boundary.

    The choices themselves are 0 or 1 along most of a continuum, and so say little about where
    the boundary of another will lie.
    """
    strides = [max(1, len(lesson.inputs) // _ANCHORS_A_CONTINUUM) for lesson in lessons]
    kept = [(each, slice(n // 2, None, n)) for each, n in zip(lessons, strides, strict=True)]
    anchors = torch.tensor(np.concatenate([each.inputs[rows] for each, rows in kept]))
    offsets = torch.tensor(np.concatenate([each.offsets[rows] for each, rows in kept]))
    adapter = Adapter(len(anchors), anchors.shape[1] - bands, bands)
    spread = torch.stack([part.sum() for part in torch.split(anchors.var(dim=0), adapter.parts)])
    adapter.anchors, adapter.spread = anchors, spread.clamp(min=1e-5)

    kernel, targets = adapter.likeness(anchors).double(), (offsets / _REACH).tanh()
    weights = torch.linalg.solve(kernel + ridge * torch.eye(len(kernel)), targets)
    # The ridge flattens the fit, so its slope at the boundaries is brought back to the bird's.
    near = offsets.abs() <= offsets.abs().min().clamp(min=_REACH / 2)
    fitted = (kernel @ weights)[near]
    slope = fitted @ offsets[near] / offsets[near].square().sum()
    steepness = float(np.median([lesson.steepness for lesson in lessons]))
    adapter.weights = (weights * steepness / slope.nan_to_num().clamp(min=0.1)).float()
    return adapter
