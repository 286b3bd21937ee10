"""The commands that read a table and run no job."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from dpvar.allocator import loading
from dpvar.errors import InputError
from dpvar_service.cli.options import FILE, Counts, Geographies, limits


def inspect(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="The files of one table, or their folder.", exists=True),
    ],
    geographies: Geographies = None,
    spec: Annotated[
        Path | None, typer.Option(help="As much of the release's JSON as you know.", **FILE)
    ] = None,
    year: Annotated[
        int | None, typer.Option(help="The year of Census files. 2020 puts its preset in the draft.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole report as JSON.")] = False,
) -> None:
    """Say what is in a file of counts, and print a draft job to edit."""
    with loading():
        from dpvar.read import inspect_files
        from dpvar.read.paths import tables
        from dpvar_service.cli import display

    known = None if spec is None else _release_part(spec)
    found = inspect_files(*tables(files, geographies), spec=known, year=year, limits=limits())
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        display.describe(found)
        print(json.dumps({"release": found.spec}, indent=2, ensure_ascii=False))


def simulate(
    spec: Annotated[
        Path, typer.Argument(metavar="SPEC.json", help="A release, or a job that holds one.", **FILE)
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
    with loading():
        from dpvar.mechanisms import simulate as mechanism
        from dpvar.read import read_release
        from dpvar.read.paths import tables
        from dpvar.spec.base import parse
        from dpvar.spec.release import ReleaseSpec
        from dpvar.spec.submission import draw_seed
        from dpvar.write.tables import RELEASE_FILES, write_release
        from dpvar_service.cli import display

    for name in RELEASE_FILES:
        if (output / name).exists():
            raise InputError.at(
                "--output", f"{output / name} exists already. Remove it, or name another folder."
            )
    release = parse(ReleaseSpec, _release_part(spec))
    truth = read_release(release, *tables(counts, geographies), limits=limits(), truth=True)
    seed = draw_seed() if seed is None else seed
    noisy = mechanism.simulate(truth, seed)
    output.mkdir(parents=True, exist_ok=True)
    write_release(noisy, output)
    display.warn(truth.warnings)
    display.say(f"Wrote a release to {output}, with seed {seed}.")
    if lines := noisy.schema.variables:
        display.say(f"other_tables.csv has {len(lines):,} more census line(s), which counts.csv cannot hold.")
    display.say("This noise is seeded and protects nothing. Use it on public or test data only.")


def _release_part(path: Path) -> dict[str, Any]:
    from dpvar.read.formats.json_text import read_json
    from dpvar.read.paths import source
    from dpvar_service.cli import display

    document = read_json(source(path), limits(), warnings := list[str]())
    display.warn(warnings)
    release = document.get("release", document) if isinstance(document, dict) else None
    if not isinstance(release, dict):
        raise InputError.at(path.name, "this must hold a release, or a job with its `release`. Correct it.")
    return release
