"""Holding a synthetic sound to the original's bandwidth.

A cochlear band is up to 2 kHz wide, so its statistics cannot say where in it a filter cut off.
"""

import numpy as np
from scipy import fft

from analysis.texture.filters import FRAME, RATE_HZ, Floats, Singles
from analysis.texture.kernels import Complexes
from analysis.texture.synthesis.subbands import Subbands

WHOLE_BAND_HZ = (0.0, RATE_HZ / 2)

_CELL_HZ = 100.0


class Stopband:
    """The cells of 100 Hz that lie outside `band_hz`. Spectra are analytic."""

    def __init__(self, original: Complexes, model: Subbands, band_hz: tuple[float, float]) -> None:
        self._frequency_hz = fft.rfftfreq(model.frames * FRAME, 1 / RATE_HZ)
        self._centres_hz = np.arange(_CELL_HZ / 2, RATE_HZ / 2, _CELL_HZ)
        self._starts = np.searchsorted(self._frequency_hz, self._centres_hz - _CELL_HZ / 2)
        self._outside = (self._centres_hz < band_hz[0]) | (self._centres_hz > band_hz[1])
        self.exists = bool(self._outside.any())
        self._shares = self._cell_shares(original)
        widths = np.array([band.gain @ band.gain for band in model.bands])
        by_band = self._cell_shares(np.sqrt(model.across_bins(model.variances(original) / widths)))
        # Corrections are as loud as their band, which is too loud for its part beyond the cut.
        self.damping = self._gains((self._shares / by_band).clip(max=1))

    def matched(self, spectrum: Complexes, heard: Complexes | None = None) -> Complexes:
        """The spectrum, given the original's share of power in each cell outside the band.

        `heard` is the spectrum once it has its ramps, if that is the one which should match.
        """
        if not self.exists:
            return spectrum
        shares = self._cell_shares(spectrum if heard is None else heard)
        return np.asarray(spectrum * self._gains(self._shares / shares))

    def _cell_shares(self, spectrum: Complexes | Singles) -> Floats:
        power = np.add.reduceat(np.abs(spectrum) ** 2, self._starts, dtype=np.float64)
        return np.asarray(power / power.sum() + 1e-16)

    def _gains(self, power_ratios: Floats) -> Singles:
        """A gain for each bin. It follows the outer cells, and is 1 from the band's very edge."""
        if not self.exists:
            return np.ones(self._frequency_hz.size, dtype=np.float32)
        centres_hz, ratios = self._centres_hz[self._outside], power_ratios[self._outside]
        gains = np.exp(np.interp(self._frequency_hz, centres_hz, np.log(ratios) / 2))
        outside = np.repeat(self._outside, np.diff(self._starts, append=gains.size))
        return np.where(outside, gains, 1).astype(np.float32)
