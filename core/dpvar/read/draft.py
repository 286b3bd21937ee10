"""A guess at the spec of a table that comes without one. It is shown to the user, and never run unseen."""

import math
import re
from typing import Any

from dpvar.census.geography import AREA_KINDS
from dpvar.errors import InputError
from dpvar.keys import column_key
from dpvar.limits import Limits
from dpvar.read.census import geoid
from dpvar.read.census.kinds import CODE_COLUMNS, KINDS, levels_of
from dpvar.read.columns import choose_counts, is_numeric
from dpvar.read.places import geoid_column
from dpvar.read.tables.column import distinct_rows, matches
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.layouts import DETAILS
from dpvar.read.tables.places import column_for
from dpvar.read.tables.sheet import Sheet, listing, quoted
from dpvar.spec.release import RESERVED_NAMES, TableSpec

# From the largest to the smallest.
_LEVEL_NAMES = (
    *("country", "nation", "region", "division", "state", "province", "prefecture", "department", "county"),
    *("district", "municipality", "commune", "city", "town", "place", "village", "ward", "neighborhood"),
    *("neighbourhood", "precinct", "tract", "block_group", "block", "zip", "zip_code", "postcode"),
    *("geography", "area"),
)
_MOST_CATEGORIES = 1000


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
    renamed = dict(spec.reading.columns)

    def named(column: str) -> str:
        """The spec's name for a column."""
        name = column_key(column)[:150]
        if name in RESERVED_NAMES or name == "geoid":
            renamed[name := f"{name}_code"] = column
        return name

    levels = spec.levels
    if "levels" not in spec.model_fields_set:
        columns = [
            column for name in _LEVEL_NAMES if (column := sheet.find(name)) and column not in renamed.values()
        ]
        levels = _census_levels(sheet, spec, renamed, findings)
        if not levels:
            levels = [named(column) for column in columns or filter(None, [geoid_column(sheet, spec)])]
    keys = [column for name in levels if (column := sheet.find(renamed.get(name, name)))]
    keys += [column] if (column := geoid_column(sheet, spec)) else []
    count = column_for(sheet, spec, "count")
    ignored = {*keys, count, *map(sheet.find, DETAILS), *["column_1"] * (not spec.reading.header)}
    rest = [name for name in sheet.names if name not in ignored and not sheet[name].blanks().all()]

    layout, spread, left_out = spec.reading.layout, list[dict[str, Any]](), list[str]()
    if count is None and layout != "persons":
        numeric = [name for name in rest if is_numeric(sheet, name)]
        labels = [name for name in rest if name not in numeric]
        one_row_each = _groups(sheet, [*keys, *labels]) == sheet.rows
        counts = choose_counts(sheet, numeric, one_row_each, layout == "wide", for_census)
        if len(counts) > 1 or (counts and layout == "wide"):
            layout, spread, rest = "wide", [{"name": "category", "categories": counts}], labels
            left_out = [name for name in numeric if name not in counts]
            findings.guess(f"The columns {listing(counts)} were taken for categories that do not overlap.")
        elif counts:
            rest.remove(count := renamed.setdefault("count", counts[0]))
            findings.guess(f"The column {quoted(count)} was taken for the count.")
            if one_row_each:
                rest, left_out = labels, [name for name in numeric if name != count]
        elif layout == "auto" and not any(axis.categories for axis in spec.attributes):
            layout = "persons"
            findings.guess("There is no column of counts, so each row was taken for one person.")

    attributes = [axis.model_dump(exclude_none=True) for axis in spec.attributes]
    fields: dict[str, Any] = {}
    if "attributes" not in spec.model_fields_set:
        kept = _attribute_columns(sheet, keys, rest, layout == "persons")
        if math.prod(len(sheet[name].values) for name in kept) > limits.max_cells:
            kept = _affordable(sheet, kept, limits.max_cells)
            if layout != "persons" and _groups(sheet, [*keys, *kept]) < sheet.rows:
                fields["duplicates"] = "add"
                findings.guess("Rows that differ only in columns that were left out are added up.")
        attributes = [*({"name": named(column)} for column in kept), *spread]
        left_out += [name for name in rest if name not in kept]
    if left_out:
        findings.guess(f"These columns were left out: {listing(left_out)}.")
    if not {"levels", "attributes"} <= spec.model_fields_set:
        findings.warn("The draft's levels and attributes were guessed from the columns. Check them.")
    reading = {**spec.reading.model_dump(), "layout": layout, "columns": renamed}
    return fields | {"levels": levels, "attributes": attributes, "reading": reading}


def _census_levels(sheet: Sheet, spec: TableSpec, renamed: dict[str, str], findings: Findings) -> list[str]:
    """The levels that the Bureau's codes in the sheet have, if it has any. `renamed` gets their columns."""
    if (name := geoid_column(sheet, spec)) is None or not sheet.rows:
        for level, kind in AREA_KINDS.items():
            if (
                not kind.scope
                and not sheet.find("block", "tract")
                and (name := sheet.find(*CODE_COLUMNS[level]))
            ):
                renamed |= {level: name} if sheet.find(level) != name else {}
                return [level]
        return []
    own = Findings()
    try:
        kinds = geoid.read_geoids(sheet, name, sheet[name], None, own).kinds
        levels = levels_of(KINDS[geoid.chosen_kind(sheet, kinds, None)])
    except InputError as error:
        findings.guess(f"The column {quoted(name)} was not split into levels: {error.problems[0].message}")
        return []
    findings.explain(*own.evidence)
    for guess in own.guesses:
        findings.guess(guess)
    columns = [sheet.find(level) for level in levels]
    # Beside GEOIDs, columns such as `county` often hold names.
    if all(columns) and not all(
        matches(sheet[column].values, r"^\d+$").all() for column in columns if column
    ):
        renamed["geoid"] = name
    return list(levels)


def _groups(sheet: Sheet, names: list[str]) -> int:
    return len(distinct_rows([sheet[name] for name in names], sheet.rows)[0])


def _attribute_columns(sheet: Sheet, keys: list[str], rest: list[str], of_persons: bool) -> list[str]:
    """Without the columns that identify a person, or that say nothing that the others do not."""
    if of_persons:
        most = min(_MOST_CATEGORIES, max(sheet.rows // 2, 10))
        return [name for name in rest if len(sheet[name].values) <= most]
    if not keys or _groups(sheet, keys) == sheet.rows:
        return [] if keys else rest
    places = _groups(sheet, keys)
    return [name for name in rest if len(sheet[name].values) == 1 or _groups(sheet, [*keys, name]) > places]


def _affordable(sheet: Sheet, names: list[str], most_cells: int) -> list[str]:
    """As many columns as fit in a schema, the smallest first, but none that only repeats the others."""
    kept: list[str] = []
    for name in sorted(names, key=lambda name: len(sheet[name].values)):
        fits = math.prod(len(sheet[own].values) for own in (*kept, name)) <= most_cells
        if fits and _groups(sheet, [*kept, name]) > _groups(sheet, kept):
            kept.append(name)
    return [name for name in names if name in kept]
