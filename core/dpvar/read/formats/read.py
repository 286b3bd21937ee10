"""Telling a file's format from its content."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from dpvar.limits import Limits
from dpvar.read.formats.delimited import read_delimited, without_r_geometry
from dpvar.read.formats.encoding import TELLING_BYTES, encoding_of, in_utf8, not_text
from dpvar.read.formats.gis import read_dbase, read_geopackage
from dpvar.read.formats.header import Expected
from dpvar.read.formats.parquet import read_parquet
from dpvar.read.formats.records import read_json_table
from dpvar.read.formats.source import Source, is_workbook, unpack
from dpvar.read.formats.workbook import read_workbook
from dpvar.read.tables import Sheet
from dpvar.scratch import scratch_folder

# Not any bracket: a CSV file's title or first column may be written as [name].
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*((//[^\n]*|```json\w*)\s*)*(\{\s*["}]|\[\s*([\[\]{"]|$))')
_BINARY = {
    rb"(?s)PAR1.*\0": read_parquet,
    rb"(?s)\x03.[\x01-\x0c][\x01-\x1f].{8}\0\0": read_dbase,
    rb"SQLite format 3\0": read_geopackage,
}


def read_sheets(sources: Sequence[Source], expected: Expected, limits: Limits) -> list[Sheet]:
    """The tables in some files, archives or folders."""
    with scratch_folder() as scratch:
        return [
            replace(_read(file, expected, limits, scratch), file_name=f"{file.file_name} {file.name}".strip())
            for file in unpack(sources, limits, scratch)
        ]


def _read(source: Source, expected: Expected, limits: Limits, scratch: Path) -> Sheet:
    if is_workbook(source):
        return read_workbook(source, expected, limits)
    for signature, read in _BINARY.items():
        if re.match(signature, source.head()):
            return read(source, expected, limits)
    warnings = list[str]()
    try:
        encoding = expected.encoding or encoding_of(source.head(TELLING_BYTES), source.name, warnings)
        text = in_utf8(source, encoding, scratch)
        if _JSON.match(text.head(4096)):
            sheet = read_json_table(text, expected, limits)
        else:
            sheet = read_delimited(without_r_geometry(text, limits, scratch), expected, limits)
    except UnicodeError:
        raise not_text(source.name) from None
    return replace(sheet, warnings=(*warnings, *sheet.warnings))
