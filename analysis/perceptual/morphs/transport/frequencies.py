"""Which frequency of one moment goes with which of its partner.

Optimal transport pairs frequencies that have the same share of the power below them. That moves
whistles and bands of noise well, but would tear a harmonic stack apart, since its partials are not
as strong as their partners. So where one spectrum's peaks fit the other's when they are all
multiplied by one ratio, that ratio pairs them, and the morph stays harmonic.
"""

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from analysis.perceptual.morphs.transport.frames import FINE_BINS, Floats

# Widths are in bins and frames, so they follow the window. A bin is 75 Hz by default.
_QUANTILES = np.linspace(0.02, 0.98, 25)
_ENVELOPE_BINS = 4
_NARROW_AND_BROAD_BINS, _NOISE_FRAMES = (7, 13), 6
_PEAK_BINS = 9
_STEPS_AN_OCTAVE, _MOST_OCTAVES = 120, 2
_COST_OF_AN_OCTAVE_JUMP, _COST_OF_AN_OCTAVE_AWAY = 3.0, 0.04
_LEAST_FIT, _FIT_FRAMES = 0.3, 6
_SILENT_DB, _HEARD_DB = -50, -30
_STEEPEST = 1.6  # At 2, a whole range of the one motif would go to a single frequency of the other.


def frequency_shifts(first: Floats, second: Floats, rumble_bins: int) -> Floats:
    """For magnitudes (pairs, columns) of paired moments, the shifts (pairs, bins).

    The shift `d` at bin `k` pairs bin `k - d / 2` of the first with `k + d / 2` of the second.
    """
    bins = np.arange(first.shape[1] // FINE_BINS + 1)
    above_rumble = np.arange(first.shape[1]) >= FINE_BINS * rumble_bins
    first, second = first * above_rumble, second * above_rumble
    # A sound whose partner is silence has nowhere to go, and fades where it is.
    heard = np.minimum(_presence(first), _presence(second))
    peaks = _peaks(first, rumble_bins), _peaks(second, rumble_bins)
    ratio = _best_ratios(*peaks, rumble_bins, heard)
    scaled, moved = np.outer(2 * (ratio - 1) / (ratio + 1), bins), _transport(first, second, bins)
    advantage = _fit(*peaks, scaled) - np.maximum(_fit(*peaks, moved), _LEAST_FIT)
    is_scaled = gaussian_filter1d(advantage * heard, _FIT_FRAMES) > 0
    weight = gaussian_filter1d(is_scaled.astype(float), _FIT_FRAMES / 3)[:, None]
    shifts = moved + weight * (scaled - moved)
    room = _STEEPEST * np.maximum(bins - rumble_bins + 1, 0)
    return (_held_through_silence(shifts, heard).clip(-room, room)).astype(np.float32)


def _presence(magnitude: Floats) -> NDArray[np.float64]:
    power = np.square(magnitude).sum(axis=1)
    return np.interp(10 * np.log10(power / power.max()), [_SILENT_DB, _HEARD_DB], [0, 1])


def _held_through_silence(
    shifts: NDArray[np.float64], heard: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Quiet moments take the shifts of the sound beside them, so a note's edges do not bend."""
    own = heard[:, None]
    nearby = gaussian_filter1d(own * shifts, _FIT_FRAMES, axis=0)
    nearby /= gaussian_filter1d(own, _FIT_FRAMES, axis=0) + 0.01
    return own * shifts + (1 - own) * nearby  # type: ignore[no-any-return]


def _transport(first: Floats, second: Floats, bins: NDArray[np.int64]) -> NDArray[np.float64]:
    start, end = _quantile_bins(first), _quantile_bins(second)
    shifts = [np.interp(bins, (a + b) / 2, b - a) for a, b in zip(start, end, strict=True)]
    return gaussian_filter1d(shifts, _ENVELOPE_BINS / 2, axis=1)  # type: ignore[no-any-return]


def _quantile_bins(magnitude: Floats) -> NDArray[np.float64]:
    """They follow a trill closely, but not the chance wobble of noise, which would shake a tone."""
    power = gaussian_filter1d(np.square(magnitude[:, ::FINE_BINS]), _ENVELOPE_BINS, axis=1)
    below, edges = power.cumsum(axis=1, dtype=float), np.arange(power.shape[1]) + 0.5
    quick = np.array([np.interp(_QUANTILES * row[-1], row, edges) for row in below])
    loudness = np.sqrt(below[:, -1:])
    slow = gaussian_filter1d(loudness * quick, _NOISE_FRAMES, axis=0)
    slow /= gaussian_filter1d(loudness, _NOISE_FRAMES, axis=0)
    low, high = np.quantile(slow, [0.25, 0.75], axis=1)
    breadth = np.interp(high - low, _NARROW_AND_BROAD_BINS, [0, 1])[:, None]
    return quick + breadth * (slow - quick)  # type: ignore[no-any-return]


def _peaks(magnitude: Floats, rumble_bins: int) -> Floats:
    """Spectra without their envelope."""
    loudness, lowest = np.sqrt(magnitude), FINE_BINS * rumble_bins
    loudness[:, :lowest] = loudness[:, lowest, None]
    return loudness - uniform_filter1d(loudness, FINE_BINS * _PEAK_BINS + 1, axis=1)  # type: ignore[no-any-return]


def _fit(first: Floats, second: Floats, shifts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The correlation of the peaks that these shifts pair, at each moment."""
    one, other = (
        _unit_rows(np.take_along_axis(peaks, columns.clip(0, peaks.shape[1] - 1), axis=1))
        for peaks, half in ((first, -0.5), (second, 0.5))
        for columns in [np.rint(FINE_BINS * (np.arange(shifts.shape[1]) + half * shifts)).astype(int)]
    )
    return (one * other).sum(axis=1, dtype=float)  # type: ignore[no-any-return]


def _unit_rows(rows: NDArray[np.floating]) -> Floats:
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-20)).astype(np.float32)  # type: ignore[no-any-return]


def _best_ratios(
    first: Floats, second: Floats, rumble_bins: int, heard: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The course of the ratio that best lays peaks on peaks, with few jumps."""
    one, other = _by_octave(first, rumble_bins), _by_octave(second, rumble_bins)
    reach = _MOST_OCTAVES * _STEPS_AN_OCTAVE
    size, lags = fft.next_fast_len(one.shape[1] + reach), np.arange(-reach, reach + 1)
    fits = fft.irfft(fft.rfft(one, size).conj() * fft.rfft(other, size), size).take(
        lags, axis=1, mode="wrap"
    )
    gains = fits * heard[:, None] - _COST_OF_AN_OCTAVE_AWAY * np.abs(lags) / _STEPS_AN_OCTAVE
    course = _best_course(gains, _COST_OF_AN_OCTAVE_JUMP / _STEPS_AN_OCTAVE)
    return 2 ** gaussian_filter1d(lags[course] / _STEPS_AN_OCTAVE, 0.7)  # type: ignore[no-any-return]


def _by_octave(peaks: Floats, rumble_bins: int) -> Floats:
    """On a logarithmic axis, where a ratio is a lag."""
    lowest, highest = np.log2([FINE_BINS * rumble_bins, peaks.shape[1] - 1.001])
    octaves = np.arange(lowest, highest, 1 / _STEPS_AN_OCTAVE)
    beyond, below = np.modf(2**octaves)
    left = below.astype(int)
    spread = (peaks[:, left] * (1 - beyond) + peaks[:, left + 1] * beyond) * 2 ** (octaves / 2)
    return _unit_rows(spread)


@numba.njit(cache=True, nogil=True)
def _best_course(gains: NDArray[np.float64], cost_a_step: float) -> NDArray[np.int64]:
    """Viterbi's path through (moments, states), where a change costs in proportion to its size."""
    totals, states = gains.copy(), np.arange(gains.shape[1])
    for moment in range(1, len(gains)):
        best = totals[moment - 1].copy()
        for state in range(1, len(best)):
            best[state] = max(best[state], best[state - 1] - cost_a_step)
        for state in range(len(best) - 2, -1, -1):
            best[state] = max(best[state], best[state + 1] - cost_a_step)
        totals[moment] += best
    course = np.full(len(gains), totals[-1].argmax())
    for moment in range(len(gains) - 2, -1, -1):
        course[moment] = (totals[moment] - cost_a_step * np.abs(states - course[moment + 1])).argmax()
    return course
