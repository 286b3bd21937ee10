"""The geographies of a user's own table: from a column for each level, or from GEOIDs."""

from dataclasses import replace

import numpy as np

from dpvar.read.census import geoid
from dpvar.read.census.kinds import KINDS
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.places import Places, column_for, missing_columns
from dpvar.read.tables.sheet import Sheet, quoted
from dpvar.spec.release import TableSpec


def geoid_column(sheet: Sheet, spec: TableSpec) -> str | None:
    named = spec.reading.columns.get("geoid")
    return (named and sheet.find(named)) or geoid.find_column(sheet)


def read_places(sheet: Sheet, spec: TableSpec, findings: Findings) -> Places:
    """From a column for each level, or else from one of GEOIDs."""
    columns = [column_for(sheet, spec, level) for level in spec.levels]
    name = geoid_column(sheet, spec)
    if None not in columns and not (spec.levels and "geoid" in spec.reading.columns and name):
        places = Places.of_columns(sheet, spec.levels, [column for column in columns if column])
        return replace(places, other_columns=(name,) if name else ())
    if name is None:
        raise missing_columns(sheet, spec, [a for a, b in zip(spec.levels, columns, strict=True) if not b])
    geoids = geoid.read_geoids(sheet, name, sheet[name], spec.levels[-1], findings)
    if (geoids.kinds == geoid.DAMAGED).all():
        findings.check()
    kind = geoid.chosen_kind(sheet, geoids.kinds, spec.levels) if sheet.rows else 1
    findings.add_rows(
        sheet,
        np.flatnonzero((geoids.kinds != kind) & (geoids.kinds != geoid.DAMAGED)),
        name,
        lambda row: (
            f"{quoted(sheet[name][row])} is not a {KINDS[kind]} as other rows are, "
            "so people would be counted twice. Keep the rows of one level."
        ),
    )
    return geoid.places_of(sheet, spec.levels, name, geoids.digits)
