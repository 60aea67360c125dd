"""What is measured on a morph's sound. None of it knows how the sound was made."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from oscine.audio import Samples
from oscine.spectrogram import hann

Floats = NDArray[np.float64]

RANGE_DB = 60
_NOISINESS_WINDOWS_S = (0.005, 0.011, 0.021, 0.043)
NOISINESS_BAND = (1 / 96, 1 / 4.8)  # of the rate: 500 to 10,000 Hz at 48 kHz
_LOUD_DB = 30


def noisiness(sound: Samples, rate: int) -> Floats:
    """Twelve measures in dB, which all rise from a tone to white noise.

    Under each of four windows: the spectral flatness (Wiener entropy) of the frames weighted by
    their power; that of all the loud frames alike; and the spectral entropy, weighted by power.
    """
    found = []
    for window_s in _NOISINESS_WINDOWS_S:
        size = _size(window_s, rate)
        low, high = (round(share * size) for share in NOISINESS_BAND)
        power = _power(sound, hann(size), size // 2)[:, low : high + 1]
        power += power.max() * 1e-8 + 1e-30
        levels, means = 10 * np.log10(power), power.mean(axis=1)
        mean_levels = 10 * np.log10(means)
        flatness = levels.mean(axis=1) - mean_levels
        entropy = mean_levels - (power * levels).mean(axis=1) / means
        loud = np.interp(mean_levels - mean_levels.max(), [-_LOUD_DB - 5, -_LOUD_DB + 5], [0, 1])
        pairs = (flatness, means), (flatness, loud), (entropy, means)
        found += [10 * np.log10(np.average(10 ** (flatness / 10), weights=each)) for each in (means, loud)]
        found += [np.average(values, weights=weights) for values, weights in pairs]
    return np.array(found, dtype=float)


def _size(window_s: float, rate: int) -> int:
    return int(fft.next_fast_len(max(16, round(window_s * rate)), real=True))


def _power(sound: Samples, window: Floats, hop: int) -> Samples:
    """(frames, bins), with silence beyond both ends."""
    frames = sliding_window_view(np.pad(sound, len(window) // 2 + 1), len(window))[::hop]
    spectra = fft.rfft(frames * window.astype(np.float32))
    power: Samples = np.square(spectra.real) + np.square(spectra.imag)
    return power
