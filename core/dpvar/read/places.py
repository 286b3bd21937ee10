"""The geographies of a user's own table, and the list of all the leaves."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dpvar.errors import InputError
from dpvar.keys import column_key
from dpvar.read.census import geoid
from dpvar.read.census.details import listed_block_details
from dpvar.read.census.geography import census_geography, is_census_geography
from dpvar.read.census.kinds import KINDS
from dpvar.read.tables import Column, Findings, Sheet, SheetPlaces, column_for, matches, quoted
from dpvar.read.tables.numbers import read_numbers
from dpvar.read.tables.places import ROUNDED, SCIENTIFIC, missing_columns
from dpvar.read.tables.sheet import keyed_names
from dpvar.spec.release import ReleaseSpec, TableSpec


def geoid_column(sheet: Sheet, spec: TableSpec) -> str | None:
    named = spec.reading.columns.get("geoid")
    return (named and sheet.find(named)) or geoid.find_column(sheet)


def read_places(sheet: Sheet, spec: TableSpec, findings: Findings) -> SheetPlaces:
    """From a column for each level, or else from one of GEOIDs."""
    columns = [column_for(sheet, spec, level) for level in spec.levels]
    name = geoid_column(sheet, spec)
    if None not in columns and not (spec.levels and "geoid" in spec.reading.columns and name):
        places = SheetPlaces.of_columns(sheet, spec.levels, [column for column in columns if column])
        return replace(places, other_columns=(name,) if name else ())
    if name is None:
        raise missing_columns(sheet, spec, [a for a, b in zip(spec.levels, columns, strict=True) if not b])
    geoids = geoid.read_geoids(sheet, name, sheet[name], spec.levels[-1], findings)
    if (geoids.kinds == geoid.DAMAGED).all():
        findings.check()
    kind = geoid.chosen_kind(sheet, geoids.kinds, spec.levels) if sheet.rows else 1
    others = np.flatnonzero((geoids.kinds != kind) & (geoids.kinds != geoid.DAMAGED))
    rule = f"is not a {KINDS[kind]} as other rows are, so people would be counted twice. Keep one level."
    findings.add_rows(sheet, others, name, lambda row: f"{quoted(sheet[name][row])} {rule}")
    return geoid.places_of(sheet, spec.levels, name, geoids.digits)


@dataclass(frozen=True, eq=False)
class Leaves:
    """`details` are the other columns of the list, with a value for each row of its sheet."""

    places: SheetPlaces
    details: dict[str, Column]
    repeats_allowed: bool = False


def unit_columns(sheet: Sheet, spec: TableSpec) -> list[str]:
    """The columns of the geography list that the mechanism takes its bounds from."""
    mechanism = spec.mechanism if isinstance(spec, ReleaseSpec) else None
    if mechanism and mechanism.preset:
        return [key for key in map(column_key, sheet.names) if key.endswith("_units")]
    return mechanism.bound_columns if mechanism else []


def read_leaves(sheet: Sheet, spec: TableSpec, findings: Findings) -> Leaves:
    if not sheet.rows:
        raise InputError.at(sheet.name, "the list has no rows. List every leaf, or leave the list out.")
    if is_census_geography(sheet):
        found = census_geography(sheet, spec.levels, findings)
        details = {key: column.take(found.places.of_row) for key, column in found.details.items()}
        return Leaves(found.places, details, repeats_allowed=True)
    places, units = read_places(sheet, spec, findings), unit_columns(sheet, spec)
    others = keyed_names(sheet, [name for name in sheet.names if name not in places.columns], units)
    if second_name := column_for(sheet, spec, "geoid") or sheet.find("geoid20", "geoid10"):
        others = {"geoid" if name == second_name else key: name for key, name in others.items()}
    details = {key: sheet[name] for key, name in others.items() if key not in spec.levels}
    for key, name in others.items():
        if key in units or key == "housing_units":
            # Where no bound depends on the column, it need not be numbers.
            own = findings if key in units else Findings()
            details[key] = _units(sheet, name, spec, own)
    if "geoid" in details:
        findings.add_values(sheet, others["geoid"], matches(details["geoid"].values, SCIENTIFIC), ROUNDED)
        findings.add_repeats(sheet, others["geoid"], details["geoid"], "Make it unique.")
    return Leaves(places, listed_block_details(places, findings) | details)


def _units(sheet: Sheet, name: str, spec: TableSpec, findings: Findings) -> Column:
    """A column of unit counts in plain digits, whatever separators it came with."""
    numbers = read_numbers(sheet, name, findings, whole=True, decimal=spec.reading.decimal)
    message = "is negative, which a number of units cannot be. Correct it."
    findings.add_rows(sheet, np.flatnonzero(numbers < 0), name, lambda row: f"{sheet[name][row]} {message}")
    if np.isnan(numbers).any():
        return sheet[name]
    return Column.of(pa.array(numbers if (numbers % 1).any() else numbers.astype(np.int64)).cast(pa.string()))
