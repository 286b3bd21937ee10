"""Errors from the linear part of the mechanism, with no replicates."""

import numpy as np

from dpvar.errors import InputError
from dpvar.estimates.certainty import answer_certainty, mark_certain
from dpvar.estimates.derived import derived
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.grading import finish
from dpvar.estimates.linear import Linearised
from dpvar.estimates.rows import CERTAIN, Estimate, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.statistics import OfCounts
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting


def check_closed_form(query: CompiledQuery, release: Release) -> None:
    statistic = query.cells.statistic
    if not release.has_counts and not statistic.additive:
        message = "the error of a ratio, rate or quantile depends on the counts, and this release has none."
        raise InputError.at(query.place, f"{message} Ask for counts, or upload the release with its counts.")
    if not statistic.smooth:
        is_rate = isinstance(statistic, OfCounts)
        field, what = ("rate.standard", "standardised rate") if is_rate else ("quantile", "quantile")
        raise InputError.at(
            f"{query.place}.{field}", f'a {what} has no closed form. Use the "bootstrap" method.'
        )


def closed_form(release: Release, mechanism: Mechanism, piece: Piece, reporting: Reporting) -> Estimate:
    """Where the variance is only that of the linear part, the bias is unknown, and so is the rmse."""
    if isinstance(piece.statistic, OfCounts):
        return derived(piece, closed_form(release, mechanism, piece.of_counts, reporting), None, reporting)[0]
    tabulation = piece.tabulation
    released = tabulation.released(release) if release.has_counts else np.full(tabulation.shape, np.nan)
    estimate = Estimate.unknown(piece.values(released).copy())
    linear = Linearised(release, mechanism, piece, released)
    estimate.variance[:] = linear.variance()
    estimate.variance_mcse[:] = 0 * estimate.variance
    exact = mechanism.linear and piece.statistic.additive
    if exact:
        estimate.bias[:], estimate.mse[:] = 0, estimate.variance
    mark_certain(
        estimate, mechanism, piece, answer_certainty(mechanism, tabulation.places, tabulation.weights)
    )
    estimate.flag(Flag.APPROXIMATE, ~estimate.has(CERTAIN) & ~np.isnan(estimate.variance) & (not exact))
    estimate.flag(Flag.NO_COUNTS, not release.has_counts)

    evidence = Evidence(
        estimate, estimate.std_error, gaussian=exact and mechanism.traits.gaussian, linear=linear
    )
    return finish(evidence, release, mechanism, piece, released, reporting)
