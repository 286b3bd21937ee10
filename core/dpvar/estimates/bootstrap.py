"""The parametric bootstrap: a row's error is how its replicates differ from the release."""

from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Bools, Floats
from dpvar.estimates import intervals
from dpvar.estimates.certainty import mark_certain, settle
from dpvar.estimates.grading import finish, nonnegative_counts
from dpvar.estimates.linear import MAX_CELLS_FOR_CLOSED_FORM, linear_variance
from dpvar.estimates.moments import moments
from dpvar.estimates.pools import Pooled
from dpvar.estimates.rows import CERTAIN, Estimate, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import Linear, Ratio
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

    counts = nonnegative_counts(release, piece)
    set_intervals(estimate, replicates, reporting, counts)
    if pooled is not None:
        noisy = ~estimate.has(CERTAIN)
        estimate.smoothed_std_error[:] = np.where(noisy, pooled.smoothed_std_error, 0)
        lower = np.where(pooled.sparse == 1, np.minimum(pooled.lower, estimate.lower), pooled.lower)
        upper = np.where(pooled.sparse == 1, np.maximum(pooled.upper, estimate.upper), pooled.upper)
        estimate.set_interval("calibrated", lower, upper, noisy & ~np.isnan(lower))
    _widen_where_stuck(estimate, mechanism, piece, released, reporting, counts)
    if reporting.pools:
        uncalibrated = counts if pooled is None else counts & np.isnan(pooled.lower)
        _widen_where_vanishing(estimate, mechanism, piece, released, replicates, reporting, uncalibrated)
    finish(estimate, estimate.rmse, release, mechanism, piece, released, reporting)
    # The replicates take a withheld cell for zero, so they must not speak for a row that has no errors.
    if (
        silent := np.isnan(estimate.value) | estimate.has(Flag.PARTLY_SUPPRESSED) & np.isnan(estimate.mse)
    ).any():
        replicates = np.where(silent[:, None], np.nan, replicates)
    return Bootstrapped(estimate, replicates)


def set_intervals(estimate: Estimate, replicates: Floats, reporting: Reporting, counts: Bools) -> None:
    """The interval that needs no pool: the one asked for, or else the Bureau's."""
    if reporting.interval == "percentile":
        intervals.by_percentiles(estimate, replicates, reporting.confidence)
    else:
        formula: intervals.Formula = "normal" if reporting.interval == "normal" else "census"
        intervals.by_formula(formula, estimate, estimate.rmse, reporting.confidence, counts)


def _widen_where_vanishing(
    estimate: Estimate,
    mechanism: Mechanism,
    piece: Piece,
    released: Floats,
    replicates: Floats,
    reporting: Reporting,
    counts: Bools,
) -> None:
    """A count that is mostly clamped to zero varies little, but could be anything that the noise can hide."""
    vanishing = counts & ~estimate.has(CERTAIN) & (np.mean(replicates == 0, axis=1) >= 0.5)
    if vanishing.any() and piece.tabulation.weights.shape[1] <= MAX_CELLS_FOR_CLOSED_FORM:
        scale = np.sqrt(linear_variance(mechanism, piece, released, vanishing))
        hidden = np.ceil(intervals.multiplier("census", reporting.confidence) * scale)
        estimate.set_interval("closed_form", estimate.lower, hidden, vanishing & (hidden > estimate.upper))


def _widen_where_stuck(
    estimate: Estimate,
    mechanism: Mechanism,
    piece: Piece,
    released: Floats,
    reporting: Reporting,
    counts: Bools,
) -> None:
    """Replicates that did not move say nothing of the error, so the closed form stands in for them.

    The interval then reaches at least one person each way. A count under an interval that was asked for by
    name is left as its formula has it, so that published intervals can be reproduced.
    """
    statistic, automatic = piece.statistic, reporting.pools
    width = estimate.upper - estimate.lower
    if isinstance(statistic, Linear):
        person, stuck = np.ones(piece.rows), automatic & estimate.has(Flag.NEVER_VARIED) & (width == 0)
    elif isinstance(statistic, Ratio):
        denominator = statistic.denominator(piece.parts_of(released))
        person = 1 / np.where(denominator > 0, denominator, np.nan)
        stuck = width < 2 * person if automatic else width == 0
        stuck &= ~estimate.has(CERTAIN)
    else:
        estimate.drop_interval((width == 0) & ~estimate.has(CERTAIN))
        return
    if piece.tabulation.weights.shape[1] > MAX_CELLS_FOR_CLOSED_FORM:
        estimate.drop_interval(stuck & (width == 0))
    elif stuck.any():
        scale = np.fmax(np.sqrt(linear_variance(mechanism, piece, released, stuck)), estimate.rmse)
        reach = np.maximum(intervals.multiplier("census", reporting.confidence) * scale, person)
        ends = intervals.whole_people(*intervals.around(estimate.value, reach), counts)
        estimate.set_interval("closed_form", *ends, stuck)
