"""Copies of a bird's records: as CSV files, or whole."""

import json
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from oscine.errors import OscineError
from oscine.files import PathLike, claim_output, provenance, write_json
from oscine.results import result_folder
from oscine.tables import write_table
from rig.reading import Columns, read_events, read_pecks, read_trials
from rig.records import RECORDS_FILE, Records, has_records, read_document

_ENTRIES = ("trials.csv", "pecks.csv", "events.csv", "settings.json")


def export_csv(folder: PathLike, out: PathLike, *, overwrite: bool = False) -> dict[str, int]:
    """Write trials.csv, pecks.csv, events.csv and settings.json. Gives the rows of each table."""
    folder = Path(folder)
    with result_folder(out, _ENTRIES, [], overwrite) as fresh:
        trials = read_trials(folder, pecks=False)
        pecks = read_pecks(folder)
        # A running box may have added a trial meanwhile.
        kept = np.isin(pecks["trial"], trials["trial"])
        tables = {
            "trials": trials,
            "pecks": {name: column[kept] for name, column in pecks.items()},
            "events": read_events(folder),
        }
        for name, columns in tables.items():
            write_table(fresh / f"{name}.csv", _times_as_text(columns))
        write_json(fresh / "settings.json", made_by(folder, trials["settings"]))
    return {name: len(next(iter(columns.values()))) for name, columns in tables.items()}


def made_by(folder: Path, settings_ids: Iterable[str]) -> dict[str, Any]:
    """What made an export: the records, and the settings that its trials name, by hash."""
    settings = {
        sha256: json.loads(read_document(folder, sha256)) for sha256 in dict.fromkeys(settings_ids)
    }
    seeds = (
        each["settings"]["seed"] if each["seed"] is None else each["seed"]
        for each in settings.values()
        if "seed" in each  # Imported trials have none.
    )
    inputs = [folder / RECORDS_FILE] if has_records(folder) else []
    return provenance(settings, inputs, next(seeds, None))


def back_up(folder: PathLike, out: PathLike, *, overwrite: bool = False) -> Path:
    """Copy the records, with the study's state, to one file."""
    with closing(Records(Path(folder))) as records:
        copy = claim_output(out, overwrite)
        if copy.is_dir() or copy.resolve() == records.path.resolve():
            raise OscineError(f"Name a new file for the copy, such as backup.sqlite, not {out}.")
        records.verify()  # A damaged copy must not replace a good one.
        records.copy_to(copy)
    return copy


def _times_as_text(columns: Columns) -> Columns:
    texts = dict(columns)
    if "time" in columns:
        texts["time"] = np.datetime_as_string(columns["time"], timezone="UTC")
    if "local_time" in columns:
        texts["local_time"] = np.datetime_as_string(columns["local_time"])
    return texts
