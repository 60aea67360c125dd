"""The guided test of a panel: a person works each part, and the program says what is wrong."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from rig.hardware.clock import Clock
from rig.hardware.panel.base import HOUSE, LIGHTS, Panel
from rig.hardware.panel.beams import HOPPER, PORTS, UNBLOCKED_AFTER_S, Edge
from rig.hardware.ttl import TRAIN_S

PATIENCE_S = 15.0
SHOW_HOPPER_S = 1.0


class Person(Protocol):
    def tell(self, message: str) -> None: ...

    def ready(self, instruction: str) -> None:
        """Return once the person has done it."""

    def agrees(self, question: str) -> bool: ...

    def number(self, question: str, low: float, high: float) -> float: ...


class Finding(NamedTuple):
    part: str
    ok: bool
    detail: str
    reversed_beam: str | None = None
    """The beam whose `broken` level in the panel file is the wrong way round."""


def check_ports(panel: Panel, clock: Clock, person: Person) -> Iterator[Finding]:
    for port in panel.ports:
        person.ready("Keep every port clear.")
        _watch(panel, clock, 2 * UNBLOCKED_AFTER_S)
        broken_at_rest = panel.broken_since(port) is not None
        person.tell(f"Now put a finger in the {port} port for a second, and take it out.")
        edges = _watch(panel, clock, PATIENCE_S, until=_a_port_changed_twice)
        yield _judge_port(port, broken_at_rest, {edge.sensor for edge in edges} - {HOPPER})


def _a_port_changed_twice(edges: list[Edge]) -> bool:
    sensors = [edge.sensor for edge in edges]
    return any(sensors.count(port) >= 2 for port in PORTS)


def _judge_port(port: str, broken_at_rest: bool, changed: set[str]) -> Finding:
    part = f"{port} port"
    if changed - {port}:
        others = " and ".join(sorted(changed - {port}))
        return Finding(part, False, f"The {others} beam answered. Check the pins under [beams].")
    if not changed:
        state = "reads as blocked" if broken_at_rest else "never changed"
        return Finding(part, False, f"The beam {state}. Clean it, and check its pin and cable.")
    if broken_at_rest:
        return Finding(part, False, "The beam's polarity is reversed.", reversed_beam=port)
    return Finding(part, True, "The beam sees a peck.")


def check_lights(panel: Panel, person: Person) -> Iterator[Finding]:
    panel.set_light(HOUSE, 0)
    for name in (name for name in LIGHTS if name in panel.lights):
        panel.set_light(name, 1)
        lit = person.agrees(f"Is the {name} light on, at its full brightness, and no other?")
        panel.set_light(name, 0)
        dark = person.agrees(f"Is the {name} light off now?")
        if lit and dark:
            detail = "It switches on and off."
        elif lit or dark:
            detail = "It does not switch. Check its wiring under [lights], and the lamp."
        else:
            detail = "Its polarity is reversed. Change its 'on' level under [lights]."
        yield Finding(f"{name} light", lit and dark, detail)
    panel.set_light(HOUSE, 1)


def check_hopper(panel: Panel, clock: Clock, person: Person) -> Iterator[Finding]:
    person.ready("Keep your fingers out of the hopper, and watch it.")
    # It is down again before any question is asked: a solenoid must not wait on a person.
    readings = []
    for up in (False, True, False):
        panel.set_hopper(up)
        _watch(panel, clock, panel.hopper.travel_s)
        readings.append(panel.hopper_is_up())
        _watch(panel, clock, SHOW_HOPPER_S)
        readings.append(panel.hopper_is_up())
    if not person.agrees("Did the hopper rise until the food was in reach, and then drop?"):
        remedy = "pin and 'on' level" if panel.hopper.solenoid else "angles and board"
        yield Finding("hopper", False, f"It does not move properly. Check its power, {remedy}.")
        return
    yield Finding("hopper", True, "It rises and drops.")
    if panel.hopper.has_sensor:
        yield _judge_hopper_beam(in_time=readings[2::2], settled=readings[1::2])


def _judge_hopper_beam(in_time: list[bool | None], settled: list[bool | None]) -> Finding:
    part = "hopper beam"
    if settled == [True, False, True]:
        return Finding(part, False, "The beam's polarity is reversed.", reversed_beam=HOPPER)
    if settled != [False, True, False]:
        return Finding(part, False, "It does not follow the hopper. Clean it, and check its pin.")
    if in_time != [True, False]:
        return Finding(part, False, "The hopper is slow. Clean it, or raise travel_s.")
    return Finding(part, True, "It confirms both moves in time.")


def check_ttl(panel: Panel, clock: Clock, person: Person) -> Iterator[Finding]:
    person.ready("Watch the TTL line on the recording system or an oscilloscope.")
    panel.mark(1, clock.now())
    _watch(panel, clock, TRAIN_S + 0.1)
    seen = person.agrees("Did you see one long pulse and then 25 short ones?")
    yield Finding("TTL line", seen, "It pulses." if seen else "Check its pin, cable and ground.")


def _watch(
    panel: Panel,
    clock: Clock,
    seconds: float,
    until: Callable[[list[Edge]], bool] = lambda edges: False,
) -> list[Edge]:
    edges: list[Edge] = []
    end_s = clock.now() + seconds
    while clock.now() < end_s and not until(edges):
        clock.wait([panel], end_s)
        edges += panel.read()
    return edges
