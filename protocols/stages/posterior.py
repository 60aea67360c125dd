"""`boundary_search` infers one psychometric curve for each continuum, over a grid.

The continuum runs from 0 at the left end to 1. The chance of a right answer at x is
`lapse + (1 - 2 lapse) / (1 + exp(-slope (x - midpoint)))`. The prior is flat over 128 midpoints, 10
slopes, and lapses of 2%, 6% and 15%. The slopes make the curve rise from 10% to 90% within 2% to
88% of the continuum. Every answered normal trial updates it.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NODES = 128
MIDPOINTS = np.linspace(0, 1, NODES)
SLOPES = np.geomspace(5, 200, 10)
LAPSES = np.array([0.02, 0.06, 0.15])
CREDIBLE_LEVEL = 0.99
# The curve runs from 10% to 90% within this many times 1 / slope of its midpoint.
FLANK = np.log(9)


class _Tables(NamedTuple):
    """Each has a row for each node, and a column for each curve of the grid."""

    p_right: NDArray[np.float32]
    log_left: NDArray[np.float32]
    log_right: NDArray[np.float32]
    entropy: NDArray[np.float32]


@cache
def _tables() -> _Tables:
    distance = MIDPOINTS[:, None, None, None] - MIDPOINTS[None, None, None, :]
    rise = 1 / (1 + np.exp(-SLOPES[:, None] * distance))
    lapse = LAPSES[:, None, None]
    p_right = (lapse + (1 - 2 * lapse) * rise).reshape(NODES, -1).astype(np.float32)
    return _Tables(p_right, np.log1p(-p_right), np.log(p_right), _entropy(p_right))


def _entropy(p: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(-p * np.log(p) - (1 - p) * np.log1p(-p), dtype=np.float32)


class Posterior:
    """It is worked out from the counts alone, so a restart cannot change it."""

    def __init__(self, x: NDArray[np.float64], lefts: np.ndarray, rights: np.ndarray) -> None:
        """`lefts` and `rights` count the answers given at each place `x`."""
        tables = _tables()
        self._nodes = np.rint(x * (NODES - 1)).astype(int)
        left, right = (
            np.bincount(self._nodes, counts, NODES).astype(np.float32) for counts in (lefts, rights)
        )
        log_weight = left @ tables.log_left + right @ tables.log_right
        # The floor keeps clear of subnormal numbers, on which processors are very slow.
        weight = np.exp(np.maximum(log_weight - log_weight.max(), -50))
        self._weight = weight / weight.sum()
        grid = self._weight.reshape(len(LAPSES), len(SLOPES), NODES).sum(axis=0)
        self._of_midpoint = grid.sum(axis=0)
        self._flank = float(grid.sum(axis=1) @ (FLANK / SLOPES))
        self.midpoint = float(self._of_midpoint @ MIDPOINTS)
        self.error = float(np.sqrt(self._of_midpoint @ (MIDPOINTS - self.midpoint) ** 2))

    def uncertain_range(self) -> tuple[float, float]:
        """The midpoint's credible interval, widened by the curve's rise on each side."""
        tail = (1 - CREDIBLE_LEVEL) / 2
        low, high = MIDPOINTS[self._of_midpoint.cumsum().searchsorted([tail, 1 - tail])]
        return low - self._flank, high + self._flank

    def information(self, places: slice) -> NDArray[np.float32]:
        """What an answer at each of `x[places]` is expected to tell about the curve, in nats."""
        tables, nodes = _tables(), self._nodes[places]
        rows = slice(nodes[0], nodes[-1] + 1)
        gain = _entropy(tables.p_right[rows] @ self._weight) - tables.entropy[rows] @ self._weight
        return np.asarray(gain[nodes - nodes[0]], dtype=np.float32)
