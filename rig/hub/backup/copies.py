"""The hub's copy of a bird's records. It has the box's own format, so every reader can use it."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from oscine.errors import OscineError
from rig.control.commands import ENTRY_KINDS
from rig.hub.messages import Rows
from rig.hub.web.keys import folder_name
from rig.records.sqlite.handles import is_written_here, locks_kept
from rig.records.store import (
    COLUMNS,
    TRIAL_COLUMNS,
    Records,
    RecordsFault,
    Table,
    create_records,
    open_database,
)

COPY_VERSION = 1


def extra(column: str) -> str:
    """SQL for one of a trial's further columns. A protocol's NaN is not JSON to SQLite."""
    return f"iif(json_valid(extra), json_extract(extra, '$.{column}'), NULL)"


IS_ENTRY = f"kind IN {ENTRY_KINDS}"
# What a copy has beyond a box's records. The last two tables keep a bird's page quick.
_ADDITIONS = f"""
CREATE UNIQUE INDEX IF NOT EXISTS hub_trial_ids ON trials (id);
CREATE UNIQUE INDEX IF NOT EXISTS hub_event_ids ON events (id);
-- A trial that is imported again can have another id. It is kept once, and if it has not replaced
-- its earlier self, its later id is kept among the twins.
CREATE UNIQUE INDEX IF NOT EXISTS hub_imported ON trials (time, stimulus, response, extra)
    WHERE visit = 0;
CREATE TABLE IF NOT EXISTS hub_twins (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS hub_days ON events (kind) WHERE kind = 'day';
CREATE INDEX IF NOT EXISTS hub_entries ON events (seq) WHERE {IS_ENTRY};
CREATE TABLE IF NOT EXISTS hub_notes (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS hub_tallies (
    day, hour, stage, kind, answer, response, trials, first_seq, last_seq,
    PRIMARY KEY (day, hour, stage, kind, answer, response)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS hub_edges (
    continuum, day, hour, seq, trial, left_edge, right_edge, PRIMARY KEY (continuum, day, hour)
) WITHOUT ROWID;
"""
_HOUR = "CAST(time + utc_offset_s AS INT) / 3600 % 24"
_TALLY = f"""
INSERT INTO hub_tallies
SELECT day, {_HOUR}, stage, kind, answer, response, count(*), min(seq), max(seq)
FROM trials WHERE {{}} GROUP BY 1, 2, 3, 4, 5, 6
ON CONFLICT DO UPDATE SET trials = trials + excluded.trials, last_seq = excluded.last_seq
"""
_EDGES = f"""
REPLACE INTO hub_edges
SELECT coalesce({extra("continuum")}, ''), day, {_HOUR}, seq, trial,
    {extra("left_edge")} AS left_edge, {extra("right_edge")}
FROM trials WHERE seq > ? AND typeof(left_edge) = 'integer' ORDER BY seq
"""
_IMPORTED_BETWEEN = """
SELECT seq, id, day, time, utc_offset_s, stimulus, extra FROM trials
WHERE visit = 0 AND time BETWEEN ? AND ?
"""
_ZONES_APART_S = 26 * 3600


def copy_folder(hub: Path, name: str) -> Path:
    return hub / "birds" / folder_name(name)


class Copy(Records):
    """Holds every row that the box ever had, once, in the order of arrival."""

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        if write:
            create_records(folder)
        super().__init__(folder, write=write)
        self._writes = write
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        if self._writes:
            with self._explained():
                # What a power cut takes from the end of a copy, the box sends again.
                self._connection.executescript(f"PRAGMA synchronous = NORMAL; {_ADDITIONS}")
        version = self.note("version")
        if version is None and self._writes:
            self.set_note("version", COPY_VERSION)
        elif version != COPY_VERSION:
            raise RecordsFault(f"Another version of Oscine's hub wrote {self.path}. Use that one.")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._explained(), self._connection:
            if self._writes:
                self._check_in_place()
            self._connection.execute("BEGIN")
            yield

    def note(self, name: str, default: Any = None) -> Any:
        found = list(self.select("SELECT value FROM hub_notes WHERE name = ?", name))
        return json.loads(found[0][0]) if found else default

    def set_note(self, name: str, value: Any) -> None:
        self._change("REPLACE INTO hub_notes VALUES (?, ?)", name, json.dumps(value))

    def extend(self, table: Table, marks: list[tuple[int, str]], rows: Rows) -> tuple[int, bool]:
        """Add rows, unless there would be a gap before them. Gives the box's `seq` up to which
        all rows are now held, and whether these were taken."""
        query = (
            f"SELECT 1 FROM {table} WHERE id = ?1 UNION ALL SELECT 1 FROM hub_twins WHERE id = ?1"
        )
        held = next((seq for seq, row_id in marks if list(self.select(query, row_id))), 0)
        if marks and held != marks[0][0]:
            return held, False
        self.add(table, rows)
        return held + len(rows), True

    def add(self, table: Table, rows: Rows) -> None:
        if not rows:
            return
        if any(len(row) != 1 + len(COLUMNS[table]) for row in rows):
            raise OscineError("The box's records have other columns. Give both the same Oscine.")
        if table == "trials":
            self._correct_imported(rows)
        before = self.count(table)
        insert = f"INSERT OR IGNORE INTO {table} VALUES (NULL, ?{', ?' * len(COLUMNS[table])})"
        with self._explained():
            if self._connection.executemany(insert, rows).rowcount < len(rows):
                twin = f"SELECT ?1 WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE id = ?1)"
                row_ids = [row[:1] for row in rows]
                self._connection.executemany(f"REPLACE INTO hub_twins {twin}", row_ids)
        if table == "trials":
            self._change(_TALLY.format("seq > ?"), before)
            self._change(_EDGES, before)

    def replace_state(self, state: dict[str, str]) -> None:
        self._change("DELETE FROM state")
        for name, value in state.items():
            self._change("INSERT INTO state VALUES (?, ?)", name, value)

    def become_plain_records(self) -> None:
        """Drop the hub's additions, from a file that is to go back to a box."""
        query = "SELECT type, name FROM sqlite_schema WHERE name GLOB 'hub_*'"
        for kind, name in list(self.select(query)):
            self._change(f"DROP {kind} {name}")

    def _correct_imported(self, rows: Rows) -> None:
        """A trial that is imported anew, as with another time zone, replaces its earlier self."""
        named = (dict(zip(("id", *TRIAL_COLUMNS), row, strict=True)) for row in rows)
        if not (imported := [trial for trial in named if trial["visit"] == 0]):
            return
        times_s = [trial["time"] for trial in imported]
        span_s = min(times_s) - _ZONES_APART_S, max(times_s) + _ZONES_APART_S
        held = defaultdict(list)
        for seq, row_id, day, time_s, offset_s, stimulus, further in self.select(
            _IMPORTED_BETWEEN, *span_s
        ):
            for moment in _moments(time_s, offset_s, stimulus):
                held[moment].append((seq, row_id, day, further))
        days, places = set(), []
        for trial in imported:
            moments = _moments(trial["time"], trial["utc_offset_s"], trial["stimulus"])
            for seq, row_id, day, further in (each for key in moments for each in held[key]):
                if row_id != trial["id"] and _source(further) == _source(trial["extra"]):
                    columns = ", ".join(f'"{name}" = ?' for name in trial)
                    update = f"UPDATE OR IGNORE trials SET {columns} WHERE seq = ?"
                    self._change(update, *trial.values(), seq)
                    days |= {day, trial["day"]}
                    places.append(seq)
                    break
        if places:
            self._tally_again(days, places)

    def _tally_again(self, days: set[str], changed_seqs: list[int]) -> None:
        of_days = f"day IN ({', '.join('?' * len(days))})"
        ends = self.select(f"SELECT first_seq, last_seq FROM hub_tallies WHERE {of_days}", *days)
        seqs = [*changed_seqs, *chain.from_iterable(ends)]
        self._change(f"DELETE FROM hub_tallies WHERE {of_days}", *days)
        tally = _TALLY.format(f"seq BETWEEN ? AND ? AND {of_days}")
        self._change(tally, min(seqs), max(seqs), *days)

    def _reading_connection(self) -> sqlite3.Connection:
        """The hub's pages share the locks of its own writer, which spares them a copy."""
        if not is_written_here(self.path):
            return super()._reading_connection()
        self._held.enter_context(locks_kept(self.path))
        return open_database(self.path, "mode=ro")

    def _verify_log(self) -> None:
        """A power cut may break a copy's log anywhere, and the box then sends the rest again."""

    def _change(self, statement: str, *parameters: object) -> None:
        list(self.select(statement, *parameters))


def _moments(time_s: float, utc_offset_s: int, stimulus: str) -> list[tuple[str, int, str]]:
    """In any zone, pyoperant's trials keep their time on the lab's clock, and decide's in UTC."""
    utc_us = round(time_s * 1e6)
    return [("utc", utc_us, stimulus), ("local", utc_us + utc_offset_s * 1_000_000, stimulus)]


def _source(further: str) -> list[Any]:
    """Where an imported trial stood in the old records."""
    return list(map(json.loads(further).get, ("source_file", "session", "index")))
