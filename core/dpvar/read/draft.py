"""A guess at the spec of a table that comes without one. It is shown to the user, and never run unseen."""

import math
import re
from typing import Any

from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.keys import column_key
from dpvar.limits import Limits
from dpvar.read.census import geoid, long
from dpvar.read.census.kinds import CODE_COLUMNS, KINDS, filled_column, levels_of
from dpvar.read.measures import CODE, COORDINATE, choose_counts, guessed_lines, is_numeric
from dpvar.read.overlap import groups_overlap, may_overlap
from dpvar.read.places import geoid_column
from dpvar.read.tables import Findings, Sheet, column_for, listing, matches, quoted
from dpvar.read.tables.layouts import DETAILS
from dpvar.spec.release import RESERVED_NAMES, TableSpec

# From the largest to the smallest.
_LEVEL_NAMES = (
    *("country", "nation", "region", "division", "state", "province", "prefecture", "department", "county"),
    *("county_subdivision", "district", "municipality", "commune", "city", "town", "place", "village"),
    *("ward", "neighborhood", "neighbourhood", "precinct", "voting_district", "tract", "block_group"),
    *("block", "zip", "zip_code", "postcode", "school", "campus", "geography", "area"),
)
_MOST_CATEGORIES = 1000
_CHECK_THEM = "The draft's levels and attributes were guessed from the columns. Check them."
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
    is_header = is_axis and max(numbers) < 2100 and not recurs and not starts_with_code
    if is_header or sheet.find(*_LEVEL_NAMES, "name"):
        return None
    names = [f"column_{i + 1}" for i in range(len(sheet.names))]
    return ["geoid", *names[1:]] if starts_with_code and len(sheet.names[0]) >= 10 else names


def draft_fields(
    sheet: Sheet, spec: TableSpec, for_census: bool, limits: Limits, findings: Findings
) -> dict[str, Any]:
    """`levels`, `attributes` and `reading`: as `spec` gives them, or else guessed from the columns."""
    renamed, given, layout = dict(spec.reading.columns), spec.model_fields_set, spec.reading.layout

    def named(column: str) -> str:
        """The spec's name for a column."""
        name = column_key(column)[:150]
        if name in RESERVED_NAMES or name == "geoid":
            renamed[name := f"{name}_code"] = column
        return name

    code, count, levels = geoid_column(sheet, spec), column_for(sheet, spec, "count"), spec.levels
    from_geoids = _geoid_levels(sheet, code, for_census, findings) if code and "levels" not in given else []
    if "levels" not in given:
        levels = from_geoids or _named_levels(sheet, renamed)
        levels = levels or [named(column) for column in [code or sheet.find("name")] if column]
    keys = [column for name in levels if (column := sheet.find(renamed.get(name, name)))]
    if code and from_geoids and len(keys) == len(levels) and not all(_is_digits(sheet, key) for key in keys):
        renamed["geoid"] = code  # Beside GEOIDs, columns such as `county` often hold names.
    keys += [code] if code else []
    is_open = for_census and not count and layout == "auto" and "attributes" not in given
    has_codes = from_geoids or (levels[:1] == ["state"] and all(_is_digits(sheet, key) for key in keys))
    if is_open and has_codes and (lines := guessed_lines(sheet, keys)):
        taken = ", ".join(f"{quoted(column)} for {line}" for line, column in lines.items())
        findings.guess(f"These were taken for lines of the census's redistricting file: {taken}.")
        return {"levels": levels, "reading": {**spec.reading.model_dump(), "columns": lines, "product": "pl"}}

    ignored = {*keys, count, *map(sheet.find, DETAILS), *["column_1"] * (not spec.reading.header)}
    others = [name for name in sheet.names if name not in ignored and not sheet[name].blanks().all()]
    rest, counts = [name for name in others if not COORDINATE.search(column_key(name))], list[str]()
    if not count and layout != "persons" and not any(axis.categories for axis in spec.attributes):
        counts, rest = choose_counts(sheet, keys, rest, layout == "wide", for_census)
    if len(counts) > 1 or (counts and layout == "wide"):
        layout = "wide"
        findings.guess(f"The columns {listing(counts)} were taken for categories that do not overlap.")
    elif counts:
        renamed["count"] = counts[0]
        findings.guess(f"The column {quoted(counts[0])} was taken for the count.")

    fields: dict[str, Any] = {"attributes": [axis.model_dump(exclude_none=True) for axis in spec.attributes]}
    if "attributes" not in given:
        rest = _describing(sheet, keys, rest, layout == "persons")
        may_nest = "levels" not in given and layout != "persons"
        above, below = _nesting(sheet, keys, rest) if may_nest else ([], [])
        if below or (above and not from_geoids):
            levels = [named(code)] if code and from_geoids else levels
            levels, keys = [*map(named, above), *levels, *map(named, below)], [*above, *keys, *below]
            findings.guess(f"These were taken for geographies, each within the one before: {listing(keys)}.")
        apart, rest = sheet.groups([*keys, *rest]), _attribute_columns(sheet, keys, rest, limits.max_cells)
        _check_categories(sheet, rest if layout != "persons" else [])
        if layout != "persons" and sheet.groups([*keys, *rest]) < apart:
            fields["duplicates"] = "add"
            findings.guess("Rows that differ only in columns that were left out are added up.")
        fields["attributes"] = [{"name": named(column)} for column in rest]
        if layout == "wide" and counts:
            fields["attributes"].append({"name": "category", "categories": counts})
        if left_out := [name for name in others if name not in (*keys, *rest, *counts)]:
            findings.guess(f"These columns were left out: {listing(left_out)}.")
    if not {"levels", "attributes"} <= given:
        findings.doubt("guessed_axes", _CHECK_THEM)
    reading = {**spec.reading.model_dump(), "layout": layout, "columns": renamed}
    return {"levels": levels, **fields, "reading": reading}


def _is_digits(sheet: Sheet, name: str) -> bool:
    return bool(matches(sheet[name].values, r"^\d+$").all())


def _geoid_levels(sheet: Sheet, name: str, for_census: bool, findings: Findings) -> list[str]:
    """The levels that a column's GEOIDs have, if they are the Bureau's."""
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
    findings.guess(*own.guesses)
    return list(levels)


def _named_levels(sheet: Sheet, renamed: dict[str, str]) -> list[str]:
    """The levels that columns are named for, by their codes if they have both. `renamed` gets the columns."""
    found: dict[str, str] = {}
    for level in (*_LEVEL_NAMES, "aian_area", "zcta"):
        ends = (f"{level}_{end}" for end in ("id", "code", "fips", "name"))
        column = filled_column(sheet, *CODE_COLUMNS.get(level, [level]), *ends)
        if column and column not in (*found.values(), *renamed.values()):
            found[f"{level}_code" if level in RESERVED_NAMES else level] = column
    # Towns and precincts cut across tracts, and ZIP areas across everything.
    kept = LEVELS if {"county", "tract"} <= found.keys() else [*found.keys() & {"aian_area", "zcta"}] or found
    renamed |= {level: found[level] for level in found if level in kept and sheet.find(level) != found[level]}
    return [level for level in found if level in kept]


def _describing(sheet: Sheet, keys: list[str], rest: list[str], of_persons: bool) -> list[str]:
    """Without the columns that identify a person, or that number rows which the others tell apart."""
    most = min(_MOST_CATEGORIES, max(sheet.rows // 2, 10)) if of_persons else sheet.rows - 1
    others = [name for name in rest if len(sheet[name].values) <= most]
    are_enough = (keys or others) and sheet.groups([*keys, *others]) == sheet.rows
    return others if of_persons or are_enough else rest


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
        codes = [name for name in rest if CODE.search(column_key(name)) and len(rest) == 1]
        above = [name for name in rest if any(nests([other], [name]) for other in rest)][:1] or codes[:1]
    below: list[str] = []
    for name in rest:
        below += [name] * nests([name], [*above, *keys, *below])
    return above, below


def _attribute_columns(sheet: Sheet, keys: list[str], rest: list[str], most_cells: int) -> list[str]:
    """As many columns as fit in a schema, the smallest first, but none that follows from another."""
    kept, size = list[str](), {name: len(sheet[name].values) for name in rest}
    for name in sorted(rest, key=size.__getitem__):
        finer = [other for other in kept if sheet.groups([other, name]) > size[name]] + [name]
        is_new = sheet.groups([*keys, name]) > sheet.groups(keys)
        if is_new and math.prod(map(size.__getitem__, finer)) <= most_cells:
            kept = finer
    return [name for name in rest if name in kept]


def _check_categories(sheet: Sheet, columns: list[str]) -> None:
    for name in columns:
        found = sheet[name].values[:_MOST_CATEGORIES].to_pylist()
        if may_overlap(found) if name == sheet.find(*long.SUBJECTS) else groups_overlap(found, name):
            message = f"{quoted(name)} holds {listing(found)}, which may count the same people."
            remedy = "Keep only rows that do not overlap; or if none do, list the column in `attributes`."
            raise InputError.at(sheet.name, f"{message} {remedy}")
