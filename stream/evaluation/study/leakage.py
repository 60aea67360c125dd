"""Is the song leaking into the neural channels, through the wiring or a shaking headstage?

A decoder would then only be a microphone. Neurons fire ahead of the sound, and cannot follow the
cycles of its waveform. A leak does one or both of the opposite.

Two tests look for a leak in each unit, and each has a 1% chance of any false alarm. The first
looks for spikes that favour one phase of the waveform within 3 ms. It needs the song on the
spikes' own clock, or sync pulses. The second removes what all renditions share, and then looks
for counts that follow a rendition's quick changes in loudness best with no lead. It is much the
blunter, and a weak leak can pass both.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special
from scipy.ndimage import uniform_filter1d

from oscine.student import critical_t
from stream.evaluation.scores import Values
from stream.evaluation.warping import Indices
from stream.training.session import Session

FALSE_ALARMS = 0.01  # For each of the two tests, over all units and lags.
WAVEFORM_LAGS_S = (-0.003, 0.003)  # Either way, since the microphone is up to a metre off.
_INSTANT_BINS = 1
_LOUDNESS_LAG_BINS = 12
_SLOW_BINS = 5
_FAR_BINS = 4


class Leakage(NamedTuple):
    """Each test's score for each unit, in standard errors, and what chance stays under."""

    units: tuple[str, ...]
    waveform_z: Values
    waveform_limit: float
    loudness_z: Values
    loudness_limit: float

    @property
    def suspects(self) -> list[str]:
        over = (self.waveform_z > self.waveform_limit) | (self.loudness_z > self.loudness_limit)
        return [name for name, leaks in zip(self.units, over, strict=True) if leaks]


def check_leakage(session: Session, warped_rows: Indices) -> Leakage:
    """`warped_rows` puts the session's motifs on one time axis."""
    units = session.settings.units
    locking = _waveform_locking(session)
    loudness_tests = len(units) * (2 * _INSTANT_BINS + 1)
    return Leakage(
        units,
        np.abs(locking).max(axis=1),
        -float(special.ndtri(FALSE_ALARMS / (2 * locking.size))),
        _instant_loudness(session, warped_rows),
        critical_t(len(warped_rows) - 1, 1 - 2 * FALSE_ALARMS / loudness_tests),
    )


def _waveform_locking(session: Session) -> Values:
    """(units, lags): how far spikes favour one sign of the waveform's slope at each lag."""
    mel, spikes = session.settings.mel, session.spikes
    lags = np.arange(*(round(lag_s * mel.rate) for lag_s in WAVEFORM_LAGS_S))
    sums = np.zeros((len(spikes.names), len(lags)))
    squares = np.zeros_like(sums)
    for start, stop in session.motifs:
        signs = np.sign(np.diff(session.sound(start, stop)))
        start_s = session.frame_numbers[start] * mel.bin_s
        span_s = start_s + np.array([1 - lags[0], len(signs) - lags[-1] - 2]) / mel.rate
        inside = slice(*np.searchsorted(spikes.samples, np.rint(span_s * spikes.rate).astype(int)))
        places = np.rint((spikes.samples[inside] / spikes.rate - start_s) * mel.rate).astype(int)
        around = sliding_window_view(signs, len(lags))[places + lags[0]]
        around -= around.mean(axis=1, keepdims=True)  # A lopsided waveform is not locking.
        is_unit = (np.arange(len(spikes.names))[:, None] == spikes.units[inside]).astype(np.float32)
        sums += is_unit @ around
        squares += is_unit @ around**2
    return sums / np.sqrt(np.maximum(squares, 1))


def _instant_loudness(session: Session, warped_rows: Indices) -> Values:
    """For each unit, how surely it follows each rendition's own quick changes in loudness.

    What all renditions share is removed first, since any unit of HVC is locked to that. A unit
    that follows them best at some other lag than none scores 0.
    """
    amplitude = session.power.sum(axis=1) ** 0.25  # Compressed, or one syllable would decide.
    loudness = _own_part(amplitude, warped_rows)
    # Warping leaves errors of timing, which spikes and loudness would share. They follow the slope.
    slope = np.gradient(amplitude[warped_rows].mean(axis=0))
    fit, weight = (uniform_filter1d(x * slope, _SLOW_BINS, axis=-1) for x in (loudness, slope))
    loudness -= slope * fit / np.maximum(weight, 1e-30)
    lags = np.arange(-_LOUDNESS_LAG_BINS, _LOUDNESS_LAG_BINS + 1)
    scores = []
    for lag in lags:
        # Row k holds the bin that ends `lead_bins` before its frame, so look that far on.
        rows = (warped_rows + session.settings.lead_bins + lag).clip(0, len(amplitude) - 1)
        products = np.einsum("mt,mtu->mu", loudness, _own_part(session.counts, rows))
        error = products.std(axis=0, ddof=1) / np.sqrt(len(products))
        scores.append(products.mean(axis=0) / np.maximum(error, 1e-12))
    instant = np.abs(lags[np.argmax(scores, axis=0)]) <= _INSTANT_BINS
    # What is left of the timing errors shows at every lag, so far lags tell how large chance is.
    chance = np.sqrt(np.mean(np.square(scores)[np.abs(lags) > _FAR_BINS], axis=0))
    return np.where(instant, np.max(scores, axis=0) / np.maximum(chance, 1), 0)


def _own_part(values: np.ndarray, rows: Indices) -> Values:
    own = values[rows] - values[rows].mean(axis=0)
    return np.asarray(own - uniform_filter1d(own, _SLOW_BINS, axis=1))
