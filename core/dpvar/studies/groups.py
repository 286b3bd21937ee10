"""A study's rows, with their true answers, and the groups that it reports on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from dpvar.arrays import Bools, Floats, Ints, concatenated_ranges, offsets
from dpvar.queries.cells import category_codes
from dpvar.queries.compiled import CompiledQuery
from dpvar.queries.places import AREA
from dpvar.release.model import Release
from dpvar.studies.report import CountClass

_FIRST_COUNTS = np.array([1, 5, 11, 25, 100, 500, 1000])
CLASSES: tuple[CountClass, ...] = get_args(CountClass)[: len(_FIRST_COUNTS) + 1]
_SPANS: dict[CountClass, slice] = {
    **{name: slice(i, i + 1) for i, name in enumerate(CLASSES)},
    "100+": slice(CLASSES.index("100-499"), len(CLASSES)),
    "all": slice(0, len(CLASSES)),
}


def count_classes(counts: Floats) -> Ints:
    """An index into `CLASSES`. A fraction goes with the nearest whole count, and a negative one with 0."""
    return np.searchsorted(_FIRST_COUNTS - 0.5, counts, side="right")


@dataclass(frozen=True, eq=False)
class Stratum:
    """Some queries, and a range of classes."""

    level: str | None
    count_class: CountClass
    queries: Ints
    classes: slice

    def among(self, starts: Ints, classes: Ints) -> Ints:
        """The positions of its own in a list that is sorted by query, with each query's `starts`."""
        found = concatenated_ranges(starts[self.queries], starts[self.queries + 1])
        inside: Bools = (classes[found] >= self.classes.start) & (classes[found] < self.classes.stop)
        return found[inside]


@dataclass(frozen=True, eq=False)
class Categories:
    """The pairs of a query's cell and a class that some row has."""

    of_rows: Ints
    cells: Ints
    """Numbered through all of the queries."""
    classes: Ints
    starts: Ints
    """Where each query's pairs start."""


class TrueRows:
    """The queries' rows in the order of a job's result, which is the same for every release of the truth."""

    def __init__(self, truth: Release, queries: Sequence[CompiledQuery]) -> None:
        self._truth, self.queries = truth, queries
        asked = {query.places.level for query in queries}
        self.level_names = [level for level in (*truth.tree.levels, AREA) if level in asked]
        self.starts = offsets(np.array([query.rows for query in queries]))
        self._first_cells = offsets(np.array([query.width for query in queries]))

    def __len__(self) -> int:
        return int(self.starts[-1])

    @cached_property
    def _answers(self) -> Floats:
        pieces = (piece for query in self.queries for piece in query.pieces(1))
        parts = ((p.statistic, p.parts_of(p.tabulation.released(self._truth))) for p in pieces)
        return np.hstack([(statistic(some), statistic.size(some)) for statistic, some in parts])

    @property
    def values(self) -> Floats:
        """The true answers, with NaN where one is undefined."""
        return self._answers[0, :]

    @cached_property
    def classes(self) -> Ints:
        return count_classes(self._answers[1]).astype(np.int8)

    @cached_property
    def owners(self) -> Ints:
        """Each row's query."""
        return np.repeat(np.arange(len(self.queries), dtype=np.int16), np.diff(self.starts))

    @cached_property
    def counts(self) -> Bools:
        """Which rows are counts. Only they are pooled over queries, since the others' units differ."""
        return np.array([query.cells.statistic.is_count for query in self.queries])[self.owners]

    @cached_property
    def levels(self) -> Ints:
        levels = [self.level_names.index(query.places.level) for query in self.queries]
        return np.array(levels, np.int8)[self.owners]

    @cached_property
    def places(self) -> Ints:
        """A number that the rows of one geography share, whichever query they are in."""
        numbers: dict[tuple[str, str], int] = {}
        parts = []
        for query in self.queries:
            names = ((query.places.level, name) for name in query.places.names.to_pylist())
            parts.append(np.repeat([numbers.setdefault(name, len(numbers)) for name in names], query.width))
        return np.concatenate(parts)

    @cached_property
    def categories(self) -> Categories:
        cells = np.concatenate(
            [
                np.tile(np.arange(query.width) + first, len(query.places))
                for query, first in zip(self.queries, self._first_cells, strict=False)
            ]
        )
        pairs = cells * len(CLASSES) + self.classes
        _, firsts, of_rows = np.unique(pairs, return_index=True, return_inverse=True)
        starts = np.searchsorted(cells[firsts], self._first_cells)
        return Categories(of_rows, cells[firsts], self.classes[firsts], starts)

    def label(self, cell: int) -> tuple[str, dict[str, str]]:
        """The query and categories of one of `Categories.cells`."""
        index = int(np.searchsorted(self._first_cells, cell, side="right")) - 1
        query, own = self.queries[index], np.array([cell - self._first_cells[index]])
        axes = query.cells.axes
        return query.name, {a.name: a.categories[category_codes(axes, i, own)[0]] for i, a in enumerate(axes)}

    def level_groups(self) -> list[Stratum]:
        """The counts at each level, and then at all together."""
        counts = [(i, q.places.level) for i, q in enumerate(self.queries) if q.cells.statistic.is_count]
        return [
            group
            for level in (*self.level_names, None)
            for group in _by_class(level, [i for i, own in counts if level in (own, None)])
        ]

    def query_groups(self, query: int) -> list[Stratum]:
        return _by_class(self.queries[query].places.level, [query])


def _by_class(level: str | None, queries: list[int]) -> list[Stratum]:
    """Each class, and then the joined ones."""
    return [Stratum(level, name, np.array(queries, np.int64), classes) for name, classes in _SPANS.items()]
