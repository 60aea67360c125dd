"""The last stage of a synthesis: one round of L-BFGS on a correction to the sound.

Spectra here are analytic (positive bins doubled), and their DC and Nyquist bins stay fixed.
"""

from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.texture.filters import COMPRESSION, RMS, Floats, Singles
from analysis.texture.kernels import Complexes
from analysis.texture.synthesis.lbfgs import minimise
from analysis.texture.synthesis.loss import TextureLoss
from analysis.texture.synthesis.sketch import Scales
from analysis.texture.synthesis.subbands import Subbands

_EVALUATIONS = 30
_SOFTENING = 0.01  # share of the local power that rounds off the cusp of |a| ** 0.3 at zero
_SMOOTHING_FRAMES = 5
_LARGEST_LOG_GAIN = 5.0
_NEIGHBOUR_RATIO = 3.0


class Correction(Protocol):
    """A way to change subbands, scaled so that each variable moves the envelopes about equally."""

    size: int

    def subbands(self, variables: Singles) -> Complexes: ...

    def adjoint(self, gradient: Complexes) -> Singles:
        """The gradient by the variables that `subbands` was last given."""


class GainCorrection:
    """A slow gain on each subband. It has few variables, and takes large steps well."""

    def __init__(self, model: Subbands, current: Complexes, level: Floats, scales: Scales) -> None:
        self.size = level.size
        self._model, self._current, self._scales = model, current, scales
        self._log_gain_per_change = (1 / (COMPRESSION * level)).astype(np.float32)

    def subbands(self, variables: Singles) -> Complexes:
        log_gains = self._scales.colour(variables) * self._log_gain_per_change
        gains = np.exp(np.minimum(log_gains, _LARGEST_LOG_GAIN))
        self._slopes = gains * self._log_gain_per_change * (log_gains < _LARGEST_LOG_GAIN)
        return self._model.modulate(self._current, gains - 1)

    def adjoint(self, gradient: Complexes) -> Singles:
        by_gains = self._model.modulate_adjoint(self._current, gradient)
        return self._scales.colour(by_gains * self._slopes).ravel()


class AddedCorrection:
    """Any signal added to each subband. It can also move fine structure, which gains cannot."""

    def __init__(self, model: Subbands, current: Complexes, level: Floats, scales: Scales) -> None:
        self.size = 2 * current.size
        reach = level ** (1 / COMPRESSION - 1) * scales.spread
        # Bands overlap, so a loud one must not shake a quiet neighbour.
        padded = _NEIGHBOUR_RATIO * np.pad(reach, ((1, 1), (0, 0)), mode="edge")
        reach = np.minimum(reach, np.minimum(padded[2:], padded[:-2]))
        self._reach = model.held(reach * np.sqrt(model.hops)[:, None] / COMPRESSION)

    def subbands(self, variables: Singles) -> Complexes:
        return np.asarray(variables.view(np.complex64) * self._reach)

    def adjoint(self, gradient: Complexes) -> Singles:
        return (gradient * self._reach).view(np.float32)


class Round:
    """The loss near one sound, through the cheap model, made exact at that sound by an offset."""

    def __init__(
        self,
        model: Subbands,
        loss: TextureLoss,
        spectrum: Complexes,
        exact_envelopes: Floats,
        exact_variances: Floats,
    ) -> None:
        self._model, self._loss, self._spectrum = model, loss, spectrum
        padded = np.pad(exact_envelopes, ((0, 0), (_SMOOTHING_FRAMES // 2,) * 2), mode="edge")
        smooth = sliding_window_view(padded, _SMOOTHING_FRAMES, axis=1).mean(axis=2)
        self._level = np.maximum(smooth, 0.05 * smooth.mean(axis=1, keepdims=True))
        self._floor = model.held(_SOFTENING * self._level ** (2 / COMPRESSION) + 1e-30)
        self._subbands = model.split(spectrum)
        rough = model.envelopes(self._subbands, self._floor)[0]
        self._offset = (exact_envelopes - rough).astype(np.float32)
        self._variance_ratios = exact_variances / model.variances(spectrum)  # ramps take some away

    def run(
        self,
        kind: type[GainCorrection | AddedCorrection],
        scales: Scales,
        damping: Singles,
        goal_db: float,
    ) -> tuple[Complexes, int]:
        """The corrected spectrum, and the evaluations spent. `damping` scales each bin's change."""
        correction: Correction = kind(self._model, self._subbands, self._level, scales)

        def corrected(variables: Singles) -> Complexes:
            change = self._model.merge(correction.subbands(variables)) * damping
            change[[0, -1]] = 0
            return self._spectrum + change

        def objective(variables: Singles) -> tuple[float, Singles]:
            gradient = self.gradient(corrected(variables)) * damping
            by_subbands = self._model.split(gradient, adjoint_of_merge=True)
            return self._loss.value, correction.adjoint(by_subbands)

        start = np.zeros(correction.size, dtype=np.float32)
        best, spent = minimise(objective, start, _EVALUATIONS, lambda: self._loss.reached(goal_db))
        return corrected(best), spent

    def gradient(self, spectrum: Complexes) -> Complexes:
        """Evaluate the loss of a spectrum once it is scaled to the model's level."""
        model = self._model
        variances = model.variances(spectrum) * self._variance_ratios
        total = variances.sum() + abs(spectrum[0]) ** 2
        power_gain = RMS**2 / total
        envelope_gain = np.float32(power_gain ** (COMPRESSION / 2))
        subbands = model.split(spectrum)
        envelopes, slopes = model.envelopes(subbands, self._floor)
        envelopes = (envelopes + self._offset) * envelope_gain

        by_envelopes = self._loss.of_envelopes(envelopes)
        by_variances = self._loss.compare("subband_var", variances * power_gain) * power_gain
        by_log_gain = COMPRESSION / 2 * np.vdot(by_envelopes, envelopes) + by_variances @ variances
        by_subbands = model.envelopes_adjoint(by_envelopes * envelope_gain, subbands, slopes)
        gradient = model.merge(by_subbands, adjoint_of_split=True)
        gradient += spectrum * model.across_bins(
            (by_variances - by_log_gain / total) * self._variance_ratios
        )
        gradient[[0, -1]] = 0
        return gradient
