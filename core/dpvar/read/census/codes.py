"""GEOIDs from a column of codes for each level, as the Census API gives them."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Ints
from dpvar.census.geography import AREA_KINDS
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.read.census import geoid
from dpvar.read.census.kinds import CODE_COLUMNS, CODE_WIDTHS, KINDS, SEND_BLOCKS, filled_column, levels_of
from dpvar.read.tables import Column, Findings, Sheet, matches, positions, quoted

# How the Census API names the areas that are not read by themselves.
_UNREAD = re.compile(
    r"\(or part\)|remainder|statistical area|microdata area|^urban area|metropolitan division|^tribal "
    r"|consolidated city|city and town area|regional corporation|subminor|subbarrio|trust land"
)


def row_geoids(sheet: Sheet, level: str | None, findings: Findings) -> tuple[str, geoid.Geoids]:
    """The column that says where each row is, and the GEOIDs from it."""
    if (name := geoid.find_column(sheet)) is None:
        return _from_codes(sheet, findings)
    texts = sheet[name]
    if not matches(texts.values, "US").any() and (prefixes := _prefixes(sheet)):
        texts = Column.of(pc.binary_join_element_wise(*prefixes, "US", texts.text(), ""))
    return name, geoid.read_geoids(sheet, name, texts, level, findings)


def _prefixes(sheet: Sheet) -> tuple[pa.StringArray, pa.StringArray] | None:
    """Each row's summary level and geographic component, where the file states them."""
    if (summary := sheet.find("SUMLEV")) is None:
        return None
    part = sheet[name].text() if (name := sheet.find("GEOCOMP")) else pa.repeat("", sheet.rows)
    return pc.utf8_lpad(sheet[summary].text(), 3, "0"), pc.utf8_lpad(part, 4, "0")


def padded_codes(sheet: Sheet, level: str, name: str, rows: Ints, findings: Findings) -> pa.StringArray:
    """The codes of one level in some rows, at their full width."""
    width, texts = CODE_WIDTHS[level], sheet[name].take(rows)
    # Only the ".0" of a data frame: tract 6868.00 is the name of 686800, and not 006868.
    digits = pc.replace_substring_regex(texts.values, r"^(\d+)(?:\.0|[, ](\d{3}))$", r"\1\2")
    character = r"[\w./-]" if level.endswith("district") else r"\d"
    bad = np.sort(rows[texts.rows_where(~matches(digits, rf"^{character}{{1,{width}}}$"))])
    remedy = "Correct it, or remove the row if it is a total or a note."
    rule = f"is not the code of a {level}, which has {width} digits. {remedy}"
    findings.add_rows(sheet, bad, name, lambda row: f"{quoted(sheet[name][row])} {rule}")
    if not len(bad) and not matches(digits, rf"^.{{{width}}}$").all():
        findings.warn(f"{sheet.name}, column {quoted(name)}: lost leading zeros were restored.")
    return pc.utf8_lpad(digits, width, "0").take(texts.index)


def _from_codes(sheet: Sheet, findings: Findings) -> tuple[str, geoid.Geoids]:
    columns = {level: name for level, names in CODE_COLUMNS.items() if (name := filled_column(sheet, *names))}
    kinds, digits = _row_kinds(sheet, columns), pa.repeat("", sheet.rows)
    for kind in np.unique(kinds[kinds > 0]).tolist():
        path = [level for level in levels_of(KINDS[kind]) if level != "block_group" or level == KINDS[kind]]
        rows = np.flatnonzero(kinds == kind)
        if set(path) <= set(columns):
            parts = [padded_codes(sheet, level, columns[level], rows, findings) for level in path]
            digits = pc.replace_with_mask(digits, kinds == kind, pc.binary_join_element_wise(*parts, ""))
        elif KINDS[kind] in AREA_KINDS and sheet.find("SUMLEV"):
            kinds[rows] = geoid.OTHER_AREA
        else:
            columns = {}
    if not columns:
        remedy = "Add it, or a column for each level from state down."
        raise InputError.at(sheet.name, f"{sheet.lacks('GEOID')} {remedy}")
    findings.check()
    name = columns.get(KINDS[kinds.max()], next(iter(columns.values())))
    return name, geoid.Geoids(Column.of(digits), kinds)


def _row_kinds(sheet: Sheet, columns: dict[str, str]) -> Ints:
    """By summary level, or else by the last code that a row has: a larger geography leaves the rest blank."""
    if prefixes := _prefixes(sheet):
        known = np.array([*geoid.SUMMARY_LEVELS.values(), geoid.OTHER_AREA])
        stated = known[positions(prefixes[0], pa.array(geoid.SUMMARY_LEVELS))]
        return np.where(matches(prefixes[1], "^0+$"), stated, geoid.OTHER_AREA)
    if "block" not in columns and (other := next(filter(_UNREAD.search, sheet.names), None)):
        message = f"the rows are for each {quoted(other)}, which cannot be read by itself. {SEND_BLOCKS}"
        raise InputError.at(sheet.name, message)
    kinds = np.zeros(sheet.rows, np.int64)
    for level, name in columns.items():
        filled = ~sheet[name].blanks()[sheet[name].index]
        if level in AREA_KINDS:
            # A tract is still a tract beside its place's code. A row that is in two areas is a part of each.
            is_area = filled & (kinds > len(LEVELS))
            kinds[filled & (kinds >= 0) & (kinds < KINDS.index("tract"))] = KINDS.index(level)
            kinds[is_area] = geoid.OTHER_AREA
        else:
            kinds[filled] = KINDS.index(level)
    return kinds
