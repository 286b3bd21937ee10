"""Step B for one parent: the kernel against HiGHS and PIQP.

    python -m benchmarks.step_b

The parents come from the 1940-shaped table, under census-1940 at epsilon 1. The peers get only the parent's
non-zero cells, with one-cell rows folded into the diagonal, as an offset from a nearby point, at their
default tolerances. The better of HiGHS's two solvers counts. A time is the least CPU time of several.
"""

import statistics
import time
from dataclasses import replace

import numpy as np
import piqp
from scipy import sparse

from checks.tables import release_1940
from dpvar.kernels.least_squares import least_squares
from dpvar.kernels.pose import pose
from dpvar.mechanisms.topdown.design import Design
from dpvar.solvers.highs_fit import fit, formulate
from dpvar.spec.topdown import Invariant, Measurement

SIZES = [(25, 33), (45, 177), (64, 504)]
PEER_SECONDS = 10.0


def nearest_problem(release, children, cells):
    """The problem of the parent, at any level, whose size is nearest to this."""
    tree, candidates = release.tree, []
    for depth in (1, 2):
        sizes = np.diff(tree.child_starts[depth]) / children, release.counts[depth].lengths / cells
        distance = np.abs(np.log(sizes)).sum(axis=0)
        candidates.append((distance.min(), depth, distance.argmin()))
    _, depth, node = min(candidates)
    layout, level = Design(release.mechanism, release).level(depth + 1)
    parent, (first, stop) = (
        release.counts[depth].take(np.array([node])),
        tree.child_starts[depth][node : node + 2],
    )
    slots = np.full(release.schema.size, -1, np.int64)
    return layout, pose(
        layout, level, np.uint64(1), first, stop - first, False, parent.cells, parent.values, slots
    )


def cases():
    release = release_1940()
    spec, detail_scale = release.mechanism, 80
    heavy = {"measurements": [*spec.measurements, Measurement(name="total", scale=detail_scale / 40)]}
    fixed = {"invariants": [Invariant(level="district")]}
    for size in SIZES:
        yield "plain", nearest_problem(release, *size)
    for name, change in (("total weighs 1,600", heavy), ("fixed totals", fixed)):
        yield name, nearest_problem(replace(release, mechanism=spec.model_copy(update=change)), *SIZES[1])


def timed(solve, repeats):
    """The least time of up to `repeats` calls, and the last answer."""
    times = []
    while len(times) < repeats and sum(times) < 2:
        started = time.process_time()
        answer = solve()
        times.append(time.process_time() - started)
    return min(times), answer


def by_highs(near, gradient, weight, solver):
    options = {"solver": solver, "time_limit": PEER_SECONDS, "ipm_optimality_tolerance": 1e-8}
    highs = near.run(gradient, weight, **options)
    return np.array(highs.getSolution().col_value) if highs.getModelStatus().name == "kOptimal" else None


def by_piqp(near, gradient, weight, matrix):
    solver = piqp.SparseSolver()
    # Its default factorisation is its best: condensing the equalities fills the matrix in.
    curvature = sparse.csc_matrix(sparse.diags_array(weight))
    solver.setup(curvature, gradient, matrix, near.row_lower, None, None, None, near.lower, near.upper)
    return solver.result.x if solver.solve() == piqp.PIQP_SOLVED else None


def peers(layout, problem):
    """For HiGHS and PIQP: the best time, and that answer."""
    programme, on, weight, target, start = formulate(layout, problem, range(layout.measurements))
    near, gradient = programme.around(start), weight * (start - target)
    matrix = sparse.csc_matrix(near.matrix())
    tries = (
        [timed(lambda s=s: by_highs(near, gradient, weight, s), 5) for s in ("hipo", "qpasm")],
        [timed(lambda: by_piqp(near, gradient, weight, matrix), 5)],
    )
    best = [min((one for one in some if one[1] is not None), key=lambda one: one[0]) for some in tries]
    return [(seconds, (start + offset)[on]) for seconds, offset in best]


def main():
    print("case, children x cells: kernel; HiGHS (ratio); PIQP (ratio); largest errors of the three")
    ratios = []
    for name, (layout, problem) in cases():
        seconds, (x, sweeps) = timed(lambda: least_squares(layout, problem), 30)  # noqa: B023
        if sweeps < 0:
            raise SystemExit(f"the kernel gave up on {name}")
        (highs, highs_x), (other, other_x) = peers(layout, problem)
        judged = fit(layout, problem).ravel()
        errors = [
            np.abs(answer.ravel() - judged).max() for answer in (x[:, : problem.children], highs_x, other_x)
        ]
        ratios.append((highs / seconds, other / seconds))
        print(
            f"{name}, {problem.children} x {len(problem.parent)}: {seconds * 1e3:.2f} ms; "
            f"{highs * 1e3:.0f} ms ({ratios[-1][0]:.0f}x); {other * 1e3:.0f} ms ({ratios[-1][1]:.0f}x); "
            + " ".join(f"{error:.4f}" for error in errors),
            flush=True,
        )
    targets = {"HiGHS": "100, and 30 for the least", "PIQP": "30"}
    for (peer, target), own in zip(targets.items(), zip(*ratios, strict=True), strict=True):
        mean = statistics.geometric_mean(own)
        print(f"{peer}: geometric mean {mean:.0f}x, least {min(own):.0f}x (target {target})")


if __name__ == "__main__":
    main()
