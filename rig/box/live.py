"""What a box has around it in real time: its inbox, alerts, terminal, hub link and signals."""

import json
import math
import sys
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from oscine.console import say
from oscine.errors import OscineError
from rig.box.box import operate
from rig.box.host import Host, Running
from rig.box.loop import Done
from rig.control.commands import Command
from rig.control.inbox import IS_AVAILABLE, TIMEOUT_S, Inbox
from rig.control.terminal import LiveView
from rig.experiment.loader import Loader
from rig.experiment.schedule import Schedule
from rig.experiment.setup import Setup
from rig.hardware.clock import Clock, RealClock
from rig.hardware.panel.base import Panel
from rig.hardware.panel.simulated import SimulatedPanel
from rig.hardware.panel.wiring import SpeakerWiring, load_wiring
from rig.hardware.sound.base import Player
from rig.hardware.sound.portaudio import PortAudioPlayer, tuned_for_latency
from rig.hub.box_side.link import linked
from rig.keeper.signals import stopped_by_signals
from rig.simulation.peck_script import schedule_pecks
from rig.welfare.send import Send, send_alert

AFTER_LAST_PECK_S = 10.0
MAX_LINES_WAITING = 100


class Live(Host):
    """Surrounds a box that runs in real time with its inbox, alerts and terminal."""

    def __init__(self, setup: Setup, clock: Clock, panel: Panel, player: Player) -> None:
        super().__init__(clock, panel, player)
        self.view: LiveView | None = None
        self._loader = Loader(setup.folder, setup.simulated)
        self._box: Running | None = None
        self._inbox: Inbox | None = None
        self._lines_waiting = 0
        self._ended: Future[None] = Future()

    def stop(self) -> None:
        """Safe from any thread and from a signal handler."""
        self.until_s = -math.inf
        if self._box:
            self._box.loop.post(self._box.stop)

    def load(self) -> Setup:
        return self._loader.load(self.loading if self._box is None else lambda: None)

    def loading(self) -> None:
        """Between two boxes no loop turns, and thousands of new stimuli take their time."""

    def sender(self, setup: Setup) -> Send | None:
        return (
            None if setup.simulated else partial(send_alert, setup.settings.urls_path(setup.folder))
        )

    def started(self, box: Running) -> None:
        self._box, self._lines_waiting, self._ended = box, 0, Future()
        answer = partial(_ask_loop, box, self._ended)
        try:
            self._inbox = Inbox(box.setup.folder, answer) if IS_AVAILABLE else None
        except OSError as error:
            box.care.alerts.tell("inbox", f"The box cannot take commands: {error}")
        if self.view:
            self.view.follow(box.loop, partial(box.obey, Command(kind="status")))

    def stopped(self) -> None:
        self._box = None
        if self._inbox:
            self._ended.set_result(None)  # The next box must not wait for a caller to time out.
            self._inbox.close()
            self._inbox = None

    def told(self, line: str) -> None:
        # The records have every line, so a reader who has stopped reading can be passed over.
        if self._box and not self.view and self._lines_waiting < MAX_LINES_WAITING:
            self._lines_waiting += 1
            self._box.loop.in_background("terminal", partial(say, line), self._line_done)

    def link_failing(self, problem: str | None) -> None:
        """Called from the hub link's thread, with None while the link works."""
        if (box := self._box) and (problem or box.care.alerts.ongoing("hub")):
            box.loop.post(partial(box.care.alerts.track, "hub", problem))

    def _line_done(self, _: Done[None]) -> None:
        self._lines_waiting -= 1


class ShiftedClock(RealClock):
    """Real time at another hour, so that a box can be tried whenever its user is awake."""

    def __init__(self, wall_s: float) -> None:
        shift_s = wall_s - time.time()
        self.wall = lambda: time.time() + shift_s

    def synchronised(self) -> bool:
        return False


def run_live(host: Live, setup: Setup) -> None:
    """Run until stopped, with a view on a terminal and a link to the folder's hub."""
    with ExitStack() as held:
        if sys.stderr.isatty():
            host.view = held.enter_context(LiveView())
        held.enter_context(tuned_for_latency())
        held.enter_context(stopped_by_signals(host.stop, with_bird=not setup.simulated))
        held.enter_context(linked(setup.folder, setup.simulated, host.link_failing))
        operate(host, setup)


def run_with_pecks(folder: Path, pecks: Path, seconds: float | None) -> None:
    """The panel is simulated and the speaker is real. The caller holds the folder's lock."""
    setup = Loader(folder, simulated=True).load()
    panel_file = folder / setup.settings.panel
    unwired = SpeakerWiring(stereo=setup.settings.sound.stereo)
    speaker = load_wiring(panel_file).speaker if panel_file.exists() else unwired
    with open_player(setup, speaker) as player:
        if player.fault:
            raise OscineError(player.fault)
        clock = ShiftedClock(next_working_hour(setup))
        with SimulatedPanel(clock) as panel:
            host = Live(setup, clock, panel, player)
            last_peck_s = schedule_pecks(panel, pecks, clock.now())
            host.until_s = clock.now() + seconds if seconds else last_peck_s + AFTER_LAST_PECK_S
            run_live(host, setup)


def open_player(setup: Setup, speaker: SpeakerWiring) -> Player:
    # The setup holds each stimulus to the ceiling, which a reload may change.
    panel_file = None if setup.simulated else setup.folder / setup.settings.panel
    return PortAudioPlayer(
        speaker, setup.calibration, ceiling_db_spl=math.inf, panel_file=panel_file
    )


def next_working_hour(setup: Setup) -> float:
    """Now, or the folder's own time, if trials would run for a while; or else when they next do."""
    wall_s = float(json.loads((setup.saved or {}).get("box", "{}")).get("time", time.time()))
    schedule = Schedule(setup.settings.day)
    day = schedule.day_at(wall_s)
    moment = day.at(wall_s)
    closes_s = min(moment.until_s, setup.settings.welfare.top_up_at_s(day))
    if moment.trials and not moment.free_food and wall_s + 600 < closes_s:
        return wall_s
    return schedule.day_at(day.next_dawn_s).trials[0][0]


def _ask_loop(box: Running, ended: Future[None], command: Command) -> Any:
    reply: Future[Any] = Future()

    def obey() -> None:
        if reply.set_running_or_notify_cancel():
            try:
                reply.set_result(box.obey(command))
            except OscineError as refusal:
                reply.set_exception(refusal)

    box.loop.post(obey)
    wait([reply, ended], TIMEOUT_S / 3, FIRST_COMPLETED)
    if reply.cancel():  # A command that was reported as not done must not be done later.
        raise OscineError("The box is busy or stopping, and did nothing. Try again.")
    return reply.result(TIMEOUT_S / 3)
