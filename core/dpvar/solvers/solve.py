"""Steps B and C for one parent, by whichever solver can do them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Floats
from dpvar.kernels.least_squares import least_squares
from dpvar.kernels.problem import Layout, NodeProblem
from dpvar.kernels.rounding import controlled_rounding
from dpvar.solvers.highs import Infeasible
from dpvar.solvers.highs_fit import fit
from dpvar.solvers.highs_round import round_table

_RESIDUE = 1e-6


@dataclass(frozen=True)
class Solution:
    """Tables have shape (cells, children)."""

    least_squares: Floats
    table: Floats
    """The rounded answer, or `least_squares` again for a mechanism that does not round."""
    used_highs: bool


def solve(layout: Layout, problem: NodeProblem, tie_key: int, use_kernel: bool = True) -> Solution:
    """Raises `Infeasible` if the constraints cannot all be met."""
    k, certified = problem.children, False
    if use_kernel and layout.kernel_fits:
        x, sweeps = least_squares(layout, problem)
        certified = sweeps >= 0
    x = np.ascontiguousarray(x[:, :k] if certified else fit(layout, problem))
    if not layout.integer:
        return Solution(x, x if certified else _without_residue(layout, problem, x), not certified)
    if use_kernel:
        table, rounded = controlled_rounding(layout, problem, x, np.uint64(tie_key))
        if rounded:
            return Solution(x, table, not certified)
    return Solution(x, round_table(layout, problem, x, tie_key), True)


def failsafe(layout: Layout, problem: NodeProblem, tie_key: int, choices: Sequence[Sequence[int]]) -> Floats:
    """The 2019 mechanism's way out: children that meet their constraints, and nearly add up to the parent.

    They keep the parent's sums for the first of the `choices` of terms that can be split. `problem` must
    have a variable for every cell, since the parent's zeros no longer bind.
    """
    for kept in choices:
        try:
            x = fit(layout, problem, kept)
            return round_table(layout, problem, x, tie_key, kept) if layout.integer else x
        except Infeasible:
            continue
    raise Infeasible


def _without_residue(layout: Layout, problem: NodeProblem, x: Floats) -> Floats:
    """An interior-point answer has no exact zeros, and each would become a parent's cell."""
    if not layout.nonnegative:
        return x
    largest = np.arange(len(x)), x.argmax(axis=1)
    x = np.where(x < _RESIDUE * layout.slack, 0.0, x)
    if not problem.is_root:
        x[largest] += problem.parent - x.sum(axis=1)
    return x
