"""From a waveform to the 32 compressed cochlear envelopes.

The model compresses each band's magnitude at the full audio rate, but a band is narrow. So each
is inverse-transformed on a coarse grid in double precision, and brought to the audio rate by a
short Kaiser-Bessel kernel whose droop was divided out beforehand (as in a non-uniform FFT).
Rounding errors then scale with the local level, and even digital silence is measured well.
"""

from functools import cache, lru_cache
from math import gcd
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from analysis.band import Band as BandHz
from analysis.band import refuse_outside
from analysis.texture import kernels
from analysis.texture.filters import (
    BANDS,
    COMPRESSION,
    FRAME,
    LOWPASS_REACH,
    RATE_HZ,
    RMS,
    Band,
    Floats,
    Singles,
    cochlear_bands,
    lowpass_taps,
    one_sided_weights,
)
from oscine.errors import OscineError

Spectrum = NDArray[np.complex128]

SHORTEST_S = 0.02  # below this some cochlear bands hold no DFT bin
LONGEST_S = 600.0
_HEARD = BandHz(20, RATE_HZ / 2)
_REMEDY = (
    "Slow all the sounds by one factor, by saving the same samples at a lower rate. "
    "If the sound up there is not the animal's, filter it out."
)

_HOPS = (1, 2, 3, 4, 6, 9, 12)  # coarse samples in a frame; few, so that bands share FFTs
_OVERSAMPLING = 1.6
_KERNEL_WIDTH = 8
_KERNEL_SHAPE = np.pi * _KERNEL_WIDTH * (1 - 0.5 / _OVERSAMPLING) * 0.98
_STEADY_RATIO = 0.8  # of an envelope's least to its greatest value
_SHORT_FRAMES = 100

_LAGS = np.arange(-LOWPASS_REACH, LOWPASS_REACH + 1)
_LOWPASS = lowpass_taps(np.arange(FRAME) / FRAME - _LAGS[:, None])
_SINGLE_LOWPASS = _LOWPASS.astype(np.float32)


def to_model_rate(samples: ArrayLike, rate: float) -> Floats:
    """Check a mono sound, resample it to 20 kHz and cut it to a multiple of 100 samples."""
    sound = np.asarray(samples, dtype=np.float64)
    _check(sound, rate)
    if rate > RATE_HZ:
        refuse_outside(sound, rate, _HEARD, what="a texture", remedy=_REMEDY)
    if rate != RATE_HZ:
        sound = resample(sound, int(rate))
    if sound.size % 2:
        sound = np.append(sound, 0.0)
    sound = sound[: sound.size - sound.size % (2 * FRAME)]
    if not sound.any():
        raise OscineError("The sound is silent, so it has no texture. Leave it out.")
    return sound


def _check(sound: Floats, rate: float) -> None:
    if sound.ndim != 1:
        raise OscineError(
            f"A texture needs one channel, but the samples have shape {sound.shape}. "
            "Pick one, for example samples[:, 0]."
        )
    if not rate > 0 or rate % 1:
        raise OscineError(f"The sample rate must be a positive whole number of Hz, not {rate}.")
    if not SHORTEST_S <= sound.size / rate <= LONGEST_S:
        raise OscineError(
            f"The sound lasts {sound.size / rate:.3f} s, but a texture needs {SHORTEST_S} to "
            f"{LONGEST_S:.0f} s. `oscine analysis segment` cuts recordings into bouts."
        )
    if not np.isfinite(sound).all():
        raise OscineError("The sound holds NaN or infinite samples. Repair it or leave it out.")
    if sound.min() == sound.max():
        raise OscineError("The sound is silent, so it has no texture. Leave it out.")


@lru_cache(maxsize=8)
def resampling_taps(rate: int) -> tuple[int, int, Floats]:
    """The up and down factors and the filter of the model's resampler, with unit gain at DC."""
    up, down = RATE_HZ // gcd(RATE_HZ, rate), rate // gcd(RATE_HZ, rate)
    reach = 10 * max(up, down)
    return up, down, lowpass_taps(np.arange(-reach, reach + 1) / max(up, down))


def resample(sound: Floats, rate: int) -> Floats:
    """Equal to `scipy.signal.resample_poly` to 20 kHz, which is slower to import and to run."""
    up, down, taps = resampling_taps(rate)
    width = -(-taps.size // up)
    padded_taps = np.append(taps * up, np.zeros(width * up - taps.size))
    phases = np.ascontiguousarray(padded_taps.reshape(width, up).T[:, ::-1])
    out = np.empty(-(-sound.size * up // down))
    kernels.polyphase(np.pad(sound, (width - 1, width)), phases, down, taps.size // 2, out)
    return out


def rms(sound: Floats) -> float:
    return float(np.sqrt(np.einsum("i,i", sound, sound) / sound.size))


def model_spectrum(sound: Floats) -> Spectrum:
    """The real DFT, divided by its length, of a 20 kHz sound scaled to the model's level."""
    return np.asarray(fft.rfft(sound * (RMS / rms(sound)), norm="forward"))


class _Cochlea(NamedTuple):
    bands: list[Band]
    hops: list[int]
    coarse_gains: list[Floats]  # analytic filter, divided by the kernel's transform
    variance_weights: Floats


@lru_cache(maxsize=2)
def _cochlea(length: int) -> _Cochlea:
    bands, weights = cochlear_bands(length), one_sided_weights(length)
    frames = length // FRAME
    hops, gains = [], []
    for bins, gain in bands:
        hops.append(next(hop for hop in _HOPS if hop * frames >= _OVERSAMPLING * (gain.size + 1)))
        cycles = (np.arange(gain.size) - gain.size // 2) / (hops[-1] * frames)
        root = np.sqrt(_KERNEL_SHAPE**2 - (np.pi * _KERNEL_WIDTH * cycles) ** 2)
        gains.append(gain * weights[bins] * root * np.exp(_KERNEL_SHAPE - root))
    weights[0] = 0
    return _Cochlea(bands, hops, gains, weights * (length / (length - 1)))


@cache
def _interpolator(hop: int) -> Singles:
    """The matrix from the coarse samples around a frame to its 50 audio-rate samples."""
    taps = np.arange(hop + _KERNEL_WIDTH - 1) - (_KERNEL_WIDTH // 2 - 1)
    inside = 1 - ((np.arange(FRAME)[:, None] * hop / FRAME - taps) / (_KERNEL_WIDTH / 2)) ** 2
    kernel = np.i0(_KERNEL_SHAPE * np.sqrt(inside.clip(0))) - 1
    return np.asarray(kernel * (2 * np.exp(-_KERNEL_SHAPE) / _KERNEL_WIDTH), dtype=np.float32)


def subband_variances(spectrum: Spectrum) -> Floats:
    """The variance of each cochlear band's waveform."""
    cochlea = _cochlea(2 * (spectrum.size - 1))
    power = (spectrum.real**2 + spectrum.imag**2) * cochlea.variance_weights
    return np.array([kernels.filtered_power(power[bins], gain) for bins, gain in cochlea.bands])


def _coarse_subbands(
    spectrum: Spectrum, cochlea: _Cochlea, members: list[int], size: int
) -> Spectrum:
    """The analytic signals of some bands, moved down to 0 Hz, at `size` samples each."""
    rows = np.zeros((len(members), size), dtype=np.complex128)
    for row, k in zip(rows, members, strict=True):
        kernels.centre_bins(spectrum[cochlea.bands[k].bins], cochlea.coarse_gains[k], row)
    return np.asarray(fft.ifft(rows, norm="forward", overwrite_x=True))


def cochlear_envelopes(spectrum: Spectrum) -> Floats:
    """The (32, frames) envelopes at 400 Hz of the sound with this `model_spectrum`."""
    frames = 2 * (spectrum.size - 1) // FRAME
    cochlea, padded = _cochlea(frames * FRAME), np.zeros((BANDS, frames + 2 * LOWPASS_REACH))
    for hop in set(cochlea.hops):
        members = [k for k in range(BANDS) if cochlea.hops[k] == hop]
        subbands = _coarse_subbands(spectrum, cochlea, members, hop * frames)
        for k, subband in zip(members, subbands, strict=True):
            kernels.add_envelope(subband, hop, _interpolator(hop), _SINGLE_LOWPASS, padded[k])
    envelopes = padded[:, LOWPASS_REACH:-LOWPASS_REACH]
    inner = envelopes[:, frames // 8 : -frames // 8]
    steady = inner.min(axis=1) > _STEADY_RATIO * inner.max(axis=1)
    # In a short sound the dip at each end gives every band variance enough.
    for k in np.flatnonzero(steady & (frames > _SHORT_FRAMES)).tolist():
        envelopes[k] = _steady_envelope(spectrum, cochlea.bands[k])
    return envelopes.clip(0)


def _steady_envelope(spectrum: Spectrum, band: Band) -> Floats:
    """In double precision: a tone or a DC offset varies so little that rounding shifts kurtosis."""
    length = 2 * (spectrum.size - 1)
    analytic = spectrum[band.bins] * band.gain * one_sided_weights(length)[band.bins]
    compressed = np.abs(fft.ifft(analytic, length, norm="forward")) ** COMPRESSION
    padded = np.zeros(length // FRAME + 2 * LOWPASS_REACH)
    for lag, row in enumerate(_LOWPASS @ compressed.reshape(-1, FRAME).T):
        padded[lag : lag + row.size] += row
    return padded[LOWPASS_REACH:-LOWPASS_REACH]
