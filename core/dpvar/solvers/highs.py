"""A small front to highspy: build a programme from sparse blocks, solve it, and check the answer."""

import copy
import functools
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from dpvar.arrays import Floats, Ints
from dpvar.errors import MechanismError

ACCURACY = 2e-3
"""A quadratic programme is solved again until it is shown to be this near its optimum."""
_ACTIVE_SET_LIMIT = 600
"""Above about this many variables, the interior-point solver is the faster one."""
_FAR = 1e6
"""Limits further off than this upset the interior-point solver. An answer that breaks one is not accepted."""


class Infeasible(Exception):
    """No point meets the constraints."""


@functools.cache
def _highspy() -> Any:
    """Imports highspy, and swallows the banner that its first object prints on standard output."""
    import highspy

    kept = os.dup(1)
    try:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 1)
            highspy.Highs()  # type: ignore[no-untyped-call]
    finally:
        os.dup2(kept, 1)
        os.close(kept)
    return highspy


class Programme:
    """Variables with bounds, and rows `row_lower <= matrix @ v <= row_upper`."""

    def __init__(self) -> None:
        self.lower, self.upper = np.zeros(0), np.zeros(0)
        self.row_lower, self.row_upper = np.zeros(0), np.zeros(0)
        self._entries: list[tuple[Floats, Ints, Ints]] = []

    def variables(self, count: int, lower: float = -math.inf, upper: float = math.inf) -> Ints:
        """Adds variables, and returns their numbers."""
        self.lower = np.append(self.lower, np.full(count, lower))
        self.upper = np.append(self.upper, np.full(count, upper))
        return np.arange(len(self.lower) - count, len(self.lower))

    def require(
        self, parts: Sequence[tuple[sparse.sparray | float, Ints]], lower: ArrayLike, upper: ArrayLike
    ) -> None:
        """Adds rows: the sum of each part's matrix (or multiple of the identity) times its variables."""
        blocks = [
            (sparse.coo_array(factor * sparse.eye_array(len(on)) if np.isscalar(factor) else factor), on)
            for factor, on in parts
        ]
        height = blocks[0][0].shape[0]
        low, high = np.broadcast_to(lower, height), np.broadcast_to(upper, height)
        binding = np.isfinite(low) | np.isfinite(high)
        number = len(self.row_lower) + np.cumsum(binding) - 1
        for block, on in blocks:
            kept = binding[block.row]
            self._entries.append((block.data[kept], number[block.row[kept]], on[block.col[kept]]))
        self.row_lower = np.append(self.row_lower, low[binding])
        self.row_upper = np.append(self.row_upper, high[binding])

    def matrix(self) -> sparse.csc_array:
        values, rows, columns = (np.concatenate(part) for part in zip(*self._entries, strict=True))
        return sparse.csc_array((values, (rows, columns)), shape=(len(self.row_lower), len(self.lower)))

    def spread(self, on: Ints, values: ArrayLike) -> Floats:
        """A vector over all variables that is `values` at `on`, and zero elsewhere."""
        vector = np.zeros(len(self.lower))
        vector[on] = values
        return vector

    def linear(self, cost: Floats, whole: Ints | None = None) -> Floats:
        """Minimises `cost @ v`. Branches only if the relaxation's vertex has a fraction among `whole`."""
        point = self._optimum(self.run(cost, solver="simplex", dual_feasibility_tolerance=1e-9))
        if whole is not None and np.abs(point[whole] - np.rint(point[whole])).max() > 1e-6:
            point = self._optimum(self.run(cost, whole=whole, mip_rel_gap=0.0))
        return point

    def quadratic(self, weight: Floats, target: Floats, start: Floats) -> Floats:
        """Minimises `weight @ (v - target)**2 / 2`, from a `start` that need not be feasible.

        HiGHS's tolerances are relative to the objective, so it can call a point optimal that is a third of
        a person off. Each round solves for the offset from the last point, and checks the duality gap.
        """
        solvers = ["qpasm", "hipo"] if len(start) <= _ACTIVE_SET_LIMIT else ["hipo", "qpasm"]
        point: Floats = start
        feasible = False
        for solver in solvers:
            for _ in range(3):
                origin = np.rint(point * 1024) / 1024  # Sums of these are exact, even at counts of 1e10.
                near = self.around(origin, _FAR)
                highs = near.run(weight * (origin - target), weight, solver=solver)
                if highs.getModelStatus() != _highspy().HighsModelStatus.kOptimal:
                    break
                solution, exact = highs.getSolution(), self.around(origin)
                offset = np.clip(solution.col_value, exact.lower, exact.upper)
                point = np.asarray(origin + offset)
                if exact._distance(offset, np.array(solution.row_dual), weight, target - origin) <= ACCURACY:
                    return point
            if not feasible:
                self.linear(np.zeros(len(start)))
                feasible = True
        raise MechanismError("HiGHS did not reach the least-squares optimum. Are the variances very unequal?")

    def around(self, origin: Floats, reach: float = math.inf) -> "Programme":
        """The programme for the offset from `origin`, without the limits that are slack by over `reach`."""
        moved, sums = copy.copy(self), self.matrix() @ origin
        lowers, uppers = (
            (self.lower - origin, self.row_lower - sums),
            (self.upper - origin, self.row_upper - sums),
        )
        moved.lower, moved.row_lower = (np.where(limit < -reach, -math.inf, limit) for limit in lowers)
        moved.upper, moved.row_upper = (np.where(limit > reach, math.inf, limit) for limit in uppers)
        return moved

    def run(
        self,
        cost: Floats,
        curvature: Floats | None = None,
        whole: Ints | None = None,
        **options: float | str,
    ) -> Any:
        """One solve. A new object each time, so no basis decides a tie."""
        highspy = _highspy()
        highs, matrix = highspy.Highs(), self.matrix()
        fixed = {
            "output_flag": False,
            "threads": 1,
            "qp_regularization_value": 0.0,  # The default shrinks a count of 1e7 by one.
            "qp_iteration_limit": 1000 + 20 * len(cost),
            "ipm_iteration_limit": 300,
            "ipm_optimality_tolerance": 1e-10,
        }
        statuses = [highs.setOptionValue(name, value) for name, value in (fixed | options).items()]
        kinds = self.spread(np.zeros(0, int) if whole is None else whole, 1).astype(np.int32)
        sizes = (len(cost), matrix.shape[0], matrix.nnz, int(highspy.MatrixFormat.kColwise), 1, 0.0)
        bounds = (self.lower, self.upper, self.row_lower, self.row_upper)
        statuses.append(
            highs.passModel(*sizes, cost, *bounds, matrix.indptr, matrix.indices, matrix.data, kinds)
        )
        if curvature is not None:
            curved = np.flatnonzero(curvature)
            starts = np.searchsorted(curved, np.arange(len(cost) + 1))
            shape = int(highspy.HessianFormat.kTriangular)
            statuses.append(
                highs.passHessian(len(cost), len(curved), shape, starts, curved, curvature[curved])
            )
        if highspy.HighsStatus.kError in statuses:
            raise MechanismError("HiGHS refused an option or a model. Install dpvar's own highspy[extras].")
        # HiGHS keeps one scheduler for each thread, and refuses a solve that asks for another number of
        # threads. On a thread of its own, ours neither meets the caller's nor leaves one in their way.
        with ThreadPoolExecutor(1) as apart:
            apart.submit(highs.run).result()
        return highs

    @staticmethod
    def _optimum(highs: Any) -> Floats:
        status, statuses = highs.getModelStatus(), _highspy().HighsModelStatus
        if status in (statuses.kInfeasible, statuses.kUnboundedOrInfeasible):
            raise Infeasible
        if status != statuses.kOptimal:
            raise MechanismError(f"HiGHS stopped with the status {highs.modelStatusToString(status)}.")
        return np.array(highs.getSolution().col_value)

    def _distance(self, point: Floats, duals: Floats, weight: Floats, target: Floats) -> float:
        """A bound on the weighted variables' distance from the optimum, plus the rows' violations."""
        matrix = self.matrix()
        sums = matrix @ point
        limit = np.where(duals > 0, self.row_lower, self.row_upper)
        duals = np.where(np.isfinite(limit), duals, 0.0)
        slack = np.where(np.isfinite(limit) & (self.row_lower < self.row_upper), sums - limit, 0.0)
        descent = matrix.T @ duals - weight * (point - target)
        # A variable with no weight is given a slight one, which bounds what its residue could gain.
        least = weight[weight > 0].min()
        curvature = np.maximum(weight, 1e-6 * least)
        move = np.clip(descent / curvature, self.lower - point, self.upper - point)
        gap = np.abs(duals * slack).sum() + (move * (descent - curvature * move / 2)).sum()
        violation = np.maximum(0, np.maximum(self.row_lower - sums, sums - self.row_upper)).sum()
        return math.sqrt(2 * gap / least) + float(violation)
