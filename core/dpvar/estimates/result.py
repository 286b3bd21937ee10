"""The one way from a source of errors, some queries and the reporting options to rows and their doubts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from dpvar.arrays import Floats
from dpvar.doubts import Doubt, DoubtLog, RaisedDoubt
from dpvar.estimates.bootstrap import ReplicateSource
from dpvar.estimates.comparisons import Side
from dpvar.estimates.derived import derived
from dpvar.estimates.grading import finish
from dpvar.estimates.row_tables import axis_names, row_batch, row_schema
from dpvar.estimates.rows import Estimate, footnote_for
from dpvar.estimates.source import ErrorSource, EvidenceOf
from dpvar.flags import Flag
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.queries.statistics import OfCounts
from dpvar.spec.reporting import Reporting

_UNKNOWABLE = Flag.PARTLY_SUPPRESSED | Flag.OPEN_CATEGORY | Flag.ERROR_UNKNOWN


@dataclass(frozen=True, eq=False)
class Result:
    """Rows are computed a piece at a time, as they are read. `log` has the doubts of those so far."""

    source: ErrorSource
    queries: Sequence[CompiledQuery]
    reporting: Reporting
    log: DoubtLog = field(default_factory=DoubtLog)

    def __iter__(self) -> Iterator[tuple[Piece, Side]]:
        for query in self.queries:
            estimator, doubts = self.source.estimator(query, self.reporting), self._opened(query)
            for piece in query.pieces(max(self.source.replicates, 1)):
                rows = self._rows(piece, estimator, doubts)
                for doubt in doubts:
                    if doubt.geographies is None and rows.estimate.has(doubt.flags).any():
                        self.log.add(doubt, query.name)
                yield piece, rows

    @property
    def schema(self) -> pa.Schema:
        return row_schema(axis_names(self.queries), self._has_chance)

    @property
    def footnote(self) -> str:
        return footnote_for((doubt for query in self.queries for doubt in query.doubts), self.source.footnote)

    @property
    def _has_chance(self) -> bool:
        return any(query.has_chance for query in self.queries)

    def batches(self, see: Callable[[Side], None] = lambda rows: None) -> Iterator[pa.RecordBatch]:
        axes, has_chance = axis_names(self.queries), self._has_chance
        for piece, rows in self:
            see(rows)
            yield row_batch(piece, rows.estimate, axes, self.reporting.confidence, has_chance)

    def joined(self) -> Side:
        """All the rows at once, with their replicates."""
        return joined([rows for _, rows in self])

    def draws(self) -> Iterator[tuple[Piece, Floats, list[Doubt]]]:
        """For work that needs no errors: rows' values, (1 + replicates, rows), and their query's doubts."""
        source = self.source
        assert isinstance(source, ReplicateSource)
        for query in self.queries:
            doubts = self._foresee(query)
            for piece in query.pieces(source.replicates):
                released = piece.tabulation.released(source.release)
                answers = source.answers(query.tabulation, piece.places, piece.answers, released)
                yield piece, np.vstack([piece.values(released), piece.values(answers).T]), doubts

    def foreseen(self) -> list[RaisedDoubt]:
        """The doubts that are known before any row is computed."""
        for query in self.queries:
            self._foresee(query)
        return self.log.raised

    def _foresee(self, query: CompiledQuery) -> list[Doubt]:
        marking = [
            doubt
            for doubt in self._opened(query)
            if all(some.any() for some in query.tabulation.marked(doubt, query.cells.parts))
        ]
        for doubt in marking:
            self.log.add(doubt, query.name)
        return marking

    def _opened(self, query: CompiledQuery) -> list[Doubt]:
        """Logs the doubts about all of a query's rows, and returns those about some."""
        own = self.source.doubts_about(query, self.reporting)
        for doubts, name in ((self.source.doubts, None), (own, query.name)):
            for doubt in doubts:
                if doubt.geographies is None and not doubt.flags:
                    self.log.add(doubt, name)
        return [doubt for doubt in (*self.source.doubts, *own) if doubt.flags or doubt.geographies]

    def _rows(self, piece: Piece, estimator: EvidenceOf, doubts: Sequence[Doubt]) -> Side:
        release = self.source.release
        if isinstance(piece.statistic, OfCounts):
            counts = self._rows(piece.of_counts, estimator, doubts)
            return Side(*derived(piece, counts.estimate, counts.replicates, self.reporting), self.source)
        tabulation = piece.tabulation
        released = tabulation.released(release) if release.has_counts else np.full(tabulation.shape, np.nan)
        evidence = estimator(piece, released)
        for doubt in doubts:
            places, cells = tabulation.marked(doubt, piece.parts)
            if places.any() and evidence.estimate.doubt(doubt, (places[:, None] & cells).ravel()):
                self.log.add(doubt, piece.query.name)
        estimate = finish(evidence, release, self.source.mechanism, piece, released, self.reporting)
        return Side(estimate, _speaking(estimate, evidence.replicates), self.source)


def answer(
    source: ErrorSource, queries: Sequence[CompiledQuery], reporting: Reporting, log: DoubtLog | None = None
) -> Result:
    """Several results that make one reply share a `log`."""
    source.prepare(queries)
    return Result(source, queries, reporting, log or DoubtLog())


def joined(parts: Sequence[Side]) -> Side:
    replicates = [part.replicates for part in parts if part.replicates is not None]
    estimate = Estimate.joined([part.estimate for part in parts])
    return Side(estimate, np.concatenate(replicates) if replicates else None, parts[0].source)


def _speaking(estimate: Estimate, replicates: Floats | None) -> Floats | None:
    """The replicates take a withheld cell for zero, so they must not speak for a row that has no errors."""
    silent = np.isnan(estimate.value) | estimate.has(_UNKNOWABLE) & np.isnan(estimate.mse)
    return (
        np.where(silent[:, None], np.nan, replicates)
        if replicates is not None and silent.any()
        else replicates
    )
