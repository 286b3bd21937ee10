"""The rows that steps B and C share: each child's constraints, and the parent's equation.

A table of shape (cells, children) is flattened in C order.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dpvar.arrays import Floats, Ints
from dpvar.kernels.problem import Layout, NodeProblem
from dpvar.solvers.highs import Programme


def term_rows(problem: NodeProblem, term: int) -> slice:
    return slice(problem.row_starts[term], problem.row_starts[term + 1])


def _margin(problem: NodeProblem, term: int) -> sparse.csr_array:
    span, cells = term_rows(problem, term), np.arange(len(problem.parent))
    entries = (np.ones(len(cells)), (problem.rows[term] - span.start, cells))
    return sparse.csr_array(entries, shape=(span.stop - span.start, len(cells)))


def term_matrix(problem: NodeProblem, term: int) -> sparse.csr_array:
    """From a flattened table to a term's sums, flattened from shape (rows, children)."""
    return sparse.kron(_margin(problem, term), sparse.eye_array(problem.children), format="csr")


def constraint_terms(layout: Layout) -> range:
    return range(layout.measurements, layout.measurements + layout.constraints)


def require_constraints(
    programme: Programme, layout: Layout, problem: NodeProblem, on: Ints, floors: Floats, play: float = 0.0
) -> None:
    """Holds the table `floors + v[on]` to each child's constraints, widened by `play`."""
    for term in constraint_terms(layout):
        matrix, span = term_matrix(problem, term), term_rows(problem, term)
        rows = slice(span.start - len(problem.noisy), span.stop - len(problem.noisy))
        lower, upper = (limit[rows, : problem.children].ravel() for limit in (problem.lower, problem.upper))
        programme.require([(matrix, on)], lower - matrix @ floors - play, upper - matrix @ floors + play)


def require_parent(
    programme: Programme,
    problem: NodeProblem,
    on: Ints,
    floors: Floats,
    kept: Sequence[int] | None,
    whole: bool = False,
) -> None:
    """Makes the children of the table `floors + v[on]` add up to the parent.

    The failsafe passes `kept`: then only those terms of the parent must be met, and the cells may miss by
    the least possible L1 distance, plus one.
    """
    if problem.is_root:
        return
    cells = len(problem.parent)
    children = sparse.kron(sparse.eye_array(cells), np.ones((1, problem.children)), format="csr")
    wanted = problem.parent - children @ floors
    if kept is None:
        programme.require([(children, on)], wanted, wanted)
        return
    for term in kept:
        margin = _margin(problem, term)
        programme.require([(margin @ children, on)], margin @ wanted, margin @ wanted)
    over, under = programme.variables(cells, 0), programme.variables(cells, 0)
    programme.require([(children, on), (-1.0, over), (1.0, under)], wanted, wanted)
    misses = np.concatenate([over, under])
    least = programme.linear(programme.spread(misses, 1), on if whole else None)[misses].sum()
    programme.require([(sparse.csr_array(np.ones((1, 2 * cells))), misses)], 0, least + 1 + 1e-7)
