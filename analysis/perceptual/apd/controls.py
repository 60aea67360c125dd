"""A model beside its controls, and what each of them makes of a set of syllables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.corpus import Corpus
from analysis.groups import known_groups, recordings_of
from analysis.per_clip import channel_notes
from analysis.perceptual.apd.distance import APD, Model, Vectors, as_apd, checksums, pairwise
from analysis.perceptual.apd.embedder import Embedder, cosine_distance
from analysis.perceptual.apd.vgg import load_vgg19
from analysis.perceptual.clips import Images, individuals_of, map_images
from analysis.perceptual.evidence import Design
from analysis.perceptual.result import paths_in
from analysis.perceptual.spectrograms import Image, stack_images
from oscine.files import PathLike
from oscine.results.folder import unique_names

Floats = NDArray[np.float64]
Panel = Mapping[str, APD]  # pixel error takes the spectrograms of the first

# Summed and not averaged, so that padding with silence changes nothing. Only ratios are reported.
PIXEL_MSE, PIXEL_RMSE = "pixel MSE", "pixel RMSE"
MODEL, UNTRAINED = "APD", "untrained"
_FRAMES_A_BLOCK = 8


def contenders(model: Model, others: Sequence[PathLike], imagenet: PathLike | None) -> Panel:
    """The model, its network (or the compact one) untrained, other models, and ImageNet's VGG19."""
    apd = as_apd(model)
    network = "compact" if apd.embedder.network == "hearing" else apd.embedder.network
    panel = {MODEL: apd, UNTRAINED: APD.untrained(apd.settings, network)}
    for name, other in zip(unique_names([*map(Path, others)]), map(APD, others), strict=True):
        panel[f"{name} ({other.settings.scale.name})"] = other
    if imagenet is not None:
        embedder = Embedder("vgg19", apd.settings)
        embedder.trunk = load_vgg19(Path(imagenet))
        panel["ImageNet"] = APD.of(embedder, {})
    return panel


@dataclass(frozen=True)
class Described:
    """The corpus's `rows` that could be read, as each model embeds them, and as images."""

    rows: list[int]
    failed: list[str]
    vectors: dict[str, Vectors]
    images: list[Image]
    shifts: dict[str, Floats]
    """By method, the distances (syllables, time or frequency, lines) between shifted copies."""

    def distances(self, method: str) -> Vectors:
        return pixel_errors(self.images) if method == PIXEL_MSE else pairwise(self.vectors[method])


def describe(panel: Panel, corpus: Corpus, max_shift: int = 0) -> Described:
    """On all cores, with finished work kept in the cache."""
    work = partial(_describe, models=list(panel.values()), max_shift=max_shift)
    views = [model.settings for model in panel.values()]
    rows, parts, failed = map_images(work, corpus, views, 1 + 4 * max_shift)

    def joined(key: str) -> NDArray[Any]:
        return np.concatenate([part[key] for part in parts])

    return Described(
        rows,
        failed,
        {name: joined(f"vectors{index}") for index, name in enumerate(panel)},
        [image for part in parts for image in np.split(part["pixels"], part["ends"][:-1], axis=1)],
        {name: joined(f"shifts{index}") for index, name in enumerate([*panel, PIXEL_MSE])},
    )


def labels_of(corpus: Corpus) -> list[str]:
    return corpus.columns.get("label", [""] * len(corpus))


def design_of(corpus: Corpus) -> Design:
    """Syllables fare alike if they share a recording, a bird, or a group such as a day."""
    birds = individuals_of(corpus)
    groups = list(known_groups(corpus).values())[:1]
    kinds = [[[bird] for bird in birds]]
    kinds += [[[f"{b}/{g}"] for b, g in zip(birds, each, strict=True)] for each in groups]
    return Design(len(corpus), *kinds, clusters=recordings_of(corpus))


def origin(corpus: Corpus, models: Sequence[Model], channel: int) -> dict[str, Any]:
    """The fields that say what a check's result was made from."""
    return {
        "arguments": {"channel": channel},
        "model_sha256": checksums(models),
        "inputs": [*paths_in(models), *corpus.inputs],
        "notes": channel_notes(corpus),
    }


def pixel_errors(images: Sequence[Image]) -> Vectors:
    """Summed squared differences among images that are aligned at their onsets.

    It goes a few frames at a time, over the images that last so long, so that one long syllable
    does not pad all the others.
    """
    lengths = np.array([image.shape[1] for image in images])
    longest_first = np.argsort(-lengths, kind="stable")
    products = np.zeros((len(images), len(images)), dtype=np.float32)
    for start in range(0, lengths.max(), _FRAMES_A_BLOCK):
        rows = longest_first[: (lengths > start).sum()]
        pieces = [images[row][:, start : start + _FRAMES_A_BLOCK] for row in rows]
        block = stack_images(pieces).flatten(1).numpy()
        products[: len(rows), : len(rows)] += block @ block.T
    squares = products.diagonal().copy()
    products *= -2
    products += squares[:, None]
    products += squares
    places = np.argsort(longest_first)
    return np.asarray(products.clip(0, out=products)[np.ix_(places, places)])


def _describe(images: Images, models: Sequence[APD], max_shift: int) -> dict[str, Any]:
    own = images[models[0].settings]
    shape = (len(own), 2, max_shift)
    pixels = [np.square(a - b).sum() for image in own for a, b in _shifted(image, max_shift)]
    found = {
        "pixels": np.concatenate(own, axis=1),
        "ends": np.cumsum([image.shape[1] for image in own]),
        f"shifts{len(models)}": np.reshape(pixels, shape),
    }
    for index, model in enumerate(models):
        seen = images[model.settings]
        costs = [_shift_costs(model, image, max_shift) for image in seen if max_shift]
        found[f"vectors{index}"] = model.embedder.embed(seen).numpy()
        found[f"shifts{index}"] = np.reshape(costs, shape)
    return found


def _shift_costs(model: APD, image: Image, max_shift: int) -> Floats:
    vectors = model.embedder.embed([copy for pair in _shifted(image, max_shift) for copy in pair])
    return cosine_distance(vectors[::2], vectors[1::2]).double().numpy()


def _shifted(image: Image, max_shift: int) -> list[tuple[Image, Image]]:
    """Copies padded with silence on either edge: in time, and then in frequency."""
    shifts = range(1, max_shift + 1)
    margins = [((0, 0), (lines, 0)) for lines in shifts] + [
        ((lines, 0), (0, 0)) for lines in shifts
    ]
    return [(np.pad(image, each), np.pad(image, np.flip(each, axis=1))) for each in margins]
