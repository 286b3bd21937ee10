"""One replicate's runs of TopDown: the nation's states together, and then each region beneath its states."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from dpvar.arrays import Ints, distinct, one_hot
from dpvar.mechanisms.census.frame import STATE
from dpvar.mechanisms.census.production import Stage
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.census.splitting import split_blocks
from dpvar.mechanisms.census.stage import SpineRun, keyed_nodes, template_of_parts
from dpvar.mechanisms.interface import Block, Diagnostics, Needed, Solver
from dpvar.mechanisms.topdown import TopDown
from dpvar.mechanisms.topdown.design import Design, Nodes
from dpvar.release.histograms import Histograms
from dpvar.release.tree import Tree

Sum = tuple[Ints, sparse.csr_array]
"""The owner of each of a run's pieces, or -1; and what each of its cells adds to."""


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
        run, key = parts[0].runs[stage], parts[0].keys[stage]
        tops = [self._tops(part, stage) for part in parts]
        roots, states = (_stacked(depth, own) for depth, own in enumerate(zip(*tops, strict=True)))
        everything, cells = np.array([0, len(parts)]), run.stage.schema.size
        counts, held = (own.add_up(everything, cells) for own in (roots.counts, roots.held))
        lower, upper = (own.sum(axis=0, keepdims=True) for own in (roots.lower, roots.upper))
        nodes = {0: keyed_nodes(0, counts, held, lower, upper, roots.budget_class[:1]), STATE: states}
        starts, wanted = [np.array([0, len(states.counts)])], {STATE: np.arange(len(states.counts))}
        output, first = self.output(run, nodes, starts, key, None, wanted)[STATE], 0
        for part, (_, own) in zip(parts, tops, strict=True):
            part.states, first = output.take(first + np.arange(len(own.counts))), first + len(own.counts)

    def sums(self, part: Territory, stage: int, sums: Sequence[Sum]) -> list[list[Entries]]:
        """Runs a stage, and holds the next to it. For each sum: the output, with owners as rows."""
        run, following = part.runs[stage], part.runs[stage + 1 : stage + 2]
        sums = [
            *sums,
            *((one.node_of_pieces[run.spine.order], handover(run.stage, one.stage)) for one in following),
        ]
        tilings = [run.tiling(owners) for owners, _ in sums]
        wanted = _nodes_of(tilings)
        output, given = {}, None
        if part.states is not None:
            given = self.given(STATE, part.states)
            output[0] = part.states.add_up(run.child_starts[0], run.stage.schema.size)
        if beneath := {depth: nodes for depth, nodes in wanted.items() if depth not in output}:
            output |= self.output(
                run, self._nodes(part, stage), run.child_starts, part.keys[stage], given, beneath
            )
        found = [
            _collected(tiling, wanted, output, own) for tiling, (_, own) in zip(tilings, sums, strict=True)
        ]
        for one in following:
            part.held = one.by_depth(Entries.joined(found.pop()))
        return found

    def given(self, depth: int, histograms: Histograms) -> Block:
        """A whole level's output."""
        return Block(self._range, depth, np.arange(len(histograms)), histograms)

    def output(
        self,
        run: SpineRun,
        nodes: Mapping[int, Nodes],
        child_starts: Sequence[Ints],
        key: int,
        given: Block | None,
        wanted: Needed,
    ) -> dict[int, Histograms]:
        """Of the wanted nodes, by depth. It starts from the roots, or from a `given` level."""

        def descend(
            design: Design,
            nodes: Mapping[int, Nodes],
            starts: Sequence[Ints],
            given: Block | None,
            wanted: Needed,
        ) -> Iterator[Block]:
            topdown = self._topdown(design, nodes, starts)
            if given is None:
                return topdown.run(key, self._range, wanted, self.tally)
            return topdown.beneath(key, given, wanted, self.tally)

        def descend_parts(size: int, *others: Any) -> Iterator[Block]:
            return descend(template_of_parts(size, run.design.spec, run.top), *others)

        found: dict[int, list[Histograms]] = {depth: [] for depth in wanted}
        for block in (
            descend(run.design, nodes, child_starts, given, wanted)
            if run.stage.splits is None
            else split_blocks(run.stage, nodes, child_starts, given, wanted, self._range, descend_parts)
        ):
            found[block.depth].append(block.histograms)
        return {depth: Histograms.stack(found.pop(depth)) for depth in wanted}

    def _tops(self, part: Territory, stage: int) -> list[Nodes]:
        nodes = self._nodes(part, stage)
        part.runs[stage].set_aside()
        return [nodes[0], nodes[STATE]]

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


@lru_cache(8)
def handover(stage: Stage, following: Stage) -> sparse.csr_array:
    """Takes each of a stage's cells to one of the following stage's in the same row of the held margin."""
    cells, shared = np.full(stage.schema.size, -1), (stage.of_cell >= 0) & (following.of_cell >= 0)
    cells[stage.of_cell[shared]] = following.of_cell[shared]
    return one_hot(cells, following.schema.size)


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
        depth: some[0] if len(some) == 1 else distinct(np.concatenate(some))
        for depth, some in by_depth.items()
    }


def _collected(
    tiling: dict[int, tuple[Ints, Ints]],
    wanted: Needed,
    output: dict[int, Histograms],
    weights: sparse.csr_array,
) -> list[Entries]:
    """The output at a tiling's nodes, with their owners as rows and with other cells."""
    parts = []
    for depth, (nodes, owners) in tiling.items():
        if len(nodes):
            own = output[depth]
            own = own if len(nodes) == len(own) else own.take(np.searchsorted(wanted[depth], nodes))
            sums = own.times(weights)
            parts.append(Entries(np.repeat(owners, np.diff(sums.indptr)), sums.indices, sums.data))
    return parts
