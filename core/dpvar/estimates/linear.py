"""The variance of rows under the linear part of the mechanism."""

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats
from dpvar.estimates.certainty import remainder_weights
from dpvar.mechanisms.interface import Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.places import AREA, Places
from dpvar.queries.statistics import Linear, Ratio

MAX_CELLS_FOR_CLOSED_FORM = 4096
"""A closed form can cost the schema's size squared. Beyond this, a row that never moved has no interval."""


def linear_variance(
    mechanism: Mechanism, piece: Piece, released: Floats, wanted: Bools | bool = True
) -> Floats:
    """The variance of each `wanted` row. Quantiles have none, and other rows may be left as NaN.

    A ratio r = a / b takes the delta method: var(a - r b) / b^2, with cov(a, b) found from var(b - a).
    """
    places = piece.tabulation.places
    chosen = np.broadcast_to(wanted, piece.rows).reshape(len(places), -1).sum(axis=1) > 0
    if not isinstance(piece.statistic, Linear | Ratio):
        return np.full(piece.rows, np.nan)
    variances = piece.parts_of(_answer_variances(mechanism, places, piece.tabulation.weights, chosen))
    if isinstance(piece.statistic, Linear):
        return variances[:, 0]
    top, bottom = variances.T
    remainder = _answer_variances(mechanism, places, remainder_weights(piece), chosen).reshape(-1)
    ratio, denominator = piece.values(released), piece.parts_of(released)[:, 1]
    combined = (1 - ratio) * (top - ratio * bottom) + ratio * remainder
    return np.asarray(np.maximum(combined, 0) / np.where(denominator > 0, denominator, np.nan) ** 2)


def _answer_variances(
    mechanism: Mechanism, places: Places, weights: sparse.csr_array, chosen: Bools
) -> Floats:
    variances = np.full((len(places), weights.shape[0]), np.nan)
    if places.level == AREA:
        for place in np.flatnonzero(chosen).tolist():
            members = places.members(place)
            variances[place] = mechanism.covariance(members, weights, members, weights) if members else 0
    else:
        [(depth, terms)] = places.terms.items()
        nodes, positions = np.unique(terms.nodes[chosen], return_inverse=True)
        variances[chosen] = mechanism.variance(depth, nodes, weights)[positions]
    return np.maximum(variances, 0)
