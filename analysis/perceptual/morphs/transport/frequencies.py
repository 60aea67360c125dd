"""Which frequency of one moment goes with which of its partner.

There are three ways to pair them, and at each moment the one that best lays peaks on peaks wins.

- Optimal transport pairs frequencies that have the same share of the power below them. It moves
  whistles, trills and bands of noise, and is the choice where there are no clear peaks.
- The same, with every peak counted alike, keeps two voices apart when their balance differs.
- One ratio for all frequencies keeps a stack harmonic. Transport would tear its partials apart.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d

from analysis.perceptual.morphs.transport.frames import FINE_BINS, Floats, Series

# Widths are in bins and frames, so they follow the window. A bin is 75 Hz by default.
_QUANTILES = np.linspace(0.02, 0.98, 25)
_ENVELOPE_BINS = 4
_NARROW_AND_BROAD_BINS, _NOISE_FRAMES = (7, 13), 6
_PEAK_BINS, _FAINT_DB = 9, -25
_STEPS_AN_OCTAVE, _MOST_OCTAVES = 120, 2
_COST_OF_AN_OCTAVE_JUMP, _COST_OF_AN_OCTAVE_AWAY = 3.0, 0.04
_LEAST_FIT, _HANDICAP, _FIT_FRAMES = 0.3, 0.1, 6
_COST_OF_A_SWITCH = 1.5  # Changing the way in mid-note bends the note.
_SILENT_DB, _HEARD_DB = -50, -30
_STEEPEST = 1.6  # At 2, a whole range of the one motif would go to a single frequency of the other.


def frequency_shifts(first: Floats, second: Floats, rumble_bins: int) -> Floats:
    """For magnitudes (pairs, columns) of paired moments, the shifts (pairs, bins).

    The shift `d` at bin `k` pairs bin `k - d / 2` of the first with `k + d / 2` of the second.
    """
    bins = np.arange(first.shape[1] // FINE_BINS + 1)
    above_rumble = np.arange(first.shape[1]) >= FINE_BINS * rumble_bins
    first, second = first * above_rumble, second * above_rumble
    heard = np.minimum(_presence(first), _presence(second))
    peaks = _peaks(first, rumble_bins), _peaks(second, rumble_bins)
    ratio = _best_ratios(*peaks, rumble_bins, heard)
    powers = [np.square(each[:, ::FINE_BINS]) for each in (first, second)]
    ways = [
        _transport(*map(_with_equal_peaks, powers)),
        _transport(*powers),
        np.outer(2 * (ratio - 1) / (ratio + 1), bins),
    ]
    fits = np.array([_fit(*peaks, way) for way in ways])
    fits[1] = np.maximum(fits[1], _LEAST_FIT)
    fits[0] -= _HANDICAP  # It moves overtones as voices, so a stack should not get it on a tie.
    best = _best_course((fits * heard).T, _COST_OF_A_SWITCH)
    weights = gaussian_filter1d(np.eye(len(ways))[best], _FIT_FRAMES / 3, axis=0)
    shifts = np.einsum("tw,wtb->tb", weights, ways)
    room = _STEEPEST * np.maximum(bins - rumble_bins + 1, 0)
    return (_held_through_silence(shifts, heard).clip(-room, room)).astype(np.float32)


def _presence(magnitude: Floats) -> Series:
    power = np.square(magnitude).sum(axis=1)
    return np.interp(10 * np.log10(power / power.max()), [_SILENT_DB, _HEARD_DB], [0, 1])  # type: ignore[no-any-return]


def _held_through_silence(shifts: Series, heard: Series) -> Series:
    """Where either is quiet, go by the sound on both sides, so that no note bends at its edge."""
    own, moments, anchors = heard[:, None], np.arange(len(heard)), np.flatnonzero(heard > 0.9)
    if not len(anchors):
        return own * shifts
    nearby = gaussian_filter1d(own**4 * shifts, _FIT_FRAMES / 2, axis=0)[anchors]
    nearby /= gaussian_filter1d(own**4, _FIT_FRAMES / 2, axis=0)[anchors]
    held = np.transpose([np.interp(moments, anchors, column) for column in nearby.T])
    return held + own**2 * (shifts - held)  # type: ignore[no-any-return]


def _with_equal_peaks(power: Floats) -> Floats:
    faint = power.max(axis=1, keepdims=True) * 10 ** (_FAINT_DB / 10)
    return power / (maximum_filter1d(power, _PEAK_BINS, axis=1) + faint)  # type: ignore[no-any-return]


def _transport(first: Floats, second: Floats) -> Series:
    start, end, bins = _quantile_bins(first), _quantile_bins(second), np.arange(first.shape[1])
    shifts = [np.interp(bins, (a + b) / 2, b - a) for a, b in zip(start, end, strict=True)]
    return gaussian_filter1d(shifts, _ENVELOPE_BINS / 2, axis=1)  # type: ignore[no-any-return]


def _quantile_bins(power: Floats) -> Series:
    """They follow a trill closely, but not the chance wobble of noise, which would shake a tone."""
    power = gaussian_filter1d(power, _ENVELOPE_BINS, axis=1)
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


def _fit(first: Floats, second: Floats, shifts: Series) -> Series:
    """The correlation of the peaks that these shifts pair, at each moment."""
    bins, last = np.arange(shifts.shape[1]), first.shape[1] - 1

    def at(peaks: Floats, places: Series) -> Floats:
        columns = np.rint(FINE_BINS * places).astype(int).clip(0, last)
        return _unit_rows(np.take_along_axis(peaks, columns, axis=1))

    one, other = at(first, bins - shifts / 2), at(second, bins + shifts / 2)
    return (one * other).sum(axis=1, dtype=float)  # type: ignore[no-any-return]


def _unit_rows(rows: NDArray[np.floating]) -> Floats:
    return (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-20)).astype(np.float32)  # type: ignore[no-any-return]


def _best_ratios(first: Floats, second: Floats, rumble_bins: int, heard: Series) -> Series:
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


def _best_course(gains: Series, cost_a_step: float) -> NDArray[np.int64]:
    """Viterbi's path through (moments, states), where a change costs in proportion to its size."""
    totals, states = gains.copy(), np.arange(gains.shape[1])
    slope = cost_a_step * states
    for before, now in pairwise(totals):
        from_below = np.maximum.accumulate(before + slope) - slope
        from_above = np.maximum.accumulate((before - slope)[::-1])[::-1] + slope
        now += np.maximum(from_below, from_above)
    course = [totals[-1].argmax()]
    for now in totals[-2::-1]:
        course.append((now - cost_a_step * np.abs(states - course[-1])).argmax())
    return np.array(course[::-1])
