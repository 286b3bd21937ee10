"""The parametric bootstrap: a row's error is how its replicates differ from the release."""

from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Bools, Floats
from dpvar.estimates import intervals
from dpvar.estimates.certainty import mark_certain, settle
from dpvar.estimates.grading import finish, nonnegative_counts
from dpvar.estimates.moments import moments
from dpvar.estimates.pools import Pooled
from dpvar.estimates.rows import CERTAIN, Estimate, Flag
from dpvar.estimates.widening import widen_near_limits, widen_where_stuck
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting


@dataclass(frozen=True, eq=False)
class Bootstrapped:
    """A piece's rows, and their replicates, of shape (rows, n), with NaN where one is undefined."""

    estimate: Estimate
    replicates: Floats


def bootstrap(
    release: Release,
    mechanism: Mechanism,
    piece: Piece,
    released: Floats,
    answers: Floats,
    reporting: Reporting,
    pooled: Pooled | None = None,
) -> Bootstrapped:
    """From the piece's answers in the release, (places, answers), and in replicates, (places, answers, n)."""
    kinds = settle(mechanism, piece, released, answers)
    value, replicates = piece.values(released).copy(), piece.values(answers)
    estimate = moments(value, replicates - value[:, None])
    mark_certain(estimate, mechanism, piece, kinds, estimate.mse == 0)

    counts = nonnegative_counts(mechanism, piece)
    set_intervals(estimate, replicates, reporting, counts)
    if pooled is not None:
        noisy = ~estimate.has(CERTAIN)
        estimate.smoothed_std_error[:] = np.where(noisy, pooled.smoothed_std_error, 0)
        lower = np.where(pooled.sparse == 1, np.minimum(pooled.lower, estimate.lower), pooled.lower)
        upper = np.where(pooled.sparse == 1, np.maximum(pooled.upper, estimate.upper), pooled.upper)
        estimate.set_interval("calibrated", lower, upper, noisy & ~np.isnan(lower))
    widen_where_stuck(estimate, mechanism, piece, released, reporting, counts)
    if reporting.pools and mechanism.traits.nonnegative:
        widen_near_limits(estimate, mechanism, piece, released, replicates, reporting.confidence, counts)
    finish(estimate, estimate.rmse, release, mechanism, piece, released, reporting)
    # The replicates take a withheld cell for zero, so they must not speak for a row that has no errors.
    silent = np.isnan(estimate.value) | (estimate.has(Flag.PARTLY_SUPPRESSED) & np.isnan(estimate.mse))
    if silent.any():
        replicates = np.where(silent[:, None], np.nan, replicates)
    return Bootstrapped(estimate, replicates)


def set_intervals(estimate: Estimate, replicates: Floats, reporting: Reporting, counts: Bools) -> None:
    """The interval that needs no pool: the one asked for, or else the Bureau's."""
    if reporting.interval == "percentile":
        intervals.by_percentiles(estimate, replicates, reporting.confidence)
    else:
        formula: intervals.Formula = "normal" if reporting.interval == "normal" else "census"
        intervals.by_formula(formula, estimate, estimate.rmse, reporting.confidence, counts)
