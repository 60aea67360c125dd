"""Batches for training, cut from one long recording."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stream.spans import Mask, widened
from stream.stages.mel import Frames
from stream.training.fitting.remix import CHUNK_BINS, TWINS, find_twins
from stream.training.recipe import Recipe

_SETTLING_BINS = 12  # A run starts with no memory, so its first frames count for less.
_SILENCE_WEIGHT = 0.1  # How often a run is drawn from long silence, against one from full song.
_SURROUNDING_BINS = 300  # On each side.
_PAUSE_BINS = 40  # Silence this near to sound is part of the song.
_AUDIBLE = 0.1
_SHARE_IN_EPOCH = 2 / 3  # Of the song. Longer training learns the songs themselves by heart.
_STEPS_IN_EPOCH = (20, 150)
_LEAST_WINDOWS_IN_EPOCH = 4096


class Data(NamedTuple):
    """Row k of `inputs` should give row k of `targets`, which lie in 0..1.

    Only the targets of `training` rows are learnt from, and those of `validation` rows decide when
    to stop. Inputs from other rows may be seen as the history of these.
    """

    inputs: NDArray[np.float32]
    targets: Frames
    training: Mask
    validation: Mask


class Batch(NamedTuple):
    """(examples, bins, units), (examples, frames, bands), and each frame's weight in the loss."""

    inputs: NDArray[np.float32]
    targets: Frames
    weights: NDArray[np.float32]


def windows_before(
    inputs: NDArray[np.float32], rows: NDArray[np.intp], bins: int
) -> NDArray[np.float32]:
    """(rows, bins, units), oldest bin first, with empty bins before the recording's start."""
    places = rows[:, None] + np.arange(1 - bins, 1)
    windows: NDArray[np.float32] = inputs[places.clip(0)]
    windows[places < 0] = 0
    return windows


class Windows:
    """One window for each training frame, in random order.

    An annealed recipe cannot go on until it has learnt, so its epochs repeat a short recording.
    """

    def __init__(self, data: Data, recipe: Recipe, bins: int) -> None:
        self._data, self._batch, self._bins = data, recipe.batch, bins
        self._least_windows = _LEAST_WINDOWS_IN_EPOCH if recipe.annealed else 1

    def __call__(self, random: np.random.Generator) -> Iterator[Batch]:
        order = random.permutation(np.flatnonzero(self._data.training))
        order = np.resize(order, max(len(order), self._least_windows))
        for rows in np.array_split(order, -(-len(order) // self._batch)):
            yield Batch(
                windows_before(self._data.inputs, rows, self._bins),
                self._data.targets[rows, None],
                np.ones((len(rows), 1), np.float32),
            )


class Runs:
    """Runs of consecutive bins, drawn mostly from song, with their units disturbed."""

    def __init__(self, data: Data, recipe: Recipe) -> None:
        self._data, self._recipe = data, recipe
        self._offsets = np.arange(min(recipe.run_bins, len(data.inputs)))
        self._settled = np.minimum(self._offsets / _SETTLING_BINS, 1).astype(np.float32) ** 2
        self._twins = find_twins(data.targets, data.training) if recipe.remix else None
        wanted = _in_song(data) if recipe.evenly else _in_full_song(data)
        appeal = (wanted + _SILENCE_WEIGHT) * data.training
        self._cumulative = np.convolve(appeal, np.ones(len(self._offsets)), "valid").cumsum()
        steps = _SHARE_IN_EPOCH * appeal.sum() / (recipe.batch * len(self._offsets))
        self.steps = int(np.clip(steps, *_STEPS_IN_EPOCH))

    def __call__(self, random: np.random.Generator) -> Iterator[Batch]:
        draws = random.uniform(0, self._cumulative[-1], (self.steps, self._recipe.batch))
        for starts in np.searchsorted(self._cumulative, draws):
            rows = starts[:, None] + self._offsets
            inputs = self._remixed(rows, random) * self._gains(rows.shape, random)
            yield Batch(inputs, self._data.targets[rows], self._data.training[rows] * self._settled)

    def _remixed(self, rows: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.float32]:
        inputs = self._data.inputs
        if self._twins is None:
            return inputs[rows]
        units = inputs.shape[1]
        chunks, place = np.unique(
            rows // CHUNK_BINS * len(rows) + np.arange(len(rows))[:, None], return_inverse=True
        )
        picks = random.integers(TWINS, size=(len(chunks), units))
        shifts = self._twins[chunks[:, None] // len(rows), picks]
        shifts *= random.random(shifts.shape) < self._recipe.remix
        moves = (shifts * units + np.arange(units))[place.reshape(rows.shape)]
        return np.asarray(inputs.take(moves + rows[:, :, None] * units))

    def _gains(self, runs: tuple[int, ...], random: np.random.Generator) -> NDArray[np.float32]:
        """Units die, drift and miss bins. Some runs lose none, and some twice the usual share.

        The number lost is rounded down: one of a handful of units is too much to go without.
        """
        recipe, units = self._recipe, self._data.inputs.shape[1]
        shape = (recipe.batch, 1, units)
        lost = random.uniform(0, 2 * recipe.unit_dropout * units, (recipe.batch, 1, 1)).astype(int)
        alive = random.random(shape).argsort() >= lost
        drift = random.lognormal(0, recipe.gain_spread, shape)
        kept = random.random((*runs, shape[2]), np.float32) >= recipe.bin_dropout
        return np.asarray(alive * drift / (1 - recipe.bin_dropout), np.float32) * kept


def _in_full_song(data: Data) -> NDArray[np.floating]:
    """From 0 to 1, how much song surrounds each row. That is where there is most to learn.

    A row's own loudness must not count, or the network would make sound wherever it is in doubt.
    """
    so_far = np.cumsum(data.targets.mean(axis=1) * data.training, dtype=float)
    padded = np.pad(so_far, _SURROUNDING_BINS, "edge")
    around = padded[2 * _SURROUNDING_BINS :] - padded[: -2 * _SURROUNDING_BINS]
    full = np.quantile(around[around > 0], 0.85) if around.any() else 1
    return np.asarray(np.minimum(around / full, 1))


def _in_song(data: Data) -> NDArray[np.floating]:
    """1 for every sound and the pauses in it, however soft or short, and a little for the rest."""
    audible = (data.targets.max(axis=1) > _AUDIBLE) & data.training
    return np.where(widened(audible, _PAUSE_BINS), 1, _SILENCE_WEIGHT)
