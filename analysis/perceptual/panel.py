"""A model beside its controls, put to annotated syllables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.perceptual.checks import (
    PIXEL_MSE,
    PIXEL_RMSE,
    Measure,
    ShiftCosts,
    nearest_neighbour_hits,
    shift_costs,
)
from analysis.perceptual.clips import Clip
from analysis.perceptual.distance import APD
from analysis.perceptual.embedder import Embedder
from analysis.perceptual.spectrograms import Image, SpectrogramSettings
from analysis.perceptual.vgg import load_vgg19
from oscine.console import progress
from oscine.errors import OscineError

Contenders = dict[str, tuple[Measure, SpectrogramSettings]]


def contenders(apd: APD, others: Sequence[Path] = (), imagenet: Path | None = None) -> Contenders:
    """The model, pixel error, its network untrained, other models, and ImageNet's VGG19."""
    embedders = {
        "APD": apd.embedder,
        "untrained": APD.untrained(apd.settings, apd.embedder.network).embedder,
    }
    for path in others:
        other = APD(path)
        embedders[f"{path.name} ({other.settings.scale.name})"] = other.embedder
    if imagenet is not None:
        embedder = Embedder("vgg19", apd.settings)
        embedder.trunk = load_vgg19(imagenet)
        embedders["ImageNet"] = APD.of(embedder, {}).embedder
    return {
        **{name: (Measure.of(each), each.settings) for name, each in embedders.items()},
        "pixel MSE": (PIXEL_MSE, apd.settings),
        "pixel RMSE": (PIXEL_RMSE, apd.settings),
    }


def study_shifts(
    panel: Contenders,
    syllables: Sequence[Clip],
    *,
    count: int = 60,
    max_shift: int = 15,
    seed: int = 0,
    channel: int = 0,
) -> dict[str, ShiftCosts]:
    """Shift `count` syllables drawn at random. Unlabelled ones each count as their own type."""
    order = np.random.default_rng(seed).permutation(len(syllables))
    drawn = [syllables[index] for index in order[: max(count, 0)]]
    types = [(clip.individual, clip.label or clip.name) for clip in drawn]
    images = _images(panel, drawn, channel)
    costs = {}
    with progress("Shifting", len(panel)) as advance:
        for name, (measure, settings) in panel.items():
            costs[name] = shift_costs(measure, images[settings], types, max_shift)
            advance()
    return costs


@dataclass(frozen=True)
class NeighbourScore:
    individual: str
    method: str
    syllables: int
    accuracy: float


def study_neighbours(
    panel: Contenders, syllables: Sequence[Clip], channel: int = 0
) -> list[NeighbourScore]:
    """For each bird, how often a syllable's nearest in another recording is of its type."""
    if not all(clip.label for clip in syllables):
        raise OscineError("Give a table of syllables with path, onset_s, offset_s and label.")
    of_bird = defaultdict(list)
    for clip in syllables:
        of_bird[clip.individual].append(clip)
    panel = {name: each for name, each in panel.items() if name != "pixel RMSE"}  # ranks as MSE
    scores = []
    with progress("Finding neighbours", len(of_bird) * len(panel)) as advance:
        for bird, own in of_bird.items():
            images = _images(panel, own, channel)
            labels, files = [clip.label for clip in own], [clip.path for clip in own]
            for name, (measure, settings) in panel.items():
                hits = nearest_neighbour_hits(measure, images[settings], labels, files)
                scores.append(NeighbourScore(bird, name, len(hits), float(hits.mean())))
                advance()
    return scores


def _images(
    panel: Contenders, clips: Sequence[Clip], channel: int
) -> dict[SpectrogramSettings, list[Image]]:
    return {
        settings: [clip.spectrogram(settings, channel).values for clip in clips]
        for settings in {settings for _, settings in panel.values()}
    }
