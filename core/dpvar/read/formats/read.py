"""Telling a file's format from its content."""

import re
from dataclasses import replace
from pathlib import Path

from dpvar.limits import Limits
from dpvar.read.formats.dbase import read_dbase
from dpvar.read.formats.delimited import read_delimited
from dpvar.read.formats.encoding import in_utf8
from dpvar.read.formats.header import Expected
from dpvar.read.formats.parquet import read_parquet
from dpvar.read.formats.records import read_json_table
from dpvar.read.formats.source import Source, is_workbook, scratch_folder, unpack
from dpvar.read.formats.workbook import read_workbook
from dpvar.read.tables.sheet import Sheet

# Not any bracket: a CSV file's title or first column may be written as [name].
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*((//[^\n]*|```json\w*)\s*)*(\{\s*["}]|\[\s*([\[\]{"]|$))')
_DBASE = re.compile(rb"(?s)\x03.[\x01-\x0c][\x01-\x1f].{8}\0\0")


def read_sheets(source: Source, expected: Expected, limits: Limits) -> list[Sheet]:
    """The table in a file, or the tables in an archive or a folder."""
    with scratch_folder() as scratch:
        sheets = [_read(file, expected, limits, scratch) for file in unpack(source, limits, scratch)]
    return [replace(sheet, file_name=f"{source.file_name} {sheet.name}".strip()) for sheet in sheets]


def _read(source: Source, expected: Expected, limits: Limits, scratch: Path) -> Sheet:
    head = source.head()
    if head.startswith(b"PAR1") and b"\0" in head:
        return read_parquet(source, expected, limits)
    if is_workbook(source):
        return read_workbook(source, expected, limits)
    if _DBASE.match(head):
        return read_dbase(source, expected, limits)
    text, warnings = in_utf8(source, expected.encoding, scratch)
    read = read_json_table if _JSON.match(text.head(4096)) else read_delimited
    sheet = read(text, expected, limits)
    return replace(sheet, warnings=(*warnings, *sheet.warnings))
