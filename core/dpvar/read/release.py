"""From a spec and its rows or files to a schema, a tree and counts, and so to a release."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from dpvar.arrays import one_hot
from dpvar.assembly import assemble
from dpvar.census.geography import PLANNING_REGION
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.limits import DEFAULT_LIMITS, Limits
from dpvar.read.census import geoid, ppmf
from dpvar.read.census.kinds import CODE_WIDTHS
from dpvar.read.census.reader import named_preset
from dpvar.read.formats.source import Source
from dpvar.read.places import Leaves, read_leaves
from dpvar.read.tables import Column, Findings, Sheet, SheetPlaces, listing, matches
from dpvar.read.tables.categories import check_cells, read_cells
from dpvar.read.tables.entries import SheetEntries, leaf_histograms
from dpvar.read.tables.geographies import check_spelling, locate, restore_zeros
from dpvar.read.tables.places import check_blank_codes, check_codes
from dpvar.read.tables.rules import check_totals, check_values, count_rules
from dpvar.read.tables.sheet import Origin, stack
from dpvar.read.tables.sums import with_sums
from dpvar.read.upload import INLINE, Sheets, read_entries, read_upload
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.release import ROOT, ReleaseSpec, TableSpec

_CHECK_GUESS = "Once you have checked this guess, remove it from `reading.guesses`."
_AFTER_2020 = (
    "is a planning region. These replaced Connecticut's counties in 2022, after the noise was added. Send "
    "towns or blocks with their codes of 2020, and ask for the regions as `areas`."
)


@dataclass(frozen=True, eq=False)
class UploadedTable:
    """An upload, understood. `leaves` and `geographies` have a row for each leaf of `tree`."""

    spec: TableSpec
    """With the levels and attributes that a Census file supplied."""
    layout: str | None
    """None if there are no counts."""
    schema: Schema
    tree: Tree
    leaves: Histograms
    geographies: pa.Table
    variables: dict[str, sparse.csc_array]


def tabulate(
    upload: Sheets, spec: TableSpec, limits: Limits, findings: Findings, *, truth: bool = False
) -> UploadedTable:
    """Raises the first problems of all the files. Without a mechanism in `spec`, any number is a count."""
    mechanism = spec.mechanism if isinstance(spec, ReleaseSpec) else None
    preset = named_preset(spec)
    is_2020, rules = preset is not None, count_rules(mechanism, truth)
    findings.warn(*(f"{guess} {_CHECK_GUESS}" for guess in spec.reading.guesses or ()))
    # Any table of people can stand for the truth.
    entries = read_entries(upload, spec, None if truth else preset, rules, findings)
    if entries is not None and entries.is_census:
        spec = _as_found(spec, entries, findings)
    listed = read_leaves(stack(upload.geographies), spec, findings) if upload.geographies else None
    counted, leaves = _checked_places(entries, listed, spec, is_2020, findings)
    if is_2020 and not truth and leaves.levels[:2] == LEVELS[:2]:
        leaves.flag(findings, 1, matches(leaves.ids(2), PLANNING_REGION), _AFTER_2020)
    details = {key: column.take(leaves.firsts) for key, column in (listed.details if listed else {}).items()}
    variables = {}
    if entries is None or counted is None:
        findings.check()
        schema = _declared_schema(spec, is_2020)
        histograms = Histograms(np.zeros(len(leaves) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))
    else:
        as_read, entries = entries.places, replace(entries, places=counted)
        check_values(entries, rules, findings)
        check_totals(entries, findings, is_listed=listed is not None)
        schema, cells = read_cells(entries, limits, findings, supplied=is_2020)
        leaf = np.arange(len(leaves)) if leaves is counted else locate(counted, leaves, findings)
        add_up, shape = entries.add_up or spec.duplicates == "add", (len(leaves), schema.size)
        histograms = leaf_histograms(entries, leaf, cells, shape, add_up, rules.presence_matters, findings)
        if spec.sums:
            histograms = with_sums(histograms, entries, leaf, cells, schema.size, spec, findings)
        if not len(counted):
            findings.warn("There are no rows of counts, so every cell is absent.")
        if entries.variables:
            in_leaves = one_hot(leaf, len(leaves)).T @ one_hot(as_read.of_row[counted.firsts], len(as_read))
            variables = {name: sparse.csc_array(in_leaves @ own) for name, own in entries.variables.items()}
        if len(counted) == len(leaves):
            place_of_leaf = as_read.of_row[counted.firsts[np.argsort(leaf)]]
            details = {key: column.take(place_of_leaf) for key, column in entries.details.items()} | details
    schema, codes = replace(schema, sums=tuple(own.name for own in spec.sums)), leaves.table()
    check_cells([schema.size], limits)
    from_geoids = leaves.from_geoids or (counted is not None and counted.from_geoids)
    layout = None if entries is None else entries.layout
    tree = Tree.from_leaves(codes)
    tree.depth(spec.top_level or ROOT, "top_level")
    return UploadedTable(
        spec, layout, schema, tree, histograms, _described(codes, details, from_geoids), variables
    )


def _as_found(spec: TableSpec, entries: SheetEntries, findings: Findings) -> TableSpec:
    """The spec, with what a Census file supplies."""
    found: dict[str, object] = {"levels": list(entries.places.levels), "attributes": list(entries.attributes)}
    if entries.universe and isinstance(spec, ReleaseSpec) and (preset := spec.mechanism.preset):
        narrowed = preset.model_copy(update={"universe": entries.universe})
        is_named = preset is spec.mechanism
        found["mechanism"] = narrowed if is_named else spec.mechanism.model_copy(update={"expands": narrowed})
    if entries.universe:
        whom = "; ".join(f"{name} is {listing(labels)}" for name, labels in entries.universe.items())
        findings.warn(f"The file does not count everyone. Every total is of those whose {whom}.")
    return spec.model_copy(update=found)


def _checked_places(
    entries: SheetEntries | None,
    listed: Leaves | None,
    spec: TableSpec,
    census_preset: bool,
    findings: Findings,
) -> tuple[SheetPlaces | None, SheetPlaces]:
    """The places that have counts, and the leaves."""
    tables = [part.places for part in (entries, listed) if part is not None]
    if not spec.levels and listed is None:
        root = Sheet("geographies", INLINE, (), (), Origin.of("geographies", range(1, 2)))
        return (tables[0] if tables else None), SheetPlaces.of_columns(root, (), ())
    if listed is None and not (tables and len(tables[0])):
        message = "there are no counts to infer the leaves from. List every leaf in `geographies`."
        raise InputError.at("geographies", message)
    for places in tables:
        check_codes(places, findings)
    # No spreadsheet has touched rows in the spec, so the Bureau's widths are not forced on them.
    from_files = all(places.sheet.format != INLINE for places in tables)
    widths = {level: width for level, width in CODE_WIDTHS.items() if census_preset or level in LEVELS}
    restored = restore_zeros(tables, widths, census_preset and from_files, findings)
    if listed is not None and len(restored[-1]) < len(tables[-1]):
        # The list tells "1" from "01", so neither has lost anything.
        restored = tables
    leaves = restored[-1]
    check_blank_codes(leaves, findings)
    if listed is None:
        check_spelling(leaves, findings)
        if entries is not None and not (entries.is_census and entries.values is not None):
            findings.warn(
                f"The {len(leaves):,} geographies of the level {spec.levels[-1]} were inferred from the "
                "counts. An empty one gets noise too, and changes the answer: list all in `geographies`."
            )
    elif not listed.repeats_allowed:
        ids = Column.of(leaves.ids(len(leaves.levels))).take(leaves.of_row)
        findings.add_repeats(leaves.sheet, None, ids, "List each leaf once.")
    return (restored[0] if entries is not None else None), leaves


def _declared_schema(spec: TableSpec, census_preset: bool) -> Schema:
    attributes = []
    for i, axis in enumerate(spec.attributes):
        categories = axis.categories or (ppmf.CATEGORIES.get(axis.name) if census_preset else None)
        if categories is None:
            message = f"there are no counts to infer the categories of {axis.name} from. List them."
            raise InputError.at(f"attributes[{i}].categories", message)
        attributes.append(Attribute(axis.name, tuple(categories)))
    return Schema(tuple(attributes))


def _described(codes: pa.Table, details: dict[str, Column], from_geoids: bool) -> pa.Table:
    """The leaves' other columns, with a `geoid` where the files had one in any form."""
    columns = {key: column.text() for key, column in details.items()}
    if from_geoids and codes.num_columns:
        columns["geoid"] = geoid.joined(codes)
    elif "geoid" in columns and tuple(codes.column_names) == LEVELS[: codes.num_columns or 1]:
        whole, given = geoid.joined(codes), columns["geoid"]
        columns["geoid"] = pc.if_else(pc.equal(pc.utf8_ltrim(whole, "0"), given), whole, given)
    return pa.table(dict(sorted(columns.items())))


def read_release(
    spec: ReleaseSpec,
    counts: Sequence[Source] = (),
    geographies: Source | None = None,
    *,
    limits: Limits = DEFAULT_LIMITS,
    truth: bool = False,
) -> Release:
    """Read and check a release, or raise an `InputError` with the first problems.

    With no counts at all, the release is an accuracy preview. With `truth`, the counts are a mechanism's
    input and not its output, so none were withheld.
    """
    findings = Findings()
    table = tabulate(read_upload(spec, counts, geographies, limits), spec, limits, findings, truth=truth)
    return assemble_table(table, findings, truth=truth)


def assemble_table(table: UploadedTable, findings: Findings, *, truth: bool = False) -> Release:
    assert isinstance(table.spec, ReleaseSpec)
    parts = (table.schema, table.tree, table.leaves, table.geographies)
    spec = table.spec.model_copy(update={"test_data": True}) if truth else table.spec
    return assemble(
        spec, *parts, findings.warnings, has_counts=table.layout is not None, variables=table.variables
    )
