"""One small table, the ways to write it, and releases read back as plain dictionaries."""

import csv
import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapefile

from dpvar.errors import InputError
from dpvar.read import read_release
from dpvar.read.formats.source import Source
from dpvar.spec.base import parse
from dpvar.spec.release import ReleaseSpec

FREE = {"type": "independent", "noise": "laplace", "scale": 1}
WHOLE = {**FREE, "nonnegative": True, "integer": True}
PRESET = {"type": "preset", "name": "census-2020-pl94"}
SPEC = {"levels": ["state", "county"], "attributes": [{"name": "age_group"}], "mechanism": WHOLE}

HEADER = ["state", "county", "age_group", "count"]
ROWS = [
    ["01", "001", "NA", 12],
    ["01", "001", "aîné", 1234],
    ["01", "003", "None", 7],
    ["12", "011", "aîné", 1234567],
]
COUNTS = {(f"{state}/{county}", age): count for state, county, age, count in ROWS}


def delimited(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


CLEAN = delimited([HEADER, *ROWS])


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def json_lines(rows):
    return "".join(json.dumps(record) + "\n" for record in records(rows))


def parquet(rows):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records(rows)), sink)
    return sink.getvalue()


def workbook(rows, edit=lambda sheet: None, **others):
    book, sink = openpyxl.Workbook(), io.BytesIO()
    for title, sheet_rows in {"Sheet": rows, **others}.items():
        sheet = book.active if title == "Sheet" else book.create_sheet(title)
        for row in sheet_rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type in "fe"):
            cell.data_type = "s"
    edit(book.active)
    book.save(sink)
    return sink.getvalue()


def dbase(rows):
    sink = io.BytesIO()
    with shapefile.Writer(dbf=sink) as table:
        for name, value in zip(*rows[:2], strict=True):
            table.field(name, "C" if isinstance(value, str) else "N", 60 if isinstance(value, str) else 12)
        for row in rows[1:]:
            table.record(*row)
    return sink.getvalue()


def zipped(members):
    sink = io.BytesIO()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return sink.getvalue()


def saved(folder, name, content):
    """`content` is text, bytes, or the path of a file that exists."""
    if not isinstance(content, str | bytes):
        return Source(name, content)
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Source(name, folder / name)


def read(folder, counts, geographies=None, *, spec=SPEC, options=None, **fields):
    """The release from the content of one file of counts, or of several by name."""
    named = counts if isinstance(counts, dict) else {} if counts is None else {"counts": counts}
    return read_release(
        parse(ReleaseSpec, spec | fields),
        [saved(folder, name, content) for name, content in named.items()],
        None if geographies is None else saved(folder, "geographies", geographies),
        **(options or {}),
    )


def problems(*arguments, **fields):
    with pytest.raises(InputError) as refusal:
        read(*arguments, **fields)
    return [str(problem) for problem in refusal.value.problems]


def counts_of(release, attributes=None):
    """{(leaf id, category, ...): count}"""
    leaves, ids = release.counts[-1], release.tree.ids[-1].to_pylist()
    labels = {cell: release.schema.labels(cell) for cell in set(leaves.cells.tolist())}
    return {
        (ids[leaf], *(labels[cell][name] for name in attributes or release.schema.names)): value
        for leaf, cell, value in zip(
            leaves.row_of_entries(), leaves.cells.tolist(), leaves.values, strict=True
        )
    }


def warned(release, words):
    return any(words in warning for warning in release.warnings)
