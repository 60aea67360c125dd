"""What the node measures about itself, in constant memory."""

from collections import deque
from typing import Any

import numpy as np

from stream.live.sources import Bins

# About six seconds of Open Ephys's blocks.
BLOCKS_KEPT = 256


class Meters:
    def __init__(self, units: tuple[str, ...], bin_s: float) -> None:
        self._units, self._bin_s = units, bin_s
        self.block_lengths_s: deque[float] = deque([0.0], maxlen=BLOCKS_KEPT)
        self._compute_s: deque[float] = deque(maxlen=BLOCKS_KEPT)
        self._recent: deque[tuple[int, float]] = deque(maxlen=BLOCKS_KEPT // 6)
        self._spikes = np.zeros(len(units))
        self.frames = 0

    def note(self, bins: Bins, compute_s: float) -> None:
        spikes = bins.counts.sum(axis=0)
        self._spikes += spikes
        self._recent.append((len(bins.counts), float(spikes.sum())))
        self._compute_s.append(compute_s)
        self.frames += len(bins.counts)

    def report(self) -> dict[str, Any]:
        n_bins, spikes = np.sum([(0, 0.0), *self._recent], axis=0)
        compute_ms = sorted(1e3 * seconds for seconds in self._compute_s or [0.0])
        return {
            "frames": self.frames,
            "decoded_s": self.frames * self._bin_s,
            "mean_rate_hz": float(spikes / max(n_bins, 1) / self._bin_s / len(self._units)),
            "silent_units": [self._units[unit] for unit in np.flatnonzero(self._spikes == 0)],
            "compute_ms": {
                "median": compute_ms[len(compute_ms) // 2],
                "p99": compute_ms[len(compute_ms) * 99 // 100],
            },
        }
