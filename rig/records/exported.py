"""Reads a CSV export back, as the records that it was made from would be read."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oscine.coded import coded
from oscine.errors import OscineError
from oscine.files import read_text
from oscine.settings import parse_settings
from oscine.tables import Table, read_table
from oscine.tables.layout import MAX_TABLE_BYTES
from rig.records.identity import Identity
from rig.records.reading import Columns
from rig.records.store import TRIAL_COLUMNS, has_records

EXPORTED_FILES = TRIALS, PECKS, RECORD = "trials.csv", "pecks.csv", "settings.json"
# NumPy's letters for the kinds of column. An export of release 0.1.0 lists none.
_LETTERS = {"text": "O", "integer": "i", "real": "f", "flag": "b", "time": "M"}
_FLAGS = {"true": True, "false": False, "1": True, "0": False}


def is_export(folder: Path) -> bool:
    """A lab's own table may be called trials.csv too."""
    if has_records(folder) or not (folder / TRIALS).is_file():
        return False
    with (folder / TRIALS).open("rb") as file:
        return b"stimulus_sha256" in file.readline(100_000)


def read_export(folder: Path) -> tuple[Columns, Identity, list[str]]:
    """The trials as `read_trials` gives them, whose they are, and notes on what is amiss."""
    own = {
        name: _LETTERS[kind]
        for name, kind in TRIAL_COLUMNS.items()
        if name not in ("pecks", "extra")
    }
    table, record = read_table(folder / TRIALS, list(own)), _record(folder / RECORD)
    kinds = record.get("columns", {}) | own | {"local_time": "M"}
    names = {column: table.typed_names[column] for column in table.columns}
    names |= {name: name for name in (*own, "local_time") if name in table}
    trials = {name: _column(table, name, kinds.get(name, "O")) for name in names.values()}
    # A spreadsheet saves these in its own spelling.
    trials["day"] = coded(table.dates("day")).map(str).array()
    if len(set(trials["bird"])) > 1 and len(set(trials["trial"].tolist())) < len(table):
        raise OscineError(f"{table.path} holds several birds. Give each bird's export as it was.")
    notes = list(record.get("notes", []))
    if record.get("trials", len(table)) != len(table):
        notes.append(f"{TRIALS} has {len(table)} trials, but {record['trials']} were exported.")
    if (folder / PECKS).is_file():
        trials["pecks"] = _pecks(folder / PECKS, trials["trial"])
    else:
        notes.append(f"the export lacks {PECKS}, so pecks during sounds are not counted.")
    return trials, parse_settings(record.get("identity", {}), Identity, folder / RECORD), notes


def _record(path: Path) -> dict[str, Any]:
    try:
        return (
            dict(json.loads(read_text(path, limit_bytes=MAX_TABLE_BYTES))) if path.exists() else {}
        )
    except (ValueError, TypeError) as error:
        raise OscineError(f"{path} is damaged. Export the bird again.") from error


def _column(table: Table, name: str, kind: str) -> NDArray[Any]:
    if kind == "i":
        return table.integers(name)
    if kind == "f":
        return table.numbers(name, allow_empty=True)
    cells = table.text(name, allow_empty=kind == "O")
    if kind == "O":
        return np.array(cells, object)
    values = []
    for row, cell in enumerate(cells):
        try:
            values.append(_FLAGS[cell.lower()] if kind == "b" else np.datetime64(cell.rstrip("Z")))
        except (KeyError, ValueError) as error:
            problem = f"'{cell}' is not as Oscine wrote it. Export the bird again."
            raise table.error(row, name, problem) from error
    return np.array(values, bool if kind == "b" else "datetime64[us]")


def _pecks(path: Path, trials: NDArray[np.int64]) -> NDArray[np.object_]:
    table, of_trial = read_table(path, ["trial", "time_s", "port", "phase"]), defaultdict(list)
    pecks = zip(
        table.numbers("time_s").tolist(),
        table.text("port"),
        table.text("phase", allow_empty=True),
        strict=True,
    )
    for trial, peck in zip(table.integers("trial").tolist(), pecks, strict=True):
        of_trial[trial].append(peck)
    return np.array([json.dumps(of_trial[trial]) for trial in trials.tolist()], object)
