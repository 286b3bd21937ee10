"""Telling a file's format from its content."""

import re
from dataclasses import replace
from pathlib import Path

from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.tables.formats.delimited import read_delimited
from dpvar.tables.formats.encoding import in_utf8
from dpvar.tables.formats.header import Expected
from dpvar.tables.formats.parquet import read_parquet
from dpvar.tables.formats.records import read_json_table
from dpvar.tables.formats.source import Source, is_workbook, scratch_folder, unpack
from dpvar.tables.formats.workbook import read_workbook
from dpvar.tables.sheet import Sheet

# Not any bracket: a CSV file's title or first column may be written as [name].
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*((//[^\n]*|```json\w*)\s*)*(\{\s*["}]|\[\s*([\[\]{"]|$))')
_FIXED_WIDTH_GEOGRAPHY = re.compile(rb"PLST  [A-Z]{2}\d{3}")


def read_sheets(source: Source, expected: Expected, limits: Limits) -> list[Sheet]:
    """The table in a file, or the tables in an archive."""
    with scratch_folder() as scratch:
        return [_read(file, expected, limits, scratch) for file in unpack(source, limits, scratch)]


def _read(source: Source, expected: Expected, limits: Limits, scratch: Path) -> Sheet:
    head = source.head()
    if head.startswith(b"PAR1") and b"\0" in head:
        return read_parquet(source, expected, limits)
    if is_workbook(source):
        return read_workbook(source, expected, limits)
    if _FIXED_WIDTH_GEOGRAPHY.match(head):
        message = "this is the fixed-width geographic header of 2000 or 2010, and only that of 2020 is read."
        raise InputError.at(source.name, f"{message} Download tables P1 to P4 from data.census.gov instead.")
    text, warnings = in_utf8(source, expected.encoding, scratch)
    read = read_json_table if _JSON.match(text.head(4096)) else read_delimited
    sheet = read(text, expected, limits)
    return replace(sheet, warnings=(*warnings, *sheet.warnings))
