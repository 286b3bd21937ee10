"""A whole job as one Python call, with no server."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

import pyarrow as pa

from dpvar.doubts import Doubt, RaisedDoubt, warnings_of
from dpvar.errors import InputError
from dpvar.estimates.row_tables import as_dicts, with_warnings
from dpvar.estimates.thresholds import with_answers
from dpvar.jobs.plan import plan_job
from dpvar.jobs.results import doubts_in, stream
from dpvar.jobs.runner import Progress, run_locally
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.read.paths import File, Table, format_of, read_submission
from dpvar.release.model import Release
from dpvar.replacing import replacing
from dpvar.reports.job import render_report
from dpvar.reports.record import Record
from dpvar.reports.wording import described
from dpvar.scratch import scratch_folder
from dpvar.spec.job import JobSpec
from dpvar.summary import summarize
from dpvar.version import __version__
from dpvar.write.tables import TableFormat, write_table

FORMATS = (*get_args(TableFormat), "html")

_NOT_KEPT = Doubt(
    "not_kept",
    "`keep_replicates` was ignored: only a server and `dpvar.bootstrap` keep them. The numbers are the same.",
)


@dataclass(frozen=True, eq=False)
class Estimates:
    """Rows with their errors."""

    table: pa.Table = field(repr=False)
    """A column for each field of a row, with one for each attribute in place of `cell`."""
    seed: int | None
    """Gives these numbers again, in this version of dpvar. None if a function of your own drew the noise."""
    replicates: int
    """How many are behind the rows; 0 for a method that runs none."""
    doubts: Sequence[RaisedDoubt]
    """Each warning, with its `code`, and the `flags` and `queries` of the rows that it concerns."""
    footnote: str
    """What to print beneath the numbers."""
    precision: Mapping[str, Any] | None
    """Under `precision`: its `target`, whether it was `met`, and the `share_of_rows` that are that good."""
    diagnostics: Mapping[str, int]
    """How many problems went to the `kernel`, to `highs` and to the `failsafe`."""
    majorities: Sequence[Mapping[str, Any]] = ()
    """In a districting summary: where each group is `surely`, `possibly` or `not_majority`."""
    _record: Record | None = field(default=None, repr=False)

    @property
    def warnings(self) -> tuple[str, ...]:
        """About the release and the job. Read them before you print the numbers."""
        return tuple(warnings_of(self.doubts))

    def rows(self) -> list[dict[str, Any]]:
        """The rows as the HTTP API gives them."""
        return as_dicts(self.table)

    def write(self, path: File) -> None:
        """Writes the table as .csv, .parquet or .xlsx, or a report as .html, as the name ends."""
        kind = format_of(path, FORMATS)
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            if kind != "html":
                rows = with_warnings(self.table.to_reader(), self.doubts)
                file.writelines(write_table(rows, cast(TableFormat, kind)))
            elif self._record is None:
                raise InputError.at(
                    str(path), "these rows come from no job, so they have no report. Use .csv."
                )
            else:
                page = render_report(self._record, self.table.to_batches(), self.warnings, self.majorities)
                file.write(page.encode())


def estimate(
    job: Mapping[str, Any] | File,
    counts: Table | Sequence[Table] | None = None,
    geographies: Table | None = None,
    *,
    workers: int = 1,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Estimates:
    """Runs a job whose `release` is inline, and raises `InputError` if it is refused.

    `job` is the body of `POST /v1/jobs`, or a JSON file that holds it. `counts` and `geographies` are files
    or data frames, in place of the release's rows. `progress(done, total)` is called as replicates finish.
    More than one worker starts new processes, so a script must then call this under
    `if __name__ == "__main__"`.
    """
    spec, release = read_submission(JobSpec, job, counts, geographies, limits)
    return run_job(spec, release, workers=workers, progress=progress, limits=limits)


def run_job(
    spec: JobSpec, release: Release, *, workers: int, progress: Progress | None, limits: Limits
) -> Estimates:
    planner = partial(plan_job, spec.model_copy(update={"keep_replicates": False}), limits=limits)
    with scratch_folder() as scratch:
        finished, diagnostics = run_locally(planner, release, scratch, workers=workers, progress=progress)
        table = with_answers(stream(scratch), spec.above).read_all()
    record = Record(
        summarize=partial(summarize, release),
        method=spec.method,
        replicates=finished.summary["replicates"],
        seed=spec.seed,
        version=__version__,
        footnote=finished.summary["footnote"],
        queries=described(spec.queries),
        grading=spec.grading,
    )
    return Estimates(
        table=table,
        seed=spec.seed,
        replicates=finished.summary["replicates"],
        doubts=[*doubts_in(finished.summary), *[_NOT_KEPT.raised()] * spec.keep_replicates],
        footnote=finished.summary["footnote"],
        precision=finished.summary.get("precision"),
        diagnostics=asdict(diagnostics),
        _record=record,
    )
