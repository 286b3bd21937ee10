"""A guess at the spec of a table that comes without one. It is shown to the user, and never run unseen."""

from typing import Any

from dpvar.census.files import geoid
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.keys import column_key
from dpvar.reading.places import geoid_column
from dpvar.spec.release import RESERVED_NAMES, TableSpec
from dpvar.tables.column import distinct_rows, matches
from dpvar.tables.findings import Findings
from dpvar.tables.layouts import COUNT_NAMES, DETAILS
from dpvar.tables.places import column_for
from dpvar.tables.sheet import Sheet, listing

# From the largest to the smallest.
_LEVEL_NAMES = (
    *("country", "nation", "region", "division", "state", "province", "prefecture", "department", "county"),
    *("district", "municipality", "commune", "city", "town", "place", "village", "ward", "neighborhood"),
    *("neighbourhood", "precinct", "tract", "block_group", "block", "zip", "zip_code", "postcode"),
    *("geography", "area"),
)
_TOTAL_NAMES = ("population", "pop", "total")
_MOST_CATEGORIES = 1000


def draft_fields(sheet: Sheet, spec: TableSpec, findings: Findings) -> dict[str, Any]:
    """`levels`, `attributes` and `reading`: as `spec` gives them, or else guessed from the columns."""
    renamed = dict(spec.reading.columns)

    def named(column: str) -> str:
        """The spec's name for a column."""
        name = column_key(column)[:150]
        if name in RESERVED_NAMES:
            renamed[name := f"{name}_code"] = column
        return name

    levels = spec.levels
    if "levels" not in spec.model_fields_set:
        levels = _geoid_levels(sheet, spec, findings)
        columns = [column for name in _LEVEL_NAMES if (column := sheet.find(name))]
        if not levels or set(levels) <= set(map(column_key, columns)):
            levels = [named(column) for column in columns if column not in renamed.values()]
    keys = [column for name in levels if (column := sheet.find(renamed.get(name, name)))]
    keys += [column] if (column := geoid_column(sheet, spec)) else []
    count = column_for(sheet, spec, "count")
    ignored = {*keys, count, "column_1", *map(sheet.find, DETAILS)}
    rest = [name for name in sheet.names if name not in ignored and not sheet[name].blanks().all()]

    layout, spread = spec.reading.layout, list[dict[str, Any]]()
    if count is None and layout != "persons":
        numeric = [name for name in rest if _is_numeric(sheet, name)]
        labels = [name for name in rest if name not in numeric]
        likely = next((name for name in map(sheet.find, COUNT_NAMES) if name in numeric), None)
        one_row_each = _groups(sheet, [*keys, *labels]) == sheet.rows
        may_be_total = likely is None or column_key(likely) in _TOTAL_NAMES
        if layout == "wide" or (layout == "auto" and len(numeric) > 1 and one_row_each and may_be_total):
            layout, spread, rest = "wide", [{"name": "category"}], labels
            if likely and len(numeric) > 1:
                spread = [{"name": "category", "categories": [name for name in numeric if name != likely]}]
        elif likely or (len(numeric) == 1 and one_row_each):
            rest.remove(renamed.setdefault("count", likely or numeric[0]))
        elif layout == "auto" and not any(axis.categories for axis in spec.attributes):
            layout = "persons"
            findings.warn("There is no column of counts, so each row was taken for one person.")

    attributes = [axis.model_dump(exclude_none=True) for axis in spec.attributes]
    if "attributes" not in spec.model_fields_set:
        kept = _attribute_columns(sheet, keys, rest, layout == "persons")
        attributes = [*({"name": named(column)} for column in kept), *spread]
        if left_out := [name for name in rest if name not in kept]:
            findings.warn(
                f"These columns do not look like attributes, and were left out: {listing(left_out)}."
            )
    if not {"levels", "attributes"} <= spec.model_fields_set:
        findings.warn("The draft's levels and attributes were guessed from the columns. Check them.")
    reading = {**spec.reading.model_dump(), "layout": layout, "columns": renamed}
    return {"levels": levels, "attributes": attributes, "reading": reading}


def _geoid_levels(sheet: Sheet, spec: TableSpec, findings: Findings) -> list[str]:
    if (name := geoid_column(sheet, spec)) is None or not sheet.rows:
        return []
    try:
        depths = geoid.read_geoids(sheet, name, sheet[name], None, Findings()).depths
    except InputError:
        findings.warn("The GEOIDs were taken for tracts, but could be block groups that lost a leading zero.")
        return list(LEVELS[:3])
    return list(LEVELS[: max(0, depths.max())])


def _is_numeric(sheet: Sheet, name: str) -> bool:
    """Whether most of a column is numbers, and none is a code with a leading zero."""
    column = sheet[name]
    mostly = matches(column.values, r"^[+-]?[\d.,]\d*([\s.,']\d+)*([eE][+-]?\d+)?$")[column.index].sum()
    return bool(2 * mostly > sheet.rows and not matches(column.values, r"^0\d").any())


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
