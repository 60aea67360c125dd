"""Copies of a bird's records: as CSV files, or whole."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from oscine.errors import OscineError
from oscine.files import PathLike, atomic_path, provenance, write_json
from oscine.files.outputs import DATABASE_MARK, claim_file
from oscine.results.folder import result_folder
from oscine.tables import write_table
from rig.records.identity import last_good_identity
from rig.records.reading import Columns, pecks_in, read_events, read_trials
from rig.records.store import RECORDS_FILE, Records, file_uri, has_records, read_document

_ENTRIES = ("trials.csv", "pecks.csv", "events.csv", "settings.json")
# A row's id is a hash of its content. The hub's copy has further tables.
_HELD = {
    "trials": "SELECT id FROM {}.trials",
    "events": "SELECT id FROM {}.events",
    "settings": "SELECT sha256 FROM {}.documents",
    "tables": "SELECT name FROM {}.sqlite_master WHERE type = 'table' AND name != 'blocks'",
}


def export_csv(folder: PathLike, out: PathLike, *, overwrite: bool = False) -> dict[str, int]:
    """Write trials.csv, pecks.csv, events.csv and settings.json.

    Parameters
    ----------
    folder : path
        The bird's folder.
    out : path
        The folder to write.
    overwrite : bool
        Replace an earlier export there.

    Returns
    -------
    dict
        The number of rows in each table.

    Examples
    --------
    >>> _ = init_bird("B1")
    >>> _ = send_command("B1", "note", text="new perch")
    >>> export_csv("B1", "B1-csv")
    {'trials': 0, 'pecks': 0, 'events': 1}
    """
    folder = Path(folder)
    with result_folder(out, _ENTRIES, [folder], overwrite) as fresh:
        trials = read_trials(folder)
        pecks = pecks_in(trials["trial"], trials.pop("pecks"))
        tables = {"trials": trials, "pecks": pecks, "events": read_events(folder)}
        for name, columns in tables.items():
            write_table(fresh / f"{name}.csv", times_as_text(columns))
        identity, notes = last_good_identity(folder)
        record = {**made_by(folder, trials["settings"]), "identity": identity, "notes": notes}
        kinds = {name: column.dtype.kind for name, column in trials.items()}
        write_json(
            fresh / "settings.json", record | {"trials": len(trials["trial"]), "columns": kinds}
        )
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
    """Copy the records, with the study's state, to one file.

    An earlier backup is replaced only if the records hold all that it holds.
    """
    with closing(Records(Path(folder))) as records:
        copy = claim_file(out, overwrite, [records.path], DATABASE_MARK)
        records.verify()  # A damaged copy must not replace a good one.
        with atomic_path(copy) as fresh:
            records.copy_to(fresh)
            if loss := _lost_by_replacing(copy, fresh):
                raise OscineError(
                    f"{copy} {loss}, so even `overwrite=True` does not replace it. Keep it, and "
                    "give the new backup another name."
                )
    return copy


def _lost_by_replacing(earlier: Path, fresh: Path) -> str | None:
    """In words. Both files are only read, and nothing is made beside them."""
    if (journal := Path(f"{earlier}-wal")).exists() and journal.stat().st_size:
        return f"is in use, or its newest part lies in {journal.name}"
    if not earlier.exists() or not earlier.stat().st_size:
        return None
    old, new = (f"{file_uri(path.absolute())}?immutable=1" for path in (earlier, fresh))
    try:
        with closing(sqlite3.connect(old, uri=True)) as database:
            database.execute("ATTACH ? AS fresh", [new])
            for what, rows in _HELD.items():
                lost = f"{rows.format('main')} EXCEPT {rows.format('fresh')}"
                if lacking := database.execute(f"SELECT count(*) FROM ({lost})").fetchone()[0]:
                    return f"holds {what} that these records lack ({lacking})"
    except sqlite3.Error as error:
        return f"is damaged or no backup ({error})"
    return None


def times_as_text(columns: Columns) -> Columns:
    texts = dict(columns)
    if "time" in columns:
        texts["time"] = np.datetime_as_string(columns["time"], timezone="UTC")
    if "local_time" in columns:
        texts["local_time"] = np.datetime_as_string(columns["local_time"])
    return texts
