"""Watches the box's own parts, and tries to bring back each one that fails."""

from concurrent.futures import Future
from typing import TYPE_CHECKING

from protocols.stimulus import Stimulus
from rig.hardware.beams import PORTS
from rig.hardware.clock import NEVER
from rig.hardware.panel import PanelFault
from rig.runner import load_clip
from rig.schedule import HOUR_S

if TYPE_CHECKING:
    from rig.box import Box

REOPEN_SPEAKER_S = 10.0
REST_SPEAKER_S = 600.0
FIRST_RELOAD_S = 5.0
RELOAD_S = 60.0
RESTART_AFTER_CRASH_S = 600.0
SPINNING_S = 0.01
REREAD_PANEL_S = 1.0
PANEL_QUIET_S = 5.0
BLOCKED_ALERT_S = 300.0
UNSYNCHRONISED_ALERT_S = 1800.0


class Health:
    def __init__(self, box: "Box", was_synchronised: bool) -> None:
        self.was_synchronised = was_synchronised
        self._box = box
        self._faults = box.faults
        self._loop = box.loop
        self._panel = box.host.panel
        self._player = box.host.player
        self._suspect: Stimulus | None = None
        self._unreadable_s = -NEVER
        self._synchronised_s = box.loop.clock.now()

    def start(self) -> None:
        self._faults.carry_over()
        self._faults.set("experiment", self._box.plan.problem)
        if self._box.plan.problem:
            self._loop.call_later(RELOAD_S, self._try_reload)
        self._faults.set("panel", self._box.lights.refresh())

    def review(self) -> None:
        """Look for what no event would tell."""
        self.review_clock()
        self.review_hopper()
        now_s = self._loop.clock.now()
        for port in PORTS:
            since_s = self._panel.broken_since(port)
            blocked = since_s is not None and now_s - since_s >= BLOCKED_ALERT_S
            # No free food for this: a bird could learn to bring it about.
            problem = f"The {port} port is blocked, so the bird cannot work for food. Clean it."
            self._box.care.alerts.track(f"{port}_port", problem if blocked else None, "food")
        crashed_s = self._faults.since_s.get("software")
        if crashed_s is not None and now_s - crashed_s >= RESTART_AFTER_CRASH_S:
            self._box.restart()

    def review_clock(self, believe: bool = False) -> None:
        time, now_s = self._box.time, self._loop.clock.now()
        if abs(step_s := time.review(believe)) >= 1:
            self._box.journal.log("clock", f"The clock jumped by {step_s:+.0f} s.", step_s=step_s)
        if abs(step_s) >= HOUR_S:
            message = f"The clock jumped by {step_s / HOUR_S:+.1f} h. Was the power off that long?"
            self._box.care.alerts.tell("clock_jump", message)
        self._faults.set("clock", time.problem)
        if time.synchronised:
            self.was_synchronised, self._synchronised_s = True, now_s
        lost = self.was_synchronised and now_s - self._synchronised_s >= UNSYNCHRONISED_ALERT_S
        problem = "The clock has lost its time server, so the lights may be off schedule."
        self._box.care.alerts.track("time_server", problem if lost else None)

    def review_hopper(self) -> None:
        try:
            fault = self._box.feeder.idle_fault()
        except PanelFault as error:
            fault = f"The hopper cannot be driven. {error}"
        if fault:
            self._faults.set("hopper", fault)

    def panel_failed(self, problem: str) -> None:
        self._faults.set("panel", problem)
        self._loop.call_later(PANEL_QUIET_S, self._try_panel)

    def panel_unreadable(self, problem: str) -> None:
        self.panel_failed(problem)
        now_s = self._loop.clock.now()
        # A broken descriptor can be readable for ever, and the loop would spin on it.
        if now_s - self._unreadable_s < SPINNING_S:
            self._loop.unwatch(self._panel, self._box.read_panel)
            self._loop.call_later(REREAD_PANEL_S, self._watch_panel)
        self._unreadable_s = now_s

    def speaker_lost(self, problem: str) -> None:
        self._faults.set("speaker", problem)
        self._loop.call_later(REOPEN_SPEAKER_S, self._try_speaker)

    def speaker_failing(self, problem: str) -> None:
        self._faults.set("speaker", problem)
        self._loop.call_later(REST_SPEAKER_S, self._try_speaker)

    def stimulus_failed(self, stimulus: Stimulus, error: BaseException) -> None:
        self._suspect = stimulus
        self._faults.set("stimulus", f"{stimulus.name} cannot be played. {error}")
        self._loop.call_later(FIRST_RELOAD_S, self._try_reload)

    def _watch_panel(self) -> None:
        self._loop.watch(self._panel, self._box.read_panel)

    def _try_panel(self) -> None:
        if problem := self._box.lights.refresh():
            self.panel_failed(problem)
        else:
            self._faults.set("panel", None)

    def _try_speaker(self) -> None:
        if self._player.fault:
            self._player.reopen()
        if self._player.fault:
            self.speaker_lost(self._player.fault)
        else:
            self._faults.set("speaker", None)

    def _try_reload(self) -> None:
        self._loop.in_background("sound", self._load_again, self._reloaded)

    def _load_again(self) -> None:
        plan = self._box.host.load()
        assert plan.design
        for stimulus in plan.design.stimuli:
            if self._suspect and stimulus.name == self._suspect.name:
                load_clip(plan, self._player, stimulus)

    def _reloaded(self, attempt: Future[None]) -> None:
        self._loop.call_later(RELOAD_S, self._try_reload)
        if error := attempt.exception():
            self._faults.set(
                "stimulus" if self._suspect else "experiment", str(error) or repr(error)
            )
        else:
            self._box.restart()
