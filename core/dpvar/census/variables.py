"""Whom each line of a census table counts, in the presets' categories, and what it is called."""

import re
from dataclasses import dataclass
from functools import cache

from dpvar.census.products import RACE_LINES, RACE_SUMS, TABLES, CensusTable

_NAME = re.compile(r"(?P<table>[A-Z]+\d+)_(?P<line>\d{3})N?")
_WORDS = {
    "white": "White",
    "black": "Black or African American",
    "aian": "American Indian and Alaska Native",
    "asian": "Asian",
    "nhpi": "Native Hawaiian and Other Pacific Islander",
    "other": "Some other race",
}
_RACE_SUMS = ("One", "Two or more", "Two", "Three", "Four", "Five", "Six")
_QUARTERS = (
    *("People in group quarters", "In institutions", "In correctional facilities for adults"),
    *("In juvenile facilities", "In nursing facilities", "In other institutions", "Not in institutions"),
    *("In college housing", "In military quarters", "In other group quarters"),
)


@dataclass(frozen=True)
class Line:
    name: str
    """As the Census API has it, such as P2_002N."""
    label: str
    parts: tuple[dict[str, list[str]], ...]
    """It counts whoever meets any of these."""
    is_detail: bool = False
    """Whether it is a part of two or more races."""


def parse_variable(name: str) -> tuple[str, int] | None:
    """Its table and line."""
    found = _NAME.fullmatch(name.strip().upper())
    return (found["table"], int(found["line"])) if found else None


@cache
def tables_of(preset: str) -> dict[str, list[Line]]:
    """Where two products use one number, the table is that of the redistricting file."""
    tables: dict[str, list[Line]] = {}
    for (_, name), table in TABLES.items():
        if table.preset == preset and name not in tables and name[0] != "D" and not _is_by_area(table):
            tables[name] = [_line(name, table, number) for number in range(1, table.lines + 1)]
    return tables


def _is_by_area(table: CensusTable) -> bool:
    return any("urban_rural" in labels for lines in table.partitions for labels in lines.values())


def _line(name: str, table: CensusTable, number: int) -> Line:
    variable = f"{name}_{number:03}N"
    if not table.partitions:
        return _race_line(variable, table, number)
    confined = {attribute: list(categories) for attribute, categories in table.confined.items()}
    parts = [table.partitions[0][line] for line in _finest(table, number)]
    shared = [label for attribute, label in parts[0].items() if all(p[attribute] == label for p in parts)]
    label = ", ".join(shared).replace("_", " ").capitalize() if number > 1 else table.universe.capitalize()
    return Line(
        variable,
        _QUARTERS[number - 1] if "hhgq" in confined else label,
        tuple(confined | {attribute: [label] for attribute, label in part.items()} for part in parts),
    )


def _finest(table: CensusTable, number: int) -> list[int]:
    if number not in table.sums:
        return [number]
    return [line for part in table.sums[number] for line in _finest(table, part)]


def _race_line(variable: str, table: CensusTable, number: int) -> Line:
    """A table by origin has Hispanic people in its second line, and then the races of the others."""
    is_by_origin, of_adults = table.lines > max(RACE_LINES.values()), table.universe != "everyone"
    where = {"voting_age": ["18_plus"]} if of_adults else {}
    line, label = number - 2 * is_by_origin, "Total population"
    if is_by_origin and number > 1:
        where["hispanic"] = ["hispanic" if number == 2 else "not_hispanic"]
        label = "Hispanic or Latino" if number == 2 else "Not Hispanic or Latino"
    if line > 1:
        finest = {line - 2 * is_by_origin for line in _finest(table, number)}
        where["race"] = [race for race, own in RACE_LINES.items() if own in finest]
        if line in RACE_SUMS:
            label = f"{_RACE_SUMS[[*RACE_SUMS].index(line) - 1]} race{'s' * (line > 2)}"
        else:
            label = "; ".join(map(_WORDS.__getitem__, where["race"][0].split("+"))) + " alone" * (line < 9)
        label += ", not Hispanic" * is_by_origin
    return Line(variable, label + ", 18 and over" * of_adults, (where,), is_detail=line > 9)
