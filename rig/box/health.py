"""A box watches its own parts, tells the lab when one fails, and tries to bring it back.

- **The hopper does not rise, stay up or drop.** Trials stop until a feed is confirmed, and a
  restart does not clear that.
- **A port is blocked for 5 minutes.** The lab is told, but there is no early food, since a bird
  could learn to bring that about.

The next faults stop trials, and give free food while they last.

- **The lights or pins do not answer.** Trials resume when they have answered for 5 s.
- **Three sounds in a row drop out.** The box tries again after 10 minutes.
- **The speaker is lost, or its card or mixer has changed.** The box looks again every 10 s.
- **A stimulus is missing, unreadable or not loaded in 30 s.** The box looks again every minute.
- **The disk is full, read-only or silent for 30 s.** The last trial and later events wait in
  memory, and the box tries to store them every 10 s.
- **The records are damaged.** The box waits for a backup, and never begins the study afresh.
- **The protocol raises an exception.** The traceback is recorded, and the trial under way is lost.
  The box restarts from the last trial every 10 minutes.
- **The experiment cannot start.** If a bird may live in the box, it keeps the last good schedule
  and looks again every minute. A bird may live there once a wired box has started on the folder, or
  real trials were imported into it. Otherwise, the command ends with the error.

Any other error ends the box, and the keeper takes over. So does a panel that cannot be opened. A
lost terminal or Ctrl-Z does not stop a box.

After a kill or a power cut, the box lowers the hopper, sets the lights and records which trial was
lost. It tells the lab, with a food alert if it was off for an hour or more.
"""

from collections.abc import Callable
from traceback import format_exception

from oscine.errors import OscineError
from protocols.stimulus import Stimulus
from protocols.study import Study
from rig.box.feeder import Feeder
from rig.box.host import Host
from rig.box.lights import Lights
from rig.box.loop import Callback, Done, Loop
from rig.hardware.clock import NEVER
from rig.hardware.panel.base import PanelFault
from rig.hardware.panel.beams import Edge
from rig.welfare.alerts import Alerts
from rig.welfare.faults import Faults

REOPEN_SPEAKER_S = 10.0
REST_SPEAKER_S = 600.0
FIRST_RELOAD_S = 5.0
RELOAD_S = 60.0
RESTART_AFTER_CRASH_S = 600.0
SPINNING_S = 0.01
REREAD_PANEL_S = 1.0
BLOCKED_ALERT_S = 300.0


class Health:
    """`restart` hands over to a new box, on the folder as it now stands."""

    def __init__(
        self,
        host: Host,
        loop: Loop,
        faults: Faults,
        alerts: Alerts,
        lights: Lights,
        feeder: Feeder,
        restart: Callback,
    ) -> None:
        self._host = host
        self._loop = loop
        self._faults = faults
        self._alerts = alerts
        self._lights = lights
        self._feeder = feeder
        self._restart = restart
        self._suspect: Stimulus | None = None
        self._unreadable_s = -NEVER

    def start(self, problem: str | None) -> None:
        """`problem` is why the experiment could not be loaded."""
        self._faults.carry_over()
        self._faults.set("experiment", problem)
        if problem:
            self._loop.call_later(RELOAD_S, self._try_reload)
        self._lights.refresh()

    def watch_panel(self, heard: Callable[[Edge], object]) -> None:
        panel, loop = self._host.panel, self._loop

        def watch() -> None:
            loop.watch(panel, read)

        def read() -> None:
            try:
                edges = panel.read()
            except PanelFault as fault:
                self._lights.failed(str(fault))
                # A broken descriptor can be readable for ever, and the loop would spin on it.
                if loop.clock.now() - self._unreadable_s < SPINNING_S:
                    loop.unwatch(panel, read)
                    loop.call_later(REREAD_PANEL_S, watch)
                self._unreadable_s = loop.clock.now()
                return
            for edge in edges:
                heard(edge)

        watch()

    def review(self, study: Study | None) -> None:
        """Look for what no event would tell."""
        while self._host.ended_threads:
            if error := self._host.ended_threads.popleft().exc_value:
                self._faults.note_bug(
                    f"A thread raised {error!r}.", "".join(format_exception(error))
                )
        self._review_hopper()
        now_s = self._loop.clock.now()
        loss = "choose it" if study and study.feeds_freely else "work for food"
        for port in self._host.panel.ports:
            since_s = self._host.panel.broken_since(port)
            blocked = since_s is not None and now_s - since_s >= BLOCKED_ALERT_S
            blocked = blocked and (study is None or port in study.ports)
            # No free food for this: a bird could learn to bring it about.
            problem = f"The {port} port is blocked, so the bird cannot {loss}. Clean it."
            self._alerts.track(f"{port}_port", problem if blocked else None, "food")
        crashed_s = self._faults.since_s.get("software")
        if crashed_s is not None and now_s - crashed_s >= RESTART_AFTER_CRASH_S:
            self._restart()

    def review_speaker(self) -> None:
        player = self._host.player
        if player.notice:
            notice, player.notice = player.notice, None
            self._alerts.tell("calibration", notice)
        if player.fault and "speaker" not in self._faults.since_s:
            self._speaker_lost(player.fault)

    def speaker_failing(self, problem: str) -> None:
        self._faults.set("speaker", problem)
        self._loop.call_later(REST_SPEAKER_S, self._try_speaker)

    def stimulus_failed(self, stimulus: Stimulus, error: BaseException) -> None:
        self._suspect = stimulus
        self._faults.set("stimulus", f"{stimulus.name} cannot be played. {error}")
        self._loop.call_later(FIRST_RELOAD_S, self._try_reload)

    def _review_hopper(self) -> None:
        try:
            fault = self._feeder.idle_fault()
        except PanelFault as error:
            fault = f"The hopper cannot be driven. {error}"
        if fault:
            self._faults.set("hopper", fault)

    def _speaker_lost(self, problem: str) -> None:
        self._faults.set("speaker", problem)
        self._loop.call_later(REOPEN_SPEAKER_S, self._try_speaker)

    def _try_speaker(self) -> None:
        player = self._host.player
        if player.needs_restart:  # The keeper starts a new process.
            raise OscineError(player.fault)
        if player.fault:
            player.reopen()
        if player.fault:
            self._speaker_lost(player.fault)
        else:
            self._faults.set("speaker", None)

    def _try_reload(self) -> None:
        self._loop.in_background("sound", self._load_again, self._reloaded)

    def _load_again(self) -> None:
        setup = self._host.load()
        assert setup.design
        for stimulus in setup.design.stimuli:
            if self._suspect and stimulus.name == self._suspect.name:
                setup.load_clip(self._host.player, stimulus)

    def _reloaded(self, attempt: Done[None]) -> None:
        self._loop.call_later(RELOAD_S, self._try_reload)
        if error := attempt.exception():
            self._faults.set(
                "stimulus" if self._suspect else "experiment", str(error) or repr(error)
            )
        else:
            self._restart()
