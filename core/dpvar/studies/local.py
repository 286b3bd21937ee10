"""A whole study as one Python call, with no server."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dpvar.errors import InputError
from dpvar.jobs.local import File
from dpvar.jobs.runner import Progress, run_locally
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.release.model import Release
from dpvar.replicates.array_file import replacing
from dpvar.spec.base import parse
from dpvar.spec.study import StudySpec
from dpvar.studies.plan import plan_study, seeded
from dpvar.studies.report import REPORT_FILE, StudyReport
from dpvar.tables import Source, read_json, read_release

SUFFIXES = (".json", ".html")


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
        target = Path(path)
        if target.suffix.lower() not in SUFFIXES:
            raise InputError.at(str(target), "the name must end in .json or .html. Change it.")
        text = self.html() if target.suffix.lower() == ".html" else self.report.model_dump_json(indent=1)
        with replacing(target) as draft:
            draft.write_text(text, encoding="utf-8")


def study(
    spec: StudySpec | Mapping[str, Any] | File,
    counts: File | Sequence[File] | None = None,
    geographies: File | None = None,
    *,
    workers: int = 1,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Study:
    """Runs a study whose `release` is inline, and raises `InputError` if it is refused.

    `spec` is the body of `POST /v1/studies`, or a JSON file that holds it. The other arguments are those of
    `estimate`. Use it on public or test data: the result is not private.
    """
    if workers < 1:
        raise InputError.at("workers", f"this must be 1 or more, but got {workers}. Correct the value.")
    return run_study(
        *read_study(spec, counts, geographies, limits), workers=workers, progress=progress, limits=limits
    )


def read_study(
    spec: StudySpec | Mapping[str, Any] | File,
    counts: File | Sequence[File] | None,
    geographies: File | None,
    limits: Limits,
) -> tuple[StudySpec, Release]:
    """The spec, with a seed and without its table, and the table."""
    if isinstance(spec, str | os.PathLike):
        spec = read_json(_source(spec), limits)
    parsed = seeded(spec if isinstance(spec, StudySpec) else parse(StudySpec, spec))
    if parsed.release is None:
        raise InputError.at("release_id", "only a server stores releases. Give `release` inline.")
    files = [counts] if isinstance(counts, str | os.PathLike) else list(counts or ())
    sources, listing = (
        [_source(file) for file in files],
        None if geographies is None else _source(geographies),
    )
    truth = read_release(parsed.release, sources, listing, limits=limits, truth=parsed.truth == "data")
    return parsed.model_copy(update={"release": None}), truth


def run_study(
    spec: StudySpec,
    truth: Release,
    *,
    workers: int = 1,
    progress: Progress | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Study:
    planner = partial(plan_study, spec, limits=limits, page=False)
    with TemporaryDirectory(prefix="dpvar-") as scratch:
        run_locally(planner, truth, Path(scratch), workers=workers, progress=progress)
        return Study(StudyReport.model_validate_json((Path(scratch) / REPORT_FILE).read_bytes()))


def _source(file: File) -> Source:
    return Source(Path(file).name, Path(file))
