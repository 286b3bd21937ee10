"""The last step of every method: a row's limits, the flags that need no estimate, and its grade."""

import numpy as np

from dpvar.arrays import Bools, Floats
from dpvar.estimates.certainty import any_term
from dpvar.estimates.rows import CERTAIN, Estimate, Flag
from dpvar.estimates.withheld import mark_withheld
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import Linear
from dpvar.release.model import Release
from dpvar.spec.reporting import Grading, Reporting


def count_rows(piece: Piece) -> Bools:
    """Which rows are counts of people, and not differences, ratios or other sums."""
    is_count = isinstance(piece.statistic, Linear) and piece.statistic.is_count
    return piece.for_rows(is_count & ~piece.tabulation.places.signed)


def nonnegative_counts(mechanism: Mechanism, piece: Piece) -> Bools:
    return count_rows(piece) & mechanism.traits.nonnegative


def grade(estimate: Estimate, scale: Floats, grading: Grading, counts: Bools) -> None:
    """Flags small counts, and grades rows by their error `scale`. A row that never varied has no grade."""
    certain, size = estimate.has(CERTAIN), np.abs(estimate.value)
    estimate.flag(Flag.SMALL_COUNT, counts & ~certain & (estimate.value < grading.small_count))
    grades = (scale > grading.high * size).astype(np.int8) + (scale > grading.medium * size)
    ungraded = np.isnan(scale + size) | estimate.has(Flag.NEVER_VARIED)
    estimate.reliability[:] = np.where(ungraded, -1, grades)


def finish(
    estimate: Estimate,
    scale: Floats,
    release: Release,
    mechanism: Mechanism,
    piece: Piece,
    released: Floats,
    reporting: Reporting,
) -> Estimate:
    """Completes rows that have their errors and intervals. `released` holds the piece's answers."""
    statistic, places, certain = piece.statistic, piece.tabulation.places, estimate.has(CERTAIN)
    estimate.drop_interval(np.isnan(estimate.lower + estimate.upper))
    # Taking one geography away from another can leave a ratio outside the limits that counts would set.
    low, high = statistic.limits
    limited = piece.for_rows(~places.signed) | ((low <= estimate.value) & (estimate.value <= high))
    # Unclamped noise can put a share outside them too. Its interval moves in with it, and keeps some width.
    shift = np.clip(estimate.value, low, high) - estimate.value
    for end in (estimate.lower, estimate.upper):
        np.copyto(end, np.clip(end + shift, low, high), where=limited)
        np.copyto(end, estimate.value, where=certain)
    if not isinstance(statistic, Linear):
        denominator = statistic.denominator(piece.parts_of(released))
        estimate.flag(Flag.ZERO_DENOMINATOR, denominator <= 0)
        small = (denominator > 0) & (denominator < reporting.grading.small_count)
        estimate.flag(Flag.SMALL_DENOMINATOR, small & ~certain)
    estimate.flag(Flag.APPORTIONED, piece.for_rows(places.apportioned))
    estimate.flag(Flag.INCOMPLETE_GEOGRAPHY, piece.for_rows(places.incomplete))
    modelled = any_term(places, piece.tabulation.weights, mechanism.modelled)
    estimate.flag(Flag.MODELLED, piece.parts_of(modelled).any(axis=1) & ~certain)
    grade(estimate, scale, reporting.grading, count_rows(piece))
    mark_withheld(estimate, release, mechanism, piece, reporting.confidence)
    return estimate
