"""dBase files, in which shapefiles keep their attributes."""

from pathlib import Path

import shapefile

from dpvar.limits import Limits
from dpvar.read.formats.builder import SheetBuilder
from dpvar.read.formats.header import Expected
from dpvar.read.formats.source import Source, reporting_damage
from dpvar.read.tables.sheet import Sheet


def read_dbase(source: Source, expected: Expected, limits: Limits) -> Sheet:
    with Path(source.path).open("rb") as file, reporting_damage(source, "dBase"):
        table = shapefile.Reader(dbf=file, encoding=expected.encoding or "utf-8", encodingErrors="replace")
        names = [field[0] for field in table.fields[1:]]
        builder = SheetBuilder(source.name, "dBase", names, 1, expected, limits)
        builder.add_rows([expected.as_text(value) for value in row] for row in table.iterRecords())
    return builder.finish(keep_blank_rows=True)
