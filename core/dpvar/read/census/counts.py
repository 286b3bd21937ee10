"""The counts of a Census table: P1 to P4, another table that has a preset, or any variables as they stand."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.census.products import DHC, HOUSING_PRESETS, TABLES, CensusTable
from dpvar.census.vocabulary import LEVELS, URBAN_RURAL
from dpvar.errors import InputError
from dpvar.read.census.columns import variables
from dpvar.read.census.crossings import Crossing, asked_levels, by_partition, by_race, chosen_attributes
from dpvar.read.census.details import added_up
from dpvar.read.census.geography import CensusGeography, census_geography
from dpvar.read.census.identity import Identity
from dpvar.read.census.iterations import Iterated
from dpvar.read.census.lines import Counts, Lines, SignedColumns, group_of, people, race_columns, race_lines
from dpvar.read.tables import Column, Findings, Sheet, SheetPlaces, listing
from dpvar.read.tables.entries import SheetEntries
from dpvar.read.tables.layouts import check_subtotals
from dpvar.spec.release import TableSpec

_PARTS = ("urban", "rural")
_Cell = tuple[Mapping[str, str], str, Ints, Floats]
"""Its categories, a column to blame, and the rows that hold its counts, with those."""


def read_races(whole: Sheet, identity: Identity, spec: TableSpec, findings: Findings) -> SheetEntries:
    geography = census_geography(whole, asked_levels(spec), findings)
    counts, lines = Counts(geography.places.sheet, findings, spec.reading.decimal), race_lines(whole.names)
    everyone, header = lines.terms(people()), whole.find("POP100")
    if header and everyone:
        counts.check(header, everyone)
    # Beside tables of adults, the header's POP100 was not chosen, and only says how many the others are.
    if min((table for (table, _), own in race_columns(whole.names).items() if own != header), default=1) > 2:
        lines = race_lines(tuple(name for name in whole.names if name != header))
    if (crossing := by_race(lines, spec)) is None:
        message = "the file's lines of P1 to P4 are subtotals that give no race or origin."
        raise InputError.at(whole.name, f"{message} Add the table's total, or lines for single races.")
    if crossing.universe and everyone:
        geography.details["population"] = added_up(geography.places, counts.total(everyone))
    cells = _cells(counts, lines, crossing, None, not spec.attributes)
    return _entries(identity, geography, cells, crossing.attributes, crossing.universe, spec)


def read_iterations(
    whole: Sheet,
    identity: Identity,
    name: str,
    groups: Sequence[Iterated],
    spec: TableSpec,
    findings: Findings,
) -> SheetEntries:
    """`name` is the table's number, without a letter."""
    letters = {letter for group in groups for letter in group.letters}
    own = {
        column: one
        for column, one in identity.variables.items()
        if one.table in {name + letter for letter in letters}
    }
    columns, table = (
        {(one.table.removeprefix(name), one.line): column for column, one in own.items()},
        TABLES[DHC, name + max(letters)],
    )
    shared = [
        number
        for number in range(1, table.lines + 1)
        if all((letter, number) in columns for letter in letters)
    ]
    lines = Lines({str(number): group_of(table, number) for number in shared})
    inner = [axis for axis in spec.attributes if axis.name not in groups[0].labels]
    if (
        crossing := by_partition(
            lines, table, "1", spec.model_copy(update={"attributes": inner}) if spec.attributes else spec
        )
    ) is None:
        tables = listing(sorted({one.table for one in own.values()}))
        message = f"the lines that {tables} all have do not make a table."
        raise InputError.at(whole.name, f"{message} Send the same lines of each.")

    def terms(letters: SignedColumns, group: Ints) -> SignedColumns:
        numbers = (lines.terms(group) or {}).items()
        return {
            columns[letter, int(number)]: one * two
            for letter, one in letters.items()
            for number, two in numbers
        }

    everyone = Counter[str]()
    for group, (_, part) in product(groups, crossing.cells):
        everyone.update(terms(group.letters, part))
    geography = census_geography(
        whole, asked_levels(spec), findings, {name: sign for name, sign in everyone.items() if sign}
    )
    counts, cells = Counts(geography.places.sheet, findings, spec.reading.decimal), list[_Cell]()
    for group, (labels, part) in product(groups, crossing.cells):
        found = counts.total(signed := terms(group.letters, part))
        cells.append(
            ({**group.labels, **labels}, next(iter(signed)), np.flatnonzero(found), found[found != 0])
        )
    findings.check()
    universe = {
        axis: list(labels) for axis, labels in table.confined.items() if axis not in ("hispanic", "race")
    } | crossing.universe
    for key, column in _wholes(whole, table, None).items() if universe else ():
        geography.details[key] = added_up(geography.places, counts.read(column))
    held = {axis: list(dict.fromkeys(group.labels[axis] for group in groups)) for axis in groups[0].labels}
    return _entries(
        replace(identity, variables=own), geography, cells, held | crossing.attributes, universe, spec
    )


def read_partition(
    whole: Sheet, identity: Identity, name: str, says_unused: bool, spec: TableSpec, findings: Findings
) -> SheetEntries:
    table = identity.known[name]
    own = {column: variable for column, variable in identity.variables.items() if variable.table == name}
    lines = Lines({column: group_of(table, variable.line) for column, variable in own.items()})
    total = next((column for column, variable in own.items() if variable.line == 1), None)
    if (crossing := by_partition(lines, table, total, spec)) is None:
        message = f"the lines {listing(list(own))} do not make a table."
        raise InputError.at(whole.name, f"{message} {table.about or 'Send all of its lines.'}")
    levels, counted = asked_levels(spec), lines.terms(np.sum([group for _, group in crossing.cells], axis=0))
    above = levels and [level for level in levels if level != URBAN_RURAL]
    geography = census_geography(whole, above, findings, counted)
    counts = Counts(geography.places.sheet, findings, spec.reading.decimal)
    for key in list(geography.details) if (identity.product, name) == (DHC, "P5") else ():
        if key.endswith("_population"):
            del geography.details[key]  # DHC's P5 is of race, and says nothing of group quarters.
    universe = {axis: list(labels) for axis, labels in table.confined.items()} | crossing.universe
    for key, column in _wholes(whole, table, total).items() if universe else ():
        geography.details[key] = added_up(geography.places, counts.read(column))
    cells, held = (
        _cells(counts, lines, crossing, total, says_unused and not spec.attributes),
        crossing.attributes,
    )
    if held.pop(URBAN_RURAL, None) and (levels is None or URBAN_RURAL in levels or "block" in levels):
        geography, cells = _split_by_urban(geography, cells)
    elif URBAN_RURAL in spec.levels:
        raise InputError.at("levels", f"only DHC's P2 and H2 have {URBAN_RURAL}. Remove that level.")
    return _entries(replace(identity, variables=own), geography, cells, held, universe, spec)


def read_variables(sheet: Sheet, identity: Identity, spec: TableSpec, findings: Findings) -> SheetEntries:
    """Each variable is a category of one attribute. Only the user knows which ones overlap."""
    geography = census_geography(sheet, asked_levels(spec), findings)
    counts, rows = Counts(geography.places.sheet, findings, spec.reading.decimal), geography.places.sheet.rows
    axis, declared = next(((own.name, own.categories) for own in spec.attributes), ("variable", None))
    names = list(map(sheet.require, declared)) if declared else sorted(identity.variables, key=str.upper)
    labels = declared or [name.upper() for name in names]
    if not declared:
        has_total = len(names) > 1 and any(own.line == 1 for own in identity.variables.values())
        if has_total or len(identity.tables) > 1:
            message = f"this is from {identity}. With a total or two tables, people would be counted twice."
            example = '"attributes": [{"name": "group", "categories": [...]}]'
            raise InputError.at(sheet.name, f"{message} List variables that do not overlap, as in {example}.")
        check_subtotals(sheet, names, np.array([counts.read(name) for name in names]))
        findings.warn(
            f"The variables {listing(labels)} were read as categories that do not overlap. "
            "If one is a subtotal of others, list the rest as the attribute's `categories`."
        )
    every = np.arange(rows)
    cells = [({axis: own}, name, every, counts.read(name)) for own, name in zip(labels, names, strict=True)]
    return _entries(identity, geography, cells, {axis: labels}, {}, spec)


def _cells(
    counts: Counts, lines: Lines, crossing: Crossing, total: str | None, says_unused: bool
) -> list[_Cell]:
    """The counts above zero, once every subtotal has been checked."""
    for name, parts in lines.subtotals().items():
        counts.check(name, parts)
    cells: list[_Cell] = []
    for labels, group in crossing.cells:
        own = counts.total(terms := lines.terms(group) or {})
        cells.append((labels, next(iter(terms)), np.flatnonzero(own), own[own != 0]))
    counts.findings.check()
    shown = {total, *crossing.shown(lines)}
    if (unused := [name for name in lines.groups if name not in shown]) and says_unused:
        counts.findings.warn(
            f"{counts.sheet.name}: the lines {listing(unused)} were not used, since they cannot be crossed "
            "with the rest. Send whole tables, or choose what to read in `attributes`."
        )
    return cells


def _entries(
    identity: Identity,
    geography: CensusGeography,
    cells: Iterable[_Cell],
    held: Mapping[str, Sequence[str]],
    universe: dict[str, list[str]],
    spec: TableSpec,
) -> SheetEntries:
    labels, columns, rows, values = zip(*cells, strict=True)
    attributes = chosen_attributes(spec, held)
    cell = np.repeat(np.arange(len(rows), dtype=np.int16), list(map(len, rows)))
    return SheetEntries(
        str(identity),
        geography.places,
        attributes,
        tuple(Column.of([own[axis.name] for own in labels]).take(cell) for axis in attributes),
        (None,) * len(attributes),
        np.concatenate(values),
        Column.of(columns).take(cell),
        np.concatenate(rows),
        is_census=True,
        details=geography.details,
        universe=universe,
    )


def _wholes(sheet: Sheet, table: CensusTable, total: str | None) -> dict[str, str]:
    """The column of all people, or all housing units, if the file has one."""
    is_of_homes = table.preset in HOUSING_PRESETS
    key, header, like = ("housing_units", "HU100", "H1") if is_of_homes else ("population", "POP100", "P1")
    same = {
        name
        for (p, name), t in TABLES.items()
        if p is DHC and t.universe == TABLES[DHC, like].universe and not t.base
    }
    same -= {"P3", "P4", "P5"}  # The redistricting file's count only some.
    firsts = (name for name, own in variables(sheet.names).items() if own.line == 1 and own.table in same)
    column = (not table.confined and total) or next(firsts, None) or sheet.find(header)
    return {key: column} if column else {}


def _split_by_urban(geography: CensusGeography, cells: list[_Cell]) -> tuple[CensusGeography, list[_Cell]]:
    """Urban and rural are areas made of whole blocks, and not attributes of people."""
    places, details, size = geography.places, geography.details, geography.places.sheet.rows
    level, counts = ("nation", *places.levels)[-1], [np.bincount(rows, own, size) for *_, rows, own in cells]
    if level == "block":
        # The table does not say which an empty block is.
        kinds = np.select([own[places.firsts] > 0 for own in counts], _PARTS, "")
        return CensusGeography(places, details | {URBAN_RURAL: Column.of(kinds.tolist())}), cells
    if level not in LEVELS:
        message = (
            "urban and rural parts are modelled only within states, counties, tracts and block groups, and "
            f"these rows are of the level {level}. Send blocks, or give `levels` to read the totals alone."
        )
        raise InputError.at(places.sheet.name, message)
    part, rows = np.divmod(each := np.arange(2 * size), size)
    levels, columns = (*places.levels, URBAN_RURAL), (*places.columns, places.columns[-1])
    parents = places.of_row[rows]
    codes = [*(code.take(parents) for code in places.codes), Column.of(_PARTS).take(part)]
    parts = SheetPlaces(places.sheet.take(rows), levels, columns, (), each, each).recoded(codes)
    inherited = {key: column for key, column in details.items() if key.endswith(("_name", "_total"))}
    inherited[f"{level}_total"] = added_up(places, np.add(*counts, dtype=float))
    inherited |= {f"{level}_name": details["name"]} if "name" in details else {}
    described = {key: column.take(parents[parts.firsts]) for key, column in inherited.items()}
    moved = [(labels, name, own + i * size, values) for i, (labels, name, own, values) in enumerate(cells)]
    return CensusGeography(parts, described), moved
