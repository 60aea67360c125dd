"""A cheap, differentiable stand-in for the cochlea: each band at a rate that just suits it."""

from functools import cache

import numpy as np
from scipy import fft

from analysis.texture.filters import (
    BANDS,
    FRAME,
    LOWPASS_REACH,
    Floats,
    Singles,
    cochlear_bands,
    lowpass_taps,
)
from analysis.texture.kernels import Complexes
from analysis.texture.synthesis import loops

_HOPS = (2, 4, 8, 12, 16, 24, 32, 48)
_OVERSAMPLING = 2


class Subbands:
    """Moves between an analytic spectrum, its 32 complex subbands and their envelopes.

    A band has `least_hop` samples or more in each frame.
    """

    def __init__(self, frames: int, least_hop: int = 2) -> None:
        self.frames, self.bands = frames, cochlear_bands(frames * FRAME)
        needed = [_OVERSAMPLING * band.gain.size / frames for band in self.bands[:-1]]
        self.hops = np.array([next(hop for hop in _HOPS if hop >= n) for n in needed]).clip(
            least_hop
        )
        self.hops = np.maximum.accumulate(np.append(self.hops, 0))  # equal rates lie together
        self._starts = np.cumsum([0, *self.hops]) * frames
        gains = [band.gain.astype(np.float32) for band in self.bands]
        self._gains = [
            gain * np.exp(np.arange(gain.size) * (2j * np.pi * _delay(hop) / frames)).astype("c8")
            for gain, hop in zip(gains, self.hops, strict=True)
        ]
        self._return_gains = [gain.conj() for gain in self._gains]
        self.size = int(self._starts[-1])
        hops, firsts, counts = np.unique(self.hops, return_index=True, return_counts=True)
        self._equal_rates = [
            (slice(self._starts[first], self._starts[first + count]), hop * frames)
            for hop, first, count in zip(hops, firsts, counts, strict=True)
        ]
        self._taps = np.concatenate([_taps(hop) for hop in self.hops])
        self._spread_taps = self._taps * np.repeat(self.hops, self.hops)[:, None].astype(np.float32)
        self._squared_gains = [gain * gain for gain in gains]

    def split(self, spectrum: Complexes, adjoint_of_merge: bool = False) -> Complexes:
        subbands = np.zeros(self.size, dtype=np.complex64)
        for (bins, _), gain, start in zip(self.bands, self._gains, self._starts, strict=False):
            np.multiply(spectrum[bins], gain, out=subbands[start : start + gain.size])
        for rows in self._groups(subbands):
            norm = "backward" if adjoint_of_merge else "forward"
            fft.ifft(rows, norm=norm, overwrite_x=True)
        return subbands

    def merge(self, subbands: Complexes, adjoint_of_split: bool = False) -> Complexes:
        """The inverse of `split`, or its adjoint. It uses up `subbands`."""
        for rows in self._groups(subbands):
            fft.fft(rows, norm="backward" if adjoint_of_split else "forward", overwrite_x=True)
        spectrum = np.zeros(self.frames * FRAME // 2 + 1, dtype=np.complex64)
        for band, gain, start in zip(self.bands, self._return_gains, self._starts, strict=False):
            spectrum[band.bins] += subbands[start : start + gain.size] * gain
        return spectrum

    def _groups(self, subbands: Complexes) -> list[Complexes]:
        return [subbands[span].reshape(-1, size) for span, size in self._equal_rates]

    def variances(self, spectrum: Complexes) -> Floats:
        power = (spectrum.real**2 + spectrum.imag**2) / 2
        power[0] = 0
        pairs = zip(self.bands, self._squared_gains, strict=True)
        return np.array([power[band.bins] @ squared for band, squared in pairs], dtype=np.float64)

    def across_bins(self, per_band: Floats) -> Singles:
        """A smooth curve over the DFT bins, through one value for each band."""
        curve = np.zeros(self.frames * FRAME // 2 + 1, dtype=np.float32)
        for band, squared, value in zip(self.bands, self._squared_gains, per_band, strict=True):
            curve[band.bins] += squared * np.float32(value)
        return curve

    def held(self, per_frame: Floats | Singles) -> Singles:
        """A value for each band and frame, repeated for each subband sample."""
        return np.repeat(per_frame.astype(np.float32).ravel(), np.repeat(self.hops, self.frames))

    def envelopes(self, subbands: Complexes, floor: Singles) -> tuple[Singles, Singles]:
        """The (32, frames) envelopes, and the slopes that `envelopes_adjoint` needs."""
        values, slopes = np.empty_like(floor), np.empty_like(floor)
        loops.soft_compress(subbands.view(np.float32), floor, values, slopes)
        return self._decimate(values, self._taps), slopes

    def envelopes_adjoint(
        self, gradient: Singles, subbands: Complexes, slopes: Singles
    ) -> Complexes:
        return _scaled(subbands, self._spread(gradient, self._taps) * slopes)

    def modulate(self, subbands: Complexes, gains: Singles) -> Complexes:
        """Multiply each subband by a gain that is given once a frame."""
        return _scaled(subbands, self._spread(gains, self._spread_taps))

    def _decimate(self, values: Singles, taps: Singles) -> Singles:
        padded = np.zeros((BANDS, self.frames + 2 * LOWPASS_REACH), dtype=np.float32)
        loops.decimate(values, self.hops, taps, padded)
        return padded[:, LOWPASS_REACH:-LOWPASS_REACH]

    def _spread(self, per_frame: Singles, taps: Singles) -> Singles:
        padded = np.zeros((BANDS, self.frames + 2 * LOWPASS_REACH), dtype=np.float32)
        padded[:, LOWPASS_REACH:-LOWPASS_REACH] = per_frame
        values = np.empty(self.size, dtype=np.float32)
        loops.decimate_adjoint(padded, self.hops, taps, values)
        return values


def _delay(hop: int) -> float:
    """Of a band's grid, in frames. With it the envelope dips at both ends as the exact one does."""
    return (1 / hop - 1 / FRAME) / 2


@cache
def _taps(hop: int) -> Singles:
    lags = np.arange(-LOWPASS_REACH, LOWPASS_REACH + 1)
    return lowpass_taps(np.arange(hop)[:, None] / hop + _delay(hop) - lags).astype(np.float32)


def _scaled(subbands: Complexes, factors: Singles) -> Complexes:
    out = np.empty_like(subbands)
    loops.scale(subbands.view(np.float32), factors, out.view(np.float32))
    return out
