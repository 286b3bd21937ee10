"""Kept replicates with no server. Each method hands its request to the code that answers the route."""

import sys
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self, cast, get_args

import pyarrow as pa

from dpvar.analysis import comparisons as comparing
from dpvar.analysis import saved
from dpvar.analysis.job import KeptJob
from dpvar.analysis.statistic import OwnStatistic, statistic
from dpvar.arrays import Floats
from dpvar.doubts import Doubt
from dpvar.errors import DamagedError, InputError, suggestion
from dpvar.estimates.row_tables import as_dicts
from dpvar.estimates.rows import FOOTNOTE, footnote_for
from dpvar.estimates.thresholds import with_answers
from dpvar.jobs.function_calls import OwnMechanism
from dpvar.jobs.local import Estimates
from dpvar.jobs.plan import plan_job
from dpvar.jobs.rerun import rerun, with_stand_in
from dpvar.jobs.runner import Progress, run_locally
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.mechanisms import build_mechanism
from dpvar.queries.compiled import DEFAULT_ROWS, default_queries
from dpvar.read.frames import as_json
from dpvar.read.paths import File, Table, format_of, read_submission
from dpvar.release.model import Release
from dpvar.replacing import replacing
from dpvar.reports.record import Described, Record
from dpvar.reports.wording import described, of_districts
from dpvar.scratch import new_scratch, remove_scratch
from dpvar.spec.base import S, parse
from dpvar.spec.districts import DistrictFiles
from dpvar.spec.job import DEFAULT_REPLICATES, JobSpec
from dpvar.spec.kept import AssignmentSpec, ComparisonsRequest, QueriesRequest, RowsRequest
from dpvar.spec.reporting import Asking
from dpvar.stored import StoredFolder
from dpvar.summary import summarize
from dpvar.version import __version__
from dpvar.write.tables import TableFormat, write_table


class Shaped(Protocol):
    """A polygon, or a GeoDataFrame."""

    @property
    def __geo_interface__(self) -> Any: ...


Request = Mapping[str, Any]
GivenPlan = Table | Mapping[Any, Any] | Sequence[Any] | Shaped

_IMPRECISE = Doubt("imprecise", "The job stopped short of its `precision`. Raise `max_replicates`.")


class Comparisons(dict[str, Any]):
    """The API's reply: `comparisons`, `warnings`, `doubts` and `footnote`."""

    @property
    def table(self) -> pa.Table:
        """A row for each answer, with a column for each attribute in place of `cell`."""
        return comparing.comparison_rows(self).read_all()

    def write(self, path: File) -> None:
        """Writes the table as .csv, .parquet or .xlsx, as the name ends."""
        kind = cast(TableFormat, format_of(path, get_args(TableFormat)))
        with replacing(Path(path)) as draft, draft.open("wb") as file:
            file.writelines(write_table(comparing.comparison_rows(self), kind))


class Replicates:
    """A release with its replicates in full, which answers new questions at once.

    It comes from `dpvar.bootstrap`, `dpvar.census_2020` or `Replicates.open`. `confidence`, `interval` and
    `grading` are the job's, unless a method is given its own.
    """

    _folder: StoredFolder

    def __init__(self, job: KeptJob, run: saved.Run, limits: Limits) -> None:
        self._job, self._run, self._limits = job, run, limits

    @classmethod
    def _of(cls, folder: Path, release: Release, run: saved.Run, limits: Limits) -> Self:
        release, stored = replace(release, function=run.function), StoredFolder(folder)
        doubts = [_IMPRECISE] if run.precision and not run.precision["met"] else []
        options = {"max_work": sys.maxsize, "reporting": run.spec, "max_rows": limits.max_result_rows}
        self = cls(KeptJob.open(folder, release, doubts=doubts, **options), run, limits)
        self._folder = stored
        return self

    @classmethod
    def open(cls, folder: File) -> Self:
        """Opens what `save` wrote. The replicates stay in the folder, and are read as they are needed."""
        path = Path(folder).resolve()
        with _checked():
            return saved.load(path, partial(cls._of, path, limits=DEFAULT_LIMITS))

    def save(self, folder: File) -> None:
        """Writes the release and its replicates to a new folder, or over some that were saved before."""
        with _checked():
            saved.save(Path(folder).resolve(), self._folder, self._job.release, self._run)

    def query(self, queries: Request | Sequence[Request] | None = None, **options: Any) -> Estimates:
        """The rows of one query or several; by default, the job's own."""
        job = self._job
        own = None
        if queries is None:
            own = self._run.spec.queries or default_queries(job.release, job.mechanism, DEFAULT_ROWS)
        request = _parsed(QueriesRequest, {"queries": own or _listed(queries), **options})
        with _checked():
            reply = job.query(request)
        if own:
            reply["estimates"] = with_answers(reply["estimates"].to_reader(), self._run.spec.above).read_all()
        record = replace(
            self._record(), queries=described(request.queries), grading=request.over(job.reporting).grading
        )
        return self._estimates(reply, record)

    def compare(
        self,
        comparisons: Request | Sequence[Request],
        *,
        jobs: Mapping[str, "Replicates"] | None = None,
        **options: Any,
    ) -> Comparisons:
        """Yes, no or unclear, as the API replies. An operand's `job_id` is a key of `jobs`."""

        def other(name: str) -> KeptJob:
            if not jobs or name not in jobs:
                hint = suggestion(name, jobs) if jobs else "Give its replicates there, under that name."
                raise InputError.at("job_id", f'"{name}" is not in `jobs`. {hint}')
            return jobs[name]._job

        request = _parsed(ComparisonsRequest, {"comparisons": _listed(comparisons), **options})
        with _checked():
            return Comparisons(comparing.compare(self._job, request, other).model_dump())

    def covariance(self, queries: Request | Sequence[Request], **options: Any) -> dict[str, Any]:
        """The rows and the covariance matrix of their errors, as the API replies."""
        with _checked():
            reply = self._job.covariance(_parsed(QueriesRequest, {"queries": _listed(queries), **options}))
        doubts = [doubt.model_dump() for doubt in reply["doubts"]]
        return reply | {"estimates": as_dicts(reply["estimates"]), "doubts": doubts}

    def values(self, queries: Request | Sequence[Request]) -> Floats:
        """A row for each of the queries' rows: its value in the release, and then in each replicate."""
        with _checked():
            return self._job.values(_parsed(RowsRequest, {"queries": _listed(queries)}))

    def read_areas(self, assignment: GivenPlan, *, blocks: Any = None, **columns: str) -> dict[str, Any]:
        """An assignment or some shapes as a query's `areas`, with `warnings`, as the API replies."""
        from dpvar.analysis.district_plans import PlanReader  # With the libraries for shapes.

        reader = PlanReader(self._job.release, parse(AssignmentSpec, columns), self._limits, blocks)
        return reader.areas(assignment).model_dump()

    def districts(
        self, plan: GivenPlan, other_plan: GivenPlan | None = None, *, blocks: Any = None, **options: Any
    ) -> Estimates:
        """A districting summary.

        A plan is an assignment (a file, a frame or a dict), shapes, a list of areas, what `read_areas` gives,
        or the API's dict. An assignment may have a column for each of many plans. `blocks` has the shapes of
        the blocks themselves.
        """
        from dpvar.analysis.districts import summarize_plans

        spec = _parsed(DistrictFiles, options)
        with _checked():
            reply = summarize_plans(self._job, [plan, other_plan], spec, spec.columns, self._limits, blocks)
        return self._estimates(reply, of_districts(self._record(), spec))

    def statistic(
        self, function: OwnStatistic, columns: Mapping[str, Request] | None = None, **options: Any
    ) -> Estimates:
        """The errors of `function(table)`, which returns a number, or a dict, Series or array of them.

        In place of a number, it may give `{"value": ..., "std_error": ...}`, and gets both errors together.

        The table is a `pyarrow.Table`, with a row for each leaf and cell, and its `count`. With `columns`, it
        has a row for each leaf, and a column for each of those selections. `options` may hold a query's
        `level`, `within`, `areas` or `by`, to choose other rows. They may also hold `bounds`, the least and
        the greatest that the answer can be, for every key or by key.
        """
        asking = _parsed(Asking, {name: options.pop(name) for name in Asking.model_fields if name in options})
        reporting = asking.over(self._job.reporting)
        asked = as_json(columns, "columns"), as_json(options, "")
        with _checked():
            reply = statistic(self._job, function, *asked, reporting, self._limits.max_result_rows)
        table = reply["estimates"]
        about = Described(f"The analyst's own function of the counts by {table['level'][0]}.")
        record = replace(
            self._record(), queries={table["query"][0].as_py(): about}, grading=reporting.grading
        )
        return self._estimates(reply, record)

    def __repr__(self) -> str:
        tree = self._job.release.tree
        leaves = f"{tree.size(tree.leaf_depth):,} geographies at the level {tree.levels[-1]}"
        return f"<dpvar.Replicates: {self._job.kept.replicates:,} of {leaves}>"

    def _record(self) -> Record:
        run = self._run
        return Record(
            summarize=partial(summarize, self._job.release),
            method="bootstrap",
            replicates=self._job.kept.replicates,
            seed=run.spec.seed,
            version=run.version,
            footnote=FOOTNOTE,
            grading=run.spec.grading,
            function=run.function.name if run.function else None,
        )

    def _estimates(self, reply: Mapping[str, Any], record: Record) -> Estimates:
        run, footnote = self._run, footnote_for(reply["doubts"])
        return Estimates(
            table=reply["estimates"].replace_schema_metadata({"footnote": footnote}),
            seed=record.seed,
            replicates=record.replicates,
            doubts=reply["doubts"],
            majorities=[one.model_dump() for one in reply.get("majorities", ())],
            footnote=footnote,
            precision=run.precision,
            diagnostics=run.diagnostics,
            _record=replace(record, footnote=footnote),
        )


def bootstrap(
    job: Mapping[str, Any] | File,
    counts: Table | Sequence[Table] | None = None,
    geographies: Table | None = None,
    *,
    mechanism: OwnMechanism | None = None,
    workers: int = 1,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Replicates:
    """Runs a job and keeps its replicates. The other arguments are those of `estimate`.

    `mechanism` is a function from a table to a released table, in place of the release's own `mechanism`.
    """
    if mechanism is not None and workers != 1:
        raise InputError.at("workers", "your function runs in this process alone. Leave this out.")
    amend = (lambda body: body) if mechanism is None else with_stand_in
    spec, release = read_submission(JobSpec, job, counts, geographies, limits, amend)
    return run_kept(spec, release, mechanism, workers=workers, progress=progress, limits=limits)


def run_kept(
    spec: JobSpec,
    release: Release,
    function: OwnMechanism | None = None,
    *,
    workers: int,
    progress: Progress | None,
    limits: Limits,
) -> Replicates:
    if spec.method != "bootstrap":
        raise InputError.at("method", f'"{spec.method}" makes no replicates. Remove it, or call `estimate`.')
    if not release.has_counts:
        raise InputError.at("counts", "replicates are made from the published counts. Give them.")
    folder = new_scratch()
    try:
        if function is None:
            run = _run(spec, release, folder, workers, progress, limits)
        else:
            release = rerun(
                function,
                release,
                spec.replicates or DEFAULT_REPLICATES,
                progress or (lambda done, total: None),
            )
            assert release.function
            unseeded, made = spec.model_copy(update={"seed": None}), replace(release.function, drawn=None)
            run = replace(_run(spec, release, folder, 1, None, limits), spec=unseeded, function=made)
        replicates = Replicates._of(folder, release, run, limits)
    except BaseException:
        remove_scratch(folder)
        raise
    weakref.finalize(replicates._job, remove_scratch, folder)
    return replicates


def _run(
    spec: JobSpec, release: Release, folder: Path, workers: int, progress: Progress | None, limits: Limits
) -> saved.Run:
    # The job's own rows are not kept. With no queries and no precision to reach, the fewest will do.
    queries = spec.queries or (
        None if spec.precision else default_queries(release, build_mechanism(release), 0)
    )
    planner = partial(
        plan_job, spec.model_copy(update={"keep_replicates": True, "queries": queries}), limits=limits
    )
    finished, diagnostics = run_locally(planner, release, folder, workers=workers, progress=progress)
    for chunk in folder.glob("chunk-*"):
        chunk.unlink()
    return saved.Run(spec, __version__, asdict(diagnostics), finished.summary.get("precision"))


def _parsed(model: type[S], request: Request) -> S:
    return parse(model, as_json(request, ""))


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, Mapping) else given


@contextmanager
def _checked() -> Iterator[None]:
    try:
        yield
    except DamagedError as error:
        message = f"the file {error.fault}. Copy the folder again, or open it again if it was saved over."
        raise InputError.at(str(error.path), message) from None
