"""Ten views of a call for the default method, each blind to a different kind of nuisance.

| View | Holds | Ignores |
|---|---|---|
| 40 mel bands at 12 steps from onset to offset | Overall shape | Length |
| The same, less its mean over time | Change within the call | The room's colouring |
| The first 96 ms | The attack, in true time | The tail |
| Cepstral magnitudes at 8 steps | Spacing of harmonics | Timbre |
| Modulation spectrum of log power | Rates of change | When they happen |
| Correlation of frames 9 ms apart, on a log axis | Pitch movement | Pitch |
| The mean of 20 mel cepstra | Timbre | Time |
| Modulation spectrum of the fourth root of power | Rates of change in the loud parts | Noise |
| The spectrum of the harmonics on a log axis, at 4 steps | Their pattern and sharpness | Pitch |
| Spectra of 16 mel cepstra over time | Trills and roughness | When they happen |

In the second, fourth, seventh and ninth view a moment counts by its amplitude, so that a cut which
holds a little more noise or echo changes little. Times are those of a finch, and are multiplied by
`time_scale`. Nothing here is learnt, so the features of one call never depend on another.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.identity.arrays import Floats
from analysis.identity.calls.preparation import Call
from analysis.identity.settings import DEFAULTS, CallSettings
from analysis.identity.spectra.representations import magnitudes
from oscine.spectrogram import mel_filters, rfft

_BANDS, _STEPS = 40, 12
_RIPPLES, _RIPPLE_STEPS = 100, 8
_RATES = 5
_GLIDES, _GLIDE_STEPS = 24, 10
_MEAN_CEPSTRA, _PATTERNS, _PATTERN_STEPS, _MOVING_CEPSTRA = 20, 128, 4, 16
_TRILL_FRAMES = 256
_TRILL_BINS = np.array([0, 1, 2, 4, 6, 9, 13, 19, 27, 38, 54, 76, 100])  # Of 2.6 Hz each.
FIRST_VIEW_SIZES = (
    *[_BANDS * _STEPS] * 3,
    _RIPPLES * _RIPPLE_STEPS,
    _RIPPLES * (2 * _RATES + 1),
    (2 * _GLIDES + 1) * _GLIDE_STEPS,
)
VIEW_SIZES = (
    *FIRST_VIEW_SIZES,
    _MEAN_CEPSTRA,
    _RIPPLES * (2 * _RATES + 1),
    _PATTERNS * _PATTERN_STEPS,
    _MOVING_CEPSTRA * len(_TRILL_BINS),
)

_SHORT_WINDOW_S, _SHORT_HOP_S = 0.006, 0.0015  # Resolves events in time.
_LONG_WINDOW_S, _LONG_HOP_S = 0.02, 0.003  # Resolves harmonics, with a row every 50 Hz.
_FLOOR = 1e-3  # Of the mean power. What lies below is the recording's, not the bird's.
_ONSET_FRAMES = 64
_TIMBRE_ROWS = 8  # The SD of the smoothing that leaves timbre, and removes harmonics.
_MODULATION_FRAMES = 16
_GLIDE_FRAMES = 3
_LOG_ROWS = 400
_FINE_FFT = 8192
# The tapered Fourier transform of a stretch of frames, at the rates that are kept.
_TO_RATES = np.fft.fft(np.diag(np.hanning(_MODULATION_FRAMES))).astype(np.complex64)[
    :, np.arange(-_RATES, _RATES + 1)
]
_TO_CEPSTRA = np.cos(np.pi * np.outer(np.arange(_MEAN_CEPSTRA), np.arange(_BANDS) + 0.5) / _BANDS)
_TO_CEPSTRA = (_TO_CEPSTRA / np.linalg.norm(_TO_CEPSTRA, axis=1)[:, None]).astype(np.float32)


def call_features(call: Call, settings: CallSettings = DEFAULTS) -> Floats:
    """One vector, made of views with the sizes `VIEW_SIZES`.

    Parameters
    ----------
    call : Call
        From `prepare`.
    settings : CallSettings
        To match the features of a study, give its `calls.settings`.

    Returns
    -------
    array of shape (sum(VIEW_SIZES),)
        It does not depend on the call's level.

    Examples
    --------
    >>> import numpy as np
    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(3200) / 32_000)
    >>> call_features(prepare(tone, 32_000)).ndim
    1
    """
    spectra = _Spectra.of(call, settings)
    by_band, by_row = (np.sqrt(each.sum(axis=0)) for each in (spectra.bands, spectra.rows))
    roots = np.sqrt(np.sqrt(spectra.rows))
    on_log_axis = _log_axis(*spectra.hz[[0, -1]], len(roots)) @ _harmonics(roots)
    views = (
        *_first_views(spectra, by_band, by_row),
        _TO_CEPSTRA @ np.log(spectra.bands + _FLOOR) @ (by_band / by_band.sum()),
        _modulation(roots),
        _stretch(np.sqrt(np.abs(rfft(on_log_axis, axis=0)[:_PATTERNS])), _PATTERN_STEPS, by_row),
        _trills(spectra.bands),
    )
    return np.concatenate([view.ravel() for view in views], dtype=np.float32)


def first_features(call: Call, settings: CallSettings) -> Floats:
    """What identifiers of format 1 hold: the first six views, with all moments counting alike."""
    views = _first_views(_Spectra.of(call, settings), None, None)
    return np.concatenate([view.ravel() for view in views], dtype=np.float32)


class _Spectra(NamedTuple):
    """Power at a mean of 1, in mel `bands` of short frames and in the `rows` of long ones."""

    bands: Floats
    rows: Floats
    hz: Floats

    @classmethod
    def of(cls, call: Call, settings: CallSettings) -> "_Spectra":
        # As if played at the speed at which a finch's frames suit it.
        rate = round(call.rate * settings.scale)
        low_hz, high_hz = (hz * settings.scale for hz in settings.band_hz(call.rate))
        bands = _band_power(call.samples, rate, (low_hz, high_hz))
        power, hz = _power(call.samples, rate, _LONG_WINDOW_S, _LONG_HOP_S)
        inside = (hz >= low_hz) & (hz <= high_hz)
        return cls(bands / bands.mean(), power[inside] / power[inside].mean(), hz[inside])


def _first_views(spectra: _Spectra, by_band: Floats | None, by_row: Floats | None) -> list[Floats]:
    levels = np.log(spectra.bands + _FLOOR)
    shape = _stretch(levels, _STEPS, by_band)
    opening = np.zeros((_BANDS, _ONSET_FRAMES), np.float32)
    opening[:, : levels.shape[1]] = spectra.bands[:, :_ONSET_FRAMES] ** 0.25
    # In double precision, or rounding would leave a silent frame with harmonics to follow.
    fine = np.log(spectra.rows + _FLOOR, dtype=np.float64)
    harmonics = _harmonics(fine)
    return [
        _stretch(levels, _STEPS),
        shape - shape.mean(axis=1, keepdims=True),  # A fixed filter, such as a room, drops out.
        _stretch(opening, _STEPS),  # In true time, so it also tells a short call's length.
        _stretch(np.abs(_ripples(harmonics)), _RIPPLE_STEPS, by_row),
        _modulation(fine.astype(np.float32)),
        _glides(harmonics, spectra.hz),
    ]


def _harmonics(levels: Floats) -> Floats:
    return np.asarray(levels - _smoothing(len(levels)) @ levels, np.float32)


def _trills(bands: Floats) -> Floats:
    """How much each mel cepstrum varies, in ranges of rate up to 330 Hz."""
    frames = bands.shape[1]
    lengths = -(-frames // _TRILL_FRAMES)
    spectra = rfft(_TO_CEPSTRA[:_MOVING_CEPSTRA] @ bands**0.25, lengths * _TRILL_FRAMES)
    power = np.add.reduceat(np.abs(spectra) ** 2, lengths * _TRILL_BINS, axis=1)
    return np.asarray((power / frames / lengths) ** 0.25)


def _power(samples: Floats, rate: int, window_s: float, hop_s: float) -> tuple[Floats, Floats]:
    window = 2 * round(window_s * rate / 2)
    power = magnitudes(samples, window, round(hop_s * rate)) ** 2
    return power + np.float32(1e-30), np.fft.rfftfreq(window, 1 / rate)


def _band_power(samples: Floats, rate: int, band_hz: tuple[float, float]) -> Floats:
    power, hz = _power(samples, rate, _SHORT_WINDOW_S, _SHORT_HOP_S)
    return _mel_averages(rate, len(hz), band_hz) @ power


@lru_cache(maxsize=8)
def _mel_averages(rate: int, rows: int, band_hz: tuple[float, float]) -> Floats:
    """Mel bands that may be narrower than a row, since they act on an interpolated spectrum."""
    filters = mel_filters(
        rate=rate, fft_size=_FINE_FFT, bands=_BANDS, low_hz=band_hz[0], high_hz=band_hz[1]
    )
    weights = filters @ _interpolation(np.linspace(0, rows - 1, filters.shape[1]), rows)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@lru_cache(maxsize=8)
def _log_axis(low_hz: float, high_hz: float, rows: int) -> Floats:
    """The matrix that reads rows on a log axis, tapered."""
    shares = (np.geomspace(low_hz, high_hz, _LOG_ROWS) - low_hz) / (high_hz - low_hz)
    return (_interpolation(shares * (rows - 1), rows) * _taper(_LOG_ROWS)).astype(np.float32)


def _interpolation(places: Floats, rows: int) -> Floats:
    """The matrix that reads `rows` values at fractional `places`."""
    return np.asarray(np.maximum(1 - np.abs(places[:, None] - np.arange(rows)), 0))


def _stretch(frames: Floats, steps: int, amplitudes: Floats | None = None) -> Floats:
    """Averages at `steps` places from the start to the end, however long the call is.

    With `amplitudes`, each frame lasts and counts in proportion to its own.
    """
    if amplitudes is None:
        return np.asarray(frames @ _stretching(frames.shape[1], steps))
    shares = amplitudes / amplitudes.sum()
    weights = _nearness(np.cumsum(shares) - shares / 2, steps) * shares[:, None] + 1e-30
    return np.asarray(frames @ (weights / weights.sum(axis=0)).astype(np.float32))


def _nearness(places: Floats, steps: int) -> Floats:
    gaps = places[:, None] - (np.arange(steps) + 0.5) / steps
    return np.asarray(np.exp(-2 * (gaps * min(len(places), steps)) ** 2))


@lru_cache(maxsize=1024)
def _stretching(count: int, steps: int) -> Floats:
    weights = _nearness((np.arange(count) + 0.5) / count, steps)
    return np.asarray(weights / weights.sum(axis=0), np.float32)


@lru_cache(maxsize=8)
def _smoothing(rows: int) -> Floats:
    weights = np.exp(-0.5 * ((np.arange(rows)[:, None] - np.arange(rows)) / _TIMBRE_ROWS) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@lru_cache(maxsize=8)
def _taper(rows: int) -> Floats:
    return np.sqrt(np.hanning(rows), dtype=np.float32)[:, None]


def _ripples(log_power: Floats) -> Floats:
    """The Fourier transform across frequency. Its magnitude gives the spacing of harmonics,
    and ignores where the high ones fall, which a small change of pitch moves a long way."""
    spectrum = rfft(log_power * _taper(len(log_power)), max(len(log_power), 256), axis=0)
    return np.asarray(spectrum[:_RIPPLES])


def _modulation(log_power: Floats) -> Floats:
    """The modulation power spectrum: what moves how fast, wherever in the call it happens."""
    half = _MODULATION_FRAMES // 2
    ripples = np.pad(_ripples(log_power - log_power.mean()), ((0, 0), (half, half)))
    stretches = sliding_window_view(ripples, _MODULATION_FRAMES, axis=1)[:, :: half // 2]
    spectra = stretches.reshape(-1, _MODULATION_FRAMES) @ _TO_RATES
    power = (spectra.real**2 + spectra.imag**2).reshape(*stretches.shape[:2], -1)
    return np.asarray(power.mean(axis=1) ** 0.25)


def _glides(harmonics: Floats, hz: Floats) -> Floats:
    """How the pitch moves, whatever it is: frames correlated with later ones on a log axis."""
    spectra = rfft(_log_axis(hz[0], hz[-1], len(hz)) @ harmonics, axis=0)
    lag = min(_GLIDE_FRAMES, spectra.shape[1] - 1)
    products = spectra[:, lag:] * spectra[:, : spectra.shape[1] - lag].conj()
    fits = np.fft.irfft(products, 2 * _LOG_ROWS, axis=0)[np.arange(-_GLIDES, _GLIDES + 1)]
    return _stretch(fits / (np.linalg.norm(fits, axis=0) + 1e-9), _GLIDE_STEPS)
