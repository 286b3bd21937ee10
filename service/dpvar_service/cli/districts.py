"""The command that summarises a districting plan, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from dpvar.errors import InputError
from dpvar_service.cli import options
from dpvar_service.cli.options import FILE, Counts, Geographies, Output, Workers

_MAJORITIES_SHOWN = 100


def districts(
    job: Annotated[
        Path,
        typer.Argument(help="A job with its `release` inline, or a folder of saved replicates.", exists=True),
    ],
    plan: Annotated[
        Path,
        typer.Argument(help="An assignment file, with a column for each plan; or a file of shapes.", **FILE),
    ],
    other_plan: Annotated[
        Path | None, typer.Argument(help="A second plan, to subtract from it.", **FILE)
    ] = None,
    counts: Counts = None,
    geographies: Geographies = None,
    blocks: Annotated[
        Path | None,
        typer.Option(help="For a plan of shapes: the blocks' own, as TIGER/Line has them.", **FILE),
    ] = None,
    spec: Annotated[
        Path | None, typer.Option(help="JSON with `groups`, `threshold` and the like.", **FILE)
    ] = None,
    save: Annotated[
        Path | None, typer.Option(help="A folder to keep the replicates in, for the next plan.")
    ] = None,
    output: Output = None,
    workers: Workers = None,
) -> None:
    """Summarise a districting plan: populations, deviations, shares and majority districts."""
    from dpvar.allocator import cores, loading
    from dpvar_service.cli import display

    with loading():
        from dpvar.analysis.district_plans import PlanReader
        from dpvar.analysis.local import Replicates, run_kept
        from dpvar.analysis.saved import check_free
        from dpvar.jobs.local import FORMATS
        from dpvar.read.formats.json_text import read_json
        from dpvar.read.paths import read_submission, source
        from dpvar.spec.base import parse
        from dpvar.spec.districts import DistrictFiles
        from dpvar.spec.job import JobSpec

    limits = options.limits()
    asked = {} if spec is None else read_json(source(spec), limits)
    columns = parse(DistrictFiles, asked, "--spec").columns
    if output is not None:
        options.check_output(
            output, FORMATS, job, plan, other_plan, blocks, spec, geographies, *(counts or ())
        )
    if save is not None:
        check_free(save.resolve())
    if job.is_dir():
        if counts or geographies:
            place = "--counts" if counts else "--geographies"
            raise InputError.at(place, "saved replicates hold their own release. Remove this.")
        replicates = Replicates.open(job)
    else:
        parsed, release = read_submission(JobSpec, job, counts, geographies, limits)
        # A faulty plan is refused before the long run.
        PlanReader(release, columns, limits, blocks).plans(plan, other_plan)
        with display.progress_bar() as progress:
            replicates = run_kept(
                parsed, release, workers=workers or cores(), progress=progress, limits=limits
            )
    if save is not None:
        replicates.save(save)
    found = replicates.districts(plan, other_plan, blocks=blocks, **asked)
    display.deliver(found, output)
    for one in found.majorities[:_MAJORITIES_SHOWN]:
        surely, possibly, others = (len(one[kind]) for kind in ("surely", "possibly", "not_majority"))
        display.say(
            f"{one['plan']}, {one['group']}: {surely} surely majority, {possibly} possibly, {others} not."
        )
