"""Errors from the linear part of the mechanism, with no replicates."""

from dataclasses import replace

import numpy as np

from dpvar.arrays import Floats
from dpvar.doubts import Doubt
from dpvar.errors import InputError
from dpvar.estimates.certainty import answer_certainty, mark_certain
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.linear import Linearised
from dpvar.estimates.rows import Estimate
from dpvar.estimates.source import ErrorSource, EvidenceOf
from dpvar.flags import CERTAIN, Flag
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.statistics import OfCounts
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting

_LINEAR_PART = Doubt(
    "linear_part",
    "These variances are those of the mechanism's linear part. They leave out non-negativity, rounding and "
    'bounds, which matter most for small counts. The "bootstrap" method takes those in.',
)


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


class ClosedForm(ErrorSource):
    def __init__(self, release: Release, mechanism: Mechanism) -> None:
        super().__init__(release, mechanism, [] if mechanism.linear else [_LINEAR_PART, *_too_rough(release)])

    def estimator(self, query: CompiledQuery, reporting: Reporting) -> EvidenceOf:
        return self._evidence

    def _evidence(self, piece: Piece, released: Floats) -> Evidence:
        """Where the variance is only that of the linear part, the bias is unknown, and so is the rmse."""
        mechanism, tabulation = self.mechanism, piece.tabulation
        estimate = Estimate.unknown(piece.values(released).copy())
        linear = Linearised(self.release, mechanism, piece, released)
        estimate.variance[:] = linear.variance()
        estimate.variance_mcse[:] = 0 * estimate.variance
        exact = mechanism.linear and piece.statistic.additive
        if exact:
            estimate.bias[:], estimate.mse[:] = 0, estimate.variance
        kinds = answer_certainty(mechanism, tabulation.places, tabulation.weights)
        mark_certain(estimate, mechanism, piece, kinds)
        estimate.flag(Flag.APPROXIMATE, ~estimate.has(CERTAIN) & ~np.isnan(estimate.variance) & (not exact))
        estimate.flag(Flag.NO_COUNTS, not self.release.has_counts)
        return Evidence(
            estimate, estimate.std_error, gaussian=exact and mechanism.traits.gaussian, linear=linear
        )


def _too_rough(release: Release) -> list[Doubt]:
    """Most of a census histogram's cells are empty, so non-negativity shapes nearly every error.

    Only a total is fitted before the detail, and only on the spine. Occupancy has two cells, and no detail.
    """
    if not (release.census and release.mechanism.nonnegative):
        return []
    tree, preset = release.tree, release.census.preset
    on_spine = tree.at_levels("root", "state", "county", "tract")
    held = [nodes & release.whole(depth) & (not preset.universe) for depth, nodes in enumerate(on_spine)]
    text = (
        "For the 2020 census, a closed form holds only for the totals of whole counties and tracts. Other "
        'rows would be up to five times off, and have no errors. Use the "bootstrap" method for them.'
    )
    doubts = [Doubt("no_closed_form", text, Flag.ERROR_UNKNOWN, [~nodes for nodes in held])]
    if preset.name != "census-2020-pl94-units":
        doubts.append(
            replace(doubts[0], geographies=held, answers=lambda w: (w == 1).sum(axis=1) < w.shape[1])
        )
    return doubts
