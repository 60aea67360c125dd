"""A wired panel is made of GPIO pins and PCA9685 boards, and is checked once a second.

Each check, and each move of the hopper, compares the beams' levels with their edges. A missed edge
is mended then, but is never scored as a peck.

A board that lost power is set up again within a second, with its outputs restored. While a board
does not answer, pecks and a solenoid go on working.

Each pin and board is locked for the whole machine. So a second box, a self-test or `make-safe` is
refused while a box runs, even with another panel file.

pyoperant's sources disagree on the polarity of a Magpi's beams, so let the self-test settle it. The
preset `magpi-c` follows `local_pi.py` on the `python2-legacy` branch, where a port reads high when
broken and the hopper low when up. That branch never checks the hopper's beam, and the later
`local_pi_revc.py` has the ports low. `magpi-d` follows `local_pi_revd.py` with all four high,
although the manual says low.
"""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack

from rig.hardware.clock import NEVER, Clock
from rig.hardware.lock import exclusive_hardware
from rig.hardware.panel.base import Panel, PanelFault, do_all
from rig.hardware.panel.beams import Edge
from rig.hardware.panel.pca9685 import Pca9685
from rig.hardware.panel.pins import (
    EVENT,
    QUEUED_EVENTS,
    RISING,
    GpiodPins,
    Pins,
    RpiGpioPins,
    pin_fault,
)
from rig.hardware.panel.wiring import Wiring, remember_wiring

LIGHT_HZ, SERVO_HZ = 1000, 50
CHECK_EVERY_S = 1.0
RECHECK_AFTER_S = 0.02

PinDriver = Callable[[Wiring, Mapping[int, bool]], Pins]


def _named_driver(wiring: Wiring, outputs: Mapping[int, bool]) -> Pins:
    beams = wiring.wired_beams().values()
    if wiring.driver == "gpiod":
        return GpiodPins(beams, outputs, wiring.chip)
    return RpiGpioPins(beams, outputs)


class WiredPanel(Panel):
    """Pecks come from edge events. Once a second, pins and boards are checked against memory.

    A board that does not answer does not stop the panel from opening, since the rest may still
    feed the bird: `read` raises its fault at each check until it is back.
    """

    def __init__(self, wiring: Wiring, clock: Clock, driver: PinDriver = _named_driver) -> None:
        super().__init__(clock, wiring.hopper_facts(), wiring.light_names(), wiring.debounce_s)
        self._wired_lights = wiring.wired_lights()
        self._outputs = wiring.pin_outputs()
        self._servo = wiring.hopper.servo
        self._sensors = {
            beam.pin: (name, beam.broken == "high") for name, beam in wiring.wired_beams().items()
        }
        self._suspects: set[str] = set()
        self._check_s, self._hopper_check_s = clock.now(), NEVER
        self._boards = _boards(wiring)
        with ExitStack() as held:
            held.enter_context(hold_panel(wiring))
            try:
                off = {output.pin: output.on == "low" for output in self._outputs.values()}
                self._pins = driver(wiring, off)
                held.callback(self._pins.close)
                # A beam that is broken from the start is no peck.
                self._beams.broken_since = dict.fromkeys(self._broken_now(), clock.now())
            except OSError as error:
                raise pin_fault(error) from error
            for board in self._boards.values():
                held.callback(board.close)
            self._descriptor = self._pins.fileno()
            try:
                self.make_safe()
            except PanelFault:
                self._check_s = clock.now()  # The first `read` tries again, and raises it.
            self._held = held.pop_all()

    def set_hopper(self, up: bool) -> None:
        # Look at the level before the travel time is over, in case the edge goes missing.
        self._hopper_check_s = self._clock.now() + 0.75 * self.hopper.travel_s
        if self._servo:
            board = self._boards[self._servo.board]
            board.set_duties({self._servo.channel: self._servo.pulse_s(up) / board.period_s})
        else:
            self._switch("solenoid", up)

    def fileno(self) -> int:
        return self._descriptor

    def _inputs_due_s(self) -> float:
        return min(self._check_s, self._hopper_check_s)

    def _raw_edges(self, now_s: float) -> list[Edge]:
        try:
            events = os.read(self._descriptor, EVENT.size * QUEUED_EVENTS)
        except BlockingIOError:
            # Checks wait for a quiet moment: they must not delay a peck or lose it to a fault.
            return self._check(now_s) if now_s >= self._inputs_due_s() else []
        except OSError as error:
            raise pin_fault(error) from error
        edges = []
        for time_ns, kind, pin in EVENT.iter_unpack(events):
            sensor, broken_is_high = self._sensors[pin]
            self._suspects.discard(sensor)
            edges.append(Edge(sensor, (kind == RISING) == broken_is_high, time_ns / 1e9))
        return edges

    def _check(self, now_s: float) -> list[Edge]:
        """Mend missed edges. A level must be wrong twice running: its edge may be on the way."""
        self._check_s = now_s + CHECK_EVERY_S
        if now_s >= self._hopper_check_s:
            self._hopper_check_s = NEVER
        try:
            broken = self._broken_now()
        except OSError as error:
            raise pin_fault(error) from error
        names = (name for name, _ in self._sensors.values())
        wrong = {name for name in names if (name in broken) != self._beams.looks_broken(name)}
        missed, self._suspects = wrong & self._suspects, wrong - self._suspects
        if wrong:
            self._check_s = now_s + RECHECK_AFTER_S
        else:
            do_all(board.verify for board in self._boards.values())
        return [Edge(name, name in broken, now_s, inferred=True) for name in sorted(missed)]

    def _broken_now(self) -> set[str]:
        return {name for pin, (name, high) in self._sensors.items() if self._pins.read(pin) == high}

    def _set_light(self, name: str, level: float) -> None:
        light = self._wired_lights[name]
        if light.board is None:
            self._switch(name, level > 0)
        else:
            lit = level * light.brightness
            duty = lit if light.on == "high" else 1 - lit
            self._boards[light.board].set_duties(dict.fromkeys(light.channels, duty))

    def _has_ttl(self) -> bool:
        return "ttl" in self._outputs

    def _set_ttl(self, high: bool) -> None:
        self._switch("ttl", high)

    def _switch(self, name: str, on: bool) -> None:
        output = self._outputs[name]
        try:
            self._pins.write(output.pin, on == (output.on == "high"))
        except OSError as error:
            raise pin_fault(error) from error

    def _release(self) -> None:
        self._held.close()


def _boards(wiring: Wiring) -> dict[int, Pca9685]:
    rates_hz = dict.fromkeys(sorted(wiring.light_boards()), LIGHT_HZ)
    if wiring.hopper.servo:
        rates_hz[wiring.hopper.servo.board] = SERVO_HZ
    return {address: Pca9685(wiring.i2c_bus, address, hz) for address, hz in rates_hz.items()}


def hold_panel(wiring: Wiring) -> AbstractContextManager[None]:
    """Lock each pin and board, so that no other panel file that shares one can be opened."""
    if sys.platform != "linux":
        raise PanelFault("A real panel needs Linux. Run this on the box's Raspberry Pi.")
    chip = wiring.chip or "the header"
    beams = [f"pin {beam.pin} of {chip}" for beam in wiring.wired_beams().values()]
    outputs = [f"pin {output.pin} of {chip}" for output in wiring.pin_outputs().values()]
    boards = [f"board {address:#x} on I2C bus {wiring.i2c_bus}" for address in _boards(wiring)]
    return exclusive_hardware(beams + outputs + boards)


def open_panel(wiring: Wiring, clock: Clock) -> Panel:
    """Take the panel for this process alone, with the hopper down and the port lights off.

    Parameters
    ----------
    wiring : Wiring
        A panel file, as `load_wiring` reads it.
    clock : Clock
        The real clock.

    Returns
    -------
    Panel
        Use it in a `with` block, which makes the outputs safe at its end.

    Examples
    --------
    >>> open_panel(load_wiring("panel.toml"), RealClock())  # Before that file is written:
    Traceback (most recent call last):
    oscine.errors.MissingFile: There is no panel file panel.toml...
    """
    remember_wiring(wiring)
    return WiredPanel(wiring, clock)
