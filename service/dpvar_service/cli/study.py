"""The command that runs a study on files, with no server."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dpvar_service.cli import options
from dpvar_service.cli.options import FILE, Counts, Geographies, Plan, Workers

if TYPE_CHECKING:
    from dpvar.studies.report import StudyReport


def study(
    spec: Annotated[
        Path, typer.Argument(metavar="STUDY.json", help="A study with its `release` inline.", **FILE)
    ],
    counts: Counts = None,
    geographies: Geographies = None,
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", help="A .html or .json file for the report. Repeat for both.", dir_okay=False
        ),
    ] = None,
    workers: Workers = None,
    plan: Plan = False,
) -> None:
    """Test the error bars against public or test data. Without -o, a pipe gets the report as JSON."""
    from dpvar.allocator import cores, loading
    from dpvar_service.cli import display

    with loading():
        from dpvar.read.paths import read_submission
        from dpvar.spec.study import StudySpec
        from dpvar.studies.local import FORMATS, run_study
        from dpvar.studies.plan import plan_study

    limits = options.limits()
    for path in output or ():
        options.check_output(path, FORMATS, spec, geographies, *(counts or ()))
    parsed, truth = read_submission(StudySpec, spec, counts, geographies, limits)
    if plan:
        options.print_plan(plan_study(parsed, truth, limits=limits))
        return
    with display.progress_bar() as progress:
        found = run_study(parsed, truth, workers=workers or cores(), progress=progress, limits=limits)
    for path in output or ():
        found.write(path)
    if output or sys.stdout.isatty():
        _print_summary(found.report)
    else:
        sys.stdout.buffer.write(found.report.model_dump_json(indent=1).encode() + b"\n")
    display.warn(found.report.warnings)
    where = f"The report is in {' and '.join(map(str, output))}" if output else "-o report.html saves plots"
    display.say(f"{where}. The seed was {found.report.seed}.")
    display.say(found.report.truth_label)
    display.say(found.report.notice)


def _print_summary(report: "StudyReport") -> None:
    """A line for each budget and query, with the first confidence."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from dpvar.studies.report import leading_interval

    measured = [row for budget in report.budgets for query in budget.queries for row in query.coverage]
    if not measured:
        print("Every row is certain, so there is no error to estimate.")
        return
    name, confidence = leading_interval(report), measured[0].confidence
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    heads = (
        "rows",
        "true rmse,\n9 in 10 under",
        "std_error /\ntrue, median",
        f"coverage,\n{name} {100 * confidence:g}%",
    )
    for head in (report.budget_name, "query", "level", *heads):
        table.add_column(head, justify="right" if head in heads else "left")
    for budget in report.budgets:
        label = "" if budget.budget is None else f"{budget.budget:g}"
        for query in budget.queries:
            ratio = [r.median for r in query.ratios if (r.estimator, r.count_class) == ("bootstrap", "all")]
            coverage = [
                row.coverage
                for row in query.coverage
                if (row.interval, row.confidence, row.count_class) == (name, confidence, "all")
            ]
            shares = [f"{found[0]:.3f}" if found else "" for found in (ratio, coverage)]
            for error in (e for e in query.errors if e.count_class == "all"):
                rmse = f"{error.p90_rmse:,.2f}" if error.p90_rmse >= 1 else f"{error.p90_rmse:.3g}"
                table.add_row(label, Text(query.name), Text(query.level), f"{error.rows:,}", rmse, *shares)
    Console().print(table)
    for finding in report.findings:
        print(f"Better for {finding.name}: {finding.verdict}.".replace("_", " "))
