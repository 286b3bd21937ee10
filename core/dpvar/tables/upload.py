"""From the rows or files of an upload to a schema, a tree and counts, with every problem on the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.mechanisms.census_labels import LEVELS
from dpvar.release.histograms import Histograms
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.release import TableSpec
from dpvar.tables.categories import check_cells, read_cells
from dpvar.tables.census import geoid, ppmf, segments
from dpvar.tables.census.geography import without_labels
from dpvar.tables.census.pl94 import read_pl94, table_lines
from dpvar.tables.census.variables import read_variables, variables
from dpvar.tables.column import Column
from dpvar.tables.entries import Entries
from dpvar.tables.findings import Findings, check_limit
from dpvar.tables.formats.header import Expected
from dpvar.tables.formats.read import read_sheets
from dpvar.tables.formats.records import from_records
from dpvar.tables.formats.source import Source, check_size
from dpvar.tables.geographies import Leaves, check_listed_once, check_spelling, locate, read_leaves
from dpvar.tables.histograms import check_values, leaf_histograms
from dpvar.tables.layouts import CountRules, read_layout
from dpvar.tables.places import Places, check_blank_codes, check_codes, column_for
from dpvar.tables.sheet import Origin, Sheet, stack
from dpvar.tables.zeros import restore_zeros

INLINE = "inline rows"

_CENSUS_COLUMNS = (*geoid.GEOID_COLUMNS, *ppmf.COLUMNS, "SUMLEV", "P0010001", "P001001", "P1_001N", "P2_001N")


@dataclass(frozen=True, eq=False)
class Upload:
    """The sheets of an upload. `counts` is empty for an accuracy preview."""

    counts: list[Sheet]
    geographies: list[Sheet]


@dataclass(frozen=True, eq=False)
class Table:
    """An upload, understood. `leaves` and `geographies` have a row for each leaf of `tree`."""

    schema: Schema
    tree: Tree
    leaves: Histograms
    geographies: pa.Table
    entries: Entries | None


def read_upload(
    spec: TableSpec, counts: Sequence[Source], geographies: Source | None, limits: Limits
) -> Upload:
    check_limit(limits, "max_levels", len(spec.levels), "levels", "levels", "Use fewer")
    check_cells((len(axis.categories or [""]) for axis in spec.attributes), limits)
    listed = [geographies] if geographies else []
    check_size([*counts, *listed], limits)
    axes = [*spec.levels, *(axis.name for axis in spec.attributes), "count"]
    names = [spec.reading.columns.get(name, name) for name in axes]
    hints = [*names, *spec.reading.columns.values(), *_CENSUS_COLUMNS]
    expected = Expected(hints, encoding=spec.reading.encoding)
    is_own = spec.reading.layout != "auto"
    of_counts = replace(
        expected, worksheet=spec.reading.sheet, needs=expected.needs if is_own else ppmf.needed_columns
    )

    def sheets(part: str, files: Sequence[Source], expected: Expected) -> list[Sheet]:
        if (rows := getattr(spec, part)) is not None:
            if files:
                raise InputError.at(
                    part, "these are given both in the spec and as a file. Remove one of the two."
                )
            return [from_records(part, rows, Expected(names), limits, INLINE)]
        found = [sheet for file in files for sheet in read_sheets(file, expected, limits)]
        rows = sum(sheet.rows for sheet in found)
        check_limit(limits, "max_rows", rows, part, "rows", "Add them up into counts")
        return [segments.name_legacy(s) if segments.is_legacy(s) else without_labels(s) for s in found]

    return Upload(sheets("counts", counts, of_counts), sheets("geographies", listed, expected))


def read_census(upload: Upload, spec: TableSpec, findings: Findings) -> Entries | None:
    """The counts of one of the Census Bureau's own files, or None if this is another kind."""
    sheets = upload.counts
    if spec.reading.layout != "auto" or any(column_for(sheet, spec, "count") for sheet in sheets):
        return None
    if any(ppmf.is_ppmf(sheet.names) for sheet in sheets):
        return ppmf.read_ppmf(stack(sheets), spec, findings)
    if any(sheet.format.startswith("legacy") for sheet in sheets):
        if not any(sheet.find("SUMLEV") for sheet in sheets):
            sheets = [*sheets, *(sheet for sheet in upload.geographies if sheet.format.startswith("legacy"))]
        return read_pl94(segments.side_by_side(sheets, findings), spec, findings)
    if any(table_lines(sheet.names) for sheet in sheets):
        return read_pl94(segments.side_by_side(sheets, findings), spec, findings)
    if any(variables(sheet.names) for sheet in sheets):
        return read_variables(stack(sheets), spec, findings)
    return None


def read_entries(upload: Upload, spec: TableSpec, rules: CountRules, findings: Findings) -> Entries | None:
    findings.warn(*(warning for sheet in (*upload.counts, *upload.geographies) for warning in sheet.warnings))
    if not upload.counts:
        return None
    is_listed = upload.geographies or (not spec.levels and spec.attributes)
    if not any(sheet.rows or sheet.format == INLINE for sheet in upload.counts) and not is_listed:
        raise InputError.at(upload.counts[0].name, "the file has a header but no rows. Export it again.")
    entries = read_census(upload, spec, findings)
    return read_layout(stack(upload.counts), spec, rules, findings) if entries is None else entries


def tabulate(
    upload: Upload,
    entries: Entries | None,
    spec: TableSpec,
    rules: CountRules,
    limits: Limits,
    findings: Findings,
    *,
    census_preset: bool,
) -> Table:
    """`spec` has the levels of `entries`. `census_preset` supplies the categories and the codes' widths."""
    listed = read_leaves(stack(upload.geographies), spec, findings) if upload.geographies else None
    details = _details_by_row(entries)
    counted, leaves = _checked_places(entries, listed, spec, census_preset, findings)
    if entries is None or counted is None:
        findings.check()
        schema = _declared_schema(spec, census_preset)
        histograms = Histograms(np.zeros(len(leaves) + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))
        leaf_of_place = np.zeros(0, np.int64)
    else:
        entries = replace(entries, places=counted)
        check_values(entries, rules, findings)
        schema, cells = read_cells(entries, limits, findings, supplied=census_preset)
        leaf_of_place = np.arange(len(leaves)) if leaves is counted else locate(counted, leaves, findings)
        add_up, shape = entries.add_up or spec.duplicates == "add", (len(leaves), schema.size)
        histograms = leaf_histograms(
            entries, leaf_of_place, cells, shape, add_up, rules.presence_matters, findings
        )
        if not len(entries.places):
            findings.warn("There are no rows of counts, so every cell is absent.")

    codes = leaves.table()
    columns = {
        key: column.take(leaves.firsts).text() for key, column in (listed.details if listed else {}).items()
    }
    if counted is not None and len(counted) == len(leaves):
        rows = counted.firsts[np.argsort(leaf_of_place)]
        columns = {key: column.take(rows).text() for key, column in details.items()} | columns
    if leaves.levels and (leaves.from_geoids or (counted is not None and counted.from_geoids)):
        columns = {"geoid": geoid.joined(codes), **{k: v for k, v in columns.items() if k != "geoid"}}
    elif "geoid" in columns and leaves.levels:
        columns["geoid"] = _with_zeros(columns["geoid"], codes)
    return Table(schema, Tree.from_leaves(codes), histograms, pa.table(columns), entries)


def _details_by_row(entries: Entries | None) -> dict[str, Column]:
    """By row and no longer by place, since restoring zeros renumbers the places."""
    if entries is None:
        return {}
    return {key: column.take(entries.places.of_row) for key, column in entries.details.items()}


def _checked_places(
    entries: Entries | None, listed: Leaves | None, spec: TableSpec, census_preset: bool, findings: Findings
) -> tuple[Places | None, Places]:
    """The places that have counts, and the leaves."""
    tables = [part.places for part in (entries, listed) if part is not None]
    if not spec.levels and listed is None:
        root = Sheet("geographies", INLINE, (), (), Origin.of("geographies", range(1, 2)))
        return (tables[0] if tables else None), Places.of_columns(root, (), ())
    if listed is None and not (tables and len(tables[0])):
        message = "there are no counts to infer the leaves from. List every leaf in `geographies`."
        raise InputError.at("geographies", message)
    for places in tables:
        check_codes(places, findings)
    # Codes that were sent as JSON text in the spec are meant as they are written.
    from_files = all(places.sheet.format != INLINE for places in tables)
    restored = restore_zeros(tables, census_preset and from_files, findings)
    if listed is not None and len(restored[-1]) < len(tables[-1]):
        # The list tells "1" from "01", so neither has lost anything.
        restored = tables
    leaves = restored[-1]
    check_blank_codes(leaves, findings)
    if listed is None:
        check_spelling(leaves, findings)
        if entries is not None and not entries.lists_leaves:
            findings.warn(
                f"The {len(leaves):,} geographies of the level {spec.levels[-1]} were inferred from the "
                "counts. An empty one gets noise too, and changes the answer: list all in `geographies`."
            )
    elif not listed.repeats_allowed:
        check_listed_once(leaves, findings)
    return (restored[0] if entries is not None else None), leaves


def _declared_schema(spec: TableSpec, census_preset: bool) -> Schema:
    attributes = []
    for i, axis in enumerate(spec.attributes):
        categories = axis.categories or (ppmf.CATEGORIES.get(axis.name) if census_preset else None)
        if categories is None:
            message = (
                f"there are no counts to infer the categories of {axis.name} from. List them, or send counts."
            )
            raise InputError.at(f"attributes[{i}].categories", message)
        attributes.append(Attribute(axis.name, tuple(categories)))
    return Schema(tuple(attributes))


def _with_zeros(geoids: pa.StringArray, codes: pa.Table) -> pa.StringArray:
    """A `geoid` column, with its leading zeros back where it is the leaf's codes run together."""
    if tuple(codes.column_names) != LEVELS[: codes.num_columns]:
        return geoids
    whole = geoid.joined(codes)
    return pc.if_else(pc.equal(pc.utf8_ltrim(whole, "0"), geoids), whole, geoids)
