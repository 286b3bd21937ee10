"""Rows with their labels, as Arrow tables and as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.doubts import Doubt, RaisedDoubt, warnings_of
from dpvar.estimates.rows import FOOTNOTE, OTHER_NAME_FIELDS, PRIVACY_SHARE, RESULT_FIELDS, Estimate, Row
from dpvar.queries.cells import category_codes
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.texts import named

_LABELS = [pa.field(name, pa.string()) for name in ("query", "level", "geography")]


def axis_names(queries: Sequence[CompiledQuery]) -> list[str]:
    """The attributes that any of the queries is broken down by."""
    return list(dict.fromkeys(axis.name for query in queries for axis in query.cells.axes))


def label_fields(axes: Sequence[str]) -> list[pa.Field]:
    return [*_LABELS, *(pa.field(name, pa.string()) for name in axes)]


def row_schema(axes: Sequence[str], has_chance: bool = False) -> pa.Schema:
    """A column for each of `Row`'s fields, with one for each attribute in place of `cell`."""
    return _row_schema(tuple(axes), has_chance)


@lru_cache(64)
def _row_schema(axes: tuple[str, ...], has_chance: bool) -> pa.Schema:
    last = [PRIVACY_SHARE] * has_chance
    labels = (_beside(field, ["moe", *(own.name for own in last)]) for field in label_fields(axes))
    return pa.schema([*labels, *RESULT_FIELDS, *OTHER_NAME_FIELDS, *last])


def _beside(field: pa.Field, later: Sequence[str] = ("moe",)) -> pa.Field:
    """An attribute may have the name of a field that rows gained later. Its column then takes another."""
    renamed = pa.field(f"{field.name}_category", field.type, metadata={"attribute": field.name})
    return renamed if field.name in later else field


def with_moe(rows: pa.Table) -> pa.Table:
    """Rows that were stored without it."""
    rows = pa.table(rows.columns, schema=pa.schema(map(_beside, rows.schema), rows.schema.metadata))
    reaches = pc.subtract(rows["upper"], rows["value"]), pc.subtract(rows["value"], rows["lower"])
    moe = pc.max_element_wise(*reaches, skip_nulls=False)
    return rows.add_column(rows.column_names.index("value") + 1, "moe", moe)


def label_columns(piece: Piece, axes: Sequence[str]) -> list[pa.Array]:
    """Each row's query, level, geography and category of each of `axes`."""
    places, own = piece.tabulation.places, piece.query.cells.axes
    categories = {
        axis.name: named(axis.categories, category_codes(own, i, piece.cells_of_rows))
        for i, axis in enumerate(own)
    }
    return [
        pa.repeat(pa.scalar(piece.query.name, pa.string()), piece.rows),
        pa.repeat(pa.scalar(places.level, pa.string()), piece.rows),
        _for_rows(piece, places.names),
        *(categories[name] if name in categories else pa.nulls(piece.rows, pa.string()) for name in axes),
    ]


def _for_rows(piece: Piece, of_places: pa.Array) -> pa.Array:
    if len(of_places) == 1:
        return pa.repeat(of_places[0], piece.rows)
    return of_places.take(piece.for_rows(np.arange(len(of_places))))


def row_batch(
    piece: Piece, estimate: Estimate, axes: Sequence[str], confidence: float, has_chance: bool = False
) -> pa.RecordBatch:
    other_names = [_for_rows(piece, names) for names in piece.tabulation.places.other_names]
    columns = [*label_columns(piece, axes), *estimate.columns(confidence, other_names)]
    columns += [estimate.privacy_share] if has_chance else []
    return pa.record_batch(columns, schema=row_schema(axes, has_chance))


def labelled(
    estimate: Estimate,
    confidence: float,
    query: str | Sequence[str],
    level: str | Sequence[str] | None,
    geographies: Sequence[str | None],
    cell: Mapping[str, Sequence[str | None]],
    other_names: Sequence[pa.Array] = (),
) -> pa.Table:
    """Rows that are not a query's. `geographies` and each of `cell` have a label for each row."""
    leading = ([own] * len(geographies) if isinstance(own, str | None) else own for own in (query, level))
    labels = [*leading, geographies, *cell.values()]
    columns = [*(pa.array(some, pa.string()) for some in labels), *estimate.columns(confidence, other_names)]
    if has_chance := not np.isnan(estimate.chance).all():
        columns.append(estimate.privacy_share)
    return pa.table(columns, schema=row_schema(list(cell), has_chance).with_metadata({"footnote": FOOTNOTE}))


def queries_and_flags(rows: pa.Table) -> tuple[list[str], list[str]]:
    return pc.unique(rows["query"]).to_pylist(), pc.unique(pc.list_flatten(rows["flags"])).to_pylist()


def with_warnings(
    reader: pa.RecordBatchReader, doubts: Iterable[Doubt | RaisedDoubt]
) -> pa.RecordBatchReader:
    """The same rows, for a file whose notes list the warnings."""
    metadata = (reader.schema.metadata or {}) | {b"warnings": json.dumps(warnings_of(doubts)).encode()}
    return pa.RecordBatchReader.from_batches(reader.schema.with_metadata(metadata), reader)


def as_dicts(table: pa.Table) -> list[dict[str, Any]]:
    """The rows in the shape of `Row`, ready for JSON. Whole values and interval ends are integers."""
    given = dict(zip(table.column_names, table.columns, strict=True))
    first = list(given).index("value")
    fields = [table.field(i) for i in range(len(_LABELS), first)]
    axes = [field.metadata[b"attribute"].decode() if field.metadata else field.name for field in fields]
    labels = [given.pop(field.name).to_pylist() for field in fields]
    categories = zip(*labels, strict=True) if axes else [()] * len(table)
    columns = {name: _listed(column, name) for name, column in given.items()}
    columns["cell"] = [
        {a: c for a, c in zip(axes, cell, strict=True) if c is not None} for cell in categories
    ]
    names = [name for name in Row.model_fields if name in columns]
    return [
        dict(zip(names, row, strict=True)) for row in zip(*(columns[name] for name in names), strict=True)
    ]


def _listed(column: pa.ChunkedArray, name: str) -> list[Any]:
    if name in ("value", "moe", "lower", "upper"):
        return [
            None if x is None or x != x else int(x) if x % 1 == 0 and abs(x) < 2**53 else x
            for x in column.to_pylist()
        ]
    return list(column.to_pylist())
