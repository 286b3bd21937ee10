"""The last step of every method: a row's flags, its grade and its interval."""

from dataclasses import replace

import numpy as np

from dpvar.arrays import Bools, Floats
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.intervals import set_intervals
from dpvar.estimates.limits import row_limits
from dpvar.estimates.methods import t_of, z_of
from dpvar.estimates.rows import Estimate
from dpvar.estimates.withheld import mark_withheld
from dpvar.flags import CERTAIN, UNGRADED, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting


def grade(estimate: Estimate, reporting: Reporting) -> None:
    """Grades rows by the standard error that their intervals imply, moe / z, as a share of their values."""
    error, size, grading = (
        estimate.moe / z_of(reporting.confidence),
        np.abs(estimate.value),
        reporting.grading,
    )
    grades = (error > grading.high * size).astype(np.int8) + (error > grading.medium * size)
    estimate.reliability[:] = np.where(np.isfinite(error) & ~estimate.has(UNGRADED), grades, -1)


def flag_small(estimate: Estimate, counts: Bools | bool, reporting: Reporting) -> None:
    small = estimate.value < reporting.grading.small_count
    estimate.flag(Flag.SMALL_COUNT, counts & ~estimate.has(CERTAIN) & small)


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
    flag_small(estimate, piece.counts, reporting)

    limits, scale = row_limits(release, mechanism, piece, estimate.value), evidence.scale
    scale = np.where(estimate.has(Flag.BIAS_UNKNOWN), np.nan, scale)
    withheld = mark_withheld(estimate, release, mechanism, piece, released, t_of(reporting.confidence))
    if withheld is not None:
        scale = np.where(withheld.rows & ~withheld.bounded, np.nan, scale)
    evidence = replace(
        evidence,
        scale=scale,
        counts=piece.counts & mechanism.traits.nonnegative,
        limits=limits,
        open_from=statistic.open_from,
        withheld=withheld,
    )
    set_intervals(evidence, reporting)
    grade(estimate, reporting)
    # With no top edge, "65 or more" is reported as 65, and its replicates say nothing of its error.
    if (boundless := (estimate.value >= statistic.open_from) & np.isinf(limits[1])).any():
        estimate.set_errors(boundless, np.nan)
        estimate.unflag(Flag.NEVER_VARIED, boundless)
    return estimate
