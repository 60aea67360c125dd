"""A peck is a beam's change from clear to broken, so a blocked beam starts and answers no trial.

The kernel stamps each edge and queues up to 1,024, so a short peck is kept however busy the box is.
The first edge of a break counts at once, and only the clearing is debounced. A port that was broken
for 5 s must be clear for 0.5 s before it counts again, so that a fluttering husk cannot peck.
"""

from collections.abc import Iterable
from typing import NamedTuple

from rig.hardware.clock import NEVER

PORTS = ("left", "centre", "right")
HOPPER = "hopper"
DEBOUNCE_S = 0.02
# A port broken this long holds a husk or a feather, not a beak. It has to stay clear for longer
# before it counts again, so that its flicker is not taken for pecks.
BLOCKED_AFTER_S = 5.0
UNBLOCKED_AFTER_S = 0.5


class Edge(NamedTuple):
    """A beam changed. For the hopper's beam, broken means that the hopper is up."""

    sensor: str
    broken: bool
    time_s: float
    inferred: bool = False
    """Found by reading the level, so the true time is unknown."""

    @property
    def is_peck(self) -> bool:
        return self.broken and not self.inferred and self.sensor != HOPPER


class Beams:
    """A break counts at once; a beam counts as clear once it has stayed clear for a while.

    Clean edges alternate for each sensor, and carry the time of the raw edge.
    """

    def __init__(self, debounce_s: float = DEBOUNCE_S) -> None:
        self.broken_since: dict[str, float] = {}
        self.due_s = NEVER
        self._debounce_s = debounce_s
        self._clearing: dict[str, tuple[float, Edge]] = {}

    def looks_broken(self, sensor: str) -> bool:
        """The level that the last raw edge left."""
        return sensor in self.broken_since and sensor not in self._clearing

    def clean(self, raw_edges: Iterable[Edge], now_s: float) -> list[Edge]:
        """Take all raw edges up to `now_s`, in order, and give the clean ones now known."""
        edges: list[Edge] = []
        for edge in raw_edges:
            if edge.time_s >= self.due_s:
                edges += self._settle(edge.time_s)
            if edge.broken and edge.sensor not in self.broken_since:
                self.broken_since[edge.sensor] = edge.time_s
                edges.append(edge)
            elif edge.broken:
                self._clearing.pop(edge.sensor, None)
            elif self.looks_broken(edge.sensor):
                self._start_clearing(edge)
        if now_s >= self.due_s:
            edges += self._settle(now_s)
        return edges

    def _start_clearing(self, edge: Edge) -> None:
        broken_s = edge.time_s - self.broken_since[edge.sensor]
        was_blocked = edge.sensor != HOPPER and broken_s >= BLOCKED_AFTER_S
        settled_s = edge.time_s + (UNBLOCKED_AFTER_S if was_blocked else self._debounce_s)
        self._clearing[edge.sensor] = (settled_s, edge)
        self.due_s = min(self.due_s, settled_s)

    def _settle(self, now_s: float) -> list[Edge]:
        cleared = []
        self.due_s = NEVER
        for settled_s, edge in sorted(self._clearing.values()):
            if settled_s > now_s:
                self.due_s = settled_s
                break
            del self._clearing[edge.sensor], self.broken_since[edge.sensor]
            cleared.append(edge)
        return cleared
