"""Errors from the linear part of the mechanism, with no replicates."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats
from dpvar.census.products import UNITS_PRESET
from dpvar.doubts import Doubt
from dpvar.errors import InputError
from dpvar.estimates.certainty import answer_certainty, mark_certain
from dpvar.estimates.evidence import Evidence
from dpvar.estimates.linear import Linearised
from dpvar.estimates.rows import Estimate
from dpvar.estimates.source import ErrorSource, EvidenceOf
from dpvar.flags import CERTAIN, Flag
from dpvar.mechanisms.interface import Certainty, Mechanism
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.statistics import OfCounts
from dpvar.release.model import Release
from dpvar.spec.reporting import Reporting

_LINEAR_PART = Doubt(
    "linear_part",
    "These variances are those of the mechanism's linear part. They leave out non-negativity, rounding and "
    'bounds, which matter most for small counts. The "bootstrap" method takes those in.',
)
_BIASED = Doubt(
    "bias_unknown",
    "Some rows hold counts near zero, or were fitted together with such counts. Raising those to zero "
    "pushes a sum one way, often by several standard errors, so these rows have no interval. Use the "
    '"bootstrap" method.',
    Flag.BIAS_UNKNOWN,
)
_NEAR_ZERO = 2
"""In standard errors. A true count this large is raised by under 3% of one."""


def check_closed_form(query: CompiledQuery, release: Release) -> None:
    statistic = query.cells.statistic
    if not release.has_counts and not statistic.additive:
        message = "the error of a ratio, rate or quantile depends on the counts, and this release has none."
        raise InputError.at(query.place, f"{message} Ask for counts, or upload the release with its counts.")
    if not statistic.smooth:
        is_rate = isinstance(statistic, OfCounts)
        field, what = ("rate.standard", "standardised rate") if is_rate else ("quantile", "quantile")
        field, what = (field, what) if statistic.has_contrast else ("mean", "comparison of means")
        raise InputError.at(
            f"{query.place}.{field}", f'a {what} has no closed form. Use the "bootstrap" method.'
        )


class ClosedForm(ErrorSource):
    def __init__(self, release: Release, mechanism: Mechanism) -> None:
        doubts = (
            [] if mechanism.linear else [_LINEAR_PART, *_too_rough(release), *_biased(release, mechanism)]
        )
        super().__init__(release, mechanism, doubts)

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
        "For the 2020 census, a closed form holds only for the totals of complete counties and tracts. Other "
        'rows would be up to five times off, and have no errors. Use the "bootstrap" method for them.'
    )
    doubts = [Doubt("no_closed_form", text, Flag.ERROR_UNKNOWN, [~nodes for nodes in held])]
    cells, is_occupancy = release.schema.count_cells, preset.name == UNITS_PRESET

    def is_rough(weights: sparse.csr_array) -> Bools:
        is_part = (weights[:, :cells] == 1).sum(axis=1) < cells
        return np.asarray((is_part & (not is_occupancy)) | (abs(weights[:, cells:]).sum(axis=1) > 0))

    doubts.append(replace(doubts[0], geographies=held, answers=is_rough))
    return doubts


def _biased(release: Release, mechanism: Mechanism) -> list[Doubt]:
    """A family that is fitted together shares the push from any of its counts, and hands it down."""
    if release.census or not release.has_counts:
        return []
    tree = release.tree
    near = [_near_zero(release, mechanism, depth) for depth in range(len(tree.levels))]
    if not mechanism.traits.cellwise:
        marks, is_top_down = (
            tree.holding(near[-1][0]),
            len({one.level for one in mechanism.measurements()}) > 1,
        )
        for depth in range(len(marks) if is_top_down else 0):
            marks[depth] = near[depth][0]
            if depth:
                starts = tree.child_starts[depth - 1]
                families = np.logical_or.reduceat(marks[depth], starts[:-1]) | marks[depth - 1]
                marks[depth] = np.repeat(families, np.diff(starts))
        return [replace(_BIASED, geographies=marks)]
    # Raising one cell only brings it nearer to the truth.
    leaves, cells = near[-1]
    marks, touched = tree.holding(leaves), cells.astype(float)
    several = [
        own & (np.diff(tree.descendant_starts(depth, tree.leaf_depth)) > 1) for depth, own in enumerate(marks)
    ]
    doubt = replace(_BIASED, geographies=marks, answers=lambda weights: abs(weights) @ touched > 0)
    return [
        replace(doubt, geographies=several),
        replace(doubt, areas_only=True),
        replace(doubt, answers=lambda weights: (abs(weights) @ touched > 0) & (np.diff(weights.indptr) > 1)),
    ]


def _near_zero(release: Release, mechanism: Mechanism, depth: int) -> tuple[Bools, Bools]:
    """The nodes of a level that have a cell which may have been raised, and the cells that any has so."""
    schema, counts, level = release.schema, release.counts[depth], release.tree.levels[depth]
    variances = dict.fromkeys((None, *schema.sums), 0.0)
    for one in (one for one in mechanism.measurements() if one.level == level):
        name = one.measurement if one.measurement in schema.sums else None
        variances[name] = max(variances[name], one.variance)
    is_raised = [mechanism.traits.nonnegative, *(own.nonnegative for own in release.spec.sums)]
    reach = np.repeat(_NEAR_ZERO * np.sqrt(list(variances.values())) * is_raised, schema.count_cells)
    if not mechanism.traits.cellwise:
        kinds = mechanism.certainty(depth, np.zeros(1, np.int64), sparse.eye_array(schema.size, format="csr"))
        reach[kinds[0] != Certainty.NOISY] = 0
    open_ = counts.keep(reach[counts.cells] > 0)
    low = open_.keep(open_.values < reach[open_.cells])
    nodes, cells = low.lengths > 0, np.bincount(low.cells, minlength=schema.size) > 0
    if not release.mechanism.presence_matters:  # An absent cell is a zero.
        nodes |= open_.lengths < np.count_nonzero(reach)
        cells |= (np.bincount(open_.cells, minlength=schema.size) < len(counts)) & (reach > 0)
    return nodes, cells
