"""A file's lines beside those that were crossed. They are kept as they stand, and asked for by name."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse

from dpvar.census.products import DHC, PL
from dpvar.census.variables import NAMED_TABLES, line_named
from dpvar.errors import InputError
from dpvar.read.census.columns import PERSON_TABLES, Variable
from dpvar.read.census.details import added_up, quarters_lines
from dpvar.read.census.identity import Identity, identify
from dpvar.read.census.lines import Counts, Lines, group_of
from dpvar.read.tables import Findings, Sheet
from dpvar.read.tables.entries import SheetEntries


def named_lines(sheet: Sheet, found: Mapping[str, Variable], identity: Identity) -> dict[str, str]:
    """The column of each line that a query can name. P1 to P5 are those of the redistricting file alone."""
    found = {
        name: one for name, one in found.items() if one.product in (None, PL, DHC) and not one.is_earlier
    }
    ambiguous = {name: one for name, one in found.items() if one.table in PERSON_TABLES}
    is_redistricting = identity.product is PL
    if ambiguous and not ambiguous.keys() & identity.variables.keys():
        try:
            is_redistricting = (
                other := identify(sheet, ambiguous, None, Findings())
            ) is not None and other.product is PL
        except InputError:
            is_redistricting = False
    quarters, lines = set(quarters_lines(sheet).values()), dict[str, str]()
    for name, one in found.items():
        is_known = one.table in NAMED_TABLES and 1 <= one.line <= NAMED_TABLES[one.table].lines
        if one.table == "P5":
            is_known &= name in quarters and not (identity.product is DHC and name in identity.variables)
        elif one.table in PERSON_TABLES:
            is_known &= is_redistricting or (one.table, one.line) == ("P1", 1)
        if is_known:
            lines.setdefault(f"{one.table}_{one.line:03}N", name)
    return lines


def with_other_lines(
    entries: SheetEntries,
    columns: Mapping[str, str],
    crossed: Collection[str],
    findings: Findings,
    decimal: str | None,
) -> SheetEntries:
    """`crossed` are the columns that the entries were made from."""
    places, tables = entries.places, dict[str, dict[str, int]]()
    counts = Counts(places.sheet, findings, decimal)
    for name, column in columns.items():
        tables.setdefault(line_named(name).table, {})[column] = line_named(name).number
    for table, numbers in tables.items():
        if not numbers.keys() <= set(crossed):
            lines = Lines(
                {column: group_of(NAMED_TABLES[table], number) for column, number in numbers.items()}
            )
            for column, parts in lines.subtotals().items():
                counts.check(column, parts)
    findings.check()
    others = {name: column for name, column in columns.items() if column not in crossed}
    sums = (np.bincount(places.of_row, counts.read(column), len(places)) for column in others.values())
    values = {name: sparse.csc_array(own[:, None]) for name, own in zip(others, sums, strict=True)}
    details = dict(entries.details)
    for name in columns.keys() & {"P17_029N", "P18_001N", "PCO1_001N"}:
        details.setdefault("gq_population", added_up(places, counts.read(columns[name])))
    return replace(entries, variables=values, details=details)
