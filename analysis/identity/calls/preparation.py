"""Find the call in a clip, cut it at its onset and offset, and set its level.

A clip may last from 5 ms (less for bats) to 30 s, and the call in it up to 5 s. Onsets and offsets
that the user gave are the cut, unless `recut` is set. Each call is scaled to an RMS of 1, because
distance from the microphone is no identity.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analysis.band import Band, refuse_outside
from analysis.identity.arrays import Floats
from analysis.identity.calls.cut import find_call
from analysis.identity.settings import DEFAULTS, CallSettings
from oscine.errors import OscineError
from oscine.spectrogram import rfft

MIN_CLIP_S = 0.005
MAX_CLIP_S = 30
MAX_CALL_S = 5

_LITTLE_IN_BAND = 1e-3

Cutter = Callable[[Floats, int, CallSettings], tuple[int, int]]


@dataclass(frozen=True)
class Call:
    """`samples` run from onset to offset at an RMS of 1. `start` and `stop` place them in
    `clip`, which is the whole input at its recorded level."""

    samples: Floats
    rate: int
    clip: Floats
    start: int
    stop: int

    @classmethod
    def cut(cls, clip: Floats, rate: int, start: int, stop: int) -> Self:
        return cls(equalise(clip[start:stop] - clip[start:stop].mean()), rate, clip, start, stop)


def prepare(
    samples: ArrayLike,
    rate: int,
    settings: CallSettings = DEFAULTS,
    *,
    span_s: tuple[float, float] | None = None,
    cutter: Cutter = find_call,
) -> Call:
    """Cut the call out of the noise, echo and other sounds around it, and set its level.

    Parameters
    ----------
    samples : array of shape (n,)
        One channel.
    rate : int
        Samples a second.
    settings : CallSettings
        To match the calls of a study, give its `calls.settings`.
    span_s : (float, float), optional
        The call's onset and offset in seconds, if they are known.
    cutter : callable, optional
        Finds them otherwise, in samples, from the clip, its rate and the settings.

    Returns
    -------
    Call
        Its `samples` at an RMS of 1, and their `start` and `stop` in the clip, in samples.

    Examples
    --------
    >>> import numpy as np
    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(3200) / 32_000)
    >>> call = prepare(np.pad(tone, 3200), 32_000)
    >>> round(call.start / call.rate, 2), round(call.stop / call.rate, 2)
    (0.1, 0.2)
    """
    clip = _checked(samples, rate, MIN_CLIP_S * min(settings.scale, 1))
    if span_s is None:
        start, stop = cutter(clip, rate, settings)
    else:
        start, stop = round(span_s[0] * rate), min(round(span_s[1] * rate), len(clip))
        _checked(clip[start:stop], rate, MIN_CLIP_S * min(settings.scale, 1))
    _refuse_elsewhere(clip, rate, Band(*settings.band_hz(rate)))
    if stop - start > MAX_CALL_S * rate:
        raise OscineError(f"The sound lasts over {MAX_CALL_S} s. Cut it into single calls.")
    return Call.cut(clip, rate, start, stop)


def equalise(samples: Floats) -> Floats:
    """The same sound at an RMS of 1."""
    rms = np.sqrt(np.mean(np.square(samples, dtype=np.float64)))
    if rms == 0:
        raise OscineError("The call is silent. Remove it.")
    return np.asarray(samples / rms, dtype=np.float32)


def _checked(samples: ArrayLike, rate: int, shortest_s: float) -> Floats:
    clip = np.asarray(samples, dtype=np.float32)
    if clip.ndim != 1 or not np.isfinite(clip).all():
        raise OscineError("A clip must be one channel of finite samples.")
    if not shortest_s * rate <= len(clip) <= MAX_CLIP_S * rate:
        raise OscineError(
            f"The clip lasts {len(clip) / rate:.3g} s. Give one call in each clip, "
            f"from {shortest_s:g} to {MAX_CLIP_S} s long."
        )
    if np.ptp(clip) == 0:
        raise OscineError("The clip is silent. Remove it, or choose another `channel`.")
    return clip


def _refuse_elsewhere(clip: Floats, rate: int, band: Band) -> None:
    """A band may be set to shut out a louder sound, so only a nearly empty one is questioned."""
    size = 1 << len(clip).bit_length()
    power = np.abs(rfft((clip - clip.mean()) / np.ptp(clip), size)) ** 2
    first, last = (round(hz * size / rate) for hz in band)
    if power[first : last + 1].sum() < _LITTLE_IN_BAND * power.sum():
        remedy = "Leave it out, or set `low_hz` and `high_hz` to the band of the calls."
        refuse_outside(clip, rate, band, what="the band of the calls", remedy=remedy)
