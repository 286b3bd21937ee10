"""The files of GIS and statistics programs, and the Bureau's codes in them."""

import io
import json
import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pytest
import shapefile

from dpvar.errors import InputError
from dpvar.read import inspect_files
from dpvar.read.frames import as_table
from dpvar.read.paths import source
from tests.core.read.files import (
    CLEAN,
    COUNTS,
    FREE,
    HEADER,
    PRESET,
    ROWS,
    WHOLE,
    counts_of,
    parquet,
    problems,
    read,
    records,
    saved,
    zipped,
)

TABLE = [HEADER, *ROWS]
POINT = {"type": "Point", "coordinates": [-81.5, 40.0]}
FEATURES = [{"type": "Feature", "properties": row, "geometry": POINT, "note": 1} for row in records(TABLE)]


def with_geometry(shape, first=False):
    lines = zip(CLEAN.splitlines(), ["geometry", *[shape] * len(ROWS)], strict=True)
    return "".join(
        f"{i},{own},{line}\n" if first else f"{line},{own}\n" for i, (line, own) in enumerate(lines)
    )


VARIANTS = {
    "GeoJSON": json.dumps({"type": "FeatureCollection", "bbox": [0, 0, 1, 1], "features": FEATURES}),
    "GeoJSON lines": "\n".join(map(json.dumps, FEATURES)),
    "Esri": json.dumps({"fields": [{}], "features": [{"attributes": row} for row in records(TABLE)]}),
    "GeoParquet": parquet([[*HEADER, "shape"], *([*row, b"\x01\x03\xff\xfe"] for row in ROWS)]),
    "R's points": with_geometry("c(-81.5, 40)"),
    "R's projected points": with_geometry("c(543210, 4400000)"),
    "R's polygons": with_geometry("list(list(c(-81.5, -81.4, \n40, 40.1), c(1, 2)), list(c(3e-04, 4)))"),
    "R's polygons first": with_geometry("list(c(-81.5, -81.4, 40, 40.1))", first=True),
    "a long outline": with_geometry(f'"POLYGON (({"-81.5 40.1, " * 20_000}))"'),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_shapes_are_passed_over(tmp_path, name):
    assert counts_of(read(tmp_path, VARIANTS[name])) == COUNTS


def test_a_map_servers_first_page_is_not_taken_for_the_layer(tmp_path):
    content = json.dumps({"features": FEATURES, "exceededTransferLimit": True})
    assert "only its first features" in problems(tmp_path, content)[0]


def test_a_data_frames_geometry_is_left_out():
    class Geometry(pd.api.extensions.ExtensionDtype):
        name, type = "geometry", object

    class GeoDataFrame(pd.DataFrame):
        dtypes = pd.Series({"count": "int64", "outline": Geometry()})

    frame = GeoDataFrame({"count": [1], "outline": [object()]})
    assert as_table(frame, "counts").equals(pa.table({"count": [1]}))


def geopackage(folder, *statements):
    with closing(sqlite3.connect(path := folder / "map.gpkg")) as database:
        database.execute("CREATE TABLE gpkg_contents (table_name TEXT)")
        database.execute(
            'CREATE TABLE "a ""b" (geom BLOB, state TEXT, county TEXT, age_group TEXT, count INT)'
        )
        database.executemany("""INSERT INTO "a ""b" VALUES (x'4750ff', ?, ?, ?, ?)""", ROWS)
        for statement in statements:
            database.execute(statement)
        database.commit()
    return path


def test_a_geopackages_views_and_computed_columns_are_never_run(tmp_path):
    endless = "CREATE VIEW v AS WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT n FROM r"
    computed = 'ALTER TABLE "a ""b" ADD COLUMN fails AS (abs(-9223372036854775807 - count / count))'
    path = geopackage(tmp_path, endless, computed, "CREATE VIRTUAL TABLE rtree_a USING rtree(id, x, y)")
    assert counts_of(read(tmp_path, path)) == COUNTS
    assert "the layers of this GeoPackage are" in problems(tmp_path, path, reading={"sheet": "v"})[0]


def test_one_of_several_layers_is_named(tmp_path):
    path = geopackage(tmp_path, "CREATE TABLE roads (name TEXT)")
    assert "`reading.sheet`" in problems(tmp_path, path)[0]
    assert counts_of(read(tmp_path, path, reading={"sheet": 'a "b'})) == COUNTS


def dbf(rows, encoding):
    with shapefile.Writer(dbf=(sink := io.BytesIO()), encoding=encoding) as table:
        table.field("town", "C", 20)
        table.field("count", "N", 4)
        for row in rows:
            table.record(*row)
    return sink.getvalue()


TOWNS = {"levels": ["town"], "mechanism": FREE}


@pytest.mark.parametrize(
    ("page", "encoding", "names"),
    [
        ("ANSI 1252", "cp1252", ["Doña Ana", "Sör", "Sør"]),
        ("88591", "latin-1", ["Sör", "Sør"]),
        ("1251\r\n", "cp1251", ["Омск", "Орёл"]),
        ("UTF-8", "utf-8", ["Łódź"]),
        (None, "cp1252", ["Doña Ana", "Sör", "Sør"]),
        (None, "utf-8", ["Doña Ana"]),
    ],
)
def test_a_dbf_follows_its_cpg_however_they_arrive(tmp_path, page, encoding, names):
    files = {"t.dbf": dbf([[name, 1] for name in names], encoding), "t.shp": b"\0\0\x27\x0a"}
    files |= {"t.cpg": page} if page else {}
    (folder := tmp_path / "shapes").mkdir()
    assert read(folder, files, spec=TOWNS).tree.ids[1].to_pylist() == names
    for whole in (folder, zipped(files)):
        assert read(tmp_path, whole, spec=TOWNS).tree.ids[1].to_pylist() == names
    alone = inspect_files([source(folder / "t.dbf")], spec={"levels": [], "attributes": [{"name": "town"}]})
    assert set(alone.attributes[0].totals) == set(names)


def test_a_fraction_in_a_field_of_whole_numbers_is_not_cut_off(tmp_path):
    content = dbf([["a", 1234]], "ascii").replace(b"1234", b"12.9")
    assert counts_of(read(tmp_path, content, spec=TOWNS)) == {("a",): 12.9}
    assert "not a whole number" in problems(tmp_path, content, spec=TOWNS, mechanism=WHOLE)[0]


@pytest.mark.parametrize(
    ("head", "words"),
    [
        (b"<stata_dta><header>", "Stata"),
        (bytes(12) + b"\xc2\xea\x81\x60", "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER", "SAS"),
        (b"$FL2@(#) SPSS", "SPSS"),
        (b"RDX3\nX\n", "RData"),
        (b"\0\0\x27\x0a", ".dbf"),
    ],
)
def test_other_programs_files_are_named(tmp_path, head, words):
    assert words in problems(tmp_path, head + bytes(100))[0]


DOWNLOAD = {
    "DECENNIALPL2020.P1-Data.csv": "GEO_ID,P1_001N\n0500000US44001,9\n0500000US44003,7\n",
    "DECENNIALPL2020.P1-Column-Metadata.csv": "Column Name,Label\nGEO_ID,Geography\n",
    "DECENNIALPL2020.P1-Table-Notes.txt": "Table Notes\n\nSource: the Bureau, 2020\n",
    "p3.csv": "GEOID,NAME,P3_001N\n44003,Kent County,5\n44001,Bristol County,6\n",
}


def test_a_download_reads_alike_loose_zipped_or_as_a_folder_and_joins_without_prefixes(tmp_path):
    (folder := tmp_path / "download").mkdir()
    spec = {"mechanism": PRESET}
    ways = [
        read(folder, DOWNLOAD, spec=spec),
        *(read(tmp_path, w, spec=spec) for w in (folder, zipped(DOWNLOAD))),
    ]
    adults = {("44/001", "18_plus"): 6, ("44/003", "18_plus"): 5}
    assert list(map(counts_of, ways)) == [adults | {("44/001", "under_18"): 3, ("44/003", "under_18"): 2}] * 3


def test_a_blocks_areas_are_known_by_the_microdatas_names_and_in_lower_case(tmp_path):
    content = "GEOID20,POP20,VTDST,SDUNILEA,SDELMLEA,SDSECLEA\n170970001001000,5,Lak159,00510,99999,00020\n"
    [block] = read(tmp_path, content, spec={"mechanism": PRESET}).geographies.to_pylist()
    grades = [block[f"{kind}_school_district"] for kind in ("unified", "elementary", "secondary")]
    assert (block["voting_district"], grades) == ("17097Lak159", ["1700510", "", "1700020"])


def test_a_precinct_keeps_the_slash_in_its_geoid(tmp_path):
    content = "GEOID20,VTD,P1_001N\n1328900AB/C,00AB/C,8\n13289000001,000001,9\n"
    release = read(tmp_path, content, spec={"mechanism": PRESET})
    assert release.geographies["geoid"].to_pylist() == ["13289000001", "1328900AB/C"]


@pytest.mark.parametrize(
    ("content", "leaf"),
    [("GISJOIN,U7H001\nG10001,5\n", "10001"), ("GISJOIN,CDA,U7H001\nG17001,01,5\n", "17/01")],
)
def test_a_gisjoin_of_five_digits_is_a_zip_area_unless_it_is_a_districts(tmp_path, content, leaf):
    assert counts_of(read(tmp_path, content, spec={"mechanism": WHOLE})) == {(leaf,): 5}


def test_a_damaged_geopackage_is_refused(tmp_path):
    with pytest.raises(InputError, match="truncated or damaged"):
        inspect_files([saved(tmp_path, "cut", geopackage(tmp_path).read_bytes()[:5000])])
