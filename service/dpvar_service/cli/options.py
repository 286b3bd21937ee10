"""The options that the commands on files share."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dpvar.errors import InputError
from dpvar_service.cli.failures import reading_settings

if TYPE_CHECKING:
    from dpvar.jobs.computation import Computation
    from dpvar.limits import Limits

FILE: dict[str, Any] = {"exists": True, "dir_okay": False}
Counts = Annotated[
    list[Path] | None,
    typer.Option(help="The counts, in place of inline rows. Repeat for several files.", exists=True),
]
Geographies = Annotated[Path | None, typer.Option(help="Every leaf, empty ones included.", **FILE)]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", help="A .csv, .parquet or .xlsx file, or an .html report.", dir_okay=False
    ),
]
Workers = Annotated[int | None, typer.Option(min=1, help="Worker processes.", show_default="the cores")]
Plan = Annotated[bool, typer.Option("--plan", help="Print the estimated cost as JSON, and run nothing.")]


def limits() -> "Limits":
    from dpvar_worker.settings import limits_from_environment

    with reading_settings():
        return limits_from_environment()


def print_plan(planned: "Computation") -> None:
    plan = {"cost": vars(planned.cost), "replicates": planned.total, "warnings": planned.warnings}
    print(json.dumps(plan, indent=2))


def check_output(output: Path, formats: Sequence[str], *inputs: Path | None) -> None:
    """Before anything runs, so that an hour's work is not lost to a slip in a name."""
    from dpvar.read.paths import format_of

    format_of(output, formats, "--output")
    if not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        message = f"{output.parent} is not a folder that you can write to. Name another."
        raise InputError.at("--output", message)
    if output.exists() and any(output.samefile(path) for path in inputs if path):
        raise InputError.at("--output", f"{output} is one of the inputs. Name another file.")
