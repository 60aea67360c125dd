"""Each feed is confirmed by the hopper's sensor, and a solenoid is never overheated.

A feed succeeds if the hopper was down before, rose within its travel time, and stayed up for at
least 80% of the time asked. One that gave nothing is tried a second time.

A solenoid is up for at most 30 s at once, and for at most half of any longer stretch, so a feed
waits until it has cooled. Free food is 10 s up and 10 s down with a solenoid. With a servo, it is
60 s up and 5 s down.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rig.box.loop import Callback, Loop
from rig.hardware.panel.base import MAX_HEAT_S, Panel, PanelFault

ATTEMPTS = 2
# A bird on the hopper can shake its beam for a moment.
WHOLE_SHARE = 0.8

WONT_RISE = "The hopper does not come up, so the bird cannot eat."
WONT_DROP = "The hopper is stuck up."


class Fed(NamedTuple):
    seconds: float
    """How long the sensor saw the food in reach."""
    whole: bool
    """It was in reach for all the time asked."""
    fault: str | None


@dataclass
class _Feed:
    seconds: float
    then: Callable[[Fed], object]
    attempts_left: int
    blind: bool
    fed_s: float = 0.0
    fault: str | None = None


class Heat:
    """How hot the solenoid is, in seconds up. It outlasts a reload."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.is_up = False
        self.switched_s = now()
        self._now = now
        self._heat_s = 0.0

    @property
    def seconds(self) -> float:
        elapsed_s = self._now() - self.switched_s
        return max(0.0, self._heat_s + (elapsed_s if self.is_up else -elapsed_s))

    def switch(self, up: bool) -> None:
        self._heat_s, self.is_up, self.switched_s = self.seconds, up, self._now()


class Feeder:
    """One feed at a time. Call `sensor_changed` on each edge of the hopper's beam.

    `switched` is called just before the hopper is raised, and just after it is let down.
    """

    def __init__(self, panel: Panel, loop: Loop, heat: Heat, switched: Callback) -> None:
        self._heat = heat
        self._switched = switched
        self._panel = panel
        self._loop = loop
        self._now = loop.clock.now
        self._feed: _Feed | None = None
        self._phase: Literal["cooling", "rising", "up", "dropping"] = "cooling"
        self._seen_up_s: float | None = None

    @property
    def busy(self) -> bool:
        return self._feed is not None

    def feed(self, seconds: float, then: Callable[[Fed], object], blind: bool = False) -> None:
        """Offer food, and call `then` from the loop when the hopper is down again.

        A `blind` feed runs its full time whatever the sensor says: the sensor may be what broke.
        """
        assert self._feed is None
        seconds = min(seconds, MAX_HEAT_S) if self._panel.hopper.solenoid else seconds
        self._feed = _Feed(seconds, then, attempts_left=1 if blind else ATTEMPTS, blind=blind)
        self._cool()

    def stop(self) -> None:
        """Cut a feed short. Its `then` is still called."""
        if self._feed:
            self._feed.attempts_left = 0
            if self._phase != "dropping":
                self._drop()

    def idle_fault(self) -> str | None:
        """Between feeds, make sure that the hopper is let down, and say if it is up."""
        if self._feed:
            return None
        settled = self._now() - self._heat.switched_s > self._panel.hopper.travel_s
        self._panel.set_hopper(False)
        return WONT_DROP if settled and self._panel.hopper_is_up() else None

    def sensor_changed(self, up: bool) -> None:
        if self._feed is None:
            return
        if up and self._phase == "rising":
            self._hold()
        elif self._phase == "up":
            self._count(up)
        elif not up and self._phase == "dropping":
            self._finish()

    def _cool(self) -> None:
        assert self._feed
        self._phase = "cooling"
        heat_s = self._heat.seconds
        wait_s = heat_s + self._feed.seconds - MAX_HEAT_S if self._panel.hopper.solenoid else 0.0
        self._loop.call_later(max(wait_s, 0.0), self._step)

    def _step(self) -> None:
        """The present phase has run its time."""
        feed = self._feed
        assert feed
        if self._phase == "cooling":
            self._rise()
        elif self._phase == "rising" and self._panel.hopper_is_up() is False:
            feed.fault = feed.fault or WONT_RISE
            (self._hold if feed.blind else self._drop)()
        elif self._phase == "rising":
            self._hold()
        elif self._phase == "up":
            if self._panel.hopper_is_up() is False:
                feed.fault = feed.fault or "The hopper does not stay up."
            self._drop()
        else:
            self._finish()

    def _rise(self) -> None:
        assert self._feed
        self._feed.attempts_left -= 1
        # A beam that is broken already proves nothing: the sensor may be blocked or dead.
        self._feed.fault = WONT_DROP if self._panel.hopper_is_up() else None
        if self._feed.fault and not self._feed.blind:
            self._drop()
            return
        self._phase = "rising"
        self._loop.call_later(self._panel.hopper.travel_s, self._step)
        self._drive(True)

    def _hold(self) -> None:
        assert self._feed
        self._phase = "up"
        self._count(up=self._feed.fault is None)
        self._loop.call_later(self._feed.seconds, self._step)

    def _count(self, up: bool) -> None:
        assert self._feed
        if self._seen_up_s is not None:
            self._feed.fed_s += self._now() - self._seen_up_s
        self._seen_up_s = self._now() if up else None

    def _drop(self) -> None:
        self._count(up=False)
        self._phase = "dropping"
        self._loop.call_later(self._panel.hopper.travel_s, self._step)
        self._drive(False)

    def _finish(self) -> None:
        feed = self._feed
        assert feed
        if self._panel.hopper_is_up():
            feed.fault = WONT_DROP
        if feed.fault and not feed.fed_s and feed.attempts_left > 0:
            self._cool()
            return
        self._loop.cancel(self._step)
        self._feed = None
        fed_s = round(min(feed.fed_s, feed.seconds), 3)
        feed.then(Fed(fed_s, fed_s >= WHOLE_SHARE * feed.seconds, feed.fault))

    def _drive(self, up: bool) -> None:
        assert self._feed
        if up:
            self._heat.switch(True)
            self._switched()
        try:
            self._panel.set_hopper(up)
        except PanelFault as fault:
            self._feed.fault = f"The hopper cannot be driven. {fault}"
        if not up:
            self._heat.switch(False)
            self._switched()
