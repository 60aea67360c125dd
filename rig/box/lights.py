"""The lights of a box: the house light by schedule and timeout, and steady or blinking ports."""

from rig.box.loop import Callback, Loop
from rig.hardware.panel.base import HOUSE, Panel, PanelFault
from rig.welfare.faults import Faults

# The panel counts as mended once it has answered for this long.
QUIET_S = 5.0


class Lights:
    """A light that fails is a fault, and is tried again. `switched` follows the house light."""

    def __init__(self, panel: Panel, loop: Loop, faults: Faults, switched: Callback) -> None:
        self.house_is_lit = False
        """As the panel last took it."""
        self._panel = panel
        self._loop = loop
        self._faults = faults
        self._switched = switched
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
        was_blinking = self._blinks.pop(port, None)
        self._switch(port, on)
        if on and period_s:
            self._blinks[port] = (self._loop.clock.now() + period_s / 2, period_s / 2)
        if was_blinking or self._blinks:
            self._setup_blink()

    def clear(self) -> None:
        """Leave only what the schedule asks for."""
        for name in self._levels.keys() - {HOUSE}:
            self.set_port(name, False)
        self.set_timeout(False)

    def refresh(self) -> None:
        """Set every light again, in case its driver was reset."""
        written = [self._write(name) for name in self._levels]
        if all(written):
            self._faults.set("panel", None)

    def failed(self, problem: str) -> None:
        self._faults.set("panel", problem)
        self._loop.call_later(QUIET_S, self.refresh)

    def _blink(self) -> None:
        now_s = self._loop.clock.now()
        for port, (due_s, half_period_s) in self._blinks.items():
            if due_s <= now_s:
                self._blinks[port] = (now_s + half_period_s, half_period_s)
                self._switch(port, not self._levels.get(port))
        self._setup_blink()

    def _setup_blink(self) -> None:
        if self._blinks:
            self._loop.call_at(min(self._blinks.values())[0], self._blink)
        else:
            self._loop.cancel(self._blink)

    def _switch(self, name: str, on: bool) -> None:
        if self._levels.get(name, on) != on:
            self._levels[name] = on
            self._write(name)

    def _write(self, name: str) -> bool:
        try:
            self._panel.set_light(name, self._levels[name])
        except PanelFault as fault:
            self.failed(str(fault))
            return False
        if name == HOUSE:
            self.house_is_lit = self._levels[name]
            self._switched()
        return True
