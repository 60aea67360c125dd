"""Ward's tree in linear memory. SciPy's holds all distances twice: 400 MB for 7,000 points."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from analysis.texture.filters import Floats, Singles
from analysis.texture.kernels import compiled


def ward_cuts(points: Singles, counts: Iterable[int]) -> Iterator[NDArray[np.int32]]:
    """For each number of clusters, the cluster of each point in the plane, counted from 1."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pairs, costs = _merges(np.array(points.T, dtype=np.float64, order="C"))
    pairs = pairs[np.argsort(costs, kind="stable")]
    for count in counts:
        done = pairs[: len(points) - count]
        joined = coo_array((np.ones(len(done)), tuple(done.T)), shape=(len(points),) * 2)
        yield connected_components(joined, directed=False)[1] + 1


@compiled
def _merges(centres: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Follow nearest neighbours until two are each other's, and merge those into the second."""
    count = centres.shape[1]
    sizes, chain, length = np.ones(count), np.zeros(count, np.intp), 0
    pairs, costs = np.zeros((count - 1, 2), np.intp), np.zeros(count - 1)
    for merge in range(count - 1):
        if length == 0:
            chain[0], length = sizes.argmax(), 1
        while True:
            last = chain[length - 1]
            nearest, cost = _nearest(centres, sizes, last)
            # Any link of the chain will do, since rounding can break a tie either way.
            if (chain[: length - 1] == nearest).any():
                break
            chain[length], length = nearest, length + 1
        before, length = chain[length - 2], length - 2
        share = sizes[last] / (sizes[last] + sizes[before])
        for axis in range(2):
            centres[axis, before] += share * (centres[axis, last] - centres[axis, before])
        sizes[before], sizes[last] = sizes[before] + sizes[last], 0
        pairs[merge, 0], pairs[merge, 1], costs[merge] = last, before, cost
    return pairs, costs


@compiled
def _nearest(centres: Floats, sizes: Floats, one: int) -> tuple[int, float]:
    """The cluster whose merging with this one adds least to the sum of squares, and that gain."""
    best, least = 0, np.inf
    for other in range(sizes.size):
        if other != one and sizes[other] > 0:
            x, y = centres[0, other] - centres[0, one], centres[1, other] - centres[1, one]
            cost = (x * x + y * y) * sizes[one] * sizes[other] / (sizes[one] + sizes[other])
            if cost < least:
                best, least = other, cost
    return best, least
