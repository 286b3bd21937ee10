"""Controlled rounding as a flow.

Units run from a source down each child's tree of margin rows to its cells, and from there, at most one from
each child, to a node for each of the parent's cells.

Most rows of a sparse table need no node. A row that wants nothing and has no limit costs the same for each
unit, so its cells hang from the row above and bear that cost. A row that may take nothing has no arcs,
and nor has a cell that has nothing to share out. A row with the same cells as the one above shares its arc,
and a row of one cell shares that cell's.
"""

from typing import NamedTuple

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.kernels.flow import Network
from dpvar.kernels.jit import loop, step
from dpvar.kernels.problem import GRID, Layout, NodeProblem

_CLOSED = -1
_MOST = 2**31 - 1


class _Rows(NamedTuple):
    """Tables have shape (the rows that follow the measurements', children)."""

    above: Ints
    """By row: the coarser row that holds it, or -1."""
    sizes: Ints
    """By row: how many cells it has."""
    whole: Floats
    wanted: Floats
    """What the row's cells would be rounded up by, if nothing else mattered."""
    is_keen: Bools
    """Whether a cell or a row within it would be rounded up."""
    has_arc: Bools
    node: Ints
    """The node that the row's units come from, or `_CLOSED`."""
    toll: Ints
    """The cost of a unit on its way from that node."""


@step
def rounding_network(
    layout: Layout, problem: NodeProblem, x: Floats, floors: Floats, ups: Ints, up: Ints, cost: Ints
) -> Network:
    """Node 0 is the source, and node 1 + i the parent's cell i.

    `up` is each variable's own best choice. `cost` is what the 2019 rounder charges for the other, and is
    replaced by the variable's arc, or -1.
    """
    n, k = len(x), problem.children
    height = problem.row_starts[-1] - len(problem.noisy)
    lists, sums = np.zeros((2, height), np.int64), np.zeros((2, height, k))
    marks, numbers = np.zeros((2, height, k), np.bool_), np.empty((2, height, k), np.int64)
    rows = _Rows(lists[0], lists[1], sums[0], sums[1], marks[0], marks[1], numbers[0], numbers[1])
    room, slopes = (n + height) * k + 1, np.zeros(layout.rounding_costs.shape[1], np.int64)
    ends, units = np.empty((2, room), np.uint32), np.empty((4, room), np.int32)
    prices, excess = np.empty(room, np.int64), np.zeros(1 + n + height * k, np.int64)
    arcs = Network(ends[0], ends[1], units[0], units[1], units[2], prices, units[3], excess)
    _weigh_passes(layout.rounding_costs, n, slopes)
    _add_up(layout, problem, x, floors, up, rows)
    for i in range(n * (len(layout.rounding_costs) > 0)):
        for j in range(k):
            cost[i, j] = slopes[-1]
    row_arcs = _link_rows(layout, problem, rows, slopes, arcs)
    count = _link_cells(layout, problem, rows, ups, up, cost, arcs, row_arcs)
    return Network(
        ends[0], ends[1], units[0], units[1], units[2], prices, units[3][:count], excess[: 1 + n + row_arcs]
    )


@loop
def _weigh_passes(costs: Ints, cells: int, slopes: Ints) -> None:
    """An earlier pass outweighs all that a later one could gain around any cycle."""
    for rounding_pass in range(len(costs)):
        most_gained = 0
        for term in range(len(slopes)):
            most_gained += 2 * (cells + 1) * costs[rounding_pass, term]
        for term in range(len(slopes)):
            slopes[term] = slopes[term] * (most_gained + 1) + costs[rounding_pass, term]


@loop
def _add_up(layout: Layout, problem: NodeProblem, x: Floats, floors: Floats, up: Ints, rows: _Rows) -> None:
    k, measured, by_margins = problem.children, len(problem.noisy), len(layout.rounding_costs) > 0
    for i in range(len(x)):
        above = -1
        for term in layout.chain:
            r = problem.rows[term, i] - measured
            rows.sizes[r] += 1
            rows.above[r], above = above, r
        own = np.uint64(above)
        for j in range(k):
            rows.whole[own, j] += floors[i, j]
            rows.wanted[own, j] += x[i, j] - floors[i, j] if by_margins else up[i, j]
            rows.is_keen[own, j] |= up[i, j] > 0
    for place in range(len(layout.chain) - 1, 0, -1):
        term = layout.chain[place]
        for r in range(problem.row_starts[term] - measured, problem.row_starts[term + 1] - measured):
            fine, coarse = np.uint64(r), np.uint64(rows.above[r])
            for j in range(k):
                rows.whole[coarse, j] += rows.whole[fine, j]
                rows.wanted[coarse, j] += rows.wanted[fine, j]
                rows.is_keen[coarse, j] |= rows.is_keen[fine, j] | (rows.wanted[fine, j] > 0.5)


@loop
def _link_rows(layout: Layout, problem: NodeProblem, rows: _Rows, slopes: Ints, arcs: Network) -> int:
    """Gives a node and an arc to each row that needs them, and returns how many do."""
    n, measured, count = len(problem.parent), len(problem.noisy), 0
    for term in layout.chain:
        limited, slope = term < layout.measurements + layout.constraints, slopes[term]
        for row in range(problem.row_starts[term] - measured, problem.row_starts[term + 1] - measured):
            r, above = np.uint64(row), np.uint64(max(rows.above[row], 0))
            is_top, is_lone = rows.above[r] < 0, rows.sizes[r] == 1 and len(layout.rounding_costs) > 0
            if is_lone and not (limited or is_top):
                for j in range(problem.children):
                    rows.node[r, j], rows.toll[r, j] = rows.node[above, j], rows.toll[above, j] + slope
                continue
            is_twin = not is_top and rows.sizes[r] == rows.sizes[above]
            for j in range(problem.children):
                node, toll = (0, 0) if is_top else (rows.node[above, j], rows.toll[above, j])
                least, most, has_arc = 0, n, False
                if limited:
                    least = int(max(0.0, np.ceil(problem.lower[r, j]) - rows.whole[r, j]))
                    most = int(min(1.0 * n, np.floor(problem.upper[r, j]) - rows.whole[r, j]))
                target = int(np.rint(np.rint(rows.wanted[r, j] * GRID) / GRID))
                if is_twin and rows.has_arc[above, j]:
                    arc, has_arc = node - 1 - n, True
                    least, most = max(least, arcs.least[arc]), min(most, arcs.most[arc])
                    _set(arcs, arc, arcs.tail[arc], node, least, most, target, arcs.slope[arc] + slope)
                elif least == 0 and (most == 0 or (node == _CLOSED and most > 0)):
                    node = _CLOSED
                elif least == 0 and most == n and (slope == 0 or (target == 0 and not rows.is_keen[r, j])):
                    toll += slope
                else:
                    most = min(most, 0) if node == _CLOSED else most
                    _set(arcs, count, max(node, 0), 1 + n + count, least, most, target, slope + toll)
                    node, toll, count, has_arc = 1 + n + count, 0, count + 1, True
                rows.node[r, j], rows.toll[r, j], rows.has_arc[r, j] = node, toll, has_arc
    return count


@loop
def _link_cells(
    layout: Layout,
    problem: NodeProblem,
    rows: _Rows,
    ups: Ints,
    up: Ints,
    cost: Ints,
    arcs: Network,
    count: int,
) -> int:
    """Adds the variables' arcs to the first `count`, and replaces each `cost` by its arc or -1."""
    for i in range(len(ups)):
        r = np.uint64(problem.rows[layout.chain[-1], i] - len(problem.noisy))
        arcs.excess[0] += ups[i]
        arcs.excess[1 + i] = -ups[i]
        head, is_shared = 0 if problem.is_root else 1 + i, ups[i] > 0 or problem.is_root
        for j in range(problem.children):
            is_open = is_shared & (rows.node[r, j] != _CLOSED)
            _set(arcs, count, rows.node[r, j], head, 0, 1, up[i, j], rows.toll[r, j] + cost[i, j])
            cost[i, j], count = count if is_open else -1, count + is_open
    return count


@loop
def _set(
    arcs: Network, number: int, tail: int, head: int, least: int, most: int, target: int, slope: int
) -> None:
    arc = np.uint64(number)
    arcs.tail[arc], arcs.head[arc], arcs.slope[arc] = tail, head, slope
    arcs.least[arc], arcs.most[arc], arcs.target[arc] = min(least, _MOST), max(most, -1), target
    arcs.flow[arc] = min(max(target, least), most)
