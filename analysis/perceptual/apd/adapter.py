"""Two dimensions added to a frozen trunk, which hold a listener's likely choice.

The tuned distance is a weighted mean of the untuned one and a distance between choices. Boundaries
among a few motifs were found to say next to nothing about other motifs, so the weight of the choice
fades to zero for a sound that is unlike every morph between the motifs that were judged.
"""

import math

import torch
from torch import Tensor, nn

_LOUDNESS_EXPONENT = 0.3  # loudness grows as this power of intensity


def adapter_inputs(vectors: Tensor, spectrograms: Tensor, range_db: float) -> Tensor:
    """The trunk's vectors, and after them the share of each sound's loudness up to each band.

    The trunk works in decibels, in which a morph changes evenly while one motif's loudness
    suddenly overtakes the other's. Running shares also differ more, the further energy moves.
    """
    loudness = (spectrograms * (_LOUDNESS_EXPONENT * range_db / 10 * math.log(10))).expm1()
    running = loudness.sum(dim=2).cumsum(dim=1)
    return torch.cat([vectors, running / running[:, -1:].clamp(min=1e-6)], dim=1)


def choice_points(log_odds: Tensor) -> Tensor:
    """Points on a half circle, whose distance to its left end grows as the chance of right."""
    half = log_odds[:, None].clamp(-40, 40) / 2
    return torch.cat([half.tanh(), 1 / half.cosh()], dim=1)


class Adapter(nn.Module):
    """Gives the log odds of a right peck from a sound's likeness to morphs that were judged.

    `strength` is the share of the tuned distance that lies between choices. The rest is the
    trunk's distance, so 0 leaves that as it was. Without a finite `reach`, as in a model of
    release 0.1.0, every sound is familiar.
    """

    anchors: Tensor
    weights: Tensor
    spread: Tensor
    strength: Tensor
    reach: Tensor

    def __init__(self, anchors: int, width: int, bands: int) -> None:
        super().__init__()
        self.parts = [width, bands]
        self.register_buffer("anchors", torch.zeros(anchors, width + bands))
        self.register_buffer("weights", torch.zeros(anchors))
        self.register_buffer("spread", torch.ones(len(self.parts)))
        self.register_buffer("strength", torch.zeros(1))
        self.register_buffer("reach", torch.tensor([math.inf]))

    def squares(self, inputs: Tensor) -> Tensor:
        """Squared distances (parts, inputs, anchors). The first part is the trunk's vector."""
        centre = self.anchors.mean(dim=0)  # keeps small distances precise
        own, anchors = (
            torch.split(rows - centre, self.parts, dim=1) for rows in (inputs, self.anchors)
        )
        return torch.stack([*map(torch.cdist, own, anchors)]).square()

    def likeness(self, squares: Tensor) -> Tensor:
        """To each anchor: the mean of a Gaussian kernel on each part of the inputs, plus one."""
        return 1 + (-squares / (2 * self.spread[:, None, None])).exp().mean(dim=0)

    def log_odds(self, inputs: Tensor) -> Tensor:
        return self.likeness(self.squares(inputs)) @ self.weights

    def forward(self, inputs: Tensor) -> Tensor:
        squares = self.squares(inputs)
        # It is 1 within half the reach of an anchor, and 0 beyond the reach of all.
        familiarity = (2 - 2 * squares[0].amin(dim=1, keepdim=True) / self.reach).clamp(0, 1)
        sizes = familiarity * self.strength.sqrt()
        vectors = inputs[:, : self.parts[0]] * (1 - sizes.square()).sqrt()
        return torch.cat([vectors, choice_points(self.likeness(squares) @ self.weights) * sizes], 1)
