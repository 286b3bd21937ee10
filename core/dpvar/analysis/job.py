"""Questions to a finished job's kept replicates. Nothing is solved, so they are answered at once."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from dpvar.analysis.pricing import DEFAULT_MAX_WORK, Allowance
from dpvar.analysis.replies import rows_reply
from dpvar.arrays import Floats, offsets
from dpvar.doubts import TOTAL_UNCERTAINTY, Doubt
from dpvar.effort import check_memory
from dpvar.errors import InputError, LimitError, Problem
from dpvar.estimates.chance import shared_chance
from dpvar.estimates.comparisons import Side, covariance_matrix
from dpvar.estimates.result import answer, joined
from dpvar.estimates.row_tables import axis_names, with_warnings
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import CompiledQuery, check_rows, compile_query
from dpvar.queries.places import level_places
from dpvar.release.model import Release
from dpvar.replicates.export import histogram_table, row_replicate_batches, row_replicate_schema
from dpvar.replicates.source import KeptSource
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.kept import QueriesRequest, RowsRequest
from dpvar.spec.query import Query
from dpvar.spec.reporting import Reporting
from dpvar.summary import input_hash

MAX_COVARIANCE_ROWS = 500
_NOISE_ALONE = Doubt(
    "exact_events", "Replicates show the privacy noise alone, and not the chance of the events."
)
_NO_POOLS = Reporting(interval="census")
"""For replies that show no interval."""


class KeptJob:
    """A job that kept its replicates. Open it once: threads may share it."""

    def __init__(
        self,
        source: KeptSource,
        max_work: int = DEFAULT_MAX_WORK,
        *,
        reporting: Reporting | None = None,
        max_rows: int = sys.maxsize,
    ) -> None:
        """`reporting` is the job's own."""
        self.source, self.reporting = source, reporting or Reporting()
        self.release, self.kept, self.mechanism = source.release, source.kept, source.mechanism
        self.max_rows, self._max_work = max_rows, max_work

    @classmethod
    def open(cls, folder: Path, release: Release, *, doubts: Sequence[Doubt] = (), **options: Any) -> Self:
        """`doubts` are those about the job itself."""
        return cls(KeptSource.open(folder, release, build_mechanism(release), doubts), **options)

    @cached_property
    def input_hash(self) -> str:
        return input_hash(self.release)

    def query(self, request: QueriesRequest) -> dict[str, Any]:
        """The rows that a job with these queries and this seed would give, as an `EstimatesReply`."""
        reporting = request.over(self.reporting)
        result = answer(self.source, self._compile_all(request.queries, reporting), reporting)
        return rows_reply(pa.Table.from_batches(result.batches()), result.log.raised, next=None)

    def covariance(self, request: QueriesRequest) -> dict[str, Any]:
        """As a `CovarianceReply`."""
        reporting = request.over(self.reporting)
        queries = self._compile_all(request.queries, reporting)
        if (rows := sum(query.rows for query in queries)) > MAX_COVARIANCE_ROWS:
            message = f"these have {rows:,} rows, and a matrix may have {MAX_COVARIANCE_ROWS}. Ask for fewer."
            raise LimitError.at("queries", message)
        result, parts = answer(self.source, queries, reporting), list[Side]()
        table, whole = pa.Table.from_batches(result.batches(parts.append)), joined(parts)
        assert whole.replicates is not None
        matrix = covariance_matrix(whole.estimate.value, whole.replicates)
        starts = offsets(np.array([query.rows for query in queries])).tolist()
        by_chance = [
            (start, query) for start, query in zip(starts, queries, strict=False) if query.has_chance
        ]
        for (i, left), (j, right) in product(by_chance, repeat=2):
            ours, theirs = np.indices((left.rows, right.rows)).reshape(2, -1)
            matrix[i + ours, j + theirs] += shared_chance(self.release, left, right, (ours, theirs))
        if rows >= (count := self.kept.replicates):
            result.log.add(
                Doubt("singular", f"With {count} replicates, a matrix of {rows} rows has no inverse.")
            )
        listed = np.where(np.isnan(matrix), np.array(None), matrix + 0.0).tolist()
        return rows_reply(table, result.log.raised, covariance=listed)

    def histograms(self, level: str | None = None, geographies: Sequence[str] = ()) -> pa.RecordBatchReader:
        """The replicates at one level, the lowest by default: all of it, or what is in `geographies`."""
        level = level or self.release.tree.levels[-1]
        query = Query.model_construct(name="", level=level, within=list(geographies) or None)
        [(depth, terms)] = level_places(query, self.release, "replicates").terms.items()
        return with_warnings(histogram_table(self.release, self.kept, depth, terms.nodes), self.source.doubts)

    def values(self, request: RowsRequest) -> Floats:
        """Of shape (rows, 1 + replicates), with the release first, and NaN where there is no answer."""
        queries = self._compile_all(request.queries, _NO_POOLS)
        rows = sum(query.rows for query in queries)
        check_memory(24 * rows * self.kept.replicates, "queries", f"{rows:,} rows", "Ask for fewer.")
        whole = answer(self.source, queries, _NO_POOLS).joined()
        assert whole.replicates is not None
        return np.column_stack([whole.estimate.value, whole.replicates])

    def row_replicates(self, request: RowsRequest) -> pa.RecordBatchReader:
        queries = self._compile_all(request.queries, _NO_POOLS)
        axes = axis_names(queries)
        for query in queries:
            for depth, terms in query.places.terms.items():
                self.kept.verify(depth, terms.nodes)

        def batches() -> Iterator[pa.RecordBatch]:
            for piece, rows in answer(self.source, queries, _NO_POOLS):
                assert rows.replicates is not None
                yield from row_replicate_batches(piece, rows.estimate.value, rows.replicates, axes)

        reader = pa.RecordBatchReader.from_batches(
            row_replicate_schema(axes, self.kept.replicates), batches()
        )
        # Exported replicates have no flags, so they take every warning.
        own = (
            _NOISE_ALONE if one.code == TOTAL_UNCERTAINTY else one
            for query in queries
            for one in query.doubts
        )
        return with_warnings(reader, [*self.source.doubts, *own])

    def allowance(self) -> Allowance:
        """What one request may spend."""
        return Allowance(self._max_work)

    def _compile_all(self, queries: Sequence[Query], reporting: Reporting) -> list[CompiledQuery]:
        """A refusal names every faulty query, so that a caller need not find them one request at a time."""
        allowance, compiled, problems = self.allowance(), [], list[Problem]()
        rows = 0
        for i, query in enumerate(queries):
            try:
                compiled.append(self.compile(query, f"queries[{i}]", reporting, allowance))
                rows += compiled[-1].rows
                check_rows(rows, self.max_rows, f"queries[{i}]")
            except LimitError:
                if not problems:
                    raise
                break
            except InputError as error:
                problems += error.problems
                if len(problems) >= MAX_PROBLEMS:
                    break
        if problems:
            raise InputError(*problems[:MAX_PROBLEMS])
        return compiled

    def compile(self, query: Query, place: str, reporting: Reporting, allowance: Allowance) -> CompiledQuery:
        allowance.pay_to_compile(query, self.release.schema.size, place)
        compiled = compile_query(query, self.release, self.mechanism, place)
        check_rows(compiled.rows, self.max_rows, place)
        allowance.pay_for_rows(compiled, self.kept, self.release, self.mechanism)
        if (pool := self.source.pools.tabulation(compiled, reporting)) is not None:
            allowance.pay_for_pool(pool, self.kept, place)
        return compiled
