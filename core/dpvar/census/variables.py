"""Whom each line of a census table counts, in the presets' categories, and what it is called."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache

from dpvar.census.products import DHC, HOUSING_PRESETS, PL, RACE_LINES, RACE_SUMS, TABLES, CensusTable
from dpvar.census.shells import ITERATIONS, Conditions
from dpvar.census.vocabulary import URBAN_RURAL
from dpvar.census.words import RACE_WORDS, in_words

_NAME = re.compile(r"(?P<table>[A-Z]+\d+[A-Z]{0,2})_(?P<line>\d{3})N?")
_RACE_SUMS = ("One", "Two or more", "Two", "Three", "Four", "Five", "Six")

DEFINED_TABLES: dict[str, CensusTable] = {
    name: table
    for product in (PL, DHC)
    for (own, name), table in TABLES.items()
    if own is product and (table.preset or table.conditions) and (product is PL or (PL, name) not in TABLES)
    if not any(URBAN_RURAL in labels for lines in table.partitions for labels in lines.values())
}
"""Those whose lines are sums of the Bureau's cells. P1 to P5 and H1 are the redistricting file's."""
NAMED_TABLES = {name: table for name, table in DEFINED_TABLES.items() if table.preset}
"""Those that a query can name. The others only narrow a completion."""


@dataclass(frozen=True)
class Line:
    name: str
    """As the Census API has it, such as P2_002N."""
    label: str
    conditions: Conditions
    """It counts whoever meets all of these."""
    is_detail: bool = False
    """Whether it is a part of two or more races."""

    @property
    def table(self) -> str:
        return self.name.partition("_")[0]

    @property
    def number(self) -> int:
        return int(self.name[-4:-1])

    @property
    def of_homes(self) -> bool:
        """Whether it counts housing units or households, and not people."""
        return DEFINED_TABLES[self.table].preset in HOUSING_PRESETS

    @property
    def whom(self) -> Hashable:
        """The same for lines that are defined alike."""
        return self.of_homes, frozenset((name, tuple(own)) for name, own in self.conditions.items())


def parse_variable(name: str) -> tuple[str, int] | None:
    """Its table and line."""
    found = _NAME.fullmatch(name.strip().upper())
    return (found["table"], int(found["line"])) if found else None


def line_named(name: str) -> Line:
    """Of a name that is known to be right."""
    table, _, number = name.partition("_")
    return lines_of(table)[int(number[:3]) - 1]


@cache
def lines_of(name: str) -> list[Line]:
    table = DEFINED_TABLES[name]
    make = _line if table.partitions or table.conditions else _race_line
    return [make(f"{name}_{number:03}N", table, number) for number in range(1, table.lines + 1)]


def title_of(name: str) -> str:
    """Such as "Sex by age (Black or African American alone)"."""
    table = DEFINED_TABLES[name]
    within = [table.universe] * (table.universe != "everyone")
    within += [in_words(ITERATIONS[name.removeprefix(table.base)])] if table.base else []
    return table.subject[0].upper() + table.subject[1:] + f" ({'; '.join(within)})" * bool(within)


def _line(variable: str, table: CensusTable, number: int) -> Line:
    own = table.conditions[number - 1] if table.conditions else _conditions(table, number)
    label = in_words(own) or table.universe
    if table.base:
        label += f" ({in_words(ITERATIONS[variable.partition('_')[0].removeprefix(table.base)])})"
    return Line(variable, label[0].upper() + label[1:], {**table.confined, **own})


def _conditions(table: CensusTable, number: int) -> Conditions:
    """From whichever partition has the line. The total is in none."""
    labels = next((lines[number] for lines in table.partitions if number in lines), {})
    return {attribute: [label] for attribute, label in labels.items()}


def finest_lines(table: CensusTable, number: int) -> Sequence[int]:
    """The lines that are no sums, and add up to this one."""
    if number not in table.sums:
        return [number]
    return [line for part in table.sums[number] for line in finest_lines(table, part)]


def _race_line(variable: str, table: CensusTable, number: int) -> Line:
    """A table by origin has Hispanic people in its second line, and then the races of the others."""
    is_by_origin, of_adults = table.lines > max(RACE_LINES.values()), table.universe != "everyone"
    where = {"voting_age": ["18_plus"]} if of_adults else {}
    line, label = number - 2 * is_by_origin, "Total population"
    if is_by_origin and number > 1:
        where["hispanic"] = ["hispanic" if number == 2 else "not_hispanic"]
        label = "Hispanic or Latino" if number == 2 else "Not Hispanic or Latino"
    if line > 1:
        finest = {line - 2 * is_by_origin for line in finest_lines(table, number)}
        where["race"] = [race for race, own in RACE_LINES.items() if own in finest]
        if line in RACE_SUMS:
            label = f"{_RACE_SUMS[[*RACE_SUMS].index(line) - 1]} race{'s' * (line > 2)}"
        else:
            label = "; ".join(map(RACE_WORDS.__getitem__, where["race"][0].split("+"))) + " alone" * (
                line < 9
            )
        label += ", not Hispanic" * is_by_origin
    return Line(variable, label + ", 18 and over" * of_adults, where, is_detail=line > 9)
