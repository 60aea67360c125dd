"""Trials by the thousand, as columns: how they are hashed and inserted, and their packed copy.

The rows of the table `trials` are the records. Fetching and checking them takes about 7 µs each,
so long records also keep them in the table `blocks`, packed by columns under one checksum. A
block is made only from rows that fit their hashes. A trigger deletes it if such a row is changed,
and a block that is damaged or of another version is passed over, so the rows always decide.

A block is the SHA-256 of the rest, the length of a JSON header (4 bytes, little-endian), the
header, and then the bytes of each column in turn, whose sizes the header gives.
"""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby, repeat
from typing import Any

import numpy as np

from oscine.coded import Coded, coded
from protocols.designs.trials import pecks_in_sound
from rig.records.hashes import AS_STORED, Habit, id_of_text

VERSION = 1
PECKS_IN_SOUND = "pecks_in_sound"
DTYPES = {"integer": "<i8", "flag": "?", "real": "<f8", "time": "<f8"}
_CODE = "<u2"
_ROWS_A_STATEMENT = 256
_NATIVE = {"text": str, "integer": int, "flag": int}


@dataclass
class Block:
    """Up to 65,535 trials in a row. `further` has the members of `extra`, if they are known."""

    columns: dict[str, Coded]
    further: dict[str, Coded] | None = None

    @classmethod
    def of_rows(cls, rows: Iterable[Sequence[Any]], names: Iterable[str]) -> "Block":
        return cls(dict(zip(names, map(coded, zip(*rows, strict=True)), strict=True)))

    def __len__(self) -> int:
        return len(self.columns["trial"])

    def as_stored(self, kinds: Mapping[str, str]) -> "Block":
        """With its values as SQLite will give them back."""
        columns = {name: _as_stored(self.columns[name], kind) for name, kind in kinds.items()}
        return Block(columns, self.further)

    def ids(self, habit: Habit = ()) -> list[str]:
        """What `row_id` gives for each row. Each value is spelt once, and not once a row."""
        columns = list(self.columns.values())
        for at, form in habit:
            columns[at] = columns[at].map(form)
        parts: list[Iterable[str]] = []
        for is_constant, run in groupby(columns, lambda column: len(column.values) == 1):
            if is_constant:
                parts.append(repeat(", ".join(repr(each.values[0]) for each in run), len(self)))
            else:
                parts += [each.map(repr).tolist() for each in run]
        return [id_of_text(f"([{row}], None)") for row in map(", ".join, zip(*parts, strict=True))]

    def insert(self, connection: sqlite3.Connection, first_seq: int) -> None:
        """Binding values is most of the cost, so one that all rows share is bound once."""
        varies = tuple(len(column.values) > 1 for column in self.columns.values())
        shared = [each.values[0] for each in self.columns.values() if len(each.values) == 1]
        own = (_bound(each).tolist() for each in self.columns.values() if len(each.values) > 1)
        seqs = range(first_seq, first_seq + len(self))
        cells, width = (
            list(chain.from_iterable(zip(seqs, self.ids(), *own, strict=True))),
            2 + sum(varies),
        )
        for start in range(0, len(cells), _ROWS_A_STATEMENT * width):
            part = cells[start : start + _ROWS_A_STATEMENT * width]
            connection.execute(_statement(varies, len(part) // width), shared + part)

    def members(self) -> dict[str, Coded]:
        if self.further is None:
            self.further = members_of(self.columns["extra"])
        return self.further

    def column(self, name: str) -> Coded:
        """Also the count of pecks during each sound, which spares most readers the pecks."""
        if name == PECKS_IN_SOUND and name not in self.columns:
            timing = (self.columns[each].array(float) for each in ("onset_s", "offset_s"))
            return coded(pecks_in_sound(self.columns["pecks"].array(), *timing))
        return self.columns[name]

    def packed(self, kinds: Mapping[str, str]) -> bytes:
        header: dict[str, Any] = {"version": VERSION, "rows": len(self), "columns": []}
        own = {name: kind for name, kind in kinds.items() if name != "extra"}
        columns = [(name, kind, self.column(name)) for name, kind in own.items()]
        columns.append((PECKS_IN_SOUND, "real", self.column(PECKS_IN_SOUND)))
        columns += [(name, "further", column) for name, column in self.members().items()]
        body = []
        for name, kind, column in columns:
            values, content, codes = list(column.values), b"", b""
            if len(values) > 1:
                codes = column.codes.astype(_CODE).tobytes()
                if kind in DTYPES:
                    values, content = [], np.asarray(values, DTYPES[kind]).tobytes()
                elif name == "pecks":
                    values, content = [], zlib.compress(json.dumps(values).encode(), 1)
            header["columns"].append([name, kind, values, len(content), len(codes)])
            body += [content, codes]
        text = json.dumps(header, separators=(",", ":")).encode()
        rest = b"".join([len(text).to_bytes(4, "little"), text, *body])
        return hashlib.sha256(rest).digest() + rest

    @classmethod
    def unpacked(cls, packed: object, pecks: bool) -> "Block | None":
        """None for one that is damaged, or of another version."""
        if not isinstance(packed, bytes):
            return None
        if hashlib.sha256(memoryview(packed)[32:]).digest() != packed[:32]:
            return None
        at = 36 + int.from_bytes(packed[32:36], "little")
        header = json.loads(packed[36:at])
        if header["version"] != VERSION:
            return None
        columns: dict[str, Coded] = {}
        further: dict[str, Coded] = {}
        alike = np.zeros(header["rows"], _CODE)
        for name, kind, values, value_bytes, code_bytes in header["columns"]:
            start, middle, at = at, at + value_bytes, at + value_bytes + code_bytes
            if value_bytes and kind in DTYPES:
                values = np.frombuffer(packed[start:middle], DTYPES[kind])
            elif value_bytes and not pecks:
                continue
            elif value_bytes:
                values = json.loads(zlib.decompress(packed[start:middle]))
            codes = np.frombuffer(packed[middle:at], _CODE) if code_bytes else alike
            (further if kind == "further" else columns)[name] = Coded(values, codes)
        return cls(columns, further)


def members_of(objects: Coded) -> dict[str, Coded]:
    """A column for each member of a column of JSON objects, with None where one lacks it."""
    parsed = json.loads(f"[{','.join(objects.values)}]")
    return {
        name: _distinct([each.get(name) for each in parsed], objects)
        for name in dict.fromkeys(chain.from_iterable(parsed))
    }


def _distinct(values: list[Any], of: Coded) -> Coded:
    """By their spelling, since 1 equals True, and a list has no hash."""
    spellings = list(map(repr, values))
    return Coded(
        list(dict(zip(spellings, values, strict=True)).values()), coded(spellings).codes[of.codes]
    )


def _as_stored(column: Coded, kind: str) -> Coded:
    """Nearly all values need no change, which is found much sooner than it is made."""
    types = set(map(type, column.values))
    if types == {_NATIVE.get(kind)} and (kind != "text" or "".join(column.values).isascii()):
        return column
    if types == {float} and kind not in _NATIVE:
        numbers = np.array(column.values) + 0.0
        return Coded(np.where(np.isnan(numbers), np.array(None), numbers).tolist(), column.codes)
    return column.map(_unless_none(AS_STORED[kind]))


def _unless_none(change: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else change(value)


def _bound(column: Coded) -> Coded:
    """sqlite3 is several times slower with None, and stores NaN as NULL all the same."""
    has_none = None in column.values
    return column.map(lambda value: np.nan if value is None else value) if has_none else column


@lru_cache(maxsize=16)
def _statement(varies: tuple[bool, ...], rows: int) -> str:
    own: Iterator[str] = (f"column{number}" for number in range(3, len(varies) + 3))
    cells = ", ".join(next(own) if each else "?" for each in varies)
    values = ", ".join([f"(?, ?{', ?' * sum(varies)})"] * rows)
    return f"INSERT INTO trials SELECT column1, column2, {cells} FROM (VALUES {values})"
