"""The summary of a districting plan, of two and their differences, or of many."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
from natsort import index_natsorted

from dpvar.analysis.district_differences import plan_differences
from dpvar.analysis.district_figures import Calculator, Figures
from dpvar.analysis.district_plans import Districts, PlanReader
from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import Majority, rows_reply
from dpvar.arrays import batches
from dpvar.doubts import DoubtLog
from dpvar.estimates import plans
from dpvar.estimates.row_tables import labelled
from dpvar.estimates.rows import Estimate
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.queries.places import AREA
from dpvar.spec.districts import DistrictOptions, DistrictsRequest
from dpvar.spec.kept import AssignmentSpec

_VALUES_AT_ONCE = 2**21


def summarize_plans(
    job: KeptJob,
    given: Sequence[Any],
    options: DistrictOptions,
    columns: AssignmentSpec,
    limits: Limits,
    blocks: Any = None,
) -> dict[str, Any]:
    """As a `DistrictsReply`. `given` holds the plan, and perhaps the other, as a `PlanReader` takes them."""
    log, rows, majorities, found = DoubtLog(), _Rows(), list[Majority](), []
    calculator = Calculator(job, options, log)
    read = PlanReader(job.release, columns, limits, blocks).plans(*given)
    is_pair = given[1:] and given[1] is not None
    for plan, figures in zip(read, _figures(calculator, read, job, is_pair=bool(is_pair)), strict=True):
        districts = plan.places.names.to_pylist()
        order = np.array(index_natsorted(districts))
        names = [districts[i] for i in order]
        for query, some in figures.items():
            estimate = some.rows.side.estimate.take(some.positions(order))
            rows.add(query, plan.name, names, some, estimate)
            if some.of_districts and some.groups:
                majorities += _majorities(plan.name, names, some.groups, estimate, options.threshold)
        if is_pair:
            found.append((dict(zip(names, order.tolist(), strict=True)), figures))
    if is_pair:
        names, gaps = plan_differences(calculator, options.threshold, log, *found[0], *found[1])
        for query, gap in gaps.items():
            rows.add(query, "difference", names, found[0][1][query], gap)
    return rows_reply(rows.table(calculator.reporting.confidence), log.raised, majorities=majorities)


def summarize(job: KeptJob, request: DistrictsRequest) -> dict[str, Any]:
    return summarize_plans(job, [request.plan, request.other_plan], request, AssignmentSpec(), DEFAULT_LIMITS)


def _figures(
    calculator: Calculator, read: Sequence[Districts], job: KeptJob, *, is_pair: bool
) -> Iterator[dict[str, Figures]]:
    """Each of a pair has doubts of its own, and so is computed alone."""
    values = (len(calculator.groups) + 2) * job.kept.replicates
    sizes = np.array(
        [
            len(plan.places) * values + sum(len(own.nodes) for own in plan.places.terms.values())
            for plan in read
        ]
    )
    for span in batches(sizes, 0 if is_pair else _VALUES_AT_ONCE):
        yield from calculator.figures(read[span])


def _majorities(
    plan: str, names: list[str], groups: Sequence[str], shares: Estimate, threshold: float
) -> Iterator[Majority]:
    classes = (some.reshape(len(names), -1).T for some in plans.majorities(shares, threshold))
    for group, surely, possibly in zip(groups, *classes, strict=True):
        yield Majority(
            plan=plan,
            group=group,
            surely=list(compress(names, surely)),
            possibly=list(compress(names, possibly)),
            not_majority=list(compress(names, ~surely & ~possibly)),
        )


class _Rows:
    """A summary's rows, as they are gathered."""

    def __init__(self) -> None:
        self._estimates: list[Estimate] = []
        self._labels: list[tuple[str, str, str, str, str | None]] = []

    def add(self, query: str, plan: str, names: list[str], some: Figures, estimate: Estimate) -> None:
        level, places = (AREA, names) if some.of_districts else ("plan", ["all"])
        groups: Sequence[str | None] = some.groups or [None]
        self._labels += [(query, level, place, plan, group) for place in places for group in groups]
        self._estimates.append(estimate)

    def table(self, confidence: float) -> pa.Table:
        queries, levels, places, names, groups = zip(*self._labels, strict=True)
        return labelled(
            Estimate.joined(self._estimates),
            confidence,
            queries,
            levels,
            places,
            {"plan": names, "group": groups},
        )
