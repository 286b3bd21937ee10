"""A study's rows, with their true counts, and the groups that it reports on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from dpvar.arrays import Bools, Floats, Ints, offsets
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


@dataclass(frozen=True)
class Group:
    """A range of levels and a range of classes."""

    level: str | None
    count_class: CountClass
    levels: slice
    classes: slice

    def holds(self, levels: Ints, classes: Ints) -> Bools:
        at_level = (levels >= self.levels.start) & (levels < self.levels.stop)
        return np.asarray(at_level & (classes >= self.classes.start) & (classes < self.classes.stop))


@dataclass(frozen=True, eq=False)
class Categories:
    """The pairs of a query's cell and a class that some row has."""

    of_rows: Ints
    cells: Ints
    """Numbered through all of the queries."""
    levels: Ints
    classes: Ints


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
    def counts(self) -> Floats:
        pieces = (piece for query in self.queries for piece in query.pieces(1))
        return np.concatenate([piece.values(piece.tabulation.released(self._truth)) for piece in pieces])

    @cached_property
    def classes(self) -> Ints:
        return count_classes(self.counts).astype(np.int8)

    @cached_property
    def levels(self) -> Ints:
        levels = [self.level_names.index(query.places.level) for query in self.queries]
        return np.repeat(np.array(levels, np.int8), np.diff(self.starts))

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
        return Categories(of_rows, cells[firsts], self.levels[firsts], self.classes[firsts])

    def label(self, cell: int) -> tuple[str, dict[str, str]]:
        """The query and categories of one of `Categories.cells`."""
        index = int(np.searchsorted(self._first_cells, cell, side="right")) - 1
        query, own = self.queries[index], np.array([cell - self._first_cells[index]])
        axes = query.cells.axes
        return query.name, {a.name: a.categories[category_codes(axes, i, own)[0]] for i, a in enumerate(axes)}

    def groups(self) -> Iterator[Group]:
        """Each level and then all together, with each class and then the joined ones."""
        spans = [(name, slice(i, i + 1)) for i, name in enumerate(self.level_names)]
        for level, levels in [*spans, (None, slice(0, len(spans)))]:
            for name, classes in _SPANS.items():
                yield Group(level, name, levels, classes)
