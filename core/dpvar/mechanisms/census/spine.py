"""The tree that the Bureau's mechanism runs on, rebuilt by its rule from blocks or larger pieces.

A state, a county and a tract are each cut into their tribal part and the rest. Within a tract, blocks are
grouped by place, tribal area and types of group quarters, and each group is cut into *optimised block
groups*. Published block groups, and most other areas, are sums of blocks from several of those.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dpvar.arrays import Bools, Ints, sums_by
from dpvar.census.vocabulary import LEVELS
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.frame import BLOCK, BLOCK_GROUP, COUNTY, STATE, TRACT
from dpvar.mechanisms.census.pieces import Pieces

_FAN_OUT = 13


@dataclass(frozen=True, eq=False)
class Spine:
    """Depth 0 is the nation. Each node is a run of pieces in `order`, so its descendants are adjacent."""

    order: Ints
    starts: tuple[Ints, ...]
    """By depth: where each node's run starts, with the end of the last one appended."""
    floors: Ints
    """For each piece in `order`: the depth at which it is a geography, with nothing solved beneath."""

    def child_starts(self) -> tuple[Ints, ...]:
        return tuple(np.searchsorted(below, above) for above, below in pairwise(self.starts))

    def budget_classes(self) -> list[Ints]:
        """By depth: how many levels' shares each node takes over from its only child, and that child's."""
        classes = [np.zeros(len(self.starts[-1]) - 1, np.int8)]
        for depth, children in reversed(list(enumerate(self.child_starts()))):
            passes_up = (
                (np.diff(children) == 1) & (self.floors[self.starts[depth][:-1]] > depth) & (depth > 0)
            )
            classes.insert(0, np.where(passes_up, classes[0][children[:-1]] + 1, 0))
        return classes


def pl94_spine(pieces: Pieces, kept: Ints, present: Bools) -> Spine:
    """Of the pieces `kept`. `present` says which types of quarters each piece has."""
    keys = _upper_keys(pieces) | {"tract": pieces.tract, "place": pieces.place, "area": pieces.tribal_area}
    order, new = _sorted(kept, keys | {"quarters": _flags(present)}, pieces.order)
    nodes = [new["part"], new["county"], new["tract"], _cut(new["tract"], new["quarters"])]
    return _spine(order, nodes, pieces.floor[order])


def dhc_spine(pieces: Pieces, kept: Ints, present: Bools) -> Spine:
    """A prim is a county's part of one place, and a tract subset is a tract's part of one prim.

    Its blocks are grouped by school district and block group too.
    """
    keys = _upper_keys(pieces) | {"prim": _prims(pieces), "subset": pieces.tract, "area": pieces.tribal_area}
    keys |= {"quarters": _flags(present), "school": pieces.school_district, "group": pieces.block_group}
    order, new = _sorted(kept, keys, pieces.order)
    subsets = np.flatnonzero(new["subset"])
    groups = np.zeros(len(order), bool)
    groups[subsets] = _cut(new["prim"][subsets], new["prim"][subsets])
    nodes = [
        new["part"],
        new["county"],
        new["prim"],
        groups,
        new["subset"],
        _cut(new["subset"], new["group"]),
    ]
    depths = np.zeros(BLOCK + 1, np.int64)
    depths[[STATE, COUNTY, TRACT, BLOCK_GROUP, BLOCK]] = 1, 2, 5, 5, 7
    return _spine(order, nodes, depths[pieces.floor[order]])


@dataclass(frozen=True)
class Rule:
    levels: tuple[str, ...]
    build: Callable[[Pieces, Ints, Bools], Spine]


SPINES = {
    "pl94": Rule(LEVELS, pl94_spine),
    "dhc": Rule(
        ("state", "county", "prim", "subset_group", "tract_subset", "block_group", "block"), dhc_spine
    ),
}


def _prims(pieces: Pieces) -> Ints:
    """Where a county's places are not known, its tracts are dealt out among two or more."""
    counties = np.unique(pieces.county * (pieces.state.max() + 1) + pieces.state, return_inverse=True)[1]
    own, is_subset = pieces.leaf >= 0, pieces.floor == BLOCK_GROUP
    is_known = sums_by(counties, own * ~is_subset * pieces.place) > 0
    tracts = sums_by(counties, pieces.people) / const.PEOPLE_PER_TRACT
    prims = np.maximum(tracts // const.TRACTS_PER_PRIM, 2).astype(np.int64)[counties]
    drawn = ~(is_known[counties] & (own | (pieces.floor == BLOCK)))
    return np.asarray(np.where(drawn, -1 - (pieces.tract + is_subset * pieces.place) % prims, pieces.place))


def _flags(present: Bools) -> Ints:
    """A bit for each type of group quarters."""
    return np.asarray(present[:, 1:] @ (1 << np.arange(present.shape[1] - 1)))


def _upper_keys(pieces: Pieces) -> dict[str, Ints]:
    return {"part": 2 * pieces.state + (pieces.tribal_area > 0), "county": pieces.county}


def _sorted(kept: Ints, keys: dict[str, Ints], last: np.ndarray) -> tuple[Ints, dict[str, Bools]]:
    """The order by these keys, and for each key where it, or one before it, changes."""
    varying = [key[kept] for key in keys.values() if key.min() < key.max()]
    order = kept[np.lexsort([last[kept], *reversed(varying)])]
    changed, new = np.arange(len(order)) == 0, {}
    for name, key in keys.items():
        changed = new[name] = changed | (np.diff(key[order], prepend=0) != 0)
    return order, new


def _cut(families: Bools, alike: Bools) -> Bools:
    """Where runs start when like items are cut every floor(sqrt(n)) + 13, for a family of n."""
    family, positions = np.cumsum(families) - 1, np.arange(len(families))
    length = np.sqrt(np.bincount(family)).astype(np.int64)[family] + _FAN_OUT
    return np.asarray((positions - np.maximum.accumulate(positions * alike)) % length == 0)


def _spine(order: Ints, nodes: list[Bools], floors: Ints) -> Spine:
    """`nodes` marks the first piece of each node, from states to the level above blocks."""
    marks = [np.arange(len(order)) == 0, *nodes, np.ones(len(order), bool)][: floors.max() + 1]
    starts = tuple(np.append(np.flatnonzero(mark), len(order)) for mark in marks)
    return Spine(order.astype(np.int32), starts, floors.astype(np.int8))
