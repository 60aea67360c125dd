"""Drawing the sounds of a study from a corpus, and measuring them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from analysis.corpus import Corpus
from analysis.segment.editing import cut_clips
from analysis.segment.folder import SegmentFolder
from analysis.texture.batch import durations_s
from analysis.texture.convergence import Convergence, convergence_curves
from analysis.texture.envelopes import SHORTEST_S, to_model_rate
from analysis.texture.features import all_entries
from analysis.texture.filters import RATE_HZ, Singles
from analysis.texture.singers.baselines import spectrogram_image, vgg_features
from analysis.texture.singers.compare import PCA_FEATURE, VGG_FEATURE
from analysis.texture.singers.settings import SingerSettings
from analysis.texture.statistics import measure
from oscine.audio import read_sound, sound_info
from oscine.batch import naming, refuse_if_all_failed, sort_outcomes
from oscine.errors import OscineError
from oscine.parallel import parallel_map, parallel_outcomes


@dataclass(frozen=True, eq=False)
class Measured:
    """`rows` are the places in the corpus of the sounds that could be measured."""

    rows: list[int]
    entries: Singles
    baselines: dict[str, Singles]
    failed: list[str]


def draw(singers: Sequence[str], candidates: Sequence[int], most: int, seed: int) -> list[int]:
    """At most `most` of the `candidates` for each singer, at random, in their first order."""
    rng, chosen = np.random.default_rng(seed), []
    for singer in dict.fromkeys(singers):
        own = [row for row in candidates if singers[row] == singer]
        chosen += rng.permutation(own)[:most].tolist()
    return sorted(chosen)


def measure_rows(corpus: Corpus, rows: list[int], settings: SingerSettings) -> Measured:
    paths = [corpus.paths[row] for row in rows]
    span_s = float(np.percentile(durations_s(paths) or [SHORTEST_S], 95))
    work = partial(_describe, channel=settings.channel, span_s=span_s)
    outcomes = parallel_outcomes(
        work, paths, description="Measuring", seconds_each=0.002 + 0.006 * span_s
    )
    kept, found, failed = sort_outcomes(outcomes)
    refuse_if_all_failed(failed, len(paths))
    entries = np.array([each.pop("entries") for each in found])
    baselines = {PCA_FEATURE: np.array([each.pop("image") for each in found])}
    if settings.vgg_weights is not None:
        vgg = partial(vgg_features, **work.keywords, weights=settings.vgg_weights)
        found = parallel_map(vgg, [paths[i] for i in kept], description="VGG19", seconds_each=0.5)
        baselines[VGG_FEATURE] = np.array([each["features"] for each in found])
    return Measured([rows[i] for i in kept], entries, baselines, failed)


def _describe(path: Path, channel: int, span_s: float) -> dict[str, Any]:
    with naming(path):
        samples, rate, _ = read_sound(path, channel)
        sound = to_model_rate(samples, rate)
        image = spectrogram_image(sound, span_s).ravel().astype(np.float16)
        return {"entries": all_entries(measure(sound, RATE_HZ, "flat")), "image": image}


def study_convergence(
    folder: SegmentFolder, settings: SingerSettings
) -> tuple[Convergence | None, list[str]]:
    """Curves for stretches of 80 median syllables, or fewer if typical bouts are shorter."""
    corpus, lengths_s = folder.corpus("bouts"), np.diff(folder.intervals_s("bouts")[1])[:, 0]
    step_s = max(round(folder.median_syllable_s() * 200) / 200, SHORTEST_S)  # whole 100 samples
    ordered = np.sort(lengths_s)
    typical_s = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
    steps = min(settings.convergence_steps, int(0.8 * typical_s / step_s))
    stretches = [
        (row, float(start_s))
        for row, syllables_s in enumerate(folder.syllables_within("bouts") if steps > 1 else [])
        for start_s, _ in cut_clips(syllables_s, steps * step_s, lengths_s[row], np.inf)
    ]
    singers = corpus.individuals
    owners = [singers[row] for row, _ in stretches]
    chosen = draw(owners, range(len(owners)), settings.convergence_bouts, settings.seed)
    outcomes = parallel_outcomes(
        partial(_curves, step_s=step_s, steps=steps),
        [(corpus.paths[stretches[i][0]], stretches[i][1]) for i in chosen],
        description="Convergence",
        seconds_each=0.005 * steps,
    )
    _, found, failed = sort_outcomes(outcomes)
    if not found:
        return None, failed
    similarity = np.concatenate([each["similarity"] for each in found])
    return Convergence(step_s * np.arange(1, steps + 1, dtype=np.float64), similarity), failed


def _curves(job: tuple[Path, float], step_s: float, steps: int) -> dict[str, Any]:
    path, start_s = job
    with naming(path):
        rate = sound_info(path).rate
        start = round(start_s * rate)
        stop = start + int(np.ceil(steps * step_s * rate))
        samples = read_sound(path, start=start, stop=stop).samples
        if samples.size < stop - start - 2:
            raise OscineError("The file is shorter than its row in bouts.csv. Segment again.")
        whole = np.pad(samples, (0, stop - start - samples.size))
        return {"similarity": convergence_curves(whole, rate, step_s).similarity}
