"""The inner loops of step B: a sweep over the cells, and the updates of the rows' multipliers.

Cell i of child j has its own quadratic, d x^2 / 2 - c x, which holds the detailed measurement and every
margin row with no other cell. Each other row r pulls on its cells with a gradient `pull[r, j]`, which
changes by `penalty[r]` for each person added to the row. With the other cells fixed, the best split of
cell i is then

    x_j = step_j * max(0, q_j - threshold),   q_j = c_j + inertia * x_j - (sum of its rows' pulls),

where inertia is the sum of its rows' penalties, step = 1 / (d + inertia), and the threshold makes the
children add up to the parent.

If a row's penalty is its weight w, its pull is the true gradient w (sum - noisy). A heavy row would then
freeze its cells, and a constraint has no finite weight, so these get a small penalty and a multiplier that
is updated after each sweep: the augmented Lagrangian method, one sweep to an update.
"""

from typing import NamedTuple

import numpy as np

from dpvar.arrays import Floats, Indices, Ints
from dpvar.kernels.draws import below, branch
from dpvar.kernels.jit import loop
from dpvar.kernels.lanes import WIDTH, count_above, if_above, load, splat, store, total
from dpvar.kernels.limits import shift_to_sum


class CellTables(NamedTuple):
    """Tables have shape (cells, columns). A variable that is fixed at zero has a step of zero."""

    x: Floats
    d: Floats
    c: Floats
    step: Floats
    inertia: Floats
    threshold: Floats
    links: Indices
    """The rows that pull on each cell, of shape (cells, terms); `link_count` says how many."""
    link_count: Ints
    groups: Indices
    """The first column of each group of lanes that partial sweeps visit; `group_count` says how many."""
    group_count: Ints
    order: Ints
    """The cells, those that partial sweeps visit first."""
    q: Floats
    """Scratch space, of shape (2 or more, columns)."""
    changed: Ints
    """Scratch space, with an entry for each group."""


class RowTables(NamedTuple):
    """Tables have shape (rows, columns), the constraints' rows after the measurements'.

    Most measurements' rows have only one cell. Nothing is ever written or read in those rows of a table.
    """

    pull: Floats
    base: Floats
    """`pull - penalty * sum`: the part of the pull that a sweep does not change."""
    penalty: Floats
    """0 for a row that pulls on no cell."""
    sums: Floats
    """Each row's sum of x, as of the last call of `add_up`."""
    parent_sums: Floats
    sizes: Ints
    """How many cells each row has."""
    target: Floats
    """A measurement's noisy answer, or the nearest sum that a constraint allows."""
    variance: Floats
    """A measurement's, by child."""
    multiplier: Floats
    """A constraint's multiplier, or a measurement's gradient as `certify` chose it."""


@loop
def sweep(
    cells: CellTables,
    rows: RowTables,
    parent: Floats,
    is_root: bool,
    floor: float,
    visits: int,
    full: bool,
    seed: int,
) -> float:
    """Splits the first `visits` cells of `order` anew, in random order. Returns the sum of squared moves.

    A full sweep visits every group of lanes, and any other only the cells' listed groups.
    """
    x, c, step, q, pull, links, groups = (
        cells.x,
        cells.c,
        cells.step,
        cells.q,
        rows.pull,
        cells.links,
        cells.groups,
    )
    zero, least, moved = splat(0.0), splat(floor), splat(0.0)
    order, key = cells.order, branch(np.uint64(0), seed)
    for visit in range(visits - 1):
        other = visit + below(branch(key, visit), visits - visit)
        order[visit], order[other] = order[other], order[visit]
    for visit in range(visits):
        i = np.uint64(order[visit])
        if full:
            cells.group_count[i] = groups.shape[1]
            for g in range(groups.shape[1]):
                groups[i, g] = g * WIDTH
        count, link_count = cells.group_count[i], cells.link_count[i]
        inertia, threshold = splat(cells.inertia[i]), cells.threshold[i]
        weighted, steps, level = zero, zero, splat(threshold)
        for g in range(count):
            j = groups[i, g]
            value = load(c, i, j) + inertia * load(x, i, j)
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
            threshold = 0.0 if is_root else (total(weighted) - parent[i]) / slope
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
                store(pull, row, j, load(pull, row, j) + splat(rows.penalty[row]) * change)
        cells.threshold[i] = threshold
    return float(total(moved))


@loop
def choose_working_set(cells: CellTables, rows: RowTables, is_root: bool, floor: float, reach: float) -> int:
    """Lists the groups with a child that is positive or within `reach` of it. Returns the cells to visit.

    A cell with only one such child has nothing to trade, and waits for the next full sweep.
    """
    visits, zero, least = 0, splat(0.0), splat(floor - reach)
    for place in range(len(cells.order)):
        i = cells.order[place]
        inertia, level, kept, movable = splat(cells.inertia[i]), splat(cells.threshold[i]), 0, 0
        for j in range(0, cells.x.shape[1], WIDTH):
            x, step = load(cells.x, i, j), load(cells.step, i, j)
            value = load(cells.c, i, j) + inertia * x - level
            for link in range(cells.link_count[i]):
                value = value - load(rows.pull, cells.links[i, link], j)
            near = count_above(if_above(step, zero, if_above(x, zero, x, step * value), least), least)
            cells.groups[i, kept] = j
            kept += near > 0
            movable += near
        cells.group_count[i] = kept
        if movable > (0 if is_root else 1):
            cells.order[place], cells.order[visits] = cells.order[visits], i
            visits += 1
    return visits


@loop
def update_heavy_rows(rows: RowTables, heavy: Ints) -> float:
    """Takes each pull as the multiplier, whose best sum is target + pull / w. Returns the rows' gap."""
    gap = splat(0.0)
    for row in heavy:
        penalty = splat(rows.penalty[row])
        for j in range(0, rows.pull.shape[1], WIDTH):
            pull = load(rows.pull, row, j)
            base = pull - penalty * (load(rows.target, row, j) + pull * load(rows.variance, row, j))
            change = base - load(rows.base, row, j)
            store(rows.base, row, j, base)
            store(rows.pull, row, j, pull + change)
            gap = gap + change * change / (penalty * penalty)
    return float(total(gap))


@loop
def update_constraint(
    rows: RowTables, row: int, children: int, lower: Floats, upper: Floats, is_root: bool, ones: Floats
) -> float:
    """One ADMM step of a constraint's row. Returns the sum of its residuals.

    The allowed sums are also made to add up to the parent's. That is implied, but without it the siblings'
    multipliers would have to drift together at the pace of a residual.
    """
    penalty, pull, base = rows.penalty[row], rows.pull[row], rows.base[row]
    target, multiplier = rows.target[row], rows.multiplier[row]
    for j in range(children):
        target[j] = (pull[j] - base[j] + multiplier[j]) / penalty
    shift = 0.0 if is_root else shift_to_sum(target[:children], ones, lower, upper, rows.parent_sums[row])
    residuals = 0.0
    for j in range(children):
        pulled, wanted = pull[j] - base[j], target[j] - shift
        target[j] = min(max(wanted, lower[j]), upper[j])
        multiplier[j] = penalty * (wanted - target[j])
        base[j] = multiplier[j] - penalty * target[j]
        pull[j] = base[j] + pulled
        residuals += abs(pulled / penalty - target[j])
    return residuals
