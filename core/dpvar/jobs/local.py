"""A whole job as one Python call, with no server."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast, get_args

import pyarrow as pa

from dpvar.estimates.row_tables import as_dicts
from dpvar.estimates.warnings import with_warnings
from dpvar.jobs.plan import plan_job
from dpvar.jobs.results import stream
from dpvar.jobs.runner import Progress, run_locally
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.reading.paths import File, format_of, read_submission
from dpvar.release.model import Release
from dpvar.replicates.array_file import replacing
from dpvar.spec.job import JobSpec
from dpvar.tables import TableFormat, write_table

FORMATS = get_args(TableFormat)

_NOT_KEPT = "`keep_replicates` was ignored: only a server keeps them. The numbers are the same without it."


@dataclass(frozen=True, eq=False)
class Estimates:
    """A finished job."""

    table: pa.Table = field(repr=False)
    """A column for each field of a row, with one for each attribute in place of `cell`."""
    seed: int
    """Gives these numbers again, in this version of dpvar."""
    replicates: int
    """How many are behind the rows; 0 for a method that runs none."""
    warnings: tuple[str, ...]
    """About the release and the job. Read them before you print the numbers."""
    footnote: str
    """What to print beneath the numbers."""
    precision: Mapping[str, Any] | None
    """Under `precision`: its `target`, whether it was `met`, and the `share_of_rows` that are that good."""
    diagnostics: Mapping[str, int]
    """How many problems went to the `kernel`, to `highs` and to the `failsafe`."""

    def rows(self) -> list[dict[str, Any]]:
        """The rows as the HTTP API gives them."""
        return as_dicts(self.table)

    def write(self, path: File) -> None:
        """Writes the table as .csv, .parquet or .xlsx, as the name ends."""
        kind = cast(TableFormat, format_of(path, FORMATS))
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            file.writelines(write_table(with_warnings(self.table.to_reader(), self.warnings), kind))


def estimate(
    job: Mapping[str, Any] | File,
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
    spec, release = read_submission(JobSpec, job, counts, geographies, limits)
    return run_job(spec, release, workers=workers, progress=progress, limits=limits)


def run_job(
    spec: JobSpec, release: Release, *, workers: int, progress: Progress | None, limits: Limits
) -> Estimates:
    planner = partial(plan_job, spec.model_copy(update={"keep_replicates": False}), limits=limits)
    with TemporaryDirectory(prefix="dpvar-") as scratch:
        finished, diagnostics = run_locally(
            planner, release, Path(scratch), workers=workers, progress=progress
        )
        table = stream(Path(scratch)).read_all()
    assert spec.seed is not None
    return Estimates(
        table=table,
        seed=spec.seed,
        replicates=finished.summary["replicates"],
        warnings=(*finished.warnings, *([_NOT_KEPT] if spec.keep_replicates else [])),
        footnote=finished.summary["footnote"],
        precision=finished.summary.get("precision"),
        diagnostics=asdict(diagnostics),
    )
