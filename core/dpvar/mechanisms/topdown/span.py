"""The answers that a set of margins determines."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Floats
from dpvar.errors import LimitError
from dpvar.solvers.layout import Margins

MAX_CROSSING_ROWS = 3_000


def margin_matrix(margins: Margins, margin: int, allowed: Bools) -> sparse.csr_array:
    """A margin's 0/1 rows over the allowed cells, of shape (rows that have such a cell, cells)."""
    cells = np.flatnonzero(allowed)
    labels, rows = np.unique(margins.labels[margin][cells], return_inverse=True)
    return sparse.csr_array((np.ones(len(cells)), (rows, cells)), shape=(len(labels), len(allowed)))


class Span:
    """The span of some margins' rows, with structural zeros left out."""

    def __init__(self, margins: Margins, spanning: Sequence[int], allowed: Bools) -> None:
        parts = [margin_matrix(margins, margin, allowed) for margin in margins.finest(spanning)]
        self.rows = sparse.vstack([sparse.csr_array((0, len(allowed))), *parts], format="csr")
        if len(parts) < 2:
            self.inverse = sparse.diags_array(1 / self.rows.sum(axis=1), format="csr")
        elif self.rows.shape[0] <= MAX_CROSSING_ROWS:
            gram = (self.rows @ self.rows.T).toarray()
            self.inverse = sparse.csr_array(np.linalg.pinv(gram, rtol=1e-11, hermitian=True))
        else:
            rows = self.rows.shape[0]
            message = f"margins that cross may have {MAX_CROSSING_ROWS:,} rows, and these have {rows:,}."
            raise LimitError.at("mechanism.invariants", f"{message} Merge categories.")

    def project(self, vectors: Floats) -> Floats:
        """Each column's nearest point in the span."""
        return np.asarray(self.rows.T @ (self.inverse @ (self.rows @ vectors)))

    def holds(self, weights: sparse.csr_array) -> Bools:
        """Which rows of `weights` lie in the span."""
        whole, sums = weights.power(2).sum(axis=1), weights @ self.rows.T
        held = np.asarray(whole - (sums @ self.inverse).multiply(sums).sum(axis=1) <= 1e-9 * whole)
        if not held.any():
            return held
        # Squares cancel too soon to see a small weight beside a large one, so these are checked directly.
        likely = weights[np.flatnonzero(held)]
        missed = abs(likely - likely @ self.rows.T @ self.inverse @ self.rows).max(axis=1).toarray()
        held[held] = missed.reshape(-1) <= 1e-12 * np.sqrt(whole[held])
        return held
