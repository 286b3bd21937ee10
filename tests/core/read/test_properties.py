"""Any table survives each format, and no damage to a file gets past `InputError`."""

import gzip
import json
import unicodedata

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dpvar.errors import InputError
from dpvar.read import inspect_files
from dpvar.read.formats.header import Expected
from dpvar.read.tables.plain import read_table
from dpvar.write.tables import write_table
from tests.core.read.files import (
    CLEAN,
    FREE,
    HEADER,
    ROWS,
    SPEC,
    WHOLE,
    counts_of,
    dbase,
    delimited,
    json_lines,
    parquet,
    read,
    records,
    saved,
    workbook,
    zipped,
)

AWKWARD = [
    "NA",
    "None",
    "null",
    "a,b",
    "a;b",
    'say "x"',
    "=1+1",
    "'=x",
    "-5",
    "1.0",
    "007",
    "a\tb",
    "count",
    "x|y",
]
labels = st.sampled_from(AWKWARD) | st.text(
    st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=6
).map(lambda text: unicodedata.normalize("NFC", text))
codes = st.from_regex(r"[0-9]{3}|[A-F][0-9]", fullmatch=True)
# A workbook holds 15 significant digits.
counts = st.integers(-(10**6), 10**12) | st.floats(-1e6, 1e9).map(lambda number: float(f"{number:.15g}"))


@st.composite
def tables(draw):
    levels = [f"level{i}" for i in range(draw(st.integers(0, 3)))]
    axes = draw(st.lists(st.lists(labels, min_size=1, max_size=4, unique=True), max_size=3))
    keys = st.tuples(*[codes] * len(levels), *map(st.sampled_from, axes))
    cells = draw(st.dictionaries(keys, counts.filter(bool), min_size=1, max_size=12))
    attributes = [{"name": f"axis{i}", "categories": categories} for i, categories in enumerate(axes)]
    header = [*levels, *(axis["name"] for axis in attributes), "count"]
    spec = {"levels": levels, "attributes": attributes, "mechanism": FREE, "reading": {"decimal": "."}}
    depth = len(levels)
    expected = {("/".join(key[:depth]) or "root", *key[depth:]): count for key, count in cells.items()}
    return spec, [header, *([*key, float(count)] for key, count in cells.items())], expected


def own(format):
    return lambda rows: b"".join(write_table(pa.Table.from_pylist(records(rows)).to_reader(), format))


def guarded(rows):
    """As a spreadsheet saves a label that starts with an apostrophe and a sign."""
    return [
        [
            f"'{cell}"
            if str(cell).lstrip("'")[:1] in "=+-@" and str(cell)[0] == "'" and str(cell).lstrip("'")
            else cell
            for cell in row
        ]
        for row in rows
    ]


WRITERS = {
    "csv": own("csv"),
    "parquet": own("parquet"),
    "xlsx": own("xlsx"),
    "xlsx from openpyxl": workbook,
    "tsv in UTF-16": lambda rows: delimited(guarded(rows), "\t", lineterminator="\r\n").encode("utf-16"),
    "semicolons in zip": lambda rows: zipped({"t.csv": delimited(guarded(rows), ";")}),
    "json": lambda rows: json.dumps(records(rows)),
    "json arrays": json.dumps,
    "json lines in gzip": lambda rows: gzip.compress(json_lines(rows).encode()),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.mark.slow
@settings(max_examples=40)
@given(tables())
def test_any_table_survives_each_format(folder, table):
    spec, rows, expected = table
    for name, write in WRITERS.items():
        assert counts_of(read(folder, write(rows), spec=spec)) == expected, name


TABLE = [HEADER, *ROWS]
SAMPLES = [
    *(
        (content, SPEC)
        for content in (CLEAN, delimited(TABLE, ";"), json.dumps(records(TABLE)), json.dumps(TABLE))
    ),
    *(
        (content, SPEC)
        for content in (parquet(TABLE), workbook(TABLE), zipped({"t.csv": CLEAN}), CLEAN.encode("utf-16"))
    ),
    (gzip.compress(CLEAN.encode(), mtime=0), SPEC),
    ("geoid,young,old\n01001,1,2\n1003,3,4\n", {**SPEC, "reading": {"layout": "wide"}}),
    (
        "SUMLEV,GEOID,NAME,P1_001N,P2_002N,P2_003N,HU100\n40,01,A,9,2,7,1\n50,01001,B,9,2,7,1\n",
        {"mechanism": WHOLE},
    ),
    ('[["P1_001N","state","county","tract"],["5","01","001","020100"]]', {"mechanism": WHOLE}),
    (dbase(TABLE), SPEC),
    ('"Label (Grouping)","A County, Ohio","Ohio"\n"Total:","1,000",2000\n', {"mechanism": WHOLE}),
    ("GEOID,NAME,variable,value\n4400100,A city,P2_002N,1\n4400100,A city,P2_005N,2\n", {"mechanism": WHOLE}),
    ("GISJOIN,YEAR,STATEA,COUNTYA,U7B001,U7B003\nG4400010,2020,44,001,9,2\n", {"mechanism": WHOLE}),
    ("GEOID20,VTD,PLACE,POP20\n440010001001000,1,100,5\n", {"mechanism": WHOLE}),
    ("B01_002E,B01_003E,state,county\n1,2,01,001\n3,4,01,003\n", {"mechanism": WHOLE}),
    (
        "TABBLKST,TABBLKCOU,TABTRACT,TABBLK,CENRACE\n01,001,020100,1000,01\n01,001,020100,2000,63\n",
        {"mechanism": WHOLE},
    ),
]
PIECES = [
    b"",
    b",",
    b";",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"-",
    b".",
    b"0",
    b"e9",
    b"[",
    b"}",
    b" ",
    b"/",
    b"null",
]


@st.composite
def mutated(draw):
    content, spec = draw(st.sampled_from(SAMPLES))
    content = content.encode() if isinstance(content, str) else content
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        stop = start + draw(st.sampled_from([0, 1, 2, 8, 30, 10_000]))
        piece = draw(st.sampled_from([*PIECES, content[start:stop] * 2]) | st.binary(max_size=3))
        content = content[:start] + piece + content[stop:]
    return content, spec


@pytest.mark.slow
@settings(max_examples=400)
@given(mutated())
def test_a_mutated_file_gives_a_result_or_a_refusal(folder, sample):
    content, spec = sample
    source = saved(folder, "mutated", content)
    for attempt in (
        lambda: read(folder, content, spec=spec),
        lambda: read(folder, CLEAN, content),
        lambda: inspect_files([source]),
        lambda: read_table(source, Expected(optional_header=True)),
    ):
        try:
            attempt()
        except InputError as refusal:
            assert 1 <= len(refusal.problems) <= 20  # noqa: PT017
            assert all(problem.place and problem.message.encode() for problem in refusal.problems)  # noqa: PT017
