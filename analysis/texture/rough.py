"""Envelopes for work that needs no more than two digits: convergence curves and the disguise.

The model compresses each band at the audio rate. Here that is done at twice the band's own
width and in single precision, which is several times as fast.
"""

from functools import lru_cache

import numpy as np
from scipy import fft

from analysis.texture.envelopes import rms
from analysis.texture.filters import BANDS, FRAME, RMS, Floats, Singles
from analysis.texture.statistics import Texture, texture_of
from analysis.texture.synthesis.subbands import Subbands

_LEAST_HOP = 4  # With 2, the skew of a narrow band of noise is off by several per cent.
_subbands = lru_cache(maxsize=16)(Subbands)


def rough_envelopes(sound: Floats | Singles) -> Singles:
    """The (32, frames) envelopes of a 20 kHz sound, at its own level."""
    model = _subbands(sound.size // FRAME, _LEAST_HOP)
    analytic = fft.rfft(sound.astype(np.float32, copy=False), norm="forward")
    analytic[1:-1] *= 2
    return model.envelopes(model.split(analytic), np.zeros(model.size, np.float32))[0].clip(0)


def rough_texture(sound: Floats) -> Texture:
    """The flat-window texture of a sound that `to_model_rate` gave, without `subband_var`."""
    envelopes = rough_envelopes(sound * (RMS / rms(sound)))
    return texture_of(envelopes, np.full(BANDS, np.nan), "flat", rough=True)
