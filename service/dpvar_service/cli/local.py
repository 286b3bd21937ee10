"""The commands that work on files, with no server."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dpvar.errors import InputError
from dpvar_service.cli.failures import reading_settings

if TYPE_CHECKING:
    from dpvar.limits import Limits
    from dpvar.tables import Source

_ROWS_SHOWN = 40
_FILE: dict[str, Any] = {"exists": True, "dir_okay": False}
Counts = Annotated[
    list[Path] | None,
    typer.Option(help="The counts, in place of inline rows. Repeat for several files.", **_FILE),
]
Geographies = Annotated[Path | None, typer.Option(help="Every leaf, empty ones included.", **_FILE)]


def estimate(
    job: Annotated[
        Path, typer.Argument(metavar="JOB.json", help="A job with its `release` inline.", **_FILE)
    ],
    counts: Counts = None,
    geographies: Geographies = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A .csv, .parquet or .xlsx file for the rows.", dir_okay=False),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Worker processes.", show_default="the cores")
    ] = None,
    plan: Annotated[
        bool, typer.Option("--plan", help="Print the estimated cost as JSON, and run nothing.")
    ] = False,
) -> None:
    """Run a job. Without -o, a terminal gets the first rows and a pipe gets CSV."""
    from dpvar_service.cli import display
    from dpvar_worker.process import limit_threads
    from dpvar_worker.settings import cores

    limit_threads()
    import dpvar
    from dpvar.tables import write_table

    if plan:
        _print_plan(job, counts, geographies)
        return
    if output is not None:
        _check_output(output, [job, *(counts or ()), *filter(None, [geographies])])
    with display.progress_bar() as progress:
        found = dpvar.estimate(
            job, counts, geographies, workers=workers or cores(), progress=progress, limits=_limits()
        )
    rows = len(found.table)
    if output is not None:
        found.write(output)
    elif sys.stdout.isatty():
        from dpvar.jobs.results import as_dicts

        display.print_rows(as_dicts(found.table.slice(0, _ROWS_SHOWN)))
    else:
        sys.stdout.buffer.writelines(write_table(found.table.to_reader(), "csv"))
    display.warn(found.warnings)
    cut = output is None and sys.stdout.isatty() and rows > _ROWS_SHOWN
    where = f" in {output}" if output else f" (the first {_ROWS_SHOWN} shown; -o saves all)" if cut else ""
    display.say(f"{rows:,} rows{where}, from {found.replicates:,} replicates with seed {found.seed}.")
    display.say(found.footnote)


def inspect(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files of one table.", **_FILE)],
    geographies: Geographies = None,
    spec: Annotated[
        Path | None, typer.Option(help="As much of the release's JSON as you know.", **_FILE)
    ] = None,
    year: Annotated[
        int | None, typer.Option(help="The year of Census files. 2020 puts its preset in the draft.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
) -> None:
    """Say what is in a file of counts, and print a draft job to edit."""
    from dpvar.tables import inspect_files
    from dpvar_service.cli import display

    known = None if spec is None else _release_part(spec)
    found = inspect_files(_sources(files), _source(geographies), spec=known, year=year, limits=_limits())
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        display.describe(found)
        print(json.dumps({"release": found.spec}, indent=2, ensure_ascii=False))


def simulate(
    spec: Annotated[
        Path, typer.Argument(metavar="SPEC.json", help="A release, or a job that holds one.", **_FILE)
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the release.", file_okay=False)
    ],
    counts: Counts = None,
    geographies: Geographies = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**53 - 1, help="Fixes the noise.", show_default="drawn")
    ] = None,
) -> None:
    """Run a mechanism once on public or test data. Its noise is seeded, and protects nothing."""
    from dpvar.jobs.plan import draw_seed
    from dpvar.mechanisms import simulate as mechanism
    from dpvar.spec.base import parse
    from dpvar.spec.release import ReleaseSpec
    from dpvar.tables import read_release, write_release
    from dpvar_service.cli import display

    for name in ("spec.json", "counts.csv", "geographies.csv"):
        if (output / name).exists():
            raise InputError.at(
                "--output", f"{output / name} exists already. Remove it, or name another folder."
            )
    release = parse(ReleaseSpec, _release_part(spec))
    truth = read_release(release, _sources(counts), _source(geographies), limits=_limits(), truth=True)
    seed = draw_seed() if seed is None else seed
    noisy = mechanism.simulate(truth, seed)
    output.mkdir(parents=True, exist_ok=True)
    write_release(noisy, output)
    display.warn(truth.warnings)
    display.say(f"Wrote a release to {output}, with seed {seed}.")
    display.say("This noise is seeded and protects nothing. Use it on public or test data only.")


def _print_plan(job: Path, counts: list[Path] | None, geographies: Path | None) -> None:
    from dpvar.jobs.plan import plan_job, with_seed
    from dpvar.spec.base import parse
    from dpvar.spec.job import JobSpec
    from dpvar.tables import read_json, read_release

    limits = _limits()
    spec = with_seed(parse(JobSpec, read_json(_sources([job])[0], limits)))
    if spec.release is None:
        raise InputError.at("release_id", "only a server stores releases. Give `release` inline.")
    release = read_release(spec.release, _sources(counts), _source(geographies), limits=limits)
    planned = plan_job(spec, release, limits=limits)
    warnings = [*release.warnings, *planned.warnings]
    print(
        json.dumps({"cost": vars(planned.cost), "replicates": planned.total, "warnings": warnings}, indent=2)
    )


def _check_output(output: Path, inputs: list[Path]) -> None:
    """Before the job runs, so that an hour's work is not lost to a slip in a name."""
    if output.suffix.lower() not in (".csv", ".parquet", ".xlsx"):
        raise InputError.at(
            "--output", f'the name must end in .csv, .parquet or .xlsx, but got "{output.name}".'
        )
    if not os.access(output.parent, os.W_OK):
        raise InputError.at(
            "--output", f"{output.parent} is not a folder that you can write to. Name another."
        )
    if output.exists() and any(output.samefile(path) for path in inputs):
        raise InputError.at("--output", f"{output} is one of the inputs. Name another file.")


def _release_part(path: Path) -> dict[str, Any]:
    from dpvar.tables import read_json

    document = read_json(_sources([path])[0], _limits())
    release = document.get("release", document) if isinstance(document, dict) else None
    if not isinstance(release, dict):
        raise InputError.at(path.name, "this must hold a release, or a job with its `release`. Correct it.")
    return release


def _sources(paths: list[Path] | None) -> list["Source"]:
    from dpvar.tables import Source

    return [Source(path.name, path) for path in paths or ()]


def _source(path: Path | None) -> "Source | None":
    return None if path is None else _sources([path])[0]


def _limits() -> "Limits":
    from dpvar_worker.settings import limits_from_environment

    with reading_settings():
        return limits_from_environment()
