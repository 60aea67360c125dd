"""A panel without hardware, for either clock, with faults that can be switched on."""

import heapq
import itertools
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Literal

from rig.hardware.clock import NEVER, Bell, Clock
from rig.hardware.panel.base import LIGHTS, Hopper, Panel, PanelFault
from rig.hardware.panel.beams import DEBOUNCE_S, HOPPER, PORTS, Edge

PECK_S = 0.03
SOLENOID = Hopper()

HopperFault = Literal["dead", "jammed"]


class SimulatedPanel(Panel):
    """A panel without hardware. `peck` and `set_beam` may be called from any thread.

    `outputs` holds what a bird would see: each light's level, "hopper" (1 while food is in reach)
    and "ttl". `on_output(name, level)` is called whenever one of them changes.

    Examples
    --------
    >>> clock = VirtualClock(0)
    >>> panel = SimulatedPanel(clock)
    >>> panel.peck("left", at_s=2.0)
    >>> clock.wait([panel])
    >>> [(edge.sensor, edge.time_s) for edge in panel.read()]
    [('left', 2.0)]
    """

    def __init__(
        self,
        clock: Clock,
        hopper: Hopper = SOLENOID,
        lights: Iterable[str] = LIGHTS,
        ttl: bool = False,
        ports: Iterable[str] = PORTS,
    ) -> None:
        super().__init__(clock, hopper, set(lights) - (set(PORTS) - set(ports)))
        self.outputs = dict.fromkeys((*sorted(self.lights), HOPPER, "ttl"), 0.0)
        self.on_output: Callable[[str, float], object] | None = None
        self.hopper_driven = False
        self.lights_fail = False
        self._ttl = ttl
        self._hopper_fault: HopperFault | None = None
        self._hopper_arrives_s = NEVER
        self._planned: list[tuple[float, int, str, str, bool]] = []
        self._order = itertools.count()
        self._blocked: dict[str, bool] = {}
        self._planning = threading.Lock()
        self._bell = Bell()

    def peck(self, port: str, at_s: float | None = None, duration_s: float = PECK_S) -> None:
        """Break a port's beam briefly, now or at a later monotonic time."""
        at_s = self._clock.now() if at_s is None else at_s
        self._setup(port, "beak", (at_s, True), (at_s + duration_s, False))

    def set_beam(self, port: str, broken: bool, at_s: float | None = None) -> None:
        """Block or unblock a port's beam. While it is blocked, pecks there change nothing."""
        self._setup(port, "husk", (self._clock.now() if at_s is None else at_s, broken))

    def set_hopper_fault(self, fault: HopperFault | None) -> None:
        """A dead hopper does not rise; a jammed one does not drop. None mends it."""
        self._hopper_fault = fault
        self.set_hopper(self.hopper_driven)
        self._bell.ring()

    def reopen(self) -> None:
        """As when another process takes the panel: the hopper drops, and old pecks are not seen."""
        self._closed = False
        with suppress(PanelFault):  # As on a wired panel, the next use raises it.
            self.make_safe()
        self.read()

    def set_hopper(self, up: bool) -> None:
        self.hopper_driven = up
        self._hopper_arrives_s = self._clock.now() + self.hopper.travel_s / 3

    def fileno(self) -> int:
        return self._bell.fileno()

    def _setup(self, port: str, cause: str, *changes: tuple[float, bool]) -> None:
        if port not in self.ports:
            raise ValueError(f"The ports are {', '.join(self.ports)}, not {port!r}.")
        with self._planning:
            for time_s, broken in changes:
                heapq.heappush(self._planned, (time_s, next(self._order), port, cause, broken))
        self._bell.ring()

    def _inputs_due_s(self) -> float:
        due_s = self._hopper_arrives_s
        if planned := self._planned:  # Other threads only add to it, so this needs no lock.
            next_s, _, _, _, broken = planned[0]
            if not broken and len(planned) == 1:  # No news until the beam has stayed clear.
                next_s += DEBOUNCE_S
            if next_s < due_s:
                return next_s
        return due_s

    def _raw_edges(self, now_s: float) -> list[Edge]:
        self._bell.clear()
        if self._hopper_arrives_s <= now_s:
            self._move_hopper()
        edges: list[Edge] = []
        if not self._planned:
            return edges
        with self._planning:
            while self._planned and self._planned[0][0] <= now_s:
                time_s, _, sensor, cause, broken = heapq.heappop(self._planned)
                if cause == "husk":
                    self._blocked[sensor] = broken
                elif self._blocked.get(sensor):
                    continue
                edges.append(Edge(sensor, broken, time_s))
        return edges

    def _move_hopper(self) -> None:
        arrived_s, self._hopper_arrives_s = self._hopper_arrives_s, NEVER
        up = self.hopper_driven
        if self._hopper_fault == ("dead" if up else "jammed"):
            return
        if self.hopper.has_sensor:
            with self._planning:
                heapq.heappush(self._planned, (arrived_s, next(self._order), HOPPER, HOPPER, up))
        self._show(HOPPER, float(up))

    def _set_light(self, name: str, level: float) -> None:
        if self.lights_fail:
            raise PanelFault("The lights do not answer (a simulated fault).")
        self._show(name, level)

    def _has_ttl(self) -> bool:
        return self._ttl

    def _set_ttl(self, high: bool) -> None:
        self._show("ttl", float(high))

    def _show(self, name: str, level: float) -> None:
        if self.outputs[name] != level:
            self.outputs[name] = level
            if self.on_output:
                self.on_output(name, level)

    def _release(self) -> None:
        self._move_hopper()  # Nobody reads a closed panel, and gravity does not wait for that.
        self._bell.close()
