"""The rows or files of an upload, and the reader that suits them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from dpvar.census.products import ACS
from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.read.census import ppmf, segments
from dpvar.read.census.geography import without_labels
from dpvar.read.census.reader import HEADER_HINTS, recognise
from dpvar.read.formats.header import Expected
from dpvar.read.formats.read import read_sheets
from dpvar.read.formats.records import from_records
from dpvar.read.formats.source import Source, check_size
from dpvar.read.places import geoid_column, read_places
from dpvar.read.tables import Findings, Sheet
from dpvar.read.tables.categories import check_cells
from dpvar.read.tables.entries import SheetEntries
from dpvar.read.tables.findings import check_limit
from dpvar.read.tables.layouts import read_layout
from dpvar.read.tables.rules import CountRules
from dpvar.spec.release import TableSpec

INLINE = "inline rows"


@dataclass(frozen=True, eq=False)
class Sheets:
    """The sheets of an upload. `counts` is empty for an accuracy preview."""

    counts: list[Sheet]
    geographies: list[Sheet]


def read_upload(
    spec: TableSpec, counts: Sequence[Source], geographies: Source | None, limits: Limits
) -> Sheets:
    check_limit(limits, "max_levels", len(spec.levels), "levels", "levels", "Use fewer")
    check_cells((len(axis.categories or [""]) for axis in spec.attributes), limits)
    listed = [geographies] if geographies else []
    check_size([*counts, *listed], limits)
    axes = [*spec.levels, *(axis.name for axis in spec.attributes), "count", *(own.name for own in spec.sums)]
    names = [spec.reading.columns.get(name, name) for name in axes]
    hints = [*names, *spec.reading.columns.values(), *HEADER_HINTS]
    expected = Expected(hints, encoding=spec.reading.encoding, decimal=spec.reading.decimal, unheaded="PLST")
    is_own = spec.reading.layout != "auto" or "count" in spec.reading.columns
    of_counts = replace(
        expected,
        worksheet=spec.reading.sheet,
        header=spec.reading.header,
        needs=expected.needs if is_own else ppmf.needed_columns,
    )

    def sheets(part: str, files: Sequence[Source], expected: Expected) -> list[Sheet]:
        if (rows := getattr(spec, part)) is not None:
            if files:
                raise InputError.at(part, "these are given both in the spec and as a file. Remove one.")
            return [from_records(part, rows, Expected(names, decimal=spec.reading.decimal), limits, INLINE)]
        found = read_sheets(files, expected, limits) if files else []
        rows = sum(sheet.rows for sheet in found)
        check_limit(limits, "max_rows", rows, part, "rows", "Add them up into counts")
        return [segments.name_legacy(s) if segments.is_legacy(s) else without_labels(s) for s in found]

    return Sheets(sheets("counts", counts, of_counts), sheets("geographies", listed, expected))


def read_entries(
    upload: Sheets, spec: TableSpec, preset: str | None, rules: CountRules, findings: Findings
) -> SheetEntries | None:
    """`preset` is the 2020 preset that must have made the counts, if there is one."""
    findings.warn(*(warning for sheet in (*upload.counts, *upload.geographies) for warning in sheet.warnings))
    if not upload.counts:
        return None
    found = recognise(upload.counts, upload.geographies, spec, findings, with_others=preset is not None)
    if preset:
        found.check_made_by(preset)
    if found.identity and found.identity.product is ACS and (found.read or geoid_column(found.sheet, spec)):
        findings.warn(f"These are estimates from {ACS.name}. {ACS.about}")
    if found.read:
        return found.read(spec, findings)
    is_listed = upload.geographies or (not spec.levels and spec.attributes)
    if not any(sheet.rows or sheet.format == INLINE for sheet in upload.counts) and not is_listed:
        raise InputError.at(upload.counts[0].name, "the file has a header but no rows. Export it again.")
    return read_layout(found.sheet, spec, partial(read_places, found.sheet, spec, findings), rules, findings)
