"""Writing CSV that a spreadsheet shows as it is."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np

from oscine.files import PathLike, atomic_path

# A spreadsheet runs text that starts like a formula. A leading apostrophe keeps it text, and
# the reader takes that off again. A signed number is no formula.
_FORMULA = r"'*\s*(?![+-]?\d+(\.\d+)?([eE][+-]?\d+)?\Z)[=+\-@]"
_LOOKS_LIKE_FORMULA = re.compile(_FORMULA)
ESCAPED_FORMULA = re.compile("'" + _FORMULA)
_BLOCK_ROWS = 4096


def write_table(path: PathLike, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write equally long columns as CSV, whole or not at all. None and NaN are empty cells."""
    _write(path, list(columns), zip(*map(_cells, columns.values()), strict=True))


def write_rows(path: PathLike, names: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Like `write_table`, for rows that come one at a time."""
    _write(path, names, (map(_cell, row) for row in rows))


def _write(path: PathLike, names: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, names))
        writer.writerows(rows)


def _cells(column: Iterable[Any]) -> Iterable[Any]:
    """A column for `csv`. Most arrays need no look at each cell, which is four times as slow."""
    # As a Python float, a 32-bit one would gain digits that mean nothing.
    if not isinstance(column, np.ndarray) or not (
        column.dtype.kind in "biuU" or column.dtype == float
    ):
        return map(_cell, column)
    blocks = (column[start : start + _BLOCK_ROWS] for start in range(0, len(column), _BLOCK_ROWS))
    if column.dtype.kind == "f":
        blocks = (np.ma.masked_where(np.isnan(block), block) for block in blocks)
    values = chain.from_iterable(block.tolist() for block in blocks)
    return map(lru_cache(_BLOCK_ROWS)(_cell), values) if column.dtype.kind == "U" else values


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return ""
    text = str(value)
    if isinstance(value, int | float | np.number):
        return text
    return "'" + text if _LOOKS_LIKE_FORMULA.match(text) else text
