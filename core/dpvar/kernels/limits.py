"""Projection onto limits with a fixed sum, and the pass that fits totals alone."""

import numpy as np

from dpvar.arrays import Floats
from dpvar.kernels.jit import loop, step
from dpvar.kernels.problem import Layout, Problem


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
def hold_totals(layout: Layout, problem: Problem, row_sums: Floats, lower: Floats, upper: Floats) -> None:
    """Fits the first term, the totals, and narrows the first row of `lower` and `upper` to hold them.

    The totals are limited only by what each constraint implies for them. That is a relaxation, so its
    optimum is the true one if any table has those totals; if none does, the next pass fails to converge.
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
    for j in range(k):
        fitted = min(max(noisy[j] - shift * give[j], least[j]), most[j])
        fitted = min(max(fitted, lower[0, j]), upper[0, j])
        lower[0, j] = max(lower[0, j], fitted - layout.hold)
        upper[0, j] = min(upper[0, j], fitted + layout.hold)
