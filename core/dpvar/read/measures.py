"""Which of a table's columns hold counts, for a draft."""

import json
import re
from collections.abc import Sequence

import numpy as np

from dpvar.arrays import Floats
from dpvar.errors import InputError
from dpvar.keys import column_key
from dpvar.read.tables.column import matches
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.layouts import COUNT_NAMES, check_subtotals
from dpvar.read.tables.numbers import read_numbers
from dpvar.read.tables.sheet import Sheet, listing

COORDINATE = re.compile(
    r"(^|_)(lat|latitude|lon|lng|longitude)(_|$)|^intptl|^(point_)?[xy](_?coord)?$|^long$"
)
CODE = re.compile(
    r"(^|_)(o?f?id|code|fips|objectid|logrecno|sumlev)(_|$)|^uace|(fp|ce|ns)\d\d$|^(state|county|place)(fp|ns)$"
)
_POPULATION = re.compile(
    r"(census_?)?(20(20)?_?)?(tot(al)?_?)?(pop(ulation)?|persons|people)(_?tot(al)?)?(_?(20)?20)?(_census)?|total"
)
_COUNT = re.compile(r"(^|_)(counts?|num|total|pop|population|visits|cases)(_|$)|views$")
_NO_COUNT = re.compile(
    r"(^|_)(year|date|area|pct|percent|perc|prop|share|rate|ratio|median|mean|avg|density|moe|rank|index|shape"
    r"|sqmi)(_|$)|^(aland|awater|arealand|areawatr)|^(age|grade|sex|race|income|score|month|week|day|hour)$"
)
# Words that show two columns to count the same people, or different things, unless all names have the same.
_APART = r"(?<![a-z])(pop|population|tot|total|all|any|c?vap|adults|households?|hh|housing|units)(?![a-z])"
_ONE_PERSON = re.compile(r"(person|respondent|patient|user|record|serial)(_?(id|no|number))?")
_GROUPS = {
    "hisp|hispanic|latino|hispanic_or_latino": 0,
    "white": 3,
    "black|african_american|black_or_african_american": 4,
    "aian|native|american_indian|native_american": 5,
    "asian": 6,
    "nhpi|pacific|pacific_islander": 7,
    "other|other_race|some_other_race": 8,
    "two|two_or_more|two_or_more_races|multi|multiracial": 9,
}
"""Each with its line of P1, which has none for Hispanic people."""


def is_numeric(sheet: Sheet, name: str, *, codes_too: bool = False) -> bool:
    """Whether most of a column is numbers, and none is a code with a leading zero."""
    column = sheet[name]
    mostly = matches(column.values, r"^[+-]?[\d.,]\d*([\s.,']\d+)*([eE][+-]?\d+)?$")[column.index].sum()
    return bool(2 * mostly > sheet.rows and (codes_too or not matches(column.values, r"^0\d").any()))


def could_count(name: str) -> bool:
    key = column_key(name)
    return key.endswith("_count") or not any(kind.search(key) for kind in (COORDINATE, CODE, _NO_COUNT))


def choose_counts(
    sheet: Sheet, keys: list[str], numeric: list[str], is_wide: bool, for_census: bool
) -> list[str]:
    """The column of counts, or those of a wide table's categories. `keys` are all that say what a row is."""
    possible = list(filter(could_count, numeric))
    totals = [name for name in possible if _POPULATION.fullmatch(column_key(name))]
    named = [name for name in map(sheet.find, COUNT_NAMES) if name in possible and name not in totals]
    if named and not is_wide:
        return [
            min(named + totals, key=lambda name: (*COUNT_NAMES, column_key(name)).index(column_key(name)))
        ]
    numbers = {name: _numbers(sheet, name) for name in possible}
    parts = [name for name in possible if name not in totals[:1]]
    if any(not np.any(own % 1 > 0) for own in numbers.values()):
        parts = [name for name in parts if not np.any(numbers[name] % 1 > 0)]
    if is_wide:
        return parts or possible
    is_table = sheet.groups(keys) == sheet.rows and not any(
        _ONE_PERSON.fullmatch(column_key(k)) for k in keys
    )
    if totals:
        # A total that got noise of its own is near the sum of its parts, and seldom equal to it.
        adds_up = np.allclose(sum(numbers[name] for name in parts), numbers[totals[0]], 0.01, 0)
        return parts if is_table and len(parts) > 1 and adds_up and not for_census else totals[:1]
    if len(likely := [name for name in parts if _COUNT.search(column_key(name))]) == 1:
        return likely
    if not (is_table and parts):
        raise no_reading(sheet, f"none of the columns {listing(sheet.names, 12)} looks like counts", parts)
    # Without names, only the usual order tells a count from a code.
    if all(name.startswith("column_") for name in parts):
        return parts[-1:]
    if may_overlap(parts):
        raise no_reading(
            sheet, f"the columns {listing(parts)} may count the same people, so were not added up", parts
        )
    check_subtotals(sheet, parts, np.array([numbers[name] for name in parts]))
    return parts


def no_reading(sheet: Sheet, seen: str, candidates: Sequence[str]) -> InputError:
    count = json.dumps(
        {"reading": {"columns": {"count": next(iter(candidates), "COLUMN")}}}, ensure_ascii=False
    )
    other = 'If each row is one person, set `reading.layout` to "persons" instead.'
    if len(candidates) > 1:
        other = (
            'If each column is a category and they do not overlap, set `reading.layout` to "wide" instead.'
        )
    return InputError.at(sheet.name, f"{seen}. Name the column of counts in a spec, as in {count}. {other}")


def may_overlap(names: Sequence[str]) -> bool:
    """Whether names of categories show several years, a total, origin beside race, or two open ranges."""
    keys = [column_key(name.replace("+", " plus")) for name in names]

    def having(pattern: str) -> int:
        return sum(re.search(pattern, key) is not None for key in keys)

    subjects = {tuple(re.findall(_APART, key)) for key in keys}
    years = {year for key in keys for year in re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", key)}
    mixes_origin = having("hisp|latin") and having("white|black") and not having("nh|no[nt]_?hisp")
    ends = {re.sub(r"\D", "", key) for key in keys if re.search("plus|over|older", key)}
    return bool(len(years) > 1 or len(subjects) > 1 or mixes_origin or len(ends) > 1)


def guessed_lines(sheet: Sheet) -> dict[str, str]:
    """The lines of the redistricting file that columns with plain names stand for, if their counts allow."""
    numeric = {column_key(name): name for name in sheet.names if is_numeric(sheet, name)}

    def column(pattern: str) -> str | None:
        whole = rf"((pop|nh|non_hispanic)_)?({pattern})(_(alone|pop|nh|units))*"
        return next((name for key, name in numeric.items() if re.fullmatch(whole, key)), None)

    total, housing = column(f"{_POPULATION.pattern}|summary_value"), [column("occupied"), column("vacant")]
    homes = dict(zip(("H1_002N", "H1_003N"), filter(None, housing), strict=False)) if all(housing) else {}
    if homes and (not total or np.array_equal(_sum(sheet, homes), _numbers(sheet, total))):
        return homes
    groups = {line: name for pattern, line in _GROUPS.items() if (name := column(pattern))}
    ways = [{f"P2_{line + 2:03}N": name for line, name in groups.items()}] * (0 in groups)
    ways.append({f"P1_{line:03}N": name for line, name in groups.items() if line})
    for lines in ways if total else ():
        rest = _numbers(sheet, total or "") - _sum(sheet, lines)
        has_all = len(lines) == len(_GROUPS) - ("P2_002N" not in lines)
        if lines and np.all(rest == 0 if has_all else rest >= 0):
            return {"P1_001N": total or "", **lines}
    return {}


def _numbers(sheet: Sheet, name: str) -> Floats:
    return read_numbers(sheet, name, Findings(), whole=True)


def _sum(sheet: Sheet, lines: dict[str, str]) -> Floats:
    return sum((_numbers(sheet, name) for name in lines.values()), np.zeros(sheet.rows))
