"""Whether some sheets are one of the Census Bureau's tables, and what reads them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from dpvar.census import products
from dpvar.census.products import AGE_PRESET, DHC, DHC_RACE_TABLES, PERSONS_PRESET, PL, PRESETS, TABLES
from dpvar.census.vocabulary import COMBINED, URBAN_RURAL
from dpvar.errors import InputError
from dpvar.keys import loose_key
from dpvar.read.census import geoid, long, ppmf, segments
from dpvar.read.census.columns import PERSON_TABLES, Variable, variables
from dpvar.read.census.counts import read_iterations, read_partition, read_races, read_variables
from dpvar.read.census.crossings import asked_attributes
from dpvar.read.census.details import quarters_lines
from dpvar.read.census.identity import Identity, identify
from dpvar.read.census.iterations import by_iterations
from dpvar.read.census.lines import race_columns
from dpvar.read.census.other_tables import named_lines, with_other_lines
from dpvar.read.tables import Findings, Sheet, column_for, listing
from dpvar.read.tables.entries import SheetEntries
from dpvar.read.tables.sheet import LEGACY_HEADER, LEGACY_SEGMENT, stack
from dpvar.spec.release import CENSUS_LINE, ReleaseSpec, TableSpec

_TOTALS = ("P0010001", "P001001", "P1_001N", "P2_001N")
HEADER_HINTS = (*geoid.GEOID_COLUMNS, *ppmf.COLUMNS, *_TOTALS, "SUMLEV", "Label (Grouping)")


@dataclass(frozen=True, eq=False)
class Recognised:
    sheet: Sheet
    identity: Identity | None
    """None for microdata, and for a table that shows no sign of the Bureau."""
    read: Callable[[TableSpec, Findings], SheetEntries] | None
    """None if the spec must say how to read it."""
    is_published: bool = False
    """Whether its columns have the names that the Bureau gave them, or those of a known republisher."""

    @property
    def preset(self) -> str:
        """The one to propose for 2020."""
        return (self.identity and self.identity.preset) or PERSONS_PRESET

    def not_made_by(self, preset: str) -> str | None:
        """What the sheet is, if that shows that a preset did not make it."""
        if (identity := self.identity) is None:
            return None
        # One line, named as the count, would pass for the total.
        is_part = not self.read and (
            any(variable.line > 1 for variable in identity.variables.values())
            or any(table.confined for table in identity.known.values())
        )
        is_other = identity.is_earlier or identity.preset != preset
        return identity.refusal(preset) if is_other or is_part else None

    def check_made_by(self, preset: str) -> None:
        if reason := self.not_made_by(preset):
            raise InputError.at(self.sheet.name, reason)


def named_preset(spec: TableSpec) -> str | None:
    """The spec's preset, if it is one of 2020's."""
    preset = spec.mechanism.preset if isinstance(spec, ReleaseSpec) else None
    return preset.name if preset and preset.name in PRESETS else None


def recognise(
    counts: Sequence[Sheet],
    geographies: Sequence[Sheet],
    spec: TableSpec,
    findings: Findings,
    with_others: bool = False,
) -> Recognised:
    """`with_others` is whether to keep the lines that cannot be crossed with those of the first table."""
    product, asked = spec.reading.product, {axis.name for axis in spec.attributes}
    lines = {column: line for line, column in spec.reading.columns.items() if CENSUS_LINE.fullmatch(line)}
    is_long = all(long.is_long(sheet) and (lines or long.long_variables(sheet)) for sheet in counts)
    has_count = any(column_for(sheet, spec, "count") for sheet in counts)
    # A column of variables says what its rows count, unless the spec reads it as an attribute.
    is_long &= not (has_count and any(sheet.find(*asked) for sheet in counts if not named_preset(spec)))
    if spec.reading.layout != "auto" or (has_count and not is_long):
        return _own_table(stack(counts), spec, findings)
    if any(ppmf.is_ppmf(sheet.names) for sheet in counts):
        sheet = stack(counts)
        return Recognised(sheet, None, partial(ppmf.read_ppmf, sheet), is_published=True)
    sheets = [long.transposed(sheet, findings) if long.is_view(sheet) else sheet for sheet in counts]
    if is_long:
        sheets = [long.widened(stack(sheets), findings)]
    if lines:
        sheet = stack(sheets)
        own = {sheet.require(column): line for column, line in lines.items()}
        sheets = [replace(sheet, names=tuple(own.get(name, name) for name in sheet.names))]
    sheets = [long.with_summary_line(sheet, findings) for sheet in sheets]
    if all(sheet.format == LEGACY_SEGMENT for sheet in sheets):
        sheets += [sheet for sheet in geographies if sheet.format in (LEGACY_HEADER, LEGACY_SEGMENT)]
    has_variables = any(_variables(sheet, spec) for sheet in sheets)
    level = next(reversed(spec.levels), None)
    sheet = segments.side_by_side(sheets, level, findings) if has_variables else stack(sheets)
    found = _of_tables(_variables(sheet, spec), spec, sheet)
    if asked & {"hispanic", COMBINED} and {variable.table for variable in found.values()} <= {"P1", "P2"}:
        product = product or "pl"  # DHC's P2 has no origin.
    identity = identify(sheet, _wanted(found, spec), product if found else None, findings)
    if identity is None or not found:
        return Recognised(sheet, None if spec.reading.product else identity, None)
    tables = [name for name, table in identity.known.items() if table.preset == identity.preset]
    with_cells = [name for name in tables if identity.known[name].partitions]
    # Beside P1 to P4, P5 only describes the geographies.
    is_of_races = not with_cells or (identity.product is PL and len(tables) > len(with_cells))
    named = named_lines(sheet, found, identity) if with_others else {}
    if identity.preset == PERSONS_PRESET and is_of_races and race_columns(sheet.names):
        read, crossed = partial(read_races, sheet, identity), set(race_columns(sheet.names).values())
    elif with_cells and not _lists_variables(spec):
        name = next((name for name in with_cells if _has(identity.known[name], spec)), with_cells[0])
        base = identity.known[name].base or name
        letters = [own.removeprefix(base) for own in tables if base in (own, identity.known[own].base)]
        if groups := by_iterations(letters, asked_attributes(spec)) if letters[1:] else []:
            tables, read = (
                [base + letter for letter in letters],
                partial(read_iterations, sheet, identity, base, groups),
            )
        else:
            tables = [base if "" in letters and not spec.attributes else name]
            named = (
                {} if any(URBAN_RURAL in own[min(own)] for own in identity.known[name].partitions) else named
            )
            read = partial(read_partition, sheet, identity, tables[0], not named)
        crossed = set()
    else:
        return Recognised(sheet, identity, partial(read_variables, sheet, identity), not lines)
    has_quarters = identity.product is PL or (identity.preset == AGE_PRESET and quarters_lines(sheet))
    used, kept = [*tables, "P5"] if has_quarters else tables, set(named.values())
    if unread := [
        name for name, v in found.items() if v.table not in used and name not in kept and not _describes(v)
    ]:
        findings.warn(
            f"{sheet.name}: these are of other tables, and were not read: {listing(unread)}. "
            "dpvar has no errors for some tables. Choose among the others with `reading.tables`."
        )
    if named:
        read = partial(_with_others, read, named, crossed)
    # Anyone might call a column POP20. TIGER has it beside other columns that end so.
    is_plain = {*map(loose_key, found)} < {"pop20", "housing20"} and not sheet.find("GEOID20", "BLOCKCE20")
    return Recognised(sheet, identity, read, not (lines or is_plain))


def _with_others(
    read: Callable[[TableSpec, Findings], SheetEntries],
    named: dict[str, str],
    crossed: set[str],
    spec: TableSpec,
    findings: Findings,
) -> SheetEntries:
    return with_other_lines(read(spec, findings), named, crossed, findings, spec.reading.decimal)


def _of_tables(found: dict[str, Variable], spec: TableSpec, sheet: Sheet) -> dict[str, Variable]:
    tables = {variable.table for variable in found.values()}
    for table in (table for table in spec.reading.tables or () if table not in tables):
        raise InputError.at(
            "reading.tables", f"{sheet.name} has no table {table}, but {listing(sorted(tables)) or 'none'}."
        )
    return {name: own for name, own in found.items() if own.table in (spec.reading.tables or tables)}


def _describes(variable: Variable) -> bool:
    """Whether a column is kept with the geographies, if it is not read as counts."""
    return (variable.table, variable.line) == ("P1", 1) or variable.table == "H1"


def _lists_variables(spec: TableSpec) -> bool:
    """Whether the variables themselves are to be the categories, as they are under a user's own mechanism."""
    declared = [category for axis in spec.attributes for category in (axis.categories or ())[:1000]]
    is_own = isinstance(spec, ReleaseSpec) and not named_preset(spec)
    return bool(variables(declared)) if declared else is_own and URBAN_RURAL not in spec.levels


def _has(table: products.CensusTable, spec: TableSpec) -> bool:
    """Whether a table has what the spec asks for."""
    asked = {axis.name for axis in spec.attributes} | ({URBAN_RURAL} & set(spec.levels))
    return any(asked <= set(labels) for lines in table.partitions for labels in lines.values())


def _wanted(found: dict[str, Variable], spec: TableSpec) -> dict[str, Variable]:
    """Of several tables, those that the spec's attributes and preset point to."""
    if _lists_variables(spec):
        return found
    preset, is_urban = named_preset(spec), URBAN_RURAL in spec.levels
    fitting = {key: table for key, table in TABLES.items() if table.preset and preset in (None, table.preset)}
    having = {key for key, table in fitting.items() if (spec.attributes or is_urban) and _has(table, spec)}
    others = [v for v in found.values() if v.table in PERSON_TABLES and (v.table, v.line) != ("P1", 1)]
    others = [v for v in others if (v.product, v.table) != (DHC, "P2") or is_urban]
    choices = [
        # The redistricting file's own tables by race have the numbers of other tables in DHC.
        {name for product, name in having if product is PL or name not in (*PERSON_TABLES, "P5")},
        {name for _, name in fitting} if preset not in (None, PERSONS_PRESET) else (),
        # The total population, urban or not, gives way to any finer table of people.
        {
            name
            for (_, name), t in fitting.items()
            if not others and (t.preset == AGE_PRESET or name in DHC_RACE_TABLES)
        },
    ]
    for tables in choices:
        if chosen := {name: variable for name, variable in found.items() if variable.table in tables}:
            return chosen
    return found


def _variables(sheet: Sheet, spec: TableSpec) -> dict[str, Variable]:
    """The sheet's variables, unless others named them and the spec reads them as its own categories."""
    found = variables(sheet.names)
    declared = {sheet.find(own) for axis in spec.attributes for own in (axis.categories or ())[:1000]}
    return {} if any(variable.is_renamed and name in declared for name, variable in found.items()) else found


def _own_table(sheet: Sheet, spec: TableSpec, findings: Findings) -> Recognised:
    """A table that the spec says how to read. It may still show itself to be a survey's, or of housing."""
    count = column_for(sheet, spec, "count")
    found = long.long_variables(sheet) or variables([count] if count else [])
    # The spec says what the lines of the redistricting file mean, so only other tables tell against it.
    found = {n: v for n, v in found.items() if v.table not in (*PERSON_TABLES, "P5") or v.product is DHC}
    identity = identify(sheet, found, None, Findings())
    is_doubtful = identity is not None and not found and (spec.reading.product or identity.is_earlier)
    return Recognised(sheet, None if is_doubtful else identity, None)
