"""How far envelopes are from a target texture under the flat window, and the gradient of that."""

import numpy as np
from scipy import fft

from analysis.texture.entries import imposed_entries, scored_entries
from analysis.texture.filters import (
    BANDS,
    Band,
    Floats,
    Singles,
    modulation_bank,
    octave_bands,
    one_sided_weights,
)
from analysis.texture.kernels import Complexes
from analysis.texture.statistics import (
    Texture,
    octave_bins,
    octave_pairs,
    phase_correlations,
    texture_of,
)
from analysis.texture.synthesis import loops

SET_ASIDE = 1e-3  # the emphasis of a class that is to wait its turn
_WEAK_BAND_WEIGHT = 0.03  # weak bands are imposed but not scored


class TextureLoss:
    """The sum, over the imposed classes, of error power over target power.

    `emphasis` multiplies each class, and `weak_share` the envelope classes of the weak bands.
    `errors` holds each class's latest ratio, as it is scored.
    """

    def __init__(self, target: Texture, imposed: tuple[str, ...], frames: int) -> None:
        self.emphasis = dict.fromkeys(imposed, 1.0)
        self.weak_share = 1.0
        self.errors: dict[str, float] = {}
        self.value = 0.0
        self._targets = {name: np.nan_to_num(target[name]) for name in imposed}
        self._weights = {name: _entry_weights(target, name) for name in imposed}
        self._bin_weights = one_sided_weights(frames).astype(np.float32)
        self._bank_power = (modulation_bank(frames) ** 2).astype(np.float32)
        self._octaves = octave_bands(frames)
        self._c2_offset = np.zeros_like(target.mod_C2)

    def make_exact_at(self, envelopes: Floats, texture: Texture) -> None:
        """The loss's C2 is rough. Offset it to give that of `texture` for its `envelopes`."""
        if "mod_C2" in self.emphasis:
            rough = texture_of(envelopes, texture.subband_var, "flat", rough=True)
            self._c2_offset = texture.mod_C2 - rough.mod_C2

    def compare(self, name: str, values: Floats | Singles) -> Floats:
        """Add one class to `value`, and return the gradient by its entries."""
        if name not in self.emphasis:
            return np.zeros(values.shape)
        scored, weak = self._weights[name]
        weights = scored + weak * (1.0 if name == "subband_var" else self.weak_share)
        error = np.where(weights > 0, values - self._targets[name], 0.0)
        self.errors[name] = float(np.vdot(error, scored * error))
        gradient = 2 * self.emphasis[name] * weights * error
        self.value += float(np.vdot(error, gradient)) / 2
        return np.asarray(gradient)

    def reached(self, snr_db: float) -> bool:
        """Whether every class that is not set aside scored this well last time."""
        counted = (name for name in self.errors if self.emphasis[name] > SET_ASIDE)
        return all(self.errors[name] < 10 ** (-snr_db / 10) for name in counted)

    def of_envelopes(self, envelopes: Singles) -> Singles:
        """Start `value` afresh with the envelope classes, and return their gradient."""
        self.value, self.errors = 0.0, {}
        mean = envelopes.mean(axis=1)
        deviation = envelopes - mean[:, None]
        spread = np.sqrt(np.vecdot(deviation, deviation) / deviation.shape[1])
        standard = deviation / spread[:, None]
        by_standard = self._shape(standard) + self._modulations(standard)
        by_standard -= by_standard.mean(axis=1, keepdims=True)
        by_variation = self.compare("env_var", spread / mean)
        by_mean = self.compare("env_mean", mean) - by_variation * spread / mean**2
        by_spread = by_variation / mean - np.vecdot(by_standard, standard) / spread
        frames = envelopes.shape[1]
        gradient = by_standard / spread[:, None] + standard * _column(by_spread / frames)
        return np.asarray(gradient + _column(by_mean / frames))

    def _shape(self, standard: Singles) -> Singles:
        """Skew, kurtosis and C0: the gradient by the standardised envelopes."""
        frames = standard.shape[1]
        squared = standard * standard
        by_skew = self.compare("env_skew", np.vecdot(squared, standard) / frames)
        by_kurt = self.compare("env_kurt", np.vecdot(squared, squared) / frames)
        gradient = squared * (
            _column(3 * by_skew / frames) + standard * _column(4 * by_kurt / frames)
        )
        if "env_C" in self.emphasis:
            by_c0 = self.compare("env_C", standard @ standard.T / frames)
            gradient += ((by_c0 + by_c0.T) / frames).astype(np.float32) @ standard
        return np.asarray(gradient)

    def _modulations(self, standard: Singles) -> Singles:
        """P, C1 and C2. Under the flat window the first two are sums over DFT bins."""
        spectra = fft.rfft(standard, norm="forward")
        by_spectra = np.zeros_like(spectra)  # for each of a bin's two mirror images
        if "mod_power" in self.emphasis:
            power = (spectra.real**2 + spectra.imag**2) * self._bin_weights
            by_power = self.compare("mod_power", power @ self._bank_power.T)
            by_spectra += spectra * ((2 * by_power).astype(np.float32) @ self._bank_power)
        in_octaves = octave_bins(spectra, self._octaves)
        if "mod_C1" in self.emphasis:
            self._add_c1(in_octaves, by_spectra)
        if "mod_C2" in self.emphasis:
            self._add_c2(in_octaves, by_spectra)
        return np.asarray(fft.irfft(by_spectra, overwrite_x=True))

    def _add_c1(self, in_octaves: list[Complexes], by_spectra: Complexes) -> None:
        rows = [bins.view(np.float32) for bins in in_octaves[1:]]
        products = np.stack([row @ row.T for row in rows]).astype(np.float64)
        norms = np.sqrt(np.einsum("nkk->nk", products)) + 1e-30
        outer = norms[:, :, None] * norms[:, None, :]
        c1 = products / outer
        by_c1 = self.compare("mod_C1", c1.transpose(1, 2, 0)).transpose(2, 0, 1)
        by_c1 = by_c1 + by_c1.transpose(0, 2, 1)
        mixing = (by_c1 - np.eye(BANDS) * (by_c1 * c1).sum(axis=2, keepdims=True)) / outer
        for octave, row, mix in zip(self._octaves[1:], rows, mixing, strict=True):
            _add_filtered(by_spectra, octave, (mix.astype(np.float32) @ row).view(np.complex64))

    def _add_c2(self, in_octaves: list[Complexes], by_spectra: Complexes) -> None:
        pairs = list(octave_pairs(in_octaves, self._octaves))
        with np.errstate(invalid="ignore"):
            c2 = phase_correlations(np.stack([sums for _, sums in pairs], axis=1))
        by_c2 = self.compare("mod_C2", c2 + self._c2_offset).swapaxes(0, 1).copy()
        for slow, (signals, sums) in enumerate(pairs):
            loops.pull_through_c2(signals[0], signals[1], sums, by_c2[slow])
            transforms = fft.fft(signals.view(np.complex64), overwrite_x=True)
            for octave, transform in zip(self._octaves[slow:], transforms, strict=False):
                _add_filtered(by_spectra, octave, transform[:, octave.bins])


def _add_filtered(by_spectra: Complexes, octave: Band, by_bins: Complexes) -> None:
    by_spectra[:, octave.bins] += by_bins * (octave.gain / 2).astype(np.float32)


def _entry_weights(target: Texture, name: str) -> tuple[Floats, Floats]:
    """The weights of the score, and what the loss adds to them for the weak bands."""
    squared = np.nan_to_num(target[name]) ** 2
    scored = scored_entries(name, target.subband_var) & target.defined(name)
    imposed = imposed_entries(name) & target.defined(name)
    score = scored / max(squared[scored].sum(), 1e-300)
    if name == "subband_var":  # variances span decades, so the weak ones count by ratio
        return score, _WEAK_BAND_WEIGHT / (squared.size * (squared + 1e-16 * squared.max()))
    return score, _WEAK_BAND_WEIGHT * (imposed & ~scored) / max(squared[imposed].sum(), 1e-300)


def _column(values: Floats) -> Singles:
    return values.astype(np.float32)[:, None]
