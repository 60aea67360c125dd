"""A bird's records: one SQLite file, only ever added to, and safe against power cuts."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

from oscine.errors import OscineError
from oscine.files import atomic_path

RECORDS_FILE = "records.sqlite"
FORMAT_VERSION = 1

Row = dict[str, Any]
Table = Literal["trials", "events"]

# Times are seconds since 1970, UTC. `pecks`, `extra` and `details` hold JSON.
TRIAL_COLUMNS = {
    "bird": "text", "cohort": "text", "trial": "integer", "time": "time", "day": "text",
    "stage": "text", "visit": "integer", "kind": "text", "schedule": "text",
    "stimulus": "text", "class": "text", "answer": "text", "novel": "flag",
    "outcome": "text", "response": "text", "correct": "real", "rt_s": "real",
    "onset_s": "real", "offset_s": "real", "duration_s": "real",
    "reward": "flag", "fed_s": "real", "punish": "flag", "after_free_food": "flag",
    "simulated": "flag", "clock_synchronised": "flag", "utc_offset_s": "integer",
    "stimulus_sha256": "text", "settings": "text", "pecks": "text", "extra": "text",
}  # fmt: skip
EVENT_COLUMNS = {"time": "time", "kind": "text", "message": "text", "details": "text"}
COLUMNS: dict[Table, dict[str, str]] = {"trials": TRIAL_COLUMNS, "events": EVENT_COLUMNS}
_SQL_TYPES = {"text": "TEXT", "integer": "INT", "flag": "INT", "real": "REAL", "time": "REAL"}


class RecordsFault(OscineError):
    """The records cannot be read or written."""


@dataclass
class Batch:
    """What one transaction stores: all of it or none."""

    trials: list[Row] = field(default_factory=list)
    events: list[Row] = field(default_factory=list)
    state: dict[str, str] = field(default_factory=dict)
    """Replaces the saved value of each name."""
    documents: dict[str, str] = field(default_factory=dict)
    """Settings and designs by their hash. They never change."""
    token: str = field(default_factory=lambda: os.urandom(8).hex())


def event_row(wall_s: float, kind: str, message: str, **details: Any) -> Row:
    return {"time": wall_s, "kind": kind, "message": message, "details": json.dumps(details)}


class Records:
    """Reads the records of a folder, or with `write` adds to them. One thread at a time."""

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.path = folder / RECORDS_FILE
        with self._explained():
            self._inode = self.path.stat().st_ino
            self._connection = _connect(self.path, write)
            try:
                self._check_version()
            except BaseException:
                self.close()
                raise

    def state(self) -> dict[str, str]:
        return dict(self.select("SELECT name, value FROM state"))

    def document(self, sha256: str) -> str:
        for (text,) in self.select("SELECT text FROM documents WHERE sha256 = ?", sha256):
            return str(text)
        raise RecordsFault(f"{self.path} lacks its settings {sha256[:12]}. Restore a backup.")

    def count(self, table: Table) -> int:
        """Rows are numbered without gaps, so this takes no longer for a million."""
        return int(next(self.select(f"SELECT coalesce(max(seq), 0) FROM {table}"))[0])

    def rows_after(self, table: Table, seq: int = 0, limit: int = -1) -> list[Row]:
        """Rows in the order they were stored, from the one after `seq`: for keeping a copy."""
        names = ["seq", "id", *COLUMNS[table]]
        query = f"SELECT * FROM {table} WHERE seq > ? ORDER BY seq LIMIT ?"
        return [dict(zip(names, row, strict=True)) for row in self.select(query, seq, limit)]

    def select(self, query: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
        with self._explained():
            yield from self._connection.execute(query, parameters)

    def write(self, batch: Batch) -> None:
        """Store a batch durably. Writing it again, after an error that left doubt, adds nothing."""
        with self._explained(), self._connection as connection:
            # SQLite would go on writing to a deleted file, and all of that would be lost.
            if self.path.stat().st_ino != self._inode:
                raise RecordsFault(f"{self.path} was replaced while the box was using it.")
            connection.execute("BEGIN IMMEDIATE")
            if list(self.select("SELECT 1 FROM state WHERE name='batch' AND value=?", batch.token)):
                return
            self._append("trials", batch.trials)
            self._append("events", batch.events)
            state = {**batch.state, "batch": batch.token}
            connection.executemany("REPLACE INTO state VALUES (?, ?)", state.items())
            connection.executemany(
                "INSERT OR IGNORE INTO documents VALUES (?, ?)", batch.documents.items()
            )

    def verify(self) -> None:
        """Read every page, and refuse a file that is damaged anywhere."""
        (verdict,) = next(self.select("PRAGMA quick_check(1)"))
        if verdict != "ok":
            raise RecordsFault(_damaged(self.path, verdict))

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy, also while a box is running."""
        with (
            self._explained(),
            atomic_path(path) as temporary,
            closing(sqlite3.connect(temporary)) as copy,
        ):
            self._connection.backup(copy)

    def close(self) -> None:
        self._connection.close()

    def _append(self, table: Table, rows: list[Row]) -> None:
        if not rows:
            return
        names = COLUMNS[table]
        numbered = enumerate(map(itemgetter(*names), rows), start=self.count(table) + 1)
        self._connection.executemany(
            f"INSERT INTO {table} VALUES (?, ?{', ?' * len(names)})",
            ((seq, _row_id(table, seq, list(row)), *row) for seq, row in numbered),
        )

    def _check_version(self) -> None:
        (version,) = next(self.select("PRAGMA user_version"))
        if version == 0:  # Starting afresh on an emptied file would forget the bird's progress.
            raise RecordsFault(_damaged(self.path, "it is empty or not Oscine's"))
        if version != FORMAT_VERSION:
            raise RecordsFault(
                f"{self.path} has format {version}, and this Oscine reads only format "
                f"{FORMAT_VERSION}. Use the version that wrote it."
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            raise RecordsFault(
                f"Cannot use {self.path}: {getattr(error, 'strerror', error)}. "
                "Check that it is there, and that its disk has room and can be written."
            ) from error
        except sqlite3.DatabaseError as error:
            raise RecordsFault(_damaged(self.path, error)) from error


def has_records(folder: Path) -> bool:
    return os.path.lexists(folder / RECORDS_FILE)


def read_state(folder: Path) -> dict[str, str]:
    """What the last run saved. Empty before the first."""
    if not has_records(folder):
        return {}
    with closing(Records(folder)) as records:
        return records.state()


def houses_a_bird(state: Mapping[str, str]) -> bool:
    """Also before the first trial or food, once a wired box has started on the folder."""
    if "kind" in state:
        return state["kind"] == "real"
    return "box" in state and not json.loads(state["box"])["simulated"]


def read_document(folder: Path, sha256: str) -> str:
    with closing(Records(folder)) as records:
        return records.document(sha256)


def stored_settings(folder: Path, state: Mapping[str, str]) -> dict[str, Any] | None:
    """The experiment that the box last ran with, in plain values."""
    if "settings" not in state:
        return None
    return dict(json.loads(read_document(folder, state["settings"]))["settings"])


def create_records(folder: Path) -> None:
    """Make empty records, unless the folder has some. The file appears whole or not at all."""
    if has_records(folder):
        return
    if (leftover := folder / f"{RECORDS_FILE}-wal").exists():
        raise RecordsFault(
            f"{folder} has {leftover.name} but no {RECORDS_FILE}. Put the records back, or "
            "remove that file to begin a new study."
        )
    tables = "".join(
        f"CREATE TABLE {table} (seq INTEGER PRIMARY KEY, id TEXT, {_declared(columns)});"
        for table, columns in COLUMNS.items()
    )
    try:
        with atomic_path(folder / RECORDS_FILE) as path, closing(sqlite3.connect(path)) as new:
            new.executescript(
                f"""BEGIN; {tables}
                CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT);
                CREATE TABLE documents (sha256 TEXT PRIMARY KEY, text TEXT);
                PRAGMA user_version = {FORMAT_VERSION};
                COMMIT; PRAGMA journal_mode = WAL;"""
            )
    except (OSError, sqlite3.Error) as error:
        raise RecordsFault(f"Cannot create records in {folder}: {error}.") from error


def store(folder: Path, batch: Batch) -> None:
    """Write one batch to a folder that no box is running."""
    create_records(folder)
    with closing(Records(folder, write=True)) as records:
        records.write(batch)


def _connect(path: Path, write: bool) -> sqlite3.Connection:
    # A reader of WAL files needs to write beside them, unless nothing can be changing them.
    archived = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    options = "immutable=1" if archived and not write else "mode=rw"
    connection = sqlite3.connect(
        f"{path.absolute().as_uri()}?{options}",
        uri=True,
        isolation_level=None,
        check_same_thread=False,
    )
    try:
        connection.execute("PRAGMA synchronous = FULL" if write else "PRAGMA query_only = ON")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _declared(columns: Mapping[str, str]) -> str:
    return ", ".join(f'"{name}" {_SQL_TYPES[kind]}' for name, kind in columns.items())


def _row_id(table: Table, seq: int, values: list[Any]) -> str:
    """A hash of the row, which stays unique when a restored backup reuses trial numbers."""
    # Two events can be alike in everything else; two trials cannot.
    content = repr((values, seq if table == "events" else None))
    return hashlib.blake2b(content.encode(), digest_size=16).hexdigest()


def _damaged(path: Path, cause: object) -> str:
    return f"{path} is damaged ({cause}). Move it aside and put a backup in its place."
