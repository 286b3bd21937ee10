"""Files of shapes: GeoJSON, shapefiles, GeoPackages and GeoParquet."""

import json
import re
import sqlite3
import zipfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import pyproj
import shapefile
import shapely
import shapely.geometry

from dpvar.effort import check_memory, checkpoint
from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.queries.layers import Layer, as_label
from dpvar.read.formats.gis import read_dbase, read_geopackage, stored_tables
from dpvar.read.formats.header import Expected
from dpvar.read.formats.json_text import read_json
from dpvar.read.formats.source import Source, check_expansion, reporting_damage, scratch_file
from dpvar.read.tables import Sheet, listing
from dpvar.scratch import scratch_folder
from dpvar.spec.base import parse
from dpvar.spec.shapes import Shapes

_SHP, _PARTS = b"\0\0\x27\x0a", (".shp", ".dbf", ".prj", ".cpg")
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_AS_IT_IS = Expected([])


def read_layer(source: Source, limits: Limits) -> Layer | None:
    """None if the file has no shapes."""
    path = Path(source.path)
    head = b"" if path.is_dir() else source.head(2**16)
    if path.is_dir() or head.startswith(_SHP):
        beside = path.iterdir() if path.is_dir() else path.parent.glob("*")
        return _shapefile(
            source,
            {one.name: one.read_bytes for one in beside if path.is_dir() or one.stem == path.stem},
            limits,
        )
    if head.startswith(b"PK\x03\x04"):
        with reporting_damage(source, "zip"), zipfile.ZipFile(path) as archive:
            check_expansion(
                source.name, source.size(), sum(one.file_size for one in archive.infolist()), limits
            )
            check_memory(
                8 * sum(one.file_size for one in archive.infolist() if one.filename.lower().endswith(".shp")),
                source.name,
                "these shapes",
                "Send fewer.",
            )
            return _shapefile(
                source, {name: partial(archive.read, name) for name in archive.namelist()}, limits
            )
    if head.startswith(b"SQLite format 3\0"):
        return _geopackage(source, limits)
    if head.startswith(b"PAR1"):
        return _geoparquet(source)
    text = head.replace(b"\0", b"")  # UTF-16 too.
    if re.match(rb"\W{0,3}\s*\{", text) and re.search(rb'"(coordinates|FeatureCollection)"', text):
        return _geojson(source, limits)
    if re.search(rb"<kml[ >]", text[:1000]):
        raise InputError.at(source.name, "the file is KML. Export it as GeoJSON, or as a zipped shapefile.")
    return None


def _geojson(source: Source, limits: Limits) -> Layer | None:
    document = read_json(source, limits)
    notes = document.get("properties")
    if (notes if isinstance(notes, dict) else document).get("exceededTransferLimit"):
        raise InputError.at(
            source.name, "the map server sent only its first features. Download the whole layer."
        )
    layer = Layer.of_geojson(parse(Shapes, document, source.name), source.name)
    return None if len(layer.geometries) and shapely.is_missing(layer.geometries).all() else layer


def _shapefile(source: Source, files: dict[str, Callable[[], bytes]], limits: Limits) -> Layer | None:
    """`files` reads each of those that came together."""
    files = {
        name.lower(): read for name, read in files.items() if not re.search(r"(^|/)(__MACOSX/|\.)", name)
    }
    if not (stems := [name[:-4] for name in files if name.endswith(".shp")]):
        if source.path.is_dir() or not source.head().startswith(_SHP):
            return None
        raise InputError.at(source.name, "a shapefile is several files. Send them together, in a zip.")
    if stems[1:]:
        raise InputError.at(source.name, f"this holds several shapefiles: {listing(stems)}. Send one.")
    with scratch_folder() as scratch, reporting_damage(source, "shapefile"):
        parts = {}
        for suffix in (suffix for suffix in _PARTS if stems[0] + suffix in files):
            parts[suffix] = scratch_file(scratch)
            parts[suffix].write_bytes(files[stems[0] + suffix]())
        with parts[".shp"].open("rb") as file:
            shapes = list(map(_outline, shapefile.Reader(shp=file).iterShapes()))
        columns = {}
        if ".dbf" in parts:
            page = Source(source.name, parts[".cpg"]) if ".cpg" in parts else None
            sheet = read_dbase(Source(source.name, parts[".dbf"], code_page=page), _AS_IT_IS, limits)
            columns = _columns(source, sheet, len(shapes))
        crs = parts[".prj"].read_text("utf-8-sig", "replace").strip() if ".prj" in parts else None
    return Layer(source.name, np.array(shapes, object), columns, crs or None)


def _outline(shape: Any) -> shapely.Geometry | None:
    checkpoint()
    return shapely.geometry.shape(shape) if shape.points else None


def _geopackage(source: Source, limits: Limits) -> Layer | None:
    with stored_tables(source) as (database, tables):
        if not {"gpkg_geometry_columns", "gpkg_spatial_ref_sys"} <= set(tables):
            return None
        layers = database.execute(
            "SELECT table_name, column_name, definition FROM gpkg_geometry_columns "
            "LEFT JOIN gpkg_spatial_ref_sys USING (srs_id)"
        ).fetchall()
        if not (layers := [layer for layer in layers if layer[0] in tables]):
            return None
        if layers[1:]:
            message = f"this holds several layers: {listing([name for name, *_ in layers])}. Export one."
            raise InputError.at(source.name, message)
        [(name, column, crs)] = layers
        blobs = _stored_column(database, name, column)
        shapes = [blob and shapely.from_wkb(blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :]) for blob in blobs]
    sheet = read_geopackage(source, Expected([], worksheet=name), limits)
    columns = {key: texts for key, texts in _columns(source, sheet, len(shapes)).items() if key != column}
    # A file that has no projection says so with a system of its own.
    is_stated = isinstance(crs, str) and not re.match(r'(?i)undefined|\w+\["undefined', crs)
    return Layer(source.name, np.array(shapes, object), columns, crs if is_stated else None)


def _stored_column(database: sqlite3.Connection, table: str, column: str) -> list[Any]:
    """A computed column is a program, and is not listed."""
    [(column,)] = database.execute("SELECT name FROM pragma_table_info(?) WHERE name = ?", (table, column))
    table, column = ('"' + name.replace('"', '""') + '"' for name in (table, column))
    with closing(database.execute(f"SELECT {column} FROM {table}")) as rows:
        return [value for (value,) in rows]


def _geoparquet(source: Source) -> Layer | None:
    with reporting_damage(source, "Parquet"), pq.ParquetFile(source.path) as file:
        if (about := (file.schema_arrow.metadata or {}).get(b"geo")) is None:
            return None
        about, groups = json.loads(about), map(file.metadata.row_group, range(file.num_row_groups))
        size = 8 * sum(group.total_byte_size + 8 * group.num_rows * group.num_columns for group in groups)
        check_memory(size, source.name, "these shapes", "Send fewer.")
        table, name = file.read(), about["primary_column"]
        if about["columns"][name]["encoding"] != "WKB":
            raise InputError.at(
                source.name, "its shapes are not stored as WKB. Save it again with that encoding."
            )
        shapes, crs = shapely.from_wkb(table[name].to_numpy()), about["columns"][name].get("crs")
        others = (own for own in table.column_names if own not in about["columns"])
        columns = {own: list(map(as_label, table[own].to_pylist())) for own in others}
        return Layer(source.name, shapes, columns, crs and pyproj.CRS.from_json_dict(crs).to_wkt())


def _columns(source: Source, sheet: Sheet, shapes: int) -> dict[str, list[str]]:
    if sheet.rows != shapes:
        message = f"it has {shapes:,} shapes, and {sheet.rows:,} rows of their attributes. Export it again."
        raise InputError.at(source.name, message)
    return {
        name: [re.sub(r"^(\d+)\.0+$", r"\1", text) for text in sheet[name].text().to_pylist()]
        for name in sheet.names
    }
