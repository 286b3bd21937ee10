"""The last step of every method: a row's flags, its grade and its interval."""

from dataclasses import replace

import numpy as np

from dpvar.arrays import Bools, Floats
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.intervals import set_intervals
from dpvar.estimates.limits import row_limits
from dpvar.estimates.rows import Estimate
from dpvar.estimates.withheld import mark_withheld
from dpvar.flags import CERTAIN, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.release.model import Release
from dpvar.spec.reporting import Grading, Reporting


def grade(estimate: Estimate, scale: Floats, grading: Grading, counts: Bools | bool) -> None:
    """Flags small counts, and grades rows by their error `scale`. A row that never varied has no grade."""
    certain, size = estimate.has(CERTAIN), np.abs(estimate.value)
    estimate.flag(Flag.SMALL_COUNT, counts & ~certain & (estimate.value < grading.small_count))
    grades = (scale > grading.high * size).astype(np.int8) + (scale > grading.medium * size)
    ungraded = np.isnan(scale + size) | estimate.has(Flag.NEVER_VARIED)
    estimate.reliability[:] = np.where(ungraded, -1, grades)


def finish(
    evidence: Evidence,
    release: Release,
    mechanism: Mechanism,
    piece: Piece,
    released: Floats,
    reporting: Reporting,
) -> Estimate:
    """Completes rows that have their errors. `released` holds the piece's answers."""
    estimate, statistic, places = evidence.estimate, piece.of_cells, piece.tabulation.places
    certain = estimate.has(CERTAIN)
    if (denominator := statistic.denominator(piece.parts_of(released))) is not None:
        estimate.flag(Flag.ZERO_DENOMINATOR, denominator <= 0)
        small = (denominator > 0) & (denominator < reporting.grading.small_count)
        estimate.flag(Flag.SMALL_DENOMINATOR, small & ~certain)
    estimate.flag(Flag.APPORTIONED, piece.for_rows(places.apportioned))
    grade(estimate, evidence.scale, reporting.grading, piece.counts)

    limits, scale = row_limits(release, mechanism, piece, estimate.value), evidence.scale
    withheld = mark_withheld(estimate, release, mechanism, piece)
    if withheld is not None:
        scale = np.where(withheld.rows & ~withheld.sums, np.nan, scale)
    evidence = replace(
        evidence,
        scale=scale,
        counts=piece.counts & mechanism.traits.nonnegative,
        limits=limits,
        open_from=statistic.open_from,
        withheld=withheld,
    )
    set_intervals(evidence, reporting)
    estimate.reliability[estimate.has(Flag.OPEN_CATEGORY)] = -1
    # With no top edge, "65 or more" is reported as 65, and its replicates say nothing of its error.
    boundless = (estimate.value >= statistic.open_from) & np.isinf(limits[1])
    estimate.set_errors(boundless, np.nan)
    estimate.unflag(Flag.NEVER_VARIED, boundless)
    return estimate
