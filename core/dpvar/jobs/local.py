"""A whole job as one Python call, with no server."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pyarrow as pa

from dpvar.errors import InputError
from dpvar.estimates.rows import as_dicts
from dpvar.jobs.plan import plan_job, with_seed
from dpvar.jobs.results import stream
from dpvar.jobs.runner import Progress, run_locally
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.replicates.array_file import replacing
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.tables import Source, TableFormat, read_json, read_release, write_table

File: TypeAlias = str | os.PathLike[str]

_NOT_KEPT = "`keep_replicates` was ignored: only a server keeps them. The numbers are the same without it."
_FORMATS: dict[str, TableFormat] = {".csv": "csv", ".parquet": "parquet", ".xlsx": "xlsx"}


@dataclass(frozen=True, eq=False)
class Estimates:
    """A finished job."""

    table: pa.Table = field(repr=False)
    """A column for each field of a row, with one for each attribute in place of `cell`."""
    seed: int
    """Gives these numbers again, in this version of dpvar."""
    warnings: tuple[str, ...]
    """About the release and the job. Read them before you print the numbers."""
    summary: Mapping[str, Any]
    """`rows`, `replicates` and `footnote`, and under `precision` whether it was met."""
    diagnostics: Mapping[str, int]
    """How many problems went to the `kernel`, to `highs` and to the `failsafe`."""

    @property
    def replicates(self) -> int:
        return int(self.summary["replicates"])

    @property
    def footnote(self) -> str:
        """What to print beneath the numbers."""
        return str(self.summary["footnote"])

    def rows(self) -> list[dict[str, Any]]:
        """The rows as the HTTP API gives them."""
        return as_dicts(self.table)

    def write(self, path: File) -> None:
        """Writes the table as .csv, .parquet or .xlsx, as the name ends."""
        target = Path(path)
        if (kind := _FORMATS.get(target.suffix.lower())) is None:
            raise InputError.at(str(target), "the name must end in .csv, .parquet or .xlsx. Change it.")
        with replacing(target) as draft, draft.open("wb") as file:
            file.writelines(write_table(self.table.to_reader(), kind))


def estimate(
    job: JobSpec | Mapping[str, Any] | File,
    counts: File | Sequence[File] | None = None,
    geographies: File | None = None,
    *,
    workers: int = 1,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Estimates:
    """Runs a job whose `release` is inline, and raises `InputError` if it is refused.

    `job` is the body of `POST /v1/jobs`, or a JSON file that holds it. `counts` and `geographies` are files
    that stand in place of the release's rows. `progress(done, total)` is called as replicates finish. More
    than one worker starts new processes, so a script must then call this under `if __name__ == "__main__"`.
    """
    if isinstance(job, str | os.PathLike):
        job = read_json(_source(job), limits)
    spec = with_seed(job if isinstance(job, JobSpec) else parse(JobSpec, job))
    if spec.release is None:
        raise InputError.at("release_id", "only a server stores releases. Give `release` inline.")
    if workers < 1:
        raise InputError.at("workers", f"this must be 1 or more, but got {workers}. Correct the value.")
    files = [counts] if isinstance(counts, str | os.PathLike) else list(counts or ())
    listing = None if geographies is None else _source(geographies)
    release = read_release(spec.release, [_source(file) for file in files], listing, limits=limits)
    planner = partial(
        plan_job, spec.model_copy(update={"release": None, "keep_replicates": False}), limits=limits
    )
    with TemporaryDirectory(prefix="dpvar-") as scratch:
        finished, diagnostics = run_locally(
            planner, release, Path(scratch), workers=workers, progress=progress
        )
        table = stream(Path(scratch)).read_all()
    assert spec.seed is not None
    warnings = (*release.warnings, *finished.warnings, *([_NOT_KEPT] if spec.keep_replicates else []))
    return Estimates(table, spec.seed, warnings, finished.summary, asdict(diagnostics))


def _source(file: File) -> Source:
    if not isinstance(file, str | os.PathLike):
        raise TypeError(f"a file is given by its path, but got a {type(file).__name__}")
    return Source(Path(file).name, Path(file))
