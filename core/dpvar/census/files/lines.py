"""The lines of tables P1 to P4 of the redistricting file (P.L. 94-171), and the cells that they give.

P1 is everyone by race, P2 those who are not Hispanic, and P3 and P4 the same for adults. They overlap and
hold subtotals, so the exclusive cells come from differences, race by race.
"""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Floats
from dpvar.census.presets.census_2020_schema import COMBINED
from dpvar.census.vocabulary import HISPANIC, RACES, SINGLE_RACES, VOTING_AGE
from dpvar.keys import loose_key
from dpvar.tables.sheet import Sheet

Line = tuple[int, int]
"""A table's number, and a line's in it."""

_COLUMN = re.compile(r"p(?:00([1-4])0?(0\d\d)|([1-4])(0\d\d)n?)")

# Lines as P1 and P3 number them. P2 and P4 have two more at the top: everyone, and Hispanic people.
_RACE_LINES = [*range(3, 9), *range(11, 26), *range(27, 47), *range(48, 63), *range(64, 70), 71]
SUBTOTALS = {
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
class Tables:
    sheet: Sheet
    lines: dict[Line, str]
    read: Callable[[str], Floats]

    def terms(self, table: int, line: int) -> dict[str, int] | None:
        """The signed columns that give a line, numbered as in P1; or None if the file cannot give it."""
        shift = 2 * (table % 2 == 0)
        ways: list[dict[Line, int]] = [{(table, line + shift): 1}]
        if line == 1:
            by_origin: list[dict[Line, int]] = [{(table + 1, 1): 1}, {(table + 1, 2): 1, (table + 1, 3): 1}]
            ways += [{(table, 1): 1, (table, 2): -1}] if shift else by_origin
        for way in ways:
            if all(part in self.lines for part in way):
                return {self.lines[part]: sign for part, sign in way.items()}
        parts = [self.terms(table, part) for part in SUBTOTALS.get(line, ())]
        if parts and all(parts):
            return {name: sign for part in parts for name, sign in (part or {}).items()}
        return None

    def total(self, terms: dict[str, int]) -> Floats:
        return sum((sign * self.read(name) for name, sign in terms.items()), np.zeros(self.sheet.rows))


Cell = tuple[dict[str, str], dict[str, int]]
"""An exclusive cell's labels, and the signed columns that add up to it."""


@dataclass(frozen=True)
class Crossing:
    """One way to count everyone exactly once from the lines that a file has."""

    attributes: dict[str, list[str]]
    cells: list[Cell]

    @property
    def shows(self) -> set[str]:
        return {*self.attributes, *(("race", "hispanic") if COMBINED in self.attributes else ())} - {COMBINED}


def crossings(tables: Tables) -> list[Crossing]:
    """Every way that the file allows, from the finest partition by race to the coarsest."""
    found = []
    for races, (needed, crossed) in itertools.product(_PARTITIONS, _CROSSINGS.items()):
        attributes = {axis: list(_SIGNS[axis]) for axis in crossed}
        if all(tables.terms(table, line) for table in needed for line in races.values()):
            by_race = {"race": list(races)} if len(races) > 1 else {}
            found.append(Crossing(attributes | by_race, list(_cells(tables, races, crossed))))
        # Without P1 and P3, only people who are not Hispanic are shown by race.
        lines = [(table, line) for table in needed for line in ([1] if table % 2 else races.values())]
        if "hispanic" in crossed and len(races) > 1 and all(tables.terms(*line) for line in lines):
            cells = [
                ({**labels, COMBINED: f"nh_{labels['race']}" if labels["race"] else "hispanic"}, terms)
                for labels, terms in (*_cells(tables, {"": 1}, crossed), *_cells(tables, races, crossed))
                if (labels["hispanic"] == "hispanic") != bool(labels["race"])
            ]
            ages = {axis: labels for axis, labels in attributes.items() if axis != "hispanic"}
            found.append(Crossing(ages | {COMBINED: ["hispanic", *(f"nh_{race}" for race in races)]}, cells))
    return found


def _cells(tables: Tables, races: dict[str, int], crossed: tuple[str, ...]) -> Iterator[Cell]:
    ages, origins = (_SIGNS[axis] if axis in crossed else {"": {0: 1}} for axis in _SIGNS)
    for (race, line), age, origin in itertools.product(races.items(), ages, origins):
        terms: Counter[str] = Counter()
        for (adults, a), (not_hispanic, b) in itertools.product(ages[age].items(), origins[origin].items()):
            for name, sign in (tables.terms(1 + adults + not_hispanic, line) or {}).items():
                terms[name] += a * b * sign
        labels = {"race": race, "voting_age": age, "hispanic": origin}
        yield labels, {name: sign for name, sign in terms.items() if sign}
