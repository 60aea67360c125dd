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


@dataclass(frozen=True)
class Lesson:
    """One continuum in order, and a listener's curve on it, with its whole length as the unit.

    `inputs` are the untuned model's vectors for an adapter, and spectrograms otherwise.
    `offsets` say how far each morph lies beyond the boundary, towards the right-hand answer.
    """

    inputs: NDArray[np.float32]
    offsets: NDArray[np.float64]
    steepness: float


class Adapter(nn.Module):
    """Gives the log odds of a right peck from a sound's likeness to morphs that were judged.

    The odds become a point on a half circle, on which the distance to the left end is in
    proportion to the chance of a right peck. That point and the trunk's vector weigh equally.
    """

    anchors: Tensor
    weights: Tensor
    spread: Tensor

    def __init__(self, anchors: int, width: int) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.zeros(anchors, width))
        self.register_buffer("weights", torch.zeros(anchors))
        self.register_buffer("spread", torch.ones(()))

    def likeness(self, vectors: Tensor) -> Tensor:
        """A Gaussian kernel between unit vectors and the anchors, plus a constant."""
        return 1 + ((vectors @ self.anchors.T - 1) / self.spread).exp()

    def log_odds(self, vectors: Tensor) -> Tensor:
        return self.likeness(vectors) @ self.weights

    def forward(self, vectors: Tensor) -> Tensor:
        half = self.log_odds(vectors)[:, None].clamp(-40, 40) / 2
        return torch.cat([vectors, half.tanh(), 1 / half.cosh()], dim=1) / math.sqrt(2)


def fit_adapter(lessons: Sequence[Lesson], ridge: float) -> Adapter:
    """Kernel ridge regression on the distance from the boundary.

    The choices themselves are 0 or 1 along most of a continuum, and so say little about where
    the boundary of another will lie.
    """
    strides = [max(1, len(lesson.inputs) // _ANCHORS_A_CONTINUUM) for lesson in lessons]
    kept = [(each, slice(n // 2, None, n)) for each, n in zip(lessons, strides, strict=True)]
    anchors = torch.tensor(np.concatenate([each.inputs[rows] for each, rows in kept]))
    offsets = torch.tensor(np.concatenate([each.offsets[rows] for each, rows in kept]))
    adapter = Adapter(*anchors.shape)
    adapter.anchors, adapter.spread = anchors, anchors.var(dim=0).sum().clamp(min=1e-5)

    kernel, targets = adapter.likeness(anchors).double(), (offsets / _REACH).tanh()
    weights = torch.linalg.solve(kernel + ridge * torch.eye(len(kernel)), targets)
    # The ridge flattens the fit, so its slope at the boundaries is brought back to the bird's.
    near = offsets.abs() <= offsets.abs().min().clamp(min=_REACH / 2)
    fitted = (kernel @ weights)[near]
    slope = fitted @ offsets[near] / offsets[near].square().sum()
    steepness = float(np.median([lesson.steepness for lesson in lessons]))
    adapter.weights = (weights * steepness / slope.nan_to_num().clamp(min=0.1)).float()
    return adapter
