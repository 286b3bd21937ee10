"""The command that runs a job on files, with no server."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dpvar_service.cli import options
from dpvar_service.cli.options import FILE, Counts, Geographies, Plan, Workers

_ROWS_SHOWN = 40


def estimate(
    job: Annotated[Path, typer.Argument(metavar="JOB.json", help="A job with its `release` inline.", **FILE)],
    counts: Counts = None,
    geographies: Geographies = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv, .parquet or .xlsx file for the rows.", dir_okay=False),
    ] = None,
    workers: Workers = None,
    plan: Plan = False,
) -> None:
    """Run a job. Without -o, a terminal gets the first rows and a pipe gets CSV."""
    from dpvar_service.cli import display
    from dpvar_worker.process import prepare_for_numerics
    from dpvar_worker.settings import cores

    prepare_for_numerics()
    from dpvar.estimates.row_tables import as_dicts
    from dpvar.jobs.local import FORMATS, run_job
    from dpvar.jobs.plan import plan_job
    from dpvar.reading.paths import read_submission
    from dpvar.spec.job import JobSpec
    from dpvar.tables import write_table

    limits = options.limits()
    if output is not None:
        options.check_output(output, FORMATS, job, geographies, *(counts or ()))
    spec, release = read_submission(JobSpec, job, counts, geographies, limits)
    if plan:
        options.print_plan(plan_job(spec, release, limits=limits), release)
        return
    with display.progress_bar() as progress:
        found = run_job(spec, release, workers=workers or cores(), progress=progress, limits=limits)
    rows, where = len(found.table), ""
    if output is not None:
        found.write(output)
        where = f" in {output}"
    elif sys.stdout.isatty():
        display.print_rows(as_dicts(found.table.slice(0, _ROWS_SHOWN)))
        where = f" (the first {_ROWS_SHOWN} shown; -o saves all)" * (rows > _ROWS_SHOWN)
    else:
        sys.stdout.buffer.writelines(write_table(found.table.to_reader(), "csv"))
    display.warn(found.warnings)
    runs = f", from {found.replicates:,} replicates with seed {found.seed}" * (found.replicates > 0)
    display.say(f"{rows:,} rows{where}{runs}.")
    display.say(found.footnote)
