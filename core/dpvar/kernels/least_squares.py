"""Step B in compiled code: block coordinate descent with multipliers, certified or else given up.

`descent` has the derivation, `certificate` the proof of accuracy, and `solvers.highs_fit` the same problem
written out plainly.
"""

import math

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.certificate import add_up, certify, residual
from dpvar.kernels.descent import (
    CellTables,
    RowTables,
    choose_working_set,
    sweep,
    update_constraint,
    update_heavy_rows,
)
from dpvar.kernels.jit import compiled, loop
from dpvar.kernels.lanes import WIDTH, if_above, load, splat, store
from dpvar.kernels.limits import hold_totals
from dpvar.kernels.problem import Layout, NodeProblem

TOLERANCE = 0.01
"""The most that any cell of a certified answer is from the optimum."""
TOLERANCE_PER_VARIABLE = 1e-4
"""A small problem is held to this root mean square too, so that residue stays well within the grid."""
VAST_TOLERANCE_PER_VARIABLE = 1e-3
"""A vast one is held to this root mean square alone. The Bureau let a DHC cell miss by 0.1."""
_VAST_SLACK = 0.9
"""With less than one person astray in all, the rounding still has a solution."""
MAX_SWEEPS = 20_000

# Tuned on census problems. They affect only the speed, since every answer is certified.
_HEAVY_PENALTY = 8.0
_MEAN_PENALTY = 1.5
_CONSTRAINT_PENALTY = 6.0
_VAST_STIFFNESS = 3.0
_LAG = 12.0
_EARLY_DOUBLINGS = 2
_MOST_DOUBLINGS = 10
_FULL_EVERY = 8
_PATIENCE = 300
_TINY = 1e-12


@compiled
def least_squares(layout: Layout, problem: NodeProblem) -> tuple[Floats, int]:
    """The answer, of shape (cells, columns), and the sweeps that it took, or -1 if it is not certified."""
    n, columns = len(problem.parent), problem.weight.shape[1]
    terms = layout.measurements + layout.constraints
    height = problem.row_starts[terms]
    x, by_cell, by_row = np.zeros((n, columns)), np.zeros((3, n, columns)), np.empty((6, height, columns))
    numbers, counts = np.zeros((4, max(n, height))), np.zeros((6, max(n, height, columns)), np.int64)
    scratch, limits = np.empty((3, columns)), np.empty((2, len(problem.lower), columns))
    links, groups = np.empty((n, terms), np.uint32), np.empty((n, columns // WIDTH), np.uint32)
    cells = CellTables(
        x,
        by_cell[0],
        by_cell[1],
        by_cell[2],
        numbers[0],
        numbers[1],
        links,
        counts[0],
        groups,
        counts[1],
        counts[2][:n],
        scratch,
        counts[3],
    )
    rows = RowTables(
        by_row[0],
        by_row[1],
        numbers[2][:height],
        by_row[2],
        numbers[3],
        counts[4],
        by_row[3],
        by_row[4],
        by_row[5],
    )
    _clear(problem, rows, terms, by_row, limits)
    if layout.passes[-1] > 0:
        hold_totals(layout, problem, rows.parent_sums, limits[0], limits[1])
    return x, _descend(layout, problem, cells, rows, limits[0], limits[1], counts[5], scratch[2])


@loop
def _clear(problem: NodeProblem, rows: RowTables, terms: int, tables: Floats, limits: Floats) -> None:
    """Counts each row's cells, zeroes the rows of `tables` that will be used, and copies the limits."""
    for term in range(terms):
        for i in range(len(problem.parent)):
            own = np.uint64(problem.rows[term, i])
            rows.sizes[own] += 1
            rows.parent_sums[own] += problem.parent[i]
    for row in range(len(rows.penalty)):
        if rows.sizes[row] > 1 or row >= len(problem.noisy):
            for j in range(0, tables.shape[2], WIDTH):
                for table in range(6):
                    store(tables[table], row, j, splat(0.0))
    for r in range(len(problem.lower)):
        for j in range(0, tables.shape[2], WIDTH):
            store(limits[0], r, j, load(problem.lower, r, j))
            store(limits[1], r, j, load(problem.upper, r, j))


@loop
def _descend(
    layout: Layout,
    problem: NodeProblem,
    cells: CellTables,
    rows: RowTables,
    lower: Floats,
    upper: Floats,
    heavy: Ints,
    ones: Floats,
) -> int:
    """Sweeps until `cells.x` is certified. Returns the number of sweeps, or -1."""
    n, k, terms = len(problem.parent), problem.children, layout.measurements + layout.constraints
    measured, height, sizes = len(problem.noisy), len(rows.penalty), rows.sizes
    floor, first = 0.0 if layout.nonnegative else -np.inf, int(layout.passes[-1] > 0)
    for j in range(k):
        ones[j] = 1.0
    unit, stiffness = _set_up_cells(layout, problem, cells, sizes, first, upper)
    stiffness *= _VAST_STIFFNESS if layout.vast else 1.0
    _link(layout, problem, cells, rows)
    sweep(cells, rows, problem.parent, problem.is_root, floor, n, True, 0)  # With no pulls yet: a start.
    add_up(cells, rows, problem, first, terms)
    heavy = heavy[: _set_up_rows(layout, problem, rows, sizes, first, unit, heavy)]
    _enforce_broken(problem, rows, lower, upper, stiffness, sizes)
    _link(layout, problem, cells, rows)

    tolerance, slack = min(TOLERANCE, TOLERANCE_PER_VARIABLE * math.sqrt(n * k)), layout.slack
    if layout.vast:
        tolerance, slack = VAST_TOLERANCE_PER_VARIABLE * math.sqrt(n * k), _VAST_SLACK
    visits, trigger, off, stale, doublings = n, tolerance / 2, 0.0, True, 0
    for count in range(MAX_SWEEPS):
        # Multipliers can cycle if they keep missing the cells outside the working set.
        full = stale or count == _FULL_EVERY or count % (2 * _FULL_EVERY if count < _PATIENCE else 2) == 0
        moved = sweep(cells, rows, problem.parent, problem.is_root, floor, n if full else visits, full, count)
        missed, stale = 0.0, count == 0
        for row in range(measured, height):
            if rows.penalty[row] > 0:
                r = row - measured
                missed += update_constraint(rows, row, k, lower[r], upper[r], problem.is_root, ones)
        change = math.sqrt(moved + off) + missed
        if not change < np.inf:
            break
        settled = change < trigger
        if settled or count % (2 * _FULL_EVERY) == _FULL_EVERY:
            add_up(cells, rows, problem, first if settled else layout.measurements, terms)
            may_double = doublings < min(_EARLY_DOUBLINGS + count // _PATIENCE, _MOST_DOUBLINGS)
            if may_double and not settled and missed > _LAG * math.sqrt(moved):
                _double_penalties(problem, rows)
                _link(layout, problem, cells, rows)
                doublings += 1
            if _enforce_broken(problem, rows, lower, upper, stiffness, sizes):
                _link(layout, problem, cells, rows)
                trigger, settled, stale = tolerance / 2, False, True
        if settled:
            distance, moves = certify(cells, rows, problem, floor, lower, upper)
            if distance + moves <= tolerance and moves <= slack:
                return count + 1
            shortfall = min(tolerance / (distance + moves), slack / moves)
            trigger, stale = max(change * max(0.1, 0.8 * shortfall), _TINY), True
        off = update_heavy_rows(rows, heavy)
        if full and not stale:
            visits = choose_working_set(cells, rows, problem.is_root, floor, change / math.sqrt(n * k))
    return -1


@loop
def _set_up_cells(
    layout: Layout, problem: NodeProblem, cells: CellTables, sizes: Ints, first: int, upper: Floats
) -> tuple[float, float]:
    """Gathers each cell's own quadratic, and frees its variables.

    Returns two scales for the penalties: the least detailed weight, and the harmonic mean of the cells' d.
    """
    give = 0.0
    for i in range(len(cells.x)):
        cells.order[i] = i
        for term in range(first, layout.measurements):
            row = problem.rows[term, i]
            if sizes[row] == 1:
                for j in range(0, cells.x.shape[1], WIDTH):
                    weight = load(problem.weight, term, j)
                    store(cells.d, i, j, load(cells.d, i, j) + weight)
                    store(cells.c, i, j, load(cells.c, i, j) + weight * load(problem.noisy, row, j))
        for j in range(0, cells.x.shape[1], WIDTH):
            free = load(cells.d, i, j)
            for term in range(
                layout.measurements, layout.measurements + layout.constraints * layout.nonnegative
            ):
                limit = load(upper, problem.rows[term, i] - len(problem.noisy), j)
                free = if_above(limit, splat(0.0), free, splat(0.0))
            store(cells.step, i, j, free)
        for j in range(problem.children):
            give += 1 / cells.d[i, j]
    unit = np.inf
    for j in range(problem.children):
        unit = min(unit, problem.weight[-1, j])
    return float(unit), len(cells.x) * problem.children / give


@loop
def _set_up_rows(
    layout: Layout, problem: NodeProblem, rows: RowTables, sizes: Ints, first: int, unit: float, heavy: Ints
) -> int:
    """Starts the measurements' rows, and lists in `heavy` those with a multiplier. Returns their number."""
    count = 0
    for term in range(first, layout.measurements):
        lightest, heaviest, variances = np.inf, 0.0, 0.0
        for j in range(problem.children):
            weight = problem.weight[term, j]
            lightest, heaviest, variances = (
                min(lightest, weight),
                max(heaviest, weight),
                variances + 1 / weight,
            )
        # A multiplier settles soonest with a penalty near the geometric mean of the two weights.
        most = min(_HEAVY_PENALTY * unit, _MEAN_PENALTY * math.sqrt(heaviest * unit))
        for row in range(problem.row_starts[term], problem.row_starts[term + 1]):
            if sizes[row] == 1:
                continue
            penalty = rows.penalty[row] = min(lightest, most / math.sqrt(math.sqrt(sizes[row])))
            # Moving the targets so that they add up to the parent's sum changes no optimum, and saves the
            # multipliers from a long common drift.
            excess = -rows.parent_sums[row]
            for j in range(problem.children):
                excess += problem.noisy[row, j]
            excess = 0.0 if problem.is_root else excess / variances
            for j in range(problem.children):
                rows.variance[row, j] = 1 / problem.weight[term, j]
                rows.target[row, j] = problem.noisy[row, j] - excess * rows.variance[row, j]
                rows.base[row, j] = -penalty * rows.target[row, j]
                rows.pull[row, j] = rows.base[row, j] + penalty * rows.sums[row, j]
            if penalty < heaviest:
                heavy[count] = row
                count += 1
    return count


@loop
def _enforce_broken(
    problem: NodeProblem, rows: RowTables, lower: Floats, upper: Floats, stiffness: float, sizes: Ints
) -> bool:
    """Gives a penalty to each constraint's row that x breaks. Most never bind, and would only damp it."""
    any_new = False
    for row in range(len(problem.noisy), len(rows.penalty)):
        if rows.penalty[row] == 0 and residual(rows, problem, row, lower, upper) > _TINY:
            any_new, rows.penalty[row] = True, _CONSTRAINT_PENALTY * stiffness / math.sqrt(sizes[row])
            for j in range(problem.children):
                r = row - len(problem.noisy)
                rows.base[row, j] = -rows.penalty[row] * min(max(rows.sums[row, j], lower[r, j]), upper[r, j])
                rows.pull[row, j] = rows.base[row, j] + rows.penalty[row] * rows.sums[row, j]
    return any_new


@loop
def _double_penalties(problem: NodeProblem, rows: RowTables) -> None:
    """Stiffens the constraints, whose residuals lag behind the cells' moves. The multipliers stay."""
    for row in range(len(problem.noisy), len(rows.penalty)):
        penalty, rows.penalty[row] = rows.penalty[row], 2 * rows.penalty[row]
        for j in range(problem.children):
            rows.base[row, j] -= penalty * rows.target[row, j]
            rows.pull[row, j] = rows.base[row, j] + 2 * penalty * rows.sums[row, j]


@loop
def _link(layout: Layout, problem: NodeProblem, cells: CellTables, rows: RowTables) -> None:
    """Links each cell to its rows that have a penalty, and sets its steps."""
    zero, one = splat(0.0), splat(1.0)
    for i in range(len(cells.x)):
        count, inertia = 0, 0.0
        for term in range(layout.measurements + layout.constraints):
            row = problem.rows[term, i]
            if rows.penalty[row] > 0:
                cells.links[i, count] = row
                count, inertia = count + 1, inertia + rows.penalty[row]
        cells.link_count[i], cells.inertia[i] = count, inertia
        for j in range(0, cells.x.shape[1], WIDTH):
            step = one / (load(cells.d, i, j) + splat(inertia))
            store(cells.step, i, j, if_above(load(cells.step, i, j), zero, step, zero))
