"""Reading tables P1 to P4 of the redistricting file, and checking them against each other."""

import numpy as np
import pyarrow.compute as pc

from dpvar.arrays import Floats
from dpvar.census.files import geoid
from dpvar.census.files.axes import asked_attributes, asked_levels, chosen_attributes
from dpvar.census.files.geography import CensusGeography, census_counts, census_geography
from dpvar.census.files.lines import SUBTOTALS, Crossing, Tables, crossings, table_lines
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.spec.release import TableSpec
from dpvar.tables.column import Column, positions
from dpvar.tables.entries import Entries
from dpvar.tables.findings import Findings
from dpvar.tables.numbers import read_numbers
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
        top_level=_covered_level(whole_sheet, geography, tables, findings),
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


def _covered_level(
    sheet: Sheet, geography: CensusGeography, tables: Tables, findings: Findings
) -> str | None:
    """Where larger geographies' own rows show that some of their parts are missing, the level beneath."""
    terms, levels = tables.terms(1, 1) or {}, geography.places.levels
    geoids, totals = geography.geoids, tables.total(terms)
    leaves = geoids.digits.take(geography.chosen).text()
    for depth in range(geography.depth - 1, 0, -1):
        rows = np.flatnonzero(geoids.depths == depth)
        parents = Column.of(pc.utf8_slice_codeunits(leaves, 0, geoid.GEOID_WIDTHS[depth]))
        parent = positions(geoids.digits.take(rows).text(), parents.values)
        if not (parent >= 0).any():
            continue
        above, added = sheet.take(rows[parent >= 0]), np.bincount(parents.index, totals)[parent[parent >= 0]]
        stated = sum(sign * read_numbers(above, name, findings, whole=True) for name, sign in terms.items())
        stated = np.asarray(stated)
        findings.add_rows(
            above,
            np.flatnonzero(stated < added),
            next(iter(terms)),
            lambda row: (
                "this is less than the sum of the geographies within it. Are the rows from one release?"
            ),
        )
        if (stated > added).any():
            row = int(np.argmax(stated > added))
            findings.warn(
                f"{above.place(row)}: this {LEVELS[depth - 1]} has {stated[row]:,.0f} people, "
                f"but its rows of the level {LEVELS[geography.depth - 1]} hold {added[row]:,.0f}. "
                "Sums at its level and above are not whole geographies."
            )
            return next((level for level in levels if (geoid.depth_of(level) or 0) > depth), None)
    return None
