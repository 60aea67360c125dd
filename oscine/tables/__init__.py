"""Tables as people type them and spreadsheets save them: one reader and one writer."""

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
