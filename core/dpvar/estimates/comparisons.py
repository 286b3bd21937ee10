"""Whether one true answer is above another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dpvar.arrays import Floats
from dpvar.estimates import intervals
from dpvar.estimates.moments import moments
from dpvar.estimates.rows import CERTAIN, Estimate, Flag, interval_name


@dataclass(frozen=True, eq=False)
class Side:
    """One row of a comparison. Sides with the same `source` were computed from the same replicates."""

    estimate: Estimate
    replicates: Floats | None = None
    source: object = None

    @classmethod
    def published(cls, value: float, std_error: float, confidence: float) -> Self:
        estimate = Estimate.unknown(np.array([value], float))
        estimate.bias[:], estimate.variance[:], estimate.mse[:] = 0, std_error**2, std_error**2
        estimate.flag(Flag.INVARIANT, std_error == 0)
        intervals.by_formula("normal", estimate, estimate.rmse, confidence, np.zeros(1, bool))
        return cls(estimate)

    @property
    def exact(self) -> bool:
        return bool(self.estimate.has(CERTAIN)[0])

    @property
    def regular(self) -> bool:
        """Whether it is noisy, and its rmse describes its error."""
        described = interval_name(self.estimate.interval[0]) in ("census", "calibrated", "normal")
        return described and not self.estimate.has(CERTAIN | Flag.NEVER_VARIED)[0]


def difference(left: Side, right: Side, confidence: float) -> Estimate:
    """The left less the right, as one row.

    Its interval is the Bureau's, without the rules for counts. But where a side is exact, or has an
    interval that its rmse does not describe, the two intervals' ends are subtracted instead. A row's
    answer against a constant therefore agrees with the interval that is printed beside that row.
    """
    a, b = left.estimate, right.estimate
    value = a.value - b.value
    if left.replicates is not None and right.replicates is not None and left.source is right.source:
        estimate = moments(value, (left.replicates - a.value) - (right.replicates - b.value))
    else:
        estimate = Estimate.unknown(value)
        estimate.variance[:], estimate.bias[:] = a.variance + b.variance, a.bias - b.bias
        estimate.mse[:] = np.maximum(a.mse + b.mse - 2 * a.bias * b.bias, 0)
    if left.regular and right.regular and estimate.variance[0] > 0:
        intervals.by_formula("census", estimate, estimate.rmse, confidence, np.zeros(1, bool))
    else:
        estimate.lower[:], estimate.upper[:] = a.lower - b.upper, a.upper - b.lower
    estimate.flags |= a.flags | b.flags
    exact = np.array([left.exact and right.exact])
    estimate.unflag(CERTAIN, np.ones(1, bool))
    estimate.unflag(Flag.NEVER_VARIED, exact)
    estimate.flag(Flag.INVARIANT, exact)
    return estimate


def covariance_matrix(values: Floats, replicates: Floats) -> Floats:
    """Of rows whose replicates have shape (rows, n). A row that is ever undefined has NaN throughout."""
    deviations = replicates - values[:, None]
    deviations -= deviations.mean(axis=1, keepdims=True)
    return np.asarray(deviations @ deviations.T / (replicates.shape[1] - 1))
