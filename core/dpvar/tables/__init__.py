"""Everything between a user's rows or files and a release, and the writers."""

from dpvar.tables.formats.json_text import parse_json, read_json
from dpvar.tables.formats.source import Source
from dpvar.tables.inspection import Inspection, inspect_files
from dpvar.tables.plain import ROW, number_column, read_table, row_place
from dpvar.tables.release import read_release
from dpvar.tables.sheet import column_key
from dpvar.tables.write import MEDIA_TYPES, XLSX_MAX_ROWS, TableFormat, write_release, write_table

__all__ = [
    "MEDIA_TYPES",
    "ROW",
    "XLSX_MAX_ROWS",
    "Inspection",
    "Source",
    "TableFormat",
    "column_key",
    "inspect_files",
    "number_column",
    "parse_json",
    "read_json",
    "read_release",
    "read_table",
    "row_place",
    "write_release",
    "write_table",
]
