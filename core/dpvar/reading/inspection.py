"""What is in a user's files, and a draft of the spec that reads them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.reading.draft import draft_fields
from dpvar.reading.release import assemble_table
from dpvar.reading.table import Table, tabulate
from dpvar.reading.upload import census_reader, read_upload
from dpvar.spec.base import parse
from dpvar.spec.release import ReleaseSpec, TableSpec
from dpvar.tables.findings import Findings
from dpvar.tables.formats.source import Source
from dpvar.tables.sheet import stack

_PRESET = {"type": "preset", "name": "census-2020-pl94"}


class _Report(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class InspectedFile(_Report):
    """One table among the files."""

    name: str
    """The file's name, with that of the member if it is in an archive."""
    format: str
    """Its format, in words."""
    rows: int
    """Its rows, without titles, header and blank rows."""
    columns: list[str]
    """The columns that were read."""


class InspectedLevel(_Report):
    """One geographic level."""

    name: str
    """The level's name."""
    nodes: int
    """How many geographies it has."""


class InspectedAttribute(_Report):
    """One axis of the histogram."""

    name: str
    """The attribute's name."""
    totals: dict[str, float]
    """The sum of the counts in each category."""


class Inspection(_Report):
    """What was recognised in an upload. Nothing is stored."""

    files: list[InspectedFile]
    """Each table that was read."""
    layout: str
    """How the counts are laid out, in words."""
    evidence: list[str]
    """Why a Census file was taken for its product, its tables and its kind of geography."""
    total: float
    """The sum of all counts."""
    levels: list[InspectedLevel]
    """The levels, from the top down."""
    attributes: list[InspectedAttribute]
    """The attributes."""
    geography_columns: list[str]
    """What is known of each leaf besides its codes, such as `name` and `housing_units`."""
    spec: dict[str, Any]
    """A draft of the release's spec, to check and edit. It lacks `mechanism` until that is known."""
    warnings: list[str]
    """What was guessed, restored or left out."""


def inspect_files(
    counts: Sequence[Source],
    geographies: Source | None = None,
    *,
    spec: Mapping[str, Any] | None = None,
    year: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Inspection:
    """Read the files as an upload would, guessing whatever the partial `spec` leaves out.

    `year` confirms which census a Census file is from: 2020 puts the preset in the draft. Once the draft
    has a mechanism, the counts are checked against it too.
    """
    given, findings = dict(spec or {}), Findings()
    partial = parse(ReleaseSpec if "mechanism" in given else TableSpec, given)
    upload = read_upload(partial, counts, geographies, limits)
    if not upload.counts and "mechanism" not in given:
        raise InputError.at("counts", "there is nothing to inspect. Send a file of counts.")
    is_census = census_reader(upload, partial) is not None
    is_complete = "mechanism" in given and bool({"levels", "attributes", "counts"} & set(given))
    if upload.counts and not is_census and not is_complete:
        given |= draft_fields(stack(upload.counts), partial, findings)
    if "mechanism" not in given:
        given |= {"mechanism": _PRESET} if year == 2020 else {}
        findings.warn(*_about_the_mechanism(is_census, year))
    table = tabulate(
        upload, parse(ReleaseSpec if "mechanism" in given else TableSpec, given), limits, findings
    )
    if isinstance(table.spec, ReleaseSpec):
        release = assemble_table(table, findings)
        findings.warn(*release.warnings)
    return Inspection(
        files=[
            InspectedFile(name=sheet.name, format=sheet.format, rows=sheet.rows, columns=list(sheet.names))
            for sheet in (*upload.counts, *upload.geographies)
        ],
        layout=table.layout or "no counts",
        evidence=findings.evidence,
        total=float(table.leaves.values.sum()),
        levels=[
            InspectedLevel(name=name, nodes=table.tree.size(depth))
            for depth, name in enumerate(table.tree.levels[1:], 1)
        ],
        attributes=_attribute_totals(table),
        geography_columns=table.geographies.column_names,
        spec=_draft(table),
        warnings=findings.warnings,
    )


def _about_the_mechanism(is_census: bool, year: int | None) -> list[str]:
    if year == 2020:
        return []
    if year is not None:
        return [
            f"The published counts of {year} have no such noise, so no preset is proposed. They can stand "
            "for the truth in a simulation or a study. For a demonstration release, add its `mechanism`."
        ]
    if is_census:
        return [
            "If these counts are from the 2020 census, give the year to get the preset census-2020-pl94. "
            "The tables of 2010 have the same columns, and no such noise."
        ]
    return ["The draft has no `mechanism`, since a file cannot tell how its noise was made. Add it."]


def _attribute_totals(table: Table) -> list[InspectedAttribute]:
    by_cell = np.bincount(table.leaves.cells, table.leaves.values, table.schema.size).reshape(
        table.schema.shape
    )
    attributes = []
    for i, axis in enumerate(table.schema.attributes):
        totals = np.moveaxis(by_cell, i, 0).reshape(len(axis.categories), -1).sum(axis=1)
        attributes.append(
            InspectedAttribute(name=axis.name, totals=dict(zip(axis.categories, totals, strict=True)))
        )
    return attributes


def _draft(table: Table) -> dict[str, Any]:
    draft = table.spec.model_dump(mode="json", exclude_defaults=True, exclude={"counts", "geographies"})
    attributes = [
        {"name": axis.name, "categories": list(axis.categories)} for axis in table.schema.attributes
    ]
    return {"levels": list(table.tree.levels[1:])} | draft | {"attributes": attributes}
