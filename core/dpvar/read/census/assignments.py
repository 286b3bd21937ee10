"""The Bureau's block assignment, equivalency and relationship files."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dpvar.census.geography import AREA_KINDS
from dpvar.keys import column_key
from dpvar.read.census.details import area_geoids
from dpvar.read.census.kinds import CODE_COLUMNS, GEOID_WIDTHS
from dpvar.read.tables.column import Column, matches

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
    """Each row's area, led by its county or state if a code comes up in two. The code for none is blank.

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
    kind, is_guess = AREA_KINDS[level], area in ("district", "precinct") and separator != "|"
    whole = area_geoids(level, Column.of(codes), Column.of(digits)).text()
    plain = pc.if_else(pc.equal(whole, ""), "", codes) if not is_guess else codes
    if kind.scope < 2:
        plain = pc.if_else(matches(codes, "^(9{4,5}|Z{2,})?$"), "", codes)
        scope = pc.utf8_slice_codeunits(digits, 0, GEOID_WIDTHS[kind.scope])
        whole = pc.if_else(pc.equal(plain, ""), "", pc.binary_join_element_wise(scope, codes, ""))
    # Where no code comes up in two counties or states, the file's own names serve.
    areas, names = (len(pc.filter(own, pc.not_equal(whole, "")).unique()) for own in (whole, codes))
    if areas <= names or (kind.scope < 2 and not matches(digits, r"\d{15}").any()):
        return plain, []
    note = f'The codes of "{area}" were taken for {kind.plural}, which restart in each county.'
    remedy = "If they do not, give the file only two columns, `geoid` and `area`."
    return whole, [f"{note} {remedy}"] * (is_guess and kind.scope == 2)
