"""The last stage of a synthesis: one round of L-BFGS on a correction to the sound.

Spectra here are analytic (positive bins doubled), and their DC and Nyquist bins stay fixed.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from analysis.texture.filters import COMPRESSION, RMS, Floats, Singles
from analysis.texture.kernels import Complexes
from analysis.texture.synthesis.lbfgs import minimise
from analysis.texture.synthesis.loss import TextureLoss
from analysis.texture.synthesis.subbands import Subbands

_EVALUATIONS = 40
_SOFTENING = 0.01  # share of the local power that rounds off the cusp of |a| ** 0.3 at zero
_SMOOTHING_FRAMES = 5
_NEIGHBOUR_RATIO = 6.0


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
        rough = model.envelopes(model.split(spectrum), self._floor)[0]
        self._offset = (exact_envelopes - rough).astype(np.float32)
        self._variance_ratios = exact_variances / model.variances(spectrum)  # ramps take some away

    def run(self, spread: Floats, damping: Singles, goal_db: float) -> tuple[Complexes, int]:
        """The corrected spectrum, and the evaluations spent. `damping` scales each bin's change.

        The variables are a signal to add to each subband, scaled so that each moves its envelope
        by about the same share of that envelope's `spread`.
        """
        model = self._model
        reach = self._level ** (1 / COMPRESSION - 1) * spread
        # Bands overlap, so a loud one must not shake a quiet neighbour.
        padded = _NEIGHBOUR_RATIO * np.pad(reach, ((1, 1), (0, 0)), mode="edge")
        reach = np.minimum(reach, np.minimum(padded[2:], padded[:-2]))
        scales = model.held(reach * np.sqrt(model.hops)[:, None] / COMPRESSION).repeat(2)

        def corrected(variables: Singles) -> Complexes:
            change = model.merge((variables * scales).view(np.complex64)) * damping
            change[[0, -1]] = 0
            return self._spectrum + change

        def objective(variables: Singles) -> tuple[float, Singles]:
            gradient = self.gradient(corrected(variables)) * damping
            by_variables = model.split(gradient, adjoint_of_merge=True).view(np.float32)
            by_variables *= scales
            return self._loss.value, by_variables

        start = np.zeros(scales.size, dtype=np.float32)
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
