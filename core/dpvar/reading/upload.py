"""The rows or files of an upload, and the reader that suits them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dpvar.census.files import geoid, long, ppmf, segments
from dpvar.census.files.geography import without_labels
from dpvar.census.files.lines import table_lines
from dpvar.census.files.pl94 import read_pl94
from dpvar.census.files.variables import read_variables, variables
from dpvar.errors import InputError
from dpvar.limits import Limits
from dpvar.reading.places import read_places
from dpvar.spec.release import TableSpec
from dpvar.tables.categories import check_cells
from dpvar.tables.entries import Entries
from dpvar.tables.findings import Findings, check_limit
from dpvar.tables.formats.header import Expected
from dpvar.tables.formats.read import read_sheets
from dpvar.tables.formats.records import from_records
from dpvar.tables.formats.source import Source, check_size
from dpvar.tables.layouts import read_layout
from dpvar.tables.places import column_for
from dpvar.tables.rules import CountRules
from dpvar.tables.sheet import Sheet, stack

INLINE = "inline rows"

_CENSUS_COLUMNS = (*geoid.GEOID_COLUMNS, *ppmf.COLUMNS, "SUMLEV", "P0010001", "P001001", "P1_001N", "P2_001N")


@dataclass(frozen=True, eq=False)
class Upload:
    """The sheets of an upload. `counts` is empty for an accuracy preview."""

    counts: list[Sheet]
    geographies: list[Sheet]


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
                raise InputError.at(
                    part, "these are given both in the spec and as a file. Remove one of the two."
                )
            return [from_records(part, rows, Expected(names, decimal=spec.reading.decimal), limits, INLINE)]
        found = [sheet for file in files for sheet in read_sheets(file, expected, limits)]
        rows = sum(sheet.rows for sheet in found)
        check_limit(limits, "max_rows", rows, part, "rows", "Add them up into counts")
        return [segments.name_legacy(s) if segments.is_legacy(s) else without_labels(s) for s in found]

    return Upload(sheets("counts", counts, of_counts), sheets("geographies", listed, expected))


def census_reader(upload: Upload, spec: TableSpec) -> Callable[[Findings], Entries] | None:
    """What reads the counts, if they are one of the Census Bureau's own files."""
    sheets = upload.counts
    if spec.reading.layout != "auto" or any(column_for(sheet, spec, "count") for sheet in sheets):
        return None
    if any(ppmf.is_ppmf(sheet.names) for sheet in sheets):
        return partial(ppmf.read_ppmf, stack(sheets), spec)
    if sheets and all(map(long.is_long, sheets)):
        return lambda findings: read_pl94(long.widened(stack(sheets), findings), spec, findings)
    is_legacy = any(sheet.format.startswith("legacy") for sheet in sheets)
    if is_legacy and not any(sheet.find("SUMLEV") for sheet in sheets):
        sheets = [*sheets, *(sheet for sheet in upload.geographies if sheet.format.startswith("legacy"))]
    if is_legacy or any(table_lines(sheet.names) for sheet in sheets):
        return lambda findings: read_pl94(segments.side_by_side(sheets, findings), spec, findings)
    if any(variables(sheet.names) for sheet in sheets):
        return partial(read_variables, stack(sheets), spec)
    return None


def read_entries(upload: Upload, spec: TableSpec, rules: CountRules, findings: Findings) -> Entries | None:
    findings.warn(*(warning for sheet in (*upload.counts, *upload.geographies) for warning in sheet.warnings))
    if not upload.counts:
        return None
    if read_census := census_reader(upload, spec):
        return read_census(findings)
    is_listed = upload.geographies or (not spec.levels and spec.attributes)
    if not any(sheet.rows or sheet.format == INLINE for sheet in upload.counts) and not is_listed:
        raise InputError.at(upload.counts[0].name, "the file has a header but no rows. Export it again.")
    sheet = stack(upload.counts)
    return read_layout(sheet, spec, partial(read_places, sheet, spec, findings), rules, findings)
