"""Decoding any spectrogram from any neural matrix, such as calcium imaging.

`cross_validate` makes contiguous folds, and scales inputs and targets by each fold's training
rows. Inputs are also held to the range that they had there, so that a cell that wakes late
cannot swamp the rest. For other models than the default LSTM and ridge regression, pass
`models={name: recipe}` with recipes from `stream.training.recipe`.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oscine.errors import OscineError
from oscine.parallel import parallel_map
from stream.evaluation.scores import squared_errors
from stream.evaluation.study.statistics import Groups, share_removed
from stream.stages.mel import Frames
from stream.training.fitting.examples import Data
from stream.training.fitting.learner import fit_network, predict
from stream.training.recipe import DEFAULT, RIDGE, Recipe
from stream.training.splits import VALIDATION_FOLDS, away_from

MIN_FOLD_BINS = 10


class ArrayScores(NamedTuple):
    """`decoded` has each bin as its fold predicted it, in the target's units."""

    decoded: Frames
    explained_variance: float
    rmse: float
    explained_interval: tuple[float, float]  # At 95%, over the folds.


def cross_validate(
    neural: ArrayLike,
    target: ArrayLike,
    *,
    models: Mapping[str, Recipe] | None = None,
    folds: int = 10,
    lead_bins: int = 0,
    guard_bins: int = 2,
    seed: int = 0,
) -> dict[str, ArrayScores]:
    """Score the default LSTM and ridge, or other `models`, on contiguous folds.

    `neural` is (bins, channels) and `target` (bins, bands); see `average_onto` if their rates
    differ. Bin k predicts the target's row k + `lead_bins`, so `decoded` is that much shorter.
    Rows within `guard_bins` of a fold are not trained on.
    """
    inputs, wanted = _checked(neural, "neural"), _checked(target, "target")
    if len(inputs) != len(wanted):
        raise OscineError(
            f"neural has {len(inputs)} rows and target {len(wanted)}. Both need time along their "
            "first axis, at one rate: transpose them, or use average_onto."
        )
    if folds < 2 or lead_bins < 0 or len(inputs) - lead_bins < folds * MIN_FOLD_BINS:
        raise OscineError(
            f"{len(inputs)} bins cannot make {folds} folds with a lead of {lead_bins}. Use 2 or "
            f"more folds of at least {MIN_FOLD_BINS} bins, and a lead of 0 or more."
        )
    inputs, wanted = inputs[: len(inputs) - lead_bins], wanted[lead_bins:]
    models = models or {"default LSTM": DEFAULT, "ridge": RIDGE}
    decode = partial(_decode_fold, inputs, wanted, folds, guard_bins, seed)
    jobs = [(recipe, fold) for recipe in models.values() for fold in range(folds)]
    pieces = iter(parallel_map(decode, jobs, description="Cross-validating"))
    results, each_fold = {}, np.arange(folds)
    for name in models:
        given = [next(pieces)["frames"] for _ in range(folds)]
        true = np.split(wanted, np.cumsum([len(frames) for frames in given[:-1]]))
        share = share_removed(*squared_errors(given, true), Groups(each_fold, each_fold))
        decoded = np.vstack(given)
        rmse = float(np.sqrt(np.mean((decoded - wanted) ** 2)))
        results[name] = ArrayScores(decoded, share.mean, rmse, (share.low, share.high))
    return results


def average_onto(values: ArrayLike, rate: float, new_rate: float, bins: int) -> Frames:
    """Average (time, channels) at `rate` into so many bins at the lower `new_rate`."""
    rows = _checked(values, "values")
    edges = np.rint(np.arange(bins + 1) * rate / new_rate).astype(int).clip(max=len(rows))
    if not (np.diff(edges) > 0).all():
        raise OscineError(
            f"{len(rows)} rows at {rate:g} Hz do not fill {bins} bins at {new_rate:g} Hz. "
            "Average the faster signal onto the slower, over the time that both cover."
        )
    sums = np.add.reduceat(rows[: edges[-1]], edges[:-1])
    return np.asarray(sums / np.diff(edges)[:, None], np.float32)


def _checked(values: ArrayLike, name: str) -> NDArray[np.float32]:
    array = np.ascontiguousarray(values, np.float32)
    if array.ndim != 2 or array.size == 0 or not np.isfinite(array).all():
        raise OscineError(f"{name} must be a (time, channels) array with no NaN or infinity.")
    if not np.ptp(array, axis=0).any():
        raise OscineError(f"{name} never changes, so there is nothing to decode.")
    return array


def _decode_fold(
    inputs: Frames, target: Frames, folds: int, guard: int, seed: int, job: tuple[Recipe, int]
) -> dict[str, Frames]:
    recipe, fold = job
    test = np.arange(len(inputs)) * folds // len(inputs) == fold
    known = away_from(test, guard)
    validation = np.zeros_like(known)
    if recipe.patience and recipe.kind != "ridge":
        # Three stretches from across the recording, a tenth of it in all.
        stretch = np.cumsum(known) * 3 * VALIDATION_FOLDS // (known.sum() + 1)
        validation = known & (stretch % VALIDATION_FOLDS == VALIDATION_FOLDS // 2)
    training = known & ~validation
    seen = inputs[training]
    # A channel that is nearly silent in training would be scaled up enormously when it wakes.
    bounded, spread = inputs.clip(seen.min(axis=0), seen.max(axis=0)), seen.std(axis=0)
    scaled = (bounded - seen.mean(axis=0)) / np.where(spread > 0, spread, 1)
    low, span = target[training].min(), np.ptp(target[training]) or 1
    data = Data(scaled, (target - low) / span, training, validation)
    return {"frames": predict(fit_network(data, recipe, seed).network, scaled, test) * span + low}
