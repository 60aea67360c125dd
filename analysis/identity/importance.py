"""Where in the call identity is written: LMNN's weight for each pixel of the spectrogram."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from analysis.identity.arrays import Floats, Indices, Names
from analysis.identity.lmnn import LMNN

MAX_CALLS = 1200
MAX_VALUES = 80_000_000  # Calls times pixels. The fit then stays under 2 GB.
_MAX_STEPS = 100


def importance_map(
    spectrograms: Sequence[Floats], individuals: ArrayLike, neighbours: int = 3, seed: int = 0
) -> Floats:
    """Ranks from 0 to 1 as (frequency, time); a pixel that never varies gets 0.

    The spectrograms are aligned at their first frame and padded with zeros. Beyond `MAX_CALLS`
    a random sample is used, and beyond `MAX_VALUES` the latest frames are left out.
    """
    names = np.asarray(individuals, dtype=str)
    chosen = _even_sample(names, seed)
    rows = len(spectrograms[0])
    longest = max(spectrograms[index].shape[1] for index in chosen)
    frames = min(longest, MAX_VALUES // (len(chosen) * rows))
    pixels = np.zeros((len(chosen), rows, frames), np.float32)
    for image, index in zip(pixels, chosen, strict=True):
        image[:, : spectrograms[index].shape[1]] = spectrograms[index][:, :frames]
    model = LMNN(neighbours, max_iter=_MAX_STEPS)
    weights = model.fit(pixels.reshape(len(chosen), -1), names[chosen]).feature_importances_
    ranks = np.zeros(len(weights))
    ranks[weights > 0] = stats.rankdata(weights[weights > 0]) / np.sum(weights > 0)
    return ranks.reshape(rows, frames)


def _even_sample(names: Names, seed: int) -> Indices:
    """At most `MAX_CALLS` calls, taken from the individuals in turn."""
    rng = np.random.default_rng(seed)
    turns = np.empty(len(names), np.intp)
    for name in np.unique(names):
        turns[names == name] = rng.permutation(np.sum(names == name))
    return np.sort(np.argsort(turns, kind="stable")[:MAX_CALLS])
