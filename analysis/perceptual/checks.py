"""Two checks of a distance on real song: what shifts cost, and whether it finds syllable types."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from analysis.perceptual.embedder import Embedder, cosine_distance
from analysis.perceptual.spectrograms import Image, stack_images
from oscine.errors import OscineError

Floats = NDArray[np.float64]

MAX_SYLLABLES = 5000  # of one individual; every pair is compared


@dataclass(frozen=True)
class Measure:
    """A distance between spectrograms: turn them into vectors, then compare the vectors."""

    vectors: Callable[[Sequence[Image]], Tensor]
    between: Callable[[Tensor, Tensor], Tensor]

    @staticmethod
    def of(embedder: Embedder) -> "Measure":
        return Measure(embedder.embed, cosine_distance)


def _pixels(images: Sequence[Image]) -> Tensor:
    return stack_images(images).flatten(1)


# Summed and not averaged, so that padding with silence changes nothing. Only ratios are reported.
PIXEL_MSE = Measure(_pixels, lambda first, second: (first - second).square().sum(dim=-1))
PIXEL_RMSE = Measure(_pixels, lambda first, second: (first - second).norm(dim=-1))


@dataclass(frozen=True)
class ShiftCosts:
    """Distances (clips, shifts) for shifts of 1, 2, ... lines, as shares of `typical`.

    `typical` is the median distance between different syllables.
    """

    time: Floats
    frequency: Floats
    typical: float


def shift_costs(
    measure: Measure, images: Sequence[Image], types: Sequence[object], max_shift: int = 15
) -> ShiftCosts:
    """Pad each image with silence on one edge and on the opposite edge, and compare the two.

    `types` names each image's syllable type. Only pairs of two types count as different.
    """
    if len(set(types)) < 2 or max_shift < 1:
        raise OscineError(
            "The shift study needs two different syllables, and a shift of 1 or more."
        )
    vectors = measure.vectors(images)
    different = [
        measure.between(vectors[row], vectors[[other != kind for other in types]])
        for row, kind in enumerate(types)
    ]
    typical = float(torch.cat(different).median())
    if typical <= 0:
        raise OscineError("Most of these sounds are silent or identical. Give different syllables.")

    def costs(axis: int) -> Floats:
        columns = []
        for lines in range(1, max_shift + 1):
            before = measure.vectors([_padded(image, axis, lines, 0) for image in images])
            after = measure.vectors([_padded(image, axis, 0, lines) for image in images])
            columns.append(measure.between(before, after).double().numpy() / typical)
        return np.column_stack(columns)

    return ShiftCosts(time=costs(axis=1), frequency=costs(axis=0), typical=typical)


def _padded(image: Image, axis: int, before: int, after: int) -> Image:
    return np.pad(image, [(before, after) if index == axis else (0, 0) for index in range(2)])


def nearest_neighbour_hits(
    measure: Measure, images: Sequence[Image], labels: Sequence[str], recordings: Sequence[object]
) -> NDArray[np.bool_]:
    """Whether each syllable of one bird has the label of its nearest in another recording."""
    if len(set(recordings)) < 2:
        raise OscineError("Neighbours are sought in other recordings, so each bird needs two.")
    if len(images) > MAX_SYLLABLES:
        raise OscineError(f"The limit is {MAX_SYLLABLES} syllables of one bird. Give fewer.")
    vectors = measure.vectors(images)
    distances = torch.cdist(vectors, vectors).numpy()  # every measure here ranks as this does
    names, recording = np.array(labels), np.array([str(name) for name in recordings])
    distances[recording[:, None] == recording] = np.inf
    return np.asarray(names[distances.argmin(axis=1)] == names)
