"""Runs a box in real time: with a bird at a wired panel, or with pecks from a table."""

import gc
import json
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from oscine.console import say
from oscine.errors import OscineError
from oscine.files import PathLike
from rig.box import Box, operate
from rig.commands import Command
from rig.control import death_reported
from rig.hardware.clock import Clock, RealClock
from rig.hardware.lock import exclusive
from rig.hardware.panel import Panel
from rig.hardware.peck_script import schedule_pecks
from rig.hardware.player import Player
from rig.hardware.portaudio_player import PortAudioPlayer
from rig.hardware.simulated_panel import SimulatedPanel
from rig.hardware.systemd import Watchdog
from rig.hardware.wired_panel import open_panel
from rig.hardware.wiring import SpeakerWiring, load_wiring
from rig.host import Host
from rig.hub.link import linked
from rig.inbox import TIMEOUT_S, Inbox
from rig.loader import Loader
from rig.notify import Send, send_alert
from rig.plan import Plan, plan_without_trials
from rig.records import has_records
from rig.schedule import Schedule
from rig.settings import load_experiment
from rig.status import read_status
from rig.view import LiveView

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGQUIT)
# A dropped SSH connection must not end a bird's food, nor Ctrl-Z freeze its hopper in the air.
TERMINAL_SIGNALS = (signal.SIGHUP, signal.SIGTSTP)
# How long another thread may keep the interpreter from a peck. Python's default is 5 ms.
SWITCH_INTERVAL_S = 0.0002
AFTER_LAST_PECK_S = 10.0
MAX_LINES_WAITING = 100


class Live(Host):
    """Surrounds a box that runs in real time with its inbox, watchdog, alerts and terminal."""

    def __init__(self, plan: Plan, clock: Clock, panel: Panel, player: Player) -> None:
        super().__init__(clock, panel, player)
        self.view: LiveView | None = None
        self._loader = Loader(plan.folder, plan.simulated)
        self._watchdog = Watchdog()
        self._box: Box | None = None
        self._inbox: Inbox | None = None
        self._lines_waiting = 0

    def stop(self) -> None:
        """Safe from any thread and from a signal handler."""
        self.until_s = -math.inf
        if self._box:
            self._box.loop.post(self._box.stop)

    def load(self) -> Plan:
        # Between two boxes no loop turns, and thousands of new stimuli take their time.
        return self._loader.load(self._watchdog.feed if self._box is None else lambda: None)

    def sender(self, plan: Plan) -> Send | None:
        return None if plan.simulated else partial(send_alert, plan.settings.urls_path(plan.folder))

    def started(self, box: Box) -> None:
        self._box, self._lines_waiting = box, 0
        try:
            self._inbox = Inbox(box.plan.folder, partial(_ask_loop, box))
        except OSError as error:
            box.care.alerts.tell("inbox", f"The box cannot take commands: {error}")
        self._watchdog.ready()
        self._feed_watchdog()
        if self.view:
            self.view.follow(box)

    def stopped(self) -> None:
        self._box = None
        if self._inbox:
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

    def _line_done(self, _: Future[None]) -> None:
        self._lines_waiting -= 1

    def _feed_watchdog(self) -> None:
        assert self._box
        self._watchdog.feed()
        self._box.loop.call_later(self._watchdog.interval_s, self._feed_watchdog)


class ShiftedClock(RealClock):
    """Real time at another hour, so that a box can be tried whenever its user is awake."""

    def __init__(self, wall_s: float) -> None:
        shift_s = wall_s - time.time()
        self.wall = lambda: time.time() + shift_s

    def synchronised(self) -> bool:
        return False


def run_box(
    folder: PathLike, *, pecks: PathLike | None = None, seconds: float | None = None
) -> dict[str, Any]:
    """Run until `seconds` have passed or a signal comes. Gives the status afterwards.

    With `pecks`, a table of `time_s` and `port`, the panel is simulated and the speaker is real.
    Such trials count as simulated, and the run ends soon after the last peck.
    """
    if seconds is not None and not seconds > 0:
        raise OscineError(f"--seconds must be more than 0, not {seconds}.")
    folder = Path(folder)
    if not has_records(folder):
        load_experiment(folder)
    with exclusive(folder, str(folder)), ExitStack() as devices:
        if pecks is None:
            devices.enter_context(death_reported(folder))  # Runs last, with the hopper down.
            host, plan = _with_bird(folder, devices)
        else:
            host, plan = _with_script(folder, Path(pecks), devices)
        if seconds is not None:
            host.until_s = host.clock.now() + seconds
        if sys.stderr.isatty():
            host.view = devices.enter_context(LiveView())
        link = linked(folder, plan.simulated, host.link_failing)
        with tuned_for_latency(), _stopped_by_signals(host, plan.simulated), link:
            operate(host, plan)
    return read_status(folder)


@contextmanager
def tuned_for_latency() -> Iterator[None]:
    """Keep other threads and the garbage collector from holding up a peck for long."""
    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval_s)


def _with_bird(folder: Path, devices: ExitStack) -> tuple[Live, Plan]:
    try:
        plan = Loader(folder, simulated=False).load()
    except Exception as problem:  # noqa: BLE001 (a lab's protocol may raise anything)
        plan = plan_without_trials(folder, problem)
    clock = RealClock()
    wiring = load_wiring(folder / plan.settings.panel)
    panel = devices.enter_context(open_panel(wiring, clock))
    return Live(plan, clock, panel, _player(plan, wiring.speaker, devices)), plan


def _with_script(folder: Path, pecks: Path, devices: ExitStack) -> tuple[Live, Plan]:
    plan = Loader(folder, simulated=True).load()
    panel_file = folder / plan.settings.panel
    speaker = load_wiring(panel_file).speaker if panel_file.exists() else SpeakerWiring()
    player = _player(plan, speaker, devices)
    if player.fault:
        raise OscineError(player.fault)
    clock = ShiftedClock(next_working_hour(plan))
    panel = devices.enter_context(SimulatedPanel(clock))
    host = Live(plan, clock, panel, player)
    host.until_s = schedule_pecks(panel, pecks, clock.now()) + AFTER_LAST_PECK_S
    return host, plan


def _player(plan: Plan, speaker: SpeakerWiring, devices: ExitStack) -> Player:
    # The plan holds each stimulus to the ceiling, which a reload may change.
    player = PortAudioPlayer(speaker, plan.calibration, ceiling_db_spl=math.inf)
    return devices.enter_context(player)


def next_working_hour(plan: Plan) -> float:
    """Now, or the folder's own time, if trials would run for a while; or else when they next do."""
    wall_s = float(json.loads((plan.saved or {}).get("box", "{}")).get("time", time.time()))
    schedule = Schedule(plan.settings.day)
    day = schedule.day_at(wall_s)
    moment = day.at(wall_s)
    closes_s = min(moment.until_s, plan.settings.welfare.top_up_at_s(day))
    if moment.trials and not moment.free_food and wall_s + 600 < closes_s:
        return wall_s
    return schedule.day_at(day.next_dawn_s).trials[0][0]


def _ask_loop(box: Box, command: Command) -> Any:
    reply: Future[Any] = Future()

    def obey() -> None:
        if reply.set_running_or_notify_cancel():
            try:
                reply.set_result(box.obey(command))
            except OscineError as refusal:
                reply.set_exception(refusal)

    box.loop.post(obey)
    try:
        return reply.result(TIMEOUT_S / 3)
    except TimeoutError:
        reply.cancel()  # A command that was reported as not done must not be done later.
        raise OscineError("The box is busy or stopping, and did nothing. Try again.") from None


@contextmanager
def _stopped_by_signals(host: Live, simulated: bool) -> Iterator[None]:
    def handle(number: int, _: object) -> None:
        if simulated or number in STOP_SIGNALS:
            host.stop()

    in_main_thread = threading.current_thread() is threading.main_thread()
    wanted = (*STOP_SIGNALS, *TERMINAL_SIGNALS) if in_main_thread else ()
    # `nohup` leaves SIGHUP ignored, and that wish stands.
    numbers = [number for number in wanted if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
