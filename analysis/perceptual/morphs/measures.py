"""What is measured on a morph's sound. None of it knows how the sound was made."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from oscine.audio import Samples
from oscine.spectrogram import hann

Floats = NDArray[np.float64]

RANGE_DB = 60
NOISINESS_BAND = (1 / 96, 1 / 4.8)  # of the rate: 500 to 10,000 Hz at 48 kHz
_NOISINESS_WINDOWS_S = (0.005, 0.011, 0.021, 0.043)
_LOUD_DB = 30
_PERIODS_WINDOW_S, _PERIODS_A_WINDOW = 0.016, (4, 40)  # so pitches from 250 Hz up
_LEAST_APERIODIC = 0.03  # Any sound that is purer than this counts as a pure tone.
_SHORT_WINDOW_S, _LONG_WINDOW_S = 0.005, 0.032
_BINS_A_BAND = 4


def error_db(sound: Samples, original: Samples, rate: int) -> float:
    """The RMS difference between two sounds of one length and level, under a 5 ms window.

    It is taken over the cells in which either is within 60 dB of the original's loudest.
    """
    size = _size(_SHORT_WINDOW_S, rate)
    powers = np.array(
        [_power(each / each.std(), hann(size), size // 4) for each in (sound, original)]
    )
    floor = powers[1].max() * 10 ** (-RANGE_DB / 10)
    levels = 10 * np.log10(powers.clip(floor))[:, powers.max(axis=0) > floor]
    return float(np.sqrt(np.square(levels[0] - levels[1]).mean()))


def step_sizes(sounds: Iterable[Samples], rate: int) -> Floats:
    """How much each sound differs from the next, as (steps, 3).

    The three are RMS differences: in decibels under a 5 ms window, in decibels under a 32 ms
    window, and in amplitude under the latter.
    """
    pairs = pairwise(_views(sound, rate) for sound in sounds)
    return np.sqrt(
        [[np.square(a - b).mean() for a, b in zip(*pair, strict=True)] for pair in pairs]
    )


def step_ratios(sizes: Floats) -> Floats:
    """Each step as a multiple of the median step, by whichever measure makes it most."""
    return (sizes / np.maximum(np.median(sizes, axis=0), 1e-12)).max(axis=1)  # type: ignore[no-any-return]


def levels_db(sound: Samples, rate: int, window_s: float, overlap: int = 2) -> Samples:
    """(frames, bins), from 0 at the loudest down to -60."""
    size = _size(window_s, rate)
    return _decibels(_power(sound, _clean_window(size), size // overlap))


def noisiness(sound: Samples, rate: int) -> Floats:
    """Twenty measures in dB, which all rise from a tone to white noise.

    Under each of four windows there is the spectral entropy, and the spectral flatness (Wiener
    entropy) averaged in four ways: in decibels or not, and by power or over all loud frames alike.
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
        found.append(np.average(entropy, weights=means))
        for weights in (means, loud):
            found.append(np.average(flatness, weights=weights))
            found.append(10 * np.log10(np.average(10 ** (flatness / 10), weights=weights)))
    return np.array(found, dtype=float)


def aperiodicity_db(sound: Samples, rate: int) -> float:
    """The share of the power that does not repeat after the period that suits each moment best.

    It runs from -15 for a tone or a harmonic stack to about 0 for white noise. Partials that are
    out of tune with each other raise it, and leave `noisiness` as it was.
    """
    size = _size(_PERIODS_WINDOW_S, rate)
    window, (fewest, most) = hann(size), _PERIODS_A_WINDOW
    power = _power(sound, window, size // 2)
    power[:, : round(NOISINESS_BAND[0] * size)] = 0
    # Lags come in quarters of a sample, since a high partial's period lies between whole ones.
    lags = np.arange(4 * size // most, 4 * size // fewest)
    correlations = fft.irfft(power, 4 * size)
    of_window = fft.irfft(np.abs(fft.rfft(window)) ** 2, 4 * size)
    repeated = (correlations[:, lags] * (of_window[0] / of_window[lags])).max(axis=1).sum()
    share = 1 - repeated / (correlations[:, 0].sum() + 1e-30)
    return float(10 * np.log10(max(share, _LEAST_APERIODIC)))


def _views(sound: Samples, rate: int) -> list[Samples]:
    size = _size(_LONG_WINDOW_S, rate)
    power = _power(sound, _clean_window(size), size // 3)
    bands = power @ _smooth_bands(power.shape[1])
    return [levels_db(sound, rate, _SHORT_WINDOW_S), _decibels(bands), np.sqrt(bands)]


@cache
def _smooth_bands(bins: int) -> Samples:
    """They overlap widely, or a gliding tone would seem to jump from one to the next."""
    away = (np.arange(bins)[:, None] - np.arange(0, bins, _BINS_A_BAND)) / _BINS_A_BAND
    return np.where(np.abs(away) < 6, np.exp(-(away**2) / 2), 0).astype(np.float32)


def _decibels(power: Samples) -> Samples:
    return 10 * np.log10(power / (power.max() + 1e-30) + 10 ** (-RANGE_DB / 10))  # type: ignore[no-any-return]


@cache
def _clean_window(size: int) -> Floats:
    """Hann's side lobes come and go as a tone glides over the bins, and would count as steps."""
    return np.kaiser(size, 8)


def _size(window_s: float, rate: int) -> int:
    return int(fft.next_fast_len(max(16, round(window_s * rate)), real=True))


def _power(sound: Samples, window: Floats, hop: int) -> Samples:
    """(frames, bins), with silence beyond both ends."""
    frames = sliding_window_view(np.pad(sound, len(window) // 2 + 1), len(window))[::hop]
    spectra = fft.rfft(frames * window.astype(np.float32))
    power: Samples = np.square(spectra.real) + np.square(spectra.imag)
    return power
