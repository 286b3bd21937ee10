"""Sparse histograms, a row for each node."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, concatenated_ranges, offsets, sums_by

_DENSE_SUMS = 2**18
"""Sums that fit in a dense table of this size are spared the cost of setting up sparse matrices."""


@dataclass(frozen=True, eq=False)
class Histograms:
    """Compressed rows: row r holds `values[starts[r]:starts[r + 1]]` at the same span of `cells`.

    `starts` is int64, `cells` int32 and `values` float64, which holds whole counts exactly. A cell is in a
    row at most once. A release's rows are sorted by cell; a replicate's need not be.
    """

    starts: Ints
    cells: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def from_matrix(cls, matrix: sparse.sparray | Floats) -> Self:
        """From a matrix of shape (rows, cells), dense or sparse."""
        rows = sparse.csr_array(matrix)
        rows.sort_indices()
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data.astype(np.float64))

    @classmethod
    def stack(cls, parts: Sequence["Histograms"]) -> Self:
        """The rows of one or more parts, one part after another."""
        return cls(
            offsets(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.cells for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def row_of_entries(self) -> Ints:
        """The row of each stored entry."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def totals(self) -> Floats:
        return sums_by(self.row_of_entries(), self.values, len(self))

    def matrix(self, cells: int) -> sparse.csr_array:
        """A sparse copy, of shape (rows, cells)."""
        return sparse.csr_array((self.values, self.cells, self.starts), shape=(len(self), cells), copy=True)

    def view(self, cells: int) -> sparse.csr_array:
        """As `matrix`, sharing the values, so the caller must not change it."""
        return sparse.csr_array((self.values, self.cells, self.starts), (len(self), cells))

    def times(self, weights: sparse.sparray) -> sparse.csr_array:
        """The product with weights of shape (cells, anything)."""
        return self.view(weights.shape[0]) @ weights

    def plus(self, other: "Histograms", cells: int) -> Self:
        return self.from_matrix(self.matrix(cells) + other.matrix(cells))

    def take(self, rows: Ints) -> Self:
        starts, stops = self.starts[rows], self.starts[rows + 1]
        entries = concatenated_ranges(starts, stops)
        return type(self)(offsets(stops - starts), self.cells[entries], self.values[entries])

    def dense(self, cells: int) -> Floats:
        """An array of shape (rows, cells)."""
        table = np.zeros((len(self), cells))
        table[self.row_of_entries(), self.cells] = self.values
        return table

    def filled(self, cells: int) -> Self:
        """The same histograms with every cell stored, zeros included."""
        every_cell = np.tile(np.arange(cells, dtype=np.int32), len(self))
        return type(self)(np.arange(len(self) + 1) * cells, every_cell, self.dense(cells).ravel())

    def keep(self, entries: Bools) -> Self:
        """Drops the stored entries that are not marked."""
        return type(self)(offsets(entries)[self.starts], self.cells[entries], self.values[entries])

    def sorted(self) -> Self:
        """The same histograms with each row sorted by cell."""
        return self.from_matrix(self.matrix(int(self.cells.max(initial=0)) + 1))

    def add_up(self, groups: Ints, cells: int) -> Self:
        """Row g of the result is the sum of rows `groups[g]:groups[g + 1]`."""
        count = len(groups) - 1
        if count * cells <= _DENSE_SUMS + len(self.cells):
            firsts, starts = np.arange(count + 1) * cells, self.starts[groups]
            span = slice(starts[0], starts[-1])
            places = np.repeat(firsts[:-1], starts[1:] - starts[:-1]) + self.cells[span]
            sums = sums_by(places, self.values[span])
            filled = np.flatnonzero(sums != 0)
            return type(self)(filled.searchsorted(firsts), (filled % cells).astype(np.int32), sums[filled])
        members = sparse.csr_array((np.ones(len(self)), np.arange(len(self)), groups), (count, len(self)))
        return self.from_matrix(members @ self.view(cells))
