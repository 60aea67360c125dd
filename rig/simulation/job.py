"""A simulation runs the same loop, keeper, welfare rules and records as a real box.

It runs from dawn to dawn, starting on 3 March 2025, with a technician who logs the checks each
morning. One day and then another give the same trials as two at once. Alerts are recorded and
shown, but never sent. A `simulation` event records the version, the seed and the bird's settings.

A folder is either real or simulated for good. It is real from its first wired start, care entry or
imported trial, and simulated from its first simulated trial.

A copy made with `--out` reads its stimuli from the original. From a real bird, it takes the place
in the study but no trials. A copy that is cut short is removed.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from oscine.console import progress
from oscine.errors import OscineError
from oscine.files import PathLike, sha256_of
from oscine.files.outputs import claim_folder, refuse_irreplaceable, write_keeping
from rig.control.status import read_status
from rig.experiment.settings import EXPERIMENT_FILE, experiment_path
from rig.experiment.setup import load_setup
from rig.hardware.lock import exclusive
from rig.records.real_bird import refuse_emptying
from rig.records.store import RECORDS_FILE, Batch, Records, has_records, read_state, store
from rig.simulation.occupied import bird_for
from rig.simulation.virtual_time import Simulation

MAX_DAYS = 3650
_RECORDS_FILES = (RECORDS_FILE, f"{RECORDS_FILE}-wal", f"{RECORDS_FILE}-shm")
_COPY_FILES = (*_RECORDS_FILES, EXPERIMENT_FILE)


def simulate(
    folder: PathLike,
    days: int = 1,
    seed: int | None = None,
    *,
    out: PathLike | None = None,
    listener: PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Run the box on a virtual clock with a simulated bird, from where the folder left off.

    Parameters
    ----------
    folder : path
        The bird's folder.
    days : int
        How many more days.
    seed : int, optional
        Fixes the result of a new study. One that is under way goes on with its own.
    out : path, optional
        Work on a copy here, and leave the folder as it is.
    listener : path, optional
        A table of `path` and `p_right`, which fixes how the bird answers those stimuli.
    overwrite : bool
        Replace an earlier simulation at `out`.

    Returns
    -------
    dict
        The status afterwards, as from `read_status`, with the `seed` that was used.

    Examples
    --------
    >>> _ = init_bird("B1")
    >>> simulate("B1", days=1, seed=1, out="rehearsal")["trials"] > 100
    True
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
        _clear(copy, _COPY_FILES)
        raise


def copy_for_simulation(
    folder: Path, out: Path, overwrite: bool = False, listener: Path | None = None
) -> Path:
    """Of a real bird only its place in the study is copied, so real and simulated never mix."""
    state = read_state(folder)
    origin = state.get("origin", str(folder.resolve()))
    _refuse_loss(out, folder)
    claim_folder(out, overwrite, [folder, origin], bird=True)
    setup = load_setup(folder, simulated=None)
    assert setup.design
    bird_for(setup, listener)
    out.mkdir(parents=True, exist_ok=True)
    with exclusive(out, str(out)):
        _refuse_loss(out, folder)  # Decoding took time, and now nobody else can write.
        _clear(out, _COPY_FILES if _has_copied_experiment(out) else _RECORDS_FILES)
        write_keeping(out / EXPERIMENT_FILE, (folder / EXPERIMENT_FILE).read_bytes())
        batch = Batch(state={"origin": origin, "copied": sha256_of(out / EXPERIMENT_FILE)})
        if has_records(folder):
            _copy_progress(folder, out, batch)
        # Its stimuli were decoded just now, and the copy need not do that again.
        batch.state["design"] = setup.design.fingerprint
        batch.documents |= setup.documents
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
        "seed": simulation.setup.study_seed,
        "times_real_time": round(speed),
    }


def _refuse_loss(out: Path, source: Path) -> None:
    """Only a simulation's own records may make way for a copy."""
    refuse_emptying(out, source)
    if not has_records(out):
        refuse_irreplaceable(filter(Path.exists, (out / name for name in _RECORDS_FILES)))
        return
    with closing(Records(out)) as records:
        is_hubs = list(records.select("SELECT 1 FROM sqlite_master WHERE name GLOB 'hub_*'"))
    if is_hubs or not (out / EXPERIMENT_FILE).exists():  # Then it is a backup.
        refuse_irreplaceable([out / RECORDS_FILE])


def _has_copied_experiment(copy: Path) -> bool:
    path = copy / EXPERIMENT_FILE
    return path.is_file() and read_state(copy).get("copied") == sha256_of(path)


def _clear(copy: Path, names: Sequence[str]) -> None:
    for name in names:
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
