"""Writing CSV that a spreadsheet shows as it is."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from oscine.files import PathLike, atomic_path

# A spreadsheet runs text that starts like a formula. A leading apostrophe keeps it text, and
# the reader takes that off again. A signed number is no formula.
_FORMULA = r"'*\s*(?![+-]?\d+(\.\d+)?([eE][+-]?\d+)?\Z)[=+\-@]"
_LOOKS_LIKE_FORMULA = re.compile(_FORMULA)
ESCAPED_FORMULA = re.compile("'" + _FORMULA)


def write_table(path: PathLike, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write equally long columns as CSV, whole or not at all. None and NaN are empty cells."""
    write_rows(path, list(columns), zip(*columns.values(), strict=True))


def write_rows(path: PathLike, names: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Like `write_table`, for rows that come one at a time."""
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, names))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> str:
    if value is None or (isinstance(value, float | np.floating) and math.isnan(value)):
        return ""
    text = str(value)
    if isinstance(value, int | float | np.number):
        return text
    return "'" + text if _LOOKS_LIKE_FORMULA.match(text) else text
