"""The exclusive cells that lines of P1 to P4 give. The lines overlap, so cells come from differences."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dpvar.arrays import Ints
from dpvar.census.vocabulary import COMBINED, HISPANIC, RACES, REMAINDER, SINGLE_RACES, VOTING_AGE
from dpvar.read.census.labels import RACE_LINES
from dpvar.read.census.lines import HISPANIC_LINE, Line, Tables, Terms
from dpvar.read.census.products import RACE_SUMS

_Group = dict[Line, int]
"""A group of people, as a signed sum of lines of P1 and P2. Those of P2 are numbered as P1's."""
_EVERYONE: _Group = {(1, 1): 1}
# Each age as a signed sum of everyone (0) and adults (2), which is the step to its tables.
_AGES = (
    dict(zip(VOTING_AGE, ({0: 1, 2: -1}, {2: 1}), strict=True)),
    {"": {0: 1}},
    {VOTING_AGE[1]: {2: 1}},
)


@dataclass(frozen=True)
class Crossing:
    """One way to count no one twice from the lines that a file has."""

    attributes: dict[str, list[str]]
    cells: list[tuple[dict[str, str], Terms]]
    """Each cell's labels, and the columns that add up to it."""
    universe: dict[str, list[str]]
    """The categories that it is confined to, where it does not count everyone."""

    @property
    def shows(self) -> set[str]:
        return {*self.attributes, *(("race", "hispanic") if COMBINED in self.attributes else ())} - {COMBINED}

    @property
    def has_remainder(self) -> bool:
        return any(REMAINDER in categories for categories in self.attributes.values())

    def columns_shown(self, tables: Tables) -> set[str]:
        """The file's lines that are sums of its cells."""
        people = {name: _people(*line) for line, name in tables.lines.items()}
        cells = np.array(
            [sum(sign * people[name] for name, sign in terms.items()) for _, terms in self.cells]
        )
        sizes = cells.sum(axis=1)
        return {name for name, own in people.items() if sizes[cells @ own == sizes].sum() == own.sum()}


def _people(table: int, line: int) -> Ints:
    """Which of the 252 finest cells a line counts."""

    def races(line: int) -> list[int]:
        return [race for part in RACE_SUMS[line] for race in races(part)] if line in RACE_SUMS else [line]

    by_origin = table % 2 == 0
    origins = [1, 1] if not by_origin or line == 1 else [0, 1] if line == 2 else [1, 0]
    chosen = np.isin(list(RACE_LINES.values()), races(max(1, line - 2 * by_origin)))
    return np.kron(np.kron([int(table < 3), 1], origins), chosen)


def crossings(tables: Tables) -> list[Crossing]:
    """Every way that the file allows, the finest first."""
    found = []
    for ages in _AGES:
        steps = {step for signs in ages.values() for step in signs}

        def has(group: _Group, steps: set[int] = steps) -> bool:
            return all(tables.terms(table + step, line) for table, line in group for step in steps)

        for groups, is_whole in _partitions(has):
            cells = []
            for (labels, group), (age, signs) in itertools.product(groups, ages.items()):
                terms: Counter[str] = Counter()
                for ((table, line), a), (step, b) in itertools.product(group.items(), signs.items()):
                    for name, sign in (tables.terms(table + step, line) or {}).items():
                        terms[name] += a * b * sign
                labelled = ({"voting_age": age} if age else {}) | labels
                cells.append((labelled, {name: sign for name, sign in terms.items() if sign}))
            attributes = {
                axis: list(dict.fromkeys(labels[axis] for labels, _ in cells)) for axis in cells[0][0]
            }
            confined = ["voting_age"] * (steps == {2}) + list(groups[0][0]) * (not is_whole)
            found.append(Crossing(attributes, cells, {axis: attributes[axis] for axis in confined}))
    return found


def _partitions(has: Callable[[_Group], bool]) -> Iterator[tuple[list[tuple[dict[str, str], _Group]], bool]]:
    """Groups by race and origin that do not overlap, with their labels; and whether they hold everyone."""
    hispanic: _Group = {(2, HISPANIC_LINE): 1}
    not_hispanic: _Group = {(2, 1): 1}
    for races in _race_lines(lambda line: has({(1, line): 1, (2, line): 1})):
        everyone, rest = _closed({race: {(1, line): 1} for race, line in races.items()}, len(races), has)
        if rest and has(not_hispanic):
            own = {
                race: {(2, line): sign for (_, line), sign in group.items()}
                for race, group in everyone.items()
            }
            by_origin = (own, {race: _less(everyone[race], own[race]) for race in own})
            yield (
                [
                    ({"hispanic": o, "race": r}, g[r])
                    for o, g in zip(HISPANIC, by_origin, strict=True)
                    for r in g
                ],
                True,
            )
    for races in _race_lines(lambda line: has({(1, line): 1})):
        groups, is_whole = _closed({race: {(1, line): 1} for race, line in races.items()}, len(races), has)
        yield [({"race": race}, group) for race, group in groups.items()], is_whole
    # Without P1 and P3, only people who are not Hispanic are shown by race.
    for races in _race_lines(lambda line: has({(2, line): 1})):
        groups = {"hispanic": hispanic} if has(hispanic) else {}
        groups |= {f"nh_{race}": {(2, line): 1} for race, line in races.items()}
        groups, is_whole = _closed(groups, len(groups) - 1, has)
        yield [({COMBINED: label}, group) for label, group in groups.items()], is_whole
    origins = {
        label: group for label, group in zip(HISPANIC, (not_hispanic, hispanic), strict=True) if has(group)
    }
    if len(origins) == 1 and has(_EVERYONE) and has(not_hispanic):
        origins[HISPANIC[1]] = _less(_EVERYONE, not_hispanic)
    if origins:
        yield [({"hispanic": label}, group) for label, group in origins.items()], len(origins) > 1
    if has(_EVERYONE):
        yield [({}, _EVERYONE)], True


def _race_lines(has: Callable[[int], bool]) -> Iterator[dict[str, int]]:
    """Lines of races that do not overlap: all 63, and then as many of the seven as there are."""
    lines = {race: line for race, line in RACE_LINES.items() if has(line)}
    if len(lines) == len(RACES) or (lines and not has(9)):
        yield lines
    if has(9):
        yield {race: line for race, line in lines.items() if race in SINGLE_RACES} | {"two_or_more": 9}


def _closed(
    groups: dict[str, _Group], races: int, has: Callable[[_Group], bool]
) -> tuple[dict[str, _Group], bool]:
    """With a group for the rest, if there is any and the total is known; and whether that is everyone."""
    has_all = races == len(RACES) or (
        races == len(SINGLE_RACES) + 1 and next(reversed(groups)).endswith("two_or_more")
    )
    if has_all or not has(_EVERYONE):
        return groups, has_all
    return groups | {REMAINDER: _less(_EVERYONE, *groups.values())}, True


def _less(whole: _Group, *parts: _Group) -> _Group:
    return whole | {line: -sign for part in parts for line, sign in part.items()}
