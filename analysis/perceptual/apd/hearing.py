"""The default trunk: a fixed model of hearing, which learns nothing.

Each band's power is first turned into loudness. Six tables then describe the sound:

1. The loudness of each band, against time since the onset. Time is counted in octaves, from 20 ms
   to 2.6 s, so an attack counts as much as all that follows it, and the order of events matters.
2. The depth of the spectrum's ripples, against the same time. Ripples are measured in eight
   regions, and in octaves of their density, so harmonics differ from noise whatever the pitch.
3. How strongly each of 32 channels is modulated, at rates from 1 to 64 Hz. This is rhythm.
4. How strongly ripples of each density are modulated at those rates, wherever they lie (compare
   Chi, Ru & Shamma 2005).
5. How much the channels rise, and how much they fall, within spans from 10 to 160 ms. Modulation
   is the same for a sound that is played backwards, and this is not.
6. The share of all loudness that lies below each channel. This is brightness, and it goes on
   changing when two whistles are too far apart to have a band in common.

Each table is scaled to a fixed size. Most of what a plain note gives is then subtracted, so that
the angle between two sounds is about what sets them apart from it, and not about what all sounds
have in common.

Regions, channels and ripples are shares of the model's band on its own scale, so one design serves
any species. Times are in seconds. The constants are round numbers. They were picked from a wide
plateau of scores on people's ratings and on finch syllables, and none was fitted.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn
from torch.nn import functional

from analysis.perceptual.scales import edges_hz
from analysis.perceptual.settings import SpectrogramSettings

_LOUDNESS_EXPONENT = 0.2  # of power
_MODULATION_EXPONENT = 0.25  # of energy
_ONSET_DB = 20  # A sound has begun once it has come this near to its peak.
_FIRST_TIME_S, _TIMES = 0.02, 8
_SLOWEST_HZ, _RATES = 1, 7
_LONGEST_LAG_S = 4
_SPANS_S = (0.01, 0.02, 0.04, 0.08, 0.16)
_REGIONS, _CHANNELS = 8, 32
# The last three tables are sums over frequency, and so differ less from sound to sound.
_TABLE_SIZES = (1, 1, 1, 4, 4, 2)
_PLAIN_SHARE, _PLAIN_PEAK_S, _PLAIN_RIPPLE_DB = 0.8, 0.1, 20
_FAINT = 1e-6  # of a whole. Roots are taken from here, since they are infinitely steep at zero.


class Tables(NamedTuple):
    """Each begins with an axis of sounds. The first three go on with an axis of frequency."""

    loudness: Tensor  # bands, times
    ripples: Tensor  # regions, densities, times
    rhythm: Tensor  # channels, rates
    moving_ripples: Tensor  # densities, rates
    changes: Tensor  # rises or falls, spans
    brightness: Tensor  # channels


class HearingTrunk(nn.Module):
    """Map spectrograms (batch, bands, frames), with silence at 0, to (batch, width) features.

    `shapes` are those of the tables that lie one after another in the features.
    """

    tilt: Tensor
    channels: Tensor
    ripple_filters: Tensor
    densities: Tensor
    rate_filters: Tensor
    plain: Tensor

    def __init__(self, settings: SpectrogramSettings) -> None:
        super().__init__()
        self.range_db, self.frame_s = settings.range_db, settings.hop / settings.rate
        edges, bands = edges_hz(settings), settings.bands
        widths_hz, channels = edges[2:] - edges[:-2], min(_CHANNELS, bands)
        ripple_filters = _ripple_filters(bands)
        octaves = np.log2(1 + np.arange(ripple_filters.shape[2]))
        densities = math.ceil(octaves[-1]) + 1
        for name, values in {
            # One factor turns power per Hz into power per band. The other lifts the high bands,
            # in which most sounds are weak, as the pre-emphasis of speech analysis does.
            "tilt": np.square(widths_hz / widths_hz.min())[:, None],
            "channels": _shared_out(np.linspace(0, channels - 1, bands), channels).T,
            "ripple_filters": ripple_filters,
            "densities": _shared_out(octaves * (densities - 1) / octaves[-1], densities).T,
            "rate_filters": _rate_filters(self.frame_s),
        }.items():
            self.register_buffer(name, torch.as_tensor(values).float(), persistent=False)
        plain = self.tables(self._plain_note())
        self.shapes = [tuple(table.shape[1:]) for table in plain]
        # The note must favour no frequency, so its tables are levelled.
        level = [table.mean(dim=1, keepdim=True).expand_as(table) for table in plain[:3]]
        self.register_buffer("plain", _joined([*level, *plain[3:]]), persistent=False)
        self.width = self.plain.shape[1] + 1

    def forward(self, spectrograms: Tensor) -> Tensor:
        # What a shift in frequency has moved above the top band is not heard.
        tables = self.tables(spectrograms[:, : len(self.tilt)])
        directions = functional.normalize(_joined(tables) - _PLAIN_SHARE * self.plain)
        # A feature that all sounds share keeps the cosine distance from 0 to 1.
        return functional.pad(directions, (0, 1), value=1)

    def tables(self, spectrograms: Tensor) -> Tables:
        """None is longer than 1, and silence gives zeros."""
        power = (spectrograms * (self.range_db / 10 * math.log(10))).expm1() * self.tilt
        power = power / power.amax(dim=(1, 2), keepdim=True).clamp(min=_FAINT)
        loudness = _root(power, _LOUDNESS_EXPONENT, 10 ** (-self.range_db / 10))
        channels, times = self.channels @ loudness, self._times(power.sum(dim=1))
        # The axes are sounds, cosine or sine, regions, ripples and frames.
        ripples = self.ripple_filters.flatten(0, 2) @ loudness
        ripples = ripples.view(len(ripples), *self.ripple_filters.shape[:3], -1)
        depths = _root(self.densities @ ripples.square().sum(dim=1), 0.5)
        ripple_spectra = self.densities @ _modulation_spectra(ripples).sum(dim=(1, 2))
        tables = (
            loudness @ times,
            depths @ times[:, None],
            self._by_rate(_modulation_spectra(channels)),
            self._by_rate(ripple_spectra),
            self._changes(channels),
        )
        below = channels.sum(dim=2).cumsum(dim=1)
        brightness = below / below[:, -1:].clamp(min=_FAINT) / math.sqrt(below.shape[1])
        scaled = [functional.normalize(each.flatten(1)).view_as(each) for each in tables]
        return Tables._make([*scaled, brightness])

    def _times(self, power: Tensor) -> Tensor:
        """What each frame adds to each time, (batch, frames, times). Before the onset, nothing."""
        onset = power.amax(dim=1, keepdim=True).clamp(min=_FAINT) * 10 ** (-_ONSET_DB / 10)
        ticks_s = (power.cummax(dim=1).values / onset).clamp(max=1).square() * self.frame_s
        time_s = _FIRST_TIME_S + ticks_s.cumsum(dim=1) - ticks_s / 2
        shares = _shared_out((time_s / _FIRST_TIME_S).log2(), _TIMES)
        return shares * (ticks_s / time_s)[..., None]

    def _by_rate(self, spectra: Tensor) -> Tensor:
        """Through the autocorrelation, so that silence around a sound changes nothing."""
        lags = min(spectra.shape[-1] - 1, len(self.rate_filters))
        correlations = torch.fft.irfft(spectra.double())[..., :lags]
        return _compressed((correlations @ self.rate_filters[:lags].double()).float().clamp(min=0))

    def _changes(self, channels: Tensor) -> Tensor:
        energies = []
        for span_s in _SPANS_S:
            frames = max(1, round(span_s / self.frame_s))
            change = functional.pad(channels, (0, frames)) - functional.pad(channels, (frames, 0))
            energies.append(torch.stack([change, -change], 1).relu().square().sum(dim=(2, 3)))
        return _compressed(torch.stack(energies, dim=2))

    def _plain_note(self) -> Tensor:
        """It swells and dies away. Its spectrum is level, but for ripples of every density."""
        bands, step = len(self.tilt), self.frame_s / _PLAIN_PEAK_S
        ripples = (math.pi / 4 * (torch.arange(bands) + 0.5).square() / bands).sin()
        time = (torch.arange(math.ceil(10 / step)) + 0.5) * step
        spectrum_db = _PLAIN_RIPPLE_DB * ripples[:, None] - 10 * self.tilt.log10()
        level_db = spectrum_db + 20 * (time.log() - time) / math.log(10)
        return (1 + (level_db - level_db.max()) / self.range_db).clamp(min=0)[None]


def _joined(tables: Sequence[Tensor]) -> Tensor:
    pairs = zip(tables, _TABLE_SIZES, strict=True)
    return torch.cat([size * table.flatten(1) for table, size in pairs], dim=1)


def _root(values: Tensor, exponent: float, faint: float = _FAINT) -> Tensor:
    """A power law that is exactly 0 at 0, and has a slope there."""
    return (exponent * (values / faint).log1p()).expm1() * math.pow(faint, exponent)


def _compressed(energies: Tensor) -> Tensor:
    whole = energies.sum(dim=(1, 2), keepdim=True).clamp(min=_FAINT)
    return _root(energies / whole, _MODULATION_EXPONENT)


def _modulation_spectra(rows: Tensor) -> Tensor:
    """Power spectra along the frames, with enough silence added that no lag wraps round."""
    unit = 1 << max(rows.shape[-1].bit_length() - 3, 0)  # Lengths with small factors are quick.
    spectra = torch.fft.rfft(rows, 2 * unit * math.ceil(rows.shape[-1] / unit))
    power: Tensor = spectra.real.square() + spectra.imag.square()
    return power


def _shared_out(places: Tensor | ArrayLike, count: int) -> Tensor:
    """Split each place between the two nearest of 0, 1 ... count - 1, along a new last axis."""
    inside = torch.as_tensor(places).clamp(0, count - 1)
    return (1 - (inside[..., None] - torch.arange(count, device=inside.device)).abs()).clamp(min=0)


def _ripple_filters(bands: int) -> NDArray[np.float64]:
    """A Fourier transform under each region's window: (cosine or sine, regions, ripples, bands)."""
    places = (np.arange(bands) + 0.5) / bands * _REGIONS
    from_centres = places - (np.arange(_REGIONS) + 0.5)[:, None]
    windows = np.cos(np.pi / 2 * from_centres.clip(-1, 1)) ** 2
    phases = np.pi * np.arange(bands // _REGIONS)[:, None] * places
    return np.asarray(windows[:, None] * np.array([np.cos(phases), np.sin(phases)])[:, None])


def _rate_filters(frame_s: float) -> NDArray[np.float64]:
    """The weights (lags, rates) that turn an autocorrelation into energy in octaves of rate."""
    lags = math.ceil(_LONGEST_LAG_S / frame_s)
    octaves = np.log2(np.fft.rfftfreq(2 * lags, frame_s).clip(_SLOWEST_HZ) / _SLOWEST_HZ)
    gains = np.sin(np.pi / 2 * _shared_out(octaves, _RATES).numpy()) ** 2
    weights = np.fft.irfft(gains, axis=0)[:lags]
    weights[1:] *= 2  # for the negative lags
    return weights
