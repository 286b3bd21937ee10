"""Privacy-protected microdata files (PPMF), which have a row for each person."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.census.vocabulary import HHGQ, HISPANIC, LEVELS, RACES, VOTING_AGE
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.read.census import geoid
from dpvar.read.census.codes import padded_codes
from dpvar.read.census.crossings import asked_levels, chosen_attributes
from dpvar.read.census.kinds import CODE_COLUMNS
from dpvar.read.tables import Column, Findings, Sheet, SheetPlaces, listing, positions
from dpvar.read.tables.entries import SheetEntries
from dpvar.read.tables.layouts import COUNT_NAMES
from dpvar.spec.release import TableSpec

# For each attribute: its column, its categories, and the code of the first.
_AXES = {
    "hhgq": ("GQTYPE_PL", HHGQ, 0),
    "voting_age": ("VOTING_AGE", VOTING_AGE, 1),
    "hispanic": ("CENHISP", HISPANIC, 1),
    "race": ("CENRACE", RACES, 1),
}
CATEGORIES = {axis: categories for axis, (_, categories, _) in _AXES.items()}
# A block's code starts with its block group's, so that column is not needed.
_LEVELS = ("state", "county", "tract", "block")
COLUMNS = (
    *(name for level in _LEVELS for name in CODE_COLUMNS[level] if name.startswith("TAB")),
    *(name for name, _, _ in _AXES.values()),
    "VINTAGE",
)
_KEYS = frozenset(map(loose_key, (*COLUMNS, *COUNT_NAMES)))


def is_ppmf(names: Sequence[str]) -> bool:
    keys = set(map(loose_key, names))
    return {"tabblkst", "tabblkcou"} <= keys and "count" not in keys


def needed_columns(names: Sequence[str]) -> list[bool]:
    """Which columns to read: all of them, unless the file is a PPMF."""
    return [loose_key(name) in _KEYS for name in names] if is_ppmf(names) else [True] * len(names)


def read_ppmf(sheet: Sheet, spec: TableSpec, findings: Findings) -> SheetEntries:
    if not sheet.find("CENRACE", "CENHISP"):
        raise InputError.at(sheet.name, "this is the PPMF of housing units. Send that of persons.")
    if count := sheet.find(*COUNT_NAMES):
        message = f'the column "{count}" looks like counts, but microdata has a row for each person.'
        raise InputError.at(sheet.name, f"{message} Remove it, or name it as the count in `reading.columns`.")
    if not sheet.rows:
        raise InputError.at(sheet.name, "the file has a header but no rows. Download it again.")
    if (vintage := sheet.find("VINTAGE")) and (~sheet[vintage].blanks()).sum() > 1:
        found = listing(sheet[vintage].values.to_pylist())
        first = sheet[vintage].index[0]
        message = f"the file mixes the vintages {found}, which are separate releases. Keep one."
        findings.add(sheet, int(np.argmax(sheet[vintage].index != first)), vintage, message)
    held = {axis: categories for axis, (name, categories, _) in _AXES.items() if sheet.find(name)}
    attributes = chosen_attributes(spec, held)
    names = tuple(sheet.require(_AXES[axis.name][0]) for axis in attributes)
    labels = tuple(_labels(sheet, axis.name, findings) for axis in attributes)
    places = _blocks(sheet, asked_levels(spec), findings)
    findings.check()
    layout = "privacy-protected microdata (PPMF)"
    return SheetEntries(layout, places, attributes, labels, names, None, is_census=True)


def _labels(sheet: Sheet, axis: str, findings: Findings) -> Column:
    wanted, categories, first = _AXES[axis]
    name = sheet.require(wanted)
    codes = pa.array([str(code) for code in range(first, first + len(categories))])
    found = positions(pc.replace_substring_regex(sheet[name].values, r"^0*(\d+)(\.0+)?$", r"\1"), codes)
    rule = f"is not one of this column's codes, {codes[0]} to {codes[-1]}. Correct it from the original."
    findings.add_values(sheet, name, found < 0, rule)
    return sheet[name].replaced(pa.array(categories).take(np.maximum(found, 0)))


def _blocks(sheet: Sheet, levels: list[str] | None, findings: Findings) -> SheetPlaces:
    own = [[name for name in CODE_COLUMNS[level] if name.startswith("TAB")] for level in _LEVELS]
    columns = [sheet.find(*names) or sheet.require(names[0]) for names in own]
    blocks = SheetPlaces.of_columns(sheet, _LEVELS, columns)
    codes = [padded_codes(sheet, *own, blocks.firsts, findings) for own in zip(_LEVELS, columns, strict=True)]
    levels = list(LEVELS) if levels is None else levels
    if levels and (geoid.kind_of(levels[-1]) or 0) > len(LEVELS):
        raise InputError.at("levels", f"microdata has no level {levels[-1]}. Leave `levels` out.")
    geoids = Column.of(pc.binary_join_element_wise(*codes, ""))
    named = tuple(columns[min(depth, len(columns)) - 1] for depth in geoid.level_kinds(levels))
    places = replace(blocks, levels=tuple(levels), columns=named, from_geoids=True)
    return places.recoded(geoid.split(geoids, levels))
