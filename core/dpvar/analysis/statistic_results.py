"""What a user's own function returns, and which geographies its figures are for."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.errors import InputError
from dpvar.queries.names import geography_names
from dpvar.queries.places import AREA, Places
from dpvar.queries.row_places import positions
from dpvar.release.model import Release

PLACE = "function"
_WITH_ERROR = {"value", "std_error"}


class Figure(NamedTuple):
    value: float = math.nan
    std_error: float = math.nan
    """Its own, such as a regression's."""


class Labels(NamedTuple):
    level: str
    geographies: Sequence[str]
    cell: dict[str, Sequence[str | None]]
    other_names: Sequence[pa.Array] = ()


def figures(result: Any, rows: int) -> dict[str | None, Figure]:
    """By key. A lone figure has none. Those of an array with one for each of the `rows` are numbered."""
    if hasattr(result, "iloc") and set(getattr(result, "columns", ())) == _WITH_ERROR:
        pairs: Any = zip(result.index, result.to_dict("records"), strict=True)
    elif hasattr(result, "items") and not hasattr(result, "columns") and set(result.keys()) != _WITH_ERROR:
        pairs = result.items()
    elif _is_array(result) and len(result) == rows:
        pairs = enumerate(result)
    else:
        return {None: _figure(result)}
    found: dict[str | None, Figure] = {}
    for key, value in pairs:
        if (label := key_label(key)) in found:
            raise InputError.at(PLACE, f'it returned two numbers for "{label}". Give each its own key.')
        found[label] = _figure(value)
    return found


def key_label(key: object) -> str:
    return "/".join(map(str, key)) if isinstance(key, tuple) else str(key)


def labels_of(
    result: Any, keys: list[str | None], table: pa.Table, places: Places, release: Release
) -> Labels:
    """`result` is what the function gave for the release, and `table` has the labels of what it was given."""
    if keys == [None]:
        return Labels(places.level, ["all"], {})
    texts, levels = list(map(str, keys)), release.tree.levels
    axes = [name for name in table.column_names[1:] if name not in levels]
    index = getattr(result, "index", None) if hasattr(result, "iloc") else None
    is_numbered = _is_array(result) if index is None else index.dtype.kind == "i" and index.name is None
    if is_numbered and set(texts) == set(map(str, range(len(table)))):
        rows = np.array(texts).astype(np.int64)
        of_rows = rows // (len(table) // len(places))
        cell = {"key": keys} | {name: table[name].take(rows).to_pylist() for name in axes}
        names = [own.take(of_rows) for own in places.other_names]
        return Labels(places.level, places.names.take(of_rows).to_pylist(), cell, names)
    named = None if index is None else index.name
    # Ages 1 to 3 are not towns 1 to 3.
    alike = [named] if named in table.column_names else axes
    if not any(name in axes and set(texts) <= set(table[name].unique().to_pylist()) for name in alike):
        if places.level == AREA and ((rows := positions(texts, places.names)) >= 0).all():
            return Labels(AREA, texts, {"key": keys}, [own.take(rows) for own in places.other_names])
        for depth in range(len(levels) - 1, 0, -1):
            if levels[depth] in table.column_names and (named not in levels or named == levels[depth]):
                nodes = _nodes(texts, depth, table, release)
                if (nodes >= 0).all():
                    ids, names = (
                        release.tree.ids[depth].take(nodes),
                        geography_names(release).other_names(depth, nodes),
                    )
                    return Labels(levels[depth], ids.to_pylist(), {"key": keys}, names)
    return Labels(places.level, ["all"] * len(keys), {"key": keys})


def _nodes(keys: list[str], depth: int, table: pa.Table, release: Release) -> np.ndarray:
    """By id or GEOID; or by the level's own code, where no two of the table's geographies have the same."""
    index, levels = geography_names(release), release.tree.levels[1 : depth + 1]
    if ((nodes := index.find_at(depth, keys)) >= 0).all():
        return nodes
    distinct = table.select(levels).group_by(levels).aggregate([]).combine_chunks()
    rows = positions(keys, distinct[levels[-1]].chunk(0))
    if (rows < 0).any() or len(distinct[levels[-1]].unique()) < len(distinct):
        return nodes
    return index.find_at(depth, pc.binary_join_element_wise(*distinct.take(rows).columns, "/").to_pylist())


def _is_array(result: Any) -> bool:
    if isinstance(result, list | pa.Array | pa.ChunkedArray):
        return True
    return len(getattr(result, "shape", ())) == 1 and not hasattr(result, "items")


def _figure(given: Any) -> Figure:
    if not (isinstance(given, Mapping) or hasattr(given, "iloc")) or set(given.keys()) != _WITH_ERROR:
        return Figure(_number(given))
    figure = Figure(_number(given["value"]), _number(given["std_error"]))
    if figure.std_error < 0:
        raise InputError.at(
            PLACE, f"it returned the `std_error` {figure.std_error:g}. Return one of 0 or more."
        )
    # With no standard error where one is due, the privacy noise alone would pass for the whole error.
    return figure if math.isfinite(figure.std_error) else Figure()


def _number(value: Any) -> float:
    value = value.as_py() if isinstance(value, pa.Scalar) else value
    if value is not None and not isinstance(value, numbers.Real | np.bool_):
        raise InputError.at(
            PLACE,
            f"it returned a {type(value).__name__}. Return a number, or a dict or Series of numbers, or "
            'an array of one for each row. For its own error too, return {"value": ..., "std_error": ...}.',
        )
    return math.nan if value is None else float(value)
