"""What a Census file says of each geography besides its counts: units, areas and its ancestors' totals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Floats
from dpvar.census.files import geoid
from dpvar.census.files.lines import Tables, table_lines
from dpvar.census.geography import AREA_KINDS
from dpvar.census.vocabulary import HHGQ, LEVELS
from dpvar.tables.column import Column, matches, positions
from dpvar.tables.findings import Findings
from dpvar.tables.numbers import read_numbers
from dpvar.tables.places import Places
from dpvar.tables.sheet import Sheet

_GQ_LINES = {"gq": 1, **dict(zip(HHGQ[1:], (3, 4, 5, 6, 8, 9, 10), strict=True))}
UNIT_COLUMNS = {
    "housing_units": ("H0010001", "H001001", "H1_001N", "H1_001", "HU100", "HOUSING20", "housing_units"),
    **{
        f"{kind}_population": (f"P005{line:04}", f"P5_{line:03}N", f"P5_{line:03}")
        for kind, line in _GQ_LINES.items()
    },
}
_TOO_FEW = "this is less than the sum of the geographies within it. Are the rows from one release?"
AREA_COLUMNS = {"place": ("PLACE",), "county_subdivision": ("COUSUB",), "aian_area": ("AIANHH",)}


def census_counts(sheet: Sheet, name: str, findings: Findings, decimal: str | None = None) -> Floats:
    """A column of a Census table, whose counts are whole and not negative."""
    numbers = read_numbers(sheet, name, findings, whole=True, decimal=decimal)
    bad = np.flatnonzero((numbers < 0) | (numbers > np.floor(numbers)))
    rule = "is negative or not whole, which no count of the census is. Correct it from the original."
    findings.add_rows(sheet, bad, name, lambda row: f"{sheet[name][row]} {rule}")
    numbers[bad] = np.nan
    return numbers


def unit_details(places: Places, findings: Findings) -> dict[str, Column]:
    sheet, details = places.sheet, {}
    for key, names in UNIT_COLUMNS.items():
        if name := sheet.find(*names):
            units = np.nan_to_num(census_counts(sheet, name, findings))
            details[key] = _digits(np.bincount(places.of_row, units, len(places)).astype(np.float64))
    return details


def block_areas(sheet: Sheet, blocks: Column) -> dict[str, Column]:
    """For each row, the GEOIDs of the areas that its block is in; blank where it is in none."""
    areas = {}
    for level, names in AREA_COLUMNS.items():
        if name := sheet.find(*names):
            kind, given = AREA_KINDS[level], sheet[name]
            codes = pc.utf8_lpad(pc.replace_substring_regex(given.values, r"\.0$", ""), kind.width, "0")
            is_none = given.blanks() | matches(codes, "^9+$")
            scope = pc.utf8_slice_codeunits(blocks.text(), 0, geoid.GEOID_WIDTHS[kind.scope])
            whole = pc.binary_join_element_wise(scope, codes.take(given.index), "")
            areas[level] = Column.of(pc.if_else(is_none[given.index], "", whole))
    return areas


def ancestor_totals(sheet: Sheet, geoids: geoid.Geoids, depth: int, findings: Findings) -> dict[str, Column]:
    """For each row at `depth`, the population that each of its ancestors' own rows states, or a blank."""
    terms = Tables(sheet, table_lines(sheet.names), lambda _: np.zeros(0)).terms(1, 1)
    if not terms and (stated := sheet.find("POP100")):
        terms = {stated: 1}
    if not terms:
        return {}

    def population(part: Sheet) -> Floats:
        return Tables(part, {}, lambda name: census_counts(part, name, findings)).total(terms)

    chosen, totals = np.flatnonzero(geoids.depths == depth), {}
    leaves = geoids.digits.take(chosen).text()
    for above in range(1, depth):
        rows = np.flatnonzero(geoids.depths == above)
        parents = Column.of(pc.utf8_slice_codeunits(leaves, 0, geoid.GEOID_WIDTHS[above]))
        parent = positions(geoids.digits.take(rows).text(), parents.values)
        if not (parent >= 0).any():
            continue
        own, parent = sheet.take(rows[parent >= 0]), parent[parent >= 0]
        published = np.full(len(parents.values), np.nan)
        published[parent] = population(own)
        added = np.bincount(parents.index, population(sheet.take(chosen)))
        short = np.flatnonzero((published < added)[parent])
        findings.add_rows(own, short, next(iter(terms)), lambda _: _TOO_FEW)
        totals[f"{LEVELS[above - 1]}_total"] = _digits(published).take(parents.index)
    return totals


def _digits(counts: Floats) -> Column:
    numbers = pa.array(np.nan_to_num(counts).astype(np.int64), mask=np.isnan(counts))
    return Column.of(numbers.cast(pa.string()).fill_null(""))
