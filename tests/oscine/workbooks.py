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


def write_ods(path, rows):
    """One sheet, as LibreOffice keeps it."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )

    def cell(value):
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        shown = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{shown}</table:table-cell>"

    data = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Birds">{data}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path
