"""A state's DHC zip: its geographic header, and one segment of tables at a time."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from scipy import sparse

from dpvar.arrays import Ints
from dpvar.census.products import DHC, TABLES
from dpvar.census.variables import line_named
from dpvar.errors import InputError
from dpvar.read.census.segments import GEOGRAPHY_FIELDS, KEY_FIELDS
from dpvar.read.census.state_file import BLOCK_LEVEL, StateHeader
from dpvar.read.tables import Column

_FIRST_TABLES = (
    *(
        "H1",
        "H12D",
        "H13G",
        "HCT1",
        "P1",
        "P10",
        "P12AA",
        "P12AF",
        "P12D",
        "P12I",
        "P12N",
        "P12S",
        "P12X",
        "P16C",
    ),
    *(
        "P18",
        "PCO1",
        "PCO8",
        "PCT1",
        "PCT7I",
        "PCT10A",
        "PCT12",
        *(f"PCT12{letter}" for letter in "ABCDEFGHIJKLMNO"),
    ),
    *("PCT13", "PCT13E", "PCT14A", "PCT17G", "PCT18C", "PCT18F", "PCT18I", "PCT19"),
)
"""Of each segment, as the Bureau's table matrix has them."""
_RECORD = 4


@cache
def segments() -> list[dict[str, range]]:
    """Each one's tables, with their fields."""

    def order(name: str) -> tuple[str, int, str]:
        kind, number, letters = re.split(r"(\d+)", name)
        return kind, int(number), letters

    names, found = sorted((name for product, name in TABLES if product is DHC), key=order), []
    firsts = list(map(names.index, _FIRST_TABLES))
    for own in map(names.__getitem__, map(slice, firsts, [*firsts[1:], None])):
        starts = list(accumulate((TABLES[DHC, name].lines for name in own), initial=KEY_FIELDS))
        found.append({name: range(*starts[i : i + 2]) for i, name in enumerate(own)})
    return found


def segment_of(table: str) -> int:
    return next(number for number, tables in enumerate(segments(), 1) if table in tables)


def read_header(path: Path, blocks: pa.StringArray, vacant: Ints) -> StateHeader:
    """With these `blocks` first. `SUM` is of people and homes alone, and `LOGRECNO` finds a row."""
    with _member(path, "geo", dict.fromkeys(GEOGRAPHY_FIELDS, pa.string())) as batches:
        table = batches.read_all().rename_columns(list(GEOGRAPHY_FIELDS.values())).combine_chunks()
        levels = pc.if_else(pc.equal(table["SUMLEV"], "100"), BLOCK_LEVEL, table["SUMLEV"])
        table = table.set_column(table.column_names.index("SUMLEV"), "SUMLEV", levels)
        people, homes, records = (
            table[name].cast(pa.int64()).to_numpy() for name in ("POP100", "HU100", "LOGRECNO")
        )
    columns = {name: Column.of(table[name].combine_chunks()) for name in table.column_names}
    numbers = {"SUM": (people + (homes << 32)).astype(np.uint64), "LOGRECNO": records}
    header = StateHeader.of(columns.__getitem__, blocks, numbers)
    padded = np.append(vacant, np.zeros(len(header.table) - len(vacant), vacant.dtype))
    return StateHeader(header.table.append_column("VACANT", pa.array(padded)), header.blocks)


def read_segment(path: Path, number: int, records: Ints) -> tuple[sparse.csc_array, Ints]:
    """Its counts, of shape (the header's `records`, fields); and which of those rows it has."""
    tables = {name: fields for name, fields in segments()[number - 1].items() if TABLES[DHC, name].conditions}
    fields, order = [_RECORD, *(field for own in tables.values() for field in own)], np.argsort(records)
    rows, parts, width = [], [], max(own.stop for own in segments()[number - 1].values())
    with _member(path, f"{number:05}", dict.fromkeys(fields, pa.int32()), width) as batches:
        for batch in batches:
            own, *columns = (column.fill_null(0).to_numpy() for column in batch.columns)
            at = order[np.searchsorted(records, own, sorter=order).clip(max=len(records) - 1)]
            counts = np.zeros((width, len(own)), np.int32)
            counts[fields[1:]] = columns
            _check(counts, own, tables, number)
            rows.append(at[records[at] == own])
            parts.append(sparse.csr_array(counts.T)[records[at] == own])
    listed, counts = np.concatenate(rows), sparse.vstack(parts, format="coo")
    return sparse.csc_array((counts.data, (listed[counts.row], counts.col)), (len(records), width)), np.sort(
        listed
    )


def field_of(variable: str) -> int:
    line = line_named(variable)
    return segments()[segment_of(line.table) - 1][line.table][line.number - 1]


def _check(counts: Ints, records: Ints, tables: Mapping[str, range], number: int) -> None:
    """A table that was not where it should be would not add up."""
    for name, fields in tables.items():
        own = counts[fields.start - 1 : fields.stop]
        for line, parts in TABLES[DHC, name].sums.items():
            for i in np.flatnonzero((own[line] != own[parts].sum(axis=0)) | (own[parts] < 0).any(axis=0))[
                :1
            ].tolist():
                message = f"line {line} of table {name} is not the sum of its parts"
                raise InputError.at(f"segment {number}, record {records[i]}", message)


@contextmanager
def _member(
    path: Path, name: str, types: Mapping[int, pa.DataType], width: int = 97
) -> Iterator[csv.CSVStreamingReader]:
    """Some of its fields, in their order."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [one for one in archive.namelist() if one.lower().endswith(f"{name}2020.dhc")]
            if not members:
                raise InputError.at(path.name, f"it has no file that ends in {name}2020.dhc")
            with archive.open(members[0]) as file:
                yield csv.open_csv(
                    file,
                    csv.ReadOptions(
                        column_names=list(map(str, range(width))), encoding="latin-1", block_size=2**24
                    ),
                    csv.ParseOptions(delimiter="|", quote_char=False),
                    csv.ConvertOptions(
                        include_columns=list(map(str, types)),
                        column_types={str(i): own for i, own in types.items()},
                    ),
                )
    except (zipfile.BadZipFile, zlib.error, pa.ArrowInvalid) as error:
        raise InputError.at(
            path.name, f"its file {name}2020.dhc cannot be read: {str(error)[:100]}"
        ) from None
