"""A whole study as one Python call, with no server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from dpvar.errors import InputError
from dpvar.jobs.rerun import with_stand_in
from dpvar.jobs.runner import Progress, run_locally
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.read.paths import File, Table, format_of, read_submission
from dpvar.release.model import Release
from dpvar.replacing import replacing
from dpvar.scratch import scratch_folder
from dpvar.spec.study import StudySpec
from dpvar.studies.plan import plan_study
from dpvar.studies.report import REPORT_FILE, StudyReport

FORMATS = ("html", "json")


@dataclass(frozen=True, eq=False)
class Study:
    """A finished study. It is computed from the true table, and is not private."""

    report: StudyReport = field(repr=False)
    """The fields of the HTTP API's report, as attributes. `report.model_dump()` gives dicts and lists."""

    def html(self) -> str:
        """The report as one self-contained page."""
        from dpvar.studies.page import render_page  # Only a process that draws waits for matplotlib.

        return render_page(self.report)

    def write(self, path: File) -> None:
        """Writes the report as .json or .html, as the name ends."""
        text = self.html() if format_of(path, FORMATS) == "html" else self.report.model_dump_json(indent=1)
        with replacing(Path(path)) as draft:
            draft.write_text(text, encoding="utf-8")


def study(
    study: Mapping[str, Any] | File,
    counts: Table | Sequence[Table] | None = None,
    geographies: Table | None = None,
    *,
    mechanism: Callable[..., Any] | None = None,
    workers: int = 1,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Study:
    """Runs a study whose `release` is inline, and raises `InputError` if it is refused.

    `study` is the body of `POST /v1/studies`, or a JSON file that holds it. The other arguments are those of
    `estimate`. Use it on public or test data: the result is not private.

    `mechanism` is a function as `bootstrap` takes. With `budgets`, it is given the budget too.
    """
    if mechanism is not None and workers != 1:
        raise InputError.at("workers", "your function runs in this process alone. Leave this out.")
    amend = (lambda body: body) if mechanism is None else with_stand_in
    parsed, truth = read_submission(StudySpec, study, counts, geographies, limits, amend)
    return run_study(parsed, truth, mechanism, workers=workers, progress=progress, limits=limits)


def run_study(
    spec: StudySpec,
    truth: Release,
    function: Callable[..., Any] | None = None,
    *,
    workers: int = 1,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Study:
    planner = partial(plan_study, spec, limits=limits, page=False, function=function)
    with scratch_folder() as scratch:
        run_locally(planner, truth, scratch, workers=workers, progress=progress)
        return Study(StudyReport.model_validate_json((scratch / REPORT_FILE).read_bytes()))
