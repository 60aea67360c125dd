"""Fine-tuning: change the distance until it places morphs as a listener does.

The default adds an adapter. With `layers = "all"`, every weight changes, under a head that learns
the bird's fitted curves with asymptotes of 0.001 and 0.999, as in Chen (2022). The model of hearing
has no weights but a gain on each feature. That way does not fall back towards the untuned distance,
so it can be worse on other motifs, and it has been run only at a small size.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from analysis.behavior.psychometric import logistic
from analysis.perceptual.apd.distance import APD
from analysis.perceptual.apd.embedder import Embedder
from analysis.perceptual.result import checkpoint_in
from analysis.perceptual.settings import DEFAULT_TUNING, TuningSettings
from analysis.perceptual.tuning.adapter_fit import Lesson, fit_adapter
from oscine.errors import OscineError
from oscine.training import Schedule, best_device, fit, seeded

_VALIDATION_SHARE = 0.1
_SURE = 0.001  # stands in for the asymptotes, since lapses are not perception


@dataclass(frozen=True)
class Tuned:
    """A tuned network. `head` gives the log odds of a right peck, unless an adapter does."""

    embedder: Embedder
    head: nn.Module | None = None

    @torch.no_grad()
    def judge(self, inputs: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """For inputs like a lesson's: their tuned vectors, and the chance of a right peck."""
        if self.head is None:
            assert self.embedder.adapter is not None
            naive = torch.tensor(inputs, device=best_device())
            vectors, odds = self.embedder.adapter(naive), self.embedder.adapter.log_odds(naive)
        else:
            vectors = self.embedder.embed(list(inputs))
            odds = self.head(vectors.to(best_device()))
        return vectors.cpu().numpy(), odds.double().sigmoid().cpu().numpy()


def refuse_tuned(apd: APD) -> None:
    if apd.embedder.adapter is not None or "tuning" in apd.about:
        raise OscineError("This model is already tuned. Start from the untuned one.")


def tune(
    apd: APD,
    lessons: Sequence[Lesson],
    settings: TuningSettings = DEFAULT_TUNING,
    checkpoints: Path | None = None,
    unjudged: Sequence[NDArray[np.float32]] = (),
) -> Tuned:
    """Tune a copy of the model on these continua. All layers can resume from `checkpoints`.

    `unjudged` are the inputs of other continua between the same motifs.
    """
    refuse_tuned(apd)
    embedder = copy.deepcopy(apd.embedder)
    if settings.layers == "adapter":
        adapter = fit_adapter(
            lessons, apd.settings.bands, settings.ridge, settings.strength, unjudged
        )
        embedder.adapter = adapter.to(best_device())
        return Tuned(embedder)
    checkpoint = checkpoint_in(checkpoints, embedder.weights(), lessons, settings.model_dump_json())
    tuned = _tune_all_layers(embedder, lessons, settings, checkpoint)
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)  # they are large, and the cache takes over
    return tuned


def _tune_all_layers(
    embedder: Embedder, lessons: Sequence[Lesson], settings: TuningSettings, checkpoint: Path | None
) -> Tuned:
    inputs = torch.tensor(np.concatenate([each.inputs for each in lessons]), device=best_device())
    curves = [logistic(each.offsets, _SURE, 1 - _SURE, each.steepness, 0) for each in lessons]
    targets = inputs.new_tensor(np.concatenate(curves))
    with seeded(settings.seed):
        head = _head(embedder.trunk.width, settings)
    network = nn.Sequential(embedder, head).to(inputs.device)

    def loss(rows: NDArray[np.int64]) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(network(inputs[rows]), targets[rows])

    def batches(rows: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
        yield from np.array_split(rows, -(-len(rows) // settings.batch))

    order = np.random.default_rng(settings.seed).permutation(len(inputs))
    validation, training = np.split(order, [max(1, round(_VALIDATION_SHARE * len(order)))])
    fit(
        network,
        Schedule(**settings.model_dump(include=set(Schedule.model_fields))),
        batches=lambda random: batches(random.permutation(training)),
        loss=loss,
        validate=lambda: float(np.mean([loss(rows).item() for rows in batches(validation)])),
        checkpoint=checkpoint,
        description="",
    )
    return Tuned(embedder, head)


def _head(width: int, settings: TuningSettings) -> nn.Module:
    widths = [width, *settings.head_widths]
    layers: list[nn.Module] = [nn.LayerNorm(width)]  # a unit vector's entries are very small
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(settings.dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-1], 1), nn.Flatten(0))
