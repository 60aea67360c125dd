"""Fine-tuning: change the distance until it places morphs as a listener does."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from analysis.perceptual.distance import APD
from analysis.perceptual.embedder import Adapter, Embedder, cosine_distance
from oscine.errors import OscineError
from oscine.settings import Settings
from oscine.training import Schedule, best_device, fit, seeded

Floats = NDArray[np.float64]

_VALIDATION_SHARE = 0.1
_NEAR = 1e-6  # keeps the ratio of distances finite at the two motifs
_HEAD_GAIN = 8.0  # unit vectors have small entries, and a sure choice needs a large logit


class TuningSettings(Settings):
    layers: Literal["adapter", "all"] = "adapter"
    """Learn a few added dimensions on a frozen trunk, or change every weight of the trunk."""
    head_widths: tuple[PositiveInt, ...] = ()
    dropout: float = Field(default=0.0, ge=0, lt=1)
    distance_weight: NonNegativeFloat = 1.0
    """How much the distances themselves must predict the choices, beside the head."""
    batch: PositiveInt = 128
    epochs: PositiveInt = 20
    learning_rate: PositiveFloat = 1e-2
    weight_decay: NonNegativeFloat = 0.1
    cosine_decay: bool = True
    patience: PositiveInt = 20
    seed: NonNegativeInt = 0


TUNING_PRESETS = {
    "quick": TuningSettings(),
    "thesis": TuningSettings(
        layers="all",
        head_widths=(2048, 2048, 1024),
        dropout=0.2,
        distance_weight=0,
        batch=10,
        epochs=1000,
        learning_rate=1e-5,
        weight_decay=0,
        cosine_decay=False,
    ),
}


@dataclass(frozen=True)
class Lesson:
    """One continuum in order, and the chance of a right peck at each step.

    `inputs` are the untuned model's vectors when an adapter is tuned, and else spectrograms.
    """

    inputs: NDArray[np.float32]
    p_right: Floats


class Chooser(nn.Module):
    """The layers being tuned, under a head that gives the log odds of a right peck."""

    def __init__(self, embedder: Embedder, settings: TuningSettings) -> None:
        super().__init__()
        width = embedder.trunk.width
        self.body: Adapter | Embedder
        if settings.layers == "adapter":
            self.body, self._read = Adapter(width), Adapter.ADDED
        else:
            self.body, self._read = copy.deepcopy(embedder), width
        widths = [self._read, *settings.head_widths]
        self.head = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.head += nn.Sequential(
                nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(settings.dropout)
            )
        self.head.append(nn.Linear(widths[-1], 1))

    def log_odds(self, vectors: Tensor) -> Tensor:
        odds: Tensor = self.head(vectors[:, -self._read :] * _HEAD_GAIN)
        return odds[:, 0]

    @torch.no_grad()
    def judge(self, inputs: NDArray[np.float32]) -> tuple[NDArray[np.float32], Floats]:
        """The tuned vectors of `inputs`, and the head's chance of a right peck."""
        parts = torch.tensor(inputs, device=best_device()).split(16 if inputs.ndim == 3 else 4096)
        vectors = torch.cat([self.body(part) for part in parts])
        return vectors.cpu().numpy(), self.log_odds(vectors).double().sigmoid().cpu().numpy()

    def tuned(self, base: APD) -> Embedder:
        """The whole network from spectrogram to tuned vector."""
        if isinstance(self.body, Embedder):
            return self.body
        embedder = copy.deepcopy(base.embedder)
        embedder.adapter = self.body
        return embedder


def tune(apd: APD, lessons: Sequence[Lesson], settings: TuningSettings) -> Chooser:
    """Train a copy of the model on these continua."""
    if apd.embedder.adapter is not None or "tuning" in apd.about:
        raise OscineError("This model is already tuned. Start from the pre-trained one.")
    device = best_device()
    inputs = torch.tensor(np.concatenate([lesson.inputs for lesson in lessons]), device=device)
    targets = inputs.new_tensor(np.concatenate([lesson.p_right for lesson in lessons]))
    triples = _triples(lessons)
    with seeded(settings.seed):
        chooser = Chooser(apd.embedder, settings).to(device)
    if isinstance(chooser.body, Adapter):
        chooser.body.align(inputs)

    def loss(rows: NDArray[np.intp]) -> Tensor:
        needed = triples[:, rows] if settings.distance_weight else rows[None]
        distinct, place = np.unique(needed, return_inverse=True)
        morphs, *motifs = chooser.body(inputs[distinct])[place.reshape(needed.shape)]
        total = cross_entropy(chooser.log_odds(morphs), targets[rows])
        if motifs:
            to_left, to_right = ((cosine_distance(morphs, end) + _NEAR).log() for end in motifs)
            total += settings.distance_weight * cross_entropy(to_left - to_right, targets[rows])
        return total

    def batches(rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        yield from np.array_split(rows, -(-len(rows) // settings.batch))

    order = np.random.default_rng(settings.seed).permutation(len(inputs))
    validation, training = np.split(order, [max(1, round(_VALIDATION_SHARE * len(order)))])
    fit(
        chooser,
        Schedule(**settings.model_dump(include=set(Schedule.model_fields))),
        batches=lambda random: batches(random.permutation(training)),
        loss=loss,
        validate=lambda: float(np.mean([loss(rows).item() for rows in batches(validation)])),
        description="",
    )
    return chooser


def _triples(lessons: Sequence[Lesson]) -> NDArray[np.intp]:
    """Rows (3, morphs) of the joined inputs: each morph, and its left and its right motif."""
    parts, start = [], 0
    for lesson in lessons:
        rows = start + np.arange(len(lesson.inputs))
        ends = rows[[0, -1] if lesson.p_right[-1] > lesson.p_right[0] else [-1, 0]]
        parts.append(np.stack(np.broadcast_arrays(rows, *ends)))
        start += len(rows)
    return np.concatenate(parts, axis=1)
