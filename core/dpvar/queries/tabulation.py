"""The linear half of a query: weighted sums of cells, over weighted sums of geographies.

Every sum adds its terms in one fixed order (cells, then nodes, then depths), so an answer is the same to
the last bit however its histograms were split into blocks, and whether they were just solved or kept.
"""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, distinct, even_batches, sums_by
from dpvar.doubts import Doubt
from dpvar.mechanisms.interface import Block, Needed
from dpvar.queries.places import AREA, Places, Terms
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release

T = TypeVar("T")
Fetch: TypeAlias = Callable[[int, Ints], Histograms]
"""Given a depth and nodes: their histograms sorted by cell, a row for each node and, within it, replicate."""

_ROWS_AT_ONCE = 2**15
_VALUES_AT_ONCE = 2**22
_SHARED_FROM = 4
_FEW_TERMS = 2**13
_DENSE_ANSWERS, _DENSE_WEIGHTS = 16, 2**15


class WeightFacts:
    """What follows from weights of shape (answers, cells), whatever the places. Threads may share it."""

    def __init__(self, weights: sparse.csr_array) -> None:
        self.weights = weights
        self._under: WeakKeyDictionary[object, Any] = WeakKeyDictionary()

    @cached_property
    def by_cell(self) -> sparse.csr_array:
        return self.weights.T.tocsr()

    @cached_property
    def dense_by_cell(self) -> Floats | None:
        """For a few answers, where it gives the same sums sooner."""
        answers, cells = self.weights.shape
        is_small = 0 < answers <= _DENSE_ANSWERS and answers * cells <= _DENSE_WEIGHTS
        return self.by_cell.toarray() if is_small else None

    @cached_property
    def negative(self) -> Bools:
        """Which answers take a cell away."""
        return np.asarray((self.weights < 0).sum(axis=1) > 0)

    @cached_property
    def only_adds(self) -> bool:
        """Whether every weight is 1, so that no product is rounded."""
        return bool((self.weights.data == 1).all())

    def under(self, rule: object, compute: Callable[[sparse.csr_array], T]) -> T:
        """Worked out once for each doubt or exact margin, so the caller must not change it."""
        if (found := self._under.get(rule)) is None:
            found = self._under[rule] = compute(self.weights)
        return found


@dataclass(frozen=True, eq=False)
class Tabulation:
    """An answer for each place and each row of `weights`, which has shape (answers, cells)."""

    places: Places
    weights: sparse.csr_array
    known: WeightFacts | None = None
    """From another tabulation with these weights."""

    @cached_property
    def facts(self) -> WeightFacts:
        return self.known if self.known and self.known.weights is self.weights else WeightFacts(self.weights)

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.places), self.weights.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def part(self, places: slice, answers: Ints) -> "Tabulation":
        """A range of its places, and some of its answers, which are distinct and in rising order."""
        some, has_all = self.places[places], len(answers) == self.weights.shape[0]
        if has_all and some is self.places:
            return self
        return Tabulation(some, self.weights if has_all else self.weights[answers], self.facts)

    def changed(self, change: Callable[[Floats], Floats]) -> "Tabulation":
        """With `change` applied to every weight, of cells and of geographies."""
        old, terms = self.weights, self.places.terms
        terms = {depth: replace(some, weights=change(some.weights)) for depth, some in terms.items()}
        weights = sparse.csr_array((change(old.data), old.indices, old.indptr), old.shape)
        return Tabulation(replace(self.places, terms=terms), weights)

    def marked(self, doubt: Doubt, parts: Ints) -> tuple[Bools, Bools]:
        """The places and the cells that a doubt marks. Each cell is made of some `parts` of the answers."""
        places, chosen = self.places, np.zeros(len(self.places), bool)
        if (marks := doubt.geographies) is not None and (places.level == AREA or not doubt.areas_only):
            chosen = places.having({depth: marks[depth][own.nodes] for depth, own in places.terms.items()})
        if doubt.answers is None or not chosen.any():
            return chosen, np.ones(len(parts), bool)
        return chosen, np.asarray(self.facts.under(doubt, doubt.answers)[parts].any(axis=1))

    def released(self, release: Release) -> Floats:
        """The answers in the release itself, of shape (places, answers)."""
        return self.fetched(lambda depth, nodes: release.counts[depth].take(nodes), 1)[..., 0]

    def fetched(self, fetch: Fetch, replicates: int) -> Floats:
        """The answers in stored histograms, of shape (places, answers, replicates)."""
        if self.places.plain and (by_cell := self.facts.dense_by_cell) is not None:
            (depth, nodes), found = self.places.plain, np.empty((*self.shape, replicates))
            for span in even_batches(len(nodes), replicates, _ROWS_AT_ONCE):
                rows = self._times(fetch(depth, nodes[span]), by_cell)
                found[span] = rows.reshape(span.stop - span.start, replicates, -1).transpose(0, 2, 1)
            return found
        sums = Sums(self, replicates)
        for depth, terms in self.places.terms.items():
            if self.shares_nodes(depth):
                sums.add_shared(depth, fetch)
                continue
            for span in even_batches(len(terms.nodes), replicates, _ROWS_AT_ONCE):
                answers = self.answers(fetch(depth, terms.nodes[span]))
                of_rows = np.repeat(np.arange(span.start, span.stop), replicates)
                sums.add(depth, answers, of_rows, np.tile(np.arange(replicates), span.stop - span.start))
        return sums.total()

    def shares_nodes(self, depth: int) -> bool:
        """Whether its places hold the same nodes many times over, as the districts of many plans do."""
        terms = self.places.terms[depth]
        if self.places.level != AREA or len(self.places) <= _SHARED_FROM:
            return False
        repeats = len(terms.nodes) > _SHARED_FROM * np.count_nonzero(
            np.bincount(terms.nodes - terms.nodes.min())
        )
        return bool(repeats and (terms.weights == 1).all())

    def answers(self, histograms: Histograms) -> sparse.csr_array:
        """Of shape (rows, answers), from rows that are sorted by cell."""
        return histograms.times(self.facts.by_cell)

    def _times(self, histograms: Histograms, by_cell: Floats) -> Floats:
        """Of shape (rows, answers). A few entries are added up sooner than SciPy sets up its matrix."""
        rows, answers = len(histograms), by_cell.shape[1]
        if len(histograms.cells) * answers > _FEW_TERMS or not self.facts.only_adds:
            return np.asarray(histograms.view(len(by_cell)) @ by_cell)
        targets = np.arange(rows * answers).reshape(rows, answers).repeat(histograms.lengths, axis=0)
        terms = by_cell[histograms.cells] * histograms.values[:, None]
        return sums_by(targets.ravel(), terms.ravel(), rows * answers).reshape(rows, answers)

    @cached_property
    def digest(self) -> bytes:
        """The same for tabulations with the same answers."""
        weights, digest = self.weights, hashlib.sha256(str(self.shape).encode())
        arrays = [weights.indptr, weights.indices, weights.data]
        for depth, terms in self.places.terms.items():
            arrays += [np.array([depth]), terms.places, terms.nodes, terms.weights]
        for array in arrays:
            digest.update(np.asarray(array, np.float64).tobytes())
        return digest.digest()

    @cached_property
    def terms_by_node(self) -> dict[int, tuple[Ints, Ints]]:
        """By depth: the terms' nodes in rising order, and which term each is."""
        orders = {depth: np.argsort(terms.nodes, kind="stable") for depth, terms in self.places.terms.items()}
        return {depth: (self.places.terms[depth].nodes[order], order) for depth, order in orders.items()}


class Sums:
    """A tabulation's answers in some replicates, as they are added up."""

    def __init__(self, tabulation: Tabulation, replicates: int) -> None:
        self._tabulation = tabulation
        self._shape = (*tabulation.shape, replicates)
        self._by_depth = {depth: np.zeros(self._shape) for depth in tabulation.places.terms}

    def add(self, depth: int, answers: sparse.csr_array, terms: Ints, replicates: Ints) -> None:
        """Row i of `answers` belongs to term `terms[i]` of that depth, in replicate `replicates[i]`."""
        all_terms: Terms = self._tabulation.places.terms[depth]
        _, width, count = self._shape
        lengths = np.diff(answers.indptr)
        targets = np.repeat(all_terms.places[terms] * (width * count) + replicates, lengths)
        targets += answers.indices * np.int64(count)
        weights = all_terms.weights[terms]
        values = answers.data if (weights == 1).all() else answers.data * np.repeat(weights, lengths)
        np.add.at(self._by_depth[depth].reshape(-1), targets, values)

    def add_shared(self, depth: int, fetch: Fetch) -> None:
        """All the terms of a depth, with each node read once."""
        terms, (places, width, count) = self._tabulation.places.terms[depth], self._shape
        held = sparse.csc_array((terms.weights, (terms.places, terms.nodes)), (places, terms.nodes.max() + 1))
        nodes, total = np.flatnonzero(np.diff(held.indptr)), np.zeros((places, count * width))
        for span in even_batches(len(nodes), count * max(width, 64), _VALUES_AT_ONCE):
            answers = self._tabulation.answers(fetch(depth, nodes[span])).toarray().reshape(-1, count * width)
            # The total so far leads each sum, which keeps the order of its terms.
            adding = sparse.hstack([sparse.eye_array(places), held[:, nodes[span]]], format="csr")
            total = adding @ np.vstack([total, answers])
        self._by_depth[depth] += total.reshape(places, count, width).transpose(0, 2, 1)

    def add_block(self, block: Block, first_replicate: int) -> None:
        """Adds whatever the tabulation uses of a block whose rows are sorted by cell."""
        if block.depth not in self._by_depth or not len(block.nodes):
            return
        nodes, order = self._tabulation.terms_by_node[block.depth]
        span = slice(*np.searchsorted(nodes, [block.nodes[0], block.nodes[-1] + 1]))
        positions = np.searchsorted(block.nodes, nodes[span])
        present = block.nodes[positions] == nodes[span]
        positions, terms = positions[present], order[span][present]
        if not len(terms):
            return
        offsets = np.arange(len(block.replicates))
        histograms = block.histograms
        if not np.array_equal(positions, np.arange(len(block.nodes))):
            histograms = histograms.take(np.add.outer(offsets * len(block.nodes), positions).reshape(-1))
        replicates = np.repeat(offsets + (block.replicates.start - first_replicate), len(terms))
        self.add(block.depth, self._tabulation.answers(histograms), np.tile(terms, len(offsets)), replicates)

    def total(self) -> Floats:
        """Of shape (places, answers, replicates)."""
        first, *others = list(self._by_depth.values()) or [np.zeros(self._shape)]
        return sum(others, first)


def sorted_by_cell(histograms: Histograms, cells: int) -> Histograms:
    matrix = histograms.view(cells)
    return histograms if matrix.has_sorted_indices else Histograms.from_matrix(matrix.copy())


def needed_nodes(tabulations: Iterable[Tabulation]) -> Needed:
    """The nodes that the tabulations use, which are all that a mechanism has to give."""
    by_depth: dict[int, list[Ints]] = {}
    for tabulation in tabulations:
        for depth, terms in tabulation.places.terms.items():
            by_depth.setdefault(depth, []).append(terms.nodes)
    return {depth: distinct(np.concatenate(by_depth[depth])) for depth in sorted(by_depth)}
