"""The lines of tables P1 to P4 of the redistricting file (P.L. 94-171), in a sheet.

P1 is everyone by race, P2 those who are not Hispanic, and P3 and P4 the same for adults.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dpvar.arrays import Floats
from dpvar.read.census.columns import PERSON_TABLES, redistricting_lines, variables
from dpvar.read.census.products import DHC_RACE_TABLES, RACE_SUMS
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.numbers import read_numbers
from dpvar.read.tables.sheet import Sheet

Line = tuple[int, int]
"""A table's number, and a line's in it."""
Terms = dict[str, int]
"""Columns to add up, each with its sign."""
HISPANIC_LINE = 0
"""Line 2 of P2 or P4, when their lines are numbered as P1's."""


def table_lines(sheet: Sheet) -> dict[Line, str]:
    found = variables(sheet.names)
    lines = {
        (int(table[1]), n): name for (table, n), name in redistricting_lines(found, *PERSON_TABLES).items()
    }
    repeated = {
        (DHC_RACE_TABLES.index(variable.table) + 1, variable.line): name
        for name, variable in found.items()
        if variable.table in DHC_RACE_TABLES and not variable.is_earlier
    }
    return repeated | lines if set(lines) <= {(1, 1)} else lines


def census_counts(sheet: Sheet, name: str, findings: Findings, decimal: str | None = None) -> Floats:
    """A column of a Census table, whose counts are whole and not negative."""
    numbers = read_numbers(sheet, name, findings, whole=True, decimal=decimal)
    bad = np.flatnonzero((numbers < 0) | (numbers > np.floor(numbers)))
    rule = "is negative or not whole, which no count of the census is. Correct it from the original."
    findings.add_rows(sheet, bad, name, lambda row: f"{sheet[name][row]} {rule}")
    numbers[bad] = np.nan
    return numbers


@dataclass(frozen=True)
class Tables:
    sheet: Sheet
    lines: dict[Line, str]
    findings: Findings
    decimal: str | None
    _numbers: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, sheet: Sheet, findings: Findings, decimal: str | None = None) -> Self:
        return cls(sheet, table_lines(sheet), findings, decimal)

    def read(self, name: str) -> Floats:
        """Each column is parsed once, and kept as a number for each distinct value."""
        column = self.sheet[name]
        if name not in self._numbers:
            self._numbers[name] = np.empty(len(column.values))
            self._numbers[name][column.index] = census_counts(self.sheet, name, self.findings, self.decimal)
        return self._numbers[name][column.index]

    def terms(self, table: int, line: int) -> Terms | None:
        """The columns that give a line, numbered as in P1; or None if the file cannot give it."""
        shift = 2 * (table % 2 == 0)
        ways: list[dict[Line, int]] = [{(table, line + shift): 1}]
        if shift and line in (HISPANIC_LINE, 1):
            ways += [{(whole, 1): 1, (table, 3 - line): -1} for whole in (table, table - 1)]
        elif line == 1:
            ways += [{(table + 1, 1): 1}, {(table + 1, 2): 1, (table + 1, 3): 1}]
        for way in ways:
            if all(part in self.lines for part in way):
                return {self.lines[part]: sign for part, sign in way.items()}
        parts = [self.terms(table, part) for part in RACE_SUMS.get(line, ())]
        if not (parts and all(parts)) and line == 1 and not shift:
            parts = [
                {self.lines[table + 1, 2]: 1} if (table + 1, 2) in self.lines else None,
                self.terms(table + 1, 1),
            ]
        if parts and all(parts):
            return {name: sign for part in parts for name, sign in (part or {}).items()}
        return None

    def total(self, terms: Terms) -> Floats:
        return sum((sign * self.read(name) for name, sign in terms.items()), np.zeros(self.sheet.rows))
