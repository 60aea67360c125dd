"""Writing CSV that a spreadsheet shows as it is."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from oscine.files import PathLike, atomic_path, readable

# A spreadsheet runs text that starts like a formula. A leading apostrophe keeps it text, and
# the reader takes that off again. A signed number is no formula.
_FORMULA = r"'*\s*(?![+-]?\d+(\.\d+)?([eE][+-]?\d+)?\Z)[=+\-@]"
_LOOKS_LIKE_FORMULA = re.compile(_FORMULA)
ESCAPED_FORMULA = re.compile("'" + _FORMULA)
_NEEDS_QUOTES = re.compile('[,"\r\n]')
_BLOCK_ROWS = 4096


def as_columns(
    rows: Sequence[Mapping[str, Any]], names: Sequence[str] = ()
) -> dict[str, list[Any]]:
    """The named columns of these rows, or all."""
    return {name: [row[name] for row in rows] for name in names or (rows[0] if rows else ())}


def write_table(path: PathLike, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write a CSV file, whole or not at all.

    Parameters
    ----------
    path : str or Path
        The file to write. One that is there is replaced.
    columns : dict
        Each column's values, by its name. All must be equally long. None and NaN are empty cells.

    Examples
    --------
    >>> write_table("motifs.csv", {"onset_s": [1.0, 2.5], "offset_s": [1.6, 3.1]})
    """
    with _started(path, list(columns)) as file:
        # Joined here, since `csv` looks at every letter of every cell.
        lines = map(",".join, zip(*map(_fields, columns.values()), strict=True))
        while block := [line or '""' for line in islice(lines, _BLOCK_ROWS)]:
            file.write("\r\n".join(block) + "\r\n")


def write_rows(path: PathLike, names: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Like `write_table`, for rows that come one at a time."""
    with _started(path, names) as file:
        csv.writer(file).writerows(map(_cell, row) for row in rows)


def csv_text(names: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """What `write_rows` would write."""
    csv.writer(text := io.StringIO()).writerows(map(_cell, row) for row in chain([names], rows))
    return text.getvalue()


def write_matrix(path: PathLike, corner: str, names: Sequence[str], matrix: NDArray[Any]) -> None:
    """A square of finite numbers to 7 digits, with `names` above it and down its side."""
    numbers = "%.7g," * (len(names) - 1) + "%.7g\r\n"
    with _started(path, [corner, *names]) as file:
        for name, row in zip(names, matrix, strict=True):
            file.write(f"{quoted(_cell(name))}," + numbers % tuple(row.tolist()))


@contextmanager
def _started(path: PathLike, names: Sequence[str]) -> Iterator[TextIO]:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(map(_cell, names))
        yield file


def _fields(column: Iterable[Any]) -> Iterable[str]:
    """A column as it stands in the file."""
    if type(column) is not np.ndarray or column.ndim != 1:
        return map(quoted, map(_cell, column))
    blocks = (column[start : start + _BLOCK_ROWS] for start in range(0, len(column), _BLOCK_ROWS))
    return chain.from_iterable(map(_array_fields, blocks))


def _array_fields(block: NDArray[Any]) -> Iterable[str]:
    """Numbers need no look at each cell, which is far slower, and equal texts need only one."""
    cells = block.tolist()
    # As a Python float, a 32-bit one would gain digits that mean nothing.
    if block.dtype.kind in "biu" or block.dtype == float:
        return ["" if text == "nan" else text for text in map(repr, cells)]
    if set(map(type, cells)) != {str}:
        return map(quoted, map(_cell, block))
    texts = set(cells)
    is_plain = (joined := "".join(texts)).isascii() and not _NEEDS_QUOTES.search(joined)
    if is_plain and "".join(text[:1] for text in texts).isalnum():
        return list(cells)
    return map({text: quoted(_as_text(text)) for text in texts}.__getitem__, cells)


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _as_text(value)
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return ""
    return str(value) if isinstance(value, int | float | np.number) else _as_text(str(value))


@lru_cache(maxsize=_BLOCK_ROWS, typed=True)
def _as_text(value: str) -> str:
    text = readable(str(value))  # Also of NumPy's strings, and of enums.
    return "'" + text if _LOOKS_LIKE_FORMULA.match(text) else text
