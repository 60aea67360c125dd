"""Spectrograms on a perceptual scale. They are made in torch, so gradients reach the waveform.

The filters are triangles of equal area on a Hann power spectrogram. Levels run from 0, which is
`range_db` below the clip's peak, to 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from analysis.band import Band, refuse_outside
from analysis.perceptual.scales import edges_hz
from analysis.perceptual.settings import DEFAULT_SPECTROGRAM, SpectrogramSettings
from oscine.audio import Samples, resample
from oscine.errors import OscineError
from oscine.spectrogram import triangle_filters

Image = NDArray[np.float32]

MAX_SOUND_S = 120
_ANOTHER_BAND = (
    "Set `low_hz`, `high_hz` and `rate` under [spectrogram] in a settings file, and make a model "
    "for that band with `oscine analysis apd train`."
)
_SILENT_POWER = 1e-20  # far below the last bit of a 24-bit file


@dataclass(frozen=True)
class Spectrogram:
    """`values` is (bands, frames), from 0 (silence) to 1 (the loudest point)."""

    values: Image
    settings: SpectrogramSettings


@lru_cache(maxsize=8)
def filter_bank(settings: SpectrogramSettings = DEFAULT_SPECTROGRAM) -> Image:
    """Triangles of equal area, (bands, FFT bins). A filter that holds no bin is refused.

    Parameters
    ----------
    settings
        The scale, the range and the size of the FFT.

    Examples
    --------
    >>> filter_bank().shape
    (186, 1025)
    """
    return triangle_filters(edges_hz(settings), rate=settings.rate, fft_size=settings.fft_size)


def spectrogram(
    samples: ArrayLike, rate: int, settings: SpectrogramSettings = DEFAULT_SPECTROGRAM
) -> Spectrogram:
    """The spectrogram of one channel of sound, resampled to the settings' rate first.

    Parameters
    ----------
    samples : array, shape (n,)
        At most 120 s.
    rate
        Samples a second.
    settings
        How the image is made.

    Returns
    -------
    Spectrogram
        Its `values`, of shape (bands, frames), run from 0 (silence) to 1 (the loudest point).

    Examples
    --------
    >>> import numpy as np
    >>> spectrogram(np.sin(np.arange(19_200)), 48_000).values.shape
    (186, 76)
    """
    return Spectrogram(to_levels(sound_power(samples, rate, settings), settings).numpy(), settings)


def spectrogram_in_band(
    samples: ArrayLike, rate: int, settings: SpectrogramSettings
) -> Spectrogram:
    """`spectrogram` for a distance, which would take what little lies in its band for the sound."""
    return spectrogram(sound_in_band(samples, rate, settings), rate, settings)


def sound_in_band(samples: ArrayLike, rate: int, settings: SpectrogramSettings) -> Samples:
    """The samples, once it is sure that a distance with these settings can hear them."""
    sound, band = _checked(samples, rate, settings), Band(settings.low_hz, settings.high_hz)
    refuse_outside(sound, rate, band, what="this distance", remedy=_ANOTHER_BAND)
    return sound


def sound_power(samples: ArrayLike, rate: int, settings: SpectrogramSettings) -> Tensor:
    """Check and resample a sound, and give its power (bands, frames)."""
    sound = _checked(samples, rate, settings)
    if len(sound) > MAX_SOUND_S * rate:
        raise OscineError(f"A sound lasts over the limit of {MAX_SOUND_S} s. Cut it into clips.")
    return band_power(torch.tensor(resample(sound, rate, settings.rate)), settings)


def _checked(samples: ArrayLike, rate: int, settings: SpectrogramSettings) -> Samples:
    sound = np.asarray(samples, dtype=np.float32)
    if sound.ndim != 1 or not sound.size or not np.isfinite(sound).all():
        raise OscineError(
            f"A sound must be one channel of finite samples, at least one; got shape {sound.shape}."
        )
    if rate < 2 * settings.high_hz:
        raise OscineError(
            f"A sound at {rate} Hz holds nothing above {rate / 2:g} Hz, but the bands reach "
            f"{settings.high_hz:g} Hz. Use recordings at a higher rate, or lower `high_hz` under "
            "[spectrogram] in the settings."
        )
    return sound


def band_power(sounds: Tensor, settings: SpectrogramSettings) -> Tensor:
    """Power (..., bands, frames) of waveforms (..., samples) at the settings' rate."""
    filters = torch.from_numpy(_used_filters(settings)).to(sounds)
    used = filters.shape[1]
    window = torch.hann_window(settings.fft_size).to(sounds)
    half = settings.fft_size // 2
    margin = half // settings.hop * settings.hop if settings.margins else 0
    padded = torch.nn.functional.pad(sounds, (half + margin, settings.fft_size - half + margin))
    bins = torch.fft.rfft(padded.unfold(-1, settings.fft_size, settings.hop) * window)[..., :used]
    power: Tensor = bins.real.square() + bins.imag.square()
    return filters @ power.mT


@lru_cache(maxsize=8)
def _used_filters(settings: SpectrogramSettings) -> Image:
    """The filter bank without the bins above its top band."""
    filters = filter_bank(settings)
    return filters[:, : np.flatnonzero(filters.any(axis=0))[-1] + 1].copy()


def to_levels(power: Tensor, settings: SpectrogramSettings) -> Tensor:
    """Decibels below each clip's loudest point, scaled to 0..1. Silence is 0 throughout."""
    level_db = 10 * power.clamp(min=_SILENT_POWER).log10()
    # The reference cannot sink below this, or a silent clip would be its own loudest point.
    quietest_peak_db = 10 * np.log10(_SILENT_POWER) + settings.range_db + 1
    peak_db = level_db.amax(dim=(-2, -1), keepdim=True).clamp(min=quietest_peak_db)
    depth_db = (peak_db - level_db).clamp(max=settings.range_db)
    if settings.normalise == "frame":
        return 1 - depth_db / depth_db.amax(dim=-2, keepdim=True).clamp(min=1e-6)
    return 1 - depth_db / settings.range_db


def stack_images(images: Sequence[Image]) -> Tensor:
    """One tensor (images, bands, frames), with silence after the shorter images."""
    shape = (len(images), len(images[0]), max(image.shape[1] for image in images))
    stack = np.zeros(shape, dtype=np.float32)
    for row, image in zip(stack, images, strict=True):
        row[:, : image.shape[1]] = image
    return torch.from_numpy(stack)
