"""Questions to a finished job's kept replicates. Nothing is solved, so they are answered at once."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dpvar.arrays import Floats
from dpvar.errors import InputError, LimitError
from dpvar.estimates.bootstrap import Bootstrapped, bootstrap
from dpvar.estimates.comparisons import Side, covariance_matrix, difference
from dpvar.estimates.pools import Pools
from dpvar.estimates.row_tables import as_dicts, axis_names, row_batch
from dpvar.estimates.rows import FOOTNOTE, Row, flag_names
from dpvar.kept.pricing import DEFAULT_MAX_WORK, Allowance
from dpvar.kept.replies import ComparisonAnswer, ComparisonsReply, CovarianceReply, queries_reply
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import CompiledQuery, Piece, compile_query, query_warnings
from dpvar.queries.places import level_places
from dpvar.release.model import Release
from dpvar.replicates.export import histogram_table, row_replicate_batches, row_replicate_schema
from dpvar.replicates.kept import KeptAnswers, KeptHistograms
from dpvar.spec.kept import (
    ComparisonsRequest,
    PublishedOperand,
    QueriesRequest,
    RowOperand,
    RowsRequest,
)
from dpvar.spec.query import Query
from dpvar.spec.reporting import Reporting
from dpvar.summary import input_hash

MAX_COVARIANCE_ROWS = 500


class KeptJob:
    """A job that kept its replicates. Open it once: threads may share it."""

    def __init__(self, folder: Path, release: Release, max_work: int = DEFAULT_MAX_WORK) -> None:
        self.release = release
        self.kept = KeptHistograms(folder, release)
        self.mechanism = build_mechanism(release)
        self.input_hash = input_hash(release)
        self._pools = Pools(release, self.mechanism)
        self._max_work = max_work

    def query(self, request: QueriesRequest) -> dict[str, Any]:
        """The rows that a job with these queries and this seed would give, in the shape of `Estimates`."""
        queries = self._compile_all(request.queries, request)
        axes = axis_names(queries)
        batches = [
            row_batch(piece, self.estimate(piece, request).estimate, axes, request.confidence)
            for piece in self._pieces(queries)
        ]
        fallbacks = self._pools.fallback_warnings(queries, request, self.kept.replicates)
        return queries_reply(pa.Table.from_batches(batches), [*query_warnings(queries), *fallbacks])

    def covariance(self, request: RowsRequest) -> CovarianceReply:
        reporting = Reporting()
        queries = self._compile_all(request.queries, reporting)
        if (rows := sum(query.rows for query in queries)) > MAX_COVARIANCE_ROWS:
            message = f"these have {rows:,} rows, and a matrix may have {MAX_COVARIANCE_ROWS}. Ask for fewer."
            raise LimitError.at("queries", message)
        results = [(piece, self.estimate(piece, reporting)) for piece in self._pieces(queries)]
        axes = axis_names(queries)
        batches = [row_batch(piece, result.estimate, axes, reporting.confidence) for piece, result in results]
        matrix = covariance_matrix(
            np.concatenate([result.estimate.value for _, result in results]),
            np.concatenate([result.replicates for _, result in results]),
        )
        warnings = list(query_warnings(queries))
        if rows >= self.kept.replicates:
            warnings.append(
                f"With {self.kept.replicates} replicates, a matrix of {rows} rows has no inverse."
            )
        return CovarianceReply(
            estimates=[Row(**row) for row in as_dicts(pa.Table.from_batches(batches))],
            covariance=np.where(np.isnan(matrix), np.array(None), matrix + 0.0).tolist(),
            footnote=FOOTNOTE,
            warnings=warnings,
        )

    def compare(self, request: ComparisonsRequest, open_job: Callable[[str], "KeptJob"]) -> ComparisonsReply:
        """`open_job` opens the job that an operand names by its id."""
        allowance, reporting = Allowance(self._max_work), Reporting(confidence=request.confidence)
        jobs: dict[str | None, KeptJob] = {None: self}
        queries: list[CompiledQuery] = []

        def side(operand: float | RowOperand | PublishedOperand, place: str) -> Side:
            if isinstance(operand, PublishedOperand):
                return Side.published(operand.value, operand.std_error, request.confidence)
            if not isinstance(operand, RowOperand):
                return Side.published(operand, 0, request.confidence)
            if operand.job_id is not None and operand.job_id not in jobs:
                jobs[operand.job_id] = _unless_open(open_job(operand.job_id), list(jobs.values()))
            job = jobs[operand.job_id]
            queries.append(query := job._compile(operand, place, reporting, allowance))
            if query.rows != 1:
                remedy = "Name one geography or area, and use `where` in place of `by`."
                raise InputError.at(
                    place, f"an operand must be one row, but this has {query.rows:,}. {remedy}"
                )
            result = job.estimate(next(query.pieces(1)), reporting)
            return Side(result.estimate, result.replicates, job)

        answers = []
        for i, asked in enumerate(request.comparisons):
            left, right = (
                side(asked.left, f"comparisons[{i}].left"),
                side(asked.right, f"comparisons[{i}].right"),
            )
            answers.append(_answer(asked.name, left, right, request.confidence))
        return ComparisonsReply(
            comparisons=answers, footnote=FOOTNOTE, warnings=list(query_warnings(queries))
        )

    def histograms(self, level: str | None = None, geographies: Sequence[str] = ()) -> pa.RecordBatchReader:
        """The replicates at one level, the lowest by default: all of it, or what is in `geographies`."""
        level = level or self.release.tree.levels[-1]
        query = Query.model_construct(name="", level=level, within=list(geographies) or None)
        [(depth, terms)] = level_places(query, self.release, "replicates").terms.items()
        return histogram_table(self.release, self.kept, depth, terms.nodes)

    def row_replicates(self, request: RowsRequest) -> pa.RecordBatchReader:
        reporting = Reporting(interval="census")  # No interval is shown, so no pool is read.
        queries = self._compile_all(request.queries, reporting)
        axes = axis_names(queries)
        for query in queries:
            for depth, terms in query.places.terms.items():
                self.kept.verify(depth, terms.nodes)

        def batches() -> Iterator[pa.RecordBatch]:
            for piece in self._pieces(queries):
                result = self.estimate(piece, reporting)
                yield from row_replicate_batches(piece, result.estimate.value, result.replicates, axes)

        return pa.RecordBatchReader.from_batches(row_replicate_schema(axes, self.kept.replicates), batches())

    def estimate(self, piece: Piece, reporting: Reporting) -> Bootstrapped:
        released = piece.tabulation.released(self.release)
        answers = piece.tabulation.fetched(self.kept.fetch, self.kept.replicates)
        pooled = None
        if (pool := self._pools.tabulation(piece.query, reporting)) is not None:
            read = partial(KeptAnswers(self.kept, [pool]).answers, 0)
            pooled = self._pools.of(piece, pool, read, self.kept.replicates, reporting.confidence)
        return bootstrap(self.release, self.mechanism, piece, released, answers, reporting, pooled)

    def _pieces(self, queries: Sequence[CompiledQuery]) -> Iterator[Piece]:
        return (piece for query in queries for piece in query.pieces(self.kept.replicates))

    def _compile_all(self, queries: Sequence[Query], reporting: Reporting) -> list[CompiledQuery]:
        allowance = Allowance(self._max_work)
        return [
            self._compile(query, f"queries[{i}]", reporting, allowance) for i, query in enumerate(queries)
        ]

    def _compile(self, query: Query, place: str, reporting: Reporting, allowance: Allowance) -> CompiledQuery:
        allowance.pay_to_compile(query, self.release.schema.size, place)
        compiled = compile_query(query, self.release, self.mechanism, place)
        allowance.pay_for_rows(compiled, self.kept)
        if (pool := self._pools.tabulation(compiled, reporting)) is not None:
            allowance.pay_for_pool(pool, self.kept, place)
        return compiled


def _unless_open(job: KeptJob, opened: Sequence[KeptJob]) -> KeptJob:
    """Two jobs on one release share its noise, so their rows must be compared in one set of replicates."""
    return next((other for other in opened if other.input_hash == job.input_hash), job)


def _answer(name: str, left: Side, right: Side, confidence: float) -> ComparisonAnswer:
    gap = difference(left, right, confidence)
    return ComparisonAnswer(
        name=name,
        answer="yes" if gap.lower[0] > 0 else "no" if gap.upper[0] <= 0 else "unclear",
        left=_number(left.estimate.value),
        right=_number(right.estimate.value),
        difference=_number(gap.value),
        std_error=_number(gap.std_error),
        rmse=_number(gap.rmse),
        lower=_number(gap.lower),
        upper=_number(gap.upper),
        confidence=confidence,
        flags=flag_names(int(gap.flags[0])),
    )


def _number(one: Floats) -> float | None:
    return None if math.isnan(one[0]) else float(one[0]) + 0.0
