"""One replicate's runs of TopDown: the nation's states together, and then each region beneath its states."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from dpvar.arrays import Ints
from dpvar.mechanisms.census.frame import STATE
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.census.stage import SpineRun, keyed_nodes
from dpvar.mechanisms.interface import Block, Diagnostics, Needed, Solver
from dpvar.mechanisms.topdown import TopDown
from dpvar.mechanisms.topdown.design import Design, Nodes
from dpvar.release.histograms import Histograms
from dpvar.release.tree import Tree


@dataclass(eq=False)
class Territory:
    """A region's part in Puerto Rico, or outside it, as it goes through the stages."""

    runs: list[SpineRun]
    keys: list[int]
    held: list[Histograms] | None = field(default=None, init=False)
    """The output of the stage before."""
    states: Histograms | None = field(default=None, init=False)
    """The output of its states, where they were solved with other regions'."""


@dataclass(frozen=True)
class Solving:
    replicate: int
    solver: Solver
    tally: Diagnostics

    def share_nation(self, territories: Sequence[Territory], stage: int) -> None:
        """Solves the nation and its states, where the nation is the top and spans several regions."""
        parts = [part for part in territories if part.runs[stage].top < STATE]
        if len(parts) < 2:
            return
        design, key = parts[0].runs[stage].design, parts[0].keys[stage]
        tops = [[nodes[0], nodes[STATE]] for nodes in (self._nodes(part, stage) for part in parts)]
        roots, states = (_stacked(depth, own) for depth, own in enumerate(zip(*tops, strict=True)))
        everything, cells = np.array([0, len(parts)]), design.table.schema.size
        counts, held = (own.add_up(everything, cells) for own in (roots.counts, roots.held))
        lower, upper = (own.sum(axis=0, keepdims=True) for own in (roots.lower, roots.upper))
        nodes = {0: keyed_nodes(0, counts, held, lower, upper, roots.budget_class[:1]), STATE: states}
        topdown = self._topdown(design, nodes, [np.array([0, len(states.counts)])])
        blocks = topdown.run(key, self._range, {STATE: np.arange(len(states.counts))}, self.tally)
        output, first = Histograms.stack([block.histograms for block in blocks]), 0
        for part, (_, own) in zip(parts, tops, strict=True):
            part.states, first = output.take(first + np.arange(len(own.counts))), first + len(own.counts)

    def pass_on(self, part: Territory, stage: int) -> None:
        """Holds the following stage to this one's output, in those of its cells that have the same margin."""
        run, following = part.runs[stage : stage + 2]
        cells = np.zeros(run.stage.schema.size, np.int64)
        cells[run.stage.of_cell] = following.stage.of_cell
        (entries,) = self.sums(part, stage, [run.spine.order], cells)
        part.held = following.on_spine(Entries.joined(entries))

    def sums(
        self, part: Territory, stage: int, owners: Sequence[Ints], cell_map: Ints
    ) -> list[list[Entries]]:
        """For each list of the pieces' owners, or -1: the output, with owners as rows and other cells."""
        tilings = [part.runs[stage].tiling(own) for own in owners]
        wanted = _nodes_of(tilings)
        blocks: dict[int, list[Histograms]] = {depth: [] for depth in wanted}
        for block in self._blocks(part, stage, wanted) if wanted else ():
            blocks[block.depth].append(block.histograms)
        output = {depth: Histograms.stack(blocks.pop(depth)) for depth in wanted}
        return [_collected(tiling, wanted, output, cell_map) for tiling in tilings]

    def _blocks(self, part: Territory, stage: int, wanted: Needed) -> Iterator[Block]:
        run, key = part.runs[stage], part.keys[stage]
        topdown = self._topdown(run.design, self._nodes(part, stage), run.child_starts)
        if part.states is None:
            yield from topdown.run(key, self._range, wanted, self.tally)
            return
        if 0 in wanted:
            yield Block(
                self._range, 0, wanted[0], part.states.add_up(run.child_starts[0], run.stage.schema.size)
            )
        states = Block(self._range, STATE, np.arange(len(part.states)), part.states)
        yield from topdown.beneath(key, states, wanted, self.tally)

    def _nodes(self, part: Territory, stage: int) -> dict[int, Nodes]:
        return part.runs[stage].nodes(part.keys[stage], self.replicate, part.held)

    def _topdown(self, design: Design, nodes: Mapping[int, Nodes], child_starts: Sequence[Ints]) -> TopDown:
        counts = tuple(
            nodes[depth].counts if depth in nodes else design.table.counts[0]
            for depth in range(max(nodes) + 1)
        )
        levels = design.table.tree.levels[: len(counts)]
        tree = Tree(levels, tuple(pa.nulls(len(own)) for own in counts), tuple(child_starts))
        table = replace(design.table, tree=tree, counts=counts)
        return TopDown(design.spec, table, self.solver, design.on(table, nodes))

    @property
    def _range(self) -> range:
        return range(self.replicate, self.replicate + 1)


def _stacked(depth: int, parts: Sequence[Nodes]) -> Nodes:
    return keyed_nodes(
        depth,
        Histograms.stack([part.counts for part in parts]),
        Histograms.stack([part.held for part in parts]),
        np.concatenate([part.lower for part in parts]),
        np.concatenate([part.upper for part in parts]),
        np.concatenate([part.budget_class for part in parts]),
    )


def _nodes_of(tilings: list[dict[int, tuple[Ints, Ints]]]) -> Needed:
    by_depth: dict[int, list[Ints]] = {}
    for depth, (nodes, _) in (level for tiling in tilings for level in tiling.items()):
        if len(nodes):
            by_depth.setdefault(depth, []).append(nodes)
    return {
        depth: some[0] if len(some) == 1 else np.unique(np.concatenate(some))
        for depth, some in by_depth.items()
    }


def _collected(
    tiling: dict[int, tuple[Ints, Ints]], wanted: Needed, output: dict[int, Histograms], cell_map: Ints
) -> list[Entries]:
    """The output at a tiling's nodes, with their owners as rows and with other cells."""
    parts = []
    for depth, (nodes, owners) in tiling.items():
        if len(nodes):
            own = output[depth]
            own = own if len(nodes) == len(own) else own.take(np.searchsorted(wanted[depth], nodes))
            entries = Entries(np.repeat(owners, own.lengths), cell_map[own.cells], own.values)
            parts.append(entries if cell_map.min() >= 0 else entries.take(entries.cells >= 0))
    return parts
