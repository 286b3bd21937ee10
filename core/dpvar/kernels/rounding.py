"""Step C in compiled code: choose which cells to round up.

With nested margins the choice is a flow, which `network` sets up. `solvers.highs_round` has the same problem
written out plainly.
"""

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.draws import below, branch
from dpvar.kernels.flow import balance
from dpvar.kernels.jit import compiled, loop
from dpvar.kernels.network import rounding_network
from dpvar.kernels.problem import GRID, Layout, NodeProblem


@compiled
def controlled_rounding(
    layout: Layout, problem: NodeProblem, x: Floats, key: np.uint64
) -> tuple[Floats, bool]:
    """The rounded table, shaped like `x`, and whether there is one. `key` breaks ties."""
    n, k, by_margins = len(x), problem.children, len(layout.rounding_costs) > 0
    table, numbers, ups = np.zeros(x.shape), np.empty((2, n, k), np.int64), np.empty(n, np.int64)
    up, cost = numbers[0], numbers[1]
    if not _round_down(problem, x, table, cost, up, ups):
        return table, False
    if not by_margins:
        _largest_remainders(cost, ups, problem.is_root, branch(key, 0), np.empty(k, np.int64), up)
    if by_margins or not _within_limits(layout, problem, table, up, np.zeros(problem.lower.shape)):
        if len(layout.chain) == 0:
            return table, False
        network = rounding_network(layout, problem, x, table, ups, up, cost)
        if not balance(network, branch(key, 1)):
            return table, False
        for i in range(n):
            for j in range(k):
                up[i, j] = 0 if cost[i, j] < 0 else network.flow[cost[i, j]]
    for i in range(n):
        for j in range(k):
            table[i, j] += up[i, j]
    return table, True


@loop
def _round_down(problem: NodeProblem, x: Floats, table: Floats, fraction: Ints, up: Ints, ups: Ints) -> bool:
    """`up` marks the fractions over a half. Says whether each cell can take the `ups` that it then lacks."""
    for i in range(len(x)):
        missing = problem.parent[i]
        for j in range(problem.children):
            table[i, j] = np.floor(x[i, j] + 0.5 / GRID)
            fraction[i, j] = int((x[i, j] - table[i, j]) * GRID + 0.5)
            up[i, j], missing = fraction[i, j] > GRID // 2, missing - table[i, j]
        ups[i] = 0 if problem.is_root else int(missing)
        if not 0 <= ups[i] <= problem.children:
            return False
    return True


@loop
def _largest_remainders(
    fraction: Ints, ups: Ints, is_root: bool, key: np.uint64, ranks: Ints, up: Ints
) -> None:
    """The 2019 rounder without constraints. Each `fraction` is replaced by its distance from the cut-off."""
    n, k = fraction.shape
    for i in range(n):
        cell_key, cut_off, count = branch(key, i), GRID // 2, 0
        for j in range(k):
            up[i, j] = 0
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
            fraction[i, j] = abs(fraction[i, j] - cut_off)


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


@loop
def _within_limits(layout: Layout, problem: NodeProblem, floors: Floats, up: Ints, sums: Floats) -> bool:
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
