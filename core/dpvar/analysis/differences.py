"""Differences between rows of kept replicates, in which whatever two places share cancels exactly."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dpvar.analysis.job import KeptJob
from dpvar.analysis.pricing import Allowance
from dpvar.arrays import Floats, Ints
from dpvar.doubts import DoubtLog
from dpvar.effort import check_memory
from dpvar.estimates.chance import shared_chance
from dpvar.estimates.comparisons import Side, difference
from dpvar.estimates.result import answer
from dpvar.estimates.rows import Estimate
from dpvar.flags import Flag
from dpvar.queries.areas import unshared
from dpvar.queries.compiled import CompiledQuery
from dpvar.spec.reporting import Reporting

_BYTES_PER_VALUE = 64
"""A difference's replicates are held several times over while its moments are taken."""


@dataclass(frozen=True, eq=False)
class Compared:
    """One side of some differences: all the rows of a query, or else figures from elsewhere."""

    side: Side
    job: KeptJob | None = None
    query: CompiledQuery | None = None

    @classmethod
    def of(
        cls, job: KeptJob, query: CompiledQuery, reporting: Reporting, log: DoubtLog | None = None
    ) -> Self:
        needed = query.rows * job.kept.replicates * _BYTES_PER_VALUE
        check_memory(needed, query.place, f"comparing {query.rows:,} rows", "Compare fewer at once.")
        return cls(answer(job.source, [query], reporting, log).joined(), job, query)

    @classmethod
    def of_figures(cls, values: Floats | float, reporting: Reporting, std_error: float = 0) -> Self:
        return cls(Side.published(np.array(values, float, ndmin=1), std_error, reporting))


def differences(
    left: Compared, right: Compared, pairs: tuple[Ints, Ints], reporting: Reporting, allowance: Allowance
) -> Estimate:
    """For each pair of row numbers: that row of the left, less that of the right."""
    job, ours, theirs = left.job, left.query, right.query
    shared = (
        shared_chance(job.release, ours, theirs, pairs) if job and job is right.job and ours and theirs else 0
    )
    gap = difference(left.side.take(pairs[0]), right.side.take(pairs[1]), reporting, shared)
    if not (job and job is right.job and ours and theirs and ours.cells.same_as(theirs.cells)):
        return gap
    # Only sums cancel in part. Any other statistic does if its two places are the same.
    additive, width = ours.cells.statistic.additive, ours.width
    rows = np.arange(len(gap.value)) if additive else np.flatnonzero(gap.value == 0)
    places, of_rows = np.unique(
        [pairs[0][rows] // width, pairs[1][rows] // width], axis=1, return_inverse=True
    )
    if not len(rows):
        return gap
    overlap, rest = unshared(job.release, ours.places, theirs.places, (places[0], places[1]))
    if not overlap.any():
        return gap
    rows, of_rows = rows[overlap[of_rows]], (np.cumsum(overlap) - 1)[of_rows[overlap[of_rows]]]
    differ = rest.having({depth: terms.weights != 0 for depth, terms in rest.terms.items()})
    same = ~(differ[::2] | differ[1::2])[of_rows] & ~np.isnan(gap.value[rows])
    incomplete = gap.has(Flag.INCOMPLETE_GEOGRAPHY)
    if additive and not same.all():
        remainders = replace(ours, places=rest)
        allowance.pay_for_rows(remainders, job.kept, job.release, job.mechanism)
        side, firsts = (
            Compared.of(job, remainders, reporting).side,
            2 * of_rows * width + pairs[0][rows] % width,
        )
        gap.put(rows, difference(side.take(firsts), side.take(firsts + width), reporting))
    gap.flag(Flag.INCOMPLETE_GEOGRAPHY, incomplete)
    cancel(gap, rows[same], reporting)
    return gap


def cancel(gap: Estimate, rows: Ints, reporting: Reporting) -> None:
    """Makes some differences exactly zero, in as much of their places as the upload holds."""
    incomplete, zero = (
        gap.has(Flag.INCOMPLETE_GEOGRAPHY),
        Compared.of_figures(np.zeros(len(rows)), reporting).side,
    )
    gap.put(rows, difference(zero, zero, reporting))
    gap.flag(Flag.INCOMPLETE_GEOGRAPHY, incomplete)
