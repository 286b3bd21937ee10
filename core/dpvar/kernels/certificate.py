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
def add_up(cells: CellTables, rows: RowTables, problem: NodeProblem, measurements_too: bool) -> None:
    """Recomputes `rows.sums` of the constraints, or of all rows. Most of x is zero, and is passed over."""
    zero, measured, filled = splat(0.0), len(problem.noisy), cells.changed
    for row in range(0 if measurements_too else measured, len(rows.sums)):
        for j in range(0, cells.x.shape[1] * ((rows.sizes[row] > 1) | (row >= measured)), WIDTH):
            store(rows.sums, row, j, zero)
    for i in range(len(cells.x)):
        count = 0
        for j in range(0, cells.x.shape[1], WIDTH):
            filled[np.uint64(count)] = j
            count += count_above(load(cells.x, i, j) * load(cells.x, i, j), zero) > 0
        for g in range(count):
            j = filled[g]
            x = load(cells.x, i, j)
            for link in range(cells.shared[i] * measurements_too):
                store(rows.sums, cells.links[i, link], j, load(rows.sums, cells.links[i, link], j) + x)
            for term in range(len(problem.weight), cells.links.shape[1]):
                store(rows.sums, problem.rows[term, i], j, load(rows.sums, problem.rows[term, i], j) + x)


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
    moves, curvature, zero, one, least = 0.0, np.inf, splat(0.0), splat(1.0), splat(floor)
    doubled = zero
    for row in range(len(problem.noisy)):
        term = rows.terms[row]
        if rows.stiffness[row] == row:
            for j in range(0, cells.x.shape[1], WIDTH):
                pull = load(rows.pull, row, j)
                off = (
                    load(rows.sums, row, j) - load(rows.target, row, j) - pull * load(rows.variance, term, j)
                )
                store(rows.multiplier, row, j, pull)
                doubled = doubled + off * off * load(problem.weight, term, j)
        elif rows.stiffness[row] >= 0:
            for j in range(0, cells.x.shape[1], WIDTH):
                off = load(rows.sums, row, j) - load(problem.noisy, row, j)
                store(rows.multiplier, row, j, off * load(problem.weight, term, j))
    for row in range(len(problem.noisy), len(rows.pull)):
        moves += residual(rows, problem, row, lower, upper)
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
    return math.sqrt(abs(total(doubled)) / curvature), moves
