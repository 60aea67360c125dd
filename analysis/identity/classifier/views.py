"""Features as the matcher takes them: whole for a small set, and shortened for a large one.

Past 500 calls each view is cut down to its principal axes, 400 in all, so that a fit takes little
time. The axes come from a sample of all calls. They know no names, so they cannot give one away.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import linalg

from analysis.identity.arrays import Floats, Indices

WHOLE_UP_TO_CALLS = 500
_AXES = 400
_SAMPLE_CALLS = 1500


class Views(NamedTuple):
    """(call, feature) `rows`, in views of these `sizes`, and any `axes` that shortened them."""

    rows: Floats
    sizes: Sequence[int]
    axes: Floats | None = None

    @classmethod
    def of(cls, features: Floats, sizes: Sequence[int]) -> "Views":
        if len(features) <= WHOLE_UP_TO_CALLS or features.shape[1] <= _AXES:
            return cls(features, sizes)
        sample = features[np.random.default_rng(0).permutation(len(features))[:_SAMPLE_CALLS]]
        views = np.split(sample - sample.mean(axis=0), np.cumsum(sizes)[:-1], axis=1)
        kept = shortened_sizes(sizes)
        axes = linalg.block_diag(*map(_principal_axes, views, kept))
        return cls(features @ axes, kept, axes)

    @classmethod
    def as_they_come(cls, rows: Iterator[Floats], order: Indices, sizes: Sequence[int]) -> "Views":
        """`of`, for rows that come in a random `order` and are never all held at full length."""
        first = cls.of(np.array(list(islice(rows, _SAMPLE_CALLS))), sizes)
        blocks = [first.rows]
        while block := list(islice(rows, _SAMPLE_CALLS)):
            blocks.append(np.array(block) if first.axes is None else np.array(block) @ first.axes)
        return first._replace(rows=np.concatenate(blocks)[np.argsort(order)])


def shortened_sizes(sizes: Sequence[int]) -> list[int]:
    return [min(size, _AXES // len(sizes)) for size in sizes]


def _principal_axes(centred: Floats, count: int) -> Floats:
    size = centred.shape[1]
    return np.asarray(linalg.eigh(centred.T @ centred, subset_by_index=[size - count, size - 1])[1])
