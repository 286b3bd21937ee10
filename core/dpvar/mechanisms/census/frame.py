"""Where an upload's leaves lie in the census's geography, and what its geography list says of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dpvar.arrays import Bools, Floats, Ints, sums_by
from dpvar.census.geography import AREA_KINDS, STATES
from dpvar.census.states import (
    BOROUGHS_ARE_IN_TOWNS,
    PUERTO_RICO,
    STRONG_MCD,
    VILLAGES_ARE_TOWNS,
    is_tribal,
    state_code,
)
from dpvar.census.vocabulary import LEVELS, URBAN_RURAL
from dpvar.errors import InputError
from dpvar.release.tree import Tree
from dpvar.spec.release import ROOT

STATE, COUNTY, TRACT, BLOCK_GROUP, BLOCK = range(1, 6)

SCHOOL_DISTRICTS = tuple(level for level in AREA_KINDS if level.endswith("school_district"))

_GEOID_WIDTHS = (0, 2, 5, 11, 12, 15)
_NUMBER = r"^\d+(\.\d*)?([eE]\+?\d+)?$"
_KIND_OF_PLACE = r" (?P<kind>city|town|borough|municipality|village|CDP)(?: \([^)]*\))?(?:,|$)"
_PUERTO_RICO_ZIP = r"^00[679]"


@dataclass(frozen=True, eq=False)
class Frame:
    levels: tuple[str, ...]
    ids: pa.StringArray
    """The leaves'."""
    columns: pa.Table
    labels: tuple[Ints, ...]
    """By census depth, from the nation: each leaf's ancestor, numbered in order. It stops above an area."""
    states: tuple[str, ...]
    """Each state's code, or "" where the upload does not say."""

    @classmethod
    def of(cls, tree: Tree, columns: pa.Table) -> Self:
        """Levels above the upload's first are read from that level's codes, where those are GEOIDs."""
        first, codes = _depth_of_first(tree), tree.ids[min(1, tree.leaf_depth)]
        kind = AREA_KINDS.get(tree.levels[-1]) if tree.leaf_depth == 1 else None
        width = _GEOID_WIDTHS[kind.scope] + kind.width if kind else _GEOID_WIDTHS[first]
        if tree.levels[-1] == "zcta":
            codes = pc.if_else(pc.match_substring_regex(codes, _PUERTO_RICO_ZIP), PUERTO_RICO, "")
        elif first == STATE and tree.leaf_depth:
            codes = pa.array(map(state_code, codes.to_pylist()), pa.string())
        elif (kind and not kind.scope) or not _all_match(codes, rf"^\d\d.{{{max(width - 2, 0)}}}$"):
            codes = pa.repeat("", len(codes))
        tops = _ancestors(tree, min(1, tree.leaf_depth))
        above = [_runs(pc.utf8_slice_codeunits(codes, 0, width))[tops] for width in _GEOID_WIDTHS[:first]]
        own = [_ancestors(tree, depth) for depth, level in enumerate(tree.levels) if level in LEVELS]
        labels = (*above, *own) if tree.leaf_depth else (tops, tops)
        states = codes.take(tops[_firsts(labels[STATE])]).to_pylist()
        states = tuple(code if first == STATE else code[:2] for code in states)
        return cls(tree.levels, tree.ids[-1], columns, labels, states)

    def part(self, leaves: slice) -> Self:
        """Of some whole states."""
        labels = tuple(own[leaves] - own[leaves.start] for own in self.labels)
        states = self.states[self.span(STATE, leaves)]
        return type(self)(self.levels, self.ids[leaves], self.columns[leaves], labels, states)

    def span(self, depth: int, leaves: slice) -> slice:
        """The geographies at a census depth that hold these leaves."""
        return slice(self.labels[depth][leaves.start], self.labels[depth][leaves.stop - 1] + 1)

    @property
    def level(self) -> str:
        return self.levels[-1]

    @property
    def is_areas(self) -> bool:
        """Whether the leaves are places, districts or the like, and not a level from state to block."""
        return self.level not in LEVELS

    @property
    def depth(self) -> int:
        """The leaves' census depth, or that of their parents if they are areas."""
        return len(self.labels) - 1

    def __len__(self) -> int:
        return len(self.labels[0])

    def size(self, depth: int) -> int:
        return int(self.labels[depth][-1]) + 1

    def firsts(self, depth: int) -> Ints:
        """The first leaf of each geography at a census depth."""
        return _firsts(self.labels[depth])

    def sums(self, depth: int, values: Floats | Bools) -> Floats:
        return sums_by(self.labels[depth], values, self.size(depth))

    def has(self, column: str) -> bool:
        return column in self.columns.column_names

    def numbers(self, column: str) -> Floats:
        """A column of the geography list, with NaN where it is blank, absent or no number."""
        if not self.has(column):
            return np.full(len(self), np.nan)
        coded = self.columns[column].combine_chunks().dictionary_encode(null_encoding="encode")
        texts = coded.dictionary
        numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, None).cast(pa.float64())
        return np.asarray(numbers.to_numpy(zero_copy_only=False)[coded.indices.to_numpy()])

    def check_units(self) -> None:
        for column in (name for name in self.columns.column_names if name.endswith("_units")):
            given = pc.not_equal(self.columns[column], "").to_numpy()
            for leaf in np.flatnonzero(given & np.isnan(self.numbers(column)))[:1].tolist():
                message = f'"{self.columns[column][leaf]}" is not a number of units. Give 0 or more.'
                raise InputError.at(f'geographies, geography {self.ids[leaf]}, column "{column}"', message)

    def code_numbers(self) -> Ints:
        """The number that ends each leaf's code, of four digits for a block and else of one; or -1."""
        width = 4 if self.level == LEVELS[-1] else 1
        ends = pc.utf8_slice_codeunits(self.ids, -width)
        digits = pc.if_else(pc.match_substring_regex(ends, rf"^[0-9]{{{width}}}$"), ends, "-1")
        return np.asarray(digits.cast(pa.int64()).to_numpy())

    def in_states(self, states: frozenset[str]) -> Bools:
        """Which leaves are in one of these."""
        return np.array([state in states for state in self.states])[self.labels[STATE]]

    def by_state(self, figures: Mapping[str, float], otherwise: float) -> Floats:
        """Each leaf's state's figure."""
        return np.array([figures.get(state, otherwise) for state in self.states])[self.labels[STATE]]

    @cached_property
    def tribal_areas(self) -> Ints:
        """A number above 0 for each leaf in a tribal area, the same for the same area."""
        codes, names = self._coded("aian_area")
        areas = [name[:4] if name[:4].isdecimal() else name for name in names]
        numbers = np.unique(areas, return_inverse=True)[1] + 1
        return np.asarray((numbers * [is_tribal(area) for area in areas])[codes])

    @cached_property
    def places(self) -> Ints:
        """A number for the place or county subdivision by which the spine groups each leaf."""
        places, names = self._coded("place")
        places = places + self.has("place")  # 0 is for a place that is not known.
        if not self.has("county_subdivision"):
            return places
        follows = self.in_states(STRONG_MCD) & (self.tribal_areas == 0)
        return np.where(follows, 1 + len(names) + self._coded("county_subdivision")[0], places)

    @cached_property
    def school_districts(self) -> Ints:
        """A number for each leaf's districts of all three kinds."""
        if self.level in SCHOOL_DISTRICTS:
            return np.arange(len(self))
        numbers = np.zeros(len(self), np.int64)
        for codes, names in map(self._coded, SCHOOL_DISTRICTS):
            numbers = numbers * len(names) + codes
        return numbers

    @cached_property
    def follows_place(self) -> tuple[Bools, Bools]:
        """In a table of places: those that the spine surely follows, and those that it surely does not.

        Where it follows county subdivisions, it misses a place that lies within one. The name's ending tells.
        """
        followed = ~self.may_be_in(STRONG_MCD)
        names = self.columns["name"] if self.has("name") else pa.repeat("", len(self))
        endings = pc.struct_field(pc.extract_regex(names, _KIND_OF_PLACE), "kind").fill_null("")
        kinds, strong = np.array(endings.to_pylist()), self.in_states(STRONG_MCD)
        within = kinds == "CDP"
        within |= (kinds == "village") & ~self.in_states(VILLAGES_ARE_TOWNS)
        within |= (kinds == "borough") & self.in_states(BOROUGHS_ARE_IN_TOWNS)
        return followed | (strong & (kinds != "") & ~within), strong & within

    def may_be_in(self, states: frozenset[str]) -> Bools:
        """Which leaves are in one of these, or in a state that is not known."""
        return self.in_states(states) | ~self.in_states(frozenset(STATES))

    def _coded(self, column: str) -> tuple[Ints, list[str]]:
        if not self.has(column):
            return np.zeros(len(self), np.int64), [""]
        coded = self.columns[column].combine_chunks().dictionary_encode()
        return coded.indices.to_numpy().astype(np.int64), coded.dictionary.to_pylist()


def shapes_the_run(column: str) -> bool:
    """Whether the spine or the completion reads this column of the geography list."""
    return column in ("place", "county_subdivision", "aian_area", "name") or column.endswith(
        ("population", "_units", "school_district")
    )


def _depth_of_first(tree: Tree) -> int:
    """The census depth of the upload's first level. An area is one below the parents that its code names."""
    given = list(tree.levels[1:])
    allowed: tuple[str, ...] = LEVELS
    if given[1:] and given[-1] == URBAN_RURAL:
        given, allowed = given[:-1], LEVELS[:-1]
    elif given and given[-1] in AREA_KINDS:
        kind = AREA_KINDS[given[-1]]
        if len(given) == 1:
            return max(kind.scope, STATE) + 1
        given, allowed = given[:-1], LEVELS[: kind.scope]
    first = allowed.index(given[0]) if given and given[0] in allowed else 0
    if given != list(allowed[first : first + len(given)]):
        got = ", ".join(level for level in tree.levels if level != ROOT)
        message = (
            f"the preset needs consecutive levels out of {', '.join(LEVELS)}, or a kind of area beneath its "
            f"parents, such as state, place; but got {got}. Rename them, or add the level that is skipped."
        )
        raise InputError.at("levels", message)
    return first + 1


def _ancestors(tree: Tree, depth: int) -> Ints:
    sizes = np.diff(tree.descendant_starts(depth, tree.leaf_depth))
    return np.repeat(np.arange(tree.size(depth), dtype=np.int32), sizes)


def _firsts(labels: Ints) -> Ints:
    return np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))


def _all_match(texts: pa.StringArray, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern)).as_py())


def _runs(texts: pa.StringArray) -> Ints:
    changed = pc.not_equal(texts[1:], texts[:-1]).to_numpy(zero_copy_only=False)
    return np.concatenate([[0], np.cumsum(changed)])
