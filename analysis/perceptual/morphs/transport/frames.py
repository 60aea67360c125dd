"""The short-time spectra in which morphs are made. Arrays are (frames, bins)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from analysis.perceptual.morphs.measures import NOISINESS_BAND

Floats = NDArray[np.float32]
Series = NDArray[np.float64]
Spectra = NDArray[np.complex64]

OVERLAP = 5  # windows over each sample
FINE_TIMES, FINE_BINS = 2, 2  # `MotifSpectra` has so many rows to a hop, and columns to a bin.
ROOT = 5  # Levels are blended as this root of the magnitude: between decibels and amplitude.
# The window's side lobes lie 66 dB down. Those of Hann's would be moved as if they were partials.
_KAISER_BETA = 9.0
_FLOOR = 1e-6  # of the motif's largest magnitude
_FLATNESS_ROOT = 0.25
_RUMBLE_HZ = 280


@dataclass(frozen=True)
class Framing:
    """Frame n is centred on sample `hop * (n - margin)`, so the first holds only silence."""

    rate: int
    hop: int

    margin = OVERLAP // 2 + 1

    @classmethod
    def of(cls, rate: int, window_s: float) -> "Framing":
        quarter_hop = fft.next_fast_len(max(2, round(window_s * rate / OVERLAP / 4)), real=True)
        return cls(rate, 4 * quarter_hop)

    @property
    def size(self) -> int:
        return OVERLAP * self.hop

    @property
    def bins(self) -> int:
        return self.size // 2 + 1

    @property
    def rumble_bins(self) -> int:
        """Bins this low hold the room and not the bird, so they stay where they are."""
        return min(int(np.ceil(_RUMBLE_HZ * self.size / self.rate)), self.bins // 8)

    @property
    def song_bins(self) -> int:
        """How many bins above the rumble count towards flatness. Higher ones are often empty."""
        return round(NOISINESS_BAND[1] * self.size)

    def count(self, samples: float) -> int:
        """How many frames it takes to cover a sound and both its margins."""
        return int(samples // self.hop) + 2 * self.margin + 1

    @cached_property
    def window(self) -> Floats:
        return np.kaiser(self.size + 1, _KAISER_BETA)[:-1].astype(np.float32)

    @cached_property
    def _dual_window(self) -> Floats:
        overlaps = np.square(self.window).reshape(OVERLAP, -1).sum(axis=0)
        return self.window / np.tile(overlaps, OVERLAP)  # type: ignore[no-any-return]

    @property
    def lead(self) -> int:
        """The samples between the start of the first frame and that of the sound."""
        return self.margin * self.hop + self.size // 2

    def spectra(self, padded: Floats) -> Spectra:
        return fft.rfft(sliding_window_view(padded, self.size)[:: self.hop] * self.window)  # type: ignore[no-any-return]

    def padded_sound(self, spectra: Spectra) -> Floats:
        """The sound whose spectra are nearest to these, from the start of the first frame."""
        return _overlap_add(fft.irfft(spectra), self._dual_window, self.hop)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _overlap_add(frames: Floats, window: Floats, hop: int) -> Floats:
    sound = np.zeros((len(frames) - 1) * hop + len(window), np.float32)
    for number, frame in enumerate(frames):
        part = sound[number * hop :]
        for at in range(len(window)):
            part[at] += frame[at] * window[at]
    return sound


class MotifSpectra:
    """A motif's spectra, finely enough sampled to be read at any time and frequency.

    Attributes
    ----------
    magnitude : array, shape (rows, columns)
    cells : array, shape (rows, columns, 3)
        The `ROOT` of the magnitude; how far the phase turns over the hop around this time, beyond
        what the column's own frequency gives; and how far it turns over the bin around this
        frequency. Summed along any path, the turns give back the motif's own phases.
    level, flatness : arrays, shape (rows,)
        Above the rumble, as `level_of` and `flatness_of` give them.
    """

    def __init__(self, samples: Floats, framing: Framing) -> None:
        self.length, size, hop = len(samples), framing.size, framing.hop
        padded = np.pad(samples, (framing.lead + hop // 2, framing.lead + 2 * hop))
        frames = sliding_window_view(padded, size)[:: hop // FINE_TIMES] * framing.window
        spectra = fft.rfft(frames, FINE_BINS * size)
        columns = np.arange(spectra.shape[1]) / FINE_BINS
        spectra *= np.exp(1j * np.pi * columns).astype(np.complex64)  # Time 0 is a frame's centre.
        phase, inner = np.angle(spectra), slice(FINE_TIMES // 2, -FINE_TIMES // 2)
        in_time = phase[FINE_TIMES:] - phase[:-FINE_TIMES]
        in_time -= _wrapped(2 * np.pi * columns / OVERLAP).astype(np.float32)
        beside = np.pad(phase[inner], ((0, 0), (FINE_BINS // 2, FINE_BINS // 2)), "edge")
        in_frequency = beside[:, FINE_BINS:] - beside[:, :-FINE_BINS]
        magnitude = np.abs(spectra[inner])
        self.magnitude: Floats = np.maximum(magnitude, _FLOOR * magnitude.max())
        parts = [self.magnitude ** (1 / ROOT), _wrapped(in_time), _wrapped(in_frequency)]
        self.cells: Floats = np.stack(parts, axis=-1)
        heard = self.magnitude[:, FINE_BINS * framing.rumble_bins :: FINE_BINS]
        self.level = level_of(heard)
        self.flatness = flatness_of(np.log(heard[:, : framing.song_bins]))


def level_of(magnitude: Floats) -> Floats:
    return np.sqrt(np.square(magnitude).mean(axis=1))  # type: ignore[no-any-return]


def flatness_of(log_magnitude: Floats) -> Floats:
    """The log of a typical bin's share of the frame's level: 0 if it is flat, and else below.

    The typical bin is a mean of roots. With a geometric mean, empty bands would decide it.
    """
    typical = np.log(np.exp(_FLATNESS_ROOT * log_magnitude).mean(axis=1)) / _FLATNESS_ROOT
    return typical - np.log(level_of(np.exp(log_magnitude)))  # type: ignore[no-any-return]


def _wrapped(angle: NDArray[Any]) -> NDArray[Any]:
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))  # type: ignore[no-any-return]
