"""Which geography or area each row of the user's own numbers is for. The names of its columns decide."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.errors import InputError
from dpvar.queries.names import UNKNOWN, geography_names
from dpvar.queries.places import AREA, Places
from dpvar.release.model import Release


def row_places(
    columns: Collection[str],
    texts: Callable[[str], list[str]],
    rows: int,
    release: Release,
    places: Places,
    place: str,
) -> tuple[int | None, Ints, list[str]]:
    """The rows' depth, their nodes, and their names. `texts` reads a column.

    With no depth, the nodes are the query's own areas, or -1 for a name that is none of them.
    """
    tree, of_areas = release.tree, places.level == AREA
    levels = [level for level in tree.levels[1:] if level in columns]
    depth = tree.levels.index(levels[-1]) if levels else 0
    area = next((name for name in (AREA, "district") if name in columns and name not in levels), None)
    if own := next((name for name in ("geography", "geoid") if name in columns and name not in levels), None):
        ids = texts(own)
        if of_areas and own == "geography" and _are_areas(ids, release, places, place):
            return None, positions(ids, places.names), ids
        return _geographies(ids, None, release, places, place)
    # Beside a district, a coarser level such as its state only describes it.
    if area and of_areas and (not levels or depth < max([0, *places.terms])):
        return None, positions(ids := texts(area), places.names), ids
    if not levels and tree.leaf_depth:
        message = "no column says which geography a row is for. Name one `geography` or `geoid`"
        if area:
            message = f'"{area}" is for areas, and this query has none. Name the column `geography`'
        raise InputError.at(f"{place}.rows", message + ", or `area` for the areas' names" * of_areas + ".")
    ids = ["/".join(codes) for codes in zip(*map(texts, levels), strict=True)] or ["root"] * rows
    return _geographies(ids, depth, release, places, place)


def positions(texts: Sequence[str], among: pa.StringArray) -> Ints:
    """-1 for one that is not there."""
    found = pc.index_in(pa.array(texts, pa.string()), value_set=among).fill_null(-1)
    return np.asarray(found.to_numpy(), np.int64)


def _are_areas(ids: list[str], release: Release, places: Places, place: str) -> bool:
    named = positions(ids, places.names) >= 0
    depths, nodes = geography_names(release).find(ids)
    for i in np.flatnonzero(named & (nodes != UNKNOWN))[:1].tolist():
        level = release.tree.levels[depths[i]]
        message = f'"{ids[i]}" is both an area of this query and a {level}.'
        remedy = f'Name the column `area` if the rows are for areas, or else "{level}".'
        raise InputError.at(f"{place}.rows[{i}].geography", f"{message} {remedy}")
    return bool(named.any())


def _geographies(
    ids: list[str], depth: int | None, release: Release, places: Places, place: str
) -> tuple[int, Ints, list[str]]:
    """`depth` is their level's, if a column's name gives it."""
    index, levels = geography_names(release), release.tree.levels
    depths, nodes = index.find(ids, None if depth is None else [depth])
    for i in np.flatnonzero(nodes < 0)[:1].tolist():
        message = index.explain(ids[i])
        if places.level == AREA and ids[i] in places.names.to_pylist():
            message = f'"{ids[i]}" is an area, and its column is for geographies. Name the column `area`.'
        elif depth is not None and index.find([ids[i]])[1][0] >= 0:
            message = f'"{ids[i]}" is not a {levels[depth]}. Give a column for each level, or a `geoid`.'
        raise InputError.at(f"{place}.rows[{i}]", message)
    for i in np.flatnonzero(depths != depths[0])[:1].tolist():
        first, other = (levels[depths[row]] for row in (0, i))
        message = f'"{ids[i]}" is a {other}, and the first row is a {first}. Keep the rows of one level.'
        raise InputError.at(f"{place}.rows[{i}]", message)
    return int(depths[0]), nodes, ids
