"""Questions to a finished job's kept replicates. Nothing is solved, so they are answered at once."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from dpvar.analysis.pricing import DEFAULT_MAX_WORK, Allowance
from dpvar.analysis.replies import CovarianceReply, queries_reply
from dpvar.arrays import Floats
from dpvar.caveats import Caveat, Concerns
from dpvar.errors import InputError, LimitError, Problem
from dpvar.estimates.bootstrap import Bootstrapped, bootstrap
from dpvar.estimates.comparisons import covariance_matrix
from dpvar.estimates.row_tables import as_dicts, axis_names, row_batch
from dpvar.estimates.rows import FOOTNOTE, Row
from dpvar.estimates.warnings import caveats_of, few_replicates, see_rows, with_warnings
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import CompiledQuery, Piece, check_rows, compile_query
from dpvar.queries.places import level_places
from dpvar.release.model import Release
from dpvar.replicates.export import histogram_table, row_replicate_batches, row_replicate_schema
from dpvar.replicates.kept import KeptAnswers, KeptHistograms
from dpvar.replicates.pools import open_pools
from dpvar.spec.base import MAX_PROBLEMS
from dpvar.spec.kept import (
    QueriesRequest,
    RowsRequest,
)
from dpvar.spec.query import Query
from dpvar.spec.reporting import Reporting
from dpvar.summary import input_hash

MAX_COVARIANCE_ROWS = 500


class KeptJob:
    """A job that kept its replicates. Open it once: threads may share it."""

    def __init__(
        self,
        folder: Path,
        release: Release,
        max_work: int = DEFAULT_MAX_WORK,
        mechanism: Mechanism | None = None,
        max_rows: int = sys.maxsize,
    ) -> None:
        self.release, self.max_rows = release, max_rows
        self.kept = KeptHistograms(folder, release)
        self.mechanism = mechanism or build_mechanism(release)
        self.input_hash = input_hash(release)
        self._pools = open_pools(folder, release, self.mechanism)
        self._max_work = max_work

    def query(self, request: QueriesRequest) -> dict[str, Any]:
        """The rows that a job with these queries and this seed would give, in the shape of `Estimates`."""
        queries = self._compile_all(request.queries, request)
        fallbacks = self._pools.fallbacks(queries, request, self.kept.replicates)
        axes, concerns, batches = axis_names(queries), Concerns([*self.caveats(queries), *fallbacks]), []
        for piece in self._pieces(queries):
            estimate = self.estimate(piece, request).estimate
            see_rows(concerns, piece.query, estimate)
            batches.append(row_batch(piece, estimate, axes, request.confidence))
        reply = queries_reply(pa.Table.from_batches(batches), list(concerns.warnings))
        return reply | {"warnings_by_query": concerns.by_query}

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
        concerns = Concerns(self.caveats(queries))
        for piece, result in results:
            see_rows(concerns, piece.query, result.estimate)
        warnings = list(concerns.warnings)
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

    def histograms(self, level: str | None = None, geographies: Sequence[str] = ()) -> pa.RecordBatchReader:
        """The replicates at one level, the lowest by default: all of it, or what is in `geographies`."""
        level = level or self.release.tree.levels[-1]
        query = Query.model_construct(name="", level=level, within=list(geographies) or None)
        [(depth, terms)] = level_places(query, self.release, "replicates").terms.items()
        return self._noted(histogram_table(self.release, self.kept, depth, terms.nodes), [])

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

        schema = row_replicate_schema(axes, self.kept.replicates)
        return self._noted(pa.RecordBatchReader.from_batches(schema, batches()), queries)

    def estimate(self, piece: Piece, reporting: Reporting, answers: Floats | None = None) -> Bootstrapped:
        """`answers` are the piece's in the replicates, where they have been read already."""
        released = piece.tabulation.released(self.release)
        if answers is None:
            answers = piece.tabulation.fetched(self.kept.fetch, self.kept.replicates)
        pooled = None
        if (pool := self._pools.tabulation(piece.query, reporting)) is not None:
            read = partial(KeptAnswers(self.kept, [pool]).answers, 0)
            pooled = self._pools.of(piece, pool, read, self.kept.replicates, reporting.confidence)
        return bootstrap(self.release, self.mechanism, piece, released, answers, reporting, pooled)

    def caveats(self, queries: Sequence[CompiledQuery]) -> list[Caveat]:
        own = caveats_of(self.release, self.mechanism, queries)
        return [*map(Caveat, self.kept.warnings), *own, *few_replicates(self.kept.replicates)]

    def allowance(self) -> Allowance:
        """What one request may spend."""
        return Allowance(self._max_work)

    def _noted(self, reader: pa.RecordBatchReader, queries: Sequence[CompiledQuery]) -> pa.RecordBatchReader:
        """Exported replicates have no flags, so they take every warning."""
        return with_warnings(reader, list(dict.fromkeys(caveat.text for caveat in self.caveats(queries))))

    def _pieces(self, queries: Sequence[CompiledQuery]) -> Iterator[Piece]:
        return (piece for query in queries for piece in query.pieces(self.kept.replicates))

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
        if (pool := self._pools.tabulation(compiled, reporting)) is not None:
            allowance.pay_for_pool(pool, self.kept, place)
        return compiled
