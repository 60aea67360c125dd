"""Where in frequency sounds stand out from their background. It needs NumPy alone.

The background of a frequency is the lower quartile of its power over time, so steady noise, hum
and hiss count for nothing however loud they are. What rises well above it counts by its amplitude
and not its power, so that the loudest harmonic does not hide the others. Gusts and handling noise
also rise, so frequencies below 300 Hz count for less, and so does a slope that falls away from
them. They decide only if little else stands out.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from oscine.errors import OscineError
from oscine.spectrogram import hann, rfft

Floats = NDArray[np.float64]

_FRAME_S = 0.03  # At most. Short sounds get shorter frames.
_SHORTEST_FRAME = 16
_FEWEST_FRAMES, _MOST_FRAMES = 16, 8192
_RUMBLE_HZ = 300.0
_ABOVE_BACKGROUND = 12  # Of power. Steady noise gets there in under one cell in a million.
_CLEARLY_ABOVE_BACKGROUND = 50
_LEAST_SHARE_RISEN = 0.005
_LEAST_SHARE_INSIDE = 0.2
_TIGHT_CUT_S = 0.25
_LEAST_STEADY_SHARE_INSIDE = 0.02


class Band(NamedTuple):
    """A range of frequencies.

    Examples
    --------
    >>> print(Band(247.0, 31_280.0))
    250 Hz to 31 kHz
    """

    low_hz: float
    high_hz: float

    def __str__(self) -> str:
        rounded = (float(f"{hz:.2g}") for hz in self)
        return " to ".join(f"{hz:g} Hz" if hz < 1000 else f"{hz / 1000:g} kHz" for hz in rounded)


class Spread(NamedTuple):
    """The share of a sound that lies `below` each frequency. A steady one does not stand out."""

    hz: Floats
    below: Floats
    stands_out: bool

    def band(self, share: float) -> Band:
        low_hz, high_hz = np.interp([(1 - share) / 2, (1 + share) / 2], self.below, self.hz)
        return Band(float(low_hz), float(high_hz))

    def share(self, band: Band) -> float:
        return float(np.ptp(np.interp(band, self.hz, self.below)))


def find_band(sounds: Iterable[tuple[ArrayLike, float]], share: float = 0.95) -> Band | None:
    """The band that holds `share` of what stands out in these sounds. Each counts the same.

    Parameters
    ----------
    sounds : iterable of (samples, rate)
        One channel each, at any rates. A few dozen are enough, and they are read one at a time.
    share : float
        As much is left out below the band as above it.

    Returns
    -------
    Band or None
        If nothing stands out in any sound, the band of their steady sound. None if all are silent.

    Examples
    --------
    >>> time_s = np.arange(50_000) / 250_000
    >>> sweep = np.sin(2 * np.pi * (30e3 * time_s + 50e3 * time_s**2))
    >>> hiss = np.random.default_rng(0).normal(0, 0.1, 150_000)
    >>> print(find_band([(np.pad(sweep, 50_000) + hiss, 250_000)]))
    30 kHz to 50 kHz
    """
    return spread.band(share) if (spread := find_spread(sounds)) else None


def find_spread(sounds: Iterable[tuple[ArrayLike, float]]) -> Spread | None:
    """What `find_band` takes its band from."""
    spreads = [spread for samples, rate in sounds if (spread := _spread(samples, rate))]
    if not (spreads := [spread for spread in spreads if spread.stands_out] or spreads):
        return None
    hz = np.unique(np.concatenate([spread.hz for spread in spreads]))
    below = sum(np.interp(hz, spread.hz, spread.below) for spread in spreads)
    return Spread(hz, np.asarray(below) / len(spreads), spreads[0].stands_out)


def refuse_outside(samples: ArrayLike, rate: float, band: Band, *, what: str, remedy: str) -> None:
    """Raise an error if under a fifth of what stands out in a sound lies in `band`.

    A steady sound, such as white noise at a high rate, needs only a fiftieth. Silence passes, and
    so does a syllable, of under 0.25 s, that has most of its power in the band.

    Parameters
    ----------
    samples : array of shape (n,)
    rate : float
        Samples a second.
    band : Band
    what, remedy : str
        For the message: what it is that covers `band`, and a sentence on what to do.

    Examples
    --------
    >>> squeak = np.sin(2 * np.pi * np.cumsum(np.linspace(30e3, 50e3, 25_000)) / 250_000)
    >>> refuse_outside(squeak, 250_000, Band(20, 10_000), what="a texture", remedy="Slow it.")
    ... # doctest: +ELLIPSIS
    Traceback (most recent call last):
    oscine.errors.OscineError: The sound lies mostly from 32 kHz to 48 kHz, but a texture covers ...
    """
    if not _is_short_and_inside(np.asarray(samples), rate, band) and (
        spread := _spread(samples, rate)
    ):
        inside = spread.share(band)
        if inside < (_LEAST_SHARE_INSIDE if spread.stands_out else _LEAST_STEADY_SHARE_INSIDE):
            raise OscineError(
                f"The sound lies mostly from {spread.band(0.8)}, but {what} covers only {band}. "
                f"{remedy}"
            )


def _is_short_and_inside(samples: NDArray[Any], rate: float, band: Band) -> bool:
    """A tight cut has no background, so its steady harmonics do not stand out, and a click does."""
    if not 0 < len(samples) < _TIGHT_CUT_S * rate:
        return False
    hz = np.fft.rfftfreq(len(samples), 1 / rate)
    # Tilted, since the skirt of a rumble may outweigh a faint squeak.
    power = np.square(np.abs(np.fft.rfft(samples * hann(len(samples))))) * hz * (hz > _RUMBLE_HZ)
    return bool(power[(band.low_hz <= hz) & (hz <= band.high_hz)].sum() > power.sum() / 2)


def _spread(samples: ArrayLike, rate: float) -> Spread | None:
    power = _cells(np.asarray(samples), rate)
    if not power.size:
        return None
    step_hz = rate / 2 / (power.shape[1] + 1)
    edges_hz = (np.arange(power.shape[1] + 1) + 0.5) * step_hz
    # Rumble leaks a bin or two upwards, and in a short frame that is a long way.
    lowest_hz = np.maximum(edges_hz[:-1] - 2 * step_hz, _RUMBLE_HZ / 100)
    gains = 1 / (1 + (_RUMBLE_HZ / lowest_hz) ** 6)
    background = np.partition(power, len(power) // 4, axis=0)[len(power) // 4]
    whole = power.sum(axis=0, dtype=np.float64)
    risen = np.maximum(power - _ABOVE_BACKGROUND * background, 0).sum(axis=0, dtype=np.float64)
    # In a loud, steady call it may be only the faintest harmonics that waver.
    stands_out = bool(
        (power.max(axis=0) > _CLEARLY_ABOVE_BACKGROUND * background).any()
        and risen @ gains > _LEAST_SHARE_RISEN * (whole @ gains)
    )
    amplitudes = np.sqrt(risen if stands_out else whole)
    if lowest_hz[peak := amplitudes.argmax()] < _RUMBLE_HZ / 2:  # A gust, with its long skirt.
        skirt = np.append(amplitudes[:peak], 2 * np.minimum.accumulate(amplitudes[peak:]))
        amplitudes = np.maximum(amplitudes - skirt, amplitudes / 100)
    below = np.append(0, np.cumsum(amplitudes * np.sqrt(gains)))
    return Spread(edges_hz, below / below[-1], stands_out) if below[-1] > 0 else None


def _cells(samples: NDArray[np.generic], rate: float) -> NDArray[np.float32]:
    """Power as (time, frequency), summed over two frames and three bins so that noise is even."""
    longest = max(min(int(_FRAME_S * rate), len(samples) // _FEWEST_FRAMES), _SHORTEST_FRAME)
    size = 1 << (longest.bit_length() - 1)
    pairs = samples[: len(samples) // (2 * size) * 2 * size].reshape(-1, 2, size)
    frames = pairs[:: 1 + 2 * len(pairs) // _MOST_FRAMES].astype(np.float32)
    frames -= frames.mean(axis=2, keepdims=True)
    frames *= hann(size).astype(np.float32)
    power = np.square(np.abs(rfft(frames))).sum(axis=1)
    power = power[power.any(axis=1)]  # Digital silence is no background: hiss would stand out.
    return np.asarray(power[:, :-2] + power[:, 1:-1] + power[:, 2:])
