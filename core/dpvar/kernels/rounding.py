"""Step C in compiled code: choose which cells to round up.

With nested margins the choice is a flow, which `network` sets up. `solvers.highs_round` has the same problem
written out plainly.
"""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.draws import below, branch
from dpvar.kernels.flow import balance
from dpvar.kernels.jit import compiled, loop, step
from dpvar.kernels.network import rounding_network
from dpvar.kernels.problem import GRID, Layout, NodeProblem


@compiled
def controlled_rounding(
    layout: Layout, problem: NodeProblem, x: Floats, key: np.uint64
) -> tuple[Floats, bool]:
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
        if by_margins:
            for i in range(n):
                for j in range(k):
                    up[i, j] = fraction[i, j] > GRID // 2
        network, arcs = rounding_network(layout, problem, x, table, ups, up, cost)
        for arc in range(len(network.flow)):
            if network.least[arc] > network.most[arc]:
                return table, False
        if not balance(network, branch(key, 1)):
            return table, False
        for i in range(n):
            for j in range(k):
                up[i, j] = 0 if arcs[i, j] < 0 else network.flow[arcs[i, j]]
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
def _within_limits(layout: Layout, problem: NodeProblem, floors: Floats, up: Ints) -> bool:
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
