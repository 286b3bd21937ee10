"""Step C in compiled code: choose which cells to round up.

With nested margins the choice is a flow. Units run from a source down each child's tree of margin rows to
its cells, and from there, at most one from each child, to a node for each of the parent's cells.
`solvers.highs_round` has the same problem written out plainly.
"""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.draws import below, branch
from dpvar.kernels.flow import Network, balance
from dpvar.kernels.jit import compiled, loop, step
from dpvar.kernels.problem import GRID, Layout, Problem

_UNLIMITED = 2.0**60


@compiled
def controlled_rounding(layout: Layout, problem: Problem, x: Floats, key: np.uint64) -> tuple[Floats, bool]:
    """The rounded table, shaped like `x`, and whether there is one. `key` breaks ties."""
    n, k = len(x), problem.children
    table, fraction = np.zeros(x.shape), np.empty((n, k), np.int64)
    ups, cost = np.empty(n, np.int64), np.empty((n, k), np.int64)
    up = np.zeros((n, k), np.int64)
    for i in range(n):
        missing = problem.parent[i]
        for j in range(k):
            table[i, j] = np.floor(x[i, j] + 0.5 / GRID)
            fraction[i, j] = int((x[i, j] - table[i, j]) * GRID + 0.5)
            missing -= table[i, j]
        ups[i] = 0 if problem.is_root else int(missing)
        if not 0 <= ups[i] <= k:
            return table, False
    by_margins = len(layout.rounding_costs) > 0
    if not by_margins:
        _largest_remainders(fraction, ups, problem.is_root, branch(key, 0), np.empty(k, np.int64), up, cost)
    if by_margins or not _within_limits(layout, problem, table, up):
        if len(layout.chain) == 0:
            return table, False
        network = _network(layout, problem, x, table, fraction, ups, up, cost)
        for arc in range(len(network.flow)):
            if network.least[arc] > network.most[arc]:
                return table, False
        if not balance(network, branch(key, 1)):
            return table, False
        for i in range(n):
            for j in range(k):
                up[i, j] = network.flow[i * k + j]
    for i in range(n):
        for j in range(k):
            table[i, j] += up[i, j]
    return table, True


@loop
def _largest_remainders(
    fraction: Ints, ups: Ints, is_root: bool, key: np.uint64, ranks: Ints, up: Ints, cost: Ints
) -> None:
    """The 2019 rounder without constraints. `cost` gets each change's cost, against the cell's cut-off."""
    n, k = fraction.shape
    for i in range(n):
        cell_key, cut_off, count = branch(key, i), GRID // 2, 0
        if is_root:
            up[i, 0] = fraction[i, 0] + below(cell_key, 2) > cut_off
        elif ups[i] == 0:
            cut_off = GRID
        else:
            for least in (1, 0):  # Whole numbers are candidates only if the fractions are too few.
                count = 0
                for j in range(k):
                    if fraction[i, j] >= least:
                        ranks[count] = (
                            (fraction[i, j] << 52) | (below(branch(cell_key, j), 1 << 26) << 26) | j
                        )
                        count += 1
                if count >= ups[i]:
                    break
            _largest_first(ranks, count, ups[i])
            for place in range(ups[i]):
                up[i, ranks[place] & ((1 << 26) - 1)] = 1
            cut_off = ranks[ups[i] - 1] >> 52
        for j in range(k):
            cost[i, j] = abs(fraction[i, j] - cut_off)


@loop
def _largest_first(ranks: Ints, count: int, wanted: int) -> None:
    """Quickselect: the `wanted` largest of `ranks[:count]` come first, the least of them last."""
    left, right = 0, count - 1
    while left < right:
        pivot, low, high = ranks[wanted - 1], left, right
        while low <= high:
            while ranks[low] > pivot:
                low += 1
            while ranks[high] < pivot:
                high -= 1
            if low <= high:
                ranks[low], ranks[high] = ranks[high], ranks[low]
                low, high = low + 1, high - 1
        if high < wanted - 1:
            left = low
        if wanted - 1 < low:
            right = high


@step
def _within_limits(layout: Layout, problem: Problem, floors: Floats, up: Ints) -> bool:
    sums = np.zeros(problem.lower.shape)
    for term in range(layout.measurements, layout.measurements + layout.constraints):
        for i in range(len(floors)):
            r = problem.rows[term, i] - len(problem.noisy)
            for j in range(problem.children):
                sums[r, j] += floors[i, j] + up[i, j]
    for r in range(len(sums)):
        for j in range(problem.children):
            if not problem.lower[r, j] <= sums[r, j] <= problem.upper[r, j]:
                return False
    return True


@step
def _network(
    layout: Layout,
    problem: Problem,
    x: Floats,
    floors: Floats,
    fraction: Ints,
    ups: Ints,
    up: Ints,
    cost: Ints,
) -> Network:
    """Arc i * k + j is cell i of child j, and each row's arcs follow. Node 0 is the source."""
    n, k, measured = len(x), problem.children, len(problem.noisy)
    height, costs = problem.row_starts[-1] - measured, layout.rounding_costs
    arcs = (n + height) * k
    network = Network(
        np.zeros(arcs, np.int64),
        np.zeros(arcs, np.int64),
        np.zeros(arcs, np.int64),
        np.zeros(arcs, np.int64),
        np.zeros(arcs, np.int64),
        np.zeros(arcs, np.int64),
        np.zeros(arcs, np.int64),
        np.zeros(1 + n + height * k, np.int64),
    )
    # An earlier pass outweighs all that a later one could gain around any cycle.
    slopes = np.zeros(costs.shape[1], np.int64)
    for rounding_pass in range(len(costs)):
        most_gained = 0
        for term in range(len(slopes)):
            most_gained += 2 * (n + 1) * costs[rounding_pass, term]
        for term in range(len(slopes)):
            slopes[term] = slopes[term] * (most_gained + 1) + costs[rounding_pass, term]
    whole, remainder = np.zeros((height, k)), np.zeros((height, k))
    for i in range(n):
        above = -1
        for term in layout.chain:
            r = problem.rows[term, i] - measured
            for j in range(k):
                whole[r, j] += floors[i, j]
                remainder[r, j] += x[i, j] - floors[i, j]
                network.tail[(n + r) * k + j] = 0 if above < 0 else 1 + n + above * k + j
            above = r
        network.excess[0] += ups[i]
        network.excess[1 + i] = -ups[i]
        for j in range(k):
            arc = i * k + j
            network.tail[arc], network.head[arc] = 1 + n + above * k + j, 0 if problem.is_root else 1 + i
            network.most[arc] = 1
            network.target[arc] = fraction[i, j] > GRID // 2 if len(costs) else up[i, j]
            network.slope[arc] = slopes[-1] if len(costs) else cost[i, j]
            network.flow[arc] = network.target[arc]
            if not len(costs):
                for term in layout.chain:
                    network.target[(n + problem.rows[term, i] - measured) * k + j] += up[i, j]
    for term in layout.chain:
        limited = term < layout.measurements + layout.constraints
        for r in range(problem.row_starts[term] - measured, problem.row_starts[term + 1] - measured):
            for j in range(k):
                arc = (n + r) * k + j
                least = max(0.0, np.ceil(problem.lower[r, j]) - whole[r, j]) if limited else 0.0
                most = min(_UNLIMITED, np.floor(problem.upper[r, j]) - whole[r, j]) if limited else _UNLIMITED
                network.head[arc], network.slope[arc] = 1 + n + r * k + j, slopes[term]
                network.least[arc], network.most[arc] = int(least), int(most)
                if len(costs):
                    network.target[arc] = int(np.rint(np.rint(remainder[r, j] * GRID) / GRID))
                network.flow[arc] = min(max(network.target[arc], network.least[arc]), network.most[arc])
    return network
