"""A table's cells as text, numbers, paths or dates. Where a cell is ambiguous, it says so."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import cast
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from oscine.coded import Coded, coded
from oscine.errors import OscineError, did_you_mean
from oscine.files.paths import folded, typed_paths
from oscine.tables.dates import WRITE_DATES, UnclearDate, one_spelling, possible_days
from oscine.tables.packed import PackedCells, decimals_in, shapes_of
from oscine.tables.writing import ESCAPED_FORMULA


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{group}\u00a0\u202f ]\d{{3}})+|\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_WITH_POINT = _number_pattern(".", ",")
_WITH_COMMA = _number_pattern(",", ".")
_PLAIN_NUMBER = re.compile(rb"(-?0+(\.0+)?(e[+-]0+)?)?")
_SPACES = dict.fromkeys("\u00a0\u202f ")
_FROM_POINT = str.maketrans({**_SPACES, ",": None})
_FROM_COMMA = str.maketrans({**_SPACES, ".": None, ",": "."})
_LARGEST_EXACT_INTEGER = 2**53
_UNIT_OF_TIME = re.compile("(_?(time|duration|dur|length))?(_(in_)?(s|secs?|seconds|ms))?$")
_OF_DAYS = re.compile("(^|_)(day|date|session)($|_)")


@lru_cache(maxsize=1024)
def column_name(typed: str) -> str:
    """The form in which names are compared: `Onset (s)` becomes `onset_s`."""
    return re.sub(r"[\W_]+", "_", typed.lower()).strip("_")


@dataclass(frozen=True)
class Table:
    """What `read_table` gives. `lines` holds each row's line number in the file."""

    path: Path
    cells: Mapping[str, list[str]]
    lines: list[int]
    separator: str
    typed_names: dict[str, str] = field(default_factory=dict)
    """Each column's name as the header has it."""
    ends_mid_line: bool = False
    """No line ending follows the last row."""

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column_name(column) in self.cells

    def select(self, rows: Sequence[int]) -> "Table":
        """The table with only these rows."""
        cells = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        return replace(self, cells=cells, lines=[self.lines[row] for row in rows])

    def only(self, *columns: str) -> "Table":
        """The table with those of these columns that it has."""
        return replace(self, cells={name: self.cells[name] for name in columns if name in self})

    def refuse_near(self, settings: Mapping[str, Sequence[str]]) -> None:
        """Refuse a column that seems meant for one of these, and would be passed over.

        Each setting's column comes with other words for the same thing.
        """
        for name in (name for name in settings if name not in self):
            stems = [_UNIT_OF_TIME.sub("", each) for each in (name, *settings[name])]
            for column in (column for column in self.columns if column not in settings):
                if get_close_matches(_UNIT_OF_TIME.sub("", column), stems, cutoff=0.9) and any(
                    cell[:1].isdigit() for cell in self.cells[column]
                ):
                    raise OscineError(
                        f"{self.path}: the column '{self.typed_names.get(column, column)}' would "
                        f"have no effect. Call it '{name}' if you mean that setting, or else give "
                        "it a name that is less like it."
                    )

    def error(self, row: int, column: str, problem: str) -> OscineError:
        """An error that points at one cell."""
        return OscineError(f"{self.path}, line {self.lines[row]}, column '{column}': {problem}")

    def text(self, column: str, *, allow_empty: bool = False) -> list[str]:
        """Cells as typed, so that `007` and `NA` stay as they are."""
        return self.coded(column, allow_empty=allow_empty).tolist()

    def coded(self, column: str, *, allow_empty: bool = False) -> Coded:
        """What `text` gives, in a form that suits long columns."""
        name = self._name_of(column)
        is_packed = isinstance(self.cells, PackedCells)
        cells = cast(PackedCells, self.cells).coded(name) if is_packed else coded(self.cells[name])
        if not allow_empty and "" in cells.values:
            raise self.error(self.cells[name].index(""), column, "the cell is empty.")
        if "'" not in "".join(cells.values):
            return cells
        return cells.map(lambda cell: cell[1:] if ESCAPED_FORMULA.match(cell) else cell).merged()

    def as_bytes(self, column: str) -> NDArray[np.bytes_] | None:
        """The cells for NumPy to convert, or None if there are none or one is long or odd."""
        name = self._name_of(column)
        if isinstance(self.cells, PackedCells):
            return self.cells.as_bytes(name)
        joined = "".join(cells := self.cells[name])
        is_plain = joined.isascii() and "\0" not in joined and max(map(len, cells), default=99) < 40
        return np.array(cells, "S40") if is_plain else None

    def row(self, row: int) -> dict[str, str]:
        if isinstance(self.cells, PackedCells):
            return dict(zip(self.cells, self.cells.row(row), strict=True))
        return {name: cells[row] for name, cells in self.cells.items()}

    def numbers(self, column: str, *, allow_empty: bool = False) -> NDArray[np.float64]:
        """Finite numbers, with decimal points or commas. An allowed empty cell is NaN.

        The column's own cells and the separator settle the mark. Other columns never change a
        number, though they can make `1.234` between semicolons too doubtful to read.
        """
        values = self._plain_numbers(column)
        if values is None or (not allow_empty and np.isnan(values).any()):
            cells = self.text(column, allow_empty=allow_empty)
            spelling = self._number_spelling(column, cells)
            values = np.array([float(cell.translate(spelling) or "nan") for cell in cells])
        if np.isinf(values).any():
            raise self.error(int(np.isinf(values).argmax()), column, "the number is too large.")
        return values

    def integers(self, column: str) -> NDArray[np.int64]:
        values = self.numbers(column)
        wrong = (values != np.round(values)) | (np.abs(values) >= _LARGEST_EXACT_INTEGER)
        if wrong.any():
            row = int(wrong.argmax())
            raise self.error(row, column, f"{values[row]:g} is not a whole number below 2^53.")
        return values.astype(np.int64)

    def paths(self, column: str) -> list[Path]:
        """Paths as `typed_paths` reads them. A relative one starts at the table's own folder."""
        return typed_paths(self.text(column), self.path.parent)

    def dates(self, column: str) -> list[date]:
        """Dates in the usual spellings. `01/02/2024` is refused unless the column settles it."""
        cells = self.text(column)
        days = possible_days(cells)
        for cell in (cell for cell, possible in days.items() if len(possible) != 1):
            problem = "could be day-first or month-first" if days[cell] else "is not a date"
            raise self.error(cells.index(cell), column, f"'{cell}' {problem}. {WRITE_DATES}")
        return [days[cell][0] for cell in cells]

    def names(self, column: str, *, allow_empty: bool = False) -> list[str]:
        """Cells that name things such as birds. One name in two spellings would split its rows."""
        cells = self.text(column, allow_empty=allow_empty)
        spellings: dict[str, str] = {}
        for name in dict.fromkeys(cells):
            first = spellings.setdefault(folded(name), name)
            if normalize("NFC", first) != normalize("NFC", name):
                raise self.error(
                    cells.index(name),
                    column,
                    f"'{first}' and '{name}' differ only in letter case or form. Spell them "
                    "alike if they are the same, or rename one.",
                )
        return coded(cells).map(lambda name: spellings[folded(name)]).tolist()

    def labels(self, column: str, *, allow_empty: bool = False) -> list[str]:
        """Cells for grouping rows: as typed, but with one spelling for each date."""
        cells = self.text(column, allow_empty=allow_empty)
        try:
            return one_spelling(cells, are_days=bool(_OF_DAYS.search(column_name(column))))
        except UnclearDate as error:
            raise self.error(cells.index(error.cell), column, str(error)) from error

    def _name_of(self, column: str) -> str:
        if column not in self:
            raise OscineError(
                f"{self.path} has no column '{column}'.{did_you_mean(column, self.cells)} "
                f"It has: {', '.join(self.cells)}."
            )
        return column_name(column)

    def _plain_numbers(self, column: str) -> NDArray[np.float64] | None:
        """Numbers as programs write them, unless a point could mark thousands."""
        cells = self.as_bytes(column)
        if cells is None or (shapes := shapes_of(cells, _PLAIN_NUMBER)) is None:
            return None
        if self.separator == ";" and any(shape.endswith(b".000") for shape in shapes.values):
            return None
        return decimals_in(cells, shapes)

    def _number_spelling(self, column: str, cells: list[str]) -> dict[int, str | None]:
        filled = [cell for cell in cells if cell]
        with_point = all(map(_WITH_POINT.fullmatch, filled))
        with_comma = all(map(_WITH_COMMA.fullmatch, filled))
        if with_point != with_comma:
            return _FROM_POINT if with_point else _FROM_COMMA
        if not with_point:
            raise self._not_numbers(column, cells)
        # All that is left to settle is whether 1.234 or 1,234 is about one or a thousand.
        if not any("," in cell or "." in cell for cell in filled):
            return _FROM_POINT
        row = next(row for row, cell in enumerate(cells) if "," in cell or "." in cell)
        if not any("," in cell for cell in filled):
            # Spreadsheets that write semicolons and decimal commas may group thousands by points.
            is_round = all(cell.endswith("0") for cell in filled if "." in cell)
            is_mixed = not all("." in cell for cell in filled)
            if self.separator == ";" and (is_round or is_mixed or self._has_decimal_commas()):
                raise self._unclear_mark(row, column, "point")
            return _FROM_POINT
        if self.separator == ";" and not any("." in cell for cell in filled):
            return _FROM_COMMA
        raise self._unclear_mark(row, column, "comma" if "," in cells[row] else "point")

    def _unclear_mark(self, row: int, column: str, mark: str) -> OscineError:
        cell = self.cells[column_name(column)][row]
        problem = f"the {mark} in '{cell}' could mark decimals or thousands."
        remedy = "Write numbers as 1234.5 with commas between the cells, or save a workbook."
        return self.error(row, column, f"{problem} {remedy}")

    def _has_decimal_commas(self) -> bool:
        return any(
            all(map(_WITH_COMMA.fullmatch, filter(None, column)))
            and not all(map(_WITH_POINT.fullmatch, filter(None, column)))
            for column in self.cells.values()
        )

    def _not_numbers(self, column: str, cells: list[str]) -> OscineError:
        odd = [row for row, cell in enumerate(cells) if cell and not _WITH_POINT.fullmatch(cell)]
        for row in odd:
            if not _WITH_COMMA.fullmatch(cells[row]):
                return self.error(row, column, f"'{cells[row]}' is not a number.")
        return self.error(
            odd[0], column, f"'{cells[odd[0]]}' has a decimal comma, but other rows have a point."
        )
