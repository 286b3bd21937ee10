"""Reading tables P1 to P4 of the redistricting file, and checking them against each other."""

import math
from dataclasses import replace

import numpy as np

from dpvar.arrays import Floats
from dpvar.errors import InputError
from dpvar.read.census.axes import asked_attributes, asked_levels, chosen_attributes
from dpvar.read.census.crossings import Crossing, crossings
from dpvar.read.census.details import added_up
from dpvar.read.census.geography import census_geography
from dpvar.read.census.identity import Identity
from dpvar.read.census.lines import Tables, Terms
from dpvar.read.census.products import RACE_SUMS
from dpvar.read.tables.column import Column
from dpvar.read.tables.entries import Entries
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.sheet import Sheet, listing
from dpvar.spec.release import TableSpec


def read_pl94(whole: Sheet, identity: Identity, spec: TableSpec, findings: Findings) -> Entries:
    geography = census_geography(whole, asked_levels(spec), findings)
    sheet, details = geography.places.sheet, geography.details
    tables = Tables.of(sheet, findings, spec.reading.decimal)
    crossing = _chosen_crossing(tables, spec, findings)
    attributes = chosen_attributes(spec, crossing.attributes)
    _check_subtotals(tables, findings)
    if crossing.universe and (everyone := tables.terms(1, 1)):
        details = details | {"population": added_up(geography.places, tables.total(everyone))}

    cells, rows, values = [], [], []
    for labels, terms in crossing.cells:
        counts = tables.total(terms)
        check_not_negative(sheet, counts, terms, findings)
        cells.append({**labels, "": next(iter(terms))})
        rows.append(np.flatnonzero(counts > 0))
        values.append(counts[rows[-1]])
    findings.check()
    cell = np.repeat(np.arange(len(cells), dtype=np.int16), list(map(len, rows)))
    return Entries(
        str(identity),
        geography.places,
        attributes,
        tuple(Column.of([labels[axis.name] for labels in cells]).take(cell) for axis in attributes),
        (None,) * len(attributes),
        np.concatenate(values),
        Column.of([labels[""] for labels in cells]).take(cell),
        np.concatenate(rows),
        add_up=True,
        is_census=True,
        lists_leaves=True,
        details=details,
        universe=crossing.universe,
    )


def _chosen_crossing(tables: Tables, spec: TableSpec, findings: Findings) -> Crossing:
    """The finest that has the attributes asked for; or else that which shows most, of everyone if any."""
    # Beside tables of adults, the header's POP100 was not chosen, and only says how many the others are.
    chosen = {line: name for line, name in tables.lines.items() if name != tables.sheet.find("POP100")}
    if chosen and all(table > 2 for table, _ in chosen):
        tables = replace(tables, lines=chosen)
    if not (possible := crossings(tables)):
        message = "the file's lines of P1 to P4 are subtotals that give no race or origin."
        raise InputError.at(tables.sheet.name, f"{message} Add the table's total, or lines for single races.")
    if (asked := asked_attributes(spec)) is not None:

        def fit(way: Crossing) -> tuple[bool, bool, int]:
            are_listed = all(
                set(way.attributes[a.name]) <= set(a.categories) for a in spec.attributes if a.categories
            )
            return are_listed, not way.universe, math.prod(len(way.attributes[name]) for name in asked)

        if having := [way for way in possible if set(way.attributes) >= set(asked)]:
            return max(having, key=fit)
    best = max(
        possible,
        key=lambda way: (-len(way.universe), not way.has_remainder, len(way.shows), len(way.attributes)),
    )
    shown = best.columns_shown(tables)
    # A few chosen lines, with the rest as one category, are read where nothing is lost by it.
    for way in possible if len(shown) < len(tables.lines) else ():
        if (own := way.columns_shown(tables)) > shown:
            best, shown = way, own
    if unused := [name for name in tables.lines.values() if name not in shown]:
        findings.warn(
            f"{tables.sheet.name}: the lines {listing(unused)} were not used, since they cannot be crossed "
            "with the rest. Send all of P1 to P4, or choose what to read in `attributes`."
        )
    return best


def check_not_negative(sheet: Sheet, counts: Floats, terms: Terms, findings: Findings) -> None:
    formula = " ".join(f"{'+' if sign > 0 else '-'} {name}" for name, sign in terms.items()).removeprefix(
        "+ "
    )
    remedy = "The tables disagree: are they from one release, and unedited?"
    findings.add_rows(
        sheet,
        np.flatnonzero(counts < 0),
        next(iter(terms)),
        lambda row: f"{formula} is a count, but comes to {counts[row]:.0f}. {remedy}",
    )


def _check_subtotals(tables: Tables, findings: Findings) -> None:
    """Check every sum that the file states against its parts, and the tables' totals against each other."""
    sums: list[tuple[str | None, list[Terms | None]]] = []
    lines = tables.lines
    for table in (1, 2, 3, 4):
        shift = 2 * (table % 2 == 0)
        for line, parts in RACE_SUMS.items():
            sums.append((lines.get((table, line + shift)), [tables.terms(table, part) for part in parts]))
    for table in (2, 4):
        both = [{lines[table, line]: 1} if (table, line) in lines else None for line in (2, 3)]
        sums += [(lines.get((table, 1)), both), (lines.get((table, 1)), [tables.terms(table - 1, 1)])]
    sums.append((tables.sheet.find("POP100"), [tables.terms(1, 1)]))
    for name, parts_terms in sums:
        if name and all(parts_terms):
            check_sum(
                tables, name, {k: v for terms in parts_terms for k, v in (terms or {}).items()}, findings
            )


def check_sum(tables: Tables, name: str, terms: Terms, findings: Findings) -> None:
    stated, added, names = tables.read(name), tables.total(terms), list(terms)
    parts = " + ".join(names) if len(names) < 4 else f"the sum of the lines from {names[0]} to {names[-1]}"
    findings.add_rows(
        tables.sheet,
        np.flatnonzero(np.abs(stated - added) > 0),
        name,
        lambda row: (
            f"this is {stated[row]:.0f}, but {parts} is {added[row]:.0f}. Correct them from the original."
        ),
    )
