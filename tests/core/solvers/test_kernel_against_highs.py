"""The kernel against HiGHS, on random problems of every kind that it takes."""

import numpy as np
import pytest

from checks.nodes import posed, solve_case
from dpvar.kernels.least_squares import least_squares
from dpvar.kernels.rounding import controlled_rounding
from dpvar.solvers.highs import Infeasible
from dpvar.solvers.highs_round import round_table
from tests.core.solvers.judge import assert_feasible, margin, rounding_objectives
from tests.speed import first_quick


def random_case(seed, size, children=None, shape=(3, 2, 4)):
    rng = np.random.default_rng(seed)
    k = children or int(rng.choice([1, 2, 3, 7, 13]))
    truth = rng.poisson(size * rng.exponential(size=(k, *shape)) ** 3 / 6).reshape(k, -1)
    case = {"shape": list(shape), "children": k, "parent": truth.sum(axis=0).tolist() if k > 1 else None}
    factor = rng.choice([1, 1, 0.4], k) if seed % 3 == 0 else np.ones(k)
    case["measurements"], case["constraints"] = [], []
    for axes, variances in ([], [0.05, 4, 80]), ([0], [2, 80]), ([1, 2], [2, 80]), ([0, 1, 2], [4, 80]):
        variance, exact = rng.choice(variances) * factor, margin(case, truth, axes)
        noisy = exact + np.rint(rng.normal(size=exact.shape) * np.sqrt(variance)[:, None])
        case["measurements"].append({"axes": axes, "variance": variance, "noisy": noisy})
    if rng.random() < 0.4:
        case["constraints"].append(
            {"axes": [], "lower": margin(case, truth, []), "upper": margin(case, truth, [])}
        )
    if rng.random() < 0.5:
        exact = margin(case, truth, [0])
        case["constraints"].append({"axes": [0], "lower": np.minimum(exact, 2), "upper": 3 * exact})
    case["passes"] = [[0], [1, 2, 3]] if rng.random() < 0.4 else [[0, 1, 2, 3]]
    nested = [[0], [0, 1], [0, 1, 2], [0, 1, 2]]
    case["rounding_passes"] = [None, [[[], *nested]], [[[]], nested]][rng.integers(3)]
    return case


@pytest.mark.parametrize("size", first_quick([0.5, 10, 1e4, 1e8]))
def test_the_two_solvers_find_the_same_least_squares_answer(size):
    by_kernel = 0
    for seed in range(25):
        case = random_case(seed, size)
        kernel, highs = solve_case(case), solve_case(case, "highs")
        assert np.abs(np.subtract(kernel["least_squares"], highs["least_squares"])).max() < 0.01, seed
        assert_feasible(case, kernel["rounded"])
        assert_feasible(case, highs["rounded"])
        by_kernel += not kernel["used_highs"]
    assert by_kernel >= 22


@pytest.mark.parametrize("size", first_quick([0.5, 10, 1e4]))
def test_the_flow_reaches_the_integer_programmes_optimum(size):
    for seed in range(30):
        case = random_case(seed, size)
        layout, problem, cells = posed(case)
        fitted = np.array(solve_case(case)["least_squares"])
        x = np.ascontiguousarray(fitted[:, cells].T)
        flow, programme = np.zeros((2, *fitted.shape))
        flow[:, cells] = controlled_rounding(layout, problem, x, np.uint64(seed))[0].T
        programme[:, cells] = round_table(layout, problem, x, seed).T
        assert_feasible(case, flow)
        expected = rounding_objectives(case, fitted, programme)
        assert rounding_objectives(case, fitted, flow) == pytest.approx(expected, abs=0.005), seed


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_at_counts_of_1e8_the_answer_is_that_of_the_normal_equations(solver):
    case = random_case(1, 1e8, children=5) | {"constraints": [], "passes": [[0, 1, 2, 3]]}
    variables = np.eye(5 * 24)
    curvature, moment = np.zeros((120, 120)), np.zeros(120)
    start = case["measurements"][-1]["noisy"].ravel()
    for measurement in case["measurements"]:
        matrix = np.array([margin(case, unit, measurement["axes"]).ravel() for unit in variables]).T
        curvature += matrix.T @ matrix / measurement["variance"][0]
        moment += matrix.T @ (measurement["noisy"].ravel() - matrix @ start) / measurement["variance"][0]
    sums = np.tile(np.eye(24), 5)
    system = np.block([[curvature, sums.T], [sums, np.zeros((24, 24))]])
    exact = start + np.linalg.solve(system, [*moment, *(case["parent"] - sums @ start)])[:120]
    assert exact.min() > 0
    assert np.abs(np.ravel(solve_case(case, solver)["least_squares"]) - exact).max() < 0.01


def test_the_kernel_certifies_no_answer_to_an_infeasible_problem():
    case = random_case(2, 10, children=3)
    totals = np.full((3, 1), sum(case["parent"]) // 3 + 1)
    case["constraints"] = [{"axes": [], "lower": totals, "upper": None}]
    assert least_squares(*posed(case)[:2])[1] == -1
    with pytest.raises(Infeasible):
        solve_case(case)


def test_a_parent_with_five_thousand_children_stays_on_the_kernel():
    case = random_case(4, 3, children=5000, shape=(2, 2, 2))
    totals = np.random.default_rng(0).multinomial(sum(case["parent"]), np.full(5000, 1 / 5000))[:, None]
    case["constraints"] = [{"axes": [], "lower": totals, "upper": totals}]
    answer = solve_case(case)
    assert not answer["used_highs"]
    assert_feasible(case, answer["rounded"])


@pytest.mark.slow
def test_totals_that_compete_for_the_same_quarters_stay_on_the_kernel():
    """Each child may hold only some types, so several children's totals can be limited together."""
    competing = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        case = random_case(seed, 10, children=6, shape=(4, 2, 2))
        allowed = rng.random((6, 4)) < 0.3
        allowed[rng.integers(6, size=4), range(4)] = True
        least = allowed * rng.integers(2, size=(6, 4))
        case["parent"] = np.add(case["parent"], 2).tolist()
        case["constraints"] = [{"axes": [0], "lower": least, "upper": allowed * 1e6}]
        case["passes"] = [[0], [1, 2, 3]]
        kernel, highs = solve_case(case), solve_case(case, "highs")
        assert np.abs(np.subtract(kernel["least_squares"], highs["least_squares"])).max() < 0.01, seed
        assert not kernel["used_highs"], seed
        competing += len({tuple(row) for row in allowed if row.any()}) < allowed.any(axis=1).sum()
    assert competing > 10


@pytest.mark.parametrize("seed", [83, 102, 103])
def test_a_total_that_far_outweighs_the_detail_needs_few_sweeps(seed):
    """Its pulls have a common part, which would take 1,000 sweeps to fade by itself."""
    layout, problem, _ = posed(random_case(seed, 3))
    assert problem.weight[0, 0] > 1000 * problem.weight[-1, 0]
    assert 0 < least_squares(layout, problem)[1] < 200
