"""Controlled rounding as a flow.

Units run from a source down each child's tree of margin rows to its cells, and from there, at most one from
each child, to a node for each of the parent's cells.

Most rows of a sparse table need no node. A row that wants nothing and has no limit costs the same for each
unit, so its cells hang from the row above and bear that cost. A row that may take nothing has no arcs,
and nor has a cell that has nothing to share out.
"""

from typing import NamedTuple

import numpy as np

from dpvar.arrays import Bools, Floats, Indices, Ints
from dpvar.kernels.flow import Network
from dpvar.kernels.jit import loop, step
from dpvar.kernels.problem import GRID, Layout, NodeProblem

_CLOSED = -1


class _Rows(NamedTuple):
    """Tables have shape (the rows that follow the measurements', children)."""

    above: Ints
    """By row: the coarser row that holds it, or -1."""
    whole: Floats
    wanted: Floats
    """What the row's cells would be rounded up by, if nothing else mattered."""
    is_keen: Bools
    """Whether a cell or a row within it would be rounded up."""
    node: Ints
    """The node that the row's units come from, or `_CLOSED`."""
    toll: Ints
    """The cost of a unit on its way from that node."""


@step
def rounding_network(
    layout: Layout, problem: NodeProblem, x: Floats, floors: Floats, ups: Ints, up: Ints, cost: Ints
) -> tuple[Network, Ints]:
    """The network, and each variable's arc or -1. Node 0 is the source, and node 1 + i the parent's cell i.

    `up` is each variable's own best choice, and `cost` what the 2019 rounder charges for the other.
    """
    n, k, measured = len(x), problem.children, len(problem.noisy)
    height, by_margins = problem.row_starts[-1] - measured, len(layout.rounding_costs) > 0
    rows = _Rows(
        np.empty(height, np.int64),
        np.zeros((height, k)),
        np.zeros((height, k)),
        np.zeros((height, k), np.bool_),
        np.empty((height, k), np.int64),
        np.empty((height, k), np.int64),
    )
    room, arcs = (n + height) * k, np.empty((n, k), np.int64)
    ends, numbers = np.empty((2, room), np.uint32), np.empty((5, room), np.int64)
    excess, slopes = (
        np.zeros(1 + n + height * k, np.int64),
        np.zeros(layout.rounding_costs.shape[1], np.int64),
    )
    _weigh_passes(layout.rounding_costs, n, slopes)
    _add_up(layout, problem, x, floors, up, rows)
    count = row_arcs = _link_rows(layout, problem, rows, slopes, ends, numbers)
    for i in range(n):
        r = problem.rows[layout.chain[-1], i] - measured
        excess[0] += ups[i]
        excess[1 + i] = -ups[i]
        for j in range(k):
            arcs[i, j] = -1
            if rows.node[r, j] != _CLOSED and (ups[i] > 0 or problem.is_root):
                slope = rows.toll[r, j] + (slopes[-1] if by_margins else cost[i, j])
                head = 0 if problem.is_root else 1 + i
                _set(ends, numbers, count, rows.node[r, j], head, 0, 1, up[i, j], slope)
                arcs[i, j], count = count, count + 1
    least, most, target = numbers[0][:count], numbers[1][:count], numbers[2][:count]
    prices, flow, nodes = numbers[3][:count], numbers[4][:count], 1 + n + row_arcs
    return Network(ends[0][:count], ends[1][:count], least, most, target, prices, flow, excess[:nodes]), arcs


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
            rows.above[r], above = above, r
        for j in range(k):
            rows.whole[above, j] += floors[i, j]
            rows.wanted[above, j] += x[i, j] - floors[i, j] if by_margins else up[i, j]
            rows.is_keen[above, j] |= up[i, j] > 0
    for place in range(len(layout.chain) - 1, 0, -1):
        term = layout.chain[place]
        for r in range(problem.row_starts[term] - measured, problem.row_starts[term + 1] - measured):
            above = rows.above[r]
            for j in range(k):
                rows.whole[above, j] += rows.whole[r, j]
                rows.wanted[above, j] += rows.wanted[r, j]
                rows.is_keen[above, j] |= rows.is_keen[r, j] | (rows.wanted[r, j] > 0.5)


@loop
def _link_rows(
    layout: Layout, problem: NodeProblem, rows: _Rows, slopes: Ints, ends: Indices, numbers: Ints
) -> int:
    """Gives a node and an arc to each row that needs them, and returns how many do."""
    n, measured, count = len(problem.parent), len(problem.noisy), 0
    for term in layout.chain:
        limited, slope = term < layout.measurements + layout.constraints, slopes[term]
        for r in range(problem.row_starts[term] - measured, problem.row_starts[term + 1] - measured):
            above = rows.above[r]
            for j in range(problem.children):
                node, toll = (0, 0) if above < 0 else (rows.node[above, j], rows.toll[above, j])
                least, most = 0, n
                if limited:
                    least = int(max(0.0, np.ceil(problem.lower[r, j]) - rows.whole[r, j]))
                    most = int(min(1.0 * n, np.floor(problem.upper[r, j]) - rows.whole[r, j]))
                target = int(np.rint(np.rint(rows.wanted[r, j] * GRID) / GRID))
                if least == 0 and (most == 0 or (node == _CLOSED and most > 0)):
                    node = _CLOSED
                elif least == 0 and most == n and (slope == 0 or (target == 0 and not rows.is_keen[r, j])):
                    toll += slope
                else:
                    most = min(most, 0) if node == _CLOSED else most
                    _set(ends, numbers, count, max(node, 0), 1 + n + count, least, most, target, slope + toll)
                    node, toll, count = 1 + n + count, 0, count + 1
                rows.node[r, j], rows.toll[r, j] = node, toll
    return count


@loop
def _set(
    ends: Indices,
    numbers: Ints,
    arc: int,
    tail: int,
    head: int,
    least: int,
    most: int,
    target: int,
    slope: int,
) -> None:
    ends[0, arc], ends[1, arc] = tail, head
    numbers[0, arc], numbers[1, arc], numbers[2, arc], numbers[3, arc] = least, most, target, slope
    numbers[4, arc] = min(max(target, least), most)
