"""One stage's measurements and constraints, on the spine of a completed table."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pyarrow as pa

from dpvar.arrays import Bools, Floats, Ints, narrowest, offsets
from dpvar.mechanisms.census.completion import Completed
from dpvar.mechanisms.census.frame import STATE
from dpvar.mechanisms.census.production import Stage
from dpvar.mechanisms.census.shares import Entries
from dpvar.mechanisms.census.spine import SPINES
from dpvar.mechanisms.topdown.design import Design, Nodes
from dpvar.release.histograms import Histograms
from dpvar.release.model import CountTree
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.solvers.layout import TOTAL
from dpvar.spec.topdown import Invariant, TopDownSpec

_LARGE_STATE = 4e7


def chain_of(stage: Stage) -> Tree:
    """A chain of only children, which has every budget class."""
    return _chain(stage.spine)


def _chain(spine: str) -> Tree:
    return Tree.from_leaves(pa.table(dict.fromkeys(SPINES[spine].levels, ("1",))))


def template(stage: Stage, spec: TopDownSpec, top: int) -> Design:
    """The design on the stage's chain."""
    if stage.splits is not None:
        return template_of_parts(2, spec, top)
    return _template(stage.schema, stage.spine, spec.model_dump_json(), top, stage.is_sparse)


def template_of_parts(size: int, spec: TopDownSpec, top: int) -> Design:
    """For so many parts of a count that is held. They get the noise of a DHC stage's finest cells."""
    detail = spec.measurements[-1].model_copy(update={"by": ["part"]})
    fields = {"measurements": [detail], "invariants": [Invariant(level="block")]}
    spec = spec.model_copy(update=fields | {"recodes": [], "structural_zeros": [], "passes": []})
    return _template(
        Schema((Attribute("part", tuple(map(str, range(size)))),)), "dhc", spec.model_dump_json(), top
    )


@lru_cache(32)
def _template(schema: Schema, spine: str, settings: str, top: int, vast: bool = False) -> Design:
    spec, tree = TopDownSpec.model_validate_json(settings), _chain(spine)
    chain = CountTree(
        schema=schema,
        tree=tree,
        counts=(Histograms(np.arange(2), np.zeros(1, np.int32), np.full(1, _LARGE_STATE)),)
        * len(tree.levels),
        node_keys=(np.zeros(1, np.uint64),) * len(tree.levels),
        geographies=pa.table({bound.column: ["1"] for bound in spec.bounds}),
        top_depth=top,
    )
    return Design(spec, chain, vast)


def keyed_nodes(
    depth: int, counts: Histograms, held: Histograms, lower: Floats, upper: Floats, classes: Ints
) -> Nodes:
    keys = np.arange(len(counts), dtype=np.uint64) + np.uint64(depth << 48)
    return Nodes(counts, held, lower, upper, classes, keys)


class SpineRun:
    """One stage, over the pieces `kept`, which are all in Puerto Rico or all outside it."""

    def __init__(self, stage: Stage, design: Design, table: Completed, kept: Ints, present: Bools) -> None:
        """`present` has shape (pieces, types of quarters): where people of each type may live."""
        self.stage, self.design, self.top = stage, design, design.table.top_depth
        self.spine = SPINES[stage.spine].build(table.pieces, kept, present)
        self.leaves = table.pieces.leaf[self.spine.order].astype(np.int32)
        """The upload's leaf that each piece is part of, or -1."""
        self._states = table.pieces.state[self.spine.order[self.spine.starts[STATE][:-1]]]
        self.child_starts = self.spine.child_starts()
        self.classes = self.spine.budget_classes()
        self.depths = range(self.top, len(self.spine.starts))
        self._present, self._pieces, self._entries = (
            present[self.spine.order],
            len(table.pieces),
            table.entries,
        )
        self._packed: list[list[np.ndarray]] = []

    def down_to(self, depth: int) -> Self:
        """Without the levels beneath, which change nothing above them."""
        other = copy(self)
        other.spine = replace(self.spine, starts=self.spine.starts[: depth + 1])
        other.child_starts, other.depths = self.child_starts[:depth], range(self.top, len(other.spine.starts))
        return other

    @property
    def node_of_pieces(self) -> Ints:
        """For each of the table's pieces: the node of the deepest level that it is in, or -1."""
        nodes, sizes = np.full(self._pieces, -1), np.diff(self.spine.starts[-1])
        nodes[self.spine.order] = np.repeat(np.arange(len(sizes)), sizes)
        return nodes

    @cached_property
    def counts(self) -> list[Histograms]:
        """By depth. The table's entries are then let go, since a nation's take over a gigabyte."""
        if self._packed:
            return [
                Histograms(offsets(lengths), cells.astype(np.int32), values.astype(np.float64))
                for lengths, cells, values in self._packed
            ]
        entries = replace(self._entries, cells=self.stage.of_cell[self._entries.cells])
        del self._entries
        entries = entries.among(self.node_of_pieces)
        return self.by_depth(
            entries if entries.cells.min(initial=0) >= 0 else entries.take(entries.cells >= 0)
        )

    def set_aside(self) -> None:
        """Holds the counts in a quarter of the memory, until they are next used."""
        if not self._packed:
            self._packed = [[*map(narrowest, (own.lengths, own.cells, own.values))] for own in self.counts]
        vars(self).pop("counts", None)

    def by_depth(self, entries: Entries) -> list[Histograms]:
        """The histograms of entries whose rows are the nodes of the deepest level."""
        cells = self.stage.schema.size
        counts = [entries.histograms(len(self.spine.starts[-1]) - 1, cells)]
        for starts in reversed(self.child_starts):
            counts.insert(0, counts[0].add_up(starts, cells))
        return counts

    def tiling(self, owners: Ints) -> dict[int, tuple[Ints, Ints]]:
        """By depth: the highest nodes whose pieces all have one owner, and that owner. -1 is none."""
        found, covered = {}, np.zeros(len(self.spine.starts[self.top]) - 1, bool)
        for depth in self.depths:
            firsts = self.spine.starts[depth][:-1]
            least = np.minimum.reduceat(owners, firsts)
            pure = least == np.maximum.reduceat(owners, firsts)
            nodes = np.flatnonzero(pure & ~covered & (least >= 0))
            found[depth] = nodes, least[nodes]
            if pure.all():
                break
            covered = np.repeat(pure, np.diff(self.child_starts[depth]))
        return found

    def nodes(self, key: int, replicate: int, held: Sequence[Histograms] | None) -> dict[int, Nodes]:
        """By depth: what is measured and constrained. `held` is an earlier stage's output, on this spine."""
        if held is None:
            held = [*self.counts]
            held[STATE] = self._state_parts(key, replicate)
        limits = self._limits(held)
        return {
            depth: keyed_nodes(
                depth, self._measured(key, replicate, depth), held[depth], *limits[depth], self.classes[depth]
            )
            for depth in self.depths
        }

    def _measured(self, key: int, replicate: int, depth: int) -> Histograms:
        if self.stage.lumping is None or not self.design.spec.integer:
            return self.counts[depth]
        rng, noise = np.random.default_rng([key, replicate, depth]), self.design.noise[depth].variances()
        return self.stage.lumping.measured(rng, self.counts[depth], noise[self.classes[depth], -1])

    @cached_property
    def split_states(self) -> tuple[Ints, Floats]:
        """The first part of each state that has two, and the parts' variances in total: (2, states)."""
        total = self._total_measurement
        if total is None:
            return np.zeros(0, np.int64), np.zeros((2, 0))
        variances = np.array([noises[total].variance for noises in self.design.noise[STATE].noises])
        # With no noise, nobody moves between them.
        firsts = np.flatnonzero((np.diff(self._states) == 0) & variances.all())
        return firsts, variances[self.classes[STATE][[firsts, firsts + 1]]]

    @property
    def _total_measurement(self) -> int | None:
        margins = [margin for _, margin in self.design.measured[STATE]]
        return margins.index(TOTAL) if TOTAL in margins else None

    def _state_parts(self, key: int, replicate: int) -> Histograms:
        """The first pass for a state's two parts, whose totals are measured and must add up to the invariant.

        Least squares moves (v2 e1 - v1 e2) / (v1 + v2) people from the second part to the first.
        """
        counts, (firsts, variances) = self.counts[STATE], self.split_states
        if not len(firsts) or self._total_measurement is None:
            return counts
        noises, parts = self.design.noise[STATE].noises, np.stack([firsts, firsts + 1])
        errors = np.zeros(parts.shape)
        for budget_class in np.unique(classes := self.classes[STATE][parts]):
            own = classes == budget_class
            noise, draws = noises[budget_class][self._total_measurement], range(replicate, replicate + 1)
            errors[own] = noise.table(key, draws, parts[own].astype(np.uint64), 0 * parts[own])[0]
        moved = (variances[1] * errors[0] - variances[0] * errors[1]) / variances.sum(axis=0)
        totals = counts.totals()
        if self.design.spec.nonnegative:
            spare = totals - np.add.reduceat(self._present[:, 1:].sum(axis=1), self.spine.starts[STATE][:-1])
            moved = np.clip(moved, -spare[firsts], spare[firsts + 1])
        totals[parts] += np.outer([1, -1], np.rint(moved) if self.design.spec.integer else moved)
        return Histograms(np.arange(len(totals) + 1), np.full(len(totals), self.design.domain[0]), totals)

    def _limits(self, held: Sequence[Histograms]) -> dict[int, tuple[Floats, Floats]]:
        """A facility holds at least one person. No block comes near the most that its units may hold."""
        constraints = self.design.constraints
        present = self._present[:, : len(constraints.bounded)]
        lower, upper = np.where(present, np.arange(present.shape[1]) > 0, 0.0), np.where(present, np.inf, 0)
        limits: dict[int, tuple[Floats, Floats]] = {}
        for depth in reversed(self.depths):
            starts = (self.child_starts[depth] if limits else self.spine.starts[depth])[:-1]
            if len(starts) < len(lower):
                lower, upper = np.add.reduceat(lower, starts), np.add.reduceat(upper, starts)
            if constraints.bounded and constraints.invariants(depth):
                totals = held[depth].totals()
                lower, upper = constraints.tightened(totals[:, None], lower, upper)
            limits[depth] = lower, upper
        return limits
