"""The band and the time scale at which a recording is cut.

They are a finch's unless the recording shows otherwise: 500 Hz to 10 kHz, gaps of 5 ms and
syllables of 20 ms.

**Band.** `analysis.band` says where the sounds stand out. A recording gets its own band if under a
fifth of that lies in a finch's, or if its sounds are faint there and 3 dB clearer in their own. If
a fifth lies above or below, that side is cut too, and is chosen if it has more sound of its own.
A lower band must also hold tones or sharp edges, since wind lies there. The sounds of the band
that is not chosen are listed as left out.

**Time.** Sounds under 20 ms are kept if they come in even trains or hold much of the energy, which
the clicks of a cage do not. In ultrasound they are kept from 5 ms.
Where most sound is in tones of a second or more, a gap needs 50 ms.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from analysis.band import Band, Spread
from analysis.segment.editing import Floats, apart, overlaps, total_s
from analysis.segment.levels import CLEAR_DB, FRAME_RATE_HZ, Levels
from analysis.segment.settings import SegmentSettings

_LEAST_SHARE = 0.2
_LEAK_SHARE = 0.02  # So little in a band is no sound of its own.
_FAINT_DB, _CLEARER_DB = 18.0, 3.0
_VOICE_FIRM_SHARE = 0.75
_BAND_STEPS_A_DECADE = 10
_RUMBLE_HZ, _LOWEST_HZ = 400.0, 12.0

_EVEN_RATIO, _SLOWEST_TRAIN_S, _FEWEST_IN_TRAINS = 1.3, 0.5, 4
_SHARE_IN_TRAINS, _SHARE_OF_ENERGY = 0.2, 0.25
_SHORT_TIMES_S = np.array([0.0005, 0.001, 0.002, 0.005])
_WHISTLE_S, _WHISTLE_GAP_S = 1.0, 0.05

_ULTRASOUND_HZ, _ULTRASOUND_SYLLABLE_S = 15_000.0, 0.005  # the middle of the band


class Scale(NamedTuple):
    """The four settings of these names, as they were given or found."""

    low_hz: float
    high_hz: float
    min_gap_s: float
    min_syllable_s: float

    @property
    def band(self) -> Band:
        return Band(self.low_hz, self.high_hz)

    @property
    def frame_rate(self) -> int:
        """A frame holds half of the slowest cycle, and enough of the band to even out noise."""
        finer = 4 if self.min_syllable_s < _SHORT_TIMES_S[-1] else 1
        most = min(finer * FRAME_RATE_HZ, finer * 2 * self.low_hz, (self.high_hz - self.low_hz) / 2)
        return max(1, int(most))

    def within(self, band: Band) -> "Scale":
        return self._replace(low_hz=band.low_hz, high_hz=band.high_hz)

    def is_like(self, other: "Scale") -> bool:
        """Whether each band holds the middle of the other."""
        return all(
            one.low_hz <= (two.low_hz * two.high_hz) ** 0.5 <= one.high_hz
            for one, two in ((self, other), (other, self))
        )

    def __str__(self) -> str:
        return (
            f"{self.band}, with gaps from {1000 * self.min_gap_s:g} ms and syllables from "
            f"{1000 * self.min_syllable_s:g} ms"
        )


FINCH = Scale(low_hz=500.0, high_hz=10_000.0, min_gap_s=0.005, min_syllable_s=0.02)


def fits_rate(low_hz: float, rate: int) -> bool:
    return rate > 2.1 * low_hz


def first_scale(settings: SegmentSettings, rate: int) -> Scale:
    """What was given, and a finch's for the rest as far as that fits."""
    low_hz, high_hz = settings.low_hz, settings.high_hz
    if high_hz is None:
        is_high = low_hz is not None and low_hz > FINCH.high_hz / 2
        high_hz = rate / 2 if is_high else FINCH.high_hz
    if low_hz is None:
        top_hz = min(high_hz, rate / 2)
        low_hz = FINCH.low_hz if top_hz > 2 * FINCH.low_hz else top_hz / 50
    gap_s = FINCH.min_gap_s if settings.min_gap_s is None else settings.min_gap_s
    return Scale(low_hz, high_hz, gap_s, settings.min_syllable_s or FINCH.min_syllable_s)


def choose_band(
    scale: Scale, spread: Spread, levels_at: Callable[[Scale], Levels]
) -> tuple[Scale, Floats]:
    """The scale with the recording's own band, and the sounds that lie only outside that."""

    def sounds_at(other: Scale) -> Floats:
        return levels_at(other).clear_sounds_s(other.min_gap_s)

    def is_noise_below(other: Scale) -> bool:
        if other.low_hz >= scale.low_hz or spread.share(scale.band) < _LEAK_SHARE:
            return False
        levels, sounds_s = levels_at(other), sounds_at(other)
        is_sharp = levels.are_firm(sounds_s, other.min_gap_s).mean() > _VOICE_FIRM_SHARE
        return not (is_sharp or levels.are_tones(sounds_s))

    inside_s, own = sounds_at(scale), spread.band(0.95)
    whole, nothing_s = scale.within(_widened(own)), inside_s[:0]
    if spread.share(scale.band) < _LEAST_SHARE:
        if not len(levels_at(whole).sounds_s(whole.min_gap_s)):
            return scale, nothing_s
        if len(inside_s) and len(sounds_at(whole)) and is_noise_below(whole):
            return scale, apart(sounds_at(whole), inside_s)
        return whole, apart(inside_s, levels_at(whole).sounds_s(whole.min_gap_s))
    if (contrast_db := levels_at(scale).contrast_db) < _FAINT_DB and spread.stands_out:
        clearer_db = max(contrast_db + _CLEARER_DB, CLEAR_DB)
        is_clearer = levels_at(whole).contrast_db > clearer_db and len(sounds_at(whole))
        if is_clearer and not is_noise_below(whole):
            return whole, apart(inside_s, sounds_at(whole))
    # A little way off, or the skirts of the filter would let a finch's sounds in.
    beyond = max(Band(0, scale.low_hz * 0.8), Band(scale.high_hz * 1.25, np.inf), key=spread.share)
    if not spread.stands_out or spread.share(beyond) < _LEAST_SHARE:
        return scale, nothing_s
    part = spread._replace(
        below=(spread.below - spread.share(Band(0, beyond.low_hz))) / spread.share(beyond)
    )
    side = scale.within(Band(*np.clip(_widened(part.band(0.8)), *beyond).tolist()))
    outside_s = apart(sounds_at(side), inside_s)
    if total_s(outside_s) > total_s(inside_s) and not is_noise_below(side):
        return side, apart(inside_s, sounds_at(side))
    return scale, outside_s


def choose_times(scale: Scale, levels: Levels, settings: SegmentSettings) -> Scale:
    """The scale with the recording's own gaps and lengths, but for those that were given."""
    pieces_s = levels.clear_sounds_s(0)
    sounds_s, found = levels.sounds_s(scale.min_gap_s), {}
    if scale.low_hz * scale.high_hz > _ULTRASOUND_HZ**2:
        found["min_syllable_s"] = _ULTRASOUND_SYLLABLE_S
    long_s = sounds_s[np.diff(sounds_s)[:, 0] >= _WHISTLE_S]
    is_short = np.diff(pieces_s)[:, 0] < FINCH.min_syllable_s
    if _are_pulses(pieces_s, is_short, sounds_s, levels):
        gaps_s = (pieces_s[1:, 0] - pieces_s[:-1, 1])[is_short[:-1]]
        short_s = np.percentile(np.diff(pieces_s[is_short]), 25)
        found["min_syllable_s"] = _short_time_s(short_s / 4)
        found["min_gap_s"] = _short_time_s(np.median(gaps_s) / 3 if gaps_s.size else np.inf)
    elif total_s(long_s) > total_s(sounds_s) / 2 and levels.are_tones(long_s):
        found["min_gap_s"] = _WHISTLE_GAP_S
    return scale._replace(**{n: s for n, s in found.items() if getattr(settings, n) is None})


def _are_pulses(pieces_s: Floats, is_short: np.ndarray, sounds_s: Floats, levels: Levels) -> bool:
    periods_s = np.diff(pieces_s[:, 0])
    is_even = np.abs(np.diff(np.log(periods_s))) < np.log(_EVEN_RATIO)
    in_trains = (
        is_even & (periods_s[1:] < _SLOWEST_TRAIN_S) & is_short[:-2] & is_short[1:-1]
    ).sum()
    if in_trains >= max(_FEWEST_IN_TRAINS, _SHARE_IN_TRAINS * len(pieces_s)):
        return True
    is_lost = (np.diff(sounds_s)[:, 0] < FINCH.min_syllable_s) & overlaps(sounds_s, pieces_s)
    if not is_lost.any():
        return False
    energies = levels.energies(sounds_s)
    return bool(is_short.any() and energies[is_lost].sum() > _SHARE_OF_ENERGY * energies.sum())


def _short_time_s(most_s: float) -> float:
    """Round values, so that recordings of one kind agree."""
    return float(_SHORT_TIMES_S[most_s >= _SHORT_TIMES_S].max(initial=_SHORT_TIMES_S[0]))


def _widened(band: Band) -> Band:
    """Out to the next round values, since a call's faint start may lie beyond most of its sound."""
    # The lowest sounds are found too high, since `analysis.band` plays down rumble.
    low_hz = max(band.low_hz * min(1, band.low_hz / _RUMBLE_HZ), _LOWEST_HZ)
    low, high = np.log10([low_hz, band.high_hz]) * _BAND_STEPS_A_DECADE
    steps = np.floor(low - 0.5), np.ceil(high + 0.5)
    return Band(*(float(f"{10 ** (step / _BAND_STEPS_A_DECADE):.2g}") for step in steps))
