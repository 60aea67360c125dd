"""Spike counts in bins that follow sample numbers. Bin 0 starts at sample 0."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Counts = NDArray[np.float32]
Integers = NDArray[np.int64]


def count_spikes(
    samples: ArrayLike,
    units: ArrayLike,
    *,
    n_units: int,
    samples_per_bin: float,
    first_bin: int = 0,
    n_bins: int,
) -> Counts:
    """Counts shaped (n_bins, n_units). Spikes may be in any order; those outside are left out."""
    rows = _bin_of(samples, samples_per_bin) - first_bin
    inside = (rows >= 0) & (rows < n_bins)
    counts = np.zeros((n_bins, n_units), np.float32)
    np.add.at(counts, (rows[inside], np.asarray(units, np.int64)[inside]), np.float32(1))
    return counts


def _bin_of(samples: ArrayLike, samples_per_bin: float) -> Integers:
    return (np.asarray(samples, np.int64) // samples_per_bin).astype(np.int64)


class Binner:
    """`count_spikes` for a stream: it holds each spike until its bin is closed."""

    def __init__(self, n_units: int, samples_per_bin: float, first_sample: int = 0) -> None:
        self._n_units = n_units
        self._samples_per_bin = samples_per_bin
        self.next_bin = int(first_sample // samples_per_bin)
        self._samples = self._units = np.empty(0, np.int64)

    def add(self, samples: Integers, units: Integers) -> int:
        """Take spikes in any order. Gives the number that came after their bin was closed."""
        if len(samples) == 0:
            return 0
        self._samples = np.concatenate([self._samples, samples])
        self._units = np.concatenate([self._units, units])
        return int(np.count_nonzero(samples // self._samples_per_bin < self.next_bin))

    def close(self, before_sample: int) -> Counts:
        """The counts of the bins not yet given out that end by `before_sample`."""
        n_bins = max(int(before_sample // self._samples_per_bin) - self.next_bin, 0)
        counts = count_spikes(
            self._samples,
            self._units,
            n_units=self._n_units,
            samples_per_bin=self._samples_per_bin,
            first_bin=self.next_bin,
            n_bins=n_bins,
        )
        self.next_bin += n_bins
        waiting = self._samples // self._samples_per_bin >= self.next_bin
        self._samples, self._units = self._samples[waiting], self._units[waiting]
        return counts
