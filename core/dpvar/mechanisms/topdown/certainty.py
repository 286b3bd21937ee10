"""Which answers TopDown's constraints fix."""

import numpy as np
from scipy import sparse

from dpvar.arrays import Bools, Ints
from dpvar.mechanisms.interface import Certainty, ExactMargin
from dpvar.mechanisms.topdown.design import Design
from dpvar.mechanisms.topdown.span import Span, margin_matrix


def certainty(design: Design, depth: int, nodes: Ints, weights: sparse.csr_array) -> Ints:
    """A `Certainty` for each node and answer, of shape (nodes, answers)."""
    constraints, table = design.constraints, design.table
    weights = sparse.csr_array(weights @ sparse.diags_array(constraints.allowed.astype(float)))
    weights.eliminate_zeros()
    used = sparse.csr_array(weights != 0, dtype=float)
    kinds = np.zeros((len(nodes), weights.shape[0]), np.int8)

    # An only child copies its parent, and so has the parent's invariants too.
    copies, ancestors = np.ones(len(nodes), bool), nodes
    for above in range(depth, min(depth, table.top_depth) - 1, -1):
        exact = constraints.invariants(above)
        if exact and copies.any():
            kinds[np.ix_(copies, Span(design.margins, exact, constraints.allowed).holds(weights))] = (
                Certainty.INVARIANT
            )
        if design.spec.nonnegative and table.has_counts:
            for margin in exact:
                rows = margin_matrix(design.margins, margin, constraints.allowed)
                distinct, position = np.unique(ancestors, return_inverse=True)
                filled = table.counts[above].take(distinct).matrix(table.schema.size) @ rows.T
                kinds[_all_empty(filled, rows, used)[position]] = Certainty.INVARIANT
        if above > 0:
            ancestors = table.tree.ancestors(above, ancestors, above - 1)
            copies &= np.diff(table.tree.child_starts[above - 1])[ancestors] == 1

    kinds[:, np.diff(used.indptr) == 0] = Certainty.STRUCTURAL_ZERO
    for margin in {row.margin for row in constraints.bounded} if table.has_counts else ():
        columns = [c for c, row in enumerate(constraints.bounded) if row.margin == margin]
        closed = constraints.limits[depth][1][nodes][:, columns] <= 0
        inside = np.stack([used @ constraints.bounded[c].cells.astype(float) for c in columns])
        some = closed.any(axis=1)
        kinds[some] = np.where(
            closed[some] @ inside == np.diff(used.indptr), Certainty.STRUCTURAL_ZERO, kinds[some]
        )
    return kinds


def exact_margins(design: Design) -> tuple[ExactMargin, ...]:
    depths = range(len(design.table.tree.levels))
    deepest = {margin: depth for depth in depths for margin in design.constraints.invariants(depth)}
    return tuple(ExactMargin(depth, design.margins.labels[margin]) for margin, depth in deepest.items())


def _all_empty(filled: sparse.csr_array, rows: sparse.csr_array, used: sparse.csr_array) -> Bools:
    """For each node and answer: whether all its cells lie in invariant rows that hold nobody."""
    return np.asarray((filled @ (rows @ used.T)).toarray() == 0)
