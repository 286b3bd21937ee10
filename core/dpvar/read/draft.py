"""A guess at the spec of a table that comes without one. It is shown to the user, and never run unseen."""

import contextlib
import math
import re
from typing import Any

from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.keys import column_key
from dpvar.limits import Limits
from dpvar.read.census import geoid, long
from dpvar.read.census.kinds import CODE_COLUMNS, KINDS, filled_column, levels_of
from dpvar.read.measures import (
    CODE,
    COORDINATE,
    choose_counts,
    could_count,
    guessed_lines,
    is_numeric,
    may_overlap,
)
from dpvar.read.places import geoid_column
from dpvar.read.tables.column import matches
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.layouts import DETAILS
from dpvar.read.tables.places import column_for
from dpvar.read.tables.sheet import Sheet, listing, quoted
from dpvar.spec.release import RESERVED_NAMES, TableSpec

# From the largest to the smallest.
_LEVEL_NAMES = (
    *("country", "nation", "region", "division", "state", "province", "prefecture", "department", "county"),
    *(
        "county_subdivision",
        "district",
        "municipality",
        "commune",
        "city",
        "town",
        "place",
        "village",
        "ward",
    ),
    *("neighborhood", "neighbourhood", "precinct", "voting_district", "tract", "block_group", "block", "zip"),
    *("zip_code", "postcode", "school", "campus", "geography", "area"),
)
_MOST_CATEGORIES = 1000
_SHARED_NAMES = 1.25
"""A column still nests in another if a few of its names, such as Lincoln School, come up under two."""


def missing_header(sheet: Sheet) -> list[str] | None:
    """Names for the columns, if the first row looks like the rest and not like a header."""
    numeric = [name for name in sheet.names if is_numeric(sheet, name, codes_too=True)]
    numbers = [int(name) for name in numeric if re.fullmatch(r"\d{1,18}", name)]
    headed_by_numbers = sum(re.fullmatch(r"-?\d[\d.,eE+]*", name) is not None for name in numeric)
    if not sheet.separator or 2 * headed_by_numbers < max(1, len(numeric)):
        return None
    recurs = any(name in sheet[name].values[:1000].to_pylist() for name in sheet.names if name not in numeric)
    # Years and ages head the columns of wide tables.
    is_axis = numbers and numbers == sorted(set(numbers)) and (len(numbers) > 1 or 1900 < sum(numbers) < 2100)
    starts_with_code = sheet.names[0] in numeric and sheet.names[0].isdigit()
    if sheet.find(*_LEVEL_NAMES, "name") or (
        is_axis and max(numbers) < 2100 and not recurs and not starts_with_code
    ):
        return None
    names = [f"column_{i + 1}" for i in range(len(sheet.names))]
    return ["geoid", *names[1:]] if starts_with_code and len(sheet.names[0]) >= 10 else names


def draft_fields(
    sheet: Sheet, spec: TableSpec, for_census: bool, limits: Limits, findings: Findings
) -> dict[str, Any]:
    """`levels`, `attributes` and `reading`: as `spec` gives them, or else guessed from the columns."""
    renamed, given, levels = dict(spec.reading.columns), spec.model_fields_set, spec.levels

    def named(column: str) -> str:
        """The spec's name for a column."""
        name = column_key(column)[:150]
        if name in RESERVED_NAMES or name == "geoid":
            renamed[name := f"{name}_code"] = column
        return name

    from_geoids = [] if "levels" in given else _census_levels(sheet, spec, renamed, for_census, findings)
    if "levels" not in given:
        levels = from_geoids or _named_levels(sheet, renamed)
        levels = levels or [named(column) for column in filter(None, [geoid_column(sheet, spec)])]
    keys = [column for name in levels if (column := sheet.find(renamed.get(name, name)))]
    keys += [column] if (column := geoid_column(sheet, spec)) else []
    count, layout = column_for(sheet, spec, "count"), spec.reading.layout
    is_open = count is None and layout == "auto" and "attributes" not in given
    if for_census and is_open and _has_codes(sheet, levels, from_geoids) and (lines := _lines(sheet, keys)):
        taken = ", ".join(f"{quoted(column)} for {line}" for line, column in lines.items())
        findings.guess(f"These were taken for lines of the census's redistricting file: {taken}.")
        return {"levels": levels, "reading": {**spec.reading.model_dump(), "columns": lines, "product": "pl"}}

    ignored = {*keys, count, *map(sheet.find, DETAILS), *["column_1"] * (not spec.reading.header)}
    others = [name for name in sheet.names if name not in ignored and not sheet[name].blanks().all()]
    rest, counts = [name for name in others if not COORDINATE.search(column_key(name))], list[str]()
    if not keys and (name := sheet.find("name")) and "levels" not in given:
        levels, keys = ["name"], [name]
    if count is None and layout != "persons" and not any(axis.categories for axis in spec.attributes):
        numeric = [name for name in rest if is_numeric(sheet, name)]
        labels = [name for name in rest if name not in numeric]
        # Numbers such as grades may tell the rows apart. A serial number does so in a file of persons too.
        axes = [name for name in numeric if not could_count(name) and len(sheet[name].values) < sheet.rows]
        axes += [name for name in numeric if not keys and not labels and CODE.search(column_key(name))]
        axes = axes if sheet.groups([*keys, *labels]) < sheet.rows else []
        counts = choose_counts(sheet, [*keys, *labels, *axes], numeric, layout == "wide", for_census)
        is_table = sheet.groups([*keys, *labels, *axes]) == sheet.rows
        rest = [name for name in rest if name not in counts and (name in (*labels, *axes) or not is_table)]
    if len(counts) > 1 or (counts and layout == "wide"):
        layout = "wide"
        findings.guess(f"The columns {listing(counts)} were taken for categories that do not overlap.")
    elif counts:
        renamed["count"] = counts[0]
        findings.guess(f"The column {quoted(counts[0])} was taken for the count.")

    attributes = [axis.model_dump(exclude_none=True) for axis in spec.attributes]
    fields: dict[str, Any] = {}
    if "attributes" not in given:
        rest = rest if layout == "persons" else _without_serial_numbers(sheet, keys, rest)
        if not ("levels" in given or from_geoids or layout == "persons"):
            above, below = _nesting(sheet, keys, rest)
            levels, keys = [*map(named, above), *levels, *map(named, below)], [*above, *keys, *below]
            if above or below:
                findings.guess(
                    f"These were taken for geographies, each within the one before: {listing(keys)}."
                )
        rest = _attribute_columns(
            sheet, keys, [name for name in rest if name not in keys], layout == "persons"
        )
        if math.prod(len(sheet[name].values) for name in rest) > limits.max_cells:
            rest = _affordable(sheet, rest, limits.max_cells)
            if layout != "persons" and sheet.groups([*keys, *rest]) < sheet.rows:
                fields["duplicates"] = "add"
                findings.guess("Rows that differ only in columns that were left out are added up.")
        attributes = [{"name": named(column)} for column in rest]
        attributes += [{"name": "category", "categories": counts}] * (layout == "wide" and bool(counts))
        if left_out := [name for name in others if name not in (*keys, *rest, *counts)]:
            findings.guess(f"These columns were left out: {listing(left_out)}.")
    if not {"levels", "attributes"} <= given:
        findings.doubt(
            "guessed_axes", "The draft's levels and attributes were guessed from the columns. Check them."
        )
    reading = {**spec.reading.model_dump(), "layout": layout, "columns": renamed}
    return fields | {"levels": levels, "attributes": attributes, "reading": reading}


def _census_levels(
    sheet: Sheet, spec: TableSpec, renamed: dict[str, str], for_census: bool, findings: Findings
) -> list[str]:
    """The levels that the Bureau's codes in the sheet have, if it has any. `renamed` gets their columns."""
    if (name := geoid_column(sheet, spec)) is None or not sheet.rows:
        for level in ("aian_area", "zcta") if not sheet.find("block", "tract") else ():
            if name := sheet.find(*CODE_COLUMNS[level]):
                renamed |= {level: name} if sheet.find(level) != name else {}
                return [level]
        return []
    own = Findings()
    try:
        kinds = geoid.read_geoids(sheet, name, sheet[name], None, own).kinds
        levels = levels_of(KINDS[geoid.chosen_kind(sheet, kinds, None)])
    except InputError as error:
        if for_census:
            own.check()
            raise
        findings.guess(f"The column {quoted(name)} was not split into levels: {error.problems[0].message}")
        return []
    findings.explain(*own.evidence)
    for guess in own.guesses:
        findings.guess(guess)
    columns = [column for level in levels if (column := sheet.find(level))]
    # Beside GEOIDs, columns such as `county` often hold names.
    if len(columns) == len(levels) and not all(matches(sheet[c].values, r"^\d+$").all() for c in columns):
        renamed["geoid"] = name
    return list(levels)


def _named_levels(sheet: Sheet, renamed: dict[str, str]) -> list[str]:
    """The levels that columns are named for, by their codes where there are both codes and names."""
    found: dict[str, str] = {}
    for level in _LEVEL_NAMES:
        spellings = [
            *CODE_COLUMNS.get(level, [level]),
            *(f"{level}_{end}" for end in ("id", "code", "fips", "name")),
        ]
        column = (
            filled_column(sheet, renamed.get(level, level))
            if level in renamed
            else filled_column(sheet, *spellings)
        )
        if column and column not in found.values() and (level in renamed or column not in renamed.values()):
            found[f"{level}_code" if level in RESERVED_NAMES else level] = column
    if "tract" in found:  # Towns and precincts cut across tracts.
        found = (
            {level: column for level, column in found.items() if level in LEVELS}
            if "county" in found
            else found
        )
    renamed |= {level: column for level, column in found.items() if sheet.find(level) != column}
    return list(found)


def _has_codes(sheet: Sheet, levels: list[str], from_geoids: list[str]) -> bool:
    """Whether the Bureau's codes say where each row is."""
    if from_geoids or not levels or levels[-1] not in KINDS or tuple(levels) != levels_of(levels[-1]):
        return bool(from_geoids)
    columns = (filled_column(sheet, *CODE_COLUMNS[level]) for level in levels)
    return all(column and matches(sheet[column].values, r"^\d+$").all() for column in columns)


def _lines(sheet: Sheet, keys: list[str]) -> dict[str, str]:
    if long.is_long(sheet):
        with contextlib.suppress(InputError):
            sheet = long.widened(sheet, Findings())
    return guessed_lines(sheet) if sheet.groups(keys) == sheet.rows else {}


def _without_serial_numbers(sheet: Sheet, keys: list[str], rest: list[str]) -> list[str]:
    """Without the columns that differ in every row, if the others tell the rows apart."""
    others = [name for name in rest if len(sheet[name].values) < sheet.rows]
    return others if (keys or others) and sheet.groups([*keys, *others]) == sheet.rows else rest


def _nesting(sheet: Sheet, keys: list[str], rest: list[str]) -> tuple[list[str], list[str]]:
    """The columns that hold the geographies `keys`, and those that divide them, from the largest down.

    A school is in one district. As a category it would be in all, and add its noise to each.
    """

    def nests(inner: list[str], outer: list[str]) -> bool:
        both, parents = sheet.groups([*outer, *inner]), sheet.groups(outer)
        return 1 < parents < both <= _SHARED_NAMES * sheet.groups(inner)

    rest = sorted(rest, key=lambda name: len(sheet[name].values))
    above = [name for name in rest if keys and nests(keys[:1], [name])][-1:]
    if not keys:
        codes = [
            name for name in rest if CODE.search(column_key(name)) and len(sheet[name].values) == sheet.rows
        ]
        above = [name for name in rest if any(nests([other], [name]) for other in rest)][:1] or codes[:1]
    below: list[str] = []
    for name in rest:
        below += [name] * nests([name], [*above, *keys, *below])
    return above, below


def _attribute_columns(sheet: Sheet, keys: list[str], rest: list[str], of_persons: bool) -> list[str]:
    """Without the columns that identify a person, or that say nothing that the others do not."""
    if of_persons:
        most = min(_MOST_CATEGORIES, max(sheet.rows // 2, 10))
        return [name for name in rest if len(sheet[name].values) <= most]
    places, kept = sheet.groups(keys), list[str]()
    for name in sorted(rest, key=lambda name: -len(sheet[name].values)):
        repeats = any(sheet.groups([other, name]) == len(sheet[other].values) for other in kept)
        if not repeats and (sheet.groups([*keys, name]) > places or not (keys or kept)):
            kept.append(name)
    subject = sheet.find(*long.SUBJECTS)
    if subject and subject in kept and may_overlap(found := sheet[subject].values.to_pylist()):
        message = (
            f"{quoted(subject)} holds {listing(found)}, which may count the same people. Keep the rows of one"
        )
        raise InputError.at(sheet.name, f"{message}; or if they do not overlap, list it in `attributes`.")
    return [name for name in rest if name in kept]


def _affordable(sheet: Sheet, names: list[str], most_cells: int) -> list[str]:
    """As many columns as fit in a schema, the smallest first, but none that only repeats the others."""
    kept: list[str] = []
    for name in sorted(names, key=lambda name: len(sheet[name].values)):
        fits = math.prod(len(sheet[own].values) for own in (*kept, name)) <= most_cells
        if fits and sheet.groups([*kept, name]) > sheet.groups(kept):
            kept.append(name)
    return [name for name in names if name in kept]
