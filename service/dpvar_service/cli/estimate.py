"""The command that runs a job on files, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from dpvar_service.cli import options
from dpvar_service.cli.options import FILE, Counts, Geographies, Output, Plan, Workers


def estimate(
    job: Annotated[Path, typer.Argument(metavar="JOB.json", help="A job with its `release` inline.", **FILE)],
    counts: Counts = None,
    geographies: Geographies = None,
    output: Output = None,
    workers: Workers = None,
    plan: Plan = False,
) -> None:
    """Run a job. Without -o, a terminal gets the first rows and a pipe gets CSV."""
    from dpvar.allocator import cores, loading
    from dpvar_service.cli import display

    with loading():
        from dpvar.jobs.local import FORMATS, run_job
        from dpvar.jobs.plan import plan_job
        from dpvar.read.paths import read_submission
        from dpvar.spec.job import JobSpec

    limits = options.limits()
    if output is not None:
        options.check_output(output, FORMATS, job, geographies, *(counts or ()))
    spec, release = read_submission(JobSpec, job, counts, geographies, limits)
    if plan:
        options.print_plan(plan_job(spec, release, limits=limits))
        return
    with display.progress_bar() as progress:
        found = run_job(spec, release, workers=workers or cores(), progress=progress, limits=limits)
    display.deliver(found, output)
