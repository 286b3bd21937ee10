"""The axes of a histogram, and its margins."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import compress

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Ints, offsets
from dpvar.effort import checkpoint
from dpvar.errors import InputError, suggestion
from dpvar.spec.recode import Recode


@dataclass(frozen=True)
class Attribute:
    name: str
    categories: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Margin:
    """Sums of disjoint sets of cells: a row for each combination of `axes`' categories, in C order.

    `rows` has shape (cells,): the row that each cell adds to, or -1 for a cell that `where` leaves out.
    """

    axes: tuple[Attribute, ...]
    rows: Ints
    measures: int = 1
    """The counts, and each of the sums that the schema has beside them."""

    @property
    def size(self) -> int:
        return math.prod(len(axis.categories) for axis in self.axes)

    def narrowed(self, kept: Mapping[str, Bools]) -> "Margin":
        """The margin with only the marked categories of the named axes."""
        marks = [kept.get(axis.name, np.ones(len(axis.categories), bool)) for axis in self.axes]
        if all(mark.all() for mark in marks):
            return self
        stays = reduce(np.multiply.outer, marks).reshape(-1)
        numbers = np.append(np.where(stays, np.cumsum(stays) - 1, -1), -1).astype(np.int32)
        pairs = zip(self.axes, marks, strict=True)
        axes = tuple(Attribute(axis.name, tuple(compress(axis.categories, mark))) for axis, mark in pairs)
        return replace(self, axes=axes, rows=numbers[self.rows])

    def matrix(self, measure: int = 0) -> sparse.csr_array:
        """The 0/1 weights, of shape (rows, cells): on the counts, or from 1 up on one of the sums."""
        cells = np.flatnonzero(self.rows >= 0)
        rows, shape = self.rows[cells], (self.size, self.measures * len(self.rows))
        cells += measure * len(self.rows)
        starts = offsets(np.bincount(rows, minlength=self.size))
        return sparse.csr_array((np.ones(len(cells)), cells[np.argsort(rows, kind="stable")], starts), shape)


@dataclass(frozen=True)
class Schema:
    """Cells are numbered in C order over the attributes, with categories in their declared order.

    The counts come first, and then as many cells again for each of `sums`. A `Margin` is of one at a time.
    """

    attributes: tuple[Attribute, ...]
    sums: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    """Lines of census tables that are no sums of the counts. Each has a cell after them, in no margin.

    A census has no `sums`, so a schema never has both.
    """

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(attribute.name for attribute in self.attributes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(attribute.categories) for attribute in self.attributes)

    @property
    def count_cells(self) -> int:
        """How many cells the attributes make. Between them they count everyone once."""
        return math.prod(self.shape)

    @property
    def size(self) -> int:
        return self.count_cells * (1 + len(self.sums)) + len(self.variables)

    def over_cells(self, crossed: np.ndarray, otherwise: int = 0) -> np.ndarray:
        """Of shape (cells,), from values that broadcast to `shape`, and one for the variables."""
        own = np.broadcast_to(crossed, self.shape).reshape(-1)
        return np.append(own, np.full(len(self.variables), otherwise, own.dtype)) if self.variables else own

    def labels(self, cell: int) -> dict[str, str]:
        """The category of each attribute in one cell."""
        if self.variables and cell >= self.count_cells:
            return {"variable": self.variables[cell - self.count_cells]}
        position = np.unravel_index(cell % self.count_cells, self.shape) if self.attributes else ()
        return {axis.name: axis.categories[i] for axis, i in zip(self.attributes, position, strict=True)}

    @cached_property
    def canonical_rank(self) -> Ints:
        """Each cell's place when attributes and categories are sorted by name, of shape (cells,).

        Random draws follow this order, so that the order in which a spec lists them changes no number.
        """
        rank, stride = np.zeros(self.shape, np.int32), 1
        for axis in sorted(range(len(self.shape)), key=self.names.__getitem__, reverse=True):
            order = np.argsort(np.array(self.attributes[axis].categories, dtype=object))
            rank += self._along(axis, np.argsort(order) * stride)
            stride *= self.shape[axis]
        if self.variables:
            return np.append(rank, self.count_cells + np.argsort(np.argsort(self.variables))).astype(np.int32)
        turns = [0, *(1 + sorted(self.sums).index(name) for name in self.sums)]
        return np.add.outer(np.array(turns, np.int32) * self.count_cells, rank.reshape(-1)).reshape(-1)

    def margin(
        self,
        by: Sequence[str] = (),
        where: Mapping[str, Sequence[str]] | None = None,
        recodes: Sequence[Recode] = (),
        place: str = "",
        field: str = "where",
    ) -> Margin:
        """The margin that keeps `by`, over the cells that match `where`. Errors are placed under `place`."""
        checkpoint()
        views = self._views(recodes, place)
        rows = np.zeros(self.shape, np.int32)
        for i, name in enumerate(by):
            axis, attribute, codes = self._view(views, name, f"{place}.by[{i}]")
            if any(views[earlier][0] == axis for earlier in by[:i]):
                message = f'"{self.names[axis]}" is used twice, itself or through a recode. Use it once.'
                raise InputError.at(f"{place}.by[{i}]", message)
            rows *= len(attribute.categories)
            rows += self._along(axis, codes)
        for name, wanted in (where or {}).items():
            axis, attribute, codes = self._view(views, name, f"{place}.{field}")
            kept = np.isin(codes, _positions(attribute, wanted, f"{place}.{field}.{name}"))
            np.copyto(rows, -1, where=self._along(axis, kept) == 0)
        return Margin(tuple(views[name][1] for name in by), self.over_cells(rows, -1), 1 + len(self.sums))

    def _along(self, axis: int, values: np.ndarray) -> Ints:
        return values.astype(np.int32).reshape([-1 if i == axis else 1 for i in range(len(self.shape))])

    def _views(self, recodes: Sequence[Recode], place: str) -> dict[str, tuple[int, Attribute, Ints]]:
        """For each attribute and recode: its axis, its categories, and which one each of the axis's is in."""
        views = {a.name: (i, a, np.arange(len(a.categories))) for i, a in enumerate(self.attributes)}
        plain = dict(views)
        for recode in recodes:
            here = f'{place}.recodes, "{recode.name}"'
            if recode.name in views:
                raise InputError.at(here, "an attribute or recode has this name already. Choose another.")
            axis, attribute, _ = self._view(plain, recode.attribute, here)
            grouped = Attribute(recode.name, tuple(recode.groups))
            views[recode.name] = (axis, grouped, _group_codes(attribute, recode, here))
        return views

    def _view(
        self, views: Mapping[str, tuple[int, Attribute, Ints]], name: str, place: str
    ) -> tuple[int, Attribute, Ints]:
        if name not in views:
            others = " For its other tables, give `variables`, or upload with `reading.tables`."
            hint = suggestion(name, views) + others * bool(self.variables)
            raise InputError.at(place, f'"{name}" is not an attribute. {hint}')
        return views[name]


def _positions(attribute: Attribute, categories: Sequence[str], place: str) -> list[int]:
    index = {category: i for i, category in enumerate(attribute.categories)}
    for category in categories:
        if category not in index:
            hint = suggestion(category, index)
            raise InputError.at(place, f'"{category}" is not a category of {attribute.name}. {hint}')
    return [index[category] for category in categories]


def _group_codes(attribute: Attribute, recode: Recode, place: str) -> Ints:
    codes = np.zeros(len(attribute.categories), np.int64)
    times = np.zeros_like(codes)
    for group, members in enumerate(recode.groups.values()):
        positions = _positions(attribute, members, place)
        codes[positions] = group
        np.add.at(times, positions, 1)
    if (times != 1).any():
        first = int(np.argmax(times != 1))
        message = f'"{attribute.categories[first]}" is in {times[first]} groups. Put it in exactly one.'
        raise InputError.at(place, message)
    return codes
