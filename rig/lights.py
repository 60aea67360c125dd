"""The lights of a box: the house light by schedule and timeout, and steady or blinking ports."""

from collections.abc import Callable

from rig.hardware.panel import HOUSE, Panel, PanelFault
from rig.loop import Loop


class Lights:
    """Never raises: a light that fails is reported, and set again by the next `refresh`."""

    def __init__(self, panel: Panel, loop: Loop, report: Callable[[str], object]) -> None:
        self._panel = panel
        self._loop = loop
        self._report = report
        self._levels = dict.fromkeys(sorted(panel.lights), False)
        self._blinks: dict[str, tuple[float, float]] = {}
        self._daytime = False
        self._timeout = False

    def set_daytime(self, daytime: bool) -> None:
        self._daytime = daytime
        self._switch(HOUSE, daytime and not self._timeout)

    def set_timeout(self, timeout: bool) -> None:
        self._timeout = timeout
        self.set_daytime(self._daytime)

    def set_port(self, port: str, on: bool, period_s: float | None = None) -> None:
        self._blinks.pop(port, None)
        self._switch(port, on)
        if on and period_s:
            self._blinks[port] = (self._loop.clock.now() + period_s / 2, period_s / 2)
        self._plan_blink()

    def clear(self) -> None:
        """Leave only what the schedule asks for."""
        for name in self._levels.keys() - {HOUSE}:
            self.set_port(name, False)
        self.set_timeout(False)

    def refresh(self) -> str | None:
        """Set every light again, in case its driver was reset. Gives the fault, if there is one."""
        faults = [self._write(name) for name in self._levels]
        return next(filter(None, faults), None)

    def _blink(self) -> None:
        now_s = self._loop.clock.now()
        for port, (due_s, half_period_s) in self._blinks.items():
            if due_s <= now_s:
                self._blinks[port] = (now_s + half_period_s, half_period_s)
                self._switch(port, not self._levels.get(port))
        self._plan_blink()

    def _plan_blink(self) -> None:
        if self._blinks:
            self._loop.call_at(min(self._blinks.values())[0], self._blink)
        else:
            self._loop.cancel(self._blink)

    def _switch(self, name: str, on: bool) -> None:
        if self._levels.get(name, on) != on:
            self._levels[name] = on
            if fault := self._write(name):
                self._report(fault)

    def _write(self, name: str) -> str | None:
        try:
            self._panel.set_light(name, self._levels[name])
        except PanelFault as fault:
            return str(fault)
        return None
