"""The inner loops of step B: a sweep over the cells, and the updates of the rows' multipliers.

Cell i of child j has its own quadratic, d x^2 / 2 - c x, which holds the detailed measurement and every
margin row with no other cell. Each other row r pulls on its cells with a gradient `pull[r, j]`, which
changes by `penalty[r, j]` for each person added to the row. With the other cells fixed, the best split of
cell i is then

    x_j = step_j * max(0, q_j - threshold),   q_j = c_j + inertia * x_j - (sum of its rows' pulls),

where inertia is the sum of its rows' penalties, step = 1 / (d + inertia), and the threshold makes the
children add up to the parent.

A *light* row's penalty is its weight w, and its pull the true gradient w (sum - noisy). That would freeze the
cells of a *heavy* row, and a constraint has no finite weight, so these get a small penalty and a multiplier
that is updated after each sweep: the augmented Lagrangian method, one sweep to an update.
"""

import math
from typing import NamedTuple

import numpy as np

from dpvar.arrays import Floats, Indices, Ints
from dpvar.kernels.draws import below, branch
from dpvar.kernels.jit import loop
from dpvar.kernels.lanes import WIDTH, count_above, if_above, load, splat, store, total
from dpvar.kernels.limits import shift_to_sum
from dpvar.kernels.problem import NodeProblem


class CellTables(NamedTuple):
    """Tables have shape (cells, columns). A variable that is fixed at zero has a step of zero."""

    x: Floats
    d: Floats
    c: Floats
    step: Floats
    inertia: Floats
    threshold: Floats
    """By cell."""
    links: Indices
    """The rows that pull on each cell, of shape (cells, terms); `link_count` says how many."""
    link_count: Ints
    shared: Ints
    """How many of those, which come first, are measurements' rows."""
    groups: Indices
    """The first column of each group of lanes that partial sweeps visit; `group_count` says how many."""
    group_count: Ints
    order: Ints
    """The cells, those that partial sweeps visit first."""
    q: Floats
    """Scratch space, of shape (3, columns)."""
    changed: Ints
    """Scratch space, with an entry for each group or term."""


class RowTables(NamedTuple):
    """Tables have shape (rows, columns), the constraints' rows after the measurements'.

    Most measurements' rows have only one cell. Nothing is ever written or read in those rows of a table.
    """

    pull: Floats
    penalty: Floats
    """It has a row more for each measurement, with its weights, which its light rows share."""
    stiffness: Ints
    """Each row's row of `penalty`, or -1 if it pulls on no cell."""
    base: Floats
    """Of a heavy row or a constraint, `pull - penalty * sum`: the part that a sweep does not change."""
    sums: Floats
    """Each row's sum of x, as of the last call of `add_up`."""
    parent_sums: Floats
    sizes: Ints
    """How many cells each row has."""
    terms: Ints
    target: Floats
    """A heavy row's noisy answer, or the nearest sum that a constraint allows."""
    multiplier: Floats
    """A constraint's multiplier, or a measurement's gradient as `certify` chose it."""
    variance: Floats
    """Of shape (measurements, columns)."""


@loop
def sweep(
    cells: CellTables,
    rows: RowTables,
    problem: NodeProblem,
    floor: float,
    visits: int,
    full: bool,
    reach: float,
) -> tuple[float, int]:
    """Splits the first `visits` cells of `order` anew. Returns the sum of squared moves, and the next visits.

    A full sweep visits every group of lanes, and any other only the cells' listed groups. With a finite
    `reach`, only those stay listed that have a child who is positive or within `reach` of it. A cell with one
    such child has nothing to trade, and waits for the next full sweep.
    """
    x, step, q, pull, links, groups = cells.x, cells.step, cells.q, rows.pull, cells.links, cells.groups
    zero, least, moved, kept, is_root = splat(0.0), splat(floor), splat(0.0), 0, problem.is_root
    for visit in range(visits):
        i = np.uint64(cells.order[visit])
        if full:
            cells.group_count[i] = groups.shape[1]
            for g in range(groups.shape[1]):
                groups[i, g] = g * WIDTH
        count, link_count, threshold = cells.group_count[i], cells.link_count[i], cells.threshold[i]
        weighted, steps, level = zero, zero, splat(threshold)
        for g in range(count):
            j = groups[i, g]
            value = load(cells.c, i, j) + load(cells.inertia, i, j) * load(x, i, j)
            for link in range(link_count):
                value = value - load(pull, links[i, link], j)
            store(q, 0, j, value)
            active = if_above(value - level, least, load(step, i, j), zero)
            weighted, steps = weighted + active * value, steps + active
        slope = total(steps)
        if slope == 0 and not is_root:  # Nothing is above the old threshold, so start from everything.
            for g in range(count):
                weighted = weighted + load(step, i, groups[i, g]) * load(q, 0, groups[i, g])
                steps = steps + load(step, i, groups[i, g])
            slope = total(steps)
        # Newton's method on a convex, piecewise linear sum: done when the positive set stops changing.
        changed = 0
        for _ in range(count * WIDTH + 2):
            threshold = 0.0 if is_root else (total(weighted) - problem.parent[i]) / slope
            weighted, steps, level, changed = zero, zero, splat(threshold), 0
            for g in range(count):
                j = groups[i, g]
                value = load(q, 0, j)
                active = if_above(value - level, least, load(step, i, j), zero)
                weighted, steps = weighted + active * value, steps + active
                split = active * (value - level)
                change = split - load(x, i, j)
                store(q, 1, j, split)
                cells.changed[np.uint64(changed)] = j
                changed += count_above(change * change, zero) > 0
            if is_root or total(steps) == slope or total(steps) == 0:
                break
            slope = total(steps)
        for g in range(changed):
            j = cells.changed[g]
            change = load(q, 1, j) - load(x, i, j)
            store(x, i, j, load(q, 1, j))
            moved = moved + change * change
            for link in range(link_count):
                row = links[i, link]
                store(pull, row, j, load(pull, row, j) + load(rows.penalty, rows.stiffness[row], j) * change)
        cells.threshold[i], movable = threshold, WIDTH
        if reach < np.inf:
            listed, movable, near = np.uint64(0), 0, splat(floor - reach)
            for g in range(count):
                j = groups[i, g]
                free = load(step, i, j)
                own = count_above(if_above(free, zero, free * (load(q, 0, j) - level), near), near)
                groups[i, listed] = j
                listed, movable = listed + np.uint64(own > 0), movable + own
            cells.group_count[i] = listed
        if movable > (0 if is_root else 1):
            cells.order[visit], cells.order[kept], kept = cells.order[kept], cells.order[visit], kept + 1
    return float(total(moved)), kept


@loop
def shuffle(order: Ints, seed: int) -> None:
    key = branch(np.uint64(0), seed)
    for visit in range(len(order) - 1):
        other = np.uint64(visit + below(branch(key, visit), len(order) - visit))
        order[visit], order[other] = order[other], order[visit]


@loop
def update_heavy_rows(rows: RowTables, heavy: Ints, is_root: bool) -> float:
    """Moves each pull towards the true gradient, w (sum - target). Returns the rows' gap.

    The sums add up to the targets' total, so the true gradients' mean, weighted by variance, is 0. What the
    pulls have in common moves no cell, and would otherwise fade only slowly.
    """
    gap = zero = splat(0.0)
    for row in heavy:
        term, pulled, variances = rows.terms[row], zero, zero
        for j in range(0, rows.pull.shape[1], WIDTH):
            variance = load(rows.variance, term, j)
            pulled, variances = pulled + load(rows.pull, row, j) * variance, variances + variance
        common = splat(0.0 if is_root else total(pulled) / total(variances))
        for j in range(0, rows.pull.shape[1], WIDTH):
            pull, penalty, variance = (
                load(rows.pull, row, j),
                load(rows.penalty, row, j),
                load(rows.variance, term, j),
            )
            added = (pull - load(rows.base, row, j)) / penalty
            pull = pull - if_above(variance, zero, common, zero)
            off = added - load(rows.target, row, j) - pull * variance
            pull, gap = pull + penalty * off, gap + off * off
            store(rows.base, row, j, pull - penalty * added)
            store(rows.pull, row, j, pull)
    return float(total(gap))


@loop
def update_constraints(
    rows: RowTables, problem: NodeProblem, lower: Floats, upper: Floats, give: Floats
) -> tuple[float, float]:
    """One ADMM step of each row that pulls. Returns the residuals' sum and length. `give` is scratch space.

    The allowed sums are also made to add up to the parent's. That is implied, but without it the siblings'
    multipliers would have to drift together at the pace of a residual.
    """
    k, residuals, squares = problem.children, 0.0, 0.0
    for r in range(len(lower)):
        row = r + len(problem.noisy)
        if rows.stiffness[row] < 0:
            continue
        penalty, pull, base = rows.penalty[row], rows.pull[row], rows.base[row]
        target, multiplier, shift = rows.target[row], rows.multiplier[row], 0.0
        for j in range(k):
            give[j] = 1 / penalty[j]
            target[j] = (pull[j] - base[j] + multiplier[j]) * give[j]
        if not problem.is_root:
            shift = shift_to_sum(target[:k], give, lower[r], upper[r], rows.parent_sums[row])
        for j in range(k):
            pulled, wanted = pull[j] - base[j], target[j] - shift * give[j]
            target[j] = min(max(wanted, lower[r, j]), upper[r, j])
            multiplier[j] = penalty[j] * (wanted - target[j])
            base[j] = multiplier[j] - penalty[j] * target[j]
            pull[j] = base[j] + pulled
            residual = pulled * give[j] - target[j]
            residuals, squares = residuals + abs(residual), squares + residual * residual
    return residuals, math.sqrt(squares)
