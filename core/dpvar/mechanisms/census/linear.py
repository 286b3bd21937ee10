"""The closed form of a 2020 preset: TopDown linearised about the release, on the spine.

As in `topdown.linear`, a weighted sum of nodes has the error sum of c_n e_n, where e_n is the error of node
n's own fit. With weight w_n on a child, and p the mean of its family's weights by their gains, c_n = w_n - p,
and p passes to the parent. So a family adds

    sum of w_n^2 U_n  -  2 p sum of w_n U_n  +  p^2 sum of U_n

to a variance, and only the last sum runs over nodes with no weight.

Most of a node's 2,016 cells are empty, and non-negativity keeps nearly all noise out of those. So U_n is the
lesser of the linear mechanism's variance and 1 / sum of (1 / V_m), over the measurements m that can give the
answer, where V_m is the variance of m's answer over the node's filled rows alone. A row with fewer people
than its noise's standard deviation counts in proportion.
"""

import threading
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from scipy import sparse

from dpvar.arrays import Floats, Ints, concatenated_ranges, offsets, sums_by
from dpvar.effort import checkpoint
from dpvar.mechanisms.census.frame import STATE
from dpvar.mechanisms.census.production import Production
from dpvar.mechanisms.census.stage import SpineRun
from dpvar.mechanisms.interface import BLOCK_ENTRIES, Members
from dpvar.mechanisms.topdown.design import Design
from dpvar.mechanisms.topdown.linear import LinearPart
from dpvar.release.tree import Tree

_ANSWERS_AT_ONCE = 64
_REMEMBERED: LRUCache[tuple[Design, int, bytes], float] = LRUCache(1 << 16)
_LEVELS: LRUCache[tuple[object, int, bytes], Floats] = LRUCache(1 << 26, lambda level: level.nbytes + 500)
_LOCK = threading.Lock()


class _Term(NamedTuple):
    """One depth's part of some variances."""

    depth: int
    nodes: Ints
    own: sparse.csr_array
    """The factor of each node's U_n in each row."""
    firsts: Ints | None = None
    """Where each family starts among `nodes`. Roots have none."""
    shared: sparse.csr_array | None = None
    """The factor of each family's sum of U_n in each row."""


class LocalLinear:
    """The mean over some completions. `runs` has the stages of each part of each."""

    def __init__(
        self,
        tree: Tree,
        production: Production,
        cell_map: Ints,
        runs: Sequence[Sequence[SpineRun]],
        draws: int,
    ) -> None:
        self._tree, self._production, self._cell_map, self._draws = tree, production, cell_map, draws
        self._spines = [_Spine(run, tree.size(tree.leaf_depth)) for stages in runs for run in stages]

    def variance(self, depth: int, nodes: Ints, weights: sparse.csr_array) -> Floats:
        return self._variances(self._leaves(depth, nodes), weights)

    def sum_variances(self, sums: Sequence[Members], weights: sparse.csr_array) -> Floats:
        """Together, since most of the work is for each node and answer, whichever sums it is in."""
        step, found = max(BLOCK_ENTRIES * 16 // self._tree.size(self._tree.leaf_depth), 1), []
        for start in range(0, len(sums), step):
            checkpoint()
            found.append(self._variances(self._summed(sums[start : start + step]), weights))
        return np.concatenate(found)

    def _leaves(self, depth: int, nodes: Ints) -> sparse.csr_array:
        """Which leaves each node holds, of shape (nodes, leaves)."""
        tree = self._tree
        leaves = tree.descendants(depth, nodes, tree.leaf_depth)
        sizes = np.diff(tree.descendant_starts(depth, tree.leaf_depth))[nodes]
        rows = np.repeat(np.arange(len(nodes)), sizes)
        return sparse.csr_array(
            (np.ones(len(rows)), (rows, leaves)), shape=(len(nodes), tree.size(tree.leaf_depth))
        )

    def _summed(self, sums: Sequence[Members]) -> sparse.csr_array:
        """Each leaf's weight in each sum, of shape (sums, leaves)."""
        nothing, parts = (np.zeros(0, np.int64), np.zeros(0)), []
        for depth in sorted({depth for one in sums for depth in one}):
            nodes, amounts = zip(*(one.get(depth, nothing) for one in sums), strict=True)
            starts = offsets(np.array([len(some) for some in nodes]))
            owners = sparse.csr_array((np.concatenate(amounts), np.arange(starts[-1]), starts))
            parts.append(owners @ self._leaves(depth, np.concatenate(nodes)))
        return sum(parts[1:], parts[0])

    def _variances(self, leaves: sparse.csr_array, weights: sparse.csr_array) -> Floats:
        """Of each weighted sum of leaves, of shape (sums, answers)."""
        found = np.zeros((leaves.shape[0], weights.shape[0]))
        for spine in self._spines:
            terms = spine.terms(leaves)
            nodes = max((len(used) for _, used, *_ in terms), default=1)
            width = int(
                np.clip(BLOCK_ENTRIES // max(nodes, spine.run.stage.schema.size), 1, _ANSWERS_AT_ONCE)
            )
            for start in range(0, weights.shape[0], width):
                own = self._in_stage(weights[start : start + width], spine.run)
                found[:, start : start + width] += spine.variances(terms, own) + spine.between_parts(
                    leaves, own
                )
        return found / self._draws

    def _in_stage(self, weights: sparse.csr_array, run: SpineRun) -> Floats:
        """Of shape (answers, the stage's cells). An earlier stage's error passes on in proportion."""
        stage, rates = run.stage, self._production.rates.reshape(-1)
        cells = np.flatnonzero((self._cell_map >= 0) & (rates > 0))
        shares = rates[cells] / sums_by(stage.of_cell, rates)[stage.of_cell[cells]]
        shape = (weights.shape[1], stage.schema.size)
        return np.asarray(
            (
                weights @ sparse.csr_array((shares, (self._cell_map[cells], stage.of_cell[cells])), shape)
            ).toarray()
        )


class _Spine:
    def __init__(self, run: SpineRun, leaves: int) -> None:
        self.run, design, self._identity = run, run.design, object()
        owners = run.leaves[run.spine.starts[-1][:-1]]
        nodes = np.flatnonzero(owners >= 0)
        self._of_leaves = sparse.csr_array(
            (np.ones(len(nodes)), (owners[nodes], nodes)), (leaves, len(owners))
        )
        self._factors, self._filled, self._gains = {}, {}, {}
        for depth in run.depths:
            measurement = [margin for _, margin in design.measured[depth]].index(design.margins.detail)
            variances = design.noise[depth].variances()[:, measurement]
            self._factors[depth] = (variances / variances[0])[run.classes[depth]]
            self._filled[depth] = run.counts[depth].matrix(run.stage.schema.size)
            if depth > run.top:
                factors, starts = self._factors[depth], run.child_starts[depth - 1]
                parents = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
                gains = factors / np.add.reduceat(factors, starts[:-1])[parents]
                self._gains[depth] = sparse.csr_array((gains, parents, np.arange(len(gains) + 1))), parents

    def _weights(self, of_leaves: sparse.csr_array) -> dict[int, sparse.csr_array]:
        """By depth: the weight w_n of each node in each row."""
        run = self.run
        weights = {run.depths[-1]: of_leaves @ self._of_leaves}
        for depth in reversed(run.depths[1:]):
            weights[depth - 1] = weights[depth] @ self._gains[depth][0]
        return weights

    def terms(self, leaves: sparse.csr_array) -> list[_Term]:
        run, terms, weights = self.run, list[_Term](), self._weights(leaves)
        for depth in run.depths:
            w = weights[depth]
            if depth == run.top:
                own = sparse.csr_array(w.multiply(w))
                terms.append(_Term(depth, used := np.unique(own.indices), own[:, used]))
                continue
            p = weights[depth - 1]
            own = w.multiply(w) - 2 * _by_parent(w, p, self._gains[depth][1])
            shared = sparse.csr_array(p.multiply(p))
            families, starts = np.unique(p.indices), run.child_starts[depth - 1]
            used = concatenated_ranges(starts[families], starts[families + 1])
            firsts = np.searchsorted(used, starts[families])
            terms.append(_Term(depth, used, sparse.csr_array(own)[:, used], firsts, shared[:, families]))
        return [term for term in terms if len(term.nodes)]

    def variances(self, terms: list[_Term], weights: Floats) -> Floats | float:
        found: Floats | float = 0.0
        for depth, used, own, firsts, shared in terms:
            variances = np.broadcast_to(_linear(self.run.design, depth, weights), (len(used), len(weights)))
            if self.run.design.spec.nonnegative:
                variances = np.minimum(variances, self._over_filled(depth, used, weights))
            variances = variances * self._factors[depth][used, None]
            found = (
                found
                + own @ variances
                + (0 if firsts is None else shared @ np.add.reduceat(variances, firsts))
            )
        return found

    def _over_filled(self, depth: int, nodes: Ints, weights: Floats) -> Floats:
        """Remembered where most of a level is asked for, as it is by one districting plan after another."""
        size = self._filled[depth].shape[0]
        if 2 * len(nodes) <= size:
            return self._computed(depth, nodes, weights)
        keys = [(self._identity, depth, blake2b(row.tobytes(), digest_size=16).digest()) for row in weights]
        with _LOCK:
            found = {i: _LEVELS[key] for i, key in enumerate(keys) if key in _LEVELS}
        if new := [i for i in range(len(keys)) if i not in found]:
            found |= zip(
                new, map(np.copy, self._computed(depth, np.arange(size), weights[new]).T), strict=True
            )
            with _LOCK:
                _LEVELS.update((keys[i], found[i]) for i in new if 2 * found[i].nbytes < _LEVELS.maxsize)
        return np.column_stack([found[i][nodes] for i in range(len(keys))])

    def _computed(self, depth: int, nodes: Ints, weights: Floats) -> Floats:
        design, filled = self.run.design, self._filled[depth][nodes]
        precision = np.zeros((len(nodes), len(weights)))
        for (_, margin), variance in zip(
            design.measured[depth], design.noise[depth].variances()[0], strict=True
        ):
            rows, firsts = _rows_of(design, margin)
            by_row = weights[:, firsts]
            gives = np.isclose(by_row[:, rows.indices], weights[:, np.sort(design.domain)]).all(axis=1)
            if gives.any():
                squares = by_row[gives] ** 2
                held = np.maximum(
                    (filled @ rows / np.sqrt(variance)).minimum(1) @ squares.T, squares.max(axis=1)
                )
                with np.errstate(divide="ignore"):
                    precision[:, gives] += 1 / (variance * held)
        return 1 / precision

    def between_parts(self, leaves: sparse.csr_array, weights: Floats) -> Floats | float:
        """What the people who move between a state's two parts add."""
        firsts, variances = self.run.split_states
        if not len(firsts) or self.run.design.constraints.invariants(STATE + 1):
            return 0.0
        w = self._weights(leaves)[STATE]
        gaps = (w[:, firsts] - w[:, firsts + 1]).power(2)
        mean = weights[:, self.run.design.domain].mean(axis=1)
        return np.outer(gaps @ (variances.prod(axis=0) / variances.sum(axis=0)), mean**2)


def _by_parent(weights: sparse.csr_array, of_parents: sparse.csr_array, parents: Ints) -> sparse.csr_array:
    """Each weight times that of its node's parent in the same row."""
    if not weights.nnz:
        return weights
    rows = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
    above = np.asarray(of_parents[rows, parents[weights.indices]]).reshape(-1)
    return sparse.csr_array((weights.data * above, weights.indices, weights.indptr), weights.shape)


@lru_cache(256)
def _rows_of(design: Design, margin: int) -> tuple[sparse.csr_array, Ints]:
    """Which of a margin's rows each possible cell is in, of shape (cells, rows), and one cell of each row."""
    cells = np.sort(design.domain)
    _, firsts, rows = np.unique(design.margins.labels[margin][cells], True, True)
    return sparse.csr_array(
        (np.ones(len(cells)), (cells, rows)), (len(design.margins.labels[0]), len(firsts))
    ), cells[firsts]


_linear_part = lru_cache(16)(LinearPart)


def _linear(design: Design, depth: int, weights: Floats) -> Floats:
    """The variance of each answer in a node's own fit, with no share moved to it."""
    keys = [(design, depth, blake2b(row.tobytes(), digest_size=16).digest()) for row in weights]
    with _LOCK:
        found = np.array([_REMEMBERED.get(key, np.nan) for key in keys])
    if len(new := np.flatnonzero(np.isnan(found))):
        # The last bits depend on which answers were solved together, so they are dropped.
        found[new] = (
            _linear_part(design).own_variances(depth, sparse.csr_array(weights[new])).astype(np.float32)
        )
        with _LOCK:
            _REMEMBERED.update((keys[answer], found[answer]) for answer in new)
    return found
