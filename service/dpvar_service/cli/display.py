"""What the commands show to a person. Labels are the user's text, and are never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

if TYPE_CHECKING:
    from dpvar.jobs.local import Estimates
    from dpvar.read import Inspection

_ROWS_SHOWN = 40
_REPLICATES = "replicates"


def say(message: str) -> None:
    print(message, file=sys.stderr)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each step. A notice is said instead, and so is each step when there is no terminal."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    console, tasks = Console(stderr=True), dict[str, TaskID]()
    left = TimeRemainingColumn(elapsed_when_finished=True)
    with Progress(
        *columns, left, console=console, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:

        def report(what: str, done: int, total: int) -> None:
            if what not in tasks:
                tasks[what] = bar.add_task(what, total=None, visible=total > 0)
                if what != _REPLICATES and not (total and console.is_terminal):
                    say(what)
            bar.update(tasks[what], completed=done, total=total or None)

        yield report


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    with progress_bars() as report:
        yield partial(report, _REPLICATES)


def deliver(found: "Estimates", output: Path | None) -> None:
    """Without a file, a terminal gets the first rows and a pipe gets CSV."""
    from dpvar.estimates.row_tables import as_dicts
    from dpvar.write.tables import write_table

    rows, where = len(found.table), ""
    if output is not None:
        found.write(output)
        where = f" in {output}"
    elif sys.stdout.isatty():
        print_rows(as_dicts(found.table.slice(0, _ROWS_SHOWN)))
        where = f" (the first {_ROWS_SHOWN} shown; -o saves all)" * (rows > _ROWS_SHOWN)
    else:
        sys.stdout.buffer.writelines(write_table(found.table.to_reader(), "csv"))
    warn(found.warnings)
    runs = f", from {found.replicates:,} replicates" + f" with seed {found.seed}" * (found.seed is not None)
    say(f"{rows:,} rows{where}{runs * (found.replicates > 0)}.")
    say(found.footnote)


def print_rows(rows: Sequence[Mapping[str, Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    numbers = ("value", "moe", "lower", "upper", "std_error", "bias")
    for name in ("query", "geography", "cell", *numbers, "flags"):
        table.add_column(
            name, justify="right" if name in numbers else "left", overflow="fold", no_wrap=name in numbers
        )
    for row in rows:
        cell = ", ".join(str(category) for category in row["cell"].values())
        texts = [
            row["query"],
            row["geography"],
            cell,
            *(_number(row[name]) for name in numbers),
            " ".join(row["flags"]),
        ]
        table.add_row(*map(Text, texts))
    Console(width=None if sys.stdout.isatty() else 120).print(table)


def describe(found: "Inspection") -> None:
    for file in found.files:
        say(f"{file.name}: {file.format}, {file.rows:,} rows")
    say(f"layout: {found.layout}")
    for reason in found.evidence:
        say(f"  {reason}")
    say(f"total: {_number(found.total)}")
    for level in found.levels:
        say(f"level {level.name}: {level.nodes:,} geographies")
    for attribute in found.attributes:
        totals = [f"{category} {_number(total)}" for category, total in attribute.totals.items()]
        more = f"; and {len(totals) - 8:,} more" if len(totals) > 8 else ""
        say(f"attribute {attribute.name}: {'; '.join(totals[:8])}{more}")
    warn(found.warnings)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    if float(value).is_integer():
        return f"{value:,.0f}"
    return f"{value:,.2f}" if abs(value) >= 0.1 else f"{value:.2g}"
