"""A bird's records: one SQLite file, only ever added to, and safe against power cuts."""

import json
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Literal, cast

from oscine.errors import OscineError
from oscine.files import NO_ROOM, atomic_path
from oscine.files.outputs import RECORDS_FILE as RECORDS_FILE
from rig.records.hashes import RowCheck, as_stored, document_fits, row_id, text_hash
from rig.records.sqlite.claim import Claimed, claimed
from rig.records.sqlite.handles import locks_kept
from rig.records.sqlite.log import is_broken_off, log_path
from rig.records.sqlite.pages import Malformed, Result, Unsettled, copy_database, version_of
from rig.records.sqlite.tables import AnyTables, QueriedTables, Tables, read_tables

if TYPE_CHECKING:  # It needs NumPy, which `status` does without.
    from rig.records.blocks import Block

FORMAT_VERSION = 1
# More are read sooner from a copy of the whole file.
FEW_ROWS = 5000
BLOCK_TRIALS = 4096
# Shorter records are read soon enough without blocks, and shorter blocks save little.
PACKED_FROM_TRIALS, SHORTEST_BLOCK = 10_000, 1024
_BLOCKS_AT_ONCE = 16
_BULK_CACHE_KB = 30_000
# Earlier trials are packed a few at a time, so that a slow box is not held up.
_EARLIER_TRIALS_AT_ONCE = 2 * BLOCK_TRIALS
_BLOCKS_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS blocks (last_seq INTEGER PRIMARY KEY, packed BLOB)",
    *(
        f"CREATE TRIGGER IF NOT EXISTS blocks_after_{change} AFTER {change} ON trials "
        "BEGIN DELETE FROM blocks WHERE last_seq >= old.seq; END"
        for change in ("update", "delete")
    ),
)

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
# A row of `tables.rows` starts with its rowid, `seq` and `id`.
_VALUES = itemgetter(slice(3, None))
_REALS = [at for at, kind in enumerate(TRIAL_COLUMNS.values(), 3) if _SQL_TYPES[kind] == "REAL"]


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
    blocks: list["Block"] = field(default_factory=list)
    """Further trials, which are stored much sooner as columns."""


def event_row(wall_s: float, kind: str, message: str, **details: Any) -> Row:
    return {"time": wall_s, "kind": kind, "message": message, "details": json.dumps(details)}


class Records:
    """Reads the records of a folder, or with `write` adds to them. One thread at a time.

    A reader changes nothing in the folder and needs no lock. It takes the state, a document or a
    few rows from the last commit. Its first `select` makes a temporary copy of the whole file,
    and from then on it shows that moment.

    Examples
    --------
    >>> from rig import init_bird, simulate
    >>> folder = init_bird("B1").parent
    >>> _ = simulate(folder, days=1, seed=1)
    >>> [row["trial"] for row in Records(folder).rows_after("trials", seq=1, limit=2)]
    [2, 3]
    """

    def __init__(self, folder: Path, *, write: bool = False) -> None:
        self.path = folder / RECORDS_FILE
        self._held = ExitStack()
        self._tables: AnyTables | None = None
        with self._explained():
            self._inode = self.path.stat().st_ino
            try:
                if write:
                    self._held.enter_context(claimed(self.path))
                    self._held.enter_context(locks_kept(self.path))
                    self._use(_connect(self.path, write))
                self._check_version()
                self._log_inode = _inode_of(log_path(self.path))
            except BaseException:
                self.close()
                raise

    def at_one_moment(self, read: Callable[[], Result]) -> Result:
        """Let several brief readings see the same commit. `read` may be called again."""

        def pinned(tables: Tables) -> Result:
            self._tables = tables
            try:
                return read()
            finally:
                self._tables = None

        with self._explained():
            return read() if self._tables else read_tables(self.path, pinned)

    def version(self) -> object:
        """It changes with every commit."""
        with self._explained():
            return version_of(self.path)

    def state(self) -> dict[str, str]:
        return {name: value for _, name, value in self._read(lambda tables: tables.rows("state"))}

    def documents(self) -> set[str]:
        return set(self._read(lambda tables: tables.rowids("documents")))

    def document(self, sha256: str) -> str:
        text, checksum = self._read(
            lambda tables: [_named(tables, table, sha256) for table in ("documents", "checksums")]
        )
        if text is None:
            raise RecordsFault(f"{self.path} lacks its settings {sha256[:12]}. Restore a backup.")
        if not document_fits(sha256, text, checksum):
            raise RecordsFault(_damaged(self.path, f"its settings {sha256[:12]!r} have changed"))
        return str(text)

    def count(self, table: Table) -> int:
        """Rows are numbered without gaps, so this takes no longer for a million."""
        return self._read(lambda tables: tables.last_rowid(table))

    def rows_after(self, table: Table, seq: int = 0, limit: int = -1) -> list[Row]:
        """Rows in the order they were stored, from the one after `seq`: for keeping a copy."""
        names = ["id", *COLUMNS[table]]
        reals = [name for name, kind in COLUMNS[table].items() if _SQL_TYPES[kind] == "REAL"]

        def read(tables: AnyTables) -> list[Row]:
            found = tables.rows(table, seq, limit)
            return [{"seq": row[0], **dict(zip(names, row[2:], strict=True))} for row in found]

        if limit < 0 and self.count(table) - seq > FEW_ROWS:
            self._connect_if_needed()
        rows = self._read(read)
        for row in rows:
            row.update({name: float(row[name]) for name in reals if isinstance(row[name], int)})
        return rows

    def checked_rows(self, table: Table, skip_damaged: bool = False) -> Iterator[tuple[Any, ...]]:
        """The values of every row, each held to its hash."""
        check, last_seq = RowCheck(COLUMNS[table], numbered=table == "events"), 0
        for row in self.select(f"SELECT * FROM {table} ORDER BY seq"):
            seq, values = row[0], row[2:]
            if (skip_damaged or seq == last_seq + 1) and check.fits(seq, row[1], values):
                yield values
            elif not skip_damaged:
                raise self._changed(table, last_seq + 1)
            last_seq = seq

    def trial_blocks(self, pecks: bool = True, skip_damaged: bool = False) -> Iterator["Block"]:
        """Every trial, checked. Without `pecks`, that column may be missing."""
        from rig.records.blocks import Block

        done = 0

        def following(tables: AnyTables) -> list[tuple[Any, ...]]:
            return tables.rows("blocks", done, _BLOCKS_AT_ONCE) if "blocks" in tables else []

        with suppress(RecordsFault):  # The rows are tried next, and say what is wrong with them.
            while stored := self._read(following):
                for last_seq, _, packed in stored:
                    block = Block.unpacked(packed, pecks)
                    if block is None or done + len(block) != last_seq:
                        raise RecordsFault("A block is damaged.")
                    yield block
                    done = last_seq
        if not done or self.count("trials") - done > FEW_ROWS:
            self._connect_if_needed()
        yield from self._blocks_of_rows(done, skip_damaged)

    def select(self, query: str, *parameters: object) -> Iterator[tuple[Any, ...]]:
        self._connect_if_needed()
        with self._explained():
            # Not `yield from`, which would close the cursor late, after its connection.
            for row in self._connection.execute(query, parameters):  # noqa: UP028
                yield row

    def write(self, batch: Batch) -> None:
        """Store a batch durably. Writing it again, after an error that left doubt, adds nothing."""
        with self._explained(), self._connection as connection:
            self._check_in_place()
            connection.execute("BEGIN IMMEDIATE")
            if list(self.select("SELECT 1 FROM state WHERE name='batch' AND value=?", batch.token)):
                return
            added = self._append_trials(batch)
            self._append("events", batch.events)
            state = {**batch.state, "batch": batch.token}
            connection.executemany("REPLACE INTO state VALUES (?, ?)", state.items())
            for name, text in batch.documents.items():
                self.add_document(name, text)
        # A running box packs only when a day has ended, so that its trials are not held up.
        if added or any(event["kind"] == "day" for event in batch.events):
            with suppress(RecordsFault):  # The batch is safe, and blocks only save time.
                self._pack(added)

    def add_document(self, name: str, text: str) -> None:
        with self._explained():
            execute = self._connection.execute
            if execute("INSERT OR IGNORE INTO documents VALUES (?, ?)", (name, text)).rowcount:
                execute("CREATE TABLE IF NOT EXISTS checksums (name TEXT PRIMARY KEY, sha256 TEXT)")
                execute("REPLACE INTO checksums VALUES (?, ?)", (name, text_hash(text)))

    def verify(self) -> None:
        """Refuse a file with a damaged page, or with a row or document that has changed."""
        self._verify_log()
        (verdict,) = next(self.select("PRAGMA integrity_check(1)"))
        if verdict != "ok":
            raise RecordsFault(_damaged(self.path, verdict))
        for table in COLUMNS:
            deque(self.checked_rows(table), maxlen=0)
        for name in self.documents():
            self.document(name)

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy, also while a box is running. After `verify`, of what passed."""
        self._connect_if_needed()
        with (
            self._explained(path.parent),
            atomic_path(path) as temporary,
            closing(sqlite3.connect(temporary)) as copy,
        ):
            self._connection.backup(copy)
            copy.execute("PRAGMA journal_mode = WAL")

    def close(self) -> None:
        self._held.close()

    def _read(self, read: Callable[[AnyTables], Result]) -> Result:
        return self.at_one_moment(lambda: read(cast(Tables, self._tables)))

    def _use(self, connection: sqlite3.Connection) -> None:
        self._connection = self._held.enter_context(closing(connection))
        self._tables = QueriedTables(self.select)

    def _connect_if_needed(self) -> None:
        if self._tables is None:
            with self._explained():
                self._use(self._reading_connection())

    def _reading_connection(self) -> sqlite3.Connection:
        import tempfile  # `status` needs none.

        try:
            scratch = self._held.enter_context(tempfile.TemporaryDirectory(prefix="oscine-"))
            copy_database(self.path, copy := Path(scratch, RECORDS_FILE))
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            raise RecordsFault(
                f"Reading all of {self.path} needs room for a copy in {tempfile.gettempdir()}. "
                "Make room there, or set TMPDIR to a folder on another disk."
            ) from error
        return open_database(copy, "immutable=1")

    def _verify_log(self) -> None:
        with self._explained():
            if is_broken_off(self.path):
                raise RecordsFault(_damaged(self.path, "its log breaks off before the last rows"))

    def _check_in_place(self) -> None:
        """SQLite would go on writing to a deleted file, and all of that would be lost."""
        if self.path.stat().st_ino != self._inode:
            raise RecordsFault(f"{self.path} was replaced while it was in use.")
        if _inode_of(log_path(self.path)) != self._log_inode:
            raise RecordsFault(
                f"Another program removed the log of {self.path} while it was in use. Through a "
                "network mount, open only a backup with other programs."
            )

    def _changed(self, table: Table, seq: int) -> RecordsFault:
        cause = f"row {seq} of its {table} is not as it was written"
        return RecordsFault(
            f"{_damaged(self.path, cause)} Without a backup, "
            f"rig.read_{table}(folder, skip_damaged=True) gives the other rows."
        )

    def _blocks_of_rows(self, after: int, skip_damaged: bool = False) -> Iterator["Block"]:
        from rig.records.blocks import Block

        check = RowCheck(TRIAL_COLUMNS, numbered=False)

        def following(tables: AnyTables) -> list[tuple[Any, ...]]:
            rows = tables.rows("trials", after, BLOCK_TRIALS)
            return list(map(_with_floats, rows)) if isinstance(tables, Tables) else rows

        while rows := self._read(following):
            block, kept = Block.of_rows(map(_VALUES, rows), TRIAL_COLUMNS), []
            for row, expected in zip(rows, block.ids(check.habit), strict=True):
                is_next = skip_damaged or row[0] == after + 1
                if is_next and (row[2] == expected or check.fits(row[0], row[2], _VALUES(row))):
                    kept.append(row)
                elif not skip_damaged:
                    raise self._changed("trials", after + 1)
                after = row[0]
            if len(kept) == len(rows):
                yield block
            elif kept:
                yield Block.of_rows(map(_VALUES, kept), TRIAL_COLUMNS)

    def _append_trials(self, batch: Batch) -> dict[int, "Block"]:
        """Gives those that were stored as blocks, each by the number of the row before it."""
        rows, blocks, added = batch.trials, batch.blocks, {}
        if len(rows) < SHORTEST_BLOCK:
            self._append("trials", rows)
        else:
            from rig.records.blocks import Block

            values = list(map(itemgetter(*TRIAL_COLUMNS), rows))
            parts = (values[at : at + BLOCK_TRIALS] for at in range(0, len(rows), BLOCK_TRIALS))
            blocks = [*(Block.of_rows(part, TRIAL_COLUMNS) for part in parts), *blocks]
        if blocks:  # A smaller cache would spill pages to the log, and some of them twice.
            self._connection.execute(f"PRAGMA cache_size = -{_BULK_CACHE_KB}")
        for block in blocks:
            added[before := self.count("trials")] = stored = block.as_stored(TRIAL_COLUMNS)
            stored.insert(self._connection, before + 1)
        return added

    def _pack(self, added: Mapping[int, "Block"]) -> None:
        """Add blocks for the trials that have none. Those just `added` need not be read back."""
        with self._explained(), self._connection as connection:
            if (count := self.count("trials")) < PACKED_FROM_TRIALS:
                return
            connection.execute("BEGIN IMMEDIATE")
            for statement in _BLOCKS_SCHEMA:
                connection.execute(statement)
            done = self._read(lambda tables: tables.last_rowid("blocks"))
            until = done + _EARLIER_TRIALS_AT_ONCE + sum(map(len, added.values()))
            while done < until and (done in added or count - done >= SHORTEST_BLOCK):
                block = added.get(done) or next(self._blocks_of_rows(done))
                try:
                    packed = block.packed(TRIAL_COLUMNS)
                except (TypeError, ValueError, AttributeError) as error:
                    raise RecordsFault(f"A trial's pecks or extra are odd: {error}") from error
                done += len(block)
                connection.execute("INSERT INTO blocks VALUES (?, ?)", (done, packed))

    def _append(self, table: Table, rows: list[Row]) -> None:
        if not rows:
            return
        columns = COLUMNS[table]
        numbered = enumerate((as_stored(row, columns) for row in rows), self.count(table) + 1)
        self._connection.executemany(
            f"INSERT INTO {table} VALUES (?, ?{', ?' * len(columns)})",
            ((seq, row_id(row, seq if table == "events" else None), *row) for seq, row in numbered),
        )

    def _check_version(self) -> None:
        version = self._read(lambda tables: tables.user_version)
        if version == 0:  # Starting afresh on an emptied file would forget the bird's progress.
            raise RecordsFault(_damaged(self.path, "it is empty or not Oscine's"))
        if version != FORMAT_VERSION:
            raise RecordsFault(
                f"{self.path} has format {version}, and this Oscine reads only format "
                f"{FORMAT_VERSION}. Use the version that wrote it."
            )

    @contextmanager
    def _explained(self, place: Path | None = None) -> Iterator[None]:
        try:
            yield
        except Claimed:
            raise RecordsFault(
                f"{self.path} is being written from another computer or through another mount, "
                "and a second writer would damage it. Give the command on the box itself, in the "
                "folder that it runs, or from the hub."
            ) from None
        except Unsettled as error:
            raise RecordsFault(
                f"Cannot read {self.path}: {error}. If it is being written or copied, try again. "
                "Otherwise it is damaged: move it aside and put a backup in its place."
            ) from error
        except (OSError, sqlite3.OperationalError) as error:
            if str(error).startswith("Could not decode"):
                raise RecordsFault(_damaged(self.path, "some text is garbled")) from error
            raise RecordsFault(
                f"Cannot use {place or self.path}: {getattr(error, 'strerror', error)}. "
                "Check that it is there, and that its disk has room and can be written."
            ) from error
        except (sqlite3.DatabaseError, Malformed) as error:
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


def open_database(path: Path, options: str) -> sqlite3.Connection:
    uri = f"{file_uri(path.absolute())}?{options}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def file_uri(path: PurePath) -> str:
    """`as_uri` makes a host of a Windows share's server, and SQLite refuses a host."""
    uri = path.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def _connect(path: Path, write: bool) -> sqlite3.Connection:
    connection = open_database(path, "mode=rw" if write else "mode=ro")
    try:
        connection.execute("PRAGMA synchronous = FULL")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _with_floats(row: tuple[Any, ...]) -> tuple[Any, ...]:
    """A trial from the file's pages, where a whole number is kept as an integer."""
    values = list(row)
    for at in _REALS:
        if isinstance(values[at], int):
            values[at] = float(values[at])
    return tuple(values)


def _named(tables: AnyTables, table: str, name: str) -> Any:
    rowid = tables.rowids(table).get(name) if table in tables else None
    return None if rowid is None else tables.rows(table, rowid - 1, 1)[0][2]


def _inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _declared(columns: Mapping[str, str]) -> str:
    return ", ".join(f'"{name}" {_SQL_TYPES[kind]}' for name, kind in columns.items())


def _damaged(path: Path, cause: object) -> str:
    return f"{path} is damaged ({cause}). Move it aside and put a backup in its place."
