"""Following the wind, whose gusts reach up into a bird's band and pass for sounds.

Wind is loudest from 32 to 125 Hz, where few animals call, and a fixed share of it lies in any
higher band. That share is read between the calls in the strongest gusts. The level in the band is
then counted from the gust of the moment, and not from the calm.

This is tried where under nine in ten cuts are firm, with the bottom of the band as it is and at 1
and 2 kHz. It is kept only if it gives more firm cuts. A call that a gust drowns is still missed.
"""

from collections.abc import Iterable

import numpy as np

from analysis.band import Band
from analysis.segment.levels import Levels, Meter
from oscine.audio import Samples

WIND = Band(32.0, 125.0)
ABOVE_WIND_HZ = (1000.0, 2000.0)

_FRAME_RATE_HZ, _GUST_FRAMES, _FEWEST_FRAMES = 100, 15, 200
_BETWEEN_CALLS_S = 0.005
_SILENCE = np.float32(1e-15)
_LEAST_RISE = 4.0  # of power, from the calm to a gust
_MOST_SHARE = 0.5  # With more in the band than this, the low sound is the skirt of the calls.


def find_gusts(blocks: Iterable[Samples], rate: int, levels: Levels) -> Samples | None:
    """The power of the wind in each 10 ms, or None if no gusts reach the band of `levels`."""
    meter = Meter(rate, WIND, _FRAME_RATE_HZ)
    for block in blocks:
        meter.add(block)
    if (power := meter.power()).size < _FEWEST_FRAMES:
        return None
    gusts = _smoothed(power, _GUST_FRAMES)
    calm, strong = np.percentile(gusts, [10, 95])
    share, rise = _in_band(np.power(10, levels.db / 10), levels.frame_rate, gusts)
    are_felt = share < _MOST_SHARE and rise.max() > _LEAST_RISE
    return gusts if are_felt and strong > _LEAST_RISE * calm else None


def without_gusts(power: Samples, frame_rate: int, gusts: Samples) -> Samples:
    """A band's power, turned down by as much as the gusts raise its background."""
    return np.asarray(power / _in_band(power, frame_rate, gusts)[1], np.float32)


def _in_band(power: Samples, frame_rate: int, gusts: Samples) -> tuple[float, Samples]:
    """The band's share of the wind, and how many times that raises each frame's background."""
    gusts = gusts.take(np.arange(power.size) * _FRAME_RATE_HZ // frame_rate, mode="clip")
    smooth = _smoothed(power, max(1, round(_BETWEEN_CALLS_S * frame_rate)))
    is_strong = gusts >= np.percentile(gusts, 75)
    share = float(np.percentile(smooth[is_strong] / gusts[is_strong], 25))
    calm = np.percentile(smooth[smooth > _SILENCE] if smooth.max() > _SILENCE else smooth, 10)
    return share, np.maximum(1, share * gusts / calm).astype(np.float32)


def _smoothed(power: Samples, frames: int) -> Samples:
    mean = np.convolve(power, np.full(frames, 1 / frames, np.float32), "same")
    return np.asarray(mean.clip(_SILENCE), np.float32)
