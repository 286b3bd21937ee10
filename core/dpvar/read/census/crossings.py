"""The ways to count no one twice from the lines that a file has, and which of them the spec asks for."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from dpvar.arrays import Ints
from dpvar.census.products import RACE_LINES, CensusTable
from dpvar.census.vocabulary import COMBINED, HISPANIC, REMAINDER, SINGLE_RACES, URBAN_RURAL, VOTING_AGE
from dpvar.errors import InputError
from dpvar.read.census.lines import BOTH, FIRST, SECOND, Lines, group_of, people
from dpvar.read.tables import listing, quoted
from dpvar.spec.release import AttributeSpec, TableSpec

CrossedCells = list[tuple[Mapping[str, str], Ints]]
"""Groups that do not overlap, each with its category of every attribute."""


@dataclass(frozen=True, eq=False)
class Crossing:
    cells: CrossedCells
    universe: dict[str, list[str]]
    """The categories that it is confined to, where it does not count everyone in its table."""

    @property
    def attributes(self) -> dict[str, list[str]]:
        return _categories(self.cells)

    @property
    def has_remainder(self) -> bool:
        return REMAINDER in self.cells[-1][0].values()

    def shown(self, lines: Lines) -> set[str]:
        """The lines that are sums of its cells."""
        cells = np.array([group for _, group in self.cells], float)
        sizes = cells.sum(axis=1)
        return {name for name, own in lines.groups.items() if sizes[cells @ own == sizes].sum() == own.sum()}


def _categories(cells: CrossedCells) -> dict[str, list[str]]:
    return {axis: list(dict.fromkeys(labels[axis] for labels, _ in cells)) for axis in cells[0][0]}


def _crossing(lines: Lines, cells: CrossedCells, spec: TableSpec, takes_remainder: bool) -> Crossing | None:
    """Those of a table's cells that the lines give, if they are every crossing of some categories."""
    held = [(labels, group) for labels, group in cells if lines.terms(group)]
    if not held or not cells[0][0]:
        return Crossing(held, {}) if held else None
    *others, axis = cells[0][0]

    def row_of(labels: Mapping[str, str]) -> tuple[str, ...]:
        return tuple(labels[other] for other in others)

    rows, found = dict.fromkeys(row_of(labels) for labels, _ in held), [labels[axis] for labels, _ in held]
    kept = {category for category in found if found.count(category) == len(rows)}
    for declared in (own.categories for own in spec.attributes if own.name == axis):
        kept &= set(declared) if declared and REMAINDER in declared else kept
    held = [(labels, group) for labels, group in held if labels[axis] in kept]
    if not held or math.prod(map(len, _categories(held).values())) > len(held):
        return None
    lacking = {name for name, own in _categories(held).items() if own != _categories(cells)[name]}
    for row in rows if axis in lacking and takes_remainder else ():
        rest = np.sum([own for labels, own in cells if row_of(labels) == row and labels[axis] not in kept], 0)
        held.append((dict(zip(others, row, strict=True)) | {axis: REMAINDER}, rest))
    if all(lines.terms(group) for _, group in held) and len(held) > len(kept) * len(rows):
        lacking.remove(axis)
    else:
        held = held[: len(kept) * len(rows)]
    return Crossing(held, {name: own for name, own in _categories(held).items() if name in lacking})


@cache
def _race_tables() -> list[CrossedCells]:
    """The ways in which P1 to P4 divide people, the finest first."""
    origins = list(zip(HISPANIC, (FIRST, SECOND), strict=True))
    races = [RACE_LINES, {race: RACE_LINES[race] for race in SINGLE_RACES} | {"two_or_more": 9}]
    ways: list[list[tuple[dict[str, str], Ints, int]]] = [
        *([({"hispanic": h, "race": r}, o, own[r]) for h, o in origins for r in own] for own in races),
        *([({"race": race}, BOTH, own[race]) for race in own] for own in races),
        # Without P1 and P3, only people who are not Hispanic are shown by race.
        *(
            [({COMBINED: "hispanic"}, SECOND, 1), *(({COMBINED: f"nh_{r}"}, FIRST, own[r]) for r in own)]
            for own in races
        ),
        [({"hispanic": label}, origin, 1) for label, origin in origins],
        [({}, BOTH, 1)],
    ]
    by_age = [({"voting_age": label}, age) for label, age in zip(VOTING_AGE, (FIRST, SECOND), strict=True)]
    every_age: list[tuple[dict[str, str], Ints]] = [({}, BOTH)]
    return [
        [(one | two, people(age, origin, line)) for two, origin, line in way for one, age in ages]
        for ages in (by_age, every_age, by_age[1:])
        for way in ways
    ]


def by_race(lines: Lines, spec: TableSpec) -> Crossing | None:
    """Of P1 to P4: the way that shows most, of everyone if any does."""
    ways = []
    for cells in _race_tables():
        way = _crossing(lines, cells, spec, takes_remainder=True)
        if way and not ("hispanic" in way.universe and "race" in way.attributes):
            adults = {axis: own for axis, own in way.attributes.items() if own == [VOTING_AGE[1]]}
            ways.append(Crossing(way.cells, adults | way.universe))
    if not ways or (asked := _asked_for(ways, spec)):
        return asked if ways else None

    def rank(way: Crossing) -> tuple[int, bool, int, int]:
        shows = len(way.attributes) + (COMBINED in way.attributes)
        return -len(way.universe), not way.has_remainder, shows, len(way.attributes)

    best = max(ways, key=rank)
    # A few chosen lines, with the rest as one category, are read where nothing is lost by it.
    for way in sorted(ways, key=rank, reverse=True) if len(best.shown(lines)) < len(lines.groups) else ():
        best = way if way.shown(lines) > best.shown(lines) else best
    return best


def by_partition(lines: Lines, table: CensusTable, total: str | None, spec: TableSpec) -> Crossing | None:
    """Of any other table: the way that shows most of its lines, apart from the `total`."""
    ways = []
    for partition in (*table.partitions, {1: {}}):
        cells: CrossedCells = [(labels, group_of(table, line)) for line, labels in partition.items()]
        way = _crossing(lines, cells, spec, len(cells[0][0]) == 1 and not table.confined)
        ways += [way] if way and URBAN_RURAL not in way.universe else []
    ranked = sorted(ways, key=lambda way: (-len(way.shown(lines) - {total}), bool(way.universe)))
    return _asked_for(ranked, spec) or next(iter(ranked), None)


def _asked_for(ways: list[Crossing], spec: TableSpec) -> Crossing | None:
    """The finest that has the spec's attributes and their categories."""
    asked = asked_attributes(spec)

    def fit(way: Crossing) -> tuple[bool, bool, int, bool]:
        held = way.attributes
        are_listed = all({*held[own.name]} <= {*own.categories} for own in spec.attributes if own.categories)
        size = math.prod(len(held[own.name]) for own in spec.attributes)
        return are_listed, not way.universe, size, not way.has_remainder

    having = [way for way in ways if asked is not None and set(asked) <= set(way.attributes)]
    return max(having, key=fit, default=None)


def asked_levels(spec: TableSpec) -> list[str] | None:
    """The spec's levels, or None to take the file's."""
    return spec.levels if spec.levels or "levels" in spec.model_fields_set else None


def asked_attributes(spec: TableSpec) -> list[str] | None:
    """The names of the spec's attributes, or None to take the file's."""
    given = spec.attributes or "attributes" in spec.model_fields_set
    return [axis.name for axis in spec.attributes] if given else None


def chosen_attributes(spec: TableSpec, held: Mapping[str, Sequence[str]]) -> tuple[AttributeSpec, ...]:
    """The attributes to read, each with its categories. The others are added up."""
    declared = {axis.name: axis.categories for axis in spec.attributes}
    for i, name in enumerate(declared):
        if name not in held:
            message = f"this Census file has no attribute {quoted(name)}, but {listing([*held]) or 'none'}."
            raise InputError.at(f"attributes[{i}].name", f"{message} Use those, or leave `attributes` out.")
    names = asked_attributes(spec)
    return tuple(
        AttributeSpec(name=name, categories=declared.get(name) or list(held[name]))
        for name in (held if names is None else names)
    )
