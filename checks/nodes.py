"""Single-parent problems, posed from JSON and solved through the product's own solver path."""

import math
import time

import numpy as np

from dpvar.kernels.lanes import WIDTH
from dpvar.kernels.problem import NodeProblem
from dpvar.solvers.layout import Margins, arrange
from dpvar.solvers.solve import solve


def margin_rows(shape, axes):
    """Each cell's row in the margin that keeps `axes`."""
    index = np.indices(shape).reshape(len(shape), -1)
    return np.ravel_multi_index(index[axes], [shape[axis] for axis in axes]) if axes else index[0] * 0


def posed(case):
    """The case's layout and problem, and the cells that have a variable."""
    shape, k, size = case["shape"], case["children"], math.prod(case["shape"])
    margins = Margins(np.arange(size, dtype=np.int32))
    measurements, constraints = case["measurements"], case.get("constraints") or []

    def number(axes):
        return margins.add(margin_rows(shape, axes))

    passes = case.get("passes") or [range(len(measurements))]
    taken = [(p, measurements[m]) for p, members in enumerate(passes) for m in members]
    terms = arrange(
        margins,
        [(p, number(measurement["axes"])) for p, measurement in taken],
        [number(constraint["axes"]) for constraint in constraints],
        [[number(axes) for axes in one_pass] for one_pass in case.get("rounding_passes") or []],
    )
    layout, is_root = terms.layout, case.get("parent") is None
    parent = np.zeros(size) if is_root else np.array(case["parent"], float)
    cells = np.arange(size) if is_root else np.flatnonzero(parent)
    found = [
        np.unique(margins.labels[m][cells], return_index=True, return_inverse=True) for m in terms.margin
    ]
    starts = np.cumsum([0, *(len(labels) for labels, _, _ in found)])
    rows = np.array([start + inverse for start, (_, _, inverse) in zip(starts, found, strict=False)])

    def table(term, axes, by_child):
        return np.array(by_child, float).T[margin_rows(shape, axes)[cells[found[term][1]]]]

    columns, measured = -(-k // WIDTH) * WIDTH, starts[layout.measurements]
    weight, noisy = np.zeros((layout.measurements, columns)), np.zeros((measured, columns))
    for term, (_, measurement) in zip(terms.measurement_term, taken, strict=True):
        weights = 1 / np.asarray(measurement["variance"], float)
        weight[term, :k] += weights
        noisy[starts[term] : starts[term + 1], :k] += weights * table(
            term, measurement["axes"], measurement["noisy"]
        )
    noisy[:, :k] /= np.repeat(weight[:, :k], np.diff(starts)[: layout.measurements], axis=0)
    lower, upper = np.zeros((2, starts[layout.measurements + layout.constraints] - measured, columns))
    lower[:, :k], upper[:, :k] = -np.inf, np.inf
    for constraint in constraints:
        term = layout.measurements + terms.constraint_margins.index(number(constraint["axes"]))
        span = slice(starts[term] - measured, starts[term + 1] - measured)
        for name, limit, tighter in (("lower", lower, np.maximum), ("upper", upper, np.minimum)):
            if constraint.get(name) is not None:
                limit[span, :k] = tighter(limit[span, :k], table(term, constraint["axes"], constraint[name]))
    return layout, NodeProblem(k, is_root, parent[cells], rows, starts, weight, noisy, lower, upper), cells


def solve_case(case, solver="auto", tie_key=0):
    layout, problem, cells = posed(case)
    answer = np.zeros((2, case["children"], math.prod(case["shape"])))
    started, used_highs = time.perf_counter(), False
    if len(cells):
        solution = solve(layout, problem, tie_key, use_kernel=solver == "auto")
        answer[:, :, cells], used_highs = (solution.least_squares.T, solution.table.T), solution.used_highs
    return {
        "name": case.get("name"),
        "least_squares": answer[0].tolist(),
        "rounded": answer[1].astype(int).tolist(),
        "seconds": time.perf_counter() - started,
        "used_highs": used_highs,
    }
