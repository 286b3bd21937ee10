"""Tables P1 to P4 of the redistricting file (P.L. 94-171), with a column for each line.

P1 is everyone by race, P2 those who are not Hispanic, and P3 and P4 the same for adults. They overlap and
hold subtotals, so the exclusive cells come from differences, race by race.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from dpvar.arrays import Floats
from dpvar.errors import InputError
from dpvar.mechanisms.census_labels import HISPANIC, LEVELS, RACES, SINGLE_RACES, VOTING_AGE
from dpvar.spec.release import TableSpec
from dpvar.tables.census import geoid
from dpvar.tables.census.axes import asked_attributes, asked_levels, chosen_attributes
from dpvar.tables.census.geography import CensusGeography, census_counts, census_geography
from dpvar.tables.column import Column, positions
from dpvar.tables.entries import Entries
from dpvar.tables.findings import Findings
from dpvar.tables.numbers import read_numbers
from dpvar.tables.sheet import Sheet, loose_key

Line = tuple[int, int]
"""A table's number, and a line's in it."""

_COLUMN = re.compile(r"p(?:00([1-4])0?(0\d\d)|([1-4])(0\d\d)n?)")

# Lines as P1 and P3 number them. P2 and P4 have two more at the top: everyone, and Hispanic people.
_RACE_LINES = [*range(3, 9), *range(11, 26), *range(27, 47), *range(48, 63), *range(64, 70), 71]
_SUBTOTALS = {
    1: (2, 9),
    2: range(3, 9),
    9: (10, 26, 47, 63, 70),
    10: range(11, 26),
    26: range(27, 47),
    47: range(48, 63),
    63: range(64, 70),
    70: (71,),
}
# From the finest to the coarsest, the sets of lines that count each person once.
_PARTITIONS = (
    dict(zip(RACES, _RACE_LINES, strict=True)),
    dict(zip((*SINGLE_RACES, "two_or_more"), range(3, 10), strict=True)),
    {"": 1},
)
# The attributes besides race that each set of tables gives, the richest first.
_CROSSINGS = {
    (1, 2, 3, 4): ("voting_age", "hispanic"),
    (1, 2): ("hispanic",),
    (1, 3): ("voting_age",),
    (1,): (),
}
# Each category as a signed sum of tables. A key is the step from P1: 2 to adults, and 1 to not Hispanic.
_SIGNS = {
    "voting_age": dict(zip(VOTING_AGE, ({0: 1, 2: -1}, {2: 1}), strict=True)),
    "hispanic": dict(zip(HISPANIC, ({1: 1}, {0: 1, 1: -1}), strict=True)),
}


def table_lines(names: Sequence[str]) -> dict[Line, str]:
    """The columns that are lines of P1 to P4, named as in P0010001, P001001 or P1_001N."""
    found = {name: _COLUMN.fullmatch(loose_key(name)) for name in names}
    lines = {(int(m[1] or m[3]), int(m[2] or m[4])): name for name, m in found.items() if m}
    return {(table, line): name for (table, line), name in lines.items() if 1 <= line <= 73 - 2 * (table % 2)}


def looks_like_2010(names: Sequence[str]) -> bool:
    return any(re.fullmatch(r"p00[1-4]0\d\d", loose_key(name)) for name in names)


@dataclass(frozen=True)
class _Tables:
    sheet: Sheet
    lines: dict[Line, str]
    read: Callable[[str], Floats]

    def terms(self, table: int, line: int) -> dict[str, int] | None:
        """The signed columns that give a line, numbered as in P1; or None if the file cannot give it."""
        shift = 2 * (table % 2 == 0)
        ways: list[dict[Line, int]] = [{(table, line + shift): 1}]
        if line == 1:
            ways.append({(table, 1): 1, (table, 2): -1} if shift else {(table + 1, 1): 1})
        for way in ways:
            if all(part in self.lines for part in way):
                return {self.lines[part]: sign for part, sign in way.items()}
        parts = [self.terms(table, part) for part in _SUBTOTALS.get(line, ())]
        if parts and all(parts):
            return {name: sign for part in parts for name, sign in (part or {}).items()}
        return None

    def total(self, terms: dict[str, int]) -> Floats:
        return sum((sign * self.read(name) for name, sign in terms.items()), np.zeros(self.sheet.rows))


def read_pl94(whole_sheet: Sheet, spec: TableSpec, findings: Findings) -> Entries:
    geography = census_geography(whole_sheet, asked_levels(spec), findings)
    sheet, numbers = geography.places.sheet, dict[str, Floats]()

    def read(name: str) -> Floats:
        """Each column is parsed once, and kept as a number for each distinct value."""
        if name not in numbers:
            numbers[name] = np.empty(len(sheet[name].values))
            numbers[name][sheet[name].index] = census_counts(sheet, name, findings, spec.reading.decimal)
        return numbers[name][sheet[name].index]

    tables = _Tables(sheet, table_lines(sheet.names), read)
    races, crossed = _detail(tables, asked_attributes(spec), findings)
    held = {axis: list(_SIGNS[axis]) for axis in crossed} | ({"race": list(races)} if len(races) > 1 else {})
    attributes = chosen_attributes(spec, held)
    _check_subtotals(tables, findings)

    cells, rows, values = [], [], []
    for labels, terms in _cells(tables, races, crossed):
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


def _detail(
    tables: _Tables, asked: list[str] | None, findings: Findings
) -> tuple[dict[str, int], tuple[str, ...]]:
    """The finest partition by race that the file gives, and the other attributes that it gives with it."""
    possible = [
        (races, crossed)
        for races in _PARTITIONS
        for needed, crossed in _CROSSINGS.items()
        if all(tables.terms(table, line) for table in needed for line in races.values())
    ]
    if not possible:
        message = "the file has lines of P1 to P4, but none that count everyone once."
        raise InputError.at(tables.sheet.name, f"{message} Add table P1, or at least its total.")
    gives = [{*crossed, *["race"] * (len(races) > 1)} for races, crossed in possible]
    if asked is not None:
        return next(
            (way for way, given in zip(possible, gives, strict=True) if given >= set(asked)), possible[0]
        )
    best = max(range(len(possible)), key=lambda i: (len(gives[i]), -i))
    races, crossed = possible[best]
    shown = {"race"} if {line for _, line in tables.lines} - {1, 2, 3} else set()
    shown |= {"voting_age"} if any(table > 2 for table, _ in tables.lines) else set()
    shown |= {"hispanic"} if any(table % 2 == 0 and line > 1 for table, line in tables.lines) else set()
    if unused := sorted(shown - gives[best]):
        findings.warn(
            f"{tables.sheet.name}: the file's lines by {' and '.join(unused)} were not used, since they "
            "cannot be crossed with the rest. Send all of P1 to P4, or choose what to read in `attributes`."
        )
    return races, crossed


def _cells(
    tables: _Tables, races: dict[str, int], crossed: tuple[str, ...]
) -> Iterator[tuple[dict[str, str], dict[str, int]]]:
    """Each exclusive cell's labels, with the signed columns that add up to it."""
    ages, origins = (_SIGNS[axis] if axis in crossed else {"": {0: 1}} for axis in _SIGNS)
    for (race, line), age, origin in itertools.product(races.items(), ages, origins):
        terms: Counter[str] = Counter()
        for (adults, a), (not_hispanic, b) in itertools.product(ages[age].items(), origins[origin].items()):
            for name, sign in (tables.terms(1 + adults + not_hispanic, line) or {}).items():
                terms[name] += a * b * sign
        labels = {"race": race, "voting_age": age, "hispanic": origin}
        yield labels, {name: sign for name, sign in terms.items() if sign}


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


def _check_subtotals(tables: _Tables, findings: Findings) -> None:
    """Check every sum that the file states against its parts, and the tables' totals against each other."""
    sums: list[tuple[str | None, list[dict[str, int] | None]]] = []
    lines = tables.lines
    for table in (1, 2, 3, 4):
        shift = 2 * (table % 2 == 0)
        for line, parts in _SUBTOTALS.items():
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


def _check_sum(tables: _Tables, name: str, terms: dict[str, int], findings: Findings) -> None:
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
    sheet: Sheet, geography: CensusGeography, tables: _Tables, findings: Findings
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
