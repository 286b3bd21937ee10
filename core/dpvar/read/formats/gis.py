"""The attributes of a shapefile or a GeoPackage."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import shapefile

from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.read.formats.builder import SheetBuilder, check_density
from dpvar.read.formats.encoding import TELLING_BYTES, encoding_of, not_text
from dpvar.read.formats.header import Expected
from dpvar.read.formats.source import Source, reporting_damage
from dpvar.read.tables import Sheet, listing, quoted

# Views and virtual tables are programs, which could run without end or open other files. They have no page.
_STORED_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0 ORDER BY name"
_BOOKKEEPING = re.compile(r"(?i)(gpkg|gpkgext|rtree|sqlite)_|(layer_styles|qgis_projects)$")


def read_dbase(source: Source, expected: Expected, limits: Limits) -> Sheet:
    warnings, head = list[str](), source.head(TELLING_BYTES)
    records = head[int.from_bytes(head[8:10], "little") :].replace(b"\0", b" ").rstrip(b"\x1a")
    encoding = expected.encoding or _code_page(source) or encoding_of(records, source.name, warnings)
    with Path(source.path).open("rb") as file, reporting_damage(source, "dBase"):
        table = shapefile.DbfReader(file, encoding="latin-1")
        marks = [expected.decimal if field.field_type in "NF" else None for field in table.data_fields]
        # As text, since pyshp would cut 12.9 to 12 in a field of whole numbers.
        table.data_fields[:] = [field._replace(field_type="C") for field in table.data_fields]

        def decoded(text: str, mark: str | None = None) -> str:
            """Latin-1 kept the bytes as they were. pyshp's own decoding drops those that it cannot read."""
            try:
                return text.replace(".", mark or ".").encode("latin-1").decode(encoding)
            except UnicodeError:
                raise not_text(source.name) from None

        names = [decoded(field.name) for field in table.data_fields]
        builder = SheetBuilder(source.name, "dBase", names, 1, expected, limits)
        builder.add_rows(list(map(decoded, row, marks)) for row in table.iterRecords())
    return replace(builder.finish(keep_blank_rows=True), warnings=tuple(warnings))


def _code_page(source: Source) -> str | None:
    """The encoding in a shapefile's .cpg, where Esri writes "ANSI 1252" or "88591"."""
    stated = source.code_page.head().decode("ascii", "ignore").strip() if source.code_page else ""
    name = re.sub(r"^8859-?", "iso8859-", re.sub(r"(?i)^(ansi |oem )?(?!8859)(?=\d+$)", "cp", stated))
    try:
        return name if stated and "a".encode(name) else None
    except (LookupError, ValueError):
        message = f"its .cpg names the encoding {quoted(stated)}, which is unknown. Set `reading.encoding`."
        raise InputError.at(source.name, message) from None


@contextmanager
def stored_tables(source: Source) -> Iterator[tuple[sqlite3.Connection, list[str]]]:
    """A GeoPackage, and the names of those of its tables that may be read."""
    # An immutable database is read without any journal beside it.
    address = f"{Path(source.path).resolve().as_uri()}?mode=ro&immutable=1"
    with reporting_damage(source, "GeoPackage"), closing(sqlite3.connect(address, uri=True)) as database:
        database.execute("PRAGMA trusted_schema = OFF")
        yield database, [name for (name,) in database.execute(_STORED_TABLES)]


def read_geopackage(source: Source, expected: Expected, limits: Limits) -> Sheet:
    with stored_tables(source) as (database, tables):
        layers = [name for name in tables if not _BOOKKEEPING.match(name)]
        if len(chosen := [name for name in layers if expected.worksheet in (None, name)]) != 1:
            message = f"the layers of this GeoPackage are {listing(layers) or 'none'}."
            raise InputError.at(source.name, f"{message} Name one in `reading.sheet`, or export it as CSV.")
        # This leaves out computed columns, which are programs too.
        names = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", chosen)]
        layer, *columns = ('"' + name.replace('"', '""') + '"' for name in (*chosen, *names))
        [(rows,)] = database.execute(f"SELECT count(*) FROM {layer}")
        check_density(source.name, rows, len(names), source.size())
        builder = SheetBuilder(source.name, "GeoPackage", names, 1, expected, limits)
        found = database.execute(f"SELECT {', '.join(columns)} FROM {layer}")
        builder.add_rows([expected.as_text(value) for value in row] for row in found)
    return builder.finish(keep_blank_rows=True)
