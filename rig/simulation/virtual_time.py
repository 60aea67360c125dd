"""A box and its keeper on a virtual clock, with a simulated bird in the box."""

import json
import traceback
from collections.abc import Callable, Generator
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from oscine.files import provenance
from oscine.files.paths import typed_paths
from rig.box.box import turns
from rig.box.feeder import Heat
from rig.box.host import Running
from rig.box.timekeeper import EARLIEST_S
from rig.control.commands import Command
from rig.experiment.schedule import Schedule
from rig.experiment.setup import Setup, load_setup
from rig.hardware.clock import NEVER, VirtualClock
from rig.hardware.panel.base import Hopper, Panel
from rig.hardware.panel.simulated import SimulatedPanel
from rig.hardware.panel.wiring import load_wiring
from rig.hardware.sound.simulated import SimulatedPlayer
from rig.keeper.keeper import Keeper
from rig.keeper.papers import Brief, Ended, Message, Notes, Ready, Report
from rig.records.store import RecordsFault
from rig.simulation.occupied import Occupied

# Every simulation starts on this date, so that a seed fixes the whole result.
FIRST_DAY = date(2025, 3, 3)
TECHNICIAN = "simulated technician"
BIRD_WEIGHT_G = 80.0


class Simulation(Occupied):
    """A folder's box on a virtual clock. Faults can be planted through `clock`, `panel`, `player`.

    A simulated technician weighs the bird and checks its food and water each morning.
    """

    threads = False
    has_keeper = True
    trials_per_batch = 500
    clips_kept = 100_000
    clock: VirtualClock
    player: SimulatedPlayer
    survives = False
    """Go on after an exception or a failing disk, as a real box does, and do not raise it."""

    def __init__(self, folder: Path, seed: int | None = None, listener: Path | None = None) -> None:
        self.on_day: Callable[[], object] = lambda: None
        self._folder, self._seed, self.listener = folder, seed, listener
        self.setup = setup = self.load()
        self._schedule = Schedule(setup.settings.day)
        last_run = json.loads((setup.saved or {}).get("box", "{}"))
        wall_s = last_run.get("time", self._schedule.day_of(FIRST_DAY).dawn_s)
        if wall_s == self._schedule.day_at(wall_s).dawn_s:
            wall_s += 0.001  # When a box that never stopped would wake.
        clock = VirtualClock(EARLIEST_S)
        clock.wait([], round(wall_s - EARLIEST_S, 3))
        super().__init__(clock, SimulatedPanel(clock, _hopper_of(setup)), SimulatedPlayer(clock))
        self.around = VirtualSurroundings(self)

    def run_days(self, days: int) -> None:
        """Run to the dawn that ends `days` more days. A day that was begun counts as one."""
        last = self._schedule.day_at(self.clock.wall()).date + timedelta(days=days)
        self.run_until(self._schedule.day_of(last).dawn_s - EARLIEST_S)

    def run_until(self, time_s: float) -> None:
        self.until_s = self.around.until_s = time_s
        try:
            Keeper(self.around, None, Notes()).run()
        except BaseException:
            self.around.kill_box()
            self.around.end_box(0.0)
            raise

    def load(self) -> Setup:
        return load_setup(self._folder, simulated=True, seed=self._seed)

    def show(self, paper: Brief | Report) -> None:
        self.around.said.append(paper)

    def started(self, box: Running) -> None:
        super().started(box)
        settings, root = self.bird.settings, box.setup.stimulus_root
        tables = typed_paths(filter(None, (settings.curves, settings.listener)), root)
        made = provenance(settings, tables, box.setup.study_seed)
        box.log("simulation", "A simulated bird is in the box.", **made)

    def records_failed(self, problem: str) -> None:
        if not self.survives:
            raise RecordsFault(problem)

    def day_began(self) -> None:
        super().day_began()
        care = self.box.care
        weight_g = care.weights.normal_g or BIRD_WEIGHT_G
        care.obey(Command(kind="food_check", by=TECHNICIAN))
        care.obey(Command(kind="water_check", by=TECHNICIAN))
        care.obey(Command(kind="weight", amount=weight_g, by=TECHNICIAN))
        self.on_day()


class VirtualSurroundings:
    """A keeper's surroundings in a simulation. The box takes its turns while the keeper waits."""

    def __init__(self, host: Simulation) -> None:
        self.clock = host.clock
        self.until_s = host.until_s
        self.said: list[Message] = []
        self._is_hung = False
        self._host = host
        self._setup: Setup | None = host.setup
        self._turns: Generator[None, None, None] | None = None

    def hang_box(self) -> None:
        self._is_hung = self._turns is not None

    def kill_box(self) -> None:
        self.hang_box()
        if self._turns:
            self.said.append(Ended("Its process was killed (a simulated fault)."))

    def start_box(self) -> None:
        self._as_box(self._load)

    def hand_over(self, notes: Notes) -> None:
        assert self._setup
        self._host.keepers_notes = notes.model_copy(deep=True)
        self._host.panel.reopen()
        self._host.heat = Heat(self.clock.now)
        self._turns, self._setup = turns(self._host, self._setup), None
        self._as_box(self._turn)

    def end_box(self, within_s: float) -> None:
        if self._turns and not self._is_hung:
            loop, deadline_s = self._host.box.loop, self.clock.now() + within_s
            loop.post(self._host.box.stop)
            loop.call_at(deadline_s, _wake)
            while self._turns and self.clock.now() < deadline_s:
                self._as_box(self._turn)
        running, self._turns, self._setup, self._is_hung = self._turns, None, None, False
        if running:
            self._as_box(running.close)
        self.said.clear()

    def wait(self, until_s: float) -> list[Message]:
        while not self.said and self.clock.now() < until_s:
            if self._turns is None or self._is_hung:
                self.clock.wait([self._host.panel], until_s)
                self._host.panel.read()  # The simulated hopper moves only when it is looked at.
            else:
                self._as_box(partial(self._turn_until_heard, until_s))
                if self._turns is None and not any(isinstance(each, Ended) for each in self.said):
                    self.until_s = -NEVER  # The box was stopped on purpose.
                    break
        said, self.said = self.said, []
        return said if self.clock.now() < self.until_s else []

    def open_panel(self, brief: Brief) -> Panel:
        self._host.panel.reopen()
        return self._host.panel

    def hopper(self, brief: Brief) -> Hopper:
        return self._host.panel.hopper

    def keep(self, paper: Brief | Notes) -> None:
        """A simulated folder gets no sign of a real bird."""

    def took_over(self, reason: str) -> None:
        """The next box records it."""

    def tell(self, brief: Brief, title: str, body: str, sent: Callable[[], object]) -> None:
        if send := self._host.sender(self._host.setup):
            send(title, body)
        sent()

    def _load(self) -> None:
        self._setup = self._setup or self._host.load()
        self.said.append(Ready())

    def _turn(self) -> None:
        assert self._turns
        if next(self._turns, "over") == "over":
            self._turns = None

    def _turn_until_heard(self, until_s: float) -> None:
        assert self._turns
        host, now = self._host, self.clock.now
        box = host.box
        box.loop.call_at(until_s, _wake)
        for _ in self._turns:
            if self.said or self._is_hung or now() >= until_s or host.box is not box:
                return
        self._turns = None

    def _as_box(self, step: Callable[[], object]) -> None:
        """Do what the box's own process would. An exception ends that process."""
        try:
            step()
        except Exception as error:
            self._turns = None
            if not self._host.survives:
                raise
            details = "".join(traceback.format_exception(error))
            self.said.append(Ended(f"It raised {error!r}.", details))


def _wake() -> None:
    """Ends the box's wait when the keeper's ends."""


def _hopper_of(setup: Setup) -> Hopper:
    panel_file = setup.stimulus_root / setup.settings.panel
    return load_wiring(panel_file).hopper_facts() if panel_file.exists() else Hopper()
