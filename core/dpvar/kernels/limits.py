"""Projection onto limits with a fixed sum, and the pass that fits totals alone."""

import numpy as np

from dpvar.arrays import Floats
from dpvar.kernels.jit import loop, step
from dpvar.kernels.problem import Layout, NodeProblem

_MOST_ROWS = 8
"""`_share_rows` tries every subset of a constraint's rows."""


@loop
def shift_to_sum(centre: Floats, give: Floats, lower: Floats, upper: Floats, wanted: float) -> float:
    """The t at which the `clip(centre - t * give, lower, upper)` add up to `wanted`, or come nearest.

    The sum is piecewise linear and falls with t. Newton's method starts at 0, where a warm caller's answer
    lies; it steps to the next kink where the sum is flat, and bisects where it would leave the bracket.
    """
    shift, left, right = 0.0, -np.inf, np.inf
    for _ in range(200):
        excess, size, slope, kink_left, kink_right = -wanted, 0.0, 0.0, -np.inf, np.inf
        for j in range(len(centre)):
            value = centre[j] - shift * give[j]
            if lower[j] < upper[j]:
                if value > upper[j]:
                    kink_right = min(kink_right, (centre[j] - upper[j]) / give[j])
                elif value < lower[j]:
                    kink_left = max(kink_left, (centre[j] - lower[j]) / give[j])
                else:
                    slope += give[j]
            value = min(max(value, lower[j]), upper[j])
            excess += value
            size += abs(value)
        rounding = 1e-10 + 1e-15 * size
        if abs(excess) <= rounding:
            break
        if excess > 0:
            left, kink = shift, kink_right
        else:
            right, kink = shift, kink_left
        if slope > 0:
            shift += excess / slope
        elif np.isfinite(kink):
            shift = kink + excess / give[0]
        else:
            break
        if not left < shift < right:
            shift = (left + right) / 2 if np.isfinite(left + right) else kink
    return shift


@step
def hold_totals(layout: Layout, problem: NodeProblem, row_sums: Floats, lower: Floats, upper: Floats) -> None:
    """Fits the first term, the totals, and narrows the first row of `lower` and `upper` to hold them.

    The totals are limited only by what each constraint implies for each child. That is a relaxation, so its
    optimum is the true one if any table has those totals. If none does, and `_share_rows` cannot mend it, the
    next pass fails to converge.
    """
    k, measured = problem.children, len(problem.noisy)
    least, most, give, low, high = np.empty(k), np.empty(k), np.empty(k), np.empty(k), np.empty(k)
    floor = 0.0 if layout.nonnegative else -np.inf
    capped = layout.nonnegative and not problem.is_root
    for j in range(k):
        least[j], most[j], give[j] = floor, np.inf, 1.0 / problem.weight[0, j]
    for term in range(layout.measurements, layout.measurements + layout.constraints):
        for j in range(k):
            low[j], high[j] = 0.0, 0.0
        for row in range(problem.row_starts[term], problem.row_starts[term + 1]):
            cap = row_sums[row] if capped else np.inf
            floors, caps = 0.0, 0.0
            for j in range(k):
                floors += max(lower[row - measured, j], floor)
                caps += min(upper[row - measured, j], cap)
            for j in range(k):
                own_floor, own_cap = max(lower[row - measured, j], floor), min(upper[row - measured, j], cap)
                # A child takes at least what its siblings cannot, and at most what they need not.
                low[j] += max(own_floor, cap - (caps - own_cap)) if capped else own_floor
                high[j] += min(own_cap, cap - (floors - own_floor)) if capped else own_cap
        for j in range(k):
            least[j], most[j] = max(least[j], low[j]), min(most[j], high[j])
    noisy = problem.noisy[0, :k]
    shift = 0.0 if problem.is_root else shift_to_sum(noisy, give, least, most, row_sums[0])
    totals = np.empty(k)
    for j in range(k):
        totals[j] = min(max(noisy[j] - shift * give[j], least[j]), most[j])
    if capped and layout.constraints == 2 and 2 < len(lower) <= _MOST_ROWS + 1:
        _share_rows(noisy, give, row_sums[measured:], lower, upper, totals)
    for j in range(k):
        fitted = min(max(totals[j], lower[0, j]), upper[0, j])
        lower[0, j] = max(lower[0, j], fitted - layout.hold)
        upper[0, j] = min(upper[0, j], fitted + layout.hold)


@step
def _share_rows(
    noisy: Floats, give: Floats, sums: Floats, lower: Floats, upper: Floats, totals: Floats
) -> None:
    """The exact `totals` where a child takes either its least of a row or any amount, as in quarters.

    Row 0 is the total. The feasible totals are then a base polytope, and Fujishige's decomposition applies:
    fit with the sum alone fixed, and find the set of rows that falls furthest short of what the children who
    are confined to it want. Those children share exactly those rows, and the others share the rest.
    """
    k, height = len(totals), len(lower) - 1
    least, spare, open_rows = np.zeros(k), np.empty(height), np.zeros(k, np.int64)
    for r in range(height):
        spare[r] = sums[r + 1]
        for j in range(k):
            floor = max(lower[r + 1, j], 0.0)
            if floor < upper[r + 1, j] < sums[r + 1] or lower[0, j] > 0 or upper[0, j] < sums[0]:
                return
            least[j], spare[r] = least[j] + floor, spare[r] - floor
            open_rows[j] |= (upper[r + 1, j] > floor) << r
    shared, most = np.empty(k, np.int64), np.empty(k)
    for j in range(k):
        shared[j] = (1 << height) - 1
    for rows in range((1 << height) - 1, 0, -1):  # A set is split into subsets, which come later.
        wanted, is_shared = _spare_in(spare, rows), False
        for j in range(k):
            wanted, is_shared = wanted + least[j], is_shared or shared[j] == rows
            most[j] = np.inf if shared[j] == rows and open_rows[j] & rows else least[j]
        if not is_shared:
            continue
        shift, tightest, shortfall = shift_to_sum(noisy, give, least, most, wanted), 0, 1e-9
        for j in range(k):
            if shared[j] == rows:
                totals[j] = min(max(noisy[j] - shift * give[j], least[j]), most[j])
        subset = (rows - 1) & rows
        while subset:
            excess = -_spare_in(spare, subset)
            for j in range(k):
                if shared[j] == rows and not open_rows[j] & (rows ^ subset):
                    excess += totals[j] - least[j]
            if excess > shortfall:
                tightest, shortfall = subset, excess
            subset = (subset - 1) & rows
        for j in range(k if tightest else 0):
            if shared[j] == rows:
                shared[j] = rows ^ tightest if open_rows[j] & (rows ^ tightest) else tightest


@loop
def _spare_in(spare: Floats, rows: int) -> float:
    total = 0.0
    for r in range(len(spare)):
        total += spare[r] * (rows >> r & 1)
    return total
