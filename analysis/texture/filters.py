"""The filter banks and windows of McDermott & Simoncelli's (2011) texture model."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Window = Literal["tapered", "flat"]

RATE_HZ = 20_000
ENVELOPE_RATE_HZ = 400
FRAME = RATE_HZ // ENVELOPE_RATE_HZ  # audio samples in one envelope sample
BANDS = 32
RMS = 0.01
COMPRESSION = 0.3
LOWPASS_REACH = 10  # envelope samples that the envelope low-pass spans on each side
SHORTEST_TAPERED_FRAMES = ENVELOPE_RATE_HZ // 2

_ERB_CORNER_HZ = 24.7 * 9.265
_ERB_GRID = np.linspace(np.log1p(20 / _ERB_CORNER_HZ), np.log1p(10_000 / _ERB_CORNER_HZ), BANDS)
MODULATION_CENTRES_HZ = np.geomspace(0.5, 200, 20)
OCTAVE_CENTRES_HZ = 1.5625 * 2.0 ** np.arange(7)


class Band(NamedTuple):
    """One filter, as its gains on the only DFT bins where it is not zero."""

    bins: slice
    gain: Floats


def cochlear_bands(length: int) -> list[Band]:
    """The 32 half-cosine ERB filters on the real DFT of `length` samples."""
    frequency_hz = np.arange(length // 2 + 1) * (RATE_HZ / length)
    position = (np.log1p(frequency_hz / _ERB_CORNER_HZ) - _ERB_GRID[0]) / np.diff(_ERB_GRID)[0]
    position = position.clip(0, BANDS - 1)
    edges = np.searchsorted(position, np.arange(-1, BANDS + 1))
    spans = [slice(int(edges[k]), int(edges[k + 2])) for k in range(BANDS)]
    return [Band(bins, np.cos(np.pi / 2 * (position[bins] - k))) for k, bins in enumerate(spans)]


def one_sided_weights(length: int) -> Floats:
    """How often each bin of an even-length real DFT stands in the full DFT."""
    weights = np.full(length // 2 + 1, 2.0)
    weights[[0, -1]] = 1.0
    return weights


def _modulation_frequencies_hz(frames: int) -> Floats:
    return np.arange(frames // 2 + 1, dtype=np.float64) * ENVELOPE_RATE_HZ / frames


def modulation_bank(frames: int) -> Floats:
    """The 20 constant-Q filters of P, as (filter, bin). A row is zero if it holds no bin."""
    frequency_hz = _modulation_frequencies_hz(frames)
    offset = frequency_hz / MODULATION_CENTRES_HZ[:, None] - 1
    bank = np.cos(np.pi * offset, where=np.abs(offset) < 0.5, out=np.zeros_like(offset))
    middle = (frequency_hz >= MODULATION_CENTRES_HZ[3]) & (
        frequency_hz <= MODULATION_CENTRES_HZ[16]
    )
    bank /= np.sqrt((bank[:, middle] ** 2).sum(axis=0).mean())
    return bank


def octave_bands(frames: int) -> list[Band]:
    """The 7 octave filters of C1 and C2. The slow ones hold no bin in a short sound."""
    frequency_hz = _modulation_frequencies_hz(frames)
    bands = []
    for centre_hz in OCTAVE_CENTRES_HZ:
        start = int(np.searchsorted(frequency_hz, centre_hz / 2, side="right"))
        bins = slice(start, int(np.searchsorted(frequency_hz, centre_hz * 2)))
        bands.append(Band(bins, np.cos(np.pi / 2 * np.log2(frequency_hz[bins] / centre_hz))))
    return bands


def lowpass_taps(time_frames: Floats) -> Floats:
    """The envelope low-pass (a Kaiser-windowed sinc) at the given times, scaled to sum to 1."""
    inside = 1 - (time_frames / LOWPASS_REACH) ** 2
    taps = np.sinc(time_frames) * np.i0(5 * np.sqrt(inside.clip(0))) * (inside >= 0)
    return np.asarray(taps / taps.sum())


def window_weights(frames: int, window: Window) -> Floats:
    """The measurement window, scaled to sum to 1."""
    if window == "flat":
        return np.full(frames, 1 / frames)
    seconds = (frames + ENVELOPE_RATE_HZ // 2) // ENVELOPE_RATE_HZ
    ramp = frames // (seconds + 1)
    rise = (1 - np.cos(np.pi * np.arange(1, ramp + 1) / ramp)) / 2
    weights = np.zeros(frames)
    weights[: (seconds + 1) * ramp] = np.concatenate(
        [rise, np.ones((seconds - 1) * ramp), 1 - rise]
    )
    weights /= weights.sum()
    return weights
