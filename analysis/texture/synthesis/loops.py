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
def add_and_project(total: Singles, share: float, added: Singles, onto: Singles) -> float:
    """Add `share * added` to `total`, and give its product with `onto`, in one pass."""
    factor, product = np.float32(share), np.float32(0)
    for i in range(total.size):
        total[i] += factor * added[i]
        product += total[i] * onto[i]
    return float(product)


@compiled
def pull_through_c2(slow: Singles, fast: Singles, sums: Floats, by_c2: Floats) -> None:
    """Replace a pair of octaves with the gradient by them, given that by their rough C2."""
    for band in range(len(sums)):
        with_real, with_imaginary, slow_power, fast_power = sums[band] + TINY
        pull = by_c2[band] / np.sqrt(slow_power * fast_power)
        along = pull[0] * with_real + pull[1] * with_imaginary
        p, q = np.float32(pull[0]), np.float32(pull[1])
        slow_shrink, fast_shrink = np.float32(along / slow_power), np.float32(along / fast_power)
        z, y = slow[band], fast[band]
        for t in range(z.size // 2):
            a, b, c, d = z[2 * t], z[2 * t + 1], y[2 * t], y[2 * t + 1]
            inverse = np.float32(1) / np.sqrt(a * a + b * b + TINY)
            real, imaginary = (a * a - b * b) * inverse, (a + a) * b * inverse
            real, imaginary = p * real - q * imaginary, p * imaginary + q * real
            # By the magnitude of the slow octave, and by its phase, which counts twice.
            outward = (real * c + imaginary * d) * inverse * inverse - slow_shrink
            around = np.float32(2) * (real * d - imaginary * c) * inverse * inverse
            z[2 * t], z[2 * t + 1] = a * outward - b * around, b * outward + a * around
            y[2 * t], y[2 * t + 1] = real - fast_shrink * c, imaginary - fast_shrink * d
