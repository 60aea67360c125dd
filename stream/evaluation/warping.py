"""The thesis's time warping, and its spectral shuffle of the warped motifs.

`warp` aligns each motif with the one of median length by the thesis's rule: each frame moves on
by one or two, or stays, but not twice running. `ShuffleMask` gives each frame of that template
its own random order of bands, and predictions are put back in order before they are scored. A
shuffled motif is still a fixed function of time, which a large enough network can learn, so
shifted spikes are the stronger control.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from oscine.errors import OscineError
from stream.stages.mel import Frames

Indices = NDArray[np.intp]


class Paths(NamedTuple):
    """The cheapest path through a matrix of costs to each column of its last row.

    From row to row a path moves on by one column or two, or stays; it never stays twice running.
    """

    totals: Frames
    stayed: list[NDArray[np.bool_]]
    skipped: list[NDArray[np.bool_]]

    @classmethod
    def through(
        cls, cost_rows: Iterable[Frames], start_anywhere: bool = False, bend_cost: float = 0
    ) -> Self:
        """`bend_cost` is added for each step that is not one column on."""
        rows = iter(cost_rows)
        moved = next(rows).copy()
        if not start_anywhere:
            moved[1:] = np.inf
        best, stayed, skipped = moved, [], []
        for cost in rows:
            before = np.concatenate([np.full(2, np.inf, best.dtype), best])
            one, two = before[1:-1], before[:-2] + bend_cost
            staying, moved = moved + cost + bend_cost, np.minimum(one, two) + cost
            best = np.minimum(moved, staying)
            stayed.append(staying < moved)
            skipped.append(two < one)
        return cls(best, stayed, skipped)

    def ending_at(self, column: int) -> Indices:
        """The path's column in each row."""
        path, may_stay = [column], True
        for stayed, skipped in zip(self.stayed[::-1], self.skipped[::-1], strict=True):
            may_stay = not (may_stay and stayed[column])
            column -= (1 + int(skipped[column])) if may_stay else 0
            path.append(column)
        return np.array(path[::-1], np.intp)


def squared_distances(rows: Frames, columns: Frames) -> Iterable[Frames]:
    """From each frame of `rows` in turn to every frame of `columns`."""
    lengths = np.einsum("ij,ij->i", columns, columns)
    return (np.maximum(lengths - 2 * (columns @ row) + row @ row, 0) for row in rows)


def warp(motif: Frames, template: Frames) -> Indices:
    """The motif's frame for each frame of the template: each is kept, stretched or deleted."""
    paths = Paths.through(np.sqrt(row) for row in squared_distances(motif, template))
    if not np.isfinite(paths.totals[-1]):
        raise OscineError(
            f"A motif of {len(motif)} frames cannot be warped onto one of {len(template)}. "
            "Mark whole renditions of one motif only, or choose them with `motif_label`."
        )
    return np.searchsorted(paths.ending_at(len(template) - 1), np.arange(len(template)))


def warp_all(frames: Frames, motifs: NDArray[np.int64]) -> Indices:
    """(motifs, template frames): rows of `frames`. The motif of median length is the template."""
    start, stop = motifs[np.argsort(np.diff(motifs)[:, 0], kind="stable")[len(motifs) // 2]]
    return np.array(
        [first + warp(frames[first:last], frames[start:stop]) for first, last in motifs]
    )


class ShuffleMask(NamedTuple):
    """Its own order of the bands for each frame of the motif, the same in every rendition."""

    order: Indices

    @classmethod
    def random(cls, shape: Sequence[int], seed: int) -> Self:
        frames, bands = shape
        in_order = np.tile(np.arange(bands), (frames, 1))
        return cls(np.random.default_rng(seed).permuted(in_order, axis=1))

    def apply(self, warped: Frames) -> Frames:
        """Shuffle (..., frames, bands)."""
        return np.take_along_axis(warped, np.broadcast_to(self.order, warped.shape), axis=-1)

    def revert(self, shuffled: Frames) -> Frames:
        return ShuffleMask(np.argsort(self.order, axis=1)).apply(shuffled)
