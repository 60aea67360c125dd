"""Which moment of one motif goes with which of another: dynamic time warping of their outlines.

Loud goes with loud. Where there is a choice, tone goes with tone, and the crests of a trill with
those of another. Pitch itself plays no part, since it is free to move. Stretching sound has a cost
and stretching silence has almost none, so gaps take up most of the difference and clicks stay
clicks. A syllable with no partner shrinks or fades, whichever costs less.
"""

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from analysis.perceptual.morphs.transport.frames import (
    FINE_BINS,
    FINE_TIMES,
    Floats,
    Framing,
    MotifSpectra,
    Series,
)

# Frames of the one motif and of the other that a move covers.
_MOVES = np.array([(1, 1), (2, 3), (3, 2), (1, 2), (2, 1), (1, 4), (4, 1), (0, 1), (1, 0)])
_STIFFNESS_OF_SOUND, _STIFFNESS_OF_SILENCE = 0.4, 0.003
_LOUDNESS_EXPONENT = 0.5
_TRILL_FRAMES, _TRILL_BINS = 4, 4
_WEIGHTS = np.array([1, 0.4, 0.35], np.float32)  # of the three parts of an outline
_SMOOTHING_FRAMES = 1.5


def align(first: MotifSpectra, second: MotifSpectra, framing: Framing) -> Series:
    """Paired times (2, pairs), in frames, from before both motifs to after both.

    Their mean rises by about one frame from each pair to the next.
    """
    ends = np.array([[first.length], [second.length]]) / framing.hop
    path = _cheapest_path(_outline(first, framing), _outline(second, framing)).astype(float)
    path *= ends / path[:, -1:]
    middle = np.linspace(0, ends.mean(), int(ends.mean()) + 2)
    lag = np.interp(middle, path.mean(axis=0), path[1] - path[0])
    reach = int(4 * _SMOOTHING_FRAMES + 1)  # Mirrored about its ends, the lag keeps them.
    mirrored = np.pad(lag, reach, "reflect", reflect_type="odd")
    lag = gaussian_filter1d(mirrored, _SMOOTHING_FRAMES)[reach:-reach]
    inside = np.array([middle - lag / 2, middle + lag / 2])
    margin = np.tile(np.arange(framing.margin + 1), (2, 1))
    return np.hstack([margin[:, :-1], inside + framing.margin, ends + framing.margin + 1 + margin])


def _outline(motif: MotifSpectra, framing: Framing) -> Floats:
    """For each frame: its loudness, how noisy it is for this motif, and where it is in a trill."""
    count = max(round(motif.length / framing.hop), 1) + 1
    frames = slice(FINE_TIMES * framing.margin, FINE_TIMES * (framing.margin + count), FINE_TIMES)
    loudness = motif.level[frames] ** _LOUDNESS_EXPONENT
    typical = np.average(loudness, weights=loudness**2)
    flatness = gaussian_filter1d(motif.flatness[frames], _SMOOTHING_FRAMES)
    flatness -= np.average(flatness, weights=loudness**2)
    power = np.square(motif.magnitude[frames, FINE_BINS * framing.rumble_bins :: FINE_BINS])
    centre = power @ np.arange(power.shape[1], dtype=np.float32) / power.sum(axis=1)
    around = gaussian_filter1d([centre * loudness**2, loudness**2], _TRILL_FRAMES, axis=1)
    swing = (centre - around[0] / around[1]) / _TRILL_BINS
    return np.tanh(np.column_stack([1.2 * loudness / typical, flatness, swing])) * _WEIGHTS  # type: ignore[no-any-return]


def _cheapest_path(first: Floats, second: Floats) -> NDArray[np.int64]:
    slants = ((_MOVES[:, 0] - _MOVES[:, 1]) / _MOVES.sum(axis=1)) ** 2
    strains = slants + 2 * slants**2  # Sound that is stretched without limit would freeze.
    costs = np.full((len(first), len(second)), 1e30, np.float32)
    moves = np.zeros(costs.shape, np.uint8)
    costs[0, 0] = 0
    _fill_in_moves(first, second, strains, costs, moves)
    path = [np.array(moves.shape) - 1]
    while path[-1].any():
        path.append(path[-1] - _MOVES[moves[tuple(path[-1])]])
    return np.array(path[::-1]).T


@numba.njit(cache=True, nogil=True, fastmath=True)
def _fill_in_moves(
    first: Floats, second: Floats, strains: Series, costs: Floats, moves: NDArray[np.uint8]
) -> None:
    """For each pair of frames, the cost of the cheapest path to it, and that path's last move."""
    for row in range(len(first)):
        for column in range(len(second)):
            for move in range(len(_MOVES)):
                down, across = _MOVES[move, 0], _MOVES[move, 1]
                if down > row or across > column:
                    continue
                cost, parts = 0.0, max(down, across)
                for part in range(parts):
                    here, there = row - part * down // parts, column - part * across // parts
                    one, other = first[here, 0], second[there, 0]
                    for kind in (1, 2):
                        cost += one * other * (first[here, kind] - second[there, kind]) ** 2
                    stiffness = _STIFFNESS_OF_SILENCE + _STIFFNESS_OF_SOUND * max(one, other) ** 2
                    cost += (one - other) ** 2 + stiffness * strains[move]
                cost = costs[row - down, column - across] + cost * (down + across) / parts
                if cost < costs[row, column]:
                    costs[row, column], moves[row, column] = cost, move
