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

The DHC's sparse stages have no such form. An answer that they divide gets the noise of one of their cells or,
if it is less, that of sharing the node's people out at random. That is right only for counts near
zero, which is where a bootstrap needs it.
"""

import threading
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from scipy import sparse

from dpvar.arrays import Floats, Ints, concatenated_ranges, distinct, offsets
from dpvar.effort import checkpoint
from dpvar.mechanisms.census.frame import STATE
from dpvar.mechanisms.census.shown import Shown
from dpvar.mechanisms.census.stage import SpineRun
from dpvar.mechanisms.interface import BLOCK_ENTRIES, Members
from dpvar.mechanisms.topdown.design import Design
from dpvar.mechanisms.topdown.linear import LinearPart
from dpvar.release.tree import Tree

_ANSWERS_AT_ONCE = 64
_ALIKE = 1e-12
"""Weights whose relative variance is less differ only by rounding."""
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

    def __init__(self, tree: Tree, shown: Shown, runs: Sequence[Sequence[SpineRun]], draws: int) -> None:
        self._tree, self._draws, leaves = tree, draws, tree.size(tree.leaf_depth)
        shares = [
            shown.shares(number)
            for number, run in enumerate(runs[0] if runs else ())
            if not run.stage.is_sparse
        ]
        self._spines = [
            (_Spine(run, leaves), shares[min(number, len(shares) - 1)])
            for stages in runs
            for number, run in enumerate(stages)
        ]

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
        for spine, shares in self._spines:
            terms = spine.terms(leaves)
            nodes = max((len(used) for _, used, *_ in terms), default=1)
            width = int(
                np.clip(BLOCK_ENTRIES // max(nodes, spine.run.stage.schema.size), 1, _ANSWERS_AT_ONCE)
            )
            for start in range(0, weights.shape[0], width):
                some = weights[start : start + width]
                own = (some @ shares).toarray()  # An earlier stage's error passes on in proportion.
                if spine.run.stage.is_sparse:
                    squares = some.power(2)
                    spreads = np.maximum((squares @ shares).toarray() - own**2, 0)
                    variance = partial(spine.near_zero, spreads, squares.max(axis=1).toarray().ravel())
                else:
                    variance = partial(spine.linearised, own)
                    found[:, start : start + width] += spine.between_parts(leaves, own)
                found[:, start : start + width] += spine.variances(terms, variance)
        return found / self._draws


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
                terms.append(_Term(depth, used := distinct(own.indices), own[:, used]))
                continue
            (gains, parents), p = self._gains[depth], weights[depth - 1]
            # A family whose weights are all alike adds nothing, as do all those within a whole county.
            is_uneven = w.multiply(w) @ gains > p.multiply(p) * (1 + _ALIKE)
            w, p = _by_parent(w, is_uneven, parents), sparse.csr_array(p.multiply(is_uneven))
            own = w.multiply(w) - 2 * _by_parent(w, p, parents)
            shared = sparse.csr_array(p.multiply(p))
            families, starts = distinct(is_uneven.indices), run.child_starts[depth - 1]
            used = concatenated_ranges(starts[families], starts[families + 1])
            firsts = np.searchsorted(used, starts[families])
            terms.append(_Term(depth, used, sparse.csr_array(own)[:, used], firsts, shared[:, families]))
        return [term for term in terms if len(term.nodes)]

    def linearised(self, weights: Floats, depth: int, nodes: Ints) -> Floats:
        """U_n, of shape (nodes, answers)."""
        variances = np.broadcast_to(_linear(self.run.design, depth, weights), (len(nodes), len(weights)))
        if self.run.design.spec.nonnegative:
            variances = np.minimum(variances, self._over_filled(depth, nodes, weights))
        return np.asarray(variances * self._factors[depth][nodes, None])

    def near_zero(self, spreads: Floats, heaviest: Floats, depth: int, nodes: Ints) -> Floats:
        """The same for a sparse stage. `spreads` has the variance of an answer's weights in each cell."""
        noise = self.run.design.noise[depth].variances()[self.run.classes[depth][nodes]] * heaviest
        shared = heaviest + 2 * (self._filled[depth][nodes] @ spreads.T)
        return np.asarray(np.minimum(noise, shared) * (spreads.max(axis=1) > 1e-12))

    def variances(self, terms: list[_Term], of_nodes: Callable[[int, Ints], Floats]) -> Floats | float:
        found: Floats | float = 0.0
        for depth, used, own, firsts, shared in terms:
            variances = of_nodes(depth, used)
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
                squares, counts = by_row[gives] ** 2, filled @ rows
                counts.data = np.minimum(counts.data / np.sqrt(variance), 1)
                held = np.maximum(counts @ squares.T, squares.max(axis=1))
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
    of_parents = of_parents.sorted_indices()  # Or each look-up would read its whole row.
    above = np.asarray(of_parents[rows, parents[weights.indices]]).reshape(-1)
    kept = above != 0
    entries = (weights.data * above)[kept], weights.indices[kept], offsets(kept)[weights.indptr]
    return sparse.csr_array(entries, weights.shape)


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
