"""Does tuning bring the distance nearer to the birds, on continua that it was not tuned on?"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from analysis.perceptual.adapter import Lesson, adapter_inputs
from analysis.perceptual.clips import Clip
from analysis.perceptual.comparison import (
    COHORT_MODEL,
    QUANTITIES,
    Comparison,
    Prediction,
    compare,
    distance_curve,
)
from analysis.perceptual.continua import Continuum
from analysis.perceptual.distance import APD
from analysis.perceptual.judgments import BirdCurve
from analysis.perceptual.spectrograms import stack_images
from analysis.perceptual.tuning import DEFAULT_TUNING, TuningSettings, tune
from oscine.errors import OscineError
from oscine.files import plain
from oscine.parallel import parallel_map

Floats = NDArray[np.float64]
HoldOut = Literal["continuum", "motifs"]
Heard = Mapping[str, Mapping[str, NDArray[Any]]]  # the result of `_hear`, by continuum


@dataclass(frozen=True)
class TuningStudy:
    """Held-out predictions, their errors, and one model for each cohort tuned on all its curves."""

    predictions: list[Prediction]
    comparisons: list[Comparison]
    models: dict[str, APD]
    cohort_predictions: list[Prediction]
    """The curves of `models`, for which nothing was held out."""
    hold_out: HoldOut

    @property
    def notes(self) -> list[str]:
        """What a reader of the scores should know."""
        flat = Counter(each.method for each in self.predictions if not each.fit.has_boundary)
        return [
            *(f"{count} curves of {name} had no boundary." for name, count in flat.items()),
            *(f"{each.quantity}: {note}" for each in self.comparisons for note in each.notes),
        ]

    def save_models(self, folder: Path, made_by: Mapping[str, Any]) -> dict[str, Path]:
        """Write each cohort's model, such as `tuned-ABCD-EFGH.apd`, and give the files."""
        files = {}
        for cohort, model in self.models.items():
            files[cohort] = folder / f"tuned-{re.sub(r'[^A-Za-z0-9]', '-', cohort)[:100]}.apd"
            model.about["tuning"] |= made_by
            model.save(files[cohort])
        return files


def training_curves(
    held: BirdCurve, curves: Sequence[BirdCurve], hold_out: HoldOut
) -> list[BirdCurve]:
    """The bird's other curves: all of them, or only those that share no motif with `held`."""
    motifs = {held.continuum.start, held.continuum.end} if hold_out == "motifs" else set()
    return [
        curve
        for curve in curves
        if curve.bird == held.bird
        and curve is not held
        and not motifs & {curve.continuum.start, curve.continuum.end}
    ]


def study_tuning(
    apd: APD,
    curves: Sequence[BirdCurve],
    settings: TuningSettings = DEFAULT_TUNING,
    hold_out: HoldOut = "continuum",
    channel: int = 0,
) -> TuningStudy:
    """Tune a model for each bird and continuum without that continuum, and score it there."""
    folds = {held: kept for held in curves if (kept := training_curves(held, curves, hold_out))}
    if not folds:
        raise OscineError(
            f"With the {hold_out} held out, no curve is left to tune on. A bird needs boundaries "
            "on several continua: see what it has with `oscine analysis apd fit`."
        )
    continua = list(dict.fromkeys(curve.continuum for curve in curves))
    hear = partial(_hear, apd=apd, keep_images=settings.layers == "all", channel=channel)
    results = parallel_map(hear, continua, description="Embedding", seconds_each=0.25)
    heard = {continuum.name: result for continuum, result in zip(continua, results, strict=True)}

    tasks = [(_lessons(kept, heard), heard[held.continuum.name]) for held, kept in folds.items()]
    work = partial(_fold, apd=apd, settings=settings)
    slow = settings.layers == "all"  # an adapter is fitted faster than the cache could find it
    results = parallel_map(work, tasks, description="Tuning", cached=slow, threads=not slow)
    predictions = []
    for held, tuned in zip(folds, results, strict=True):
        predictions += _predictions(held, heard[held.continuum.name], tuned)
    comparisons = [compare(predictions, quantity) for quantity in QUANTITIES]
    models, of_cohorts = _tune_cohorts(apd, curves, heard, settings)
    return TuningStudy(predictions, comparisons, models, of_cohorts, hold_out)


def _hear(continuum: Continuum, apd: APD, keep_images: bool, channel: int) -> dict[str, Any]:
    spectrograms = [Clip(path).spectrogram(apd.settings, channel) for path in continuum.paths]
    images = stack_images([each.values for each in spectrograms])
    vectors = apd.embed(spectrograms)
    squares = _squares_to_ends(images.flatten(1).numpy())
    inputs = adapter_inputs(torch.from_numpy(vectors), images, apd.settings.range_db)
    return {
        "inputs": (images if keep_images else inputs).numpy(),
        "pixel RMSE": distance_curve(*np.sqrt(squares)),
        "pixel MSE": distance_curve(*squares),
        "naive APD": distance_curve(*_squares_to_ends(vectors)),
    }


def _squares_to_ends(vectors: NDArray[np.float32]) -> Floats:
    """Squared distances (2, steps) to the first and last row; for unit vectors, twice the APD."""
    return np.array([np.square(vectors - vectors[end]).sum(axis=1) for end in (0, -1)], float)


def _lessons(curves: Sequence[BirdCurve], heard: Heard) -> list[Lesson]:
    """One for each continuum. Where several birds judged it, their median curve."""
    lessons = []
    for continuum in dict.fromkeys(curve.continuum for curve in curves):
        fits = [curve.fit for curve in curves if curve.continuum is continuum]
        midpoint, steepness = np.median([(fit.midpoint, fit.steepness) for fit in fits], axis=0)
        length = np.ptp(continuum.positions)
        offsets = np.sign(steepness) * (continuum.positions - midpoint) / length
        lessons.append(Lesson(heard[continuum.name]["inputs"], offsets, abs(steepness) * length))
    return lessons


def _fold(
    task: tuple[list[Lesson], Mapping[str, NDArray[Any]]], apd: APD, settings: TuningSettings
) -> dict[str, Floats]:
    lessons, held = task
    vectors, p_right = tune(apd, lessons, settings).judge(held["inputs"])
    return {"tuned APD": distance_curve(*_squares_to_ends(vectors)), "network output": p_right}


def _predictions(
    held: BirdCurve, heard: Mapping[str, Floats], tuned: Mapping[str, Floats]
) -> list[Prediction]:
    # A distance says which motif a morph is like. Which side that motif is on, the bird was taught.
    like_end = {name: heard[name] for name in ("pixel RMSE", "pixel MSE", "naive APD")}
    like_end["tuned APD"] = tuned["tuned APD"]
    p_right = {name: p if held.fit.steepness > 0 else 1 - p for name, p in like_end.items()}
    p_right["network output"] = tuned["network output"]
    return [Prediction.fitted(held, method, p) for method, p in p_right.items()]


def _tune_cohorts(
    apd: APD, curves: Sequence[BirdCurve], heard: Heard, settings: TuningSettings
) -> tuple[dict[str, APD], list[Prediction]]:
    models, predictions = {}, []
    for cohort in dict.fromkeys(curve.cohort for curve in curves):
        own = [curve for curve in curves if curve.cohort == cohort]
        tuned = tune(apd, _lessons(own, heard), settings)
        tuning = {"cohort": cohort.name, "birds": sorted({curve.bird for curve in own})}
        about = {**apd.about, "tuning": {**tuning, "settings": plain(settings)}}
        models[cohort.name] = APD.of(tuned.embedder, about)
        for name, curve in {curve.continuum.name: curve for curve in own}.items():
            like_end = distance_curve(*_squares_to_ends(tuned.judge(heard[name]["inputs"])[0]))
            p_right = like_end if curve.fit.steepness > 0 else 1 - like_end
            predictions.append(Prediction.fitted(curve, COHORT_MODEL, p_right))
    return models, predictions
