"""Stretches of a recording, as rows of (start, stop) or as a mask."""

import numpy as np
from numpy.typing import NDArray

Spans = NDArray[np.int64]
Mask = NDArray[np.bool_]
Seconds = NDArray[np.float64]


def runs_of(mask: Mask, max_gap: int = 0) -> Spans:
    """Rows of (start, stop) where `mask` holds, bridging gaps of up to `max_gap`."""
    starts, stops = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).T
    apart = starts[1:] - stops[:-1] > max_gap
    first, last = np.append(True, apart)[: len(starts)], np.append(apart, True)[: len(starts)]
    return np.column_stack([starts[first], stops[last]])


def mask_of(spans: Spans, length: int) -> Mask:
    """The inverse of `runs_of`. Spans may overlap, or reach outside."""
    mask = np.zeros(length, bool)
    for start, stop in np.maximum(spans, 0):
        mask[start:stop] = True
    return mask


def widened(mask: Mask, reach: int) -> Mask:
    """`mask` with so many more rows on both sides of each run; with fewer, if it is negative."""
    return mask_of(runs_of(mask) + np.array([-reach, reach]), len(mask))


def merge_stretches(stretches: Spans) -> Spans:
    """Rows of (start, stop) in order, with those that touch made one and empty ones left out."""
    merged: list[list[int]] = []
    for start, stop in sorted(stretches[stretches[:, 1] > stretches[:, 0]].tolist()):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], stop)
        else:
            merged.append([start, stop])
    return np.array(merged, np.int64).reshape(-1, 2)
