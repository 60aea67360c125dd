"""The band and time scale of a corpus, as far as its settings leave them open.

The band is that in which the calls stand out (see `analysis.band`), with two octaves below it for
a weak fundamental and a little above. Its ends lie on a coarse grid, so that a few more clips
seldom change it. The time scale is the power of two, nearest to 1, that brings the middle of the
calls between 1.2 and 8 kHz and makes them last 30 ms or more. Both come from a sample of the clips,
without their names.
"""

import math
from collections.abc import Callable, Sequence
from statistics import median
from typing import NamedTuple

from analysis.band import Band, find_band
from analysis.identity.arrays import Floats
from analysis.identity.calls.cut import find_call
from analysis.identity.settings import (
    FINCH_BAND_HZ,
    NARROWEST_BAND_HZ,
    USABLE_SHARE_OF_RATE,
    CallSettings,
)

SAMPLE_CLIPS = 60

_BELOW, _ABOVE = 4, 1.2
_MIDDLES_HZ = (1200, 8000)
_LOWEST_HZ = 20
_SHORTEST_S = 0.03


class Example(NamedTuple):
    """A clip, and the call's start and stop in it if those were given."""

    samples: Floats
    rate: int
    span: tuple[int, int] | None


def middle_hz(band: Band) -> float:
    return math.sqrt(band.low_hz * band.high_hz)


def band_of(examples: Sequence[Example], settings: CallSettings) -> Band:
    """Where the calls stand out, inside the band of the settings."""
    found = find_band(example[:2] for example in examples) or Band(*FINCH_BAND_HZ)
    low_hz, high_hz = settings.low_hz or 0, settings.high_hz or math.inf
    if low_hz < middle_hz(found) < high_hz:
        return Band(max(found.low_hz, low_hz), min(found.high_hz, high_hz))
    return Band(low_hz or high_hz / _BELOW, settings.high_hz or low_hz * _BELOW)


def with_scales(
    settings: CallSettings, band: Band, examples: Sequence[Example], rate: int
) -> CallSettings:
    """The settings with a band and a time scale, for calls in `band` that are used at `rate`."""
    middle = middle_hz(band)
    scale = 2.0 ** min(
        max(math.ceil(math.log2(_MIDDLES_HZ[0] / middle)), 0),
        math.floor(math.log2(_MIDDLES_HZ[1] / middle)),
    )
    top_hz = min(_ABOVE * band.high_hz, max(FINCH_BAND_HZ[1] / scale, 2 * middle))
    low_hz = settings.low_hz or _on_grid(band.low_hz / _BELOW, FINCH_BAND_HZ[0], 1, math.floor)
    top_hz = max(top_hz, low_hz + 1.1 * NARROWEST_BAND_HZ / scale)
    high_hz = settings.high_hz or _on_grid(top_hz, FINCH_BAND_HZ[1], 2, math.ceil)
    span_hz = max(min(high_hz, USABLE_SHARE_OF_RATE * rate) - low_hz, low_hz / 10)
    least = 2.0 ** math.ceil(math.log2(NARROWEST_BAND_HZ / span_hz))
    first = settings.changed(
        low_hz=low_hz, high_hz=high_hz, time_scale=settings.time_scale or min(max(scale, least), 64)
    )
    usable = [example for example in examples if example.rate >= rate]
    if settings.time_scale or not usable:
        return first
    length_s = median(_length_s(example, first) for example in usable)
    most = 2.0 ** math.floor(math.log2(length_s / _SHORTEST_S))
    return first.changed(time_scale=min(max(min(scale, most), least, 1 / 64), 64))


def share_filled(examples: Sequence[Example], settings: CallSettings) -> float:
    """How much of a typical marked stretch the automatic cut would keep."""
    shares = [
        _length_s(Example(samples[slice(*span)], rate, None), settings) * rate / (span[1] - span[0])
        for samples, rate, span in examples
        if span
    ]
    return median(shares or [1])


def _length_s(example: Example, settings: CallSettings) -> float:
    samples, rate, span = example
    start, stop = span or find_call(samples, rate, settings)
    return (stop - start) / rate


def _on_grid(
    hz: float, start_hz: float, steps_an_octave: int, to_step: Callable[[float], int]
) -> float:
    steps = to_step(steps_an_octave * math.log2(max(hz, _LOWEST_HZ) / start_hz))
    return float(f"{start_hz * 2 ** (steps / steps_an_octave):.3g}")
