"""Rows that are Python values: inline rows, JSON and JSON Lines."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.read.formats.builder import SheetBuilder, check_density
from dpvar.read.formats.header import Expected
from dpvar.read.formats.json_text import check_document_size, json_values
from dpvar.read.formats.source import Source
from dpvar.read.tables import Sheet

_SHAPES = "Use an array of objects, an object on each line, or an array of arrays under a header."


def from_records(
    name: str, records: Sequence[Mapping[str, Any]], expected: Expected, limits: Limits, format: str
) -> Sheet:
    """A sheet with a column for every key. Rows are numbered from 1."""
    for number, record in enumerate(records, 1):
        if not isinstance(record, Mapping):
            raise InputError.at(f"{name}, row {number}", f"the row is not an object. {_SHAPES}")
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not records:
        keys = list(dict.fromkeys(expected.columns))
    check_density(name, len(records), len(keys), 2 * sum(map(len, records)))
    builder = SheetBuilder(name, format, keys, 1, expected, limits)
    return _filled(builder, name, ([record.get(key) for key in keys] for record in records), expected)


def _filled(builder: SheetBuilder, name: str, rows: Iterable[Sequence[object]], expected: Expected) -> Sheet:
    try:
        builder.add_rows([expected.as_text(value) for value in row] for row in rows)
        sheet = builder.finish(keep_blank_rows=True)
        "".join(sheet.names).encode()
    except UnicodeEncodeError:
        raise InputError.at(name, "a value holds half of a character. Send valid Unicode.") from None
    return sheet


def read_json_table(source: Source, expected: Expected, limits: Limits) -> Sheet:
    """A sheet from JSON or JSON Lines in UTF-8."""
    check_document_size(source.size(), source.name, limits)
    text = Path(source.path).read_text(encoding="utf-8-sig")
    values = json_values(text, source.name, limits, several=True)
    format, rows = ("JSON", _rows_of(values[0], source.name)) if len(values) == 1 else ("JSON Lines", values)
    if not rows:
        raise InputError.at(source.name, "the file has no rows. Export it again with its data.")
    if not isinstance(rows[0], list):
        return from_records(source.name, list(map(_without_shape, rows)), expected, limits, format)
    header, above = (expected.header, 0) if expected.header else (rows[0], 1)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(header):
            message = f"the row is not an array of {len(header)} values, as the header is. Correct it."
            raise InputError.at(f"{source.name}, row {number}", message)
    builder = SheetBuilder(source.name, format, header, above + 1, expected, limits)
    return _filled(builder, source.name, rows[above:], expected)


def _without_shape(row: Any) -> Any:
    """The fields of a feature of GeoJSON or Esri's JSON. Any other row stays as it is."""
    fields = isinstance(row, dict) and (row.get("properties") or row.get("attributes"))
    is_feature = isinstance(fields, dict) and (row.get("type") == "Feature" or "attributes" in row)
    return fields if is_feature else row


def _rows_of(document: Any, name: str) -> list[Any]:
    """The rows in one JSON value, in the shapes that data frames and web services write."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise InputError.at(name, f"the JSON is not a table. {_SHAPES}")
    notes = document.get("properties")
    if (notes if isinstance(notes, dict) else document).get("exceededTransferLimit"):
        raise InputError.at(name, "the map server sent only its first features. Download the whole layer.")
    if isinstance(document.get("features"), list):
        return list(document["features"])
    if document.get("type") == "Topology":
        raise InputError.at(name, "the file is TopoJSON. Export it as GeoJSON or CSV.")
    if document and all(re.fullmatch(r"(\w{7}US)?\d{5}\S*", key) for key in document):
        fields = (own if isinstance(own, dict) else {"value": own} for own in document.values())
        return [{"GEOID": key} | own for key, own in zip(document, fields, strict=True)]
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [document["columns"], *document["data"]]
    lists = [value for value in document.values() if isinstance(value, list)]
    tables = [value for value in lists if value and isinstance(value[0], dict | list)]
    if len(tables) > 1:
        raise InputError.at(name, f"the JSON holds several arrays of rows. {_SHAPES}")
    if tables:
        return tables[0]
    if lists and len(lists) == len(document):
        if len(set(map(len, lists))) > 1:
            raise InputError.at(name, "the columns' arrays differ in length. Give each a value for each row.")
        return [list(document), *map(list, zip(*lists, strict=True))]
    if document and all(isinstance(column, dict) for column in document.values()):
        index = dict.fromkeys(key for column in document.values() for key in column)
        check_density(name, len(index), len(document), sum(map(len, document.values())))
        return [{field: column.get(key) for field, column in document.items()} for key in index]
    return [document]
