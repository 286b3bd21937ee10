"""How step B starts, and how firmly each row holds its cells. `descent` says what the penalties are.

The constants were tuned on census problems. They affect only the speed, since every answer is certified.
"""

import math

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.certificate import residual
from dpvar.kernels.descent import CellTables, RowTables
from dpvar.kernels.jit import loop
from dpvar.kernels.lanes import WIDTH, if_above, load, root, splat, store
from dpvar.kernels.problem import Layout, NodeProblem

_MOST_PENALTY = 12.0
"""A heavy row's, in detailed weights."""
_UNBROKEN = 1e-12


@loop
def count_rows(layout: Layout, problem: NodeProblem, rows: RowTables, lower: Floats, upper: Floats) -> None:
    """Counts each row's cells, and copies the weights and the limits."""
    for term in range(layout.measurements + layout.constraints):
        for i in range(len(problem.parent)):
            own = np.uint64(problem.rows[term, i])
            rows.sizes[own] += 1
            rows.parent_sums[own] += problem.parent[i]
            rows.terms[own], rows.stiffness[own] = term, -1
    zero = splat(0.0)
    for j in range(0, lower.shape[1], WIDTH):
        for term in range(layout.measurements):
            weight = load(problem.weight, term, j)
            store(rows.penalty, len(rows.pull) + term, j, weight)
            store(rows.variance, term, j, if_above(weight, zero, splat(1.0) / weight, zero))
        for r in range(len(lower)):
            store(lower, r, j, load(problem.lower, r, j))
            store(upper, r, j, load(problem.upper, r, j))
            store(rows.multiplier, len(problem.noisy) + r, j, zero)


@loop
def set_up_cells(
    layout: Layout, problem: NodeProblem, cells: CellTables, rows: RowTables, first: int, upper: Floats
) -> None:
    """Gathers each cell's own quadratic, lists the rows that it shares, and frees its variables."""
    zero, measured, own = splat(0.0), len(problem.noisy), cells.changed
    for i in range(len(cells.x)):
        cells.order[i], count, shared = i, 0, 0
        for term in range(first, layout.measurements):
            row = np.uint64(problem.rows[term, i])
            own[count], cells.links[i, shared] = row, row
            count += rows.sizes[row] == 1
            shared += rows.sizes[row] > 1
        cells.shared[i] = shared
        for j in range(0, cells.x.shape[1], WIDTH):
            d, c = zero, zero
            for place in range(count):
                weight = load(problem.weight, rows.terms[own[place]], j)
                d, c = d + weight, c + weight * load(problem.noisy, own[place], j)
            step = if_above(d, zero, splat(1.0) / d, zero)
            for constraint in range(layout.constraints * layout.nonnegative):
                limit = load(upper, problem.rows[layout.measurements + constraint, i] - measured, j)
                step = if_above(limit, zero, step, zero)
            store(cells.d, i, j, d)
            store(cells.c, i, j, c)
            store(cells.step, i, j, step)
            store(cells.inertia, i, j, zero)


@loop
def set_up_rows(layout: Layout, problem: NodeProblem, rows: RowTables, first: int, heavy: Ints) -> int:
    """Starts the measurements' rows from their sums, and lists the `heavy` ones. Returns their number."""
    count = 0
    for term in range(first, layout.measurements):
        ratio, variances = 0.0, 0.0
        for j in range(problem.children):
            ratio = max(ratio, problem.weight[term, j] * rows.variance[-1, j])
            variances += rows.variance[term, j]
        share = min(_MOST_PENALTY, math.sqrt(math.sqrt(ratio * math.sqrt(ratio)))) / ratio
        for row in range(problem.row_starts[term], problem.row_starts[term + 1]):
            if rows.sizes[row] == 1:
                continue
            # It is light if `adapt` would give it its whole weight, though every cell were positive.
            if rows.sizes[row] - 1 <= share * share * share * share:
                rows.stiffness[row] = len(rows.pull) + term
                for j in range(0, rows.pull.shape[1], WIDTH):
                    off = load(rows.sums, row, j) - load(problem.noisy, row, j)
                    store(rows.pull, row, j, load(problem.weight, term, j) * off)
                continue
            # Moving the targets so that they add up to the parent's sum changes no optimum, and saves the
            # multipliers from a long common drift.
            excess = -rows.parent_sums[row]
            for j in range(problem.children):
                excess += problem.noisy[row, j]
            shift = splat(0.0 if problem.is_root else excess / variances)
            for j in range(0, rows.pull.shape[1], WIDTH):
                store(rows.target, row, j, load(problem.noisy, row, j) - shift * load(rows.variance, term, j))
                _aim(rows, row, j)
            rows.stiffness[row], heavy[count], count = row, row, count + 1
    return count


@loop
def enforce_broken(problem: NodeProblem, rows: RowTables, lower: Floats, upper: Floats) -> bool:
    """Lets each constraint's row that x breaks pull. Most never bind, and would only slow the rest."""
    any_new = False
    for row in range(len(problem.noisy), len(rows.pull)):
        if rows.stiffness[row] < 0 and residual(rows, problem, row, lower, upper) > _UNBROKEN:
            any_new, rows.stiffness[row], r = True, row, row - len(problem.noisy)
            for j in range(0, rows.pull.shape[1], WIDTH):
                added, least, most = load(rows.sums, row, j), load(lower, r, j), load(upper, r, j)
                store(rows.target, row, j, if_above(added, most, most, if_above(least, added, least, added)))
                _aim(rows, row, j)
    return any_new


@loop
def _aim(rows: RowTables, row: int, j: int) -> None:
    """Pulls a row towards its target with a penalty of 1, which `adapt` replaces."""
    target = load(rows.target, row, j)
    store(rows.penalty, row, j, splat(1.0))
    store(rows.base, row, j, splat(0.0) - target)
    store(rows.pull, row, j, load(rows.sums, row, j) - target)


@loop
def adapt(
    problem: NodeProblem, cells: CellTables, rows: RowTables, floor: float, firmness: float, is_start: bool
) -> None:
    """Sets the penalties of the heavy rows and the constraints, which keep their multipliers.

    The more of a row's cells are positive in a child, the more they trade with each other, which a penalty
    hinders. In detailed weights, two settle soonest at the row's weight to the power 3/8. One can bear the
    whole weight. `rows.sums` is spoiled.
    """
    zero, one, columns, counts = splat(0.0), splat(1.0), cells.x.shape[1], rows.sums
    for row in range(len(rows.pull)):
        for j in range(0, columns * (rows.stiffness[row] == row), WIDTH):
            store(counts, row, j, zero)
    for i in range(len(cells.x)):
        for link in range(link_cell(problem, cells, rows, i)):
            own = np.int64(cells.links[i, link])
            for j in range(0, columns * (rows.stiffness[own] == own), WIDTH):
                is_positive = if_above(load(cells.x, i, j), splat(floor), one, zero)
                store(counts, own, j, load(counts, own, j) + is_positive)
    for row in range(len(rows.pull)):
        for j in range(0, columns * (rows.stiffness[row] == row), WIDTH):
            count, unit = load(counts, row, j), load(problem.weight, len(problem.weight) - 1, j)
            pull = load(rows.pull, row, j)
            added = (pull - load(rows.base, row, j)) / load(rows.penalty, row, j)
            if row < len(problem.noisy):
                # With no positive cell the root is NaN, and the comparison below then gives the weight too.
                weight = load(problem.weight, rows.terms[row], j)
                most, pair = splat(_MOST_PENALTY), root(root(weight / unit * root(weight / unit)))
                penalty = unit * if_above(most, pair, pair, most) / root(root(count - one))
                penalty = if_above(unit, zero, if_above(weight, penalty, penalty, weight), one)
                pull = penalty * pull if is_start else pull
            else:
                penalty = splat(firmness) * unit / root(if_above(count, one, count, one))
                penalty = if_above(unit, zero, penalty, one)
                pull = load(rows.multiplier, row, j) + penalty * (added - load(rows.target, row, j))
            store(rows.penalty, row, j, penalty)
            store(rows.base, row, j, pull - penalty * added)
            store(rows.pull, row, j, pull)


@loop
def link_cell(problem: NodeProblem, cells: CellTables, rows: RowTables, i: int) -> int:
    """Adds the constraints that pull on a cell to its links. Returns the number of those."""
    count = cells.shared[i]
    for term in range(len(problem.weight), cells.links.shape[1]):
        row = np.uint64(problem.rows[term, i])
        cells.links[i, count] = row
        count += rows.stiffness[row] >= 0
    cells.link_count[i] = count
    return int(count)


@loop
def set_steps(problem: NodeProblem, cells: CellTables, rows: RowTables, first: int) -> None:
    """From the penalties. Were every row light, d and the inertia would add up to all the weights."""
    zero, whole, own = splat(0.0), cells.q, cells.changed
    for j in range(0, cells.x.shape[1], WIDTH):
        weights = zero
        for term in range(first, len(problem.weight)):
            weights = weights + load(problem.weight, term, j)
        store(whole, 0, j, weights)
    for i in range(len(cells.x)):
        count = 0
        for link in range(link_cell(problem, cells, rows, i)):
            own[count] = cells.links[i, link]
            count += rows.stiffness[own[count]] == own[count]
        for j in range(0, cells.x.shape[1], WIDTH):
            curvature = load(whole, 0, j)
            for row in own[:count]:
                if row < len(problem.noisy):
                    curvature = curvature - load(problem.weight, rows.terms[row], j)
                curvature = curvature + load(rows.penalty, row, j)
            store(cells.inertia, i, j, curvature - load(cells.d, i, j))
            store(cells.step, i, j, if_above(load(cells.step, i, j), zero, splat(1.0) / curvature, zero))


@loop
def has_limits(problem: NodeProblem, lower: Floats, upper: Floats) -> bool:
    found = False
    for r in range(len(lower)):
        for j in range(problem.children):
            found |= (lower[r, j] > -np.inf) | (upper[r, j] < np.inf)
    return found


@loop
def coupling(problem: NodeProblem) -> float:
    """How stiffly the measurements hold a sum of many cells, in detailed weights."""
    found = 0.0
    for term in range(len(problem.weight)):
        rows = problem.row_starts[term + 1] - problem.row_starts[term]
        found += problem.weight[term, 0] * len(problem.parent) / rows
    return float(found / problem.weight[-1, 0])
