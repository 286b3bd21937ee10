"""TopDown. For a parent with histogram p and children j:

A. Measure: y_qj = Q_q x_j + noise, for each margin q.                      (`kernels.pose`)
B. Fit: minimise the sum of |Q_q x_j - y_qj|^2 / v_qj, with x_j >= 0,        (`solvers.highs_fit`,
   the x_j adding up to p, and each child meeting its constraints.           `kernels.least_squares`)
C. Round each cell up or down, keeping those same constraints.               (`solvers.highs_round`,
                                                                             `kernels.rounding`)
D. Each child's rounded histogram is the parent for the next level.          (`TopDown._descend`)

A node at the top level is a single child with no p. A cell that is zero in p is zero in every child, so it
gets no variable and no noise.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, batches, distinct, offsets
from dpvar.kernels.problem import Families
from dpvar.mechanisms.interface import (
    BLOCK_ENTRIES,
    Block,
    Diagnostics,
    MeasurementNoise,
    Members,
    Needed,
    Solver,
    Traits,
    replicate_batches,
)
from dpvar.mechanisms.topdown.certainty import certainty, exact_margins
from dpvar.mechanisms.topdown.declared import check_declared_totals
from dpvar.mechanisms.topdown.design import Design
from dpvar.mechanisms.topdown.linear import LinearPart
from dpvar.mechanisms.topdown.span import Span
from dpvar.release.histograms import Histograms
from dpvar.release.model import CountTree
from dpvar.solvers.layout import TOTAL
from dpvar.spec.topdown import TopDownSpec

if TYPE_CHECKING:
    from dpvar.mechanisms.topdown.split import Splitter

_SECONDS_PER_VARIABLE = {"2019": 2.5e-7, "2020": 6e-7}
HIGHS_EFFORT = 300
_SECONDS_PER_FAMILY = 1e-5
_EASY_WEIGHT = 50
"""Fitted to synthetic tables of 72 cells, with shares for the detail from 0.5 to 0.002."""
_ROOT_WEIGHT = 10
"""A root's cell costs about as much as this many of a child's: it fills one lane of four, and is denser."""


class TopDown:
    doubts = ()

    def __init__(
        self, spec: TopDownSpec, table: CountTree, solver: Solver, design: Design | None = None
    ) -> None:
        self.spec, self.table, self.solver = spec, table, solver
        self.tree, self.top = table.tree, table.top_depth
        self.design = design or Design(spec, table)
        self.traits = Traits(
            nonnegative=spec.nonnegative,
            integer=spec.integer,
            gaussian=spec.noise == "gaussian",
            sparse=spec.nonnegative,
            alike_depths=range(len(self.tree.levels)),
            exact_margins=exact_margins(self.design),
        )

    def run(self, key: int, replicates: range, needed: Needed, tally: Diagnostics) -> Iterator[Block]:
        splitter = self._splitter(key, tally)
        solved = self._nodes_to_solve(needed)
        # The failsafe lets children differ from their parent, so levels above its reach are sums.
        base = self.design.constraints.failsafe_depth
        summed = {depth: nodes for depth, nodes in needed.items() if depth < base and len(nodes)}
        for batch in replicate_batches(replicates, self._size(solved)[0] * self._effort):
            parts = []
            for block in self._from_roots(splitter, batch, solved):
                if summed and block.depth == base:
                    parts.append(block.histograms)
                if block.depth >= base and block.depth in needed:
                    yield from _restricted(block, needed[block.depth])
            if summed:
                yield from self._sums(Block(batch, base, solved[base], Histograms.stack(parts)), summed)

    def beneath(self, key: int, given: Block, needed: Needed, tally: Diagnostics) -> Iterator[Block]:
        """As `run` with no failsafe, where a whole level's output is given."""
        splitter = self._splitter(key, tally)
        for block in self._descend(splitter, given, self._nodes_to_solve(needed)):
            if block.depth in needed:
                yield from _restricted(block, needed[block.depth])

    def _splitter(self, key: int, tally: Diagnostics) -> "Splitter":
        from dpvar.mechanisms.topdown.split import Splitter

        return Splitter(self.design, self.solver == "auto", key, tally)

    def _from_roots(self, splitter: "Splitter", replicates: range, solved: Needed) -> Iterator[Block]:
        domain, all_roots = self.design.domain, solved.get(self.top, np.zeros(0, np.int64))
        for part in _parts(np.full(len(all_roots), len(domain) * self._effort), replicates):
            roots = all_roots[part]
            empty = self._root_cells(roots).take(np.tile(np.arange(len(roots)), len(replicates)))
            families = _families(True, replicates, roots, roots + 1, empty)
            block = Block(replicates, self.top, roots, splitter.split(self.top, families))
            yield from self._descend(splitter, block, solved)

    def _root_cells(self, roots: Ints) -> Histograms:
        """A zero for each of the roots' variables. A cell that an invariant holds at zero needs none."""
        design, (_, level) = self.design, self.design.level(self.top)
        domain, free = design.domain, np.ones((len(roots), len(design.domain)), bool)
        held = Histograms(level.held_starts, level.held_cells, level.held_values).take(roots)
        for margin in set(design.constraints.invariants(self.top) if self.spec.nonnegative else ()) - {TOTAL}:
            labels = design.margins.labels[margin]
            filled = np.zeros((len(roots), len(labels)), bool)
            filled[held.row_of_entries(), labels[held.cells]] = True
            free &= filled[:, labels[domain]]
        cells = np.broadcast_to(domain, free.shape)[free]
        return Histograms(offsets(free.sum(axis=1)), cells, np.zeros(len(cells)))

    def _descend(self, splitter: "Splitter", block: Block, solved: Needed) -> Iterator[Block]:
        """Yields the block, and then the blocks beneath it, depth first so that little is held at once."""
        yield block
        depth, replicates = block.depth + 1, block.replicates
        if depth not in solved:
            return
        starts = self.tree.child_starts[block.depth]
        has_solved_child = np.diff(
            np.searchsorted(solved[depth], [starts[block.nodes], starts[block.nodes + 1]]), axis=0
        )
        for parents in _restricted(block, block.nodes[has_solved_child[0] > 0]):
            first, stop = starts[parents.nodes], starts[parents.nodes + 1]
            variables = (stop - first) * (parents.histograms.lengths[: len(first)] + 1)
            for part in _parts(variables * self._effort, replicates):
                (some,) = _restricted(parents, parents.nodes[part])
                families = _families(False, replicates, first[part], stop[part], some.histograms)
                children = self.tree.descendants(block.depth, some.nodes, depth)
                yield from self._descend(
                    splitter, Block(replicates, depth, children, splitter.split(depth, families)), solved
                )

    def _sums(self, base: Block, needed: Needed) -> Iterator[Block]:
        for depth, nodes in sorted(needed.items()):
            (beneath,) = _restricted(base, self.tree.descendants(depth, nodes, base.depth))
            sizes = np.diff(self.tree.descendant_starts(depth, base.depth))[nodes]
            groups = offsets(np.tile(sizes, len(base.replicates)))
            yield Block(
                base.replicates, depth, nodes, beneath.histograms.add_up(groups, self.table.schema.size)
            )

    def _nodes_to_solve(self, needed: Needed) -> dict[int, Ints]:
        """By depth: the needed nodes, those whose sums are needed, and all their ancestors."""
        base, nodes = self.design.constraints.failsafe_depth, np.zeros(0, np.int64)
        beneath = [self.tree.descendants(depth, some, base) for depth, some in needed.items() if depth < base]
        solved = {}
        for depth in range(self.tree.leaf_depth, self.top - 1, -1):
            marked = np.zeros(self.tree.size(depth), bool)
            marked[nodes] = True
            for some in ([needed[depth]] if depth >= base and depth in needed else []) + beneath * (
                depth == base
            ):
                marked[some] = True
            if marked.any():
                solved[depth] = np.flatnonzero(marked)
                nodes = self.tree.ancestors(depth, solved[depth], max(depth - 1, 0))
        return solved

    def _size(self, solved: Needed) -> tuple[int, int]:
        """About how many variables and families one replicate has."""
        cells = len(self.design.domain)
        families = len(solved.get(self.top, ()))
        variables = families * cells * _ROOT_WEIGHT
        for depth in set(solved) - {self.top}:
            parents = distinct(self.tree.ancestors(depth, solved[depth], depth - 1))
            children = np.diff(self.tree.child_starts[depth - 1])[parents]
            filled = self.table.counts[depth - 1].lengths[parents] + 1
            if not self.spec.nonnegative or depth - 1 == self.top:
                filled = np.full(len(parents), cells)
            variables, families = variables + int(children @ filled), families + len(parents)
        return variables, families

    def seconds(self, needed: Needed) -> float:
        variables, families = self._size(self._nodes_to_solve(needed))
        seconds = variables * _SECONDS_PER_VARIABLE[self.spec.rounder] + families * _SECONDS_PER_FAMILY
        return seconds * max(self._effort, self._stiffness)

    @cached_property
    def _stiffness(self) -> float:
        """At worst, the kernel slows in proportion as a margin other than the total outweighs the detail."""
        heaviest = 1.0
        for depth, measured in self.design.measured.items():
            weights, last = self.design.weights(depth), max(measured)[0]
            detail = weights[:, measured.index((last, self.design.margins.detail)), None]
            rivals = [number == last and margin != TOTAL for number, margin in measured]
            heaviest = (weights / detail)[:, rivals].max(initial=heaviest)
        return min(heaviest / _EASY_WEIGHT, HIGHS_EFFORT)

    @cached_property
    def _effort(self) -> int:
        """How much slower than the kernel this goes. Blocks shrink to match, to keep progress steady."""
        layouts = [self.design.level(depth)[0] for depth in self.design.noise]
        compiled = all(layout.kernel_fits and (len(layout.chain) or not layout.integer) for layout in layouts)
        return 1 if compiled and self.solver == "auto" else HIGHS_EFFORT

    def check(self) -> list[str]:
        constraints = self.design.constraints
        warnings = constraints.check()
        check_declared_totals(self.spec, self.table)
        for depth in self.design.noise:  # Refuses invariants that would be too large to flag rows by.
            Span(self.design.margins, constraints.invariants(depth), constraints.allowed)
        return warnings

    def measurements(self) -> list[MeasurementNoise]:
        return [
            MeasurementNoise(self.tree.levels[depth], measurement.name, noise.scale, noise.variance)
            for depth, level in self.design.noise.items()
            for measurement, noise in zip(level.measurements, level.noises[0], strict=True)
        ]

    def answerable(self, weights: sparse.csr_array) -> Bools:
        return np.ones(weights.shape[0], bool)

    def certainty(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
        return certainty(self.design, depth, nodes, weights)

    @cached_property
    def _linear_part(self) -> LinearPart:
        return LinearPart(self.design)

    @property
    def linear(self) -> bool:
        return not (self.spec.nonnegative or self.spec.integer) and self._linear_part.exact

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return self._linear_part.variance(depth, nodes, weights)

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        return np.array([self._linear_part.sum_variance(one, weights) for one in sums])


def _parts(sizes: Ints, replicates: range) -> list[slice]:
    """Several replicates are run together only where they fit in a block, so they are never split."""
    return batches(sizes, BLOCK_ENTRIES if len(replicates) == 1 else int(sizes.sum()))


def _families(are_roots: bool, replicates: range, first: Ints, stop: Ints, parents: Histograms) -> Families:
    return Families(
        are_roots,
        np.repeat(np.arange(replicates.start, replicates.stop), len(first)),
        np.tile(first, len(replicates)).astype(np.int64),
        np.tile(stop - first, len(replicates)).astype(np.int64),
        parents.starts,
        parents.cells,
        parents.values,
    )


def _restricted(block: Block, wanted: Ints) -> list[Block]:
    """The block cut down to those of its nodes that are in `wanted`, or no block if none is."""
    kept = np.flatnonzero(
        np.searchsorted(wanted, block.nodes, "right") > np.searchsorted(wanted, block.nodes)
    )
    if len(kept) in (0, len(block.nodes)):
        return [block] if len(kept) else []
    rows = (np.arange(len(block.replicates))[:, None] * len(block.nodes) + kept).ravel()
    return [Block(block.replicates, block.depth, block.nodes[kept], block.histograms.take(rows))]
