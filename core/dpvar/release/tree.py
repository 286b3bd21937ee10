"""The geography tree."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Ints, concatenated_ranges
from dpvar.errors import InputError, suggestion
from dpvar.spec.release import ROOT


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes are numbered within their level, sorted by their codes, so each subtree is a contiguous range.

    Depth 0 is the root. `ids[d]` holds the ids at depth d, such as "01/001". The children of node n at
    depth d are `child_starts[d][n]:child_starts[d][n + 1]`; every node above the leaves has at least one.
    """

    levels: tuple[str, ...]
    ids: tuple[pa.StringArray, ...]
    child_starts: tuple[Ints, ...]

    @classmethod
    def from_leaves(cls, codes: pa.Table) -> Self:
        """From distinct leaves sorted by their codes: a string column for each level, named after it."""
        ids, firsts = [pa.array([ROOT])], [np.zeros(1, np.int64)]
        path = None
        for column in codes.columns:
            code = column.cast(pa.string()).combine_chunks()
            path = code if path is None else pc.binary_join_element_wise(path, code, "/")
            changed = pc.not_equal(path[1:], path[:-1]).to_numpy(zero_copy_only=False)
            firsts.append(np.flatnonzero(np.concatenate([[True], changed])))
            ids.append(path.take(firsts[-1]))
        child_starts = tuple(
            np.append(np.searchsorted(firsts[depth + 1], firsts[depth]), len(firsts[depth + 1]))
            for depth in range(codes.num_columns)
        )
        return cls((ROOT, *codes.column_names), tuple(ids), child_starts)

    @property
    def leaf_depth(self) -> int:
        return len(self.levels) - 1

    def size(self, depth: int) -> int:
        return len(self.ids[depth])

    def depth(self, level: str, place: str) -> int:
        """The depth of a level that the user named at `place`."""
        if level not in self.levels:
            raise InputError.at(place, f'"{level}" is not a level. {suggestion(level, self.levels)}')
        return self.levels.index(level)

    def descendant_starts(self, depth: int, below: int) -> Ints:
        """Where each node's descendants at depth `below` start, of shape (nodes + 1,)."""
        starts = np.arange(self.size(depth) + 1)
        for step in range(depth, below):
            starts = self.child_starts[step][starts]
        return starts

    def descendants(self, depth: int, nodes: Ints, below: int) -> Ints:
        first, last = nodes, nodes + 1
        for step in range(depth, below):
            first, last = self.child_starts[step][first], self.child_starts[step][last]
        return concatenated_ranges(first, last)

    def ancestors(self, depth: int, nodes: Ints, above: int) -> Ints:
        """The ancestor at depth `above` of each node."""
        for step in range(depth - 1, above - 1, -1):
            nodes = self.child_starts[step].searchsorted(nodes, side="right") - 1
        return nodes

    def holding(self, nodes: Bools, depth: int = -1) -> list[Bools]:
        """By depth: the nodes that are or hold any of these, which are leaves unless `depth` is given."""
        found = [nodes]
        for starts in reversed(self.child_starts[: depth % len(self.levels)]):
            found.insert(0, np.logical_or.reduceat(found[0], starts[:-1]))
        return found + self.at_levels()[len(found) :]

    def at_levels(self, *levels: str) -> list[Bools]:
        """By depth: the nodes of these levels."""
        return [
            np.broadcast_to(level in levels, len(ids))
            for level, ids in zip(self.levels, self.ids, strict=True)
        ]

    def leaf_codes(self) -> pa.Table:
        """The table that `from_leaves` takes."""
        parts = pc.split_pattern(self.ids[-1], "/")
        return pa.table({level: pc.list_element(parts, i) for i, level in enumerate(self.levels[1:])})
