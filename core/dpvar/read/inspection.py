"""What is in a user's files, and a draft of the spec that reads them."""

import copy
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from dpvar.doubts import Doubt, RaisedDoubt
from dpvar.errors import InputError, Problem
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.mechanisms import build_mechanism
from dpvar.queries.groups import available_groups
from dpvar.read.census.reader import Recognised, named_preset, recognise
from dpvar.read.draft import draft_fields, missing_header
from dpvar.read.evidence import evidence_for, how_to_vouch, signs_in_counts, signs_in_words
from dpvar.read.formats.source import Source
from dpvar.read.overlap import mixes_counties
from dpvar.read.release import UploadedTable, assemble_table, tabulate
from dpvar.read.tables import Findings, listing
from dpvar.read.upload import Sheets, read_upload
from dpvar.release.doubts import release_doubts
from dpvar.release.model import Release
from dpvar.spec.base import MAX_PROBLEMS, parse
from dpvar.spec.release import ReleaseSpec, TableSpec
from dpvar.spec.selection import GroupName

_NO_MECHANISM = "The draft has no `mechanism`"
_MOST_NAMES = 10_000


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
    doubts: list[RaisedDoubt] = []
    """The warnings, each with a code. `no_mechanism` and `not_2020` say why the draft has no preset."""


def inspect_files(
    counts: Sequence[Source],
    geographies: Source | None = None,
    *,
    spec: Mapping[str, Any] | None = None,
    year: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Inspection:
    """Read the files as an upload would, guessing whatever the partial `spec` leaves out.

    `year` confirms which census a Census file is from: 2020 puts the preset in the draft, on evidence.
    Once the draft has a mechanism, the counts are checked against it too.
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
    is_open = "mechanism" not in given
    if found and is_open and year == 2020:
        found.check_made_by(found.preset)
    guessed = {}
    if found and not found.read and not is_complete:
        for_census = year == 2020 if is_open else named_preset(partial) is not None
        guessed = draft_fields(found.sheet, partial, for_census, limits, findings)
    try:
        checked = is_open and year == 2020 and _with_preset(upload, given | guessed, limits, findings)
        table, release = checked or _checked_table(upload, given | guessed, limits, findings)
    except InputError as error:
        if not guessed:
            raise
        shown = guessed | {"reading": {key: guessed["reading"][key] for key in ("layout", "columns")}}
        remedy = f"this was guessed. If it is wrong, correct it and give it as the spec: {json.dumps(shown)}"
        raise type(error)(*error.problems[: MAX_PROBLEMS - 1], Problem("draft", remedy)) from None
    if found and guessed and "levels" not in given and not upload.geographies:
        _check_one_level(found.sheet.name, table)
    if is_open and year != 2020:
        findings.doubt("no_mechanism", _about_the_mechanism(found, year))
    if release is not None:
        for doubt in (*release_doubts(release), *build_mechanism(release).doubts):
            if doubt.marks_any(min(release.tree.leaf_depth, 1)):
                findings.doubt(doubt.code, doubt.text)
    return Inspection(
        files=[
            InspectedFile(name=sheet.name, format=sheet.format, rows=sheet.rows, columns=list(sheet.names))
            for sheet in (*upload.counts, *upload.geographies)
        ],
        layout=table.layout or "no counts",
        evidence=findings.evidence,
        total=float(table.leaves.values[table.leaves.cells < table.schema.count_cells].sum()),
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
        doubts=[Doubt(findings.codes.get(text, "reading"), text).raised() for text in findings.warnings],
    )


def _checked_table(
    upload: Sheets, given: dict[str, Any], limits: Limits, findings: Findings
) -> tuple[UploadedTable, Release | None]:
    spec = parse(ReleaseSpec if "mechanism" in given else TableSpec, given)
    table = tabulate(upload, spec, limits, findings)
    if not isinstance(table.spec, ReleaseSpec):
        return table, None
    return table, assemble_table(table, findings)


def _check_one_level(file: str, table: UploadedTable) -> None:
    levels = list(table.tree.levels[1:])
    names = [name.rpartition("/")[2] for name in table.tree.ids[-1][:_MOST_NAMES].to_pylist()]
    if mixes_counties(names):
        message = f"{listing(names)} are counties and other places, so people may be counted twice."
        remedy = (
            f"Keep the rows of one level; or if none overlap, give the spec {json.dumps({'levels': levels})}."
        )
        raise InputError.at(file, f"{message} {remedy}")


def _whole(release: Release | None, depth: int) -> bool | None:
    if release is None or release.census is None:
        return None
    if release.whole(depth).all():
        return True
    return False if (release.census.lacking[release.tree.levels[depth]] > 0).any() else None


def _with_preset(
    upload: Sheets, given: dict[str, Any], limits: Limits, findings: Findings
) -> tuple[UploadedTable, Release] | None:
    """The table under its 2020 preset, if there is evidence for that. If not, a warning says why."""
    spec, trial = parse(TableSpec, given), copy.deepcopy(findings)
    found = recognise(upload.counts, upload.geographies, spec, Findings())
    counted = [*(found.identity.variables if found.identity else ()), *spec.reading.columns.values()]
    signs, remedy = list(signs_in_words(found.sheet, counted)), how_to_vouch(found.preset)
    try:
        proposed = parse(ReleaseSpec, given | {"mechanism": {"type": "preset", "name": found.preset}})
        table = tabulate(upload, proposed, limits, trial)
        signs += signs_in_counts(found.sheet, table)
        release = assemble_table(table, trial)
        if not signs and (evidence := evidence_for(found, table)):
            vars(findings).update(vars(trial))
            findings.explain(evidence)
            return table, release
    except InputError as error:
        if found.is_published and not signs:
            raise
        remedy = f"The preset does not fit it: {error.problems[0].message}"
        if re.fullmatch(r"attributes\[\d+\]\.name", error.problems[0].place):
            remedy = (
                f"The preset has no table by {listing([axis.name for axis in spec.attributes])}. If this is "
                "your own table, leave out the year, and add the `mechanism` that made its noise. If it is "
                "the census's, send it as the Bureau published it."
            )
    reason = "nothing shows that this is the 2020 census."
    if signs:
        reason = f"this does not look like the 2020 census: {signs[0]}"
    findings.doubt("not_2020" if signs else "no_mechanism", f"{_NO_MECHANISM}, since {reason} {remedy}")
    return None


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


def _attribute_totals(table: UploadedTable) -> list[InspectedAttribute]:
    schema, leaves = table.schema, table.leaves
    by_cell = np.bincount(leaves.cells, leaves.values, schema.size)[: schema.count_cells].reshape(
        schema.shape
    )
    attributes = []
    for i, axis in enumerate(table.schema.attributes):
        totals = np.moveaxis(by_cell, i, 0).reshape(len(axis.categories), -1).sum(axis=1)
        by_category = dict(zip(axis.categories, totals, strict=True))
        attributes.append(InspectedAttribute(name=axis.name, totals=by_category))
    return attributes


def _draft(table: UploadedTable, guesses: list[str]) -> dict[str, Any]:
    draft = table.spec.model_dump(mode="json", exclude_defaults=True, exclude={"counts", "geographies"})
    if guesses:
        earlier = table.spec.reading.guesses or []
        draft.setdefault("reading", {})["guesses"] = list(dict.fromkeys(earlier + guesses))
    attributes = [{"name": own.name, "categories": list(own.categories)} for own in table.schema.attributes]
    return {"levels": list(table.tree.levels[1:])} | draft | {"attributes": attributes}
