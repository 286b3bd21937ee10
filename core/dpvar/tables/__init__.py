"""Tables of any origin: their formats, layouts and checks, and the writers."""

from dpvar.tables.formats.json_text import parse_json, read_json
from dpvar.tables.formats.source import Source
from dpvar.tables.write import MEDIA_TYPES, XLSX_MAX_ROWS, TableFormat, write_release, write_table

__all__ = [
    "MEDIA_TYPES",
    "XLSX_MAX_ROWS",
    "Source",
    "TableFormat",
    "parse_json",
    "read_json",
    "write_release",
    "write_table",
]
