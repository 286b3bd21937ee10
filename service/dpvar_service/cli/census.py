"""The commands for the 2020 census by name, which alone fetch anything."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dpvar.allocator import cores, loading
from dpvar_service.cli import options
from dpvar_service.cli.options import Output, Workers

if TYPE_CHECKING:
    from dpvar.by_name.state import Fetching
    from dpvar.census.variables import Line
    from dpvar.jobs.local import Estimates

Level = Annotated[str | None, typer.Option(help="Such as county, tract, block, place or voting_district.")]
States = Annotated[list[str] | None, typer.Option("--state", help="Such as IL. Repeat it, or say all.")]
Replicates = Annotated[int, typer.Option(help="How often to rerun the Bureau's mechanism.")]
Seed = Annotated[int, typer.Option(help="Leave it, and your margins are everyone's.")]
Confidence = Annotated[float, typer.Option(help="The share of intervals that should hold the true count.")]
TestData = Annotated[bool, typer.Option("--test-data", help="Take a state whose total is not 2020's.")]

cache = typer.Typer(no_args_is_help=True, help="List or clear the census's downloads and replicates.")


def census(
    name: Annotated[str | None, typer.Argument(help='A place, such as "Oak Park, IL", or a GEOID.')] = None,
    table: Annotated[
        str | None, typer.Option(help="Such as P2 (race and origin), P12 (age) or H4 (tenure).")
    ] = None,
    variables: Annotated[str | None, typer.Option(help="Such as P1_001N,P2_002N.")] = None,
    state: States = None,
    level: Level = None,
    within: Annotated[
        str | None, typer.Option(help='With --level: a place, such as "Cook County, IL".')
    ] = None,
    output: Output = None,
    replicates: Replicates = 100,
    seed: Seed = 2020,
    confidence: Confidence = 0.9,
    workers: Workers = None,
    test_data: TestData = False,
) -> None:
    """Give a place's counts in the 2020 census with their margins, or those of a whole table."""
    from dpvar_service.cli import display

    with loading():
        from dpvar.by_name.asked import lines_named
        from dpvar.by_name.census import run_spec
        from dpvar.by_name.questions import ask
        from dpvar.jobs.local import FORMATS

    with _fetching(workers, test_data) as fetching:
        if output is not None:
            options.check_output(output, FORMATS)
        lines = lines_named(table, None if variables is None else variables.replace(",", " ").split())
        spec = run_spec(replicates, seed, confidence=confidence)
        if name and table and output is None:
            lines, every = [line for line in lines if not line.is_detail], lines
            if len(lines) < len(every):
                display.say(f"These are {len(lines)} of the table's {len(every)} lines. -o saves them all.")
        found = ask(name, lines, spec, fetching, states=_listed(state), level=level, within=within)
    if name and output is None:
        _quote(found, lines, confidence)
    else:
        display.deliver(found, output)


def annotate(
    file: Annotated[Path, typer.Argument(help="Your table of 2020 counts, with GEOIDs.", exists=True)],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .csv, .parquet or .xlsx file.", dir_okay=False)
    ],
    state: States = None,
    level: Level = None,
    table: Annotated[
        list[str] | None, typer.Option(help="A DHC table that renamed columns are from.")
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="Which worksheet, if it has several.")] = None,
    replicates: Replicates = 100,
    seed: Seed = 2020,
    confidence: Confidence = 0.9,
    workers: Workers = None,
    test_data: TestData = False,
) -> None:
    """Check your table against the 2020 census, and give it back with a margin beside each count."""
    from dpvar_service.cli import display

    with loading():
        from dpvar.by_name.annotated import FORMATS, read_sheet, summary_of, write_annotated
        from dpvar.by_name.annotation import annotate_sheet
        from dpvar.by_name.census import run_spec
        from dpvar.by_name.state import states_of
        from dpvar.estimates.rows import FOOTNOTE
        from dpvar.read.paths import source

    with _fetching(workers, test_data) as fetching:
        options.check_output(output, FORMATS, file)
        spec, own = run_spec(replicates, seed, confidence=confidence), read_sheet(source(file), sheet)
        found = annotate_sheet(own, spec, fetching, states_of(_listed(state)), level, _listed(table))
    write_annotated(output, source(file), own, found, sheet)
    for name, line in found.lines.items():
        if name != line.name:
            display.say(f"{name} is {line.name}: {line.label}.")
    display.warn([*found.warnings, *summary_of(found.differing)])
    share, runs = f"{100 * confidence:g}%", f"from {replicates:,} replicates with seed {seed}"
    display.say(f"{found.checked:,} values are the Bureau's. {output} has their {share} margins, {runs}.")
    display.say(FOOTNOTE)


@cache.command("list")
def list_cache() -> None:
    """Show what each state takes up."""
    from dpvar.by_name.cache import Cache

    kept = Cache.from_environment()
    entries = kept.entries()
    for state in sorted({entry.state for entry in entries}):
        own = [entry for entry in entries if entry.state == state]
        counties = {entry.path.name[-3:] for entry in own if entry.path.name[-3:].isdecimal()}
        print(f"{state}  {sum(entry.size for entry in own) / 1e6:9,.1f} MB  counties rerun: {len(counties)}")
    total = sum(entry.size for entry in entries)
    print(f"{total / 1e6:,.1f} of {kept.most_bytes / 1e6:,.0f} MB, in {kept.folder}")


@cache.command("clear")
def clear_cache(state: States = None) -> None:
    """Delete what is kept, of some states or of all. The same questions will get the same answers again."""
    from dpvar.by_name.cache import Cache
    from dpvar.by_name.state import states_of
    from dpvar.census.states import POSTAL_CODES

    freed = Cache.from_environment().clear([POSTAL_CODES[code] for code in states_of(_listed(state))])
    print(f"{freed / 1e6:,.1f} MB were freed.")


def _listed(given: list[str] | None) -> list[str]:
    return [name for names in given or () for name in names.split(",")]


@contextmanager
def _fetching(workers: int | None, test_data: bool) -> Iterator["Fetching"]:
    from dpvar.by_name.state import Fetching
    from dpvar_service.cli import display

    with display.progress_bars() as report:
        yield Fetching(test_data=test_data, workers=workers or cores(), report=report)


def _quote(found: "Estimates", lines: Sequence["Line"], confidence: float) -> None:
    """One place's table, in words."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from dpvar.version import __version__
    from dpvar_service.cli import display

    rows, share = found.rows(), f"{100 * confidence:g}%"
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for head in ("Variable", "", "Count", "Margin", f"{share} interval", "Reliability"):
        is_number = head.endswith(("Count", "Margin", "interval"))
        table.add_column(head, justify="right" if is_number else "left", no_wrap=bool(head))
    for row, line in zip(rows, lines, strict=True):
        is_exact = bool({"invariant", "structural_zero"} & set(row["flags"]))
        margin = "exact" if is_exact else "" if row["moe"] is None else f"±{row['moe']:,.0f}"
        ends = "" if is_exact or row["moe"] is None else f"{row['lower']:,.0f} to {row['upper']:,.0f}"
        texts = line.name, line.label, f"{row['value']:,}", margin, ends, row["reliability"] or ""
        table.add_row(*map(Text, texts))
    console = Console(width=None if sys.stdout.isatty() else 130)
    name, level, geoid = (rows[0][field] for field in ("geography_name", "level", "geoid"))
    console.print(Text(f"{name} ({level.replace('_', ' ')} {geoid}), 2020 census"))
    console.print(table)
    source = f"Margins by dpvar {__version__}, from {found.replicates:,} replicates with seed {found.seed}."
    console.print(Text(f"{source} {found.footnote}"))
    display.warn(found.warnings)
