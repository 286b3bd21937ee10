"""A job whose method needs no replicates, so that its reduction is all of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from dpvar.caveats import Caveat, Concerns
from dpvar.estimates.row_tables import axis_names, row_batch, row_schema
from dpvar.estimates.rows import Estimate
from dpvar.estimates.warnings import foreseen, see_rows
from dpvar.jobs.computation import ESTIMATES_FILE, Chunk, Cost, Finished, Pulse
from dpvar.jobs.results import write_estimates
from dpvar.mechanisms.interface import Diagnostics
from dpvar.queries.compiled import CompiledQuery, Piece
from dpvar.replicates.array_file import replacing

_BYTES_PER_ROW = 20
_WORKING_BYTES = 300 * 2**20


@dataclass(frozen=True, eq=False)
class DirectJob:
    """Implements `Computation`."""

    queries: Sequence[CompiledQuery]
    estimate: Callable[[Piece], Estimate]
    confidence: float
    footnote: str
    caveats: Sequence[Caveat]
    replicates: int = 0
    """How many stored replicates `estimate` reads, where they were made elsewhere."""
    total: int = 0
    seconds: float = 0
    held_bytes: int = 0
    """Those of the release and the queries."""

    @property
    def warnings(self) -> tuple[str, ...]:
        return foreseen(self.caveats, self.queries)

    @property
    def cost(self) -> Cost:
        rows = sum(query.rows for query in self.queries)
        return Cost(self.seconds, _WORKING_BYTES + self.held_bytes, rows * _BYTES_PER_ROW, rows)

    def chunks(self, replicates: range) -> list[range]:
        return []

    def run_chunk(self, replicates: range, path: Path, pulse: Pulse) -> Diagnostics:
        raise ValueError("this job has no replicates to run")

    def reduce(self, chunks: Sequence[Chunk], folder: Path, pulse: Pulse) -> Finished:
        axes, concerns = axis_names(self.queries), Concerns(self.caveats)

        def batches() -> Iterator[pa.RecordBatch]:
            for query in self.queries:
                for piece in query.pieces(max(self.replicates, 1)):
                    see_rows(concerns, query, estimate := self.estimate(piece))
                    yield row_batch(piece, estimate, axes, self.confidence)
                    pulse(0)

        folder.mkdir(parents=True, exist_ok=True)
        with replacing(folder / ESTIMATES_FILE) as draft:
            write_estimates(draft, row_schema(axes), self.queries, batches(), self.footnote)
        summary = {"rows": self.cost.rows, "replicates": self.replicates, "footnote": self.footnote}
        return Finished(summary | {"scopes": concerns.scopes}, concerns.warnings)
