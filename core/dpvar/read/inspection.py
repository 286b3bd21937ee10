"""What is in a user's files, and a draft of the spec that reads them."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from dpvar.errors import InputError, Problem
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.mechanisms import build_mechanism
from dpvar.queries.groups import available_groups
from dpvar.read.census.reader import Recognised, recognise
from dpvar.read.columns import doubt_of_2020
from dpvar.read.draft import draft_fields, missing_header
from dpvar.read.formats.source import Source
from dpvar.read.release import assemble_table
from dpvar.read.table import Table, tabulate
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.sheet import stack
from dpvar.read.upload import Upload, read_upload
from dpvar.release.model import Release
from dpvar.spec.base import MAX_PROBLEMS, parse
from dpvar.spec.release import ReleaseSpec, TableSpec
from dpvar.spec.selection import GroupName
from dpvar.summary import all_warnings

_NO_MECHANISM = "The draft has no `mechanism`"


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
    whole: bool | None = None
    """With a 2020 preset: whether the files hold all of each. Null if only `top_level` can say."""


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
    groups: list[GroupName]
    """The Census groups that its categories can give."""
    spec: dict[str, Any]
    """A draft of the release's spec, to check and edit. It lacks `mechanism` until that is known."""
    warnings: list[str]
    """What was guessed, restored or left out."""
    census: bool = False
    """Whether the files are in one of the Census Bureau's own layouts."""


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
    is_complete = "mechanism" in given and bool({"levels", "attributes", "counts"} & set(given))
    is_unheaded = upload.counts and not is_complete and not partial.reading.header
    if is_unheaded and (header := missing_header(upload.counts[0])):
        findings.guess("The file has no header, so its columns were numbered. Name them in `reading.header`.")
        given["reading"] = partial.reading.model_dump() | {"header": header}
        partial = parse(type(partial), given)
        upload = read_upload(partial, counts, geographies, limits)
    found = recognise(upload.counts, upload.geographies, partial, Findings()) if upload.counts else None
    proposed = {}
    if found and "mechanism" not in given and year == 2020:
        found.check_made_by(found.preset)
        proposed = {"mechanism": {"type": "preset", "name": found.preset}}
    if "mechanism" not in given and not proposed:
        findings.warn(_about_the_mechanism(found, year))
    if found and not found.read and not is_complete:
        guessed = draft_fields(found.sheet, partial, bool(proposed), limits, findings)
        table, release = _guessed_table(upload, given, guessed, proposed, limits, findings)
    else:
        table, release = _checked_table(upload, given | proposed, limits, findings)
    return Inspection(
        files=[
            InspectedFile(name=sheet.name, format=sheet.format, rows=sheet.rows, columns=list(sheet.names))
            for sheet in (*upload.counts, *upload.geographies)
        ],
        layout=table.layout or "no counts",
        evidence=findings.evidence,
        total=float(table.leaves.values.sum()),
        levels=[
            InspectedLevel(name=name, nodes=table.tree.size(depth), whole=_whole(release, depth))
            for depth, name in enumerate(table.tree.levels[1:], 1)
        ],
        attributes=_attribute_totals(table),
        geography_columns=table.geographies.column_names,
        groups=available_groups(table.schema),
        spec=_draft(table, findings.guesses),
        warnings=findings.warnings,
        census=bool(found and found.read),
    )


def _checked_table(
    upload: Upload, given: dict[str, Any], limits: Limits, findings: Findings
) -> tuple[Table, Release | None]:
    table = tabulate(
        upload, parse(ReleaseSpec if "mechanism" in given else TableSpec, given), limits, findings
    )
    if not isinstance(table.spec, ReleaseSpec):
        return table, None
    release = assemble_table(table, findings)
    findings.warn(*all_warnings(release, build_mechanism(release)))
    return table, release


def _whole(release: Release | None, depth: int) -> bool | None:
    if release is None or release.census is None:
        return None
    if release.whole(depth).all():
        return True
    return False if (release.census.lacking[release.tree.levels[depth]] > 0).any() else None


def _guessed_table(
    upload: Upload,
    given: dict[str, Any],
    guessed: dict[str, Any],
    proposed: dict[str, Any],
    limits: Limits,
    findings: Findings,
) -> tuple[Table, Release | None]:
    """The table as the draft reads it, with the preset if that is `proposed` and fits."""
    given = given | guessed
    if proposed:
        count, trial = guessed["reading"]["columns"].get("count", "count"), copy.deepcopy(findings)
        try:
            if doubt := doubt_of_2020(stack(upload.counts), count):
                raise InputError.at("counts", doubt)
            checked = _checked_table(upload, given | proposed, limits, trial)
        except InputError as error:
            findings.warn(f"{_NO_MECHANISM}, since the preset does not fit it: {error.problems[0].message}")
        else:
            findings.warn(*trial.warnings)
            return checked
    try:
        return _checked_table(upload, given, limits, findings)
    except InputError as error:
        shown = guessed | {"reading": {key: guessed["reading"][key] for key in ("layout", "columns")}}
        remedy = f"this was guessed. If it is wrong, correct it and give it as the spec: {json.dumps(shown)}"
        raise type(error)(*error.problems[: MAX_PROBLEMS - 1], Problem("draft", remedy)) from None


def _about_the_mechanism(found: Recognised | None, year: int | None) -> str:
    if year is not None:
        return (
            f"The published counts of {year} have no such noise, so no preset is proposed. They can stand "
            "for the truth in a simulation or a study. For a demonstration release, add its `mechanism`."
        )
    if found and (reason := found.not_made_by(found.preset)):
        return f"{_NO_MECHANISM}: {reason}"
    if found and found.read:
        return (
            f"If these counts are from the 2020 census, give the year to get the preset {found.preset}. "
            "The tables of 2010 have the same columns, and no such noise."
        )
    return f"{_NO_MECHANISM}, since a file cannot tell how its noise was made. Add it."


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


def _draft(table: Table, guesses: list[str]) -> dict[str, Any]:
    draft = table.spec.model_dump(mode="json", exclude_defaults=True, exclude={"counts", "geographies"})
    if guesses:
        draft["reading"] = draft.get("reading", {}) | {
            "guesses": list(dict.fromkeys([*(table.spec.reading.guesses or ()), *guesses]))
        }
    attributes = [
        {"name": axis.name, "categories": list(axis.categories)} for axis in table.schema.attributes
    ]
    return {"levels": list(table.tree.levels[1:])} | draft | {"attributes": attributes}
