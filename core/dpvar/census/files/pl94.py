"""Reading tables P1 to P4 of the redistricting file, and checking them against each other."""

import numpy as np

from dpvar.arrays import Floats
from dpvar.census.files.axes import asked_attributes, asked_levels, chosen_attributes
from dpvar.census.files.details import census_counts
from dpvar.census.files.geography import census_geography
from dpvar.census.files.lines import SUBTOTALS, Crossing, Tables, crossings, table_lines
from dpvar.errors import InputError
from dpvar.spec.release import TableSpec
from dpvar.tables.column import Column
from dpvar.tables.entries import Entries
from dpvar.tables.findings import Findings
from dpvar.tables.sheet import Sheet


def read_pl94(whole_sheet: Sheet, spec: TableSpec, findings: Findings) -> Entries:
    geography = census_geography(whole_sheet, asked_levels(spec), findings)
    sheet, numbers = geography.places.sheet, dict[str, Floats]()

    def read(name: str) -> Floats:
        """Each column is parsed once, and kept as a number for each distinct value."""
        if name not in numbers:
            numbers[name] = np.empty(len(sheet[name].values))
            numbers[name][sheet[name].index] = census_counts(sheet, name, findings, spec.reading.decimal)
        return numbers[name][sheet[name].index]

    tables = Tables(sheet, table_lines(sheet.names), read)
    crossing = _chosen_crossing(tables, asked_attributes(spec), findings)
    attributes = chosen_attributes(spec, crossing.attributes)
    _check_subtotals(tables, findings)

    cells, rows, values = [], [], []
    for labels, terms in crossing.cells:
        counts = tables.total(terms)
        _check_not_negative(sheet, counts, terms, findings)
        cells.append({**labels, "": next(iter(terms))})
        rows.append(np.flatnonzero(counts > 0))
        values.append(counts[rows[-1]])
    findings.check()
    cell = np.repeat(np.arange(len(cells), dtype=np.int16), list(map(len, rows)))
    used = sorted({table for table, _ in tables.lines})
    return Entries(
        f"P.L. 94-171 tables {', '.join(f'P{table}' for table in used)}",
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
        details=geography.details,
    )


def _chosen_crossing(tables: Tables, asked: list[str] | None, findings: Findings) -> Crossing:
    """The first that has the attributes asked for; or else the one that shows most."""
    possible = crossings(tables)
    if not possible:
        message = "the file has lines of P1 to P4, but none that count everyone once."
        raise InputError.at(tables.sheet.name, f"{message} Add table P1, or at least its total.")
    best = max(possible, key=lambda way: (len(way.shows), len(way.attributes)))
    if asked is not None:
        return next((way for way in possible if set(way.attributes) >= set(asked)), best)
    shown = {"race"} if {line for _, line in tables.lines} - {1, 2, 3} else set()
    shown |= {"voting_age"} if any(table > 2 for table, _ in tables.lines) else set()
    shown |= {"hispanic"} if any(table % 2 == 0 and line > 1 for table, line in tables.lines) else set()
    if unused := sorted(shown - best.shows):
        findings.warn(
            f"{tables.sheet.name}: the file's lines by {' and '.join(unused)} were not used, since they "
            "cannot be crossed with the rest. Send all of P1 to P4, or choose what to read in `attributes`."
        )
    return best


def _check_not_negative(sheet: Sheet, counts: Floats, terms: dict[str, int], findings: Findings) -> None:
    formula = " ".join(f"{'+' if sign > 0 else '-'} {name}" for name, sign in terms.items()).removeprefix(
        "+ "
    )
    remedy = "The tables disagree: are they from one release, and unedited?"
    findings.add_rows(
        sheet,
        np.flatnonzero(counts < 0),
        next(iter(terms)),
        lambda row: f"{formula} is a number of people, but comes to {counts[row]:.0f}. {remedy}",
    )


def _check_subtotals(tables: Tables, findings: Findings) -> None:
    """Check every sum that the file states against its parts, and the tables' totals against each other."""
    sums: list[tuple[str | None, list[dict[str, int] | None]]] = []
    lines = tables.lines
    for table in (1, 2, 3, 4):
        shift = 2 * (table % 2 == 0)
        for line, parts in SUBTOTALS.items():
            sums.append((lines.get((table, line + shift)), [tables.terms(table, part) for part in parts]))
    for table in (2, 4):
        both = [{lines[table, line]: 1} if (table, line) in lines else None for line in (2, 3)]
        sums += [(lines.get((table, 1)), both), (lines.get((table, 1)), [tables.terms(table - 1, 1)])]
    sums.append((tables.sheet.find("POP100"), [tables.terms(1, 1)]))
    for name, parts_terms in sums:
        if name and all(parts_terms):
            _check_sum(
                tables, name, {k: v for terms in parts_terms for k, v in (terms or {}).items()}, findings
            )


def _check_sum(tables: Tables, name: str, terms: dict[str, int], findings: Findings) -> None:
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
