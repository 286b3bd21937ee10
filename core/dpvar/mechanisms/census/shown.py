"""Whom each of a release's cells counts in one of the Bureau's runs, and which stage's output gives it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Ints, concatenated_ranges, one_hot, sums_by
from dpvar.census.variables import Line
from dpvar.mechanisms.census.production import Production


def members_of(production: Production, lines: Sequence[Line]) -> sparse.csr_array:
    """Which of the production's possible cells each line counts, of shape (lines, cells)."""
    views, possible = production.views, np.flatnonzero(production.rates > 0)

    @cache
    def by_categories(names: tuple[str, ...]) -> tuple[Ints, sparse.csr_array]:
        """A number for each crossing of these views' finest categories, and the cells in each."""
        shape, crossings = [len(views[name].finest) for name in names], np.zeros(len(possible), np.int64)
        for name, size in zip(names, shape, strict=True):
            crossings = crossings * size + views[name].of_cell[possible]
        numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
        return numbers, one_hot(crossings, numbers.size).T.tocsr()

    @cache
    def held(name: str, categories: tuple[str, ...]) -> Bools:
        return views[name].holds(categories, name)

    found = [np.zeros(0, np.int32)]
    for line in lines:
        numbers, cells = by_categories(names := tuple(sorted(line.conditions)))
        own = np.ravel(numbers[np.ix_(*(held(name, tuple(line.conditions[name])) for name in names))])
        found.append(cells.indices[concatenated_ranges(cells.indptr[own], cells.indptr[own + 1])])
    starts, indices = np.cumsum(list(map(len, found))), possible.astype(np.int32)[np.concatenate(found)]
    return sparse.csr_array(
        (np.ones(len(indices), np.float32), indices, starts), (len(lines), len(production.rates))
    )


@dataclass(frozen=True, eq=False)
class Shown:
    """A release of both people and homes has one of these for each."""

    production: Production
    cells: int
    """How many the release has."""
    cell_map: Ints
    """For each of the production's cells: the release's cell that the completion keeps exactly, or -1."""
    lines: Mapping[int, Line]
    """The release's other cells that are of this run. They may overlap those, and each other."""
    wanted: Bools | bool = True
    """Which of the release's cells a replicate must give."""

    def for_cells(self, wanted: Bools) -> "Shown":
        """One that runs no more than these of the release's cells need."""
        return self._narrowed(wanted.tobytes()) if self.lines or len(self.production.stages) > 1 else self

    @cached_property
    def _narrowed(self) -> Callable[[bytes], "Shown"]:
        @lru_cache(8)
        def narrowed(wanted: bytes) -> Shown:
            other = replace(self, wanted=np.frombuffer(wanted, bool))
            vars(other)["members"] = self.members
            return other

        return narrowed

    @cached_property
    def members(self) -> sparse.csr_array:
        """Of shape (the release's cells, the production's)."""
        kept = one_hot(np.where(self.production.rates > 0, self.cell_map, -1), self.cells).T
        own = one_hot(np.array(list(self.lines), np.int64), self.cells).T
        return sparse.csr_array(kept + own @ members_of(self.production, list(self.lines.values())))

    @cached_property
    def sizes(self) -> Ints:
        return np.asarray(np.diff(self.members.indptr))

    @cached_property
    def is_line(self) -> Bools:
        return np.isin(np.arange(self.cells), list(self.lines))

    @cached_property
    def stage_of(self) -> Ints:
        """For each of the release's cells, the stage to read it from, or -1 if none gives it.

        A later stage keeps what an earlier one settled, so this is the last one that is run anyway.
        """
        found, waiting = np.full(self.cells, -1), (self.sizes > 0) & self.wanted
        for number, stage in enumerate(self.production.stages):
            if waiting.any():
                gives = self._are_sums_of(stage.of_cell)
                if (gives & waiting).any():
                    found[gives & self.wanted], waiting = number, waiting & ~gives
        return found

    @property
    def stages(self) -> int:
        """How many must be run."""
        return max(int(self.stage_of.max()), 0) + 1

    @cached_property
    def weights(self) -> dict[int, sparse.csr_array]:
        """By stage: what each of its cells adds to, of shape (its cells, the release's)."""
        found = {}
        for number in np.unique(self.stage_of[self.stage_of >= 0]).tolist() or [0]:
            stage = self.production.stages[number]
            own = sparse.diags_array(1.0 * (self.stage_of == number)) @ self.members
            found[number] = sparse.csr_array(
                (own @ one_hot(stage.of_cell, stage.schema.size)).T > 0, dtype=float
            )
        return found

    def cells_of(self, lines: Sequence[Line]) -> dict[str, list[int]]:
        """The cells that add up to each line, for those that some do."""
        production, found = self.production, dict[str, list[int]]()
        own = [
            one
            for one in lines
            if one.of_homes == (production.counts != "people") and production.gives(one.conditions)
        ]
        members = members_of(production, own)
        shared = sparse.csr_array(members @ self.members.T)
        for i, (line, size) in enumerate(zip(own, np.diff(members.indptr), strict=True)):
            cells, counts = (
                array[shared.indptr[i] : shared.indptr[i + 1]] for array in (shared.indices, shared.data)
            )
            within = np.sort(cells[counts == self.sizes[cells]])
            for parts in (within[~self.is_line[within]], within[self.sizes[within] == size][:1]):
                if self.sizes[parts].sum() == size:
                    found.setdefault(line.name, parts.tolist())
        return found

    def shares(self, number: int) -> sparse.csr_array:
        """How much of each of a stage's cells (columns) is in each of the release's, at national rates."""
        stage, rates = self.production.stages[number], self.production.rates
        wholes = sums_by(stage.of_cell, rates)[stage.of_cell]
        parts = sparse.diags_array(rates / np.where(wholes > 0, wholes, 1))
        return sparse.csr_array(self.members @ (parts @ one_hot(stage.of_cell, stage.schema.size)))

    def _are_sums_of(self, rows: Ints) -> Bools:
        """Which of the release's cells are made of whole rows of a margin."""
        sizes = np.bincount(rows[(rows >= 0) & (self.production.rates > 0)], minlength=rows.max() + 1)
        touched = sparse.csr_array(self.members @ one_hot(rows, len(sizes)))
        return np.asarray(
            (self.sizes > 0) & ((touched > 0) @ sizes == self.sizes) & (touched.sum(axis=1) == self.sizes)
        )
