"""A stage that only splits each cell of the one before, as the DHC splits a band of ages into years.

No cell's parts depend on another's. So each filled cell of each node is a node of a forest, with its parts as
its histogram and its count as its invariant, and TopDown runs on that. Empty cells then cost nothing.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from dpvar.arrays import Ints, offsets
from dpvar.mechanisms.census.production import Stage
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.interface import Block, Needed
from dpvar.mechanisms.topdown.design import Nodes
from dpvar.release.histograms import Histograms

Descend = Callable[[int, Mapping[int, Nodes], Sequence[Ints], Block | None, Needed], Iterator[Block]]
"""Runs TopDown on nodes of so many cells, from their roots or from a given level."""


@dataclass(frozen=True, eq=False)
class _Parts:
    """Whole w has the cells `cells[starts[w]:starts[w + 1]]`."""

    starts: Ints
    cells: Ints
    whole_of: Ints
    place_of: Ints


@lru_cache(4)
def _parts(stage: Stage) -> _Parts:
    assert stage.splits is not None
    whole_of = np.full(stage.schema.size, stage.splits.max() + 1)
    whole_of[stage.of_cell] = stage.splits
    cells, starts = np.argsort(whole_of, kind="stable"), offsets(np.bincount(whole_of))
    return _Parts(starts, cells, whole_of, np.argsort(cells) - starts[whole_of])


@dataclass(frozen=True, eq=False)
class _Level:
    """One depth of a forest. `keys` are sorted, and `ranks` has their places in the forest."""

    keys: Ints
    ranks: Ints
    nodes: Ints
    wholes: Ints


def split_blocks(
    stage: Stage,
    nodes: Mapping[int, Nodes],
    child_starts: Sequence[Ints],
    given: Block | None,
    wanted: Needed,
    replicates: range,
    descend: Descend,
) -> Iterator[Block]:
    parts = _parts(stage)
    sizes, span = np.diff(parts.starts)[parts.whole_of], len(parts.starts)
    depths = range(min(nodes) if given is None else given.depth, max(wanted) + 1)
    held = {depth: Entries.of(nodes[depth].held) for depth in depths}
    found = {depth: [held[depth].take(sizes[held[depth].cells] == 1)] for depth in wanted}

    def in_forest(entries: Entries, level: _Level, size: int) -> Histograms:
        """What is counted in a whole that the stage before left empty is no longer measured."""
        entries = entries.take(sizes[entries.cells] == size)
        keys = entries.rows * span + parts.whole_of[entries.cells]
        at = np.searchsorted(level.keys, keys).clip(max=len(level.keys) - 1)
        own = Entries(level.ranks[at], parts.place_of[entries.cells], entries.values)
        return own.take(level.keys[at] == keys).histograms(len(level.keys), size)

    for size in np.unique(sizes[held[depths[0]].cells]).tolist():
        if size == 1:
            continue
        levels, forest = dict[int, _Level](), dict[int, Nodes]()
        starts = [np.arange(2)] * depths[0]
        for depth in depths:
            own = held[depth].take(sizes[held[depth].cells] == size)
            keys = np.sort(own.rows * span + parts.whole_of[own.cells])
            order = np.arange(len(keys))
            if above := levels.get(depth - 1):
                parents = np.searchsorted(child_starts[depth - 1], keys // span, side="right") - 1
                parents = above.ranks[np.searchsorted(above.keys, parents * span + keys % span)]
                order = np.argsort(parents, kind="stable")
                starts.append(offsets(np.bincount(parents, minlength=len(above.keys))))
            elif depth:
                starts[-1] = np.array([0, len(keys)])
            level = levels[depth] = _Level(keys, np.argsort(order), *np.divmod(keys[order], span))
            base, nothing = nodes[depth], np.zeros((len(keys), 0))
            forest[depth] = Nodes(
                in_forest(Entries.of(base.counts), level, size),
                in_forest(own, level, size),
                nothing,
                nothing,
                base.budget_class[level.nodes],
                base.keys[level.nodes] + (level.wholes << 24).astype(np.uint64),
            )
        everything = {depth: np.arange(len(levels[depth].keys)) for depth in (depths[0], *wanted)}
        top = given and Block(
            replicates,
            given.depth,
            everything[given.depth],
            in_forest(Entries.of(given.histograms), levels[given.depth], size),
        )
        for block in descend(size, forest, starts, top, {depth: everything[depth] for depth in wanted}):
            level, own = levels[block.depth], Entries.of(block.histograms)
            rows = block.nodes[own.rows]
            cells = parts.cells[parts.starts[level.wholes[rows]] + own.cells]
            found[block.depth].append(Entries(level.nodes[rows], cells, own.values))
    for depth, some in wanted.items():
        output = Entries.joined(found.pop(depth)).histograms(len(nodes[depth].counts), stage.schema.size)
        yield Block(replicates, depth, some, output.take(some))
