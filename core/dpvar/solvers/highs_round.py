"""Step C by HiGHS: which cells to round up, as an integer programme."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dpvar.arrays import Floats, Ints
from dpvar.kernels.problem import GRID, Layout, NodeProblem
from dpvar.solvers.highs import Programme
from dpvar.solvers.highs_rows import require_constraints, require_parent, term_matrix


def round_table(
    layout: Layout, problem: NodeProblem, x: Floats, key: int, kept: Sequence[int] | None = None
) -> Floats:
    """Rounds `x`, of shape (cells, children). `key` breaks ties, and `kept` is for the failsafe."""
    floors = np.floor(x.ravel() + 0.5 / GRID)
    remainders = x.ravel() - floors
    programme = Programme()
    up = programme.variables(len(floors), 0, 1)
    require_constraints(programme, layout, problem, up, floors)
    require_parent(programme, problem, up, floors, kept, whole=True)
    if len(layout.rounding_costs):
        *earlier, cost = _margin_costs(programme, layout, problem, up, remainders)
    else:
        earlier, cost = [], programme.spread(up, GRID - 2 * np.floor(remainders * GRID + 0.5))
    for objective in earlier:
        best = np.rint(objective @ programme.linear(objective, up))
        programme.require([(sparse.csr_array(objective[None]), np.arange(len(objective)))], -np.inf, best)
    # Costs are whole numbers, and these add up to less than one, so they only choose among the optima.
    cost[up] += np.random.default_rng(key).random(len(up)) / len(up)
    return np.asarray(floors + np.rint(programme.linear(cost, up)[up])).reshape(x.shape)


def _margin_costs(
    programme: Programme, layout: Layout, problem: NodeProblem, up: Ints, remainders: Floats
) -> list[Floats]:
    """The 2020 rounder's objective in each pass: the sum of |Q up - round(Q remainders)| over its margins."""

    def nearest(sums: Floats) -> Floats:
        return np.rint(np.rint(sums * GRID) / GRID)

    costs, misses = layout.rounding_costs, {}
    for term in np.flatnonzero(costs[:, :-1].any(axis=0)).tolist():
        matrix = term_matrix(problem, term)
        wanted = nearest(matrix @ remainders)
        over, under = programme.variables(len(wanted), 0), programme.variables(len(wanted), 0)
        programme.require([(matrix, up), (-1.0, over), (1.0, under)], wanted, wanted)
        misses[term] = np.concatenate([over, under])
    objectives = [programme.spread(up, times[-1] * (1 - 2 * nearest(remainders))) for times in costs]
    for objective, times in zip(objectives, costs, strict=True):
        for term, variables in misses.items():
            objective[variables] = times[term]
    return objectives
