"""What a worker knows about a job: it runs chunks of replicates into files, and then reduces them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from dpvar.mechanisms.interface import Diagnostics

ESTIMATES_FILE = "estimates.parquet"

Pulse: TypeAlias = Callable[[int], None]
"""Called after each small step, with the replicates that the chunk has finished. It may raise to stop."""


@dataclass(frozen=True)
class Cost:
    """What a job will need, estimated from sizes before it runs."""

    cpu_seconds: float
    memory_bytes: int
    disk_bytes: int
    rows: int


@dataclass(frozen=True)
class Chunk:
    """A finished range of replicates, in a local file."""

    replicates: range
    path: Path


@dataclass(frozen=True)
class Finished:
    """The result is in the output folder. `summary` is JSON, for the job's record."""

    summary: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class NeedsMore:
    """Run replicates up to `total`, and reduce again."""

    total: int


class Computation(Protocol):
    """A validated job or study. Any process can build it again from the same spec and release."""

    @property
    def total(self) -> int:
        """The replicates to run before the first reduction; 0 for a method that needs none."""

    @property
    def warnings(self) -> tuple[str, ...]: ...

    @property
    def cost(self) -> Cost: ...

    def chunks(self, replicates: range) -> list[range]:
        """Splits replicates into a few seconds of work each. Any other split gives the same numbers."""

    def run_chunk(self, replicates: range, path: Path, pulse: Pulse) -> Diagnostics:
        """Writes the replicates' answers to one file. Doing it twice writes the same answers."""

    def reduce(self, chunks: Sequence[Chunk], folder: Path, pulse: Pulse) -> Finished | NeedsMore:
        """Reads chunks that cover replicates 0 to n in order, and writes the result's files to `folder`."""
