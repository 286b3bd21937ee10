"""The geographies of a Census table: one summary level of them, and what the file says of each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dpvar.arrays import Ints
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.read.census import details, geoid
from dpvar.read.census.codes import row_geoids
from dpvar.read.census.columns import variables
from dpvar.read.census.kinds import CODE_COLUMNS, KINDS, NAME_COLUMNS, filled_column, levels_of, plural
from dpvar.read.census.lines import Terms, people, race_lines
from dpvar.read.census.named import read_names
from dpvar.read.tables.column import Column
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.places import Places
from dpvar.read.tables.sheet import Sheet


@dataclass(frozen=True, eq=False)
class CensusGeography:
    places: Places
    details: dict[str, Column]
    """With a value for each place."""


def is_census_geography(sheet: Sheet) -> bool:
    """Whether a geography list is one of the Bureau's, in which several summary levels may be mixed."""
    has_prefixes = any(name.upper() in ("GEO_ID", "GISJOIN") for name in sheet.names)
    return bool(sheet.find("SUMLEV") or (has_prefixes and variables(sheet.names)))


def without_labels(sheet: Sheet) -> Sheet:
    """With the second header row of data.census.gov or NHGIS as the sheet's labels."""
    if not sheet.find("Label (Grouping)", "Label") and any("!!" in name for name in sheet.names[:5]):
        message = (
            "this is a table of data.census.gov without its first row, whose codes say which table it is."
        )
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
    whole: Sheet, levels: Sequence[str] | None, findings: Findings, total: Terms | None = None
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
    places = Places(sheet, tuple(levels), (label,) * len(levels), (), each_row, each_row).recoded(
        [Column.of([codes[row][KINDS[level]] for row in chosen]) for level in geoid.level_kinds(levels)]
    )
    findings.warn(
        f"{sheet.name} has no GEOIDs, so names stand for some codes. The table's ZIP download has them."
    )
    named = {"name": sheet[label].take(places.firsts)} if len(places) == sheet.rows else {}
    return CensusGeography(places, named | details.unit_counts(places, findings))
