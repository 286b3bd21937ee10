"""Which of a table's columns hold counts, for a draft."""

import contextlib
import json
import re

import numpy as np

from dpvar.arrays import Floats
from dpvar.errors import InputError
from dpvar.keys import column_key, loose_key
from dpvar.read.census import long
from dpvar.read.census.geoid import GEOID_COLUMNS
from dpvar.read.census.kinds import CODE_COLUMNS
from dpvar.read.overlap import may_overlap
from dpvar.read.tables import Findings, Sheet, listing, matches
from dpvar.read.tables.layouts import COUNT_NAMES, check_subtotals
from dpvar.read.tables.numbers import read_numbers

COORDINATE = re.compile(r"(^|_)(lat(itude)?|lon|lng|longitude)(_|$)|^intptl|^(point_)?[xy](_?coord)?$|^long$")
CODE = re.compile(r"(^|_)(f?id|code|fips|objectid|logrecno|sumlev|(state|county|place)(fp|ns))(_|$)|^uace")
_CENSUS_CODES = {*GEOID_COLUMNS, *(loose_key(name) for names in CODE_COLUMNS.values() for name in names)}
_POPULATION = re.compile(
    r"(census_?)?(20(20)?_?)?(tot(al)?_?)?(pop(ulation)?|persons|people)(_?tot(al)?)?(_?(20)?20)?(_census)?|total"
)
_COUNT = re.compile(r"(^|_)(counts?|num|total|pop|population|visits|cases)(_|$)|views$")
_NO_COUNT = re.compile(
    r"(^|_)(year|date|area|pct|percent|perc|prop|share|rate|ratio|median|mean|avg|density|moe|rank|index|shape"
    r"|sqmi)(_|$)|^(aland|awater|arealand|areawatr)|(fp|ce|ns)\d\d$"
    r"|^(age|grade|sex|race|income|score|month|week|day|hour|(base)?name|lsad|region|division|cbsa|puma)\d*$"
)
_ONE_PERSON = re.compile(r"(person|respondent|patient|user|record|serial)(_?(id|no|number))?")
_RACES = ("white", "black|african_american", "aian|native|american_indian", "asian", "nhpi|pacific_islander")
_GROUPS = {0: "hisp|hispanic|latino"} | dict(enumerate((*_RACES, "other", "two|two_or_more|multiracial"), 3))
"""By their lines of P1, which has none for Hispanic people."""


def is_numeric(sheet: Sheet, name: str, *, codes_too: bool = False) -> bool:
    """Whether most of a column is numbers, and none is a code with a leading zero."""
    column = sheet[name]
    mostly = matches(column.values, r"^[+-]?[\d.,]\d*([\s.,']\d+)*([eE][+-]?\d+)?$")[column.index].sum()
    return bool(2 * mostly > sheet.rows and (codes_too or not matches(column.values, r"^0\d").any()))


def _could_count(name: str) -> bool:
    key = column_key(name)
    is_code = CODE.search(key) or loose_key(name) in _CENSUS_CODES
    return key.endswith("_count") or not (is_code or _NO_COUNT.search(key))


def choose_counts(
    sheet: Sheet, keys: list[str], rest: list[str], is_wide: bool, for_census: bool
) -> tuple[list[str], list[str]]:
    """The column of counts, or those of a wide table's categories; and the others that say what a row is."""
    numeric = [name for name in rest if is_numeric(sheet, name)]
    possible, labels = list(filter(_could_count, numeric)), [name for name in rest if name not in numeric]
    # Numbers such as grades may tell the rows apart. A serial number would do so in a file of persons too.
    for name in numeric if sheet.groups([*keys, *labels]) < sheet.rows else ():
        is_serial = len(sheet[name].values) == sheet.rows and len(keys) + len(rest) > 2
        labels += [name] * (name not in possible and not is_serial)
    of_persons = any(_ONE_PERSON.fullmatch(column_key(name)) for name in labels)
    is_table = sheet.groups([*keys, *labels]) == sheet.rows and not of_persons
    counts = _counts(sheet, possible, is_table, is_wide, for_census)
    return counts, [name for name in rest if name not in counts and (name in labels or not is_table)]


def _counts(sheet: Sheet, possible: list[str], is_table: bool, is_wide: bool, for_census: bool) -> list[str]:
    totals = [name for name in possible if _POPULATION.fullmatch(column_key(name))]
    named = [name for name in map(sheet.find, COUNT_NAMES) if name in possible]
    if set(named) - set(totals) and not is_wide:
        return [named[0]]
    numbers = {name: _numbers(sheet, name) for name in possible}
    whole = [name for name in possible if not np.any(numbers[name] % 1 > 0)] or possible
    parts = [name for name in whole if name not in totals[:1]]
    if is_wide:
        return parts or possible
    if totals:
        # A total that got noise of its own is near the sum of its parts, and seldom equal to it.
        adds_up = np.allclose(sum(numbers[name] for name in parts), numbers[totals[0]], 0.01, 0)
        return parts if is_table and len(parts) > 1 and adds_up and not for_census else totals[:1]
    if len(likely := [name for name in parts if _COUNT.search(column_key(name))]) == 1:
        return likely
    if not (is_table and parts):
        seen = f"{'rows repeat, and ' * bool(parts)}none of {listing(sheet.names, 12)} looks like counts."
        otherwise = 'If each row is one person, set `reading.layout` to "persons" instead.'
    elif all(name.startswith("column_") for name in parts):
        return parts[-1:]  # Without names, only the usual order tells a count from a code.
    elif may_overlap(parts):
        seen = f"the columns {listing(parts)} may count the same people, so they were not added up."
        otherwise = 'If they are categories that do not overlap, set `reading.layout` to "wide" instead.'
    else:
        check_subtotals(sheet, parts, np.array([numbers[name] for name in parts]))
        return parts
    spec = {"reading": {"columns": {"count": [*parts, "COLUMN"][0]}}}
    example = json.dumps(spec if is_table else {**spec, "duplicates": "add"}, ensure_ascii=False)
    raise InputError.at(sheet.name, f"{seen} Name the column of counts in a spec: {example}. {otherwise}")


def guessed_lines(sheet: Sheet, keys: list[str]) -> dict[str, str]:
    """The lines of the redistricting file that columns with plain names stand for, if their counts allow."""
    with contextlib.suppress(InputError):
        sheet = long.widened(sheet, Findings()) if long.is_long(sheet) else sheet
    numeric = [name for name in sheet.names if is_numeric(sheet, name) and sheet.groups(keys) == sheet.rows]

    def column(pattern: str) -> str:
        whole = rf"((pop|nh|non_hispanic)_)?({pattern})(_(alone|pop|nh|units))*"
        return next((name for name in numeric if re.fullmatch(whole, column_key(name))), "")

    def rest(lines: dict[str, str]) -> Floats:
        return _numbers(sheet, total) - sum(_numbers(sheet, name) for name in lines.values())

    total = column(f"{_POPULATION.pattern}|summary_value")
    homes = {"H1_002N": column("occupied"), "H1_003N": column("vacant")}
    if all(homes.values()) and not (total and rest(homes).any()):
        return homes
    groups = {line: name for line, pattern in _GROUPS.items() if total and (name := column(pattern))}
    plain = [
        name for line, name in groups.items() if line and not re.search("nh(?!pi)|non_", column_key(name))
    ]
    by_origin = {f"P2_{line + 2:03}N": name for line, name in groups.items()}
    by_race = {f"P1_{line:03}N": name for line, name in groups.items() if name in plain}
    readings = []
    for lines, most in ((by_origin, len(_GROUPS)), (by_race, len(_GROUPS) - 1)):
        if lines and np.all(rest(lines) == 0 if len(lines) == most else rest(lines) >= 0):
            readings.append({"P1_001N": total, **lines})
            if len(lines) == most:
                return readings[-1]
    if len(readings) < 2:
        return next(iter(readings), {})
    without, including = (json.dumps({"reading": {"product": "pl", "columns": own}}) for own in readings)
    message = (
        f"{listing(plain)} could leave out Hispanic people or include them, and the census has a line for "
        f"each. If they are left out, give the spec {without}. If they are included, give {including}. "
        "To check the values against the Bureau's and get their margins, run `dpvar annotate` on the file."
    )
    raise InputError.at(sheet.name, message)


def _numbers(sheet: Sheet, name: str) -> Floats:
    return read_numbers(sheet, name, Findings(), whole=True)
