"""Step B in compiled code: block coordinate descent with multipliers, certified or else given up.

`descent` has the derivation, `certificate` the proof of accuracy, and `solvers.highs_fit` the same problem
written out plainly.
"""

import math

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.certificate import add_up, certify
from dpvar.kernels.descent import (
    CellTables,
    RowTables,
    shuffle,
    sweep,
    update_constraints,
    update_heavy_rows,
)
from dpvar.kernels.jit import compiled, loop
from dpvar.kernels.lanes import WIDTH
from dpvar.kernels.limits import hold_totals
from dpvar.kernels.penalties import (
    adapt,
    count_rows,
    coupling,
    enforce_broken,
    has_limits,
    set_steps,
    set_up_cells,
    set_up_rows,
)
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
_FIRMNESS = 2.0
_VAST_FIRMNESS = 4.3
_LAG = 2.0
_EARLY_DOUBLINGS = 4
_MOST_DOUBLINGS = 12
_REVIEW_EVERY = 8
_FIRST_REVIEW = 3
_FAST = 3.0
_REACH = 3.0
_PATIENCE = 300
_TINY = 1e-12


@compiled
def least_squares(layout: Layout, problem: NodeProblem) -> tuple[Floats, int]:
    """The answer, of shape (cells, columns), and the sweeps that it took, or -1 if it is not certified."""
    n, columns = len(problem.parent), problem.weight.shape[1]
    terms = layout.measurements + layout.constraints
    height, limited = problem.row_starts[terms], len(problem.lower)
    x, by_cell, by_row = np.zeros((n, columns)), np.empty((4, n, columns)), np.empty((5, height, columns))
    numbers, counts = np.zeros((2, max(n, height))), np.zeros((9, max(n, height, columns)), np.int64)
    links, groups = np.empty((n, terms), np.uint32), np.empty((n, columns // WIDTH), np.uint32)
    scratch, limits = np.empty((3, columns)), np.empty((2, limited, columns))
    cells = CellTables(
        x,
        by_cell[0],
        by_cell[1],
        by_cell[2],
        by_cell[3],
        numbers[0],
        links,
        counts[0],
        counts[1],
        groups,
        counts[2],
        counts[3][:n],
        scratch,
        counts[4],
    )
    rows = RowTables(
        by_row[0],
        np.empty((height + layout.measurements, columns)),
        counts[5],
        by_row[1],
        by_row[2],
        numbers[1],
        counts[6],
        counts[7],
        by_row[3],
        by_row[4],
        np.empty((layout.measurements, columns)),
    )
    count_rows(layout, problem, rows, limits[0], limits[1])
    if layout.passes[-1] > 0:
        hold_totals(layout, problem, rows.parent_sums, limits[0], limits[1])
    return x, _descend(layout, problem, cells, rows, limits[0], limits[1], counts[8])


@loop
def _descend(
    layout: Layout,
    problem: NodeProblem,
    cells: CellTables,
    rows: RowTables,
    lower: Floats,
    upper: Floats,
    heavy: Ints,
) -> int:
    """Sweeps until `cells.x` is certified. Returns the number of sweeps, or -1."""
    n, k = len(problem.parent), problem.children
    floor, first = 0.0 if layout.nonnegative else -np.inf, int(layout.passes[-1] > 0)
    tolerance, slack = min(TOLERANCE, TOLERANCE_PER_VARIABLE * math.sqrt(n * k)), layout.slack
    firmness, early_doublings = _FIRMNESS, _EARLY_DOUBLINGS
    if layout.vast:
        tolerance, slack = VAST_TOLERANCE_PER_VARIABLE * math.sqrt(n * k), _VAST_SLACK
        firmness, early_doublings = _VAST_FIRMNESS * math.sqrt(math.sqrt(coupling(problem))), 0

    set_up_cells(layout, problem, cells, rows, first, upper)
    sweep(cells, rows, problem, floor, n, True, np.inf)  # With no pulls yet: a start.
    add_up(cells, rows, problem, True)
    heavy = heavy[: set_up_rows(layout, problem, rows, first, heavy)]
    has_multipliers = enforce_broken(problem, rows, lower, upper) or len(heavy) > 0
    if has_multipliers:
        adapt(problem, cells, rows, floor, firmness, True)
    set_steps(problem, cells, rows, first)

    visits, trigger, off, before, stale, doublings = n, tolerance / 2, 0.0, 0.0, True, 0
    moved, lag = np.inf, 0.0
    for count in range(MAX_SWEEPS):
        # Multipliers can cycle if they keep missing the cells outside the working set, or in a fixed order.
        full = stale or count == _REVIEW_EVERY or count % (2 * _REVIEW_EVERY if count < _PATIENCE else 2) == 0
        visits, reach = n if full else visits, np.inf
        if has_multipliers or count > _FIRST_REVIEW:
            shuffle(cells.order[:visits], count)
            if full or (count % 2 and count < _REVIEW_EVERY):
                reach = _REACH * math.sqrt((moved + off + lag * lag) / (n * k))
        moved, visits = sweep(cells, rows, problem, floor, visits, full, reach)
        missed, lag = update_constraints(rows, problem, lower, upper, cells.q[2])
        change = math.sqrt(moved + off) + missed
        if not change < np.inf:
            break
        # Where the changes shrink fast, less is left to go than the last of them.
        is_fast = _FAST * change < before
        settled = (_FAST * change * change / before if is_fast else change) < trigger
        stale, before = False, change
        is_due = has_multipliers and count in (_FIRST_REVIEW, _REVIEW_EVERY, 3 * _REVIEW_EVERY)
        if settled or (count > 0 and count % _REVIEW_EVERY == 0 and has_limits(problem, lower, upper)):
            add_up(cells, rows, problem, settled)
            may_double = doublings < min(early_doublings + count // _PATIENCE, _MOST_DOUBLINGS)
            if may_double and not settled and lag > _LAG * math.sqrt(moved):
                firmness, doublings, is_due = 2 * firmness, doublings + 1, True
            if enforce_broken(problem, rows, lower, upper):
                trigger, settled, stale, is_due, has_multipliers = tolerance / 2, False, True, True, True
        if settled:
            distance, moves = certify(cells, rows, problem, floor, lower, upper)
            if distance + moves <= tolerance and moves <= slack:
                return count + 1
            shortfall = min(tolerance / (distance + moves), slack / moves)
            trigger, stale = max(min(change, trigger) * max(0.1, 0.8 * shortfall), _TINY), True
        if is_due:
            adapt(problem, cells, rows, floor, firmness, False)
            set_steps(problem, cells, rows, first)
        off = update_heavy_rows(rows, heavy, problem.is_root)
    return -1
