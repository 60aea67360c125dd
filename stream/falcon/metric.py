"""The spectrogram and the error by which FALCON scores B1, as in snel-repo/falcon-challenge."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.signal import spectrogram, windows

from stream.sources.nwb_series import MOTIF_MARGIN_S

Power = NDArray[np.float64]

_WINDOW_SAMPLES, _WINDOW_SD_S = 512, 0.005
_LOW_HZ, _HIGH_HZ = 250, 8000
_FAINTEST = 1e-4


def falcon_spectrogram(samples: ArrayLike, rate: float) -> tuple[Power, NDArray[np.bool_]]:
    """Power at each millisecond, (frequencies, times), and the mask of what is scored.

    FALCON sets power under a ten-thousandth of the greatest to 1, whatever the sound's scale. So
    a decoded sound must have the level of the recording.
    """
    sound = np.asarray(samples, np.float64)
    window = windows.gaussian(_WINDOW_SAMPLES, _WINDOW_SD_S * rate)
    overlap = _WINDOW_SAMPLES - int(rate / 1000)
    hz, times_s, power = spectrogram(sound, rate, window, noverlap=overlap, scaling="spectrum")
    power[power < _FAINTEST * power.max()] = 1
    power = power[(hz > _LOW_HZ) & (hz < _HIGH_HZ)]
    in_motif = (times_s >= MOTIF_MARGIN_S) & (times_s < len(sound) / rate - MOTIF_MARGIN_S)
    return power, np.broadcast_to(in_motif, power.shape)


def trial_error(true: Power, decoded: Power, mask: NDArray[np.bool_]) -> float:
    """The mean squared difference within the mask, once each is scaled there from 0 to 1."""
    return float(np.mean((_scaled(true[mask]) - _scaled(decoded[mask])) ** 2))


def _scaled(power: Power) -> Power:
    """Silence gives zeros, where FALCON's own code divides by zero."""
    return np.asarray((power - power.min()) / (np.ptp(power) or 1))
