"""Comparisons of rows of kept replicates with each other, with numbers and with published figures."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dpvar.arrays import Floats
from dpvar.caveats import Concerns
from dpvar.errors import InputError
from dpvar.estimates.comparisons import Side, difference
from dpvar.estimates.rows import CERTAIN, FOOTNOTE, Estimate, flag_names
from dpvar.estimates.warnings import see_rows
from dpvar.kept.job import KeptJob
from dpvar.kept.replies import ComparisonAnswer, ComparisonsReply
from dpvar.queries.areas import unshared
from dpvar.queries.compiled import CompiledQuery
from dpvar.spec.kept import Comparison, ComparisonsRequest, PublishedOperand, RowOperand
from dpvar.spec.reporting import Reporting

INDEPENDENT = (
    "The two sides of a comparison come from different sources, whose errors are taken to be independent. "
    "If they share noise, as two extracts of one release do, upload them as one release."
)


@dataclass(frozen=True, eq=False)
class _Operand:
    side: Side
    job: KeptJob | None = None
    query: CompiledQuery | None = None


def compare(
    job: KeptJob, request: ComparisonsRequest, open_job: Callable[[str], KeptJob]
) -> ComparisonsReply:
    """`open_job` opens the job that an operand names by its id."""
    comparer = _Comparer(job, open_job, Reporting(confidence=request.confidence))
    answers = [comparer.answer(asked, f"comparisons[{i}]") for i, asked in enumerate(request.comparisons)]
    return ComparisonsReply(comparisons=answers, footnote=FOOTNOTE, warnings=list(comparer.warnings))


class _Comparer:
    def __init__(self, job: KeptJob, open_job: Callable[[str], KeptJob], reporting: Reporting) -> None:
        self._jobs: dict[str | None, KeptJob] = {None: job}
        self._open_job, self._reporting, self._allowance = open_job, reporting, job.allowance()
        self.warnings: dict[str, None] = {}

    def answer(self, asked: Comparison, place: str) -> ComparisonAnswer:
        left, right = self._operand(asked.left, f"{place}.left"), self._operand(asked.right, f"{place}.right")
        a, b = left.side.estimate, right.side.estimate
        if left.job is not right.job and not (a.has(CERTAIN) | b.has(CERTAIN))[0]:
            self.warnings[INDEPENDENT] = None
        gap = self._gap(left, right)
        return ComparisonAnswer(
            name=asked.name,
            answer="yes" if gap.lower[0] > 0 else "no" if gap.upper[0] <= 0 else "unclear",
            left=_number(a.value),
            right=_number(b.value),
            difference=_number(gap.value),
            std_error=_number(gap.std_error),
            rmse=_number(gap.rmse),
            lower=_number(gap.lower),
            upper=_number(gap.upper),
            confidence=self._reporting.confidence,
            flags=flag_names(int(gap.flags[0])),
        )

    def _operand(self, operand: float | RowOperand | PublishedOperand, place: str) -> _Operand:
        if isinstance(operand, PublishedOperand):
            return _Operand(self._figure(operand.value, operand.std_error))
        if not isinstance(operand, RowOperand):
            return _Operand(self._figure(operand))
        job = self._job(operand.job_id)
        query = job.compile(operand, place, self._reporting, self._allowance)
        if query.rows != 1:
            remedy = "Name one geography or area, and use `where` in place of `by`."
            raise InputError.at(place, f"an operand must be one row, but this has {query.rows:,}. {remedy}")
        side, concerns = self._side(job, query), Concerns(job.caveats([query]))
        see_rows(concerns, query, side.estimate)
        self.warnings |= dict.fromkeys(concerns.warnings)
        return _Operand(side, job, query)

    def _gap(self, left: _Operand, right: _Operand) -> Estimate:
        """Where two rows ask the same of overlapping places, what they share cancels exactly."""
        job, ours, theirs, sides = left.job, left.query, right.query, (left.side, right.side)
        if job and job is right.job and ours and theirs and ours.cells.same_as(theirs.cells):
            rest = unshared(job.release, ours.places, theirs.places)
            if rest is not None and not rest.terms and not math.isnan(left.side.estimate.value[0]):
                sides = (self._figure(0), self._figure(0))
            elif rest is not None and ours.cells.statistic.additive:
                self._allowance.pay_for_rows(replace(ours, places=rest), job.kept, job.release, job.mechanism)
                first, second = (self._side(job, replace(ours, places=rest[i : i + 1])) for i in range(2))
                sides = (first, second)
        return difference(*sides, self._reporting)

    def _side(self, job: KeptJob, query: CompiledQuery) -> Side:
        result = job.estimate(next(query.pieces(1)), self._reporting)
        return Side(result.estimate, result.replicates, job)

    def _figure(self, value: float, std_error: float = 0) -> Side:
        return Side.published(np.array([value], float), std_error, self._reporting)

    def _job(self, job_id: str | None) -> KeptJob:
        """Two jobs on one release share its noise, so their rows are compared in one set of replicates."""
        if job_id is not None and job_id not in self._jobs:
            job = self._open_job(job_id)
            alike = (other for other in self._jobs.values() if other.input_hash == job.input_hash)
            self._jobs[job_id] = next(alike, job)
        return self._jobs[job_id]


def _number(one: Floats) -> float | None:
    return float(one[0]) + 0.0 if math.isfinite(one[0]) else None
