"""Rates and changes: rows that are made from noisy counts and the user's exact numbers.

The counts get their own rows first, and so the best interval that each can have. An answer rises or falls
steadily with each of its counts, so their intervals' ends give its own.
"""

import numpy as np

from dpvar.arrays import Floats
from dpvar.estimates.chance import chance_of
from dpvar.estimates.evidence import Evidence, Summands
from dpvar.estimates.grading import grade
from dpvar.estimates.intervals import set_intervals
from dpvar.estimates.moments import moments
from dpvar.estimates.rows import Estimate
from dpvar.flags import CERTAIN, Flag
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import EventRate, OfCounts
from dpvar.spec.reporting import Reporting

_OF_PLACES = Flag.APPORTIONED | Flag.INCOMPLETE_GEOGRAPHY | Flag.SUPPRESSED
"""The flags that a row takes even from a count that cannot move it."""


def derived(
    piece: Piece, counts: Estimate, replicates: Floats | None, reporting: Reporting
) -> tuple[Estimate, Floats | None]:
    """From the rows of `piece.of_counts` and their replicates: the piece's own, and theirs."""
    statistic = piece.statistic
    assert isinstance(statistic, OfCounts)

    def parts(column: np.ndarray) -> np.ndarray:
        return piece.parts_of(column.reshape(*piece.tabulation.shape, *column.shape[1:]))

    released, flags = parts(counts.value), parts(counts.flags)
    value, matters = statistic(released), statistic.matters
    if replicates is None:
        drawn = answers = None
        estimate, slope = Estimate.unknown(value), statistic.slopes(released)[:, 0]
        estimate.variance[:], estimate.variance_mcse[:] = counts.variance * slope**2, 0 * value
        if statistic.straight:
            estimate.bias[:], estimate.mse[:] = counts.bias * slope, counts.mse * slope**2
    else:
        drawn = parts(replicates)
        answers = statistic(drawn)
        estimate = moments(value, answers - value[:, None])

    certain = ((flags & CERTAIN.value != 0) | ~matters).all(axis=1) & ~np.isnan(value)
    inherited = np.bitwise_or.reduce(np.where(matters, flags, flags & _OF_PLACES.value), axis=1)
    estimate.flags |= inherited & ~(CERTAIN | Flag.NEVER_VARIED | Flag.SMALL_COUNT).value
    small = (inherited & Flag.SMALL_COUNT.value != 0) & ~np.isnan(value)
    estimate.flag(Flag.SMALL_COUNT if statistic.straight else Flag.SMALL_DENOMINATOR, small)
    estimate.flag(Flag.ZERO_DENOMINATOR, np.isnan(value) & ~np.isnan(released).any(axis=1))
    estimate.flag(Flag.APPROXIMATE, answers is None and not statistic.straight and ~np.isnan(value))
    estimate.flag(Flag.INVARIANT, certain & (not piece.query.has_chance))
    estimate.unflag(Flag.NEVER_VARIED | Flag.APPROXIMATE | Flag.UNDEFINED_REPLICATES, certain)
    estimate.set_errors(certain, 0)
    estimate.undefined_replicates[certain] = 0

    lower, upper = statistic.term_ends(released, parts(counts.lower), parts(counts.upper))
    undefined = estimate.has(Flag.ZERO_DENOMINATOR)[:, None]
    terms = Summands(
        statistic.terms(released), np.where(undefined, np.nan, lower), upper, parts(counts.interval), drawn
    )
    chance = None
    if isinstance(statistic, EventRate) and statistic.poisson:
        chance = chance_of(statistic, released, parts(counts.lower))
        estimate.add_chance(chance.variance)
    set_intervals(Evidence(estimate, np.full_like(value, np.nan), terms=terms, chance=chance), reporting)
    grade(estimate, reporting)
    return estimate, answers
