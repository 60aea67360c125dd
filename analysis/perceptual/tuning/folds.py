"""The work of a tuning study, as cached tasks: hearing each continuum, and each tuning."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from analysis.clip import Clip
from analysis.perceptual.apd.adapter import adapter_inputs
from analysis.perceptual.apd.distance import APD
from analysis.perceptual.apd.embedder import Embedder
from analysis.perceptual.clips import image_of
from analysis.perceptual.morphs.continua import Continuum
from analysis.perceptual.settings import TuningSettings
from analysis.perceptual.spectrograms import stack_images
from analysis.perceptual.tuning.adapter_fit import Lesson
from analysis.perceptual.tuning.comparison import (
    OUTPUT,
    TUNED,
    UNTUNED,
    distance_curve,
    fitted_curve,
    squares_to_ends,
)
from analysis.perceptual.tuning.curves import BirdCurve
from analysis.perceptual.tuning.learning import Tuned, refuse_tuned, tune
from oscine.files import plain
from oscine.parallel import parallel_map
from oscine.parallel.cache import Arrays

_WEIGHTS = "weights:"


class _Boundary(NamedTuple):
    continuum: str
    midpoint: float
    steepness: float


class _Morphs(NamedTuple):
    inputs: NDArray[np.float32]
    positions: NDArray[np.int64]
    motifs: frozenset[str]


@dataclass(frozen=True)
class _Course:
    """What all tunings share. Each task only names its part."""

    apd: APD
    morphs: dict[str, _Morphs]
    settings: TuningSettings
    checkpoints: Path | None

    def tuned(self, boundaries: Sequence[_Boundary]) -> Tuned:
        lessons = []
        for continuum, midpoint, steepness in boundaries:
            inputs, positions, _ = self.morphs[continuum]
            length = np.ptp(positions)
            offsets = np.sign(steepness) * (positions - midpoint) / length
            lessons.append(Lesson(inputs, offsets, abs(steepness) * length))
        judged = {each.continuum for each in boundaries}
        met = {motif for name in judged for motif in self.morphs[name].motifs}
        unjudged = [
            each.inputs
            for name, each in self.morphs.items()
            if name not in judged and each.motifs <= met
        ]
        return tune(self.apd, lessons, self.settings, self.checkpoints, unjudged)


class Tuner:
    """Hears the continua once, and then tunes the model on any sets of curves."""

    def __init__(
        self,
        apd: APD,
        continua: Sequence[Continuum],
        settings: TuningSettings,
        channel: int,
        checkpoints: Path | None,
    ) -> None:
        refuse_tuned(apd)
        all_layers = settings.layers == "all"
        hear = partial(_hear, apd=apd, keep_images=all_layers, channel=channel)
        found = parallel_map(hear, continua, description="Embedding", thread_safe=True)
        self.heard = {each.name: result for each, result in zip(continua, found, strict=True)}
        morphs = {
            each.name: _Morphs(
                self.heard[each.name]["inputs"], each.positions, frozenset((each.start, each.end))
            )
            for each in continua
        }
        self._course = _Course(apd, morphs, settings, checkpoints if all_layers else None)

    def held_out(self, folds: Mapping[BirdCurve, Sequence[BirdCurve]]) -> list[Arrays]:
        """For each held curve, the curves there of a model that was tuned on the kept ones."""
        tasks = [(_boundaries(kept), held.continuum.name) for held, kept in folds.items()]
        work = partial(_fold, course=self._course)
        return parallel_map(work, tasks, description="Tuning folds")

    def whole(self, cohorts: Mapping[str, Sequence[BirdCurve]]) -> Iterator[tuple[APD, Arrays]]:
        """Each cohort's model, and its curves under the names of their continua."""
        apd, tasks = self._course.apd, [_boundaries(curves) for curves in cohorts.values()]
        work = partial(_whole, course=self._course)
        results = parallel_map(work, tasks, description="Tuning cohorts")
        for (cohort, curves), found in zip(cohorts.items(), results, strict=True):
            weights = {
                name.removeprefix(_WEIGHTS): array
                for name, array in found.items()
                if name.startswith(_WEIGHTS)
            }
            embedder = Embedder.of(apd.embedder.network, apd.settings, weights)
            tuning = {
                "cohort": cohort,
                "birds": sorted({curve.bird for curve in curves}),
                "strength": embedder.adapter and embedder.adapter.strength.item(),
                "settings": plain(self._course.settings),
            }
            yield APD.of(embedder, {**apd.about, "tuning": tuning}), found


def _boundaries(curves: Sequence[BirdCurve]) -> list[_Boundary]:
    """One for each continuum. Where several birds judged it, their median."""
    boundaries = []
    for name in dict.fromkeys(curve.continuum.name for curve in curves):
        own = [(c.fit.midpoint, c.steepness) for c in curves if c.continuum.name == name]
        boundaries.append(_Boundary(name, *np.median(own, axis=0).tolist()))
    return boundaries


def _hear(continuum: Continuum, apd: APD, keep_images: bool, channel: int) -> dict[str, Any]:
    each_image = [image_of(Clip(path, channel=channel), apd.settings) for path in continuum.paths]
    images, vectors = stack_images(each_image), apd.embedder.embed(each_image).numpy()
    inputs = adapter_inputs(torch.from_numpy(vectors), images, apd.settings.range_db)
    found = {"inputs": (images if keep_images else inputs).numpy()}
    pixels = squares_to_ends(images.flatten(1).numpy())
    distances = (np.sqrt(pixels), pixels, squares_to_ends(vectors))
    for method, to_ends in zip(UNTUNED, distances, strict=True):
        found |= fitted_curve(method, continuum.positions, distance_curve(*to_ends))
    return found


def _fold(task: tuple[list[_Boundary], str], course: _Course) -> dict[str, Any]:
    boundaries, held = task
    inputs, positions, _ = course.morphs[held]
    vectors, p_right = course.tuned(boundaries).judge(inputs)
    like_end = distance_curve(*squares_to_ends(vectors))
    return fitted_curve(TUNED, positions, like_end) | fitted_curve(OUTPUT, positions, p_right)


def _whole(boundaries: list[_Boundary], course: _Course) -> dict[str, Any]:
    tuned = course.tuned(boundaries)
    found = {_WEIGHTS + name: array for name, array in tuned.embedder.weights().items()}
    for name, *_ in boundaries:
        inputs, positions, _motifs = course.morphs[name]
        like_end = distance_curve(*squares_to_ends(tuned.judge(inputs)[0]))
        found |= fitted_curve(name, positions, like_end)
    return found
