"""The features of each drawn sound: its texture, and the baselines' spectrograms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.clip import Clip
from analysis.per_clip import durations_s, map_clips
from analysis.recognition.noise import Disguise, Floats, measure_spectra
from analysis.texture.envelopes import LONGEST_S, to_model_rate
from analysis.texture.features import all_entries
from analysis.texture.filters import RATE_HZ, Singles
from analysis.texture.rough import rough_texture
from analysis.texture.singers.baselines import (
    PCA_FEATURE,
    VGG_FEATURE,
    spectrogram_image,
    vgg_features,
)
from analysis.texture.singers.sampling import Sample
from analysis.texture.singers.settings import SingerSettings
from analysis.texture.statistics import measure
from oscine.audio import Sound
from oscine.errors import OscineError
from oscine.parallel import parallel_map
from oscine.parallel.cache import Arrays

BAND_HZ = (0.0, RATE_HZ / 2)  # all that a texture hears
_RHYTHM_S = 0.3  # From this length, a texture hears the rhythm of a pulsing noise.


@dataclass(frozen=True, eq=False)
class Measured:
    """`sample` is the sounds that could be measured, and `entries` their `features.all_entries`.

    The controls need the entries in disguise, the noise floors and the lengths.
    """

    sample: Sample
    entries: Singles
    disguised: Singles
    floors: Floats
    lengths_s: Floats
    in_disguise: Callable[[], Iterator[Sound]]
    baselines: Arrays
    failed: list[str]


def measure_sample(sample: Sample, settings: SingerSettings, scratch: Path) -> Measured:
    work = partial(_describe, span_s=float(np.percentile(durations_s(sample.corpus), 95)))
    kept, stacks, _, failed = map_clips(
        work,
        sample.corpus,
        scratch=scratch,
        description=f"Measuring {sample.kind}",
        thread_safe=True,
    )
    sample, baselines = sample.select(kept), {PCA_FEATURE: stacks["image"]}
    if settings.vgg_weights is not None:
        vgg = partial(vgg_features, **work.keywords, weights=settings.vgg_weights)
        found = parallel_map(vgg, sample.corpus, description=VGG_FEATURE)
        baselines[VGG_FEATURE] = np.array([each["features"] for each in found])
    has_rhythm = bool(np.median(stacks["length_s"]) >= _RHYTHM_S)
    disguise = Disguise.of(stacks, sample.design, RATE_HZ, BAND_HZ, cover_rhythm=has_rhythm)
    seeds = [(settings.seed, row) for row in kept]
    again = map_clips(
        partial(_describe_disguised, disguise=disguise),
        sample.corpus,
        extras=seeds,
        scratch=scratch,
        description=f"Disguising {sample.kind}",
        thread_safe=True,
    )
    if again.failed:
        raise OscineError(f"A sound changed while the study ran. {again.failed[0]}")
    controls = again.stacked["disguised"], stacks["floor"], stacks["length_s"]
    sounds = partial(_sounds_in_disguise, list(zip(sample.corpus, seeds, strict=True)), disguise)
    return Measured(sample, stacks["entries"], *controls, sounds, baselines, failed)


def _describe(clip: Clip, span_s: float) -> dict[str, Any]:
    sound = to_model_rate(*clip.read(LONGEST_S)[:2])
    image = np.rint(255 * spectrogram_image(sound, span_s)).astype(np.uint8)  # steps of 0.24 dB
    found = {"entries": all_entries(measure(sound, RATE_HZ, "flat")), "image": image.ravel()}
    return {**found, "length_s": sound.size / RATE_HZ, **measure_spectra(sound, RATE_HZ, BAND_HZ)}


def _describe_disguised(job: tuple[Clip, tuple[int, int]], disguise: Disguise) -> dict[str, Any]:
    """Roughly, since the disguise's own noise moves every statistic far more than that does."""
    return {"disguised": all_entries(rough_texture(_disguised(job, disguise).astype(np.float64)))}


def _sounds_in_disguise(
    jobs: list[tuple[Clip, tuple[int, int]]], disguise: Disguise
) -> Iterator[Sound]:
    return (Sound(_disguised(job, disguise), RATE_HZ) for job in jobs)


def _disguised(job: tuple[Clip, tuple[int, int]], disguise: Disguise) -> Singles:
    clip, seed = job
    return disguise.apply(to_model_rate(*clip.read(LONGEST_S)[:2]), seed)
