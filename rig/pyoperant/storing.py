"""Adds imported trials to a bird's records, each once."""

import hashlib
import json
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from oscine import __version__
from oscine.coded import Coded, coded
from oscine.errors import OscineError
from oscine.files import readable
from rig.pyoperant.history import History, first_hearings, key_of
from rig.pyoperant.past import IMPORTED
from rig.records.blocks import Block
from rig.records.reading import Columns
from rig.records.real_bird import refuse_simulation
from rig.records.store import (
    BLOCK_TRIALS,
    TRIAL_COLUMNS,
    Batch,
    Records,
    Row,
    has_records,
    read_state,
    store,
)

TRIALS_AT_ONCE = 8 * BLOCK_TRIALS
# What pyoperant does not record.
_UNKNOWN = {
    "cohort": "", "schedule": "", "stimulus_sha256": "", "pecks": "[]",
    "onset_s": np.nan, "offset_s": np.nan, "duration_s": np.nan,
    "after_free_food": 0, "clock_synchronised": 0,
}  # fmt: skip


class Known:
    """What a folder's records hold already."""

    def __init__(self, folder: Path) -> None:
        self.kind = read_state(folder).get("kind")
        self.birds: set[str] = set()
        self.heard: set[str] = set()
        self.last_number, self.last_time_s = 0, -np.inf
        self._own_times: set[int] = set()
        self._moments: set[tuple[int, int]] = set()
        self._instants: set[tuple[int, str, int]] = set()
        self._places: set[tuple[str, int, int, int]] = set()
        if has_records(folder):
            with closing(Records(folder)) as records:
                self._read(records)

    def lacks(self, trials: Columns) -> Any:
        """Which rows are new. A spreadsheet rounds times, so a row's place in its file counts too.

        Times are compared on the lab's clock and in UTC, so another --timezone doubles nothing.
        """
        if not self.birds:
            return np.ones(len(trials["kind"]), bool)
        rows = zip(
            trials["local_time"].astype(np.int64).tolist(),
            trials["time"].astype(np.int64).tolist(),
            trials["source_file"],
            trials["session"].tolist(),
            trials["index"].tolist(),
            strict=True,
        )
        return np.array([not self._has(*row) for row in rows], bool)

    def _has(self, local_us: int, utc_us: int, file: str, session: int, index: int) -> bool:
        minute = local_us // 60_000_000
        return (
            local_us in self._own_times
            or (local_us, index) in self._moments
            or (utc_us, file, index) in self._instants
            or any((file, session, index, minute + off) in self._places for off in (0, -1, 1))
        )

    def _read(self, records: Records) -> None:
        query = "SELECT bird, trial, time, utc_offset_s, stimulus, visit, extra FROM trials"
        for bird, number, time_s, offset_s, stimulus, visit, extra in records.select(query):
            self.birds.add(bird)
            self.last_number = max(self.last_number, number)
            self.last_time_s = max(self.last_time_s, time_s)
            local_us = round(time_s * 1e6) + offset_s * 1_000_000
            if visit:
                self._own_times.add(local_us)
                continue
            old = json.loads(extra)
            self.heard.add(stimulus)
            self._moments.add((local_us, old["index"]))
            self._instants.add((round(time_s * 1e6), old["source_file"], old["index"]))
            minute = local_us // 60_000_000
            self._places.add((old["source_file"], old["session"], old["index"], minute))


def check_fit(history: History, known: Known, folder: Path) -> None:
    if history.trials and known.kind not in (None, _kind(history)):
        raise OscineError(
            f"{folder} holds {known.kind} trials, and these are {_kind(history)}. "
            "Import into another folder."
        )
    if history.trials and _kind(history) == "simulated":
        refuse_simulation(folder)
    if known.birds and history.bird not in known.birds:
        raise OscineError(
            f"{folder} holds the trials of {', '.join(sorted(known.birds))}, not of "
            f"{history.bird}. Import into another folder."
        )


def store_trials(folder: Path, history: History, rows: Any, known: Known, event: Row) -> None:
    """Each part is stored whole, so an import that is cut short can simply be run again."""
    batch = Batch(events=[event])
    settings = _describe_files(history, batch)
    for start in range(0, len(rows), TRIALS_AT_ONCE):
        part = rows[start : start + TRIALS_AT_ONCE]
        trials = {name: column[part] for name, column in history.trials.items()}
        trials["novel"] = first_hearings(trials["stimulus"], known.heard)
        trials["trial"] = known.last_number + start + 1 + np.arange(len(part))
        trials["settings"] = coded(trials["source_file"]).map(settings.get).array()
        batch.blocks = [
            _block({name: column[at : at + BLOCK_TRIALS] for name, column in trials.items()})
            for at in range(0, len(part), BLOCK_TRIALS)
        ]
        batch.state = {
            "kind": _kind(history),
            "trials": str(trials["trial"][-1]),
            IMPORTED: _keep(batch, sorted(known.heard)),
        }
        store(folder, batch)
        batch = Batch()


def _kind(history: History) -> str:
    return "simulated" if history.trials["simulated"][0] else "real"


def _describe_files(history: History, batch: Batch) -> dict[str, str]:
    """Each file's `settings`: what an export needs to write it again, and its snapshot."""
    settings = {}
    for file in history.files:
        description = {
            "oscine_version": __version__,
            "imported_from": file.program,
            "as_written": file.as_written,
            "further_columns": {name: key_of(name) for name in file.further},
            "snapshot": file.snapshot.model_dump(exclude_unset=True) or None,
        }
        settings[readable(file.path.name)] = _keep(batch, description)
    return settings


def _keep(batch: Batch, document: Any) -> str:
    text = json.dumps(document)
    sha256 = hashlib.sha256(text.encode()).hexdigest()
    batch.documents[sha256] = text
    return sha256


def _block(trials: Columns) -> Block:
    trials["time"] = trials["time"].astype(np.int64) / 1e6
    del trials["local_time"]
    columns = {name: coded(column) for name, column in trials.items()}
    further = {name: _plain(columns.pop(name)) for name in trials if name not in TRIAL_COLUMNS}
    members = zip(*(_members(name, each).tolist() for name, each in further.items()), strict=True)
    columns["extra"] = coded([f"{{{text}}}" for text in map(", ".join, members)])
    columns |= {name: Coded.constant(each, len(trials["time"])) for name, each in _UNKNOWN.items()}
    return Block(columns, further)


def _plain(column: Coded) -> Coded:
    """JSON has no NaN."""
    return column.map(lambda value: None if value != value else value)


def _members(name: str, column: Coded) -> Coded:
    """Each value as it stands in a JSON object."""
    values = json.dumps(column.values, separators=("\n", ""))[1:-1].split("\n")
    key = json.dumps(name)
    return Coded([f"{key}: {value}" for value in values], column.codes)
