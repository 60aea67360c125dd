"""The sheets of a workbook as tab-separated text, whose layout is then found like any other's."""

import csv
import io
import zipfile
from typing import Any

from oscine.errors import OscineError
from oscine.files import PathLike

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MOST_CELLS = 20_000_000


def is_workbook(content: bytes) -> bool:
    """By its content, since many programs call their text files .xls."""
    return content.startswith((_ZIP, _OLD_EXCEL))


def sheet_texts(content: bytes, path: PathLike, limit_bytes: int) -> dict[str, str]:
    """Each visible sheet that holds anything, by its name, with a line for each row."""
    import python_calamine as calamine

    try:
        if content.startswith(_ZIP) and _unpacked_bytes(content) > limit_bytes:
            raise OscineError(f"{path} unpacks to more than {limit_bytes / 1e6:g} MB. Use CSV.")
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        texts = {
            about.name: _text(*_sheet(book, about.name), path)
            for about in book.sheets_metadata
            if about.visible == calamine.SheetVisibleEnum.Visible
            and about.typ == calamine.SheetTypeEnum.WorkSheet
        }
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise OscineError(
            f"{path} is damaged, locked by a password, too large or not a workbook ({error}). "
            "Save it again as .xlsx or as 'CSV UTF-8'."
        ) from error
    return {name: text for name, text in texts.items() if text.strip()}


def _unpacked_bytes(content: bytes) -> int:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return sum(member.file_size for member in archive.infolist())


def _sheet(book: Any, name: str) -> tuple[Any, Any]:
    """The sheet and its merged ranges, which calamine cannot give for .ods and .xlsb."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False), []


def _text(sheet: Any, merged: Any, path: PathLike) -> str:
    if sheet.total_height * sheet.total_width > _MOST_CELLS:
        raise OscineError(
            f"{path}: the sheet '{sheet.name}' spans more than {_MOST_CELLS:,} cells. Delete what "
            "lies far from the table."
        )
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, _) in merged:  # One cell beside several rows is meant for them all.
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    csv.writer(text := io.StringIO(), "excel-tab", lineterminator="\n").writerows(
        map(_as_shown, row) for row in rows
    )
    return text.getvalue()


def _as_shown(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # All the digits that a spreadsheet keeps.
    return " ".join(str(getattr(cell, "value", cell)).splitlines())  # An error has a `value`.
