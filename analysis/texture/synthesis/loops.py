"""Compiled inner loops of the synthesis, each with its adjoint.

Subbands lie end to end in one interleaved (real, imaginary) array; band k has `hops[k]` samples
in each envelope frame.
"""

import numpy as np
from numpy.typing import NDArray

from analysis.texture.filters import COMPRESSION, LOWPASS_REACH, Floats, Singles
from analysis.texture.kernels import TINY, compiled, compressed

Integers = NDArray[np.int64]


@compiled
def soft_compress(subbands: Singles, floor: Singles, values: Singles, slopes: Singles) -> None:
    """`(|a|^2 + floor) ** 0.15`, and the factor that turns `a` into its gradient."""
    for i in range(floor.size):
        power = subbands[2 * i] ** 2 + subbands[2 * i + 1] ** 2 + floor[i]
        values[i] = compressed(power)
        slopes[i] = np.float32(COMPRESSION) * values[i] / power


@compiled
def decimate(values: Singles, hops: Integers, taps: Singles, padded: Singles) -> None:
    """Add the low-passed `values` to `padded`. `taps` has a row for each band and phase."""
    frames = padded.shape[1] - 2 * LOWPASS_REACH
    phase_row, first = np.empty(frames, np.float32), 0
    for band, hop in enumerate(hops):
        for phase in range(hop):
            phase_row[:] = values[first * frames + phase : (first + hop) * frames : hop]
            for lag in range(taps.shape[1]):
                tap, shifted = taps[first + phase, lag], padded[band, lag:]
                for t in range(frames):
                    shifted[t] += tap * phase_row[t]
        first += hop


@compiled
def decimate_adjoint(padded: Singles, hops: Integers, taps: Singles, values: Singles) -> None:
    frames = padded.shape[1] - 2 * LOWPASS_REACH
    phase_row, first = np.empty(frames, np.float32), 0
    for band, hop in enumerate(hops):
        for phase in range(hop):
            phase_row[:] = 0
            for lag in range(taps.shape[1]):
                tap, shifted = taps[first + phase, lag], padded[band, lag:]
                for t in range(frames):
                    phase_row[t] += tap * shifted[t]
            column = values[first * frames + phase : (first + hop) * frames : hop]
            for t in range(frames):
                column[t] = phase_row[t]
        first += hop


@compiled
def scale(subbands: Singles, factors: Singles, out: Singles) -> None:
    """Multiply each complex sample by a real factor."""
    for i in range(factors.size):
        out[2 * i] = subbands[2 * i] * factors[i]
        out[2 * i + 1] = subbands[2 * i + 1] * factors[i]


@compiled
def scale_adjoint(subbands: Singles, gradient: Singles, factors: Singles) -> None:
    for i in range(factors.size):
        factors[i] = subbands[2 * i] * gradient[2 * i] + subbands[2 * i + 1] * gradient[2 * i + 1]


@compiled
def pull_through_c2(octaves: Singles, sums: Floats, by_c2: Floats, out: Singles) -> None:
    """Add to `out` the gradient by the analytic `octaves`, given the gradient by C2."""
    for band in range(sums.shape[0]):
        for pair in range(sums.shape[1]):
            with_real, with_imaginary, slow_power, fast_power = sums[band, pair]
            if slow_power * fast_power == 0:
                continue
            by_real, by_imaginary = by_c2[band, pair] / np.sqrt(slow_power * fast_power)
            along = by_real * with_real + by_imaginary * with_imaginary
            factors = np.array(
                [by_real, by_imaginary, along / slow_power, along / fast_power], dtype=np.float32
            )
            slow, fast = octaves[pair, band], octaves[pair + 1, band]
            _pull_pair(slow, fast, factors, out[pair, band], out[pair + 1, band])


@compiled
def _pull_pair(
    slow: Singles, fast: Singles, factors: Singles, by_slow: Singles, by_fast: Singles
) -> None:
    by_real, by_imaginary, slow_shrink, fast_shrink = factors[0], factors[1], factors[2], factors[3]
    for t in range(slow.size // 2):
        x, y = slow[2 * t], slow[2 * t + 1]
        inverse = np.float32(1) / np.sqrt(x * x + y * y + TINY)
        doubled = (x * x - y * y) * inverse
        pull = by_real * fast[2 * t] + by_imaginary * fast[2 * t + 1] - slow_shrink * doubled
        by_slow[2 * t] += pull * x * inverse * (np.float32(2) - doubled * inverse)
        by_slow[2 * t + 1] -= pull * y * inverse * (np.float32(2) + doubled * inverse)
        by_fast[2 * t] += by_real * doubled - fast_shrink * fast[2 * t]
        by_fast[2 * t + 1] += by_imaginary * doubled
