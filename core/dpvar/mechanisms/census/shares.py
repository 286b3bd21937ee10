"""Sparse tables as lists of entries, and sharing their counts out at random."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from dpvar.arrays import Floats, Ints, offsets
from dpvar.release.histograms import Histograms


@dataclass(frozen=True, eq=False)
class Entries:
    rows: Ints
    cells: Ints
    values: Floats

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))

    @classmethod
    def of(cls, histograms: Histograms) -> Self:
        return cls(histograms.row_of_entries(), histograms.cells, histograms.values)

    @classmethod
    def joined(cls, parts: Sequence["Entries"]) -> Self:
        return cls(
            *(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True))
        )

    def take(self, entries: np.ndarray) -> Self:
        return type(self)(self.rows[entries], self.cells[entries], self.values[entries])

    def among(self, owners: Ints) -> Self:
        """With each row's owner in its place, and without the rows whose owner is -1."""
        rows = owners[self.rows]
        moved = type(self)(rows, self.cells, self.values)
        return moved if rows.min(initial=0) >= 0 else moved.take(rows >= 0)

    def added_up(self) -> Self:
        return self.of(self.histograms(self.rows.max(initial=0) + 1, self.cells.max(initial=0) + 1))

    def histograms(self, rows: int, cells: int) -> Histograms:
        """Entries for one cell of one row are added up."""
        matrix = sparse.coo_array((self.values, (self.rows, self.cells)), shape=(rows, cells)).tocsr()
        return Histograms(
            matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data
        )


@dataclass(frozen=True, eq=False)
class Lists:
    """Lists of options: list l is `options[starts[l]:starts[l + 1]]`, with the same span of `weights`."""

    starts: Ints
    options: Ints
    weights: Floats

    @classmethod
    def of(cls, count: int, lists: Ints, options: Ints, weights: Floats) -> Self:
        """From each option's list. Those with no weight are left out, and a list's heaviest comes last."""
        order = np.lexsort((weights, lists))
        order = order[weights[order] > 0]
        starts = offsets(np.bincount(lists[order], minlength=count))
        return cls(starts, options[order].astype(np.int64), weights[order].astype(np.float64))

    def share(self, rng: np.random.Generator, values: Floats, lists: Ints, household: float = 1) -> Entries:
        """Each value shared among its list's options: its position as `rows`, and the option as `cells`.

        Whole people are drawn. A fraction or a negative count goes to the last option, so nothing is lost.
        The few who are left after the likeliest options go in groups whose mean size is `household`.
        """
        from dpvar.kernels.scatter import scatter

        counts = np.maximum(values, 0).astype(np.int64)
        lists = lists.astype(np.int64, copy=False)
        sources, options, sizes = scatter(rng, counts, lists, self.starts, self.weights, 1 - 1 / household)
        parts = Entries(sources, self.options[options], sizes.astype(np.float64))
        odd = np.flatnonzero(values != counts)
        if not len(odd):
            return parts
        last = self.options[self.starts[lists[odd] + 1] - 1]
        return Entries.joined([parts, Entries(odd, last, values[odd] - counts[odd])])
