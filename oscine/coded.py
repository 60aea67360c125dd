"""Long columns of few values, in a form in which each value is looked at only once.

It uses NumPy and not polars, since a box reads trials too and would otherwise need a second
reader.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Rows = NDArray[np.intp]

_MIXER = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio, whose multiples spread evenly.
_SHORT_COLUMN = 500  # A dict does these sooner than NumPy starts.


@dataclass(frozen=True, slots=True, eq=False)
class Coded:
    """A column as its `values`, and for each row the place of its value among them.

    Examples
    --------
    >>> sides = coded(["L", "R", "L"])
    >>> sides.values, sides.codes
    (['L', 'R'], array([0, 1, 0]))
    >>> sides.map(str.lower).tolist()
    ['l', 'r', 'l']
    """

    values: Any
    """A list, or an array of numbers."""
    codes: NDArray[Any]

    @classmethod
    def constant(cls, value: Any, rows: int) -> "Coded":
        return cls([value], np.zeros(rows, np.intp))

    @classmethod
    def joined(cls, parts: Sequence["Coded"]) -> "Coded":
        """One after the other. A value may then be there more than once."""
        starts = np.cumsum([0, *(len(part.values) for part in parts)])[:-1]
        codes = np.repeat(starts, list(map(len, parts)))
        codes += np.concatenate([codes[:0], *(part.codes for part in parts)])
        return cls(list(chain.from_iterable(part.values for part in parts)), codes)

    def __len__(self) -> int:
        return len(self.codes)

    def map(self, change: Callable[[Any], Any]) -> "Coded":
        return Coded(list(map(change, self.values)), self.codes)

    def merged(self) -> "Coded":
        """With equal values made one."""
        distinct = _by_dict(self.values)
        is_merged = len(distinct.values) == len(self.values)
        return self if is_merged else Coded(distinct.values, distinct.codes[self.codes])

    def array(self, dtype: DTypeLike = object) -> NDArray[Any]:
        """As floats, None is NaN. As objects, rows of one value share one object."""
        if dtype is object:
            return np.fromiter(self.values, object, len(self.values)).take(self.codes)
        return np.asarray(self.values, dtype).take(self.codes)

    def tolist(self) -> list[Any]:
        return list(self.values) * len(self) if len(self.values) == 1 else self.array().tolist()

    def first_row(self, is_sought: Callable[[Any], object]) -> int | None:
        sought = list(map(bool, map(is_sought, self.values)))
        return int(np.array(sought)[self.codes].argmax()) if any(sought) else None

    def members(self) -> Iterator[tuple[Any, Rows]]:
        """Each value with its rows."""
        narrow = self.codes.astype(np.min_scalar_type(len(self.values)))  # These sort by radix.
        ends = np.bincount(self.codes, minlength=len(self.values)).cumsum()
        return zip(self.values, np.split(narrow.argsort(kind="stable"), ends), strict=False)


def coded(column: Sequence[Any] | NDArray[Any]) -> Coded:
    """The distinct values, as Python's own types, in the order of their first rows."""
    if not isinstance(column, np.ndarray):
        return _by_dict(column)
    if len(column) < _SHORT_COLUMN and column.dtype.kind != "f":
        return _by_dict(column.tolist())
    # The bytes of an array of objects are their addresses, which spares hashing each row's text.
    content = np.frombuffer(column.tobytes(), np.uint8).reshape(len(column), column.itemsize)
    if gap := -column.itemsize % 8:
        content = np.pad(content, ((0, 0), (0, gap)))
    firsts, codes = _distinct_rows(content.view(np.uint64))
    found = Coded(column[firsts].tolist(), codes)
    return found.merged() if column.dtype == object else found


def crossed(*columns: Coded) -> Coded:
    """A column of tuples."""
    varied = [each.codes for each in columns if len(each.values) > 1] or [columns[0].codes]
    firsts, codes = _distinct_rows(np.column_stack(varied).astype(np.uint64))
    parts = (Coded(each.values, each.codes[firsts]).tolist() for each in columns)
    return Coded(list(zip(*parts, strict=True)), codes)


def _by_dict(cells: Sequence[Any]) -> Coded:
    places = dict(zip(dict.fromkeys(cells), count()))
    if len(places) == 1:
        return Coded.constant(cells[0], len(cells))
    if len(places) == len(cells):
        return Coded(list(places), np.arange(len(cells)))
    return Coded(list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells)))


def _distinct_rows(words: NDArray[np.uint64]) -> tuple[Rows, Rows]:
    """The first row of each kind, and each row's kind. Sorting would take five times as long."""
    rows = np.arange(len(words))
    if (words[:1] == words[-1:]).all() and (words == words[:1]).all():
        return rows[:1], np.zeros(len(rows), np.intp)
    first = _first_alike(words, _MIXER)
    firsts = np.flatnonzero(first == rows)
    rows[firsts] = np.arange(len(firsts))
    return firsts, rows.take(first)


def _first_alike(words: NDArray[np.uint64], mixer: int) -> Rows:
    """By a hash table. Rows whose slot another kind has taken go through a second one."""
    bits = len(words).bit_length()
    mixed = words[:, 0] * np.uint64(mixer)
    for column in words.T[1:]:
        mixed = (mixed ^ (mixed >> np.uint64(32)) ^ column) * np.uint64(mixer)
    slots = (mixed >> np.uint64(64 - bits)).astype(np.intp)
    table = np.full(2**bits, len(words))
    np.minimum.at(table, slots, np.arange(len(words)))
    first = table.take(slots)
    if (differs := words.take(first, axis=0) != words).any():
        missed = np.flatnonzero(differs.any(axis=1))
        first[missed] = missed[_first_alike(words[missed], mixer * _MIXER % 2**64)]
    return first
