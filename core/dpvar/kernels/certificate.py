"""A bound on the distance from step B's optimum, computed afresh from x and the multipliers.

For any multipliers, the duality gap is a sum of small non-negative parts, one for each row and one for
each variable, so it has no cancellation even at counts of 1e8. The objective's curvature in a variable
is at least its d, so no variable is further than sqrt(2 gap / d) from the optimum.

Where x misses a limit, or a multiplier is non-zero off its limit, the gap is that of a problem with that
limit moved to meet x. The sum of those moves is returned as the residual, and is added to the bound.
"""

import math

import numpy as np

from dpvar.arrays import Floats
from dpvar.kernels.descent import CellTables, RowTables
from dpvar.kernels.jit import loop
from dpvar.kernels.lanes import WIDTH, count_above, if_above, load, splat, store, total
from dpvar.kernels.problem import NodeProblem


@loop
def add_up(cells: CellTables, rows: RowTables, problem: NodeProblem, first_term: int, terms: int) -> None:
    """Recomputes `rows.sums` for a range of terms. Most of x is zero, and is passed over."""
    zero, measured, filled = splat(0.0), len(problem.noisy), cells.changed
    for row in range(problem.row_starts[first_term], problem.row_starts[terms]):
        if rows.sizes[row] > 1 or row >= measured:
            for j in range(0, cells.x.shape[1], WIDTH):
                store(rows.sums, row, j, zero)
    for i in range(len(cells.x)):
        count = 0
        for j in range(0, cells.x.shape[1], WIDTH):
            filled[np.uint64(count)] = j
            count += count_above(load(cells.x, i, j) * load(cells.x, i, j), zero) > 0
        for term in range(first_term, terms):
            row = problem.rows[term, i]
            if rows.sizes[row] > 1 or row >= measured:
                for g in range(count):
                    j = filled[g]
                    store(rows.sums, row, j, load(rows.sums, row, j) + load(cells.x, i, j))


@loop
def residual(rows: RowTables, problem: NodeProblem, row: int, lower: Floats, upper: Floats) -> float:
    """How far a constraint's limits must move to agree with its sums and its multipliers."""
    moves, r = 0.0, row - len(problem.noisy)
    for j in range(problem.children):
        over, under = rows.sums[row, j] - upper[r, j], lower[r, j] - rows.sums[row, j]
        if rows.multiplier[row, j] > 0:
            moves += abs(over)
        elif rows.multiplier[row, j] < 0:
            moves += abs(under)
        else:
            moves += max(0.0, over, under)
    return moves


@loop
def certify(
    cells: CellTables, rows: RowTables, problem: NodeProblem, floor: float, lower: Floats, upper: Floats
) -> tuple[float, float]:
    """The bound from the duality gap, and the residual. `rows.sums` must be current."""
    gap, moves, curvature = 0.0, 0.0, np.inf
    for row in range(len(problem.noisy)):
        if rows.penalty[row] > 0:
            for j in range(problem.children):
                rows.multiplier[row, j] = rows.pull[row, j]
                off = rows.sums[row, j] - rows.target[row, j] - rows.pull[row, j] * rows.variance[row, j]
                gap += off * off / (2 * rows.variance[row, j])
    for row in range(len(problem.noisy), len(rows.penalty)):
        moves += residual(rows, problem, row, lower, upper)
    zero, one, least, doubled = splat(0.0), splat(1.0), splat(floor), splat(0.0)
    for i in range(len(cells.x)):
        # The parent's multiplier is the one that best balances the positive children's gradients.
        weighted, steps, added = zero, zero, zero
        for j in range(0, cells.x.shape[1], WIDTH):
            x, d = load(cells.x, i, j), load(cells.d, i, j)
            descent = load(cells.c, i, j) - d * x
            for link in range(cells.link_count[i]):
                descent = descent - load(rows.multiplier, cells.links[i, link], j)
            store(cells.q, 0, j, descent)
            active = if_above(x, least, load(cells.step, i, j), zero)
            weighted, steps, added = weighted + active * descent, steps + active, added + x
        level = zero
        if not problem.is_root:
            level = splat(total(weighted) / total(steps) if total(steps) > 0 else cells.threshold[i])
            moves += abs(total(added) - problem.parent[i])
        for j in range(0, cells.x.shape[1], WIDTH):
            x, free = load(cells.x, i, j), load(cells.step, i, j)
            d, descent = if_above(free, zero, load(cells.d, i, j), one), load(cells.q, 0, j) - level
            move = if_above(x + descent / d, least, descent / d, zero - x)
            doubled = doubled + if_above(free, zero, move * (descent + descent - d * move), zero)
    for j in range(problem.children):
        curvature = min(curvature, problem.weight[-1, j])
    return math.sqrt((2 * gap + abs(total(doubled))) / curvature), moves
