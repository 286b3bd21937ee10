"""Errors from the linear part of the mechanism, with no replicates."""

import numpy as np

from dpvar.errors import InputError
from dpvar.estimates import intervals
from dpvar.estimates.certainty import answer_certainty, mark_certain
from dpvar.estimates.grading import finish, nonnegative_counts
from dpvar.estimates.linear import linear_variance
from dpvar.estimates.rows import CERTAIN, Estimate, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.statistics import Linear, OrderStatistic, Ratio
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting


def check_closed_form(query: CompiledQuery, release: Release) -> None:
    statistic = query.cells.statistic
    if not release.has_counts and not isinstance(statistic, Linear):
        message = "the error of a ratio or quantile depends on the counts, and this release has none."
        raise InputError.at(query.place, f"{message} Ask for counts, or upload the release with its counts.")
    if isinstance(statistic, OrderStatistic):
        raise InputError.at(
            f"{query.place}.quantile", 'a quantile has no closed form. Use the "bootstrap" method.'
        )


def closed_form(release: Release, mechanism: Mechanism, piece: Piece, reporting: Reporting) -> Estimate:
    """Where the variance is only that of the linear part, the bias is unknown, and so is the rmse."""
    tabulation = piece.tabulation
    released = tabulation.released(release) if release.has_counts else np.full(tabulation.shape, np.nan)
    estimate = Estimate.unknown(piece.values(released).copy())
    estimate.variance[:] = linear_variance(mechanism, piece, released)
    estimate.variance_mcse[:] = 0 * estimate.variance
    exact = mechanism.linear and isinstance(piece.statistic, Linear)
    if exact:
        estimate.bias[:], estimate.mse[:] = 0, estimate.variance
    mark_certain(
        estimate, mechanism, piece, answer_certainty(mechanism, tabulation.places, tabulation.weights)
    )
    estimate.flag(Flag.APPROXIMATE, ~estimate.has(CERTAIN) & ~np.isnan(estimate.variance) & (not exact))
    estimate.flag(Flag.NO_COUNTS, not release.has_counts)

    # Laplace and geometric tails are too heavy for the normal interval at high confidence.
    gaussian = exact and mechanism.traits.gaussian
    normal = reporting.interval == "normal" or (reporting.interval == "auto" and gaussian)
    counts, scale = nonnegative_counts(mechanism, piece), estimate.std_error
    intervals.by_formula("normal" if normal else "census", estimate, scale, reporting.confidence, counts)
    if isinstance(piece.statistic, Ratio):  # However small the noise, 2 people of 2 is not certain.
        denominator = piece.statistic.denominator(piece.parts_of(released))
        person = 1 / np.where(denominator > 0, denominator, np.nan)
        np.minimum(estimate.lower, estimate.value - person, out=estimate.lower)
        np.maximum(estimate.upper, estimate.value + person, out=estimate.upper)
    return finish(estimate, scale, release, mechanism, piece, released, reporting)
