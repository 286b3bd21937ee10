"""The Bureau's block assignment, equivalency and relationship files."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dpvar.census.files.details import area_geoids
from dpvar.census.files.kinds import CODE_COLUMNS, GEOID_WIDTHS
from dpvar.census.geography import AREA_KINDS
from dpvar.keys import column_key
from dpvar.tables.column import Column, matches

AREA_COLUMNS = {column_key(name): level for level in AREA_KINDS for name in CODE_COLUMNS[level]}
AREA_COLUMNS["precinct"] = "voting_district"
PART_COLUMNS = ("statefp", "countyfp", "tractce", "blockce", "comptyp", "comptype")
"""These only repeat or refine what the other columns say."""


def is_of_voting_districts(columns: Sequence[str], area: str | None) -> bool:
    """Of the Bureau's files that say only DISTRICT, theirs alone has the county too."""
    return area == "district" and {"blockid", "countyfp"} <= set(columns)


def qualified_areas(
    columns: Sequence[str], area: str, codes: pa.StringArray, geoids: pa.StringArray, separator: str
) -> tuple[pa.StringArray, list[str]]:
    """Each row's area, led by its county or state where codes restart there. The code for none is blank.

    A warning comes along where that is a guess.
    """
    level = AREA_COLUMNS.get(area)
    if is_of_voting_districts(columns, area):
        level = "voting_district"
    elif area == "district" and "blockid" in columns and separator == "|":
        level = "congressional_district"  # Or any other kind of district: all restart in each state.
    digits = pc.replace_substring_regex(geoids, r"^\w{7}US|/", "")
    if level is None or not matches(digits, r"^\d{11,15}$").any():
        return codes, []
    kind = AREA_KINDS[level]
    if kind.scope == 2:
        note = f'The codes of "{area}" were taken for {kind.plural}, which restart in each county.'
        is_guess = area in ("district", "precinct") and separator != "|"
        remedy = "If they do not, give the file only two columns, `geoid` and `area`."
        return area_geoids(level, Column.of(codes), Column.of(digits)).text(), [f"{note} {remedy}"] * is_guess
    scope = pc.utf8_slice_codeunits(digits, 0, GEOID_WIDTHS[kind.scope])
    is_national = len(scope.filter(matches(codes, ".")).unique()) > 1 and matches(digits, r"\d{15}").any()
    whole = pc.binary_join_element_wise(scope, codes, "") if is_national else codes
    return pc.if_else(matches(codes, "^(9{4,5}|Z{2,})?$"), "", whole), []
