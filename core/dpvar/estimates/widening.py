"""Where replicates understate a row's error, the closed form widens its interval."""

import numpy as np

from dpvar.arrays import Bools, Floats
from dpvar.estimates import intervals
from dpvar.estimates.linear import MAX_CELLS_FOR_CLOSED_FORM, linear_variance
from dpvar.estimates.rows import CERTAIN, Estimate, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import Linear, Ratio
from dpvar.spec.reporting import Reporting


def widen_where_stuck(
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
        stuck = automatic & estimate.has(Flag.NEVER_VARIED) & (width == 0)
        if not stuck.any():
            return
        heaviest = abs(piece.tabulation.weights).max(axis=1).toarray()
        person = np.tile(heaviest, len(piece.tabulation.places))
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


def widen_near_limits(
    estimate: Estimate,
    mechanism: Mechanism,
    piece: Piece,
    released: Floats,
    replicates: Floats,
    confidence: float,
    counts: Bools,
) -> None:
    """Non-negativity damps the noise of a count or ratio near zero, and of a share near one.

    The true value may lie further in, where the noise is that of the linear mechanism. So where that noise's
    normal interval reaches a limit, its other end counts too. A count that is mostly clamped to zero could
    be anything that the noise can hide, so its end allows for heavy tails.
    """
    is_ratio = piece.for_rows(isinstance(piece.statistic, Ratio) & ~piece.tabulation.places.signed)
    rows = (counts | is_ratio) & ~estimate.has(CERTAIN) & ~estimate.has_interval("calibrated")
    if not rows.any() or piece.tabulation.weights.shape[1] > MAX_CELLS_FOR_CLOSED_FORM:
        return
    value, scale = estimate.value, np.sqrt(linear_variance(mechanism, piece, released, rows))
    reach = intervals.multiplier("normal", confidence) * scale
    lower = np.where(piece.statistic.limits[1] - value < reach, value - reach, np.inf)
    upper = np.where(value < reach, value + reach, 0)
    vanishing = counts & (np.mean(replicates == 0, axis=1) >= 0.5)
    upper = np.fmax(upper, vanishing * intervals.multiplier("census", confidence) * scale)
    lower, upper = intervals.whole_people(
        np.minimum(lower, estimate.lower), np.maximum(upper, estimate.upper), counts
    )
    wider = (lower < estimate.lower) | (upper > estimate.upper)
    estimate.set_interval("closed_form", lower, upper, rows & wider)
