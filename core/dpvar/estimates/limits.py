"""The least and the greatest that a row's true answer can be."""

import numpy as np
from scipy import sparse

from dpvar.arrays import Floats, Ints
from dpvar.mechanisms.interface import ExactMargin, Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.tabulation import Tabulation
from dpvar.release.model import Release


def row_limits(release: Release, mechanism: Mechanism, piece: Piece, value: Floats) -> tuple[Floats, Floats]:
    low, high = (np.full(piece.rows, limit, float) for limit in piece.of_cells.limits)
    if not piece.statistic.additive:
        # Taking one geography away from another can leave a ratio outside the limits that counts would set.
        free = piece.signed & ((value < low) | (value > high))
        low[free], high[free] = -np.inf, np.inf
    elif mechanism.traits.nonnegative and release.has_counts:
        for margin in mechanism.traits.exact_margins:
            least, most = _within(release, margin, piece.tabulation)
            low, high = np.maximum(low, np.minimum(least, value)), np.minimum(high, np.maximum(most, value))
        low[~piece.signed] = 0
        low[piece.counts] = -np.inf  # Each formula has its own rule for a count's lower end.
    return low, high


def _within(release: Release, margin: ExactMargin, tabulation: Tabulation) -> tuple[Floats, Floats]:
    """The answers if everyone in each exact count had the least weight that any has, or the greatest."""
    cells, tree, places = release.schema.size, release.tree, tabulation.places
    if not places.terms:
        return np.zeros(tabulation.size), np.zeros(tabulation.size)
    groups = sparse.csr_array((np.ones(cells), margin.rows, np.arange(cells + 1)))
    stride = tree.size(margin.depth)
    keys = [
        min(depth, margin.depth) * stride + tree.ancestors(depth, terms.nodes, min(depth, margin.depth))
        for depth, terms in places.terms.items()
    ]
    holders, of_terms = np.unique(np.concatenate(keys), return_inverse=True)
    depths, nodes = np.divmod(holders, stride)
    counts = [release.counts[depth].take(nodes[depths == depth]).matrix(cells) for depth in np.unique(depths)]
    exact = sparse.vstack(counts, format="csr") @ groups

    owners = np.concatenate([terms.places for terms in places.terms.values()])
    amounts = np.concatenate([terms.weights for terms in places.terms.values()])
    weights = tabulation.weights.tocoo()
    added, taken = (
        _largest(owners, of_terms, sign * amounts, (len(places), len(holders))) for sign in (1, -1)
    )
    shape = (weights.shape[0], groups.shape[1])
    up, down = (
        (exact @ _largest(weights.row, margin.rows[weights.col], sign * weights.data, shape).T).toarray()
        for sign in (1, -1)
    )
    return -(added @ down + taken @ up).reshape(-1), (added @ up + taken @ down).reshape(-1)


def _largest(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> sparse.csr_array:
    """The greatest positive value at each position."""
    positive = values > 0
    keys, positions = np.unique((rows.astype(np.int64) * shape[1] + columns)[positive], return_inverse=True)
    largest = np.zeros(len(keys))
    np.maximum.at(largest, positions, values[positive])
    return sparse.csr_array((largest, np.divmod(keys, shape[1])), shape=shape)
