"""Where in the call identity is written: a value for each pixel of the spectrogram.

- **Importance** is the paper's Figure 5. It is the rank of the norm of each pixel's column in the
  map that LMNN learns.
- **Importance with shuffled names** shows what LMNN weights whoever calls, which is mostly what is
  loud and varies. Only what this map lacks is evidence of identity. The report gives the share of
  the top 5% of pixels that both maps have, and warns above one half.
- **Variance between individuals** is the share of each pixel's variance that the names explain
  (adjusted R²). It is near 0 for names at random, however loud the pixel.

No call is held out, so the maps describe these calls and their rooms. The spectrograms are aligned
at their first frame and padded with zeros, so late pixels show who calls longest. Beyond 1,200
calls a random sample is used, and beyond 80 million values the latest frames are left out. Each of
four fits then needs up to 2 GB, and `--jobs` limits how many run at once.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from analysis.identity.arrays import Floats, Indices, Names
from analysis.identity.paper.lmnn import LMNN
from oscine.errors import OscineError

MAX_CALLS = 1200
MAX_VALUES = 80_000_000  # Calls times pixels. The fit then stays under 2 GB.
_MAX_STEPS = 100


def importance_map(
    spectrograms: Sequence[Floats],
    individuals: ArrayLike,
    neighbours: int = 3,
    seed: int = 0,
    *,
    shuffled: bool = False,
) -> Floats:
    """Ranks from 0 to 1 of LMNN's weights, as (frequency, time). A constant pixel gets 0.

    LMNN weights whatever varies most, whoever calls. `shuffled` deals the names at random first,
    which shows how much of a map is owed to that alone.

    Parameters
    ----------
    spectrograms : sequence of arrays, each of shape (frequency, time)
        They may differ in length.
    individuals : array of shape (calls,)
        Who made each call.
    neighbours : int
        Target neighbours of each call.
    seed : int
        Fixes the shuffle, and the sample of a large set.
    shuffled : bool

    Examples
    --------
    >>> import numpy as np
    >>> images, names = np.random.default_rng(0).random((20, 4, 3)), np.arange(20) % 2
    >>> images[:, 2, 1] += 3 * names
    >>> importance_map(images, names)[2, 1].item()
    1.0
    """
    pixels, names = _aligned(spectrograms, individuals, seed)
    if shuffled:
        names = np.random.default_rng(seed).permutation(names)
    model = LMNN(neighbours, max_iter=_MAX_STEPS)
    weights = model.fit(pixels.reshape(len(names), -1), names).feature_importances_
    ranks = np.zeros(len(weights))
    ranks[weights > 0] = stats.rankdata(weights[weights > 0]) / np.sum(weights > 0)
    return ranks.reshape(pixels.shape[1:])


def variance_map(spectrograms: Sequence[Floats], individuals: ArrayLike, seed: int = 0) -> Floats:
    """The share of each pixel's variance that lies between individuals, as (frequency, time).

    This is the adjusted R-squared, which averages 0 for names at random, however loud the pixel.

    Parameters
    ----------
    spectrograms : sequence of arrays, each of shape (frequency, time)
        They may differ in length.
    individuals : array of shape (calls,)
        Who made each call.
    seed : int
        Fixes the sample of a large set.

    Examples
    --------
    >>> import numpy as np
    >>> images, names = np.random.default_rng(0).random((20, 4, 3)), np.arange(20) % 2
    >>> images[:, 2, 1] += 3 * names
    >>> np.argwhere(variance_map(images, names) > 0.9).tolist()
    [[2, 1]]
    """
    pixels, names = _aligned(spectrograms, individuals, seed)
    callers = np.unique(names)
    if not 1 < len(callers) < len(names):
        raise OscineError("The map needs two individuals or more, and one with several calls.")
    within = sum(
        np.sum(names == name) * pixels[names == name].var(axis=0, dtype=np.float64)
        for name in callers
    ) / (len(names) - len(callers))
    total = pixels.var(axis=0, ddof=1, dtype=np.float64)
    return np.asarray(1 - np.divide(within, total, out=np.ones(total.shape), where=total > 0))


def _aligned(
    spectrograms: Sequence[Floats], individuals: ArrayLike, seed: int
) -> tuple[Floats, Names]:
    names = np.asarray(individuals, dtype=str)
    if not len(spectrograms) or names.shape != (len(spectrograms),):
        raise OscineError(f"Give one individual for each of the {len(spectrograms)} spectrograms.")
    chosen = _even_sample(names, seed)
    rows = len(spectrograms[0])
    longest = max(spectrograms[index].shape[1] for index in chosen)
    frames = min(longest, MAX_VALUES // (len(chosen) * rows))
    pixels = np.zeros((len(chosen), rows, frames), np.float32)
    for image, index in zip(pixels, chosen, strict=True):
        image[:, : spectrograms[index].shape[1]] = spectrograms[index][:, :frames]
    return pixels, names[chosen]


def _even_sample(names: Names, seed: int) -> Indices:
    """At most `MAX_CALLS` calls, taken from the individuals in turn."""
    rng = np.random.default_rng(seed)
    turns = np.empty(len(names), np.intp)
    for name in np.unique(names):
        turns[names == name] = rng.permutation(np.sum(names == name))
    return np.sort(np.argsort(turns, kind="stable")[:MAX_CALLS])
