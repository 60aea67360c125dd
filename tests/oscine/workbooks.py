"""Writes .xlsx files from the format's own parts, with no library."""

import zipfile
from datetime import date
from xml.sax.saxutils import escape

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = 'xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'


def _cell(place, value):
    if isinstance(value, date):
        return f'<c r="{place}" s="1"><v>{(value - date(1899, 12, 30)).days}</v></c>'
    if not isinstance(value, str):
        return "" if value is None else f'<c r="{place}"><v>{value!r}</v></c>'
    if value.startswith("#"):
        return f'<c r="{place}" t="e"><v>{value}</v></c>'
    return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'


def write_workbook(path, merged=(), hidden=(), stray=None, **sheets):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        listed = related = ""
        for number, (name, rows) in enumerate(sheets.items(), 1):
            state = "hidden" if name in hidden else "visible"
            listed += f'<sheet name="{name}" sheetId="{number}" state="{state}" r:id="r{number}"/>'
            related += (
                f'<Relationship Id="r{number}" Type="{_RELATIONS}/worksheet" '
                f'Target="worksheets/sheet{number}.xml"/>'
            )
            data = "".join(
                f'<row r="{line}">'
                + "".join(_cell(f"{chr(65 + at)}{line}", value) for at, value in enumerate(row))
                + "</row>"
                for line, row in enumerate(rows, 1)
            ) + (f"<row>{_cell(stray, 1)}</row>" if stray else "")
            merges = "".join(f'<mergeCell ref="{span}"/>' for span in merged)
            book.writestr(
                f"xl/worksheets/sheet{number}.xml",
                f"<worksheet {_MAIN}><sheetData>{data}</sheetData>"
                f"<mergeCells>{merges}</mergeCells></worksheet>",
            )
        parts = {
            "_rels/.rels": f'<Relationships {_PACKAGE}><Relationship Id="r1" '
            f'Type="{_RELATIONS}/officeDocument" Target="xl/workbook.xml"/></Relationships>',
            "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}">'
            f"<sheets>{listed}</sheets></workbook>",
            "xl/_rels/workbook.xml.rels": f"<Relationships {_PACKAGE}>{related}</Relationships>",
            "xl/styles.xml": f'<styleSheet {_MAIN}><cellXfs><xf numFmtId="0"/>'
            '<xf numFmtId="14"/></cellXfs></styleSheet>',
        }
        for name, text in parts.items():
            book.writestr(name, text)
    return path
