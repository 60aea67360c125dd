"""The first stage of a synthesis: envelopes alone, with no sound behind them yet."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from analysis.texture.filters import (
    BANDS,
    ENVELOPE_RATE_HZ,
    MODULATION_CENTRES_HZ,
    Floats,
    Singles,
    modulation_bank,
)
from analysis.texture.statistics import Texture
from analysis.texture.synthesis.lbfgs import minimise
from analysis.texture.synthesis.loss import SET_ASIDE, TextureLoss

_FREE_VARIATION = 0.4  # room for slow modulations to stand above those of the noise itself
_LOWEST_SHARE_OF_MEAN = 0.15  # deeper dips cannot be put on a sound
_DIP_PENALTY = 10.0
_HIGHER_ORDER = ("env_skew", "env_kurt", "mod_C2")
_GOOD_ENOUGH_DB = 27.0
# The marginals would be best served by steps that are white in time and across bands (0), and the
# correlations by steps as coloured as the envelopes (a half).
_COLOURING_POWER, _MIXING_POWER = 0.15, 0.2
_LEAST_EIGENVALUE = 0.02


@dataclass(frozen=True)
class Scales:
    """The natural size of a change to each envelope, by band and by modulation frequency.

    They come from the target only where it is imposed, so the classes that are left out do not
    leak into the sound.
    """

    mean: Floats  # (32, 1)
    spread: Floats  # (32, 1)
    colouring: Singles  # (32, modulation bins)
    mixing: Singles  # (32, 32): bands that move together take their steps together

    @classmethod
    def of(cls, target: Texture, noise: Texture, imposed: tuple[str, ...], frames: int) -> Self:
        mean = (target if "env_mean" in imposed else noise).env_mean[:, None]
        spread = mean * (target.env_var[:, None] if "env_var" in imposed else _FREE_VARIATION)
        widths = (modulation_bank(frames) ** 2).sum(axis=1)
        held = widths > 0
        power = (target if "mod_power" in imposed else noise).mod_power[:, held]
        log_hz = np.log(np.arange(frames // 2 + 1).clip(1) * ENVELOPE_RATE_HZ / frames)
        log_centres = np.log(MODULATION_CENTRES_HZ[held])
        log_shape = _COLOURING_POWER * np.log(power / widths[held])
        shape = np.exp([np.interp(log_hz, log_centres, row) for row in log_shape])
        shape *= spread / np.sqrt(np.mean(shape**2, axis=1, keepdims=True))
        values, vectors = np.linalg.eigh(target.env_C if "env_C" in imposed else np.eye(BANDS))
        mixing = (vectors * (values + _LEAST_EIGENVALUE) ** _MIXING_POWER) @ vectors.T
        mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
        return cls(mean, spread, shape.astype(np.float32), mixing.astype(np.float32))

    def colour(self, variables: Singles) -> Singles:
        """From the optimiser's variables to a change of envelopes."""
        return self._filter(self.mixing @ variables.reshape(BANDS, -1))

    def colour_adjoint(self, gradient: Singles) -> Singles:
        return (self.mixing.T @ self._filter(gradient)).ravel()

    def _filter(self, rows: Singles) -> Singles:
        return np.asarray(fft.irfft(fft.rfft(rows) * self.colouring))


def sketch_envelopes(
    loss: TextureLoss, standard: Floats, scales: Scales, evaluations: int
) -> tuple[Singles, int]:
    """Bend standardised envelopes towards the target. Also gives the evaluations spent.

    The second-order classes go first. Skew, kurtosis and C2 have many local minima, which trap
    short sounds if they are imposed from the start.
    """
    start = (scales.mean + scales.spread * standard).astype(np.float32)
    lowest = (_LOWEST_SHARE_OF_MEAN * scales.mean).astype(np.float32)
    stiffness = (_DIP_PENALTY / scales.mean**2 / start.size).astype(np.float32)

    def objective(variables: Singles) -> tuple[float, Singles]:
        envelopes = start + scales.colour(variables)
        dips = np.minimum(envelopes - lowest, 0)
        gradient = loss.of_envelopes(envelopes) + 2 * stiffness * dips
        return loss.value + float(np.vdot(dips, stiffness * dips)), scales.colour_adjoint(gradient)

    variables, total = np.zeros(start.size, dtype=np.float32), 0
    for waiting in (_HIGHER_ORDER, ()):
        loss.emphasis = {name: SET_ASIDE if name in waiting else 1.0 for name in loss.emphasis}
        variables, spent = minimise(
            objective, variables, evaluations, lambda: loss.reached(_GOOD_ENOUGH_DB)
        )
        total += spent
    return np.maximum(start + scales.colour(variables), lowest), total
