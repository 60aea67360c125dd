"""The paper's study: which representation and distance show identity best, and where it lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.manifold import TSNE

from analysis.identity.alignment import METRICS, distances
from analysis.identity.arrays import CallError, Floats, Indices, Names
from analysis.identity.call_set import CallSet
from analysis.identity.importance import importance_map
from analysis.identity.lpc import lpc_spectrum
from analysis.identity.mixed_model import MixedModel, fit_mixed_model
from analysis.identity.representations import PLAIN, SOURCES, TRANSFORMS, log_magnitudes, represent
from analysis.identity.settings import CallSettings
from analysis.identity.validation import Score, Validation, nearest_neighbours, score
from oscine.parallel import parallel_map

LPC_SPECTRUM = ("LPC filter", "spectrum")
SCALES = ("magnitude", "log")
MAX_PIXELS = 150_000_000  # Of all calls in one representation: 600 MB, held up to three times.
_PERPLEXITY = 30


class Condition(NamedTuple):
    source: str
    transform: str
    scale: str
    metric: str


PAPERS_BASELINE = Condition(SOURCES[0], PLAIN, "magnitude", "manhattan")


@dataclass(frozen=True)
class Comparison:
    """`scores` and `models` are by validation; a model that cannot be fitted is a reason why.
    `maps` (t-SNE points) and `importance` (ranks of pixels) are by source."""

    scores: dict[str, dict[Condition, Score]]
    models: dict[str, MixedModel | str]
    maps: dict[str, Floats]
    importance: dict[str, Floats]

    def baselines(self) -> dict[str, Score]:
        """By validation, the score of plain spectrograms under Manhattan distance."""
        return {name: scores[PAPERS_BASELINE] for name, scores in self.scores.items()}


def compare(calls: CallSet, ways: Sequence[Validation], seed: int = 0) -> Comparison:
    """Nearest neighbours under every condition, the mixed model, t-SNE and LMNN."""
    settings, sounds = calls.settings, [call.samples for call in calls.calls]
    if sum(map(len, sounds)) / settings.hop * (settings.frame / 2 + 1) > MAX_PIXELS:
        raise CallError(
            "These calls are too many or too long for the paper's comparison. "
            "Use a subset, or leave it out with --skip-paper."
        )
    data = _Data(sounds, calls.rate, calls.individuals, settings)
    predicted: dict[Condition, Names] = {}
    job = partial(_predict, data, [way.folds for way in ways])
    for representation in [*product(SOURCES, TRANSFORMS), LPC_SPECTRUM]:
        # One at a time: each uses every core, and only one is in memory.
        (result,) = parallel_map(job, [representation])
        conditions = [Condition(*representation, *rest) for rest in product(SCALES, METRICS)]
        predicted.update(zip(conditions, result["predicted"], strict=True))
    scores, models = {}, {}
    for index, way in enumerate(ways):
        answers = {condition: names[index] for condition, names in predicted.items()}
        scores[way.name] = {
            condition: score(calls.individuals, names, way.scored)
            for condition, names in answers.items()
        }
        models[way.name] = _mixed_model(answers, calls.individuals, way)
    drawn = {source: parallel_map(partial(_draw, data, seed), [source])[0] for source in SOURCES}
    return Comparison(
        scores,
        models,
        maps={source: result["map"] for source, result in drawn.items()},
        importance={source: result["importance"] for source, result in drawn.items()},
    )


class _Data(NamedTuple):
    sounds: list[Floats]
    rate: int
    individuals: Names
    settings: CallSettings


def _predict(data: _Data, folds: list[Indices], representation: tuple[str, str]) -> dict[str, Any]:
    """Names as (scale and metric, validation, call)."""
    settings, images = data.settings, _images(data, representation)
    max_shift = 0 if representation == LPC_SPECTRUM else settings.max_shift(data.rate)
    predicted = []
    for scale in SCALES:
        if scale == "log":
            images = [log_magnitudes(image, settings.log_floor_db) for image in images]
        for metric in METRICS:
            vote = partial(
                nearest_neighbours, distances(images, metric, max_shift), data.individuals
            )
            predicted.append([vote(fold, settings.neighbours) for fold in folds])
    return {"predicted": predicted}


def _draw(data: _Data, seed: int, source: str) -> dict[str, Floats]:
    images = _images(data, (source, PLAIN))
    gaps = distances(images, "manhattan", data.settings.max_shift(data.rate))
    perplexity = min(_PERPLEXITY, (len(images) - 1) / 3)
    layout = TSNE(metric="precomputed", init="random", perplexity=perplexity, random_state=seed)
    return {
        "map": layout.fit_transform(gaps / gaps.mean()),
        "importance": importance_map(images, data.individuals, data.settings.neighbours, seed),
    }


def _images(data: _Data, representation: tuple[str, str]) -> list[Floats]:
    job = partial(_image, data.rate, data.settings, representation)
    results = parallel_map(
        job, data.sounds, description=", ".join(representation), cached=False, threads=True
    )
    return [result["image"] for result in results]


def _image(
    rate: int, settings: CallSettings, representation: tuple[str, str], sound: Floats
) -> dict[str, Floats]:
    if representation == LPC_SPECTRUM:
        return {"image": lpc_spectrum(sound, settings.lpc_order, settings.frame)[:, None]}
    return {"image": represent(sound, rate, *representation, settings)}


def _mixed_model(
    answers: dict[Condition, Names], individuals: Names, way: Validation
) -> MixedModel | str:
    # The LPC spectrum has no time axis to transform, so it stands outside the factorial design.
    conditions = [condition for condition in answers if condition[:2] != LPC_SPECTRUM]
    correct = np.column_stack([answers[condition] == individuals for condition in conditions])
    factors = dict(zip(Condition._fields, zip(*conditions, strict=True), strict=True))
    try:
        return fit_mixed_model(correct[way.scored], factors)
    except CallError as error:
        return str(error)
