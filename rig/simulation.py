"""Runs the real loop on a virtual clock, with a simulated bird in the box."""

import json
import shutil
import time
from collections.abc import Callable
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from oscine.console import progress
from oscine.errors import OscineError
from oscine.files import PathLike, claim_output, provenance
from oscine.paths import typed_paths
from rig.box import Box, operate
from rig.commands import Command
from rig.hardware.clock import VirtualClock
from rig.hardware.lock import exclusive
from rig.hardware.panel import Hopper
from rig.hardware.simulated_panel import SimulatedPanel
from rig.hardware.simulated_player import SimulatedPlayer
from rig.hardware.wiring import load_wiring
from rig.occupied import Occupied, bird_for
from rig.plan import Plan, load_plan
from rig.records import RECORDS_FILE, Batch, Records, has_records, houses_a_bird, read_state, store
from rig.schedule import Schedule
from rig.settings import EXPERIMENT_FILE, experiment_path
from rig.status import read_status
from rig.timekeeper import EARLIEST_S

# Every simulation starts on this date, so that a seed fixes the whole result.
FIRST_DAY = date(2025, 3, 3)
MAX_DAYS = 3650
KEEPER = "simulated keeper"
BIRD_WEIGHT_G = 80.0


class Simulation(Occupied):
    """A folder's box on a virtual clock. Faults can be planted through `clock`, `panel`, `player`.

    A simulated keeper weighs the bird and checks its food and water each morning.
    """

    threads = False
    trials_per_batch = 500
    clips_kept = 100_000
    clock: VirtualClock
    player: SimulatedPlayer

    def __init__(self, folder: Path, seed: int | None = None, listener: Path | None = None) -> None:
        self.on_day: Callable[[], object] = lambda: None
        self._folder, self._seed, self.listener = folder, seed, listener
        self.plan = plan = self.load()
        self._schedule = Schedule(plan.settings.day)
        last_run = json.loads((plan.saved or {}).get("box", "{}"))
        wall_s = last_run.get("time", self._schedule.day_of(FIRST_DAY).dawn_s)
        if wall_s == self._schedule.day_at(wall_s).dawn_s:
            wall_s += 0.001  # When a box that never stopped would wake.
        clock = VirtualClock(EARLIEST_S)
        clock.wait([], round(wall_s - EARLIEST_S, 3))
        super().__init__(clock, SimulatedPanel(clock, _hopper_of(plan)), SimulatedPlayer(clock))

    def run_days(self, days: int) -> None:
        """Run to the dawn that ends `days` more days. A day that was begun counts as one."""
        last = self._schedule.day_at(self.clock.wall()).date + timedelta(days=days)
        self.until_s = self._schedule.day_of(last).dawn_s - EARLIEST_S
        operate(self, self.plan)

    def load(self) -> Plan:
        return load_plan(self._folder, simulated=True, seed=self._seed)

    def started(self, box: Box) -> None:
        super().started(box)
        settings, root = self.bird.settings, box.plan.stimulus_root
        tables = typed_paths(filter(None, (settings.curves, settings.listener)), root)
        made = provenance(settings, tables, box.plan.study_seed)
        box.journal.log("simulation", "A simulated bird is in the box.", **made)

    def day_began(self) -> None:
        super().day_began()
        care = self.box.care
        weight_g = care.settings.normal_weight_g or care.history.first_weight_g or BIRD_WEIGHT_G
        care.obey(Command(kind="food_check", by=KEEPER))
        care.obey(Command(kind="water_check", by=KEEPER))
        care.obey(Command(kind="weight", amount=weight_g, by=KEEPER))
        self.on_day()


def simulate(
    folder: PathLike,
    days: int = 1,
    seed: int | None = None,
    *,
    out: PathLike | None = None,
    listener: PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Simulate `days` more days, in `folder` or in a copy at `out`. Gives the status afterwards.

    `seed` starts a new study. One that is under way goes on with its own, given in the result.
    """
    if not 1 <= days <= MAX_DAYS:
        raise OscineError(f"Simulate from 1 to {MAX_DAYS} days at a time, not {days}.")
    if seed is not None and seed < 0:
        raise OscineError(f"A seed is a whole number from 0 up, not {seed}.")
    folder, table = experiment_path(folder).parent, Path(listener) if listener else None
    if out is None:
        return _run(folder, days, seed, table)
    copy = copy_for_simulation(folder, Path(out), overwrite, table)
    try:
        return _run(copy, days, seed, table)
    except BaseException:  # A copy that was cut short must not block the same command again.
        _clear(copy)
        raise


def copy_for_simulation(
    folder: Path, out: Path, overwrite: bool = False, listener: Path | None = None
) -> Path:
    """Of a real bird only its place in the study is copied, so real and simulated never mix."""
    if out.resolve() == folder.resolve():
        raise OscineError("--out must name another folder than the bird's own.")
    claim_output(out, overwrite)
    if houses_a_bird(read_state(out)):
        raise OscineError(f"{out} holds a real bird's records, which are never overwritten.")
    plan = load_plan(folder, simulated=None)
    assert plan.design
    bird_for(plan, listener)
    state = read_state(folder)
    out.mkdir(parents=True, exist_ok=True)
    with exclusive(out, str(out)):
        _clear(out)
        shutil.copyfile(folder / EXPERIMENT_FILE, out / EXPERIMENT_FILE)
        batch = Batch(state={"origin": state.get("origin", str(folder.resolve()))})
        if has_records(folder):
            _copy_progress(folder, out, batch)
        # Its stimuli were decoded just now, and the copy need not do that again.
        batch.state["design"] = plan.design.fingerprint
        batch.documents |= plan.documents
        store(out, batch)
    return out


def _run(folder: Path, days: int, seed: int | None, listener: Path | None) -> dict[str, Any]:
    with exclusive(folder, str(folder)), progress("Simulating", days) as advance:
        simulation = Simulation(folder, seed, listener)
        simulation.on_day = advance
        began_s, virtual_s = time.perf_counter(), simulation.clock.now()
        simulation.run_days(days)
        speed = (simulation.clock.now() - virtual_s) / (time.perf_counter() - began_s)
    return read_status(folder) | {
        "folder": str(folder),
        "days": days,
        "seed": simulation.plan.study_seed,
        "times_real_time": round(speed),
    }


def _clear(copy: Path) -> None:
    for name in (RECORDS_FILE, f"{RECORDS_FILE}-wal", f"{RECORDS_FILE}-shm", EXPERIMENT_FILE):
        (copy / name).unlink(missing_ok=True)


def _copy_progress(folder: Path, out: Path, batch: Batch) -> None:
    with closing(Records(folder)) as records:
        state = records.state()
        if state.get("kind") == "simulated":
            records.copy_to(out / RECORDS_FILE)
        elif "study" in state:
            names = ("study", "design", "settings", "seed", "trials")
            batch.state |= {name: state[name] for name in names if name in state}
            batch.documents = dict(records.select("SELECT sha256, text FROM documents"))


def _hopper_of(plan: Plan) -> Hopper:
    panel_file = plan.stimulus_root / plan.settings.panel
    return load_wiring(panel_file).hopper_facts() if panel_file.exists() else Hopper()
