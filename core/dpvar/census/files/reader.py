"""Whether some sheets are one of the Census Bureau's tables, and what reads them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from dpvar.census.files import geoid, long, ppmf, segments
from dpvar.census.files.columns import PERSON_TABLES, Variable, variables
from dpvar.census.files.identity import Identity, identify
from dpvar.census.files.lines import table_lines
from dpvar.census.files.pl94 import read_pl94
from dpvar.census.files.variables import read_variables
from dpvar.census.products import DHC, PERSONS_PRESET
from dpvar.errors import InputError
from dpvar.spec.release import TableSpec
from dpvar.tables.entries import Entries
from dpvar.tables.findings import Findings
from dpvar.tables.places import column_for
from dpvar.tables.sheet import Sheet, listing, stack

HEADER_HINTS = (
    *geoid.GEOID_COLUMNS,
    *ppmf.COLUMNS,
    "SUMLEV",
    "P0010001",
    "P001001",
    "P1_001N",
    "P2_001N",
    "Label (Grouping)",
)

# The reader for the tables that each preset made. Any other table is read by `read_variables`.
_READERS = {PERSONS_PRESET: read_pl94}


@dataclass(frozen=True, eq=False)
class Recognised:
    sheet: Sheet
    identity: Identity | None
    """None for microdata, and for a table that shows no sign of the Bureau."""
    read: Callable[[TableSpec, Findings], Entries] | None
    """None if the spec must say how to read it."""

    def not_made_by(self, preset: str) -> str | None:
        """What the sheet is, if that shows that a preset did not make it."""
        if self.identity and (self.identity.is_earlier or not self.identity.is_made_by(preset)):
            return self.identity.refusal(preset)
        return None

    def check_made_by(self, preset: str) -> None:
        if reason := self.not_made_by(preset):
            raise InputError.at(self.sheet.name, reason)


def recognise(
    counts: Sequence[Sheet], geographies: Sequence[Sheet], spec: TableSpec, findings: Findings
) -> Recognised:
    product = spec.reading.product
    if spec.reading.layout != "auto" or any(column_for(sheet, spec, "count") for sheet in counts):
        return _own_table(stack(counts), spec, findings)
    if any(ppmf.is_ppmf(sheet.names) for sheet in counts):
        sheet = stack(counts)
        return Recognised(sheet, None, partial(ppmf.read_ppmf, sheet))
    sheets = [long.transposed(sheet, findings) if long.is_view(sheet) else sheet for sheet in counts]
    if all(map(long.is_long, sheets)):
        sheets = [long.widened(stack(sheets), findings)]
    sheets = [long.with_summary_line(sheet, findings) for sheet in sheets]
    if any(sheet.format.startswith("legacy") for sheet in sheets) and not any(
        sheet.find("SUMLEV") for sheet in sheets
    ):
        sheets += [sheet for sheet in geographies if sheet.format.startswith("legacy")]
    has_variables = any(_variables(sheet, spec) for sheet in sheets)
    sheet = (
        segments.side_by_side(sheets, next(reversed(spec.levels), None), findings)
        if has_variables
        else stack(sheets)
    )
    found = _variables(sheet, spec)
    identity = identify(sheet, found, product if found else None, findings)
    if identity is None or not found:
        return Recognised(sheet, None if product else identity, None)
    for preset, read in _READERS.items():
        if identity.is_made_by(preset) and table_lines(sheet):
            if unread := [
                name for name, variable in found.items() if variable.table not in (*identity.tables, "H1")
            ]:
                findings.warn(
                    f"{sheet.name}: these are of other tables, and were not read: {listing(unread)}."
                )
            return Recognised(sheet, identity, partial(read, sheet, identity))
    return Recognised(sheet, identity, partial(read_variables, sheet, identity))


def _variables(sheet: Sheet, spec: TableSpec) -> dict[str, Variable]:
    """The sheet's variables, unless others named them and the spec reads them as its own categories."""
    found = variables(sheet.names)
    declared = {
        sheet.find(category) for axis in spec.attributes for category in (axis.categories or ())[:1000]
    }
    return {} if any(variable.is_renamed and name in declared for name, variable in found.items()) else found


def _own_table(sheet: Sheet, spec: TableSpec, findings: Findings) -> Recognised:
    """A table that the spec says how to read. It may still show itself to be a survey's, or of housing."""
    count = column_for(sheet, spec, "count")
    found = long.long_variables(sheet) or variables([count] if count else [])
    # The spec says what the lines of the redistricting file mean, so only other tables tell against it.
    found = {
        name: v for name, v in found.items() if v.table not in (*PERSON_TABLES, "P5") or v.product is DHC
    }
    identity = identify(sheet, found, None, Findings())
    is_doubtful = identity is not None and not found and (spec.reading.product or identity.is_earlier)
    return Recognised(sheet, None if is_doubtful else identity, None)
