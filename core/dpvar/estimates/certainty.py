"""Which rows the mechanism does not let vary."""

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats, Ints, even_batches
from dpvar.estimates.rows import Estimate
from dpvar.flags import CERTAIN, Flag
from dpvar.mechanisms.interface import Certainty, Mechanism
from dpvar.queries.compiled import Piece
from dpvar.queries.places import Places
from dpvar.queries.statistics import Ratio

_ANSWERS_AT_ONCE = 2**22


def answer_certainty(mechanism: Mechanism, places: Places, weights: sparse.csr_array) -> Ints:
    """A `Certainty` of shape (places, answers). A sum is certain if all of its terms are."""
    if places.plain and len(places) == 1:
        kinds = np.array(mechanism.certainty(*places.plain, weights), np.int64)
    else:
        kinds = _of_sums(mechanism, places, weights)
    kinds[:, np.diff(weights.indptr) == 0] = Certainty.STRUCTURAL_ZERO
    return kinds


def _of_sums(mechanism: Mechanism, places: Places, weights: sparse.csr_array) -> Ints:
    seen = np.zeros((len(places), weights.shape[0]), np.int8)
    for depth, terms in places.terms.items():
        for span in even_batches(len(terms.nodes), weights.shape[0], _ANSWERS_AT_ONCE):
            nodes, positions = np.unique(terms.nodes[span], return_inverse=True)
            owners, firsts = np.unique(terms.places[span], return_index=True)
            bits = 1 << mechanism.certainty(depth, nodes, weights)
            seen[owners] |= np.bitwise_or.reduceat(bits[positions], firsts)
    least_certain = [Certainty.NOISY, Certainty.INVARIANT]
    return np.select(
        [seen >> kind & 1 == 1 for kind in least_certain], least_certain, Certainty.STRUCTURAL_ZERO
    )


def remainder_weights(piece: Piece) -> sparse.csr_array:
    """For each cell of a ratio: the weights of its denominator less its numerator."""
    weights = piece.tabulation.weights
    remainder = weights[piece.parts[:, 1]] - weights[piece.parts[:, 0]]
    remainder.eliminate_zeros()
    return remainder


def mark_certain(
    estimate: Estimate, mechanism: Mechanism, piece: Piece, kinds: Ints, candidates: Bools | bool = True
) -> None:
    """Flags those `candidates` that cannot vary, given their answers' `kinds`, and zeroes their errors."""
    parts = piece.parts_of(kinds)
    defined = candidates & (np.isfinite(estimate.value) | piece.statistic.additive)
    zero = parts[:, 0] == Certainty.STRUCTURAL_ZERO
    fixed = (parts != Certainty.NOISY).all(axis=1)
    if not piece.statistic.smooth:
        zero[:] = False
    elif isinstance(piece.statistic, Ratio) and (defined & (estimate.value == 1)).any():
        remainder = answer_certainty(mechanism, piece.tabulation.places, remainder_weights(piece))
        fixed |= remainder.reshape(-1) == Certainty.STRUCTURAL_ZERO
    estimate.flag(Flag.STRUCTURAL_ZERO, defined & zero)
    estimate.flag(Flag.INVARIANT, defined & fixed & ~zero)
    certain = estimate.has(CERTAIN)
    estimate.unflag(Flag.NEVER_VARIED, certain)
    estimate.set_errors(certain, 0)


def settle(mechanism: Mechanism, piece: Piece, released: Floats, answers: Floats) -> Ints:
    """Each answer's certainty. Clears solver residue from the certain `answers`, (places, answers, n).

    An answer that did move by half a person is noisy whatever the mechanism says, as one can be in
    replicates that were made elsewhere.
    """
    steady = (answers.max(axis=2) - released < 0.5) & (released - answers.min(axis=2) < 0.5)
    if not steady.any():
        return np.full(released.shape, Certainty.NOISY)
    tabulation = piece.tabulation
    kinds = np.where(
        steady, answer_certainty(mechanism, tabulation.places, tabulation.weights), Certainty.NOISY
    )
    np.copyto(answers, released[..., None], where=(kinds != Certainty.NOISY)[..., None])
    return kinds
