"""Where a query is answered: at the geographies of a level, or in areas that add geographies up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, distinct
from dpvar.effort import check_memory
from dpvar.errors import InputError, Problem
from dpvar.mechanisms.interface import Members
from dpvar.queries.names import geography_names
from dpvar.release.model import Release
from dpvar.release.tree import Tree
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.query import Query
from dpvar.spec.release import ROOT
from dpvar.texts import taken

AREA = "area"


@dataclass(frozen=True, eq=False)
class Terms:
    """Place `places[i]` holds `weights[i]` times node `nodes[i]`. Sorted by place, and then by node."""

    places: Ints
    nodes: Ints
    weights: Floats

    def of(self, start: int, stop: int) -> Self:
        """The terms of a range of places, which are numbered from 0 again."""
        span = slice(*np.searchsorted(self.places, [start, stop]))
        return type(self)(self.places[span] - start, self.nodes[span], self.weights[span])


@dataclass(frozen=True, eq=False)
class Places:
    """Weighted sums of nodes. A geography of a level is a sum of one."""

    level: str
    names: pa.StringArray
    terms: Mapping[int, Terms]
    """By rising depth."""
    other_names: Sequence[pa.StringArray] = ()
    """For the geographies of a query's level: their geoids, and their names."""

    @classmethod
    def of_nodes(
        cls, release: Release, depth: int, nodes: Ints, other_names: Sequence[pa.StringArray] = ()
    ) -> Self:
        terms = Terms(np.arange(len(nodes)), nodes, np.ones(len(nodes)))
        return cls(
            release.tree.levels[depth], taken(release.tree.ids[depth], nodes), {depth: terms}, other_names
        )

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, span: slice) -> Self:
        start, stop, _ = span.indices(len(self))
        if stop - start == len(self):
            return self
        sliced = {depth: terms.of(start, stop) for depth, terms in self.terms.items()}
        terms = {depth: terms for depth, terms in sliced.items() if len(terms.nodes)}
        others = [names[start:stop] for names in self.other_names]
        return type(self)(self.level, self.names[start:stop], terms, others)

    @cached_property
    def plain(self) -> tuple[int, Ints] | None:
        """Their depth and nodes, if each is just one node. Most are, and they then need no adding up."""
        if len(self.terms) != 1:
            return None
        [(depth, terms)] = self.terms.items()
        is_plain = len(terms.nodes) == len(self) and (
            ((terms.places == np.arange(len(self))) & (terms.weights == 1)).all()
        )
        return (depth, terms.nodes) if is_plain else None

    def members(self, place: int) -> Members:
        terms = self[place : place + 1].terms
        return {depth: (terms[depth].nodes, terms[depth].weights) for depth in terms}

    def matrix(self, tree: Tree, depth: int) -> sparse.csr_array:
        """Each place's weight for each node at a depth that none of its terms is below."""
        found = sparse.csr_array((len(self), tree.size(depth)))
        for above, terms in self.terms.items():
            sizes = np.diff(tree.descendant_starts(above, depth))[terms.nodes]
            check_memory(64 * int(sizes.sum()), "areas", "these areas", "Ask for fewer, or for smaller ones.")
            positions = np.repeat(terms.places, sizes), tree.descendants(above, terms.nodes, depth)
            found += sparse.csr_array((np.repeat(terms.weights, sizes), positions), shape=found.shape)
        return found

    @property
    def apportioned(self) -> Bools:
        """Which places hold a fraction of a geography."""
        if self.plain:
            return np.zeros(len(self), bool)
        return self.having({depth: terms.weights % 1 != 0 for depth, terms in self.terms.items()})

    @property
    def signed(self) -> Bools:
        """Which places take a geography away, and so are differences and not counts."""
        if self.plain:
            return np.zeros(len(self), bool)
        return self.having({depth: terms.weights < 0 for depth, terms in self.terms.items()})

    def having(self, marked: Mapping[int, Bools]) -> Bools:
        """Which places have a marked term."""
        if self.plain:
            return marked[self.plain[0]]
        found = np.zeros(len(self), bool)
        for depth, terms in self.terms.items():
            found[terms.places[marked[depth]]] = True
        return found


def level_places(query: Query, release: Release, place: str) -> Places:
    """The geographies that a query names: in its order, or else in the order of their codes."""
    tree = release.tree
    depth = tree.depth(query.level or ROOT, f"{place}.level")
    if query.geographies is not None:
        _, nodes = _find_distinct(release, query.geographies, depth, [depth], f"{place}.geographies")
    elif query.within is not None:
        nodes = nodes_within(release, query.within, [depth], f"{place}.within")[depth]
    else:
        nodes = np.arange(tree.size(depth))
    return Places.of_nodes(release, depth, nodes, geography_names(release).other_names(depth, nodes))


def nodes_within(release: Release, names: list[str], depths: Sequence[int], place: str) -> dict[int, Ints]:
    """For each of some depths: its nodes that are, or are inside, the named geographies."""
    deepest = max(depths, default=0)
    at, outer = _find_distinct(release, names, deepest, range(deepest + 1), place)

    def inside(depth: int) -> list[Ints]:
        return [release.tree.descendants(above, outer[at == above], depth) for above in range(depth + 1)]

    return {depth: distinct(np.concatenate(inside(depth))) for depth in depths}


def _find_distinct(
    release: Release, names: list[str], depth: int, depths: Sequence[int], place: str
) -> tuple[Ints, Ints]:
    index = geography_names(release)
    found_depths, nodes = index.find(names, depths)
    if unknown := (nodes < 0).nonzero()[0][:MAX_PROBLEMS].tolist():
        raise InputError(*(Problem(f"{place}[{i}]", index.explain(names[i], depth)) for i in unknown))
    if names[1:] and (repeats := repeated(found_depths, nodes)[:MAX_PROBLEMS].tolist()):
        message = "is in the list already. List each geography once."
        raise InputError(*(Problem(f"{place}[{i}]", f'"{names[i]}" {message}') for i in repeats))
    return found_depths, nodes


def repeated(*keys: Ints) -> Ints:
    """The positions, in rising order, whose keys all equal those at an earlier position."""
    order = np.lexsort(keys)
    same = np.logical_and.reduce([key[order][1:] == key[order][:-1] for key in keys])
    return np.sort(order[1:][same])
