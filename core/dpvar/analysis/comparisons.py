"""Comparisons of rows of kept replicates with each other, with numbers and with published figures."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.analysis.differences import Compared, differences
from dpvar.analysis.job import KeptJob
from dpvar.analysis.replies import ComparisonAnswer, ComparisonsReply, said_of
from dpvar.analysis.shared_noise import MAY_SHARE_NOISE, SAME_STATE, in_one_state, may_be_opposed, share_a_run
from dpvar.arrays import Bools, Ints
from dpvar.doubts import Doubt, DoubtLog
from dpvar.effort import checkpoint
from dpvar.errors import InputError
from dpvar.estimates.intervals import widen
from dpvar.estimates.row_tables import as_dicts, axis_names, labelled, row_batch
from dpvar.estimates.rows import Estimate
from dpvar.flags import CERTAIN
from dpvar.queries.cells import thresholds
from dpvar.queries.compiled import CompiledQuery
from dpvar.spec.kept import Comparison, ComparisonsRequest, PublishedOperand, RowOperand
from dpvar.spec.reporting import Reporting
from dpvar.spec.selection import Numbers

INDEPENDENT = Doubt(
    "independent_sides",
    "The two sides of a comparison come from different sources, whose errors are taken to be independent. "
    "If they share noise, as two extracts of one release do, upload them as one release.",
)
_LABELS = ("level", "geography", "cell", "geoid", "geography_name")
_ERRORS = ("moe", "std_error", "rmse", "lower", "upper", "confidence")
_ROWS_AT_ONCE = 1000


def compare(
    job: KeptJob, request: ComparisonsRequest, open_job: Callable[[str], KeptJob]
) -> ComparisonsReply:
    """`open_job` opens the job that an operand names by its id."""
    comparer = _Comparer(job, open_job, request.over(job.reporting))
    answers = [
        answer
        for i, asked in enumerate(request.comparisons)
        for answer in comparer.answers(asked, f"comparisons[{i}]")
    ]
    return ComparisonsReply(comparisons=answers, **said_of(comparer.log.raised))


def comparison_rows(reply: Mapping[str, Any]) -> pa.RecordBatchReader:
    """A dumped `ComparisonsReply` as a table, with a column for each attribute, and with its notes."""
    answers, numbers = reply["comparisons"], ("left", "right", "difference", *_ERRORS)
    columns = {
        name: pa.array([one[name] for one in answers], pa.string()) for name in ("name", "level", "geography")
    }
    for axis in dict.fromkeys(axis for one in answers for axis in one["cell"]):
        name = f"{axis}_category" if axis in ComparisonAnswer.model_fields else axis
        columns[name] = pa.array([one["cell"].get(axis) for one in answers], pa.string())
    types = {"answer": pa.string(), **dict.fromkeys(numbers, pa.float64()), "flags": pa.list_(pa.string())}
    types |= {"geoid": pa.string(), "geography_name": pa.string()}
    if any(one["privacy_share"] is not None for one in answers):
        types["privacy_share"] = pa.float64()
    columns |= {name: pa.array([one[name] for one in answers], kind) for name, kind in types.items()}
    notes = {"footnote": reply["footnote"], "warnings": json.dumps(reply["warnings"])}
    return pa.table(columns, metadata=notes).to_reader()


class _Comparer:
    def __init__(self, job: KeptJob, open_job: Callable[[str], KeptJob], reporting: Reporting) -> None:
        self._jobs: dict[str | None, KeptJob] = {None: job}
        self._open_job, self._reporting, self._allowance = open_job, reporting, job.allowance()
        self.log = DoubtLog()

    def answers(self, asked: Comparison, place: str) -> Iterator[ComparisonAnswer]:
        assert not isinstance(asked.left, Numbers)
        left = self._operand(asked.left, f"{place}.left", asked)
        rows = np.arange(len(left.side.estimate.value))
        self._allowance.pay_for_answers(len(rows), place)
        if isinstance(asked.right, Numbers):
            assert isinstance(asked.left, RowOperand)
            assert left.job
            assert left.query
            numbers = thresholds(
                asked.right, asked.left, left.job.release, left.query.places, f"{place}.right"
            )
            right, matched = Compared.of_figures(numbers, self._reporting), rows
        else:
            right = self._operand(asked.right, f"{place}.right", asked)
            matched = _matched(left.query, right.query, f"{place}.right") if right.query else 0 * rows
            if left.job is right.job:
                _check_units(asked, place)
        a, b = left.side.estimate, right.side.estimate.take(matched)
        gap = differences(left, right, (rows, matched), self._reporting, self._allowance)
        if left.job is not right.job and (noisy := ~(a.has(CERTAIN) | b.has(CERTAIN))).any():
            doubt, near = _shared_noise(left, right, (rows, matched), noisy, asked, place)
            gap.doubt(doubt, near)
            widen(gap)
            for one in [doubt] * bool(near.any()) + [INDEPENDENT] * bool((noisy & ~near).any()):
                self.log.add(one, asked.name)
        for i, row in enumerate(self._as_rows(gap, left.query if asked.each_row else None)):
            yield ComparisonAnswer(
                name=asked.name,
                answer=_answer(gap.value[i], gap.lower[i], gap.upper[i]),
                left=_number(a.value[i]),
                right=_number(b.value[i]),
                difference=row["value"],
                **{name: row[name] for name in (*_ERRORS, "flags")},
                **{name: row[name] for name in _LABELS},
                privacy_share=row.get("privacy_share"),
            )

    def _as_rows(self, gap: Estimate, query: CompiledQuery | None) -> Iterator[dict[str, Any]]:
        confidence, start = self._reporting.confidence, 0
        if query is None:
            yield from as_dicts(labelled(gap, confidence, "", None, [None], {}))
            return
        has_chance = not np.isnan(gap.chance).all()
        for piece in query.pieces(2**20 // _ROWS_AT_ONCE):
            checkpoint()
            some, start = gap.take(slice(start, start + piece.rows)), start + piece.rows
            yield from as_dicts(pa.table(row_batch(piece, some, axis_names([query]), confidence, has_chance)))

    def _operand(
        self, operand: float | RowOperand | PublishedOperand, place: str, asked: Comparison
    ) -> Compared:
        if isinstance(operand, PublishedOperand):
            return Compared.of_figures(operand.value, self._reporting, operand.std_error)
        if not isinstance(operand, RowOperand):
            return Compared.of_figures(operand, self._reporting)
        job = self._job(operand.job_id)
        query = job.compile(operand, place, self._reporting, self._allowance)
        if query.rows != 1 and not asked.each_row:
            remedy = "Name one geography or area, and use `where` in place of `by`. Or set `each_row`."
            raise InputError.at(place, f"an operand must be one row, but this has {query.rows:,}. {remedy}")
        return Compared.of(job, replace(query, name=asked.name), self._reporting, self.log)

    def _job(self, job_id: str | None) -> KeptJob:
        """Two jobs on one release share its noise, so their rows are compared in one set of replicates."""
        if job_id is not None and job_id not in self._jobs:
            job = self._open_job(job_id)
            alike = (other for other in self._jobs.values() if other.input_hash == job.input_hash)
            self._jobs[job_id] = next(alike, job)
        return self._jobs[job_id]


def _check_units(asked: Comparison, place: str) -> None:
    def amount(side: RowOperand) -> str | None:
        name, is_ratio = side.mean or side.sum, side.share_of is not None or side.ratio_to is not None
        return name if isinstance(name, str) and not is_ratio else None

    if isinstance(asked.left, RowOperand) and isinstance(asked.right, RowOperand):
        ours, theirs = amount(asked.left), amount(asked.right)
        if (ours is None) != (theirs is None):
            message = f'one side is an amount of "{ours or theirs}" and the other is not, so they have no'
            raise InputError.at(place, f"{message} difference. Give both sides a `sum` or a `mean`.")


def _shared_noise(
    left: Compared, right: Compared, pairs: tuple[Ints, Ints], noisy: Bools, asked: Comparison, place: str
) -> tuple[Doubt, Bools]:
    """Which differences have sides, from two sources, whose errors may pull against each other."""
    near = np.zeros(len(noisy), bool)
    if left.job and left.query and right.job and right.query:
        releases, places = (left.job.release, right.job.release), (left.query.places, right.query.places)
        if not all(release.census for release in releases):
            opposed = not asked.independent and may_be_opposed(left.job, right.job, (left.query, right.query))
            return MAY_SHARE_NOISE, noisy & opposed
        if share_a_run(*releases):
            numbers = pairs[0][noisy] // left.query.width, pairs[1][noisy] // right.query.width
            near[noisy] = in_one_state(releases, places, numbers, place)
    return SAME_STATE, near


def _matched(left: CompiledQuery | None, right: CompiledQuery, place: str) -> Ints:
    """For each row on the left: the one on the right with its geography and categories, or the only one."""
    if left is None:
        return np.zeros(1, np.int64)
    places = np.zeros(len(left.places), np.int64)
    if len(right.places) > 1:
        places = _among(left.places.names, right.places.names, place, "Ask for the same geographies, or one.")
    cells, sizes = np.zeros(1, np.int64), [len(axis.categories) for axis in left.cells.axes]
    names = [axis.name for axis in left.cells.axes]
    for axis in (axis for axis in right.cells.axes if len(axis.categories) > 1):
        if axis.name not in names:
            message = f'this is broken down by "{axis.name}", and the left is not. Remove it from `by`.'
            raise InputError.at(place, message)
        own = names.index(axis.name)
        labels = (pa.array(one.categories) for one in (left.cells.axes[own], axis))
        codes = _among(next(labels), next(labels), place, "Ask for the same categories, or one.")
        cells = cells * len(axis.categories) + codes.reshape(
            [-1 if name == axis.name else 1 for name in names]
        )
    return np.add.outer(places * right.width, np.broadcast_to(cells, sizes or 1).ravel()).ravel()


def _among(wanted: pa.StringArray, names: pa.StringArray, place: str, remedy: str) -> Ints:
    found = np.asarray(pc.index_in(wanted, value_set=names).fill_null(-1).to_numpy(), np.int64)
    if (found < 0).any():
        raise InputError.at(place, f'this has no row for "{wanted[int(np.argmax(found < 0))]}". {remedy}')
    return found


def _answer(difference: float, lower: float, upper: float) -> Literal["yes", "no", "unclear"] | None:
    if math.isnan(difference) and math.isnan(lower):
        return None
    return "yes" if lower > 0 else "no" if upper <= 0 else "unclear"


def _number(value: float) -> float | None:
    return float(value) + 0.0 if math.isfinite(value) else None
