"""The user's own exact numbers, matched to a query's places and cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints
from dpvar.effort import check_memory
from dpvar.errors import InputError, suggestion
from dpvar.keys import column_key
from dpvar.queries.names import geography_names
from dpvar.queries.places import AREA, Places, repeated
from dpvar.release.model import Release
from dpvar.release.schema import Attribute, Margin, Schema
from dpvar.spec.recode import Recode
from dpvar.spec.selection import LARGEST_NUMBER, Numbers


@dataclass(frozen=True, eq=False)
class _Given:
    """An entry for each of the user's rows."""

    depth: int | None
    """That of `nodes`, or None if they are the query's own areas. -1 is then an area of another query."""
    nodes: Ints
    values: Floats
    """NaN for a blank."""
    labels: dict[str, list[str]]


def own_numbers(
    numbers: Numbers,
    release: Release,
    places: Places,
    counted: Margin,
    recodes: Sequence[Recode],
    place: str,
    *,
    are_counts: bool = True,
    least: float = -math.inf,
) -> Floats:
    """Of shape (places, rows of `counted`).

    Counts are added up over finer geographies and categories. Other numbers, such as thresholds for a share,
    must be for the rows' own geographies, and may stand for all of a geography's cells.
    """
    names = [*release.schema.names, *(recode.name for recode in recodes)]
    given = _listed(numbers, release, place) if numbers.rows is None else None
    given = given or _inline(numbers, release, places, names, place)
    if numbers.rows is not None and len(twice := _repeats(given)):
        message = "an earlier row has the same geography and categories. Add the two up, or remove one."
        raise InputError.at(f"{place}.rows[{twice[0]}]", message)
    for row in np.flatnonzero(given.values < least)[:1].tolist():
        at = f"{place}.column" if numbers.rows is None else f"{place}.rows[{row}].{numbers.column}"
        raise InputError.at(at, f"events cannot be negative, but got {given.values[row]:g}. Correct it.")
    split = release.schema.margin(list(given.labels), None, recodes, place)
    sources = {recode.name: recode.attribute for recode in recodes}
    others = set(release.schema.names) - {sources.get(name, name) for name in given.labels}
    _check_whole(release.schema, split, counted, others, place)
    to_cells = _to_cells(split, counted, place, are_counts)
    to_places = _to_places(release, places, given.depth, place, are_counts)

    nodes, columns = np.unique(to_places.indices), np.unique(to_cells.tocoo().row)
    size = len(nodes) * len(columns) + len(places) * counted.size
    check_memory(24 * size, place, "these numbers", "Ask for fewer geographies or categories.")
    table = np.full((len(nodes), len(columns)), np.nan)
    codes = _codes(given, split.axes, place)
    used = np.isin(given.nodes, nodes) & np.isin(codes, columns)
    table[np.searchsorted(nodes, given.nodes[used]), np.searchsorted(columns, codes[used])] = given.values[
        used
    ]
    if (missing := np.isnan(table)).any():
        if numbers.default is None:
            node, column = np.argwhere(missing)[0]
            ids = places.names if given.depth is None else release.tree.ids[given.depth]
            cell = np.unravel_index(columns[column], [len(axis.categories) for axis in split.axes] or [1])
            labels = (axis.categories[i] for axis, i in zip(split.axes, cell, strict=False))
            first = ", ".join([ids[nodes[node]].as_py(), *labels])
            message = (
                f'"{numbers.column}" lacks {missing.sum():,} of the {missing.size:,} numbers needed, '
                f'such as that for "{first}". Add them, or set `default` to 0 if no row means none.'
            )
            raise InputError.at(place, message)
        if numbers.default < least:
            raise InputError.at(f"{place}.default", "events cannot be negative. Set this to 0.")
        table[missing] = numbers.default
    return np.asarray(to_places[:, nodes] @ table @ to_cells[columns])


def _listed(numbers: Numbers, release: Release, place: str) -> _Given:
    columns, ids = release.geographies.column_names, release.tree.ids[-1]
    name = numbers.column if numbers.column in columns else column_key(numbers.column)
    if name not in columns:
        hint = suggestion(numbers.column, columns) if columns else ""
        message = f'"{numbers.column}" is not a column of the geography list. {hint}'.strip()
        raise InputError.at(f"{place}.column", f"{message} Other numbers go in `rows`.")
    values = _values(release.geographies[name].to_pylist(), lambda i: f'{place}.column, at "{ids[i]}"')
    return _Given(release.tree.leaf_depth, np.arange(len(values)), values, {})


def _inline(numbers: Numbers, release: Release, places: Places, names: list[str], place: str) -> _Given:
    rows = numbers.rows or []
    keys = list(dict.fromkeys(key for row in rows for key in row))
    known = {column_key(key): key for key in keys} | {key: key for key in keys}
    if numbers.column not in keys:
        message = f'"{numbers.column}" is not a column of `rows`. {suggestion(numbers.column, keys)}'
        raise InputError.at(f"{place}.column", message)

    def texts(name: str) -> list[str]:
        found = [row.get(known[name]) for row in rows]
        for i, text in enumerate(found):
            if not isinstance(text, str | int):
                message = f"this must be text, but got {text!r:.60}. Give every row its {name}."
                raise InputError.at(f"{place}.rows[{i}].{known[name]}", message)
        return [str(text) for text in found]

    levels = [level for level in release.tree.levels[1:] if level in known]
    own = next((key for key in ("geography", "geoid", AREA, "district") if key in known), None)
    if own is None and not levels and release.tree.leaf_depth:
        message = "no column says which geography a row is for. Name one `geography` or `geoid`."
        raise InputError.at(f"{place}.rows", message)
    if own is not None and own not in levels:
        ids = texts(own)
    else:
        ids = ["/".join(codes) for codes in zip(*map(texts, levels), strict=True)] or ["root"] * len(rows)
    values = _values(
        [row.get(numbers.column) for row in rows], lambda i: f"{place}.rows[{i}].{numbers.column}"
    )
    labels = {name: texts(name) for name in names if name in known and known[name] != numbers.column}
    if places.level == AREA and set(places.names.to_pylist()) <= set(ids):
        return _Given(None, _positions(ids, places.names), values, labels)
    index = geography_names(release)
    depths, nodes = index.find(ids)
    if places.level == AREA and (nodes < 0).any() and ((areas := _positions(ids, places.names)) >= 0).any():
        return _Given(None, areas, values, labels)
    for i in np.flatnonzero(nodes < 0)[:1].tolist():
        raise InputError.at(f"{place}.rows[{i}]", index.explain(ids[i]))
    for i in np.flatnonzero(depths != depths[0])[:1].tolist():
        first, other = (release.tree.levels[depths[row]] for row in (0, i))
        message = f'"{ids[i]}" is a {other}, and the first row is a {first}. Keep the rows of one level.'
        raise InputError.at(f"{place}.rows[{i}]", message)
    return _Given(int(depths[0]), nodes, values, labels)


def _positions(texts: Sequence[str], among: pa.StringArray) -> Ints:
    """-1 for one that is not there."""
    found = pc.index_in(pa.array(texts, pa.string()), value_set=among).fill_null(-1)
    return np.asarray(found.to_numpy(), np.int64)


def _values(given: Sequence[Any], place_of: Callable[[int], str]) -> Floats:
    values = np.full(len(given), np.nan)
    for i, value in enumerate(given):
        try:
            values[i] = math.nan if value is None or value == "" else float(value)
        except (TypeError, ValueError, OverflowError):
            values[i] = math.inf
        if isinstance(value, bool) or abs(values[i]) > LARGEST_NUMBER:
            message = f"this must be a plain number, but got {value!r:.60}. Correct it, or leave it blank."
            raise InputError.at(place_of(i), message)
    return values


def _repeats(given: _Given) -> Ints:
    codes = (np.unique(labels, return_inverse=True)[1] for labels in given.labels.values())
    twice = repeated(given.nodes, *codes)
    return twice[given.nodes[twice] >= 0]


def _codes(given: _Given, axes: Sequence[Attribute], place: str) -> Ints:
    """Each row's combination of categories, in C order."""
    codes = np.zeros(len(given.nodes), np.int64)
    for axis in axes:
        labels = given.labels[axis.name]
        own = _positions(labels, pa.array(axis.categories, pa.string()))
        for i in np.flatnonzero(own < 0)[:1].tolist():
            message = (
                f'"{labels[i]}" is not a category of {axis.name}. {suggestion(labels[i], axis.categories)}'
            )
            raise InputError.at(f"{place}.rows[{i}].{axis.name}", message)
        codes = codes * len(axis.categories) + own
    return codes


def _check_whole(schema: Schema, split: Margin, counted: Margin, others: set[str], place: str) -> None:
    """Along the attributes that they have, a row's categories must be wholly in the query or wholly out."""
    axes = tuple(i for i, name in enumerate(schema.names) if name in others)
    chosen = (counted.rows >= 0).reshape(schema.shape).any(axis=axes, keepdims=True)
    inside = np.bincount(split.rows, np.broadcast_to(chosen, schema.shape).ravel())
    if ((inside > 0) & (inside < np.bincount(split.rows))).any():
        message = "the query counts only part of some of these rows' categories."
        raise InputError.at(place, f"{message} Give the rows in the categories that the query selects.")


def _to_cells(split: Margin, counted: Margin, place: str, are_counts: bool) -> sparse.csr_array:
    """Which of the query's cells each combination of the user's categories belongs to."""
    chosen: Bools = counted.rows >= 0
    entries = (np.ones(chosen.sum()), (split.rows[chosen], counted.rows[chosen]))
    shared = sparse.csr_array(entries, shape=(split.size, counted.size))
    links = (shared > 0).astype(np.float64)
    if are_counts and (np.diff(links.indptr) > 1).any():
        own = [axis.name for axis in split.axes]
        lacking = ", ".join(f'"{axis.name}"' for axis in counted.axes if axis.name not in own)
        message = f"the query is broken down by {lacking}, and these numbers are not."
        raise InputError.at(place, f"{message} Give `rows` with a column for each.")
    if not are_counts and (links.sum(axis=0) > 1).any():
        message = "these rows have more categories than the query, and cannot be added up."
        raise InputError.at(place, f"{message} Give one number for each row of the query.")
    return links


def _to_places(
    release: Release, places: Places, depth: int | None, place: str, are_counts: bool
) -> sparse.csr_array:
    if depth is None:
        return sparse.eye_array(len(places), format="csr")
    levels = release.tree.levels
    if (deepest := max([0, *places.terms])) > depth:
        message = f"these numbers are by {levels[depth]}, and the query needs them by {levels[deepest]}."
        raise InputError.at(place, f"{message} Give them so, or by the names of its areas.")
    if not are_counts and places.level != levels[depth]:
        message = f"these numbers are by {levels[depth]}, and only counts can be added up."
        raise InputError.at(place, f"{message} Give `rows` with one for each {places.level}.")
    return places.matrix(release.tree, depth)
