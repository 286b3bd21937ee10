"""Which of a table's columns look like counts, for a draft."""

import re

import numpy as np

from dpvar.keys import column_key
from dpvar.read.tables.column import matches
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.layouts import COUNT_NAMES
from dpvar.read.tables.numbers import read_numbers
from dpvar.read.tables.sheet import Sheet, quoted

_POPULATION = re.compile(
    r"(census_?)?(20(20)?_?)?(tot(al)?_?)?(pop(ulation)?|persons|people)(_?tot(al)?)?(_?(20)?20)?(_census)?|total"
)
_COUNT = re.compile(r"(^|_)(counts?|num|total|pop|population|visits|cases)(_|$)|views$")
_NO_COUNT = re.compile(
    r"(^|_)(id|code|fips|year|date|lat|latitude|lon|lng|long|longitude|area|pct|percent|perc|prop|share|rate"
    r"|ratio|median|mean|avg|density|moe|rank|index|shape|sqmi|objectid|logrecno|sumlev)(_|$)"
    r"|^(aland|awater|arealand|areawatr|intptl|uace)|(fp|ce|ns)(\d\d)$|^(state|county|place)(fp|ns)$"
)


def is_numeric(sheet: Sheet, name: str, *, codes_too: bool = False) -> bool:
    """Whether most of a column is numbers, and none is a code with a leading zero."""
    column = sheet[name]
    mostly = matches(column.values, r"^[+-]?[\d.,]\d*([\s.,']\d+)*([eE][+-]?\d+)?$")[column.index].sum()
    return bool(2 * mostly > sheet.rows and (codes_too or not matches(column.values, r"^0\d").any()))


def doubt_of_2020(sheet: Sheet, count: str) -> str | None:
    """Why a column may not be the 2020 census's count of everyone."""
    if (year := sheet.find("year")) and not matches(sheet[year].values, r"^2020(\.0)?$").all():
        return f"{quoted(year)} is not 2020 throughout."
    # A table with a row for each variable names its counts there, whatever their column is called.
    subject = sheet.find("variable", "measure", "indicator")
    name = sheet[subject][0] if subject and len(sheet[subject].values) == 1 else count
    key = column_key(name)
    if _POPULATION.fullmatch(key) or (key in ("count", *COUNT_NAMES) and key != "estimate"):
        return None
    return f"nothing says that {quoted(name)} is the total population."


def choose_counts(
    sheet: Sheet, numeric: list[str], one_row_each: bool, is_wide: bool, for_census: bool
) -> list[str]:
    """The column of counts, or the columns of a wide table's categories, or none if each row is a person."""
    possible = [name for name in numeric if not _NO_COUNT.search(column_key(name))]
    totals = [name for name in possible if _POPULATION.fullmatch(column_key(name))]
    named = [name for name in map(sheet.find, COUNT_NAMES) if name in possible and name not in totals]
    if named and not is_wide:
        return [
            min(named + totals, key=lambda name: (*COUNT_NAMES, column_key(name)).index(column_key(name)))
        ]
    numbers = {name: read_numbers(sheet, name, Findings(), whole=True) for name in possible}
    parts = [name for name in possible if name not in totals[:1]]
    if any(not np.any(own % 1 > 0) for own in numbers.values()):
        parts = [name for name in parts if not np.any(numbers[name] % 1 > 0)]
    if is_wide:
        return parts or possible
    if totals:
        # A total that got noise of its own is near the sum of its parts, and seldom equal to it.
        adds_up = np.allclose(sum(numbers[name] for name in parts), numbers[totals[0]], 0.01, 0)
        return parts if one_row_each and len(parts) > 1 and adds_up and not for_census else totals[:1]
    if len(likely := [name for name in parts if _COUNT.search(column_key(name))]) == 1:
        return likely
    if not one_row_each:
        return []
    # Without names, only the usual order tells a count from a code.
    return parts[-1:] if all(name.startswith("column_") for name in parts) else parts
