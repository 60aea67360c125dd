"""Aligning the clock of a sound with that of the spikes, by pulses that both recorded."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from oscine.errors import OscineError
from stream.spans import Seconds

MAX_DRIFT = 1e-3
TOLERANCE_S = 1e-3  # A quarter of a bin.
MIN_PULSES = 3
NOMINAL_RATES = "nominal rates"
_PATTERN_INTERVALS = 8
_PATTERNS_TRIED = 20
_MAX_MISSED_IN_A_ROW = 3
_DEAD_TIME_S = 0.005
_FURTHEST_GUESS = 0.4  # Of the interval between even pulses. At a half, it is a toss-up.
_EQUALLY_NEAR_S = 0.05


class OtherPulses(OscineError):
    """The two lists are not of the same pulses."""


class Clock(NamedTuple):
    """song time = offset_s + ratio * acquisition time."""

    offset_s: float = 0.0
    ratio: float = 1.0
    source: str = ""  # What it was worked out from, if anything.

    @property
    def drift_ppm(self) -> float:
        return (self.ratio - 1) * 1e6

    def to_song(self, times_s: Seconds) -> Seconds:
        return self.offset_s + self.ratio * times_s

    def to_neural(self, times_s: Seconds) -> Seconds:
        return (times_s - self.offset_s) / self.ratio

    def after(self, first: "Clock") -> "Clock":
        """The clock of going through `first`, and then through this one."""
        offset_s = self.offset_s + self.ratio * first.offset_s
        return Clock(offset_s, self.ratio * first.ratio, self.source or first.source)


def describe_clock(source: str, offset_s: float, drift_ppm: float) -> str:
    if source == NOMINAL_RATES:
        return (
            "The microphone's stream shares no sync pulses with the electrodes'. It was aligned by "
            f"its nominal rate (offset {offset_s:.4f} s), and may be up to 30 ms out."
        )
    return f"Aligned by {source}: offset {offset_s:.4f} s, drift {drift_ppm:.1f} ppm."


def find_pulses(blocks: Callable[[], Iterable[NDArray[np.float32]]], rate: float) -> Seconds:
    """The leading edges of the pulses in one channel, which `blocks` reads from the start.

    Edges are steep steps, not levels, since a sound card's input does not hold a level.
    """
    steepest = max(float(np.abs(steps).max()) for steps in _steps(blocks()))
    places, signs, done = [], [], 0
    for steps in _steps(blocks()):
        steep = np.flatnonzero(np.abs(steps) > steepest / 2)
        places.append(steep + done)
        signs.append(np.sign(steps[steep]))
        done += len(steps)
    times_s, sign = np.concatenate(places) / rate, np.concatenate(signs)
    if len(times_s) == 0:
        return times_s
    # The line rests between pulses, so an edge after the longest wait leads, whatever the polarity.
    leading = sign[np.argmax(np.diff(times_s, prepend=times_s[0]))]
    times_s = times_s[sign == leading]
    return np.asarray(times_s[np.diff(times_s, prepend=-np.inf) > _DEAD_TIME_S])


def _steps(blocks: Iterable[NDArray[np.float32]]) -> Iterable[NDArray[np.float32]]:
    """The change over three samples, which spans an edge that falls between two."""
    before = None
    for block in blocks:
        joined = np.concatenate([np.repeat(block[:1], 3) if before is None else before, block])
        yield joined[3:] - joined[:-3]
        before = joined[-3:]


def fit_clock(neural_s: Seconds, song_s: Seconds, guesses_s: Sequence[float] = ()) -> Clock:
    """Pair the pulses and fit a line. Either list may start late, end early or miss a few.

    Evenly spaced pulses are told apart by `guesses_s`, rough offsets with the likeliest first.
    """
    if min(len(neural_s), len(song_s)) < MIN_PULSES:
        raise OtherPulses(
            f"The acquisition has {len(neural_s)} sync pulses and the song file {len(song_s)}; "
            f"each needs {MIN_PULSES}. Check `sync_line` and `sync_channel`."
        )
    paired, partners = _first_pairs(neural_s, song_s, guesses_s)
    centre, reach = paired.mean(), np.ptp(paired)
    while True:  # Reach out by doubling, so that the line is always good enough to find partners.
        clock = _line(paired, partners)
        near = neural_s[np.abs(neural_s - centre) <= reach]
        nearest = _nearest(song_s, clock.to_song(near))
        matched = np.abs(nearest - clock.to_song(near)) < TOLERANCE_S
        paired, partners = near[matched], nearest[matched]
        if len(near) == len(neural_s) or len(paired) < MIN_PULSES:
            break
        reach *= 2
    _check_steady(clock.to_song(near), matched, song_s)
    return _line(paired, partners)


def runs_throughout(pulses_s: Seconds, duration_s: float) -> bool:
    """Whether even pulses may have gone on before a recording and after it."""
    longest_wait_s = max(pulses_s[0], duration_s - pulses_s[-1])
    is_even = _are_one_wave(pulses_s, pulses_s)
    return is_even and bool(longest_wait_s < np.median(np.diff(pulses_s)) - TOLERANCE_S)


def _first_pairs(
    neural_s: Seconds, song_s: Seconds, guesses_s: Sequence[float]
) -> tuple[Seconds, Seconds]:
    """A run of pulses whose intervals fit the other list in one place only."""
    length = min(_PATTERN_INTERVALS, len(neural_s) - 1, len(song_s) - 1)
    swapped = len(song_s) < len(neural_s)
    short, long = (song_s, neural_s) if swapped else (neural_s, song_s)
    patterns, places = (sliding_window_view(np.diff(times), length) for times in (short, long))
    # A short run of even pulses may fit in one place only, or in none if it has a flaw.
    repeats = bool(guesses_s) and _are_one_wave(neural_s, song_s)
    for first in np.linspace(0, len(patterns) - 1, _PATTERNS_TRIED).astype(int):
        slack = TOLERANCE_S + MAX_DRIFT * patterns[first]
        fits = np.flatnonzero((np.abs(places - patterns[first]) < slack).all(axis=1))
        repeats |= len(fits) > 1
        if len(fits) == 1 and not repeats:
            ours, theirs = short[first:][: length + 1], long[fits[0] :][: length + 1]
            return (theirs, ours) if swapped else (ours, theirs)
    if repeats and (pairs := _pairs_near(neural_s, song_s, guesses_s)):
        return pairs
    if repeats and len(neural_s) == len(song_s) and not guesses_s:
        return neural_s, song_s
    counts = f"The acquisition has {len(neural_s)} sync pulses and the song file {len(song_s)}"
    if repeats:
        raise OscineError(
            f"{counts}, evenly spaced, so it is unknown which is which. Send pulses at random "
            "intervals, or start them after both recordings and stop them before either ends."
        )
    raise OtherPulses(
        f"{counts}, and their intervals do not match. Check that the files are of one session, "
        "and check `sync_line` and `sync_channel`."
    )


def _are_one_wave(neural_s: Seconds, song_s: Seconds) -> bool:
    period_s = np.median(np.diff(neural_s))
    strays_s = [np.median(np.abs(np.diff(times_s) - period_s)) for times_s in (neural_s, song_s)]
    return bool(max(strays_s) < TOLERANCE_S + MAX_DRIFT * period_s)


def _pairs_near(
    neural_s: Seconds, song_s: Seconds, guesses_s: Sequence[float]
) -> tuple[Seconds, Seconds] | None:
    """The first few pulses, each with its nearest by the best guess. Later ones have drifted."""
    reach_s = _FURTHEST_GUESS * np.median(np.diff(song_s))
    found = []
    for guess_s in guesses_s:
        ours = neural_s[neural_s + guess_s > song_s[0] - reach_s][: _PATTERN_INTERVALS + 1]
        if len(ours) >= MIN_PULSES:
            theirs = _nearest(song_s, ours + guess_s)
            misses_s = theirs - ours - guess_s
            alike = np.abs(misses_s - np.median(misses_s)) < TOLERANCE_S + MAX_DRIFT * np.ptp(ours)
            if (miss_s := abs(np.median(misses_s))) < reach_s and alike.sum() >= MIN_PULSES:
                found.append((miss_s, (ours[alike], theirs[alike])))
    least_s = min((miss_s for miss_s, _ in found), default=0)
    return next((pairs for miss_s, pairs in found if miss_s < least_s + _EQUALLY_NEAR_S), None)


def _line(neural_s: Seconds, song_s: Seconds) -> Clock:
    ratio, offset_s = np.polyfit(neural_s, song_s, 1)
    return Clock(float(offset_s), float(ratio), "sync pulses")


def _nearest(ordered: Seconds, wanted: Seconds) -> Seconds:
    return np.asarray(ordered[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, wanted)])


def _check_steady(expected_s: Seconds, matched: NDArray[np.bool_], song_s: Seconds) -> None:
    missed = ~matched & (expected_s > song_s[0]) & (expected_s < song_s[-1])
    in_a_row = np.convolve(missed, np.ones(_MAX_MISSED_IN_A_ROW + 1), "same")
    if in_a_row.max() > _MAX_MISSED_IN_A_ROW or matched.sum() < max(MIN_PULSES, missed.sum()):
        raise OscineError(
            f"The sync pulses part ways near {expected_s[np.argmax(in_a_row)]:.1f} s of the song "
            "file, so one recorder lost samples there. Cut the song file at that point."
        )
