"""The paper's study: which representation and distance show identity best, and where it lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from analysis.identity.arrays import Floats, Indices, Names
from analysis.identity.calls.call_set import CallSet
from analysis.identity.paper.maps import Maps, make_maps
from analysis.identity.paper.mixed_model import MixedModel, fit_mixed_model
from analysis.identity.settings import CallSettings
from analysis.identity.spectra.distances import MAX_SPECTROGRAMS, METRICS, distances
from analysis.identity.spectra.lpc import lpc_spectrum
from analysis.identity.spectra.representations import (
    PLAIN,
    SOURCES,
    TRANSFORMS,
    log_magnitudes,
    represent,
)
from analysis.identity.validation import Score, Validation, nearest_neighbours
from analysis.recognition.accuracy import Accuracy
from oscine.console import progress
from oscine.errors import OscineError
from oscine.parallel import parallel_map

LPC_SPECTRUM = ("LPC filter", "spectrum")
SCALES = ("magnitude", "log")
MAX_PIXELS = 150_000_000  # Of all calls in one representation: 600 MB, held up to three times.


class Condition(NamedTuple):
    source: str
    transform: str
    scale: str
    metric: str


PAPERS_BASELINE = Condition(SOURCES[0], PLAIN, "magnitude", "manhattan")


@dataclass(frozen=True)
class Comparison:
    """`scores` and `models` are by validation; a model that cannot be fitted is a reason why.
    `maps` are by source."""

    scores: dict[str, dict[Condition, Score]]
    models: dict[str, MixedModel | str]
    maps: dict[str, Maps]

    def baselines(self) -> dict[str, Score]:
        """By validation, the score of plain spectrograms under Manhattan distance."""
        return {name: scores[PAPERS_BASELINE] for name, scores in self.scores.items()}

    def accuracies(self) -> dict[str, dict[str, dict[str, Accuracy]]]:
        """By validation, distance and representation."""
        found: dict[str, dict[str, dict[str, Accuracy]]] = {name: {} for name in self.scores}
        for validation, scores in self.scores.items():
            for (source, transform, scale, metric), result in scores.items():
                row = found[validation].setdefault(f"{metric.capitalize()}, {scale}", {})
                row[f"{source}, {transform}"] = result.plain
        return found


def compare(calls: CallSet, ways: Sequence[Validation], seed: int = 0) -> Comparison:
    """Nearest neighbours under every condition, the mixed model, t-SNE and LMNN."""
    _check_size(calls)
    maps = make_maps(calls, seed)
    data = _Data(calls.sounds, calls.rate, calls.individuals, calls.settings)
    predicted: dict[Condition, Names] = {}
    job = partial(_predict, data, [way.folds for way in ways])
    for representation in [*product(SOURCES, TRANSFORMS), LPC_SPECTRUM]:
        # One at a time and here: each spreads its own work, and only one is in memory.
        (result,) = parallel_map(job, [representation], local=True)
        conditions = [Condition(*representation, *rest) for rest in product(SCALES, METRICS)]
        predicted.update(zip(conditions, result["predicted"], strict=True))
    scores, models = {}, {}
    for index, way in enumerate(ways):
        answers = {condition: names[index] for condition, names in predicted.items()}
        scores[way.name] = {
            condition: way.score(calls.individuals, names) for condition, names in answers.items()
        }
        models[way.name] = _mixed_model(answers, calls.individuals, way)
    return Comparison(scores, models, maps)


def _check_size(calls: CallSet) -> None:
    pixels_a_sample = (calls.settings.frame / 2 + 1) / calls.settings.hop
    minutes = calls.calls.lengths_s.sum() / 60
    limit_minutes = MAX_PIXELS / pixels_a_sample / calls.rate / 60
    if len(calls.calls) > MAX_SPECTROGRAMS:
        raise OscineError(
            f"The paper's comparison of all pairs takes {MAX_SPECTROGRAMS} calls, and there are "
            f"{len(calls.calls)}. Use a subset, or leave it out with `paper=False`."
        )
    if minutes > limit_minutes:
        raise OscineError(
            f"These calls last {minutes:.1f} minutes in all, and the paper's comparison of all "
            f"pairs takes {limit_minutes:.1f}. Use a subset, or leave it out with `paper=False`."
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
    with progress("Comparing all pairs", len(SCALES) * len(METRICS)) as advance:
        for scale in SCALES:
            if scale == "log":
                images = [log_magnitudes(image, settings.log_floor_db) for image in images]
            for metric in METRICS:
                gaps = distances(images, metric, max_shift)
                vote = partial(nearest_neighbours, gaps, data.individuals)
                predicted.append([vote(fold, settings.neighbours) for fold in folds])
                advance()
    return {"predicted": predicted}


def _images(data: _Data, representation: tuple[str, str]) -> list[Floats]:
    # The others are made sooner than they could be stored.
    is_adaptive = representation[1] in TRANSFORMS[1:]
    results = parallel_map(
        partial(_image, data.rate, data.settings, representation),
        data.sounds,
        description=", ".join(representation),
        cached=is_adaptive,
        thread_safe=True,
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
        return fit_mixed_model(correct[way.scored], factors, individuals[way.scored])
    except OscineError as error:
        return str(error)
