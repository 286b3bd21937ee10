"""Custom areas: checking their members, and writing each with as few nodes as it takes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from natsort import natsorted

from dpvar.arrays import Bools, Floats, Ints, offsets
from dpvar.census.geography import AREA_KINDS
from dpvar.doubts import Doubt, notes
from dpvar.effort import check_memory
from dpvar.errors import InputError, Problem, suggestion
from dpvar.flags import Flag
from dpvar.keys import column_key
from dpvar.queries.names import geography_names
from dpvar.queries.places import AREA, Places, Terms, repeated
from dpvar.queries.reach import may_reach_outside, reach_warning
from dpvar.release.model import Release
from dpvar.release.tree import Tree
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.query import Area


@dataclass(frozen=True, eq=False)
class Membership:
    """An entry for each member of each area."""

    areas: Ints
    depths: Ints
    nodes: Ints
    weights: Floats


def listed_areas(areas: Sequence[Area], release: Release, place: str) -> tuple[Places, list[Doubt]]:
    """The places of areas whose members are listed."""
    members = [member for area in areas for member in area.members]
    names = [member if isinstance(member, str) else member.geography for member in members]
    weights = np.array([1.0 if isinstance(member, str) else member.weight for member in members])
    sizes = np.array([len(area.members) for area in areas])
    owners, starts = np.repeat(np.arange(len(areas)), sizes), offsets(sizes)

    def place_of(i: int) -> str:
        return f"{place}[{owners[i]}].members[{i - starts[owners[i]]}]"

    membership = checked_membership(release, owners, names, weights, place_of)
    warnings = [
        f'{place_of(i)}: the weight {weights[i]:g} counts "{names[i]}" more than once. Half of it is 0.5.'
        for i in np.flatnonzero(weights > 1)[:1].tolist()
    ]
    return area_places(release, pa.array([area.name for area in areas]), membership), notes(
        "weight_above_one", warnings
    )


def column_areas(column: str, release: Release, place: str) -> tuple[Places, list[Doubt]]:
    """An area for each value in a column of the geography list, sorted as 1, 2, 10.

    A column of the user's own defines its areas, as a list of members does. The Bureau's exist beyond it.
    """
    columns = release.geographies.column_names
    name = column if column in columns else column_key(column)
    if name not in columns:
        hint = suggestion(column, columns) if columns else "Upload the release with that column."
        raise InputError.at(place, f'"{column}" is not a column of the geography list. {hint}')
    labels = release.geographies[name].cast(pa.string()).combine_chunks().fill_null("")
    leaves = np.flatnonzero(pc.not_equal(labels, "").to_numpy(zero_copy_only=False))
    if not len(leaves):
        raise InputError.at(place, f'"{column}" is blank for every geography. Use another column.')
    names = pa.array(natsorted(pc.unique(labels.take(leaves)).sort().to_pylist()), pa.string())
    owners = pc.index_in(labels.take(leaves), value_set=names).to_numpy().astype(np.int64)
    depths = np.full(len(leaves), release.tree.leaf_depth)
    blank = len(labels) - len(leaves)
    warning = f'{place}: {blank:,} of {len(labels):,} geographies have a blank "{column}" and are in no area.'
    membership = Membership(owners, depths, leaves, np.ones(len(leaves)))
    places = area_places(release, names, membership)
    if f"{name}_name" in columns:
        firsts = leaves[np.unique(owners, return_index=True)[1]]
        titles = release.geographies[f"{name}_name"].take(firsts).cast(pa.string()).combine_chunks()
        nulls = pa.nulls(len(names), pa.string())
        places = replace(places, other_names=[nulls, pc.if_else(pc.equal(titles, ""), nulls, titles)])
    doubts = [Doubt("in_no_area", warning)] if blank else []
    if (kind := AREA_KINDS.get(name)) and (open_ := may_reach_outside(release, kind))[leaves].any():
        reaching = names.filter(np.bincount(owners, open_[leaves]) > 0).to_pylist()
        text = f"{place}: {reach_warning(kind, reaching, len(names))}"
        marks = release.tree.holding(open_)
        doubts.append(Doubt("may_reach_outside", text, Flag.INCOMPLETE_GEOGRAPHY, marks))
    return places, doubts


def unshared(release: Release, left: Places, right: Places, pairs: tuple[Ints, Ints]) -> tuple[Bools, Places]:
    """Which pairs of places overlap. For each that does: what only its first holds, and only its second."""
    tree, depth = release.tree, max([0, *left.terms, *right.terms])
    first, second = left.matrix(tree, depth), right.matrix(tree, depth)
    entries = np.diff(first.indptr)[pairs[0]].sum() + np.diff(second.indptr)[pairs[1]].sum()
    check_memory(200 * int(entries), "right", "cancelling what the two sides share", "Compare fewer rows.")
    first, second = first[pairs[0]], second[pairs[1]]
    overlap = np.diff(first.multiply(second).indptr) > 0
    rest = (first - second)[overlap].tocoo()
    sides = 2 * rest.row.astype(np.int64) + (rest.data < 0)
    membership = Membership(sides, np.full(rest.nnz, depth), rest.col, abs(rest.data))
    return overlap, area_places(release, pa.repeat("", 2 * rest.shape[0]), membership)


def weighted_leaves(release: Release, weights: Floats) -> Places:
    """One place that holds this much of each leaf."""
    nodes = np.flatnonzero(weights)
    membership = Membership(0 * nodes, 0 * nodes + release.tree.leaf_depth, nodes, weights[nodes])
    return area_places(release, pa.array(["all"]), membership)


def stacked(parts: Sequence[Places]) -> Places:
    """The areas of the parts, one part after another."""
    if len(parts) == 1:
        return parts[0]
    firsts, terms = offsets(np.array([len(part) for part in parts])), {}
    for depth in sorted({depth for part in parts for depth in part.terms}):
        own = [
            (first, part.terms[depth])
            for first, part in zip(firsts, parts, strict=False)
            if depth in part.terms
        ]
        columns = zip(*((first + some.places, some.nodes, some.weights) for first, some in own), strict=True)
        terms[depth] = Terms(*map(np.concatenate, columns))
    return Places(AREA, pa.concat_arrays([part.names for part in parts]), terms)


def checked_membership(
    release: Release, areas: Ints, names: Sequence[str], weights: Floats, place_of: Callable[[int], str]
) -> Membership:
    """Finds each member, and refuses those that are unknown, repeated or inside another of their area."""
    index = geography_names(release)
    depths, nodes = index.find(names)
    membership = Membership(areas, depths, nodes, weights)

    def faults() -> Iterator[tuple[int, str]]:
        for i in np.flatnonzero(nodes < 0).tolist():
            yield i, index.explain(names[i])
        for i in repeated(areas, depths, nodes).tolist():
            if nodes[i] >= 0:
                yield i, f'"{names[i]}" is in this area already. List it once.'
        for inner, outer in _overlaps(release.tree, membership):
            inside = f'"{names[inner]}" is inside "{names[outer]}", which is in this area too'
            yield inner, f"{inside}, so it would count twice. Remove one of the two."

    if problems := [Problem(place_of(i), message) for i, message in islice(faults(), MAX_PROBLEMS)]:
        raise InputError(*problems)
    return membership


def _overlaps(tree: Tree, membership: Membership) -> Iterator[tuple[int, int]]:
    """Members inside another of the same sign. Opposite signs carve one out of the other, on purpose."""
    depths, nodes = membership.depths, membership.nodes
    sides = 2 * membership.areas + (membership.weights < 0)
    known = (nodes >= 0) & (membership.weights != 0)
    at = {int(depth): np.flatnonzero(known & (depths == depth)) for depth in np.unique(depths[known])}
    for above, outer in at.items():
        keys = sides[outer] * tree.size(above) + nodes[outer]
        order = np.argsort(keys)
        for inner in (at[below] for below in at if below > above):
            wanted = sides[inner] * tree.size(above) + tree.ancestors(depths[inner[0]], nodes[inner], above)
            found = order[np.minimum(np.searchsorted(keys[order], wanted), len(keys) - 1)]
            hit = keys[found] == wanted
            yield from zip(inner[hit].tolist(), outer[found[hit]].tolist(), strict=True)


def area_places(release: Release, names: pa.StringArray, membership: Membership) -> Places:
    """Siblings that are all in an area, with one weight, are replaced by their parent.

    The sum is the same. But the mechanism can then stop higher up, and can tell that it is invariant.
    """
    tree = release.tree
    by_depth: dict[int, Terms] = {}
    lifted = Terms(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
    for depth in range(int(membership.depths.max(initial=0)), -1, -1):
        here = membership.depths == depth
        terms = _added_up(
            np.concatenate([membership.areas[here], lifted.places]),
            np.concatenate([membership.nodes[here], lifted.nodes]),
            np.concatenate([membership.weights[here], lifted.weights]),
            tree.size(depth),
        )
        if depth and len(terms.nodes):
            terms, lifted = _lift(release, depth, terms)
        else:
            lifted = terms.of(0, 0)
        if len(terms.nodes):
            by_depth[depth] = terms
    return Places(AREA, names, dict(sorted(by_depth.items())))


def _added_up(areas: Ints, nodes: Ints, weights: Floats, level_size: int) -> Terms:
    keys, positions = np.unique(areas * level_size + nodes, return_inverse=True)
    sums = np.bincount(positions, weights, len(keys)).astype(np.float64)
    keys, sums = keys[sums != 0], sums[sums != 0]
    return Terms(keys // level_size, keys % level_size, sums)


def _lift(release: Release, depth: int, terms: Terms) -> tuple[Terms, Terms]:
    """The terms that stay at this depth, and the parents that replace the others."""
    tree = release.tree
    parents = tree.ancestors(depth, terms.nodes, depth - 1)
    changes = (np.diff(terms.places) != 0) | (np.diff(parents) != 0) | (np.diff(terms.weights) != 0)
    firsts = np.flatnonzero(np.concatenate([[True], changes]))
    lengths = np.diff(firsts, append=len(parents))
    starts = tree.child_starts[depth - 1]
    whole = lengths == starts[parents[firsts] + 1] - starts[parents[firsts]]
    whole &= release.whole(depth - 1)[parents[firsts]]
    stay, up = np.repeat(~whole, lengths), firsts[whole]
    return (
        Terms(terms.places[stay], terms.nodes[stay], terms.weights[stay]),
        Terms(terms.places[up], parents[up], terms.weights[up]),
    )
