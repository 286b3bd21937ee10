"""Steps A to C for a batch of parents: the compiled walk, with HiGHS wherever it stops."""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.errors import MechanismError
from dpvar.kernels.pose import pose
from dpvar.kernels.problem import Families
from dpvar.kernels.walk import Output, append, family_keys, step_addresses, walk
from dpvar.mechanisms.interface import Diagnostics
from dpvar.mechanisms.topdown.design import Design
from dpvar.release.histograms import Histograms
from dpvar.solvers.highs import Infeasible
from dpvar.solvers.solve import failsafe, solve


class Splitter:
    def __init__(self, design: Design, use_kernel: bool, key: int, tally: Diagnostics) -> None:
        self.design, self.use_kernel, self.key, self.tally = design, use_kernel, np.uint64(key), tally
        self.slots = np.full(design.table.schema.size, -1, np.int64)

    def split(self, depth: int, families: Families) -> Histograms:
        """The histograms of all the families' children, which are at `depth`."""
        layout, level = self.design.level(depth)
        room = int(families.children @ np.diff(families.starts))
        if depth <= self.design.constraints.failsafe_depth:  # The failsafe can fill a parent's empty cells.
            room = int(families.children.sum()) * len(self.design.domain)
        out = Output(
            np.zeros(families.children.sum() + 1, np.int64), np.empty(room, np.int32), np.empty(room)
        )
        compiled, family, row = self.use_kernel and layout.kernel_fits, 0, 0
        while True:
            family, row, solved = walk(
                step_addresses(), layout, level, self.key, families, compiled, family, out, row, self.slots
            )
            self.tally.kernel += solved
            if family == len(families.children):
                return Histograms(out.starts, out.cells[: out.starts[-1]], out.values[: out.starts[-1]])
            cells, table = self._by_highs(depth, families, family)
            row = append(out, row, cells, np.ascontiguousarray(table), table.shape[1], layout.nonnegative)
            family += 1

    def _by_highs(self, depth: int, families: Families, family: int) -> tuple[Ints, Floats]:
        design, (layout, level) = self.design, self.design.level(depth)
        span = slice(families.starts[family], families.starts[family + 1])
        cells, parent = families.cells[span], families.values[span]
        first, replicate = families.first_child[family], families.replicate[family]
        noise_key, tie_key = family_keys(self.key, replicate, level.node_keys, first)
        family_of = (np.uint64(noise_key), first, families.children[family], families.are_roots)
        self.tally.highs += 1
        try:
            problem = pose(layout, level, *family_of, cells, parent, self.slots)
            return cells, solve(layout, problem, int(tie_key), self.use_kernel).table
        except Infeasible:
            if depth > design.constraints.failsafe_depth or families.are_roots:
                raise self._stopped(depth, first, replicate) from None
        self.tally.failsafe += 1
        dense = np.zeros(len(self.slots))
        dense[cells] = parent
        layout, level, choices = design.for_failsafe(depth)
        try:
            problem = pose(layout, level, *family_of, design.domain, dense[design.domain], self.slots)
            return design.domain, failsafe(layout, problem, int(tie_key), choices)
        except Infeasible:
            raise self._stopped(depth, first, replicate) from None

    def _stopped(self, depth: int, node: int, replicate: int) -> MechanismError:
        tree = self.design.table.tree
        remedy = "Loosen constraints that cross" + (
            "." if self.design.spec.failsafe else ", or set `failsafe`."
        )
        return MechanismError(
            f"In replicate {replicate + 1}, no table meets the constraints of {tree.levels[depth]} "
            f"{tree.ids[depth][int(node)]} and its siblings. {remedy}"
        )
