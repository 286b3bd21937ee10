"""The lines of a Census table, which overlap, and the sums and differences of them that count a group once.

A group of people is a vector with 1 for each of the finest cells that it holds. The lines give a group if its
vector is a combination of theirs, and a line that is a combination of smaller ones is checked against them.
"""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.census.products import DHC_RACE_TABLES, PL, RACE_LINES, TABLES, CensusTable
from dpvar.read.census.columns import PERSON_TABLES, redistricting_lines, variables
from dpvar.read.tables import Findings, Sheet
from dpvar.read.tables.numbers import read_numbers
from dpvar.spec.base import MAX_PROBLEMS

SignedColumns = dict[str, int]
"""Columns to add up, each with its sign."""
BOTH, FIRST, SECOND = np.array([[1, 1], [1, 0], [0, 1]])
"""Of `VOTING_AGE`, or of `HISPANIC`."""


@dataclass(frozen=True, eq=False)
class Lines:
    groups: dict[str, Ints]
    """Whom each column counts."""

    @cached_property
    def _basis(self) -> tuple[list[str], Floats, Floats]:
        """The smallest lines from which all follow; their groups, of shape (lines, cells); its inverse."""
        size = len(next(iter(self.groups.values())))
        names, directions = list[str](), np.zeros((0, size))
        for name, group in sorted(self.groups.items(), key=lambda item: item[1].sum()):
            if (length := np.linalg.norm(new := group - directions @ group @ directions)) > 1e-6:
                names, directions = [*names, name], np.vstack([directions, new / length])
        matrix = np.array([self.groups[name] for name in names], float).reshape(-1, size)
        return names, matrix, np.linalg.pinv(matrix)

    def _combination(self, group: Ints) -> SignedColumns | None:
        names, matrix, inverse = self._basis
        signs = np.rint(group[held := group.nonzero()] @ inverse[held])
        [used] = signs.nonzero()
        if (signs[used] @ matrix[used] != group).any():
            return None
        return {names[i]: int(signs[i]) for i in used[np.argsort(-signs[used], kind="stable")].tolist()}

    @cached_property
    def _by_group(self) -> dict[bytes, SignedColumns]:
        return {group.tobytes(): {name: 1} for name, group in reversed(self.groups.items())}

    def terms(self, group: Ints) -> SignedColumns | None:
        """The columns that give a group, or None if none do."""
        return self._by_group.get(group.tobytes()) or (self._combination(group) if self.groups else None)

    def subtotals(self) -> dict[str, SignedColumns]:
        """Each line that follows from others, with those."""
        others = (name for name in self.groups if name not in self._basis[0])
        return {name: terms for name in others if (terms := self._combination(self.groups[name])) is not None}


def group_of(table: CensusTable, line: int) -> Ints:
    """A line's group, where the finest cells are the table's lines that are no sums."""
    if line not in table.sums:
        return np.bincount([line], minlength=table.lines + 1)
    return sum((group_of(table, part) for part in table.sums[line]), np.zeros(table.lines + 1, np.int64))


def people(age: Ints = BOTH, origin: Ints = BOTH, race_line: int = 1) -> Ints:
    """A group among the 252 cells of P1 to P4. Its races are those of a line of P1."""
    races = group_of(TABLES[PL, "P1"], race_line)[list(RACE_LINES.values())]
    return np.outer(np.outer(age, origin), races).ravel()


def race_columns(names: tuple[str, ...]) -> dict[tuple[int, int], str]:
    """The column for each line of P1 to P4, by the table's number and its own."""
    found = variables(names)
    own = redistricting_lines(found, *PERSON_TABLES)
    lines = {(int(table[1]), line): name for (table, line), name in own.items()}
    repeated = {
        (DHC_RACE_TABLES.index(variable.table) + 1, variable.line): name
        for name, variable in found.items()
        if variable.table in DHC_RACE_TABLES and not variable.is_earlier
    }
    return repeated | lines if set(lines) <= {(1, 1)} else lines


@lru_cache(maxsize=8)
def race_lines(names: tuple[str, ...]) -> Lines:
    """P1 is everyone by race, P2 the same without Hispanic people, and P3 and P4 those for adults."""
    groups = {}
    for (table, line), name in race_columns(names).items():
        age = BOTH if table < 3 else SECOND
        if table % 2 or line == 1:
            groups[name] = people(age, BOTH, line)
        else:
            groups[name] = people(age, SECOND) if line == 2 else people(age, FIRST, line - 2)
    return Lines(groups)


def census_counts(sheet: Sheet, name: str, findings: Findings, decimal: str | None = None) -> Floats:
    """A column of a Census table, whose counts are whole and not negative."""
    numbers = read_numbers(sheet, name, findings, whole=True, decimal=decimal)
    bad = np.flatnonzero((numbers < 0) | (numbers > np.floor(numbers)))
    rule = "is negative or not whole, which no count of the census is. Correct it from the original."
    findings.add_rows(sheet, bad, name, lambda row: f"{sheet[name][row]} {rule}")
    numbers[bad] = np.nan
    return numbers


@dataclass(frozen=True)
class Counts:
    """A sheet's counts. Each column is parsed once, and kept as a number for each distinct value."""

    sheet: Sheet
    findings: Findings
    decimal: str | None = None
    _numbers: dict[str, Floats] = field(default_factory=dict)

    def read(self, name: str) -> Floats:
        column = self.sheet[name]
        if name not in self._numbers:
            self._numbers[name] = np.empty(len(column.values))
            self._numbers[name][column.index] = census_counts(self.sheet, name, self.findings, self.decimal)
        return self._numbers[name][column.index]

    def total(self, terms: SignedColumns) -> Floats:
        counts = sum((sign * self.read(name) for name, sign in terms.items()), np.zeros(self.sheet.rows))
        remedy = "The tables disagree: are they from one release, and unedited?"
        for row in np.flatnonzero(counts < 0)[:MAX_PROBLEMS].tolist():
            message = f"{_formula(terms)} is a count, but comes to {counts[row]:.0f}. {remedy}"
            self.findings.add(self.sheet, row, next(iter(terms)), message)
        return counts

    def check(self, name: str, terms: SignedColumns) -> None:
        """Check a line that the file states against its parts."""
        stated, added, remedy = self.read(name), self.total(terms), "Correct them from the original."
        for row in np.flatnonzero(np.abs(stated - added) > 0)[:MAX_PROBLEMS].tolist():
            message = f"this is {stated[row]:.0f}, but {_formula(terms)} is {added[row]:.0f}. {remedy}"
            self.findings.add(self.sheet, row, name, message)


def _formula(terms: SignedColumns) -> str:
    parts = [f"{'+' if sign > 0 else '-'} {name}" for name, sign in terms.items()]
    shown = parts if len(parts) <= 4 else [*parts[:2], "...", parts[-1]]
    return " ".join(shown).removeprefix("+ ") or "this line's published value"
