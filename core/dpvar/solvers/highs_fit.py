"""Step B by HiGHS: weighted least squares under the constraints, pass by pass."""

from collections.abc import Sequence

import numpy as np

from dpvar.arrays import Floats, Ints
from dpvar.kernels.problem import Layout, NodeProblem
from dpvar.solvers.highs import Infeasible, Programme
from dpvar.solvers.highs_rows import (
    constraint_terms,
    require_constraints,
    require_parent,
    term_matrix,
    term_rows,
)


def fit(layout: Layout, problem: NodeProblem, kept: Sequence[int] | None = None) -> Floats:
    """The optimum, of shape (cells, children). `kept` is for the failsafe: see `require_parent`."""
    try:
        return _fit_passes(layout, problem, kept, 0.0)
    except Infeasible:
        if layout.integer:
            raise
    # A fractional parent meets its own constraints only to within the slack of the level above.
    return _fit_passes(layout, problem, kept, layout.slack / 2)


def _fit_passes(layout: Layout, problem: NodeProblem, kept: Sequence[int] | None, play: float) -> Floats:
    held: dict[int, Floats] = {}
    for number in range(layout.passes[-1] + 1):
        terms = np.flatnonzero(layout.passes == number).tolist()
        reduced = problem if number == layout.passes[-1] else _merged(layout, problem, terms[-1])
        programme, on, weight, target, start = formulate(layout, reduced, terms, kept, play)
        for term, answers in held.items():
            hold = layout.hold + play
            programme.require([(term_matrix(reduced, term), on)], answers - hold, answers + hold)
        x = programme.quadratic(weight, target, start)[on]
        held |= {term: term_matrix(reduced, term) @ x for term in terms}
    return x.reshape(-1, problem.children)


def formulate(
    layout: Layout,
    problem: NodeProblem,
    terms: Sequence[int],
    kept: Sequence[int] | None = None,
    play: float = 0,
) -> tuple[Programme, Ints, Floats, Floats, Floats]:
    """One pass: the programme, the table's variables, and each variable's weight, target and start.

    A margin row of several cells gets a variable of its own, which keeps the Hessian diagonal and sparse.
    A row of one cell only adds to that cell's weight.
    """
    k, programme = problem.children, Programme()
    on = programme.variables(len(problem.parent) * k, 0 if layout.nonnegative else -np.inf)
    require_constraints(programme, layout, problem, on, np.zeros(len(on)), play)
    require_parent(programme, problem, on, np.zeros(len(on)), kept)
    weight, moment, sums = np.zeros(len(on)), np.zeros(len(on)), []
    for term in terms:
        matrix, noisy = term_matrix(problem, term), problem.noisy[term_rows(problem, term), :k].ravel()
        weights = np.resize(problem.weight[term, :k], len(noisy))
        alone = np.diff(matrix.indptr) == 1
        weight += matrix.T @ (weights * alone)
        moment += matrix.T @ (weights * noisy * alone)
        sums.append((matrix[~alone], weights[~alone], noisy[~alone]))
    detail = problem.noisy[problem.rows[layout.measurements - 1], :k].flatten()
    target = np.divide(moment, weight, out=detail, where=weight > 0)
    x = np.maximum(target, programme.lower[on])
    start = np.concatenate([x, np.zeros(len(programme.lower) - len(on))])
    weight, target = programme.spread(on, weight), programme.spread(on, target)
    for matrix, weights, noisy in sums:
        programme.require([(matrix, on), (-1.0, programme.variables(len(noisy)))], 0, 0)
        weight, target, start = (
            np.append(weight, weights),
            np.append(target, noisy),
            np.append(start, matrix @ x),
        )
    return programme, on, weight / weight[weight > 0].min(), target, start


def _merged(layout: Layout, problem: NodeProblem, last_term: int) -> NodeProblem:
    """An early pass cannot tell apart the cells that share all its rows, so they become one."""
    seen = problem.rows[[*range(last_term + 1), *constraint_terms(layout)]]
    _, first, group = np.unique(seen, axis=1, return_index=True, return_inverse=True)
    detail, noisy = problem.rows[layout.measurements - 1], problem.noisy.copy()
    noisy[detail[first]] = 0  # The pass does not fit the detail, but starts from it.
    np.add.at(noisy, detail[first][group], problem.noisy[detail])
    parent = np.bincount(group, problem.parent).astype(np.float64)
    return problem._replace(parent=parent, rows=problem.rows[:, first], noisy=noisy)
