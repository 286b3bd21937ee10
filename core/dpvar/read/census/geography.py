"""The geographies of a Census table: one summary level of them, and what the file says of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dpvar.arrays import Ints
from dpvar.census.geography import ISLAND_AREAS, STATES
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.read.census import details, geoid
from dpvar.read.census.codes import row_geoids
from dpvar.read.census.columns import variables
from dpvar.read.census.kinds import (
    CODE_COLUMNS,
    KINDS,
    NAME_COLUMNS,
    NAME_PATTERNS,
    UNREAD_NAMES,
    filled_column,
    levels_of,
    name_parts,
    plural,
    unread_areas,
)
from dpvar.read.census.lines import SignedColumns, people, race_lines
from dpvar.read.tables import Column, Findings, Sheet, SheetPlaces, matches, quoted

_STATE_CODES = {name: code for code, name in (STATES | ISLAND_AREAS).items()}
# Cities that are in no county, and stand for one.
_INDEPENDENT = r"^(.* city, Virginia|(Baltimore|St\. Louis) city, M.*|Carson City,|District of Columbia,)"


@dataclass(frozen=True, eq=False)
class CensusGeography:
    places: SheetPlaces
    details: dict[str, Column]
    """With a value for each place."""


def is_census_geography(sheet: Sheet) -> bool:
    """Whether a geography list is one of the Bureau's, in which several summary levels may be mixed."""
    has_prefixes = any(name.upper() in ("GEO_ID", "GISJOIN") for name in sheet.names)
    return bool(sheet.find("SUMLEV") or (has_prefixes and variables(sheet.names)))


def without_labels(sheet: Sheet) -> Sheet:
    """With the second header row of data.census.gov or NHGIS as the sheet's labels."""
    if not sheet.find("Label (Grouping)", "Label") and any("!!" in name for name in sheet.names[:5]):
        message = "this is from data.census.gov, but without its first row, which says what table it is."
        raise InputError.at(sheet.name, f"{message} Send the download as it came, with GEO_ID and NAME.")
    firsts = {name: column[0] for name, column in zip(sheet.names, sheet.columns, strict=True) if sheet.rows}
    ids = (label.lower() for name, label in firsts.items() if loose_key(name) in ("geoid", "gisjoin"))
    if {"geography", "id", "gis join match code"} & set(ids):
        return replace(sheet.take(np.arange(1, sheet.rows)), labels=firsts)
    return sheet


def only_names(sheet: Sheet) -> str | None:
    """The column of names, if there is nothing else to say where each row is."""
    has_codes = geoid.find_column(sheet) or any(sheet.find(*names) for names in CODE_COLUMNS.values())
    return None if has_codes else filled_column(sheet, *NAME_COLUMNS)


def census_geography(
    whole: Sheet, levels: Sequence[str] | None, findings: Findings, total: SignedColumns | None = None
) -> CensusGeography:
    """The rows of one summary level, as places at `levels`; or at the file's own levels if that is None.

    `total` is what an ancestor's own row is to state, if not its population.
    """
    if not whole.rows:
        raise InputError.at(whole.name, "the table has a header but no rows. Download it again.")
    label = filled_column(whole, *NAME_COLUMNS)
    if label and only_names(whole):
        return _by_name(whole, label, levels, findings)
    name, geoids = row_geoids(whole, levels[-1] if levels else None, findings)
    kind, chosen = _chosen(whole, geoids.kinds, levels, findings)
    sheet, digits = _taken(whole, chosen), geoids.digits.take(chosen)
    findings.add_repeats(sheet, name, digits, "Keep one of the rows.")
    findings.check()
    places = geoid.places_of(sheet, levels_of(kind) if levels is None else levels, name, digits)
    leaf = KINDS[geoid.level_kinds(places.levels)[-1]] if places.levels else KINDS[0]
    above = [level for level in levels_of(leaf) if level != kind]
    total = total or race_lines(whole.names).terms(people()) or {}
    of_rows = details.ancestor_totals(whole, geoids, chosen, above, total, findings)
    of_rows |= details.ancestor_names(whole, geoids, chosen, above)
    if leaf == "block":
        areas = details.block_areas(sheet, digits)
        of_rows |= areas | details.area_names(whole, geoids, areas)
    if label and len(places) == sheet.rows:
        of_rows["name"] = sheet[label]
    if len(places) == sheet.rows:
        of_rows |= details.whereabouts(sheet)
    found = {key: column.take(places.firsts) for key, column in of_rows.items()}
    return CensusGeography(places, found | details.unit_counts(places, findings))


def _taken(sheet: Sheet, rows: Ints) -> Sheet:
    return sheet if len(rows) == sheet.rows else sheet.take(rows)


def _chosen(sheet: Sheet, kinds: Ints, levels: Sequence[str] | None, findings: Findings) -> tuple[str, Ints]:
    """The kind of geography to read, and its rows."""
    if not (kinds >= 0).any():
        findings.check()
    kind = KINDS[geoid.chosen_kind(sheet, kinds, levels)]
    chosen = np.flatnonzero(kinds == KINDS.index(kind))
    if len(chosen) < sheet.rows:
        findings.warn(
            f"{sheet.name}: the {len(chosen):,} rows of the level {kind} were read, "
            f"and the {sheet.rows - len(chosen):,} of other summary levels were not. Choose with `levels`."
        )
    findings.explain(f"Its rows are {plural(kind)}.")
    return kind, chosen


def _by_name(whole: Sheet, label: str, levels: Sequence[str] | None, findings: Findings) -> CensusGeography:
    kinds, codes = read_names(whole, label, findings)
    kind, chosen = _chosen(whole, kinds, levels, findings)
    sheet, levels = _taken(whole, chosen), levels_of(kind) if levels is None else levels
    findings.add_repeats(sheet, label, sheet[label], "Keep one of the rows.")
    findings.check()
    each_row = np.arange(sheet.rows)
    own = [Column.of([codes[row][KINDS[level]] for row in chosen]) for level in geoid.level_kinds(levels)]
    places = SheetPlaces(sheet, tuple(levels), (label,) * len(levels), (), each_row, each_row).recoded(own)
    findings.warn(f"{sheet.name} has no GEOIDs, so names stand for some codes. Its ZIP download has them.")
    named = {"name": sheet[label].take(places.firsts)} if len(places) == sheet.rows else {}
    return CensusGeography(places, named | details.unit_counts(places, findings))


def read_names(sheet: Sheet, column: str, findings: Findings) -> tuple[Ints, list[dict[str, str]]]:
    """Each row's kind, and its code at each level. A name stands for any code that it does not give."""
    names = sheet[column].text().to_pylist()
    if (unread := matches(sheet[column].text(), UNREAD_NAMES)).all():
        raise unread_areas(sheet, names[0])
    has_counties = any(re.search(NAME_PATTERNS["county"], name) for name in names)
    found = [_codes(name, has_counties) for name in names]
    message = "does not say where it is. Download the table as ZIP instead, which has GEOIDs."
    unknown = np.flatnonzero(~unread & [codes is None for codes in found])
    findings.add_rows(sheet, unknown, column, lambda row: f"{quoted(names[row])} {message}")
    findings.check()
    codes = [own or {} for own in found]
    return np.where(unread, geoid.OTHER_AREA, [KINDS.index([KINDS[0], *own][-1]) for own in codes]), codes


def _codes(name: str, has_counties: bool) -> dict[str, str] | None:
    parts = name_parts(name.replace("/", "-"))
    if name == "United States":
        return {}
    if name in _STATE_CODES:
        return {"state": _STATE_CODES[name]}
    is_city = has_counties and re.match(_INDEPENDENT, ", ".join(parts))
    for kind, pattern in NAME_PATTERNS.items():
        levels = levels_of(kind)
        if len(levels) == 1 and re.search(pattern, name) and parts[-1] not in _STATE_CODES:
            return {kind: re.sub(r"^ZCTA5? ?", "", parts[0])}
        if (re.search(pattern, name) or (kind == "county" and is_city)) and len(parts) == len(levels):
            if parts[-1] not in _STATE_CODES:
                return None
            codes = dict(zip(levels, [_STATE_CODES[parts[-1]], *parts[-2::-1]], strict=True))
            return codes | {level: _number(level, codes[level]) for level in LEVELS[2:] if level in codes}
    return None


def _number(level: str, name: str) -> str:
    whole, _, suffix = name.rpartition(" ")[2].partition(".")
    return f"{whole:0>4}{suffix:0<2}" if level == "tract" else whole
