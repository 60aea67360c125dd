"""Working out a table's layout: its separator, its header row and its columns."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from oscine.errors import OscineError
from oscine.files import PathLike, read_bytes, text_of
from oscine.tables.packed import PackedCells
from oscine.tables.table import Table, column_name
from oscine.tables.workbook import WORKBOOK_SUFFIXES, is_workbook, sheet_texts
from oscine.tables.writing import quoted

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
MAX_TABLE_BYTES = 250_000_000
ROWS_SEARCHED_FOR_HEADER = 30
# A tie goes to the first, so that a lone column of decimal commas is not split.
SEPARATORS: tuple[str, ...] = ("\t", ";", ",")
_HAS_LETTER = re.compile(r"[^\W\d_]")
_TOTALS_LABEL = re.compile(r"(grand )?totals?:?|sum:?", re.I)
# Raven and Audacity never quote, so between tabs a quote counts only if it closes at the end of
# a cell, with no other row inside. Any other cell that starts with one is captured.
_OPENING_QUOTE = re.compile(
    r'(?<![^\t\n]) *+(?:"(?:(?:[^"\t]|"")*+|(?:[^"\n]|"")*+)"(?![^\t\n])|("[^\t\n]*))'
)


class MissingColumn(OscineError):
    """The file is not the kind of table that was asked for."""


class _Header(NamedTuple):
    separator: str
    line: int
    names: list[str]
    typed: Sequence[str] = ()


def read_table(
    path: PathLike,
    required: Sequence[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    *,
    headerless: Sequence[str] | None = None,
    log: bool = False,
) -> Table:
    """Read a workbook, or text with commas, semicolons or tabs. Cells stay text until asked for.

    Column names are compared through `column_name`. `aliases` maps a name to others that may
    stand for it: `{"onset_s": ["start", "begin_time_s"]}`. The header is the first row with
    every `required` column, so titles above it are passed over, as are empty rows and repeats of
    the header. Of a workbook, the one sheet with those columns is read. For a format with no
    header, give its column names as `headerless`. A `log` is a table that a program was adding
    to, so a power cut may have torn its last row: see `Table.ends_mid_line`.
    """
    required, aliases = [column_name(name) for name in required], aliases or {}
    content = read_bytes(path, limit_bytes=MAX_TABLE_BYTES)
    if is_workbook(content):
        text, separators = _sheet_with(content, path, required, aliases), SEPARATORS[:1]
    else:
        text, separators = text_of(content, path), SEPARATORS
    if log:
        text = text.rstrip("\0")  # What a disk gives for the part that was never written.
        text += '"' * (text[text.rfind("\n") + 1 :].count('"') % 2)
    if not text or text.isspace():
        if headerless is None:
            raise MissingColumn(f"{path} is empty: it needs a header row.")
        return Table(Path(path), {name: [] for name in headerless}, [], ",")
    if headerless is None:
        header = _find_header(text, path, required, aliases, separators)
    else:
        header = _Header(_first_separator(text), 0, list(headerless))

    named = [(index, name) for index, name in enumerate(header.names) if name]
    if len({name for _, name in named}) < len(named):
        twice = next(name for _, name in named if header.names.count(name) > 1)
        raise OscineError(f"{path} has two columns named '{twice}'. Rename one.")
    width = named[-1][0] + 1
    cells: Mapping[str, list[str]] | None = (packed := _regular_body(text, header, width))
    if packed is None:
        lines, in_order = _any_body(text, header, width, path)
        cells = {name: in_order[index::width] for index, name in named}
    else:
        lines = list(range(header.line + 1, header.line + 1 + packed.rows))
    assert cells is not None
    typed = dict(zip(header.names, header.typed, strict=False))
    ends_mid_line = not text.endswith("\n") and lines[-1:] == [text.count("\n") + 1]
    table = Table(Path(path), cells, lines, header.separator, typed, ends_mid_line)
    if lines and any(map(_TOTALS_LABEL.fullmatch, table.row(len(lines) - 1).values())):
        raise OscineError(f"{path}, line {lines[-1]}, is a row of totals. Delete it.")
    return table


def _sheet_with(
    content: bytes, path: PathLike, required: Sequence[str], aliases: Mapping[str, Sequence[str]]
) -> str:
    """If no sheet has the columns, the first, so that the usual message names them."""
    sheets, fitting = sheet_texts(content, path, MAX_TABLE_BYTES), []
    for name, text in sheets.items():
        with suppress(MissingColumn):
            _find_header(text, path, required, aliases, SEPARATORS[:1])
            fitting.append(name)
    if len(fitting) > 1:
        raise OscineError(
            f"{path} has a table on each of the sheets {', '.join(map(repr, fitting))}. Put all "
            "rows on one sheet, or hide the sheets that should not be read."
        )
    return sheets[fitting[0]] if fitting else next(iter(sheets.values()), "")


def _regular_body(text: str, header: _Header, width: int) -> PackedCells | None:
    """What `_any_body` finds, many times sooner, for the full rows that programs write."""
    start = 0
    for _ in range(header.line):
        start = text.find("\n", start) + 1 or len(text)
    cells = PackedCells.of(text[start:].rstrip("\n"), header.separator, header.names[:width])
    if cells is None:
        return None
    # A row that starts with nothing may be empty, and one that starts with a name may be a header.
    firsts = cells.coded(next(iter(cells))).values
    names = set(map(column_name, header.typed))
    is_plain = "" not in firsts and names.isdisjoint(
        map(column_name, filter(_HAS_LETTER.search, firsts))
    )
    return cells if is_plain else None


def _any_body(
    text: str, header: _Header, width: int, path: PathLike
) -> tuple[list[int], list[str]]:
    """The line numbers of the rows below the header, and their cells, `width` to a row."""
    lines = []
    in_order: list[str] = []
    names = list(filter(None, map(column_name, header.typed)))
    for line, row in _rows(text, header.separator, path):
        if line <= header.line:
            continue
        if column_name(next(filter(None, row))) in names:  # Tables that were pasted together.
            if (again := list(filter(None, map(column_name, row)))) == names:
                continue
            if len(names) > 1 and set(names) <= set(again):
                raise OscineError(
                    f"{path}, line {line}, is a second header, with the columns in other places. "
                    "Move the cells below it under the first header, and delete it."
                )
        if len(row) > width and any(row[width:]):
            raise OscineError(
                f"{path}, line {line}, has more cells than there are columns. "
                f"Put a value that holds {header.separator!r} in double quotes."
            )
        lines.append(line)
        in_order += row if len(row) == width else (row + [""] * width)[:width]
    return lines, in_order


def _rows(text: str, separator: str, path: PathLike) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything, with its line number."""
    if separator == "\t":
        text = _OPENING_QUOTE.sub(lambda cell: quoted(cell[1]) if cell[1] else cell[0], text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise OscineError(
            f"{path}, line {reader.line_num}: a double quote is out of place, "
            f"or a cell is too long ({error})."
        ) from error


def _first_separator(text: str) -> str:
    first_line = text.lstrip().partition("\n")[0]
    return next((separator for separator in SEPARATORS if separator in first_line), "\t")


def _find_header(
    text: str,
    path: PathLike,
    required: Sequence[str],
    aliases: Mapping[str, Sequence[str]],
    separators: Sequence[str],
) -> _Header:
    lines = (line[0] for line in re.finditer(".*\n?", text))
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    candidates: list[_Header] = []
    for number, line in islice(filled, ROWS_SEARCHED_FOR_HEADER):
        candidates += [_Header(each, number, *_names(line, each, aliases)) for each in separators]
        if len(required) > 2 and any(set(required) <= set(each.names) for each in candidates):
            break  # No title holds so many of the names.

    def fit(header: _Header) -> tuple[int, ...]:
        found = sum(name in header.names for name in required)
        words = sum(name[:1].isalpha() for name in header.names)
        return found, words, sum(map(bool, header.names)), len(header.names)

    best = max(candidates, key=fit)
    if not required and any(best.names):
        # With no names to look for, a row wider than the header would pass for it.
        best = next(
            header
            for header in candidates
            if header.separator == best.separator and fit(header)[2] >= min(2, fit(best)[2])
        )
    missing = [name for name in required if name not in best.names]
    if missing or not any(best.names):
        raise MissingColumn(
            f"{path} has no column {', '.join(map(repr, missing))}. Its header (line {best.line}) "
            f"has: {', '.join(filter(None, best.names))[:300]}."
        )
    return best


def _names(
    line: str, separator: str, aliases: Mapping[str, Sequence[str]]
) -> tuple[list[str], list[str]]:
    """A row's names as they are compared, and as they were typed."""
    line = line[: csv.field_size_limit()]
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return names_for(row, aliases), [cell.strip() for cell in row]


def names_for(header: Sequence[str], aliases: Mapping[str, Sequence[str]]) -> list[str]:
    names = [column_name(cell) for cell in header]
    for name, others in aliases.items():
        stand_ins = [column_name(other) for other in others if column_name(other) in names]
        if stand_ins and name not in names:
            names[names.index(stand_ins[0])] = name
    return names
