"""The panel as the loop sees it: beams in; lights, hopper and a TTL line out."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, Self

from oscine.errors import OscineError
from rig.hardware.clock import Clock
from rig.hardware.panel.beams import DEBOUNCE_S, HOPPER, PORTS, Beams, Edge
from rig.hardware.ttl import pulse_train

HOUSE = "house"
CUES = ("red", "green", "blue")
LIGHTS = (HOUSE, *PORTS, *CUES)
# A solenoid heats by a second for each second up, and cools as fast while down. So it is up for
# at most half of any long stretch, and for at most this long at once.
MAX_HEAT_S = 30.0


class PanelFault(OscineError):
    """The panel cannot be opened, read or driven."""


def do_all(steps: Iterable[Callable[[], None]]) -> None:
    """Try every step, then raise the first fault: one dead part must not stop the others."""
    faults = []
    for step in steps:
        try:
            step()
        except PanelFault as fault:
            faults.append(fault)
    if faults:
        raise faults[0]


class Bouts(NamedTuple):
    """Free food comes in bouts, so that each rise of the hopper is confirmed afresh."""

    up_s: float
    down_s: float


class Hopper(NamedTuple):
    """What welfare needs to know about the feeder."""

    solenoid: bool = True
    """A solenoid heats while it is up; a servo does not."""
    travel_s: float = 0.3
    """The longest that a healthy hopper takes to rise or to drop."""
    has_sensor: bool = True

    @property
    def bouts(self) -> Bouts:
        return Bouts(10.0, 10.0) if self.solenoid else Bouts(60.0, 5.0)


class Panel(ABC):
    """A clock `Source`. Call `read` after every wait. No method waits for anything to move.

    Examples
    --------
    >>> with SimulatedPanel(VirtualClock(0)) as panel:
    ...     panel.set_light("house", 1)
    ...     panel.hopper_is_up()
    False
    """

    def __init__(
        self, clock: Clock, hopper: Hopper, lights: Iterable[str], debounce_s: float = DEBOUNCE_S
    ) -> None:
        self.hopper = hopper
        self.lights = frozenset(lights)
        self.ports = tuple(port for port in PORTS if port in self.lights)
        """Those that are wired. Each has a beam and a light."""
        self._clock = clock
        self._closed = False
        self._beams = Beams(debounce_s)
        self._ttl_changes: deque[tuple[float, bool]] = deque()

    def read(self) -> list[Edge]:
        """The debounced edges since the last call. Only those with `is_peck` are pecks."""
        now_s = self._clock.now()
        if self._ttl_changes and self._ttl_changes[0][0] <= now_s:
            self._set_ttl(self._ttl_changes.popleft()[1])
        edges = self._raw_edges(now_s)
        return self._beams.clean(edges, now_s) if edges or now_s >= self._beams.due_s else edges

    def due_s(self) -> float:
        inputs_s, beams_s = self._inputs_due_s(), self._beams.due_s
        due_s = inputs_s if inputs_s < beams_s else beams_s
        return min(due_s, self._ttl_changes[0][0]) if self._ttl_changes else due_s

    def broken_since(self, sensor: str) -> float | None:
        """When a beam that is broken now was broken, or None if it is clear."""
        return self._beams.broken_since.get(sensor)

    def hopper_is_up(self) -> bool | None:
        """What the position sensor says, or None if there is none."""
        return HOPPER in self._beams.broken_since if self.hopper.has_sensor else None

    def set_light(self, name: str, level: float) -> None:
        """Set a light from 0 (off) to 1 (full). True and False serve as well."""
        if name not in self.lights:
            raise PanelFault(f"This panel has no {name} light. Add it to the panel file.")
        if not 0 <= level <= 1:
            raise ValueError(f"A light's level runs from 0 to 1, not {level}.")
        self._set_light(name, float(level))

    def mark(self, trial: int, onset_s: float) -> None:
        """Send the trial's pulse train, rising at `onset_s`, if a TTL line is wired."""
        if not self._has_ttl():
            return
        if self._ttl_changes:  # An exact onset matters more than the last trial's number.
            self._set_ttl(False)
        self._ttl_changes = deque(pulse_train(trial, onset_s))

    def make_safe(self) -> None:
        """Lower the hopper and switch off all but the house light, whatever fails on the way."""
        self._ttl_changes.clear()
        steps = [partial(self.set_hopper, False)]
        steps += [partial(self._set_light, name, 0.0) for name in sorted(self.lights - {HOUSE})]
        if self._has_ttl():
            steps.append(partial(self._set_ttl, False))
        do_all(steps)

    def close(self) -> None:
        """Make the outputs safe, and let go of the hardware."""
        if self._closed:
            return
        self._closed = True
        try:
            self.make_safe()
        finally:
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def set_hopper(self, up: bool) -> None:
        """Start the hopper moving. Its sensor's edge says when it has arrived."""

    @abstractmethod
    def fileno(self) -> int: ...

    @abstractmethod
    def _raw_edges(self, now_s: float) -> list[Edge]: ...

    @abstractmethod
    def _inputs_due_s(self) -> float: ...

    @abstractmethod
    def _set_light(self, name: str, level: float) -> None: ...

    @abstractmethod
    def _has_ttl(self) -> bool: ...

    @abstractmethod
    def _set_ttl(self, high: bool) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...
