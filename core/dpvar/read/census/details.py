"""What a Census file says of each geography besides its counts: units, areas, names and ancestors' totals."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Floats, Ints
from dpvar.census.geography import AREA_KINDS, STATES
from dpvar.census.products import PL, TABLES
from dpvar.census.vocabulary import HHGQ, LEVELS
from dpvar.read.census.columns import redistricting_lines, variables
from dpvar.read.census.geoid import Geoids, joined
from dpvar.read.census.kinds import (
    CODE_COLUMNS,
    CODE_WIDTHS,
    GEOID_WIDTHS,
    KINDS,
    NAME_COLUMNS,
    filled_column,
    levels_of,
    name_parts,
)
from dpvar.read.census.lines import Counts, SignedColumns, census_counts
from dpvar.read.tables import Column, Findings, Sheet, SheetPlaces, matches, positions

_QUARTERS = zip(("gq", *HHGQ[1:]), (1, 3, 4, 5, 6, 8, 9, 10), strict=True)
_UNIT_LINES = {"housing_units": ("H1", 1)} | {f"{kind}_population": ("P5", line) for kind, line in _QUARTERS}
_WHEREABOUTS = {
    "intptlat": ("INTPTLAT",),
    "intptlon": ("INTPTLON",),
    "aland": ("ALAND", "AREALAND"),
    "awater": ("AWATER", "AREAWATR"),
}
_TOO_FEW = "this is less than the sum of the geographies within it. Are the rows from one release?"


def unit_counts(places: SheetPlaces, findings: Findings) -> dict[str, Column]:
    """Each place's housing units, and its people in each type of group quarters."""
    sheet = places.sheet
    lines = redistricting_lines(variables(sheet.names), "H1") | quarters_lines(sheet)
    names = {key: lines.get(line) for key, line in _UNIT_LINES.items()}
    names["housing_units"] = names["housing_units"] or sheet.find("housing_units")
    return {key: added_up(places, census_counts(sheet, own, findings)) for key, own in names.items() if own}


def quarters_lines(sheet: Sheet) -> dict[tuple[str, int], str]:
    """The columns of P5, if it is of group quarters. In DHC and in 2010 it is longer, and of everyone."""
    found = variables(sheet.names)
    lines, of_p5 = redistricting_lines(found, "P5"), (own for own in found.values() if own.table == "P5")
    if not lines or any(own.is_earlier or own.line > TABLES[PL, "P5"].lines for own in of_p5):
        return {}
    of_dhc = [name for name, own in found.items() if own.table[0] == "P" and (PL, own.table) not in TABLES]
    if not of_dhc:
        return lines
    # Beside DHC's tables, a few lines of P5 may be DHC's too, unless their total falls short of everyone.
    if ("P5", 1) not in lines:
        return {}
    total = census_counts(sheet, lines["P5", 1], Findings())
    return lines if any(np.any(total < census_counts(sheet, name, Findings())) for name in of_dhc) else {}


def added_up(places: SheetPlaces, counts: Floats) -> Column:
    return _digits(np.bincount(places.of_row, np.nan_to_num(counts), len(places)).astype(np.float64))


def _digits(counts: Floats) -> Column:
    numbers = pa.array(np.nan_to_num(counts).astype(np.int64), mask=np.isnan(counts))
    return Column.of(numbers.cast(pa.string()).fill_null(""))


def area_geoids(level: str, codes: Column, blocks: Column) -> Column:
    """The GEOID of each block's area, from the area's own code. It is blank where the block is in none."""
    kind = AREA_KINDS[level]
    # A data frame's numbers end in .0, and so may a precinct's own code.
    is_float = matches(codes.values, r"^((0|[1-9]\d*)\.0)?$").all()
    bare = pc.replace_substring(codes.values, ".0", "") if is_float else codes.values
    # Anything else is a name, or has its state or county already.
    character = "." if level == "voting_district" else "[0-9A-Z.-]"
    is_code = matches(bare, f"^{character}{{1,{kind.width}}}$")
    own = pc.if_else(is_code, pc.utf8_lpad(bare, kind.width, "0"), bare)
    is_none = codes.blanks() | matches(own, "^(9+|Z+)$")
    scope = pc.utf8_slice_codeunits(blocks.text(), 0, GEOID_WIDTHS[kind.scope])
    scope = pc.if_else(is_code[codes.index], scope, "")
    whole = pc.binary_join_element_wise(scope, own.take(codes.index), "")
    return Column.of(pc.if_else(is_none[codes.index], "", whole))


def block_areas(sheet: Sheet, blocks: Column) -> dict[str, Column]:
    """For each row, the GEOIDs of the areas that its block is in."""
    columns = {level: filled_column(sheet, *CODE_COLUMNS[level]) for level in AREA_KINDS}
    return {level: area_geoids(level, sheet[name], blocks) for level, name in columns.items() if name}


def whereabouts(sheet: Sheet) -> dict[str, Column]:
    """Each row's interior point and square metres, by which it is given to a shape."""
    columns = {key: filled_column(sheet, *names, f"{names[0]}20") for key, names in _WHEREABOUTS.items()}
    return {key: sheet[name] for key, name in columns.items() if name}


def listed_block_details(places: SheetPlaces, findings: Findings) -> dict[str, Column]:
    """For each row of a user's own list of blocks, what columns such as HOUSING20 and COUSUB say."""
    if places.levels != LEVELS or not matches(places.codes[-1].values, r"^\d{4}$").all():
        return {}
    codes = zip(LEVELS, places.codes, strict=True)
    blocks = joined(pa.table({level: pc.utf8_lpad(c.text(), CODE_WIDTHS[level], "0") for level, c in codes}))
    found = block_areas(places.sheet, Column.of(blocks).take(places.of_row))
    if not places.sheet.find("housing_units", "gq_population"):
        found |= {key: column.take(places.of_row) for key, column in unit_counts(places, findings).items()}
    return found


def _own_rows(geoids: Geoids, level: str, wanted: pa.StringArray) -> Ints:
    """The row of each wanted geography of a level, or -1."""
    rows = np.flatnonzero(geoids.kinds == KINDS.index(level))
    return np.append(rows, -1)[positions(wanted, geoids.digits.take(rows).text())]


def _ancestors(geoids: Geoids, chosen: Ints, level: str) -> Column:
    leaves = geoids.digits.take(chosen)
    return leaves.replaced(pc.utf8_slice_codeunits(leaves.values, 0, GEOID_WIDTHS[KINDS.index(level)]))


def _names_at(sheet: Sheet, rows: Ints) -> pa.StringArray:
    """The names in these rows, null for -1."""
    if label := filled_column(sheet, *NAME_COLUMNS):
        return sheet[label].values.take(pa.array(sheet[label].index[rows], mask=rows < 0))
    return pa.nulls(len(rows), pa.string())


def area_names(sheet: Sheet, geoids: Geoids, areas: dict[str, Column]) -> dict[str, Column]:
    """For each block, the names of its areas, from their own rows."""
    names = {level: _names_at(sheet, _own_rows(geoids, level, area.values)) for level, area in areas.items()}
    known = {level: found.fill_null("") for level, found in names.items() if found.null_count < len(found)}
    return {f"{level}_name": areas[level].replaced(found) for level, found in known.items()}


def ancestor_names(sheet: Sheet, geoids: Geoids, chosen: Ints, levels: Sequence[str]) -> dict[str, Column]:
    """For each chosen row, its ancestors' names: from their own rows, the end of its name, or a column."""
    path, names = levels_of(KINDS[geoids.kinds[chosen[0]]]), {}
    for depth, level in enumerate(levels, 1):
        parents = _ancestors(geoids, chosen, level)
        child = chosen[np.unique(parents.index, return_index=True)[1]]
        parts = [name_parts(name or "") for name in _names_at(sheet, child).to_pylist()]
        ends = [", ".join(own[-depth:]) if len(own) == len(path) else None for own in parts]
        sources = [_names_at(sheet, _own_rows(geoids, level, parents.values)), pa.array(ends, pa.string())]
        if level == "state":
            sources.insert(0, pa.array(map(STATES.get, parents.values.to_pylist()), pa.string()))
        elif (column := sheet.find(f"{level}_name", level)) and matches(sheet[column].values, r"\pL").any():
            sources.append(sheet[column].take(child).text())
        if (found := pc.coalesce(*sources)).null_count < len(found):
            names[f"{level}_name"] = parents.replaced(found.fill_null(""))
    return names


def ancestor_totals(
    sheet: Sheet,
    geoids: Geoids,
    chosen: Ints,
    levels: Sequence[str],
    terms: SignedColumns,
    findings: Findings,
) -> dict[str, Column]:
    """For each chosen row, the total that each of its ancestors' own rows states, or a blank."""
    totals, sheet = {}, sheet.only(terms)
    for level in levels if terms else ():
        parents = _ancestors(geoids, chosen, level)
        rows = _own_rows(geoids, level, parents.values)
        if not (has_row := rows >= 0).any():
            continue
        own, published = sheet.take(rows[has_row]), np.full(len(rows), np.nan)
        published[has_row] = Counts(own, findings).total(terms)
        people = Counts(sheet.take(chosen), findings).total(terms)
        short = (published < np.bincount(parents.index, people))[has_row]
        findings.add_rows(own, np.flatnonzero(short), next(iter(terms)), lambda _: _TOO_FEW)
        totals[f"{level}_total"] = _digits(published).take(parents.index)
    return totals
