"""Compiled inner loops of the measurement. They are written so that LLVM vectorises them."""

import numpy as np
from numba import njit
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

from analysis.texture.filters import COMPRESSION, Floats, Singles

Complexes = NDArray[np.complex64]

# Reordering and fused multiply-adds only: NaN and infinity keep their meaning.
compiled = njit(
    cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)

_BLOCK_FRAMES = 256  # keeps a block of audio-rate samples in the processor's cache

TINY = np.float32(1e-36)
_HALF_POWER = np.float32(COMPRESSION / 2)
_ON_MANTISSA = tuple(
    Chebyshev.interpolate(lambda x: (1 + x) ** (COMPRESSION / 2), 6, domain=[0, 1])
    .convert(kind=Polynomial)
    .coef[::-1]
    .astype(np.float32)
)
_ON_FRACTION = tuple(
    Chebyshev.interpolate(np.exp2, 5, domain=[0, 1])
    .convert(kind=Polynomial)
    .coef[::-1]
    .astype(np.float32)
)


@compiled
def compressed(power: np.float32) -> np.float32:
    """`power ** 0.15` to about 1e-6, ten times faster than the C library's scalar `powf`."""
    bits = np.float32(power + TINY).view(np.int32)
    mantissa = np.int32((bits & 0x007FFFFF) | 0x3F800000).view(np.float32) - np.float32(1)
    exponent = np.float32(np.int32((bits >> 23) - 127)) * _HALF_POWER
    whole = np.floor(exponent)
    fraction = exponent - whole
    a, b = _ON_MANTISSA, _ON_FRACTION
    of_mantissa = ((a[0] * mantissa + a[1]) * mantissa + a[2]) * mantissa + a[3]
    of_mantissa = ((of_mantissa * mantissa + a[4]) * mantissa + a[5]) * mantissa + a[6]
    of_fraction = ((b[0] * fraction + b[1]) * fraction + b[2]) * fraction + b[3]
    of_fraction = (of_fraction * fraction + b[4]) * fraction + b[5]
    of_whole = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return np.float32(of_mantissa * of_fraction * of_whole)


@compiled
def compress_magnitudes(real: Singles, imaginary: Singles) -> None:
    """Replace `real` with `|real + i imaginary| ** 0.3`."""
    for i in range(real.size):
        real[i] = compressed(real[i] * real[i] + imaginary[i] * imaginary[i])


@compiled
def gather_frames(signal: Complexes, first: int, hop: int, out: Singles) -> None:
    """Fill `out[part, tap, frame]` with the real and imaginary parts of sliding windows."""
    _, taps, frames = out.shape
    for tap in range(min(hop, taps)):
        for frame in range(frames):
            value = signal[np.uint64((first + frame) * hop + tap)]
            out[0, tap, frame], out[1, tap, frame] = value.real, value.imag
    for tap in range(hop, taps):  # each later row is an earlier one, moved on by a frame
        for part in range(2):
            source, row = out[part, tap - hop, 1:], out[part, tap]
            for frame in range(frames - 1):
                row[frame] = source[frame]
        value = signal[(first + frames - 1) * hop + tap]
        out[0, tap, frames - 1], out[1, tap, frames - 1] = value.real, value.imag


@compiled
def add_staggered(rows: Singles, total: Floats) -> None:
    """Add each row to `total`, starting one place later than the row before."""
    for lag in range(rows.shape[0]):
        row, shifted = rows[lag], total[lag:]
        for i in range(row.size):
            shifted[i] += row[i]


@compiled
def add_envelope(
    subband: NDArray[np.complex128],
    hop: int,
    interpolator: Singles,
    lowpass: Singles,
    total: Floats,
) -> None:
    """Bring a circular subband to the audio rate, compress it, and add its low-pass to `total`."""
    taps, frames = interpolator.shape[1], subband.size // hop
    lead = (taps - hop) // 2
    signal = np.empty(subband.size + taps - hop, dtype=np.complex64)
    for i in range(subband.size):
        signal[lead + i] = subband[i]
    for i in range(-lead, lead + 1):  # what wraps round, at either end
        signal[lead + i + (subband.size if i >= 0 else 0)] = subband[i]
    for first in range(0, frames, _BLOCK_FRAMES):
        windows = np.empty((2, taps, min(_BLOCK_FRAMES, frames - first)), dtype=np.float32)
        gather_frames(signal, first, hop, windows)
        real, imaginary = np.dot(interpolator, windows[0]), np.dot(interpolator, windows[1])
        compress_magnitudes(real.ravel(), imaginary.ravel())
        add_staggered(np.dot(lowpass, real), total[first:])


@compiled
def centre_bins(bins: NDArray[np.complex128], gains: Floats, out: NDArray[np.complex128]) -> None:
    """Write `bins * gains` to `out` with the middle one at 0 Hz."""
    for i in range(bins.size):
        out[i - bins.size // 2] = bins[i] * gains[i]


@compiled
def filtered_power(power: Floats, gains: Floats) -> float:
    total = 0.0
    for i in range(power.size):
        total += power[i] * gains[i] * gains[i]
    return total


@compiled
def moments(envelopes: Floats | Singles, weights: Floats) -> Floats:
    """The weighted mean and the central moments 2, 3 and 4 of each row, as (moment, row)."""
    found = np.empty((4, len(envelopes)))
    for band in range(len(envelopes)):
        row = envelopes[band]
        mean = second = third = fourth = 0.0
        for t in range(weights.size):
            mean += weights[t] * row[t]
        for t in range(weights.size):
            deviation = row[t] - mean
            weighted = weights[t] * deviation * deviation
            second += weighted
            third += weighted * deviation
            fourth += weighted * deviation * deviation
        found[0, band], found[1, band], found[2, band], found[3, band] = mean, second, third, fourth
    return found


@compiled
def doubled_phase(real: np.float32, imaginary: np.float32) -> np.float32:
    """The real part of `z ** 2 / |z|`."""
    magnitude = np.sqrt(real * real + imaginary * imaginary + TINY)
    return np.float32((real * real - imaginary * imaginary) / magnitude)


@compiled
def phase_sums(slow: Singles, fast: Singles, weights: Singles) -> tuple[float, float, float, float]:
    """The four weighted sums behind one C2 value, from interleaved (real, imaginary) signals."""
    with_real = with_imaginary = slow_power = fast_power = np.float32(0)
    for t in range(weights.size):
        doubled = doubled_phase(slow[2 * t], slow[2 * t + 1])
        with_real += weights[t] * doubled * fast[2 * t]
        with_imaginary += weights[t] * doubled * fast[2 * t + 1]
        slow_power += weights[t] * doubled * doubled
        fast_power += weights[t] * fast[2 * t] * fast[2 * t]
    return float(with_real), float(with_imaginary), float(slow_power), float(fast_power)


@compiled
def all_phase_sums(octaves: Singles, weights: Singles) -> Floats:
    """`phase_sums` of each band and each pair of neighbouring octaves, as (band, pair, sum)."""
    sums = np.empty((octaves.shape[1], octaves.shape[0] - 1, 4))
    for band in range(sums.shape[0]):
        for pair in range(sums.shape[1]):
            found = phase_sums(octaves[pair, band], octaves[pair + 1, band], weights)
            for which in range(4):
                sums[band, pair, which] = found[which]
    return sums


@compiled
def rough_phase_sums(slow: Singles, fast: Singles) -> Floats:
    """Each band's `phase_sums` under a flat window, from half as many samples, as (band, sum).

    It keeps `z ** 2 / |z|` complex, and so leaves out the products at the sum of two frequencies,
    which nearly cancel.
    """
    sums = np.empty((len(slow), 4))
    for band in range(len(sums)):
        z, y = slow[band], fast[band]
        with_real = with_imaginary = slow_power = fast_power = np.float32(0)
        for t in range(z.size // 2):
            a, b, c, d = z[2 * t], z[2 * t + 1], y[2 * t], y[2 * t + 1]
            inverse = np.float32(1) / np.sqrt(a * a + b * b + TINY)
            real, imaginary = (a * a - b * b) * inverse, (a + a) * b * inverse
            with_real += real * c + imaginary * d
            with_imaginary += real * d - imaginary * c
            slow_power += a * a + b * b
            fast_power += c * c + d * d
        sums[band, 0], sums[band, 1] = with_real, with_imaginary
        sums[band, 2], sums[band, 3] = slow_power, fast_power
    return sums


@compiled
def polyphase(padded: Floats, phases: Floats, down: int, delay: int, out: Floats) -> None:
    """Fill `out` with a rational resampling, given the filter as (phase, reversed tap)."""
    up, width = phases.shape
    for i in range(out.size):
        start, phase = divmod(i * down + delay, up)
        window, taps = padded[start:], phases[phase]
        total = 0.0
        for tap in range(width):
            total += window[tap] * taps[tap]
        out[i] = total
