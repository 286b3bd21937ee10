"""Tables whose lines are cells as they stand: age and sex, housing, group quarters, and DHC's short ones."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dpvar.census.vocabulary import REMAINDER, URBAN_RURAL
from dpvar.errors import InputError
from dpvar.read.census.axes import asked_attributes, asked_levels, chosen_attributes
from dpvar.read.census.columns import variables
from dpvar.read.census.details import added_up
from dpvar.read.census.geography import census_geography
from dpvar.read.census.identity import Identity
from dpvar.read.census.lines import Tables, Terms
from dpvar.read.census.pl94 import check_not_negative, check_sum
from dpvar.read.census.products import DHC, TABLES, UNITS, Partition, Table
from dpvar.read.census.urban import split_by_urban
from dpvar.read.tables.column import Column
from dpvar.read.tables.entries import Entries
from dpvar.read.tables.findings import Findings
from dpvar.read.tables.sheet import Sheet, listing
from dpvar.spec.release import TableSpec


@dataclass(frozen=True)
class _Cells:
    cells: list[tuple[Mapping[str, str], Terms]]
    universe: dict[str, list[str]]
    """Beyond the table's own."""

    @property
    def attributes(self) -> dict[str, list[str]]:
        return {name: list(dict.fromkeys(own[name] for own, _ in self.cells)) for name in self.cells[0][0]}


def chosen_table(identity: Identity, names: Sequence[str], spec: TableSpec) -> str:
    """The first of these tables that has what the spec asks for."""
    asked = {axis.name for axis in spec.attributes} | ({URBAN_RURAL} & set(spec.levels))

    def fits(name: str) -> bool:
        return any(asked <= set(own) for lines in identity.known[name].partitions for own in lines.values())

    return next(filter(fits, names), names[0])


def read_partition(
    whole: Sheet, identity: Identity, name: str, spec: TableSpec, findings: Findings
) -> Entries:
    table = identity.known[name]
    own = {column: variable for column, variable in identity.variables.items() if variable.table == name}
    columns = {variable.line: column for column, variable in own.items()}
    found = _chosen_cells(whole, table, columns, spec, findings)
    levels, total = asked_levels(spec), _added(terms for _, terms in found.cells)
    above = levels and [level for level in levels if level != URBAN_RURAL]
    geography = census_geography(whole, above, findings, total)
    places, tables = geography.places, Tables.of(geography.places.sheet, findings, spec.reading.decimal)
    for line, parts in table.sums.items():
        terms = [_terms(table, columns, part) for part in parts]
        if line in columns and parts and None not in terms:
            check_sum(tables, columns[line], _added(terms), findings)
    counts = np.array([tables.total(terms) for _, terms in found.cells])
    for cell_counts, (_, cell_terms) in zip(counts, found.cells, strict=True):
        check_not_negative(places.sheet, cell_counts, cell_terms, findings)

    # DHC's P5 is of race, and says nothing of group quarters.
    is_of_races = (identity.product, name) == (DHC, "P5")
    details = {k: v for k, v in geography.details.items() if not (is_of_races and k.endswith("_population"))}
    universe = {axis: list(labels) for axis, labels in table.confined.items()} | found.universe
    for key, column in _wholes(whole, table, columns).items() if universe else ():
        details[key] = added_up(places, tables.read(column))
    findings.check()

    held, rows = found.attributes, np.tile(np.arange(places.sheet.rows), len(counts))
    if held.pop(URBAN_RURAL, None) and (levels is None or URBAN_RURAL in levels or "block" in levels):
        places, details, rows = split_by_urban(places, details, counts)
    elif URBAN_RURAL in spec.levels:
        raise InputError.at("levels", f"only DHC's P2 and H2 have {URBAN_RURAL}. Remove that level.")
    attributes = chosen_attributes(spec, held)
    cell = np.repeat(np.arange(len(counts)), counts.shape[1])
    return Entries(
        str(Identity(identity.product, own, identity.is_earlier)),
        places,
        attributes,
        tuple(Column.of([labels[axis.name] for labels, _ in found.cells]).take(cell) for axis in attributes),
        (None,) * len(attributes),
        counts.ravel(),
        Column.of([next(iter(terms)) for _, terms in found.cells]).take(cell),
        rows,
        add_up=True,
        is_census=True,
        lists_leaves=True,
        details=details,
        universe=universe,
    )


def _wholes(sheet: Sheet, table: Table, columns: dict[int, str]) -> dict[str, str]:
    """The column of all people, or all housing units, if the file has one."""
    key, header, total = (
        ("housing_units", "HU100", "H1") if UNITS in table.universe else ("population", "POP100", "P1")
    )
    same = {name for (p, name), t in TABLES.items() if p is DHC and t.universe == TABLES[DHC, total].universe}
    firsts = (
        n for n, v in variables(sheet.names).items() if v.line == 1 and v.table in same - {"P3", "P4", "P5"}
    )
    column = (not table.confined and columns.get(1)) or next(firsts, None) or sheet.find(header)
    return {key: column} if column else {}


def _added(parts: Iterable[Terms | None]) -> Terms:
    total = Counter[str]()
    for terms in parts:
        total.update(terms)
    return {name: sign for name, sign in total.items() if sign}


def _less(whole: Terms, parts: Iterable[Terms | None]) -> Terms:
    return _added([whole, {name: -sign for name, sign in _added(parts).items()}])


def _terms(table: Table, columns: dict[int, str], line: int) -> Terms | None:
    """A line's own column, or those of its parts."""
    if line in columns:
        return {columns[line]: 1}
    parts = [_terms(table, columns, part) for part in table.sums.get(line, ())]
    return _added(parts) if line in table.sums and None not in parts else None


def _or_by_difference(table: Table, columns: dict[int, str], line: int) -> Terms | None:
    if terms := _terms(table, columns, line):
        return terms
    for whole, parts in table.sums.items():
        others = [_terms(table, columns, part) for part in parts if part != line]
        if line in parts and whole in columns and None not in others:
            return _less({columns[whole]: 1}, others)
    return None


def _cells(table: Table, columns: dict[int, str], partition: Partition) -> _Cells | None:
    """The lines that the file gives, if they are every crossing of some categories."""
    cells = [
        (own, terms) for line, own in partition.items() if (terms := _or_by_difference(table, columns, line))
    ]
    if not cells or math.prod(map(len, (held := _Cells(cells, {}).attributes).values())) > len(cells):
        return None
    if len(cells) == len(partition):
        return _Cells(cells, {})
    if URBAN_RURAL in held:
        return None
    if len(held) == 1 and 1 in columns and not table.confined:
        rest = _less({columns[1]: 1}, (terms for _, terms in cells))
        return _Cells([*cells, (dict.fromkeys(held, REMAINDER), rest)], {})
    lacking = {axis for own in partition.values() for axis in own if own[axis] not in held[axis]}
    return _Cells(cells, {axis: labels for axis, labels in held.items() if axis in lacking})


def _chosen_cells(
    sheet: Sheet, table: Table, columns: dict[int, str], spec: TableSpec, findings: Findings
) -> _Cells:
    """Those that have the attributes asked for and use most of the file's lines."""
    ways = [way for lines in (*table.partitions, {1: {}}) if (way := _cells(table, columns, lines))]
    if not ways:
        message = f"the lines {listing(list(columns.values()))} do not make a table."
        raise InputError.at(sheet.name, f"{message} {table.about or 'Send all of its lines.'}")
    asked = set(asked_attributes(spec) or ())

    def unused(way: _Cells) -> list[str]:
        used = {name for _, terms in way.cells for name in terms}
        kept = {line: name for line, name in columns.items() if name in used}
        return [name for line, name in columns.items() if line != 1 and _terms(table, kept, line) is None]

    best = min(ways, key=lambda way: (not asked <= set(way.attributes), len(unused(way)), bool(way.universe)))
    if left := unused(best):
        findings.warn(f"{sheet.name}: the lines {listing(left)} were not used.")
    return best
