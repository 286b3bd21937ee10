"""A job whose method needs no replicates, so that its reduction is all of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dpvar.doubts import warnings_of
from dpvar.estimates.result import answer
from dpvar.estimates.source import ErrorSource
from dpvar.jobs.computation import Chunk, Cost, Finished, Pulse
from dpvar.jobs.results import write_result
from dpvar.mechanisms.interface import Diagnostics
from dpvar.queries.compiled import CompiledQuery
from dpvar.spec.reporting import Reporting

_BYTES_PER_ROW = 20


@dataclass(frozen=True, eq=False)
class DirectJob:
    """Implements `Computation`."""

    source: ErrorSource
    queries: Sequence[CompiledQuery]
    reporting: Reporting
    seconds: float = 0
    memory_bytes: int = 0
    total: int = 0

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(warnings_of(answer(self.source, self.queries, self.reporting).foreseen()))

    @property
    def cost(self) -> Cost:
        rows = sum(query.rows for query in self.queries)
        return Cost(self.seconds, self.memory_bytes, rows * _BYTES_PER_ROW, rows)

    def chunks(self, replicates: range) -> list[range]:
        return []

    def run_chunk(self, replicates: range, path: Path, pulse: Pulse) -> Diagnostics:
        raise ValueError("this job has no replicates to run")

    def reduce(self, chunks: Sequence[Chunk], folder: Path, pulse: Pulse) -> Finished:
        return write_result(folder, answer(self.source, self.queries, self.reporting), lambda rows: pulse(0))
