"""The user's own exact numbers, matched to a query's places and cells."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, distinct
from dpvar.effort import check_memory
from dpvar.errors import InputError, suggestion
from dpvar.keys import column_key
from dpvar.queries.labels import plain_form
from dpvar.queries.places import Places, repeated
from dpvar.queries.row_places import positions, row_places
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
    names: Sequence[str] = ()
    """Each row's geography or area, as the user wrote it."""


@dataclass(frozen=True, eq=False)
class Matched:
    """The numbers as a `table` of the `nodes` and `columns` that a query uses, and the way to its rows."""

    numbers: Numbers
    axes: tuple[Attribute, ...]
    """A column is a combination of their categories."""
    nodes: Ints
    columns: Ints
    table: Floats
    to_places: sparse.csr_array
    to_cells: sparse.csr_array
    warnings: list[str]

    @property
    def sums(self) -> Floats:
        """Of shape (places, rows of the query's margin)."""
        return np.asarray(self.to_places @ self.table @ self.to_cells)

    @property
    def cell_of_columns(self) -> Ints:
        """For counts, each of which is in one row of the margin."""
        return np.asarray(self.to_cells.indices)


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
) -> Matched:
    """Counts are added up over finer geographies and categories.

    Other numbers, such as thresholds for a share, must be for the rows' own geographies, and may stand
    for all of a geography's cells.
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
    shown = {sources.get(name, name) for name in given.labels}
    lacking = [name for name in release.schema.names if name not in shown]
    unseen = _check_selection(release.schema, split, counted, lacking, place, are_counts)
    to_cells = _to_cells(split, counted, place, are_counts)
    to_places = _to_places(release, places, given.depth, place, are_counts)

    nodes, columns = distinct(to_places.indices), np.unique(to_cells.tocoo().row)
    size = len(nodes) * len(columns) + len(places) * counted.size
    check_memory(24 * size, place, "these numbers", "Ask for fewer geographies or categories.")
    table = np.full((len(nodes), len(columns)), np.nan)
    codes = _codes(given, split.axes, place)
    used = np.isin(given.nodes, nodes) & np.isin(codes, columns)
    table[np.searchsorted(nodes, given.nodes[used]), np.searchsorted(columns, codes[used])] = given.values[
        used
    ]
    missing = np.isnan(table)
    _check_areas(given, places, place, may_be_others=numbers.default is None and not missing.any())
    if missing.any():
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
    warning = (
        f'{place}: the query selects people by {_listing(unseen)}, which "{numbers.column}" is not broken '
        "down by. Its numbers are taken to count only the people selected. If they count others too, the "
        "figures are wrong: give `rows` with a column for each of those attributes."
    )
    # An area is known by its first row, since its position differs from one query to the next.
    firsts = (
        {node: row for row, node in reversed(list(enumerate(given.nodes.tolist())))}
        if given.depth is None
        else {}
    )
    keys = (
        nodes
        if given.depth is not None
        else np.array([-1 - firsts.get(n, len(given.nodes) + n) for n in nodes.tolist()])
    )
    ways = to_places[:, nodes], to_cells[columns]
    return Matched(numbers, split.axes, keys, columns, table, *ways, [warning] if unseen else [])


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

    columns = {name for name, key in known.items() if key != numbers.column and name not in names}
    depth, nodes, ids = row_places(columns, texts, len(rows), release, places, place)
    values = _values(
        [row.get(numbers.column) for row in rows], lambda i: f"{place}.rows[{i}].{numbers.column}"
    )
    labels = {name: texts(name) for name in names if name in known and known[name] != numbers.column}
    return _Given(depth, nodes, values, labels, ids)


def _check_areas(given: _Given, places: Places, place: str, *, may_be_others: bool) -> None:
    """A slip in an area's name must not lose its row, or pass for an area that has none."""
    strays = np.flatnonzero(given.nodes < 0).tolist()
    names = places.names.to_pylist() if strays else []
    alike = {plain_form(name): name for name in names}
    for i in strays:
        meant = alike.get(plain_form(given.names[i]))
        if meant or not may_be_others:
            hint = f'Did you mean "{meant}"?' if meant else suggestion(given.names[i], names)
            message = (
                f'"{given.names[i]}" is not an area of this query. {hint} Correct the row, or remove it.'
            )
            raise InputError.at(f"{place}.rows[{i}]", message)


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
        own = positions(labels, pa.array(axis.categories, pa.string()))
        for i in np.flatnonzero(own < 0)[:1].tolist():
            message = (
                f'"{labels[i]}" is not a category of {axis.name}. {suggestion(labels[i], axis.categories)}'
            )
            raise InputError.at(f"{place}.rows[{i}].{axis.name}", message)
        codes = codes * len(axis.categories) + own
    return codes


def _check_selection(
    schema: Schema, split: Margin, counted: Margin, lacking: list[str], place: str, are_counts: bool
) -> list[str]:
    """Which of the attributes that the rows lack the query selects by.

    It must select alike in all of the rows' categories that it counts, and may split them in no other way.
    """
    axes = tuple(schema.names.index(name) for name in lacking)
    rows, chosen = (
        split.rows[: schema.count_cells],
        (counted.rows[: schema.count_cells] >= 0).reshape(schema.shape),
    )
    touched = chosen.any(axis=axes, keepdims=True)
    inside = np.bincount(rows, np.broadcast_to(touched, schema.shape).ravel())
    message = "the query counts only part of some of these rows' categories"
    if ((inside > 0) & (inside < np.bincount(rows))).any():
        raise InputError.at(place, f"{message}. Give the rows in the categories that the query selects.")
    selecting = [schema.names[i] for i in axes if (chosen.any(axis=i) != chosen.all(axis=i)).any()]
    elsewhere = chosen.any(axis=tuple(set(range(chosen.ndim)) - set(axes)), keepdims=True)
    if are_counts and (chosen != touched & elsewhere).any():
        remedy = "Give `rows` a column for that too, or give one total of the people whom the query counts."
        raise InputError.at(place, f"{message}, depending on {_listing(selecting)}. {remedy}")
    return selecting


def _listing(names: Sequence[str]) -> str:
    return " and ".join(f'"{name}"' for name in names)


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
