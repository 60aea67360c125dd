"""A Pi has no clock that outlives a power cut, so a box judges the date that it is given.

A date is wrong if no time server vouches for it, and it lies before 2025, over 5 minutes before the
last recorded time, or over a year after it. The bird then gets free food. Time goes on from the
last that was believed, so the lights are late by the length of the power cut. This ends when the
clock is set, or when `oscine rig acknowledge DIR clock` accepts it.

A Pi that boots without a network, at the time of its last shutdown, passes this test. Its trials
have `clock_synchronised` unset. If it had a time server before, the lab is told after 30 minutes.

A jump of the clock is recorded and followed within a minute, and raises an alert if it is an hour
or more. Durations are not affected.
"""

from datetime import UTC, datetime

from rig.experiment.schedule import DAY_S
from rig.hardware.clock import NEVER, Clock

EARLIEST_S = datetime(2025, 1, 1, tzinfo=UTC).timestamp()
# Without a time server's word, a clock further than this from the expected time is not believed.
MAX_BEHIND_S = 300.0
MAX_AHEAD_S = 366 * DAY_S
LEAP_S = 5.0


class Timekeeper:
    """`wall` moves with the monotonic clock, and takes a step of the system's only in `review`.

    While the system's date is not believed, time goes on from the last that was: the light cycle
    is then late by however long the power was off, and no more.
    """

    def __init__(self, clock: Clock, last_wall_s: float | None) -> None:
        self.problem: str | None = None
        self.synchronised = False
        self.is_held_back = False
        self.now = clock.now
        self._clock = clock
        self._offset_s = self._system_offset_s()
        if last_wall_s is not None and last_wall_s >= EARLIEST_S:
            self._offset_s = round(last_wall_s - clock.now(), 4)
        self.review()
        if not self.problem:
            self._offset_s = self._system_offset_s()

    def wall(self) -> float:
        return self._clock.now() + self._offset_s

    def wall_of(self, time_s: float) -> float:
        return time_s + self._offset_s

    def time_of(self, wall_s: float) -> float:
        """The monotonic time at which `wall_s` has just passed."""
        return round(wall_s - self._offset_s, 3) + 0.001

    def review(self, believe: bool = False, not_past_s: float = NEVER) -> float:
        """Follow the system's clock if it can be believed. Gives the step that this took.

        A leap forward stops at `not_past_s`, and the rest of it waits for a later review.
        """
        self.synchronised = self._clock.synchronised()
        system_s, step_s = self._clock.wall(), self._system_offset_s() - self._offset_s
        expected = -MAX_BEHIND_S <= step_s <= MAX_AHEAD_S or self.wall() < EARLIEST_S
        if not (
            self.synchronised
            or (system_s >= EARLIEST_S and (expected or believe or self.is_held_back))
        ):
            self.problem = (
                f"The computer's clock says {datetime.fromtimestamp(system_s, UTC):%Y-%m-%d %H:%M} "
                "UTC, which cannot be right. Connect it to a time server, or set it by hand."
            )
            return 0.0
        self.problem = None
        allowed_s = max(0.0, not_past_s - self.wall())
        self.is_held_back = step_s > max(allowed_s, LEAP_S)
        step_s = allowed_s if self.is_held_back else step_s
        if abs(step_s) < 0.01:
            return 0.0
        self._offset_s = round(self._offset_s + step_s, 4)
        return step_s

    def _system_offset_s(self) -> float:
        return round(self._clock.wall() - self._clock.now(), 4)
