"""The band and the time scale at which a recording is cut.

They are a finch's unless the recording shows otherwise: 500 Hz to 10 kHz, gaps of 5 ms and
syllables of 20 ms.

**Band.** `analysis.band` says where the sounds stand out. A recording gets its own band if under a
fifth of that lies in a finch's, or if its sounds are faint there and 3 dB clearer in their own. If
a fifth lies above or below, that side is cut too. It is chosen if it has more sound of its own, and
a lower one is added if it holds the same sounds. A lower band must hold tones or sharp edges, since
wind lies there. The sounds of a band that is not chosen are listed as left out. A recording whose
calls cannot be told from its gusts is refused.

**Time.** Sounds under 20 ms are kept if they come in even trains or hold an eighth of the energy,
which the clicks of a cage do not. In a band that reaches over 25 kHz they are kept from 5 ms. A gap
needs 15 ms where most sound is in notes of over 0.35 s, and 50 ms where it is in tones of over a
second.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analysis.band import Band, Spread
from analysis.segment.editing import Floats, apart, find_bouts, overlaps, total_s
from analysis.segment.levels import CLEAR_DB, FRAME_RATE_HZ, Levels
from analysis.segment.settings import SegmentSettings

_LEAST_SHARE = 0.2
_LEAK_SHARE = 0.02  # So little in a band is no sound of its own.
_FAINT_DB, _CLEARER_DB = 18.0, 3.0
_VOICE_FIRM_SHARE, _LOST_FIRM_SHARE, _FEWEST_IN_RUMBLE = 0.75, 0.3, 5
_BAND_STEPS_A_DECADE = 10
_RUMBLE_HZ, _LOWEST_HZ, _LOWEST_BAND = 400.0, 16.0, Band(32.0, 250.0)

_EVEN_RATIO, _SLOWEST_TRAIN_S, _FEWEST_IN_TRAINS = 1.3, 0.5, 4
_SHARE_IN_TRAINS, _SHARE_OF_ENERGY = 0.2, 0.125
_SHORT_TIMES_S = np.array([0.0005, 0.001, 0.002, 0.005])
_REEL_S = 2.0
_SLOW_S, _SLOW_GAP_S, _FEWEST_SLOW = 0.35, 0.015, 3
_WHISTLE_S, _WHISTLE_GAP_S = 1.0, 0.05

_ULTRASOUND_HZ, _ULTRASOUND_SYLLABLE_S = 25_000.0, 0.005  # the top of the band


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

    def may_be_wind(other: Scale) -> bool:
        if other.low_hz >= scale.low_hz or spread.share(scale.band) < _LEAK_SHARE:
            return False
        return not _are_voices(sounds_at(other), levels_at(other), other)

    def firmness(other: Scale) -> float:
        is_firm = levels_at(other).are_firm(sounds_at(other), other.min_gap_s)
        return float(is_firm.sum() / max(len(is_firm), 1))

    def moved_to(other: Scale) -> tuple[Scale, Floats]:
        return other, apart(inside_s, levels_at(other).sounds_s(other.min_gap_s))

    inside_s, whole = sounds_at(scale), scale.within(_widened(spread.band(0.95)))
    is_on_both_sides = whole.low_hz < scale.low_hz and whole.high_hz > scale.high_hz
    is_elsewhere = spread.share(scale.band) < _LEAST_SHARE and not is_on_both_sides
    if is_elsewhere and len(levels_at(whole).sounds_s(whole.min_gap_s)):
        if len(inside_s) and len(sounds_at(whole)) and may_be_wind(whole):
            return scale, apart(sounds_at(whole), inside_s)
        return moved_to(whole)
    contrast_db = levels_at(scale).contrast_db
    if contrast_db < _FAINT_DB and spread.stands_out and not is_on_both_sides:
        is_clearer = levels_at(whole).contrast_db > max(contrast_db + _CLEARER_DB, CLEAR_DB)
        if is_clearer and len(sounds_at(whole)) and not may_be_wind(whole):
            return moved_to(whole)
    if not len(inside_s) and scale.low_hz > _LOWEST_BAND.low_hz:
        # `analysis.band` may take the very lowest calls for rumble.
        low_s, levels = sounds_at(lowest := scale.within(_LOWEST_BAND)), levels_at(lowest)
        are_many = len(low_s) >= _FEWEST_IN_RUMBLE
        if len(low_s) and (
            levels.are_tones(low_s) or (are_many and _are_voices(low_s, levels, lowest))
        ):
            return moved_to(lowest)
    beyond = max(_beyond(scale.band), key=spread.share)
    if not spread.stands_out or (share := spread.share(beyond)) < _LEAST_SHARE:
        return scale, inside_s[:0]
    part = spread._replace(below=(spread.below - spread.share(Band(0, beyond.low_hz))) / share)
    side = scale.within(Band(*np.clip(_widened(part.band(0.8)), *beyond).tolist()))
    outside_s = apart(sounds_at(side), inside_s)
    if not len(sounds_at(side)) or may_be_wind(side):
        return scale, outside_s
    if total_s(outside_s) > total_s(inside_s):
        return moved_to(side)
    is_one_sound = total_s(outside_s) < _LEAST_SHARE * total_s(sounds_at(side))
    covers = overlaps(inside_s, sounds_at(side)).mean() > 1 / 2
    wider = scale._replace(low_hz=side.low_hz)
    if (
        is_one_sound
        and covers
        and wider.low_hz < scale.low_hz
        and firmness(wider) >= firmness(scale)
    ):
        return moved_to(wider)
    return scale, outside_s


def is_lost_in_rumble(scale: Scale, spread: Spread, is_firm: NDArray[np.bool_]) -> bool:
    """Whether gusts or low calls fill the bottom of the spectrum, and few cuts hold."""
    is_low = spread.share(_beyond(FINCH.band)[0]) >= _LEAST_SHARE / 2
    least = _LOST_FIRM_SHARE * (
        2 if scale.low_hz < FINCH.low_hz else 1
    )  # among the gusts, or above
    return bool(is_low and len(is_firm) >= _FEWEST_IN_RUMBLE and is_firm.mean() < least)


def choose_times(scale: Scale, levels: Levels, settings: SegmentSettings) -> Scale:
    """The scale with the recording's own gaps and lengths, but for those that were given."""
    sounds_s, found = levels.sounds_s(scale.min_gap_s), {}
    lengths_s = np.diff(sounds_s)[:, 0]
    if is_ultrasound := scale.high_hz > _ULTRASOUND_HZ:
        found["min_syllable_s"] = _ULTRASOUND_SYLLABLE_S
    # The pulses of a rasping call are one syllable, and those of a long reel or of ultrasound not.
    reels_s, pieces_s = sounds_s[(lengths_s >= _REEL_S) | is_ultrasound], levels.clear_sounds_s(0)
    long_s = sounds_s[lengths_s >= _WHISTLE_S]
    whole_s = apart(levels.clear_sounds_s(scale.min_gap_s), reels_s)
    pieces_s = find_bouts(np.concatenate([pieces_s[overlaps(pieces_s, reels_s)], whole_s]), 0)
    is_short = np.diff(pieces_s)[:, 0] < FINCH.min_syllable_s
    is_slow, weights_s = lengths_s >= _SLOW_S, lengths_s.clip(max=_WHISTLE_S)
    is_lost = (lengths_s < FINCH.min_syllable_s) & overlaps(sounds_s, pieces_s[is_short])
    if is_lost.sum() > _SHARE_IN_TRAINS * len(sounds_s) and _is_one_train(levels):
        pieces_s = levels.clear_sounds_s(0)  # Its gaps lie on both sides of `min_gap_s`.
        is_short = np.diff(pieces_s)[:, 0] < FINCH.min_syllable_s
    are_most = is_ultrasound and is_short.sum() > max(len(is_short) / 2, _FEWEST_IN_TRAINS)
    if are_most or _are_in_trains(pieces_s, is_short) or _hold_much(sounds_s, is_lost, levels):
        gaps_s = (pieces_s[1:, 0] - pieces_s[:-1, 1])[is_short[:-1]]
        short_s = np.percentile(np.diff(pieces_s[is_short]), 25)
        found["min_syllable_s"] = _short_time_s(short_s / 4)
        found["min_gap_s"] = _short_time_s(np.median(gaps_s) / 3 if gaps_s.size else np.inf)
    elif total_s(long_s) > total_s(sounds_s) / 2 and levels.are_tones(long_s):
        found["min_gap_s"] = _WHISTLE_GAP_S
    elif is_slow.sum() >= _FEWEST_SLOW and weights_s[is_slow].sum() > weights_s.sum() / 2:
        found["min_gap_s"] = _SLOW_GAP_S
    return scale._replace(**{n: s for n, s in found.items() if getattr(settings, n) is None})


def _beyond(band: Band) -> tuple[Band, Band]:
    """Below and above, and a little way off, or the skirts of a filter would reach the band."""
    return Band(0, band.low_hz * 0.8), Band(band.high_hz * 1.25, np.inf)


def _are_voices(sounds_s: Floats, levels: Levels, scale: Scale) -> bool:
    """Gusts are noise, and they swell and fade."""
    is_sharp = levels.are_firm(sounds_s, scale.min_gap_s).mean() > _VOICE_FIRM_SHARE
    return bool(is_sharp or levels.are_tones(sounds_s))


def _is_one_train(levels: Levels) -> bool:
    """The cycles of a low, harsh call come evenly too, but few of them part cleanly."""
    pieces_s = levels.clear_sounds_s(0)
    is_pulse = (np.diff(pieces_s)[:, 0] < FINCH.min_syllable_s) & levels.are_firm(pieces_s, 0)
    return _are_in_trains(pieces_s, is_pulse, share=2 / 3)


def _are_in_trains(
    sounds_s: Floats, is_short: NDArray[np.bool_], share: float = _SHARE_IN_TRAINS
) -> bool:
    periods_s = np.diff(sounds_s[:, 0])
    is_even = np.abs(np.diff(np.log(periods_s))) < np.log(_EVEN_RATIO)
    in_train = is_even & (periods_s[1:] < _SLOWEST_TRAIN_S) & is_short[:-2] & is_short[1:-1]
    return bool(in_train.sum() >= max(_FEWEST_IN_TRAINS, share * len(sounds_s)))


def _hold_much(sounds_s: Floats, is_chosen: NDArray[np.bool_], levels: Levels) -> bool:
    if not is_chosen.any():
        return False
    energies = levels.energies(sounds_s)
    return bool(energies[is_chosen].sum() > _SHARE_OF_ENERGY * energies.sum())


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
