"""The cut that identifiers of format 1 learnt from, and so must be given: by level alone."""

import numpy as np

from analysis.identity.arrays import Floats
from analysis.identity.settings import CallSettings

_SMOOTHING_S = 0.005
_MAX_GAP_S = 0.1  # Sounds closer than this are parts of one call.
_NOISE_BLOCK_S = 0.01
_STEADY_RATIO = 2.5  # Of power, among the three blocks at the end of a clip.
_ALIKE_RATIO = 1.5
_ABOVE_NOISE_RATIO = 3


def cut_by_level(clip: Floats, rate: int, settings: CallSettings) -> tuple[int, int]:
    """Where the level in the band crosses `cut_db` below its peak, or leaves the noise."""
    power = _in_band(clip, rate, settings) ** 2
    width = round(_SMOOTHING_S * rate)
    sums = np.cumsum(np.pad(power, (width // 2 + 1, width - width // 2 - 1)))
    level = (sums[width:] - sums[:-width]) / width
    threshold = level.max() * 10 ** (-settings.cut_db / 10)
    loud = np.flatnonzero(level >= max(threshold, _noise_threshold(power, rate, level.max())))
    sounds = np.split(loud, np.flatnonzero(np.diff(loud) > _MAX_GAP_S * rate) + 1)
    strongest = max(sounds, key=lambda sound: power[sound].sum())
    return int(strongest[0]), int(strongest[-1]) + 1


def _in_band(clip: Floats, rate: int, settings: CallSettings) -> Floats:
    """The clip without rumble and hiss, by a filter that does not delay the onset."""
    low_hz, high_hz = settings.band_hz(rate)
    centred = clip - clip.mean(dtype=np.float64)
    # An odd mirror image continues rumble smoothly, so the clip's edges do not ring.
    margin = min(round(4 * rate / low_hz), len(clip) - 1)
    padded = np.pad(centred, margin, mode="reflect", reflect_type="odd")
    size = 1 << len(padded).bit_length()
    hz = np.fft.rfftfreq(size, 1 / rate)
    gains = (1 - 1 / (1 + (hz / low_hz) ** 8)) / (1 + (hz / high_hz) ** 24)
    return np.fft.irfft(np.fft.rfft(padded, size) * gains)[margin : margin + len(clip)]


def _noise_threshold(power: Floats, rate: int, peak: float) -> float:
    """A level just above the noise, if the clip starts or ends steady and well below its peak."""
    block = round(_NOISE_BLOCK_S * rate)
    if len(power) < 6 * block:
        return 0
    ends = np.stack([power[: 3 * block], power[-3 * block :]]).reshape(2, 3, block).mean(axis=2)
    quieter = ends[ends.mean(axis=1).argmin()]
    threshold = float(_ABOVE_NOISE_RATIO * quieter.mean())
    steady = quieter.max() < _STEADY_RATIO * quieter.min()
    # A tightly cut call may itself start flat and soft, but seldom also ends at that very level.
    both_ends = ends.mean(axis=1).max() < _ALIKE_RATIO * quieter.mean()
    return threshold if steady and threshold < peak / (2 if both_ends else 10) else 0
