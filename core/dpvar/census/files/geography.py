"""The geographies of a Census table: one summary level of them, with their names and housing units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.census.files import geoid
from dpvar.census.files.details import UNIT_COLUMNS, ancestor_totals, block_areas, unit_details
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.tables.column import Column, distinct_rows, matches
from dpvar.tables.findings import Findings
from dpvar.tables.places import Places
from dpvar.tables.sheet import Sheet, quoted

CODE_COLUMNS = {
    "state": ("TABBLKST", "state", "STATEFP", "STATEFP20", "STATEFP10"),
    "county": ("TABBLKCOU", "county", "COUNTYFP", "COUNTYFP20", "COUNTYFP10"),
    "tract": ("TABTRACTCE", "TABTRACT", "tract", "TRACTCE", "TRACTCE20", "TRACTCE10"),
    "block_group": ("TABBLKGRPCE", "TABBLKGRP", "block_group", "BLKGRP", "BLKGRPCE"),
    "block": ("TABBLK", "block", "BLOCKCE", "BLOCKCE20", "BLOCKCE10"),
}
# How the Census API names areas that are not on the path from state to block.
_OTHER_AREAS = (
    *("place", "county subdivision", "congressional district", "voting district", "zip code tabulation area"),
    *("state legislative district (upper chamber)", "state legislative district (lower chamber)"),
    *("school district (unified)", "school district (elementary)", "school district (secondary)"),
)


@dataclass(frozen=True, eq=False)
class CensusGeography:
    """The geographies of one summary level, and what the file says of each."""

    places: Places
    details: dict[str, Column]


def is_census_geography(sheet: Sheet) -> bool:
    """Whether a geography list is one of the Bureau's, in which several summary levels may be mixed."""
    if sheet.find("SUMLEV"):
        return True
    name = next((name for name in sheet.names if name.upper() == "GEO_ID"), None)
    return name is not None and bool(sheet.find(*UNIT_COLUMNS["housing_units"][:-1], "P1_001N", "P001001"))


def without_labels(sheet: Sheet) -> Sheet:
    """Without the second header row of data.census.gov, which holds labels."""
    name = sheet.find("GEO_ID")
    if name and sheet.rows and sheet[name][0].lower() in ("geography", "id"):
        return sheet.take(np.arange(1, sheet.rows))
    return sheet


def padded_codes(
    sheet: Sheet, level: str, name: str, texts: Column, rows: Ints, findings: Findings
) -> Column:
    """The codes of one level at their full width. `texts` are the column's at `rows`."""
    width = geoid.CODE_WIDTHS[level]
    # Only the ".0" of a data frame: tract 6868.00 is the name of 686800, and not 006868.
    digits = pc.replace_substring_regex(texts.values, r"^(\d+)(?:\.0|[, ](\d{3}))$", r"\1\2")
    bad = np.sort(rows[texts.rows_where(~matches(digits, rf"^\d{{1,{width}}}$"))])
    remedy = "Correct it, or remove the row if it is a total or a note."
    rule = f"is not the code of a {level}, which has {width} digits. {remedy}"
    findings.add_rows(sheet, bad, name, lambda row: f"{quoted(sheet[name][row])} {rule}")
    if not len(bad) and not matches(digits, rf"^\d{{{width}}}$").all():
        findings.warn(
            f"{sheet.name}, column {quoted(name)}: lost leading zeros were restored, to {width} digits."
        )
    return texts.replaced(pc.utf8_lpad(digits, width, "0"))


def row_geoids(sheet: Sheet, level: str | None, findings: Findings) -> tuple[str, geoid.Geoids]:
    """The column that says where each row is, and the GEOIDs from it."""
    name = sheet.find(*geoid.GEOID_COLUMNS)
    if name is None:
        name, texts = _from_codes(sheet, findings)
    else:
        texts = sheet[name]
    if (summary := sheet.find("SUMLEV")) and not matches(texts.values, "US").any():
        part = pc.utf8_lpad(sheet[column].text(), 2, "0") if (column := sheet.find("GEOCOMP")) else "00"
        prefix = pc.utf8_lpad(sheet[summary].text(), 3, "0")
        texts = Column.of(pc.binary_join_element_wise(prefix, "00", part, "US", texts.text(), ""))
    return name, geoid.read_geoids(sheet, name, texts, level, findings)


def _from_codes(sheet: Sheet, findings: Findings) -> tuple[str, Column]:
    """GEOIDs from a column for each level, in which a larger geography leaves the later ones blank."""
    columns = {level: name for level, names in CODE_COLUMNS.items() if (name := sheet.find(*names))}
    if "block" in columns and "block_group" not in columns:
        expected = [*LEVELS[:3], "block"]
    else:
        expected = list(LEVELS[: len(columns)])
    if not sheet.find("SUMLEV") and (other := sheet.find(*_OTHER_AREAS)) and "block" not in columns:
        message = f"the rows are for each {other}, but the noise was added along {', '.join(LEVELS)}."
        raise InputError.at(sheet.name, f"{message} Send blocks, and ask for other places as `areas`.")
    if not columns or list(columns) != expected:
        raise InputError.at(
            sheet.name, f"{sheet.lacks('GEOID')} Add it, or a column for each level from state down."
        )
    parts = {}
    for level, name in columns.items():
        given = sheet[name].rows_where(~sheet[name].blanks())
        codes = padded_codes(sheet, level, name, sheet[name].take(given), given, findings).text()
        parts[level] = pc.replace_with_mask(sheet[name].text(), pc.not_equal(sheet[name].text(), ""), codes)
    findings.check()
    if "block" in parts and "block_group" in parts:
        parts["block_group"] = pc.if_else(pc.equal(parts["block"], ""), parts["block_group"], "")
    digits = pc.binary_join_element_wise(*parts.values(), "")
    if not sheet.find("SUMLEV"):
        # A prefix says that 11 digits are a tract, and not a block group that lost its zero.
        digits = pc.if_else(
            pc.equal(pc.utf8_length(digits), 11), pc.binary_join_element_wise("1400000US", digits, ""), digits
        )
    return list(columns.values())[-1], Column.of(digits)


def census_geography(sheet: Sheet, levels: Sequence[str] | None, findings: Findings) -> CensusGeography:
    """The rows of one summary level, as places at `levels`; or at the file's own levels if that is None."""
    if not sheet.rows:
        raise InputError.at(sheet.name, "the table has a header but no rows. Download it again.")
    name, geoids = row_geoids(sheet, levels[-1] if levels else None, findings)
    if not (geoids.depths >= 0).any():
        findings.check()
    depth = geoid.chosen_depth(sheet, geoids, levels)
    chosen = np.flatnonzero(geoids.depths == depth)
    whole = sheet
    if len(chosen) < sheet.rows:
        findings.warn(
            f"{sheet.name}: the {len(chosen):,} rows of the level {('nation', *LEVELS)[depth]} were read, "
            f"and the {sheet.rows - len(chosen):,} of other summary levels were not. Choose with `levels`."
        )
        sheet = sheet.take(chosen)
    digits = geoids.digits.take(chosen)
    firsts, group = distinct_rows([digits], len(chosen))
    findings.add_rows(
        sheet,
        np.flatnonzero(firsts[group] != np.arange(len(chosen))),
        name,
        lambda row: f"{digits[row]} is also in {sheet.place(firsts[group[row]])}. Keep one of the rows.",
    )
    places = geoid.places_of(sheet, LEVELS[:depth] if levels is None else levels, name, digits)
    findings.check()
    totals = ancestor_totals(whole, geoids, depth, findings)
    deepest = geoid.level_depths(places.levels)[-1] if places.levels else 0
    of_rows = {key: totals[key] for level in LEVELS[:deepest] if (key := f"{level}_total") in totals}
    if deepest == len(LEVELS):
        of_rows |= block_areas(sheet, digits)
    if (label := sheet.find("NAME", "NAME20", "NAMELSAD", "NAMELSAD20")) and len(places) == sheet.rows:
        of_rows["name"] = sheet[label]
    details = {key: column.take(places.firsts) for key, column in of_rows.items()}
    return CensusGeography(places, details | unit_details(places, findings))
