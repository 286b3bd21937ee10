"""Whether one true answer is above another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dpvar.arrays import Bools, Floats, Ints
from dpvar.estimates.evidence import Evidence, Operands
from dpvar.estimates.intervals import set_intervals
from dpvar.estimates.moments import moments
from dpvar.estimates.rows import Estimate, IntervalUsed
from dpvar.flags import CERTAIN, Flag
from dpvar.spec.reporting import Reporting

_FROM_THE_RMSE: tuple[IntervalUsed, ...] = ("census", "normal", "bias_range")


@dataclass(frozen=True, eq=False)
class Side:
    """One side's rows. Sides with the same `source` were computed from the same replicates."""

    estimate: Estimate
    replicates: Floats | None = None
    source: object = None

    @classmethod
    def published(cls, value: Floats, std_error: Floats | float, reporting: Reporting) -> Self:
        """Figures from an independent source, which are exact where they have no error."""
        estimate = Estimate.unknown(value)
        estimate.bias[:], estimate.variance[:], estimate.mse[:] = 0, std_error**2, std_error**2
        estimate.flag(Flag.INVARIANT, estimate.mse == 0)
        set_intervals(Evidence(estimate, estimate.rmse, gaussian=True), reporting)
        return cls(estimate)

    def take(self, rows: slice | Ints) -> Self:
        replicates = None if self.replicates is None else self.replicates[rows]
        return type(self)(self.estimate.take(rows), replicates, self.source)

    @property
    def regular(self) -> Bools:
        """Which rows are noisy, and have an interval that their rmse describes."""
        estimate = self.estimate
        described = np.any([estimate.has_interval(name) for name in _FROM_THE_RMSE], axis=0)
        return np.asarray(
            described & ~estimate.has(CERTAIN | Flag.NEVER_VARIED | Flag.OPEN_CATEGORY | Flag.WIDENED)
        )


def difference(left: Side, right: Side, reporting: Reporting, shared: Floats | float = 0) -> Estimate:
    """The left less the right, row by row. `shared` is the covariance of their chance variation."""
    a, b = left.estimate, right.estimate
    by_chance = ~(np.isnan(a.chance) & np.isnan(b.chance))
    chance = np.where(by_chance, np.maximum(np.nansum([a.chance, b.chance], axis=0) - 2 * shared, 0), np.nan)
    value, correlation = a.value - b.value, np.zeros(len(a.value))
    if left.replicates is not None and right.replicates is not None and left.source is right.source:
        estimate = moments(
            value, (left.replicates - a.value[:, None]) - (right.replicates - b.value[:, None])
        )
        estimate.add_chance(chance)
        # Where the replicates do not show how the errors move together, they are taken to be opposed.
        shown = (a.variance * b.variance > 0) & ((estimate.variance > 0) | by_chance)
        correlation[~by_chance] = -1
        covariance = (a.variance + b.variance - estimate.variance) / 2
        np.divide(covariance, a.std_error * b.std_error, out=correlation, where=shown)
    else:
        estimate = Estimate.unknown(value)
        estimate.variance[:], estimate.bias[:] = a.variance + b.variance, a.bias - b.bias
        estimate.mse[:] = np.maximum(a.mse + b.mse - 2 * a.bias * b.bias, 0)
        estimate.chance[:] = chance
    # What was withheld, or is only bounded, is unknown and not random.
    for side in (a, b):
        correlation[side.has_interval("threshold") | side.has_interval("bounds")] = -1
    regular = left.regular & right.regular & (estimate.variance > 0)
    operands = Operands(a, b, np.where(regular, np.nan, np.clip(correlation, -1, 1)))
    set_intervals(Evidence(estimate, np.where(regular, estimate.rmse, np.nan), operands=operands), reporting)
    # An interval that is made from the sides' own is named after the wider, as a rate's is after its counts'.
    wider = np.where(a.upper - a.lower >= b.upper - b.lower, a.interval, b.interval)
    np.copyto(estimate.interval, wider, where=(estimate.interval < 0) & ~np.isnan(estimate.lower))
    estimate.flags |= a.flags | b.flags
    exact = a.has(CERTAIN) & b.has(CERTAIN)
    estimate.unflag(CERTAIN, np.ones(len(value), bool))
    estimate.unflag(Flag.NEVER_VARIED, exact | (estimate.variance > 0))
    estimate.unflag(Flag.UNDEFINED_REPLICATES, estimate.has(Flag.ERROR_UNKNOWN))
    estimate.flag(Flag.INVARIANT, exact)
    return estimate


def covariance_matrix(values: Floats, replicates: Floats) -> Floats:
    """Of rows whose replicates have shape (rows, n). A row that is ever undefined has NaN throughout."""
    deviations = replicates - values[:, None]
    deviations -= deviations.mean(axis=1, keepdims=True)
    return np.asarray(deviations @ deviations.T / (replicates.shape[1] - 1))
