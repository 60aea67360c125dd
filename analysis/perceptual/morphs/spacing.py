"""Where along the way from one motif to another the morphs of a continuum are taken."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.perceptual.morphs.measures import Floats, step_ratios, step_sizes
from oscine.audio import Samples

Render = Callable[[Floats], Samples]  # from shares of the way to sounds (shares, samples)
Embed = Callable[[Samples], NDArray[np.float32]]

_LARGE_STEP, _WANTED_STEP, _RETRIES = 2.2, 1.3, 3  # Steps are multiples of the median.
_SURVEYED, _CANDIDATES_A_STEP, _FEWEST_CANDIDATES = 33, 3, 192


class Steps(NamedTuple):
    """A continuum. `sizes` are its `step_sizes`."""

    shares: Floats
    sounds: Samples
    sizes: Floats


def linear_steps(render: Render, count: int, rate: int) -> Steps:
    """Equal shares of the way, but closer together wherever the sound would change much faster."""
    best = last = _taken(render, np.linspace(0, 1, count), rate)
    for _ in range(_RETRIES):
        if step_ratios(best.sizes).max() < _LARGE_STEP:
            break
        needs = np.maximum(step_ratios(last.sizes) / _WANTED_STEP, 1) ** 2
        last = _taken(render, _divided(last.shares, needs, count), rate)
        best = min(best, last, key=lambda steps: step_ratios(steps.sizes).max())
    return best


def even_steps(render: Render, count: int, rate: int, embed: Embed) -> Steps:
    """Steps of one length between the vectors of a distance.

    The fine grain of a morph shifts a little from each to the next, so a step's length cannot be
    foretold. More morphs are made than are needed, and the most even run of them is kept.
    """
    surveyed = np.linspace(0, 1, _SURVEYED)
    lengths = np.linalg.norm(np.diff(embed(render(surveyed)), axis=0), axis=1)
    candidates = max(_CANDIDATES_A_STEP * count, _FEWEST_CANDIDATES)
    shares = _divided(surveyed, lengths + 1e-9, candidates)
    sounds = render(shares)
    kept = _most_even(embed(sounds).astype(float), count)
    return Steps(shares[kept], sounds[kept], step_sizes(sounds[kept], rate))


def _taken(render: Render, shares: Floats, rate: int) -> Steps:
    sounds = render(shares)
    return Steps(shares, sounds, step_sizes(sounds, rate))


def _divided(shares: Floats, lengths: Floats, count: int) -> Floats:
    """Shares that cut into equal parts a way whose stretches have these lengths."""
    along = np.append(0, np.cumsum(lengths))
    return np.interp(np.linspace(0, along[-1], count), along, shares)


def _most_even(vectors: Floats, count: int) -> NDArray[np.int64]:
    """The rows, from the first to the last, whose gaps vary least."""
    rows, leaps = np.arange(len(vectors)), np.arange(1, 4 * len(vectors) // count + 1)
    before = rows[:, None] - leaps
    gaps = np.transpose([np.linalg.norm(vectors - vectors[each], axis=1) for each in before.T])
    gaps[before < 0] = np.inf
    kept = np.linspace(0, rows[-1], count).round().astype(np.int64)
    for _ in range(4):  # Each choice gives a better length to aim for.
        wanted = np.linalg.norm(np.diff(vectors[kept], axis=0), axis=1).mean()
        costs, came_from = np.where(rows == 0, 0, np.inf), []
        for _ in range(count - 1):
            totals = costs[before] + np.square(gaps - wanted)
            costs = totals.min(axis=1)
            came_from.append(before[rows, totals.argmin(axis=1)])
        for place in range(count - 2, -1, -1):
            kept[place] = came_from[place][kept[place + 1]]
    return kept
