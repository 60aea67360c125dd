"""The buffer between the acquisition clock and the sound card's.

The sample for acquisition time t is played at t + delay, whatever happened before it. Sound that
misses its moment is dropped, so the delay cannot grow by itself.

The node takes the earliest arrivals of the last 0.75 s as the acquisition clock, and resamples
by up to 0.1% to follow it. If the sound card itself skips, up to 20 ms of lateness is made up at
1 ms a second, and more than that at once.
"""

import threading
from collections import deque

import numba
import numpy as np
from numpy.typing import NDArray

from stream.live.faults import Faults

Floats = NDArray[np.float32]

BUFFER_S = 2.0
# Messages and callbacks can be late but never early: the earliest in this long shows their clock.
CLOCK_MEMORY_S = 0.75
# Small errors of timing are slewed away, at a pitch change far too small for a bird to hear.
SLEW_TIME_S = 2.0
MAX_SLEW = 1e-3
# Playing early eats the margin, and a pause loses nothing. Catching up drops sound, so it waits.
PAUSE_IF_EARLY_S, SKIP_IF_LATE_S = 0.004, 0.020
SKIP_AFTER_BLOCKS = 7
FADE_S = 0.001

TAPS, PHASES = 24, 256


class RecentMinimum:
    def __init__(self) -> None:
        self._candidates: deque[tuple[float, float]] = deque()

    def add(self, time_s: float, value: float) -> float:
        """Gives the least value of the last `CLOCK_MEMORY_S`."""
        candidates = self._candidates
        while candidates and candidates[-1][1] >= value:
            candidates.pop()
        candidates.append((time_s, value))
        while candidates[0][0] < time_s - CLOCK_MEMORY_S:
            candidates.popleft()
        return candidates[0][1]


class Playout:
    """One thread calls `write` and `note_clock`; the sound card's calls `fill`."""

    def __init__(self, rate: int, device_rate: float, faults: Faults) -> None:
        self.delay_s = 0.0
        self.drift_ppm = 0.0
        self.error_s = 0.0
        self.lost_samples = 0
        self._rate, self._step, self._faults = rate, rate / device_rate, faults
        self._ring = np.zeros(1 << round(BUFFER_S * rate).bit_length(), np.float32)
        self._filters = _sinc_filters(cutoff=min(1, device_rate / rate))
        self._lock = threading.Lock()
        self.restart(0)
        _resample(self._ring, self._filters, 0.0, 1.0, 0.0, 0.0, 1.0, np.zeros(0, np.float32))

    def restart(self, origin: int) -> None:
        """Fall silent and forget the clock. Positions will count on from near `origin`."""
        with self._lock:
            # Relative to this, a float keeps its fractions however large the sample numbers are.
            self._origin = origin
            self._valid_from = self._written = -(2**40)
            self._position: float | None = None
            self._offset_s: float | None = None
            self._offsets, self._errors = RecentMinimum(), RecentMinimum()
            self._late_blocks = 0

    def retime(self, delay_s: float) -> None:
        """Change the delay at once, by a pause or a skip, which is no fault."""
        with self._lock:
            if self._position is not None:
                moved = self._position - (delay_s - self.delay_s) * self._rate
                # After a step back there is a pause, so that nothing is heard twice.
                passed = min(int(max(moved, self._position)), self._written)
                self._position, self._valid_from = moved, max(self._valid_from, passed)
            self.delay_s = delay_s

    def note_clock(self, acquisition_s: float, arrival_s: float) -> float:
        """Data up to `acquisition_s` arrived at `arrival_s`, on the clock that `fill` is given.

        Gives how much later that was than the promptest data of late.
        """
        offset_s = arrival_s - (acquisition_s - self._origin / self._rate)
        self._offset_s = self._offsets.add(arrival_s, offset_s)
        return offset_s - self._offset_s

    def write(self, samples: Floats, position: int) -> None:
        """Add sound whose first sample belongs at `position`. What is not written is silence."""
        start, size = position - self._origin, len(self._ring)
        with self._lock:
            if start != self._written:
                self._valid_from = start
            elif self._position is not None and self._position > start:
                self._valid_from = min(int(self._position), start + len(samples))
                self.lost_samples += self._valid_from - start
                self._faults.add("underruns", "sound came too late to be played")
            self._written = start + len(samples)
            self._valid_from = max(self._valid_from, self._written - size + TAPS)
            first = min(len(samples), size - start % size)
            self._ring[start % size :][:first] = samples[:first]
            self._ring[: len(samples) - first] = samples[first:]

    def fill(self, block: Floats, onset_s: float) -> None:
        """Fill a block whose first sample will sound at `onset_s`."""
        with self._lock:
            if self._offset_s is None:
                block[:] = 0
                return
            position, slew = self._steer(
                (onset_s - self._offset_s - self.delay_s) * self._rate, onset_s
            )
            step = self._step * (1 + slew)
            bounds = float(self._valid_from), float(self._written)
            _resample(
                self._ring, self._filters, position, step, *bounds, FADE_S * self._rate, block
            )
            self._position = position + step * len(block)
            weight = min(1.0, step * len(block) / self._rate / 10)
            self.drift_ppm += weight * (slew * 1e6 - self.drift_ppm)

    def _steer(self, due: float, onset_s: float) -> tuple[float, float]:
        """Where to read and how much faster, given the position that is due."""
        if self._position is None:
            return due, 0.0
        error_s = (due - self._position) / self._rate
        self.error_s = self._errors.add(onset_s, error_s)
        self._late_blocks = self._late_blocks + 1 if error_s > SKIP_IF_LATE_S else 0
        on_time = -PAUSE_IF_EARLY_S < self.error_s < SKIP_IF_LATE_S
        if on_time or 0 < self._late_blocks < SKIP_AFTER_BLOCKS:
            return self._position, max(-MAX_SLEW, min(MAX_SLEW, self.error_s / SLEW_TIME_S))
        position = self._position + self.error_s * self._rate
        if self._position < self._written:
            self.lost_samples += int(max(min(position, self._written) - self._position, 0))
            self._faults.add("resyncs", f"playback jumped by {self.error_s * 1e3:+.0f} ms")
        # After a jump back there is a pause, so that nothing is heard twice.
        passed = min(int(max(position, self._position)), self._written)
        self._valid_from = max(self._valid_from, passed)
        self._errors, self._late_blocks = RecentMinimum(), 0
        return position, 0.0


def _sinc_filters(cutoff: float) -> Floats:
    """A windowed sinc for each of PHASES + 1 fractional positions."""
    lags = np.arange(TAPS) - (TAPS // 2 - 1) - np.linspace(0, 1, PHASES + 1)[:, None]
    filters = np.sinc(cutoff * lags) * np.i0(7 * np.sqrt(1 - (2 * lags / TAPS) ** 2))
    return np.asarray(filters / filters.sum(axis=1, keepdims=True), np.float32)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _resample(
    ring: Floats,
    filters: Floats,
    position: float,
    step: float,
    valid_from: float,
    valid_to: float,
    fade: float,
    block: Floats,
) -> None:
    """Read the ring at fractional positions, fading at each end of what is valid."""
    mask = len(ring) - 1
    for index in range(len(block)):
        here = position + index * step
        gain = min(1.0, (min(here - valid_from, valid_to - here) - TAPS // 2) / fade)
        total = 0.0
        if gain > 0:
            whole = np.floor(here)
            taps, first = filters[round((here - whole) * PHASES)], int(whole) - (TAPS // 2 - 1)
            for tap in range(TAPS):
                total += taps[tap] * ring[(first + tap) & mask]
            total *= gain
        block[index] = total
