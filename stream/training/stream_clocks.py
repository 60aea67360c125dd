"""The clock of one stream of a recording against another's, as of an NI card beside a probe.

The first of these that the files allow is used:

1. The timestamps that Open Ephys writes once it has synchronised the streams.
2. Pulses that both streams recorded, on any TTL line or on the sync input. Even ones, such as the
   1 Hz wave of a Neuropixels system, are told apart by when the two files start.
3. The nominal rates, if by them the files end within 30 ms of each other, which bounds the drift.
   Streams with timestamps of their own alone also pass if they end within five minutes.

If Open Ephys recorded the pulses on an analogue input, give its number as `--sync-channel`.
Anything else is refused, and so is a stream that lost samples.
"""

import itertools

import numpy as np

from oscine.errors import OscineError
from stream.sources.signals import Stream, rises_by_line
from stream.spans import Seconds
from stream.training.sync import (
    MAX_DRIFT,
    NOMINAL_RATES,
    TOLERANCE_S,
    Clock,
    OtherPulses,
    fit_clock,
)

SAME_END_S = 0.03  # Streams are written a block at a time, and a block lasts 23 ms.
USUAL_DRIFT = 1e-4
_REMEDY = "Record the same sync pulses in both."


def clock_between(
    neural: Stream, other: Stream, line: int = 1, channel: str | None = None
) -> Clock:
    """With `channel`, the pulses are those on that channel of `other` and on `line` of `neural`."""
    if other is neural:
        return Clock()
    for stream in (neural, other):
        if (gap_s := stream.first_gap_s()) is not None:
            raise OscineError(
                f"{stream.path} lost samples at {gap_s:.1f} s, so no one offset and drift align "
                "it with the other stream. Use a recording without gaps."
            )

    def apart_at_end_s(offset_s: float) -> float:
        return abs(neural.duration_s + offset_s - other.duration_s)

    # Either the streams began to count together, or their files began together.
    by_count_s = neural.start_s - other.start_s
    guesses_s = sorted([by_count_s, 0.0], key=apart_at_end_s)
    if channel:
        ours_s = pulses_s(neural).get(line, np.empty(0))
        return fit_clock(ours_s, other.analogue_rises_s(channel), guesses_s)
    ours, theirs = _shared_clock(neural), _shared_clock(other)
    if ours and theirs and not (_is_own_count(ours, neural) and _is_own_count(theirs, other)):
        back = Clock(-theirs.offset_s / theirs.ratio, 1 / theirs.ratio, "synchronised timestamps")
        return back.after(ours)
    if clock := _by_pulses(neural, other, line, guesses_s):
        return clock
    offset_s = by_count_s if ours and theirs else guesses_s[0]
    is_short = (neural.start_s + neural.duration_s) * USUAL_DRIFT <= SAME_END_S
    if apart_at_end_s(offset_s) <= SAME_END_S or (ours and theirs and is_short):
        return Clock(offset_s, 1.0, NOMINAL_RATES)
    raise OscineError(
        f"The streams '{neural.name}' and '{other.name}' have clocks of their own, which part by "
        f"{apart_at_end_s(offset_s) * 1e3:.0f} ms, and share neither sync pulses nor synchronised "
        f"timestamps. {_REMEDY} If the pulses are on an analogue input, give its number as "
        "`sync_channel`."
    )


def pulses_s(stream: Stream) -> dict[int, Seconds]:
    """The rises on each TTL line, counted from 1. An analogue sync input is line 0."""
    lines = rises_by_line(stream.ttl(0, stream.samples), stream.rate)
    if stream.sync_channel:
        return {0: stream.analogue_rises_s(stream.sync_channel), **lines}
    return lines


def _by_pulses(neural: Stream, other: Stream, line: int, guesses_s: list[float]) -> Clock | None:
    if not (theirs := pulses_s(other)):
        return None
    ours = pulses_s(neural)
    clocks, refusals = [], []
    for lines in itertools.product(ours, theirs):
        try:
            clocks.append((lines[0], fit_clock(ours[lines[0]], theirs[lines[1]], guesses_s)))
        except OscineError as error:
            refusals.append(error)
    chosen = [clock for number, clock in clocks if number == line] or [c for _, c in clocks]
    both = f"The streams '{neural.name}' and '{other.name}'"
    if chosen and np.ptp([clock.offset_s for clock in chosen]) > TOLERANCE_S:
        raise OscineError(
            f"{both} share pulses on several lines, which give different offsets. Name the right "
            f"line of '{neural.name}' with `sync_line`."
        )
    if chosen:
        return chosen[0]
    if real := [error for error in refusals if not isinstance(error, OtherPulses)]:
        raise OscineError(f"{both} cannot be aligned. {real[0]}") from real[0]
    return None


def _shared_clock(stream: Stream) -> Clock | None:
    """From the time in a stream's file to the time that all streams share."""
    if (rows := stream.timestamps_s()) is None:
        return None
    ratio, offset_s = np.polyfit(rows[:, 0], rows[:, 1], 1)
    # The GUI's first estimates are rough, so a few may stray.
    stray_s = np.quantile(np.abs(offset_s + ratio * rows[:, 0] - rows[:, 1]), 0.95)
    if not (stray_s < 2 * TOLERANCE_S and abs(ratio - 1) < 2 * MAX_DRIFT):
        return None
    return Clock(float(offset_s), float(ratio))


def _is_own_count(shared: Clock, stream: Stream) -> bool:
    """Timestamps that are only sample numbers over the rate show nothing of another clock."""
    ends_s = np.array([0, stream.duration_s])
    return bool(np.abs(shared.to_song(ends_s) - stream.start_s - ends_s).max() < 1e-6)
