"""Spectrograms on a perceptual scale. They are made in torch, so gradients reach the waveform."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator
from torch import Tensor

from analysis.perceptual.scales import Scale
from oscine.audio import resample
from oscine.errors import OscineError
from oscine.settings import Settings
from oscine.spectrogram import triangle_filters

Image = NDArray[np.float32]

MAX_SOUND_S = 120
_SILENT_POWER = 1e-20  # far below the last bit of a 24-bit file


class SpectrogramSettings(Settings):
    """How sound becomes an image. The defaults give the 186 Star bands of Chen (2022)."""

    rate: int = Field(default=48_000, ge=1000, le=500_000)
    fft_size: int = Field(default=2048, ge=16, le=16_384)
    hop: int = Field(default=256, ge=8)
    low_hz: float = Field(default=850, ge=0)
    high_hz: float = 10_000
    bands: int = Field(default=186, ge=16, le=1024)
    scale: Scale = Scale()
    range_db: float = Field(default=60, gt=0, le=120)
    normalise: Literal["clip", "frame"] = "clip"

    @model_validator(mode="after")
    def _check_frequencies(self) -> Self:
        if not self.low_hz < self.high_hz <= self.rate / 2:
            raise ValueError(
                f"bands from {self.low_hz:g} to {self.high_hz:g} Hz must rise, and end by half "
                f"the rate ({self.rate / 2:g} Hz) or the top filters hold no bin"
            )
        if self.hop > self.fft_size:
            raise ValueError("hop is longer than fft_size, so sound would be skipped")
        return self

    def edges_hz(self) -> NDArray[np.float64]:
        """The centres of the bands, with one more edge below and one above."""
        low, high = self.scale.from_hz([self.low_hz, self.high_hz])
        return self.scale.to_hz(np.linspace(low, high, self.bands + 2))


DEFAULT_SPECTROGRAM = SpectrogramSettings()
SPECTROGRAM_PRESETS = {
    "star186": DEFAULT_SPECTROGRAM,
    "star291": SpectrogramSettings(rate=44_100, low_hz=0, high_hz=22_050, bands=291),
}


@dataclass(frozen=True)
class Spectrogram:
    """`values` is (bands, frames), from 0 (silence) to 1 (the loudest point)."""

    values: Image
    settings: SpectrogramSettings


@lru_cache(maxsize=8)
def filter_bank(settings: SpectrogramSettings = DEFAULT_SPECTROGRAM) -> Image:
    """Triangles of equal area, (bands, FFT bins). A filter that holds no bin is refused."""
    return triangle_filters(settings.edges_hz(), rate=settings.rate, fft_size=settings.fft_size)


def spectrogram(
    samples: ArrayLike, rate: int, settings: SpectrogramSettings = DEFAULT_SPECTROGRAM
) -> Spectrogram:
    """The spectrogram of one channel of sound, resampled to the settings' rate first."""
    return Spectrogram(to_levels(sound_power(samples, rate, settings), settings).numpy(), settings)


def sound_power(samples: ArrayLike, rate: int, settings: SpectrogramSettings) -> Tensor:
    """Check and resample a sound, and give its power (bands, frames)."""
    sound = np.array(samples, dtype=np.float32)
    if sound.ndim != 1 or not sound.size or not np.isfinite(sound).all():
        raise OscineError(
            f"A sound must be one channel of finite samples, at least one; got shape {sound.shape}."
        )
    if rate < 2 * settings.high_hz:
        raise OscineError(
            f"A sound at {rate} Hz holds nothing above {rate / 2:g} Hz, but the bands reach "
            f"{settings.high_hz:g} Hz. Use recordings at a higher rate, or lower `high_hz`."
        )
    if len(sound) > MAX_SOUND_S * rate:
        raise OscineError(f"A sound lasts over the limit of {MAX_SOUND_S} s. Cut it into clips.")
    return band_power(torch.from_numpy(resample(sound, rate, settings.rate)), settings)


def band_power(sounds: Tensor, settings: SpectrogramSettings) -> Tensor:
    """Power (..., bands, frames) of waveforms (..., samples) at the settings' rate."""
    filters = torch.from_numpy(_used_filters(settings)).to(sounds)
    used = filters.shape[1]
    window = torch.hann_window(settings.fft_size).to(sounds)
    padded = torch.nn.functional.pad(sounds, (settings.fft_size // 2, (settings.fft_size + 1) // 2))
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
