"""The least and the greatest that a row's true answer can be."""

from weakref import ref

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, distinct
from dpvar.mechanisms.interface import ExactMargin, Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.statistics import Ratio
from dpvar.queries.tabulation import Tabulation
from dpvar.release.histograms import Histograms
from dpvar.release.model import Release


def row_limits(release: Release, mechanism: Mechanism, piece: Piece, value: Floats) -> tuple[Floats, Floats]:
    low, high = (np.full(piece.rows, limit, float) for limit in piece.of_cells.limits)
    if type(piece.statistic) is Ratio and not piece.statistic.is_share:
        high[np.tile(_is_part_of_base(piece), len(piece.tabulation.places))] = 1
    if not piece.statistic.additive:
        # Taking one geography away from another can leave a ratio outside the limits that counts would set.
        free = piece.signed & ((value < low) | (value > high))
        low[free], high[free] = -np.inf, np.inf
    elif release.has_counts:
        for margin in mechanism.traits.exact_margins:
            least, most = _within(release, margin, piece.tabulation)
            if release.schema.variables:  # They are in no exact sum.
                beyond = abs(piece.tabulation.weights) @ (margin.rows < 0) > 0
                beyond = np.tile(beyond, len(piece.tabulation.places))
                least[beyond], most[beyond] = -np.inf, np.inf
            low, high = np.maximum(low, np.minimum(least, value)), np.minimum(high, np.maximum(most, value))
        low[~(piece.signed | _may_be_negative(release, piece))] = 0
    return low, high


def _may_be_negative(release: Release, piece: Piece) -> bool:
    """Whether it adds up an amount, such as a profit, whose bounds go below zero."""
    measures = (
        np.unique(piece.tabulation.weights.indices // release.schema.count_cells)
        if release.schema.sums
        else ()
    )
    return any(release.spec.sums[measure - 1].bounds[0] < 0 for measure in measures if measure)


def _is_part_of_base(piece: Piece) -> Bools:
    """For each of a ratio's cells: whether the denominator counts everyone that the numerator does."""
    weights, (tops, bases) = piece.tabulation.weights, piece.parts.T
    counted = weights[tops].tocoo()
    beyond = counted.data > weights[bases[counted.row], counted.col] if counted.nnz else []
    return np.asarray(np.bincount(counted.row[beyond], minlength=len(tops)) == 0)


def _within(release: Release, margin: ExactMargin, tabulation: Tabulation) -> tuple[Floats, Floats]:
    """The answers if everyone in each exact count had the least weight that any has, or the greatest."""
    tree, places = release.tree, tabulation.places
    least, most = np.zeros((2, *tabulation.shape))
    if not places.terms:
        return least.reshape(-1), most.reshape(-1)
    stride = tree.size(margin.depth)
    keys = [
        min(depth, margin.depth) * stride + tree.ancestors(depth, terms.nodes, min(depth, margin.depth))
        for depth, terms in places.terms.items()
    ]
    holders = distinct(joined := np.concatenate(keys))
    of_terms = holders.searchsorted(joined)
    reaches = tabulation.facts.under(margin, lambda weights: _Reaches(margin.rows.clip(0), weights))

    owners = np.concatenate([terms.places for terms in places.terms.values()])
    amounts = np.concatenate([terms.weights for terms in places.terms.values()])
    for sign, reach in reaches.of(release, margin, *np.divmod(holders, stride)).items():
        for side in [1] if places.plain else _signs(amounts):
            shape = (len(places), len(holders))
            moved = (
                reach[of_terms] if places.plain else _largest(owners, of_terms, side * amounts, shape) @ reach
            )
            if side == sign:
                most += moved
            else:
                least -= moved
    return least.reshape(-1), most.reshape(-1)


class _Reaches:
    """How far answers go each way if everyone in a node's exact sums has the largest weight of that sign."""

    def __init__(self, sums: Ints, weights: sparse.csr_array) -> None:
        answers = np.repeat(np.arange(weights.shape[0]), np.diff(weights.indptr))
        shape = (int(sums.max()) + 1, weights.shape[0])
        self._heaviest = {
            sign: _largest(sums[weights.indices], answers, sign * weights.data, shape)
            for sign in _signs(weights.data)
        }
        self._last: tuple[object, dict[int, Floats]] = None, {}

    def of(self, release: Release, margin: ExactMargin, depths: Ints, nodes: Ints) -> dict[int, Floats]:
        """By sign, of shape (nodes, answers). The last lone node is remembered: it is often the state."""
        lone, (last, found) = len(nodes) == 1 and (ref(release), depths[0], nodes[0]), self._last
        if lone != last:
            exact = _exact_sums(release, margin, depths, nodes)
            found = {sign: (exact @ weights).toarray() for sign, weights in self._heaviest.items()}
            if lone:
                self._last = lone, found
        return found


def _exact_sums(release: Release, margin: ExactMargin, depths: Ints, nodes: Ints) -> sparse.csr_array:
    """Of shape (nodes, the margin's sums), for nodes in order of depth."""
    by_depth = {depth: nodes[depths == depth] for depth in np.unique(depths)}
    if margin.totals is not None:
        totals = np.concatenate([margin.totals[depth][own] for depth, own in by_depth.items()])
        return sparse.csr_array(totals[:, None])
    held = Histograms.stack([release.counts[depth].take(own) for depth, own in by_depth.items()])
    held, shape = held.keep(margin.rows[held.cells] >= 0), (len(nodes), int(margin.rows.max()) + 1)
    exact = sparse.csr_array((held.values, margin.rows[held.cells], held.starts), shape)
    exact.sum_duplicates()
    return exact


def _signs(values: Floats) -> list[int]:
    return [sign for sign in (1, -1) if (sign * values > 0).any()]


def _largest(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> sparse.csr_array:
    """The greatest positive value at each position."""
    positive = values > 0
    keys, positions = np.unique((rows.astype(np.int64) * shape[1] + columns)[positive], return_inverse=True)
    largest = np.zeros(len(keys))
    np.maximum.at(largest, positions, values[positive])
    starts = np.searchsorted(keys, np.arange(shape[0] + 1) * shape[1])
    return sparse.csr_array((largest, keys % shape[1], starts), shape)
