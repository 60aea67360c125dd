"""Tables as people type them and spreadsheets save them: one reader and one writer.

A table is a workbook (`.xlsx`, `.xls` or `.ods`) or a text file, of at most 250 MB. Text may be in
UTF-8, UTF-16 or Windows-1252, with commas, semicolons or tabs, and with any line ending.

- **Column names** ignore letter case, spaces and brackets, so `Onset (s)` is `onset_s`. A name that
  is nearly a setting, such as `timeout` for `timeout_s`, is refused.
- **Layout.** Up to 29 lines of titles above the header are passed over. So are empty rows, unnamed
  columns and repeats of the header. A row of totals is refused. In a workbook, the one visible
  sheet that has the columns is read.
- **Numbers** may be written `1234.5`, `1234,5`, `1.234,5` or `1 234,5`, with one decimal mark in
  each column. `NaN`, `n/a` or a unit is refused where a number belongs.
- **Doubtful numbers.** If nothing in its column settles it, `1,234` means 1.234 between semicolons,
  and is refused elsewhere. `1.234` is refused between semicolons if there are signs that the point
  marks thousands.
- **Dates** may be written `2024-01-31`, `31.01.2024`, `31/01/2024`, `1/31/24` or `31 Jan 2024`. If
  nothing in its column settles it, `01/02/2024` can tell days apart, but is refused where the date
  itself is needed.
- **Paths** start at the table's own folder, and may have backslashes. Letter case and the coding of
  accents matter only where two files differ by them.
- **Names** such as `007` or `NA` are kept as typed.

In the tables that Oscine writes, text that starts with `=`, `+`, `-` or `@` gets a leading
apostrophe, so that a spreadsheet does not run it. Oscine takes it off again on reading.
"""

from oscine.tables.layout import TABLE_SUFFIXES, MissingColumn, read_table
from oscine.tables.table import Table, column_name
from oscine.tables.writing import as_columns, csv_text, write_matrix, write_rows, write_table

__all__ = [
    "TABLE_SUFFIXES",
    "MissingColumn",
    "Table",
    "as_columns",
    "column_name",
    "csv_text",
    "read_table",
    "write_matrix",
    "write_rows",
    "write_table",
]
