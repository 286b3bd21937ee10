from itertools import combinations

import numpy as np
import pytest
from scipy import optimize, sparse

from checks.releases import make_release, replicates_of
from dpvar.errors import InputError
from dpvar.mechanisms import build_mechanism
from tests.statistics import assert_variance

HIERARCHY = [[1, 1, 1], [1, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
HAAR = [[1, 1, 1], [1, 1, -1], [1, -1, 0], [0, 0, 1]]
EXPLICIT = np.vstack([np.eye(6) * 2, [1, -1, 0, 3, 0, 0]])
STRATEGIES = [
    ("identity", np.eye(6)),
    ("hierarchical", np.kron(HIERARCHY, [[1, 1], [1, 0], [0, 1]])),
    ({"name": "hierarchical", "axes": ["a"], "branching": 3}, np.kron([[1, 1, 1], *np.eye(3)], np.eye(2))),
    ("wavelet", np.kron(HAAR, [[1, 1], [1, -1]])),
    ({"margins": [["a"], ["a", "b"]]}, np.vstack([np.kron(np.eye(3), [1, 1]), np.eye(6)])),
    ({"entries": [[int(r), int(c), EXPLICIT[r, c]] for r, c in np.argwhere(EXPLICIT)]}, EXPLICIT),
]
WEIGHTS = np.vstack([np.eye(6), np.ones(6), [1, -1, 0, 0, 2, 0]])
LAPLACE = {"noise": "laplace", "epsilon": 0.5, "neighbors": "unbounded"}


def release_of(strategy, leaves=2, count=5, **fields):
    return make_release(
        {"type": "matrix", "strategy": strategy} | (fields or LAPLACE), np.full((leaves, 3, 2), count)
    )


@pytest.mark.parametrize(("strategy", "matrix"), STRATEGIES)
@pytest.mark.parametrize("noise", ["laplace", "gaussian"])
@pytest.mark.parametrize(("neighbors", "leaves"), [("unbounded", 2), ("bounded", 1), ("bounded", 2)])
def test_the_closed_form_equals_the_dense_calculation(strategy, matrix, noise, neighbors, leaves):
    columns = np.kron(np.eye(leaves), matrix).T
    changes = columns if neighbors == "unbounded" else [a - b for a, b in combinations(columns, 2)]
    if noise == "laplace":
        budget, variance = {"epsilon": 0.5}, 2 * (np.abs(changes).sum(axis=1).max() / 0.5) ** 2
    else:
        budget, variance = {"rho": 0.5}, np.square(changes).sum(axis=1).max()
    mechanism = build_mechanism(release_of(strategy, leaves, noise=noise, neighbors=neighbors, **budget))
    expected = leaves * variance * np.square(WEIGHTS @ np.linalg.pinv(matrix)).sum(axis=1)
    assert mechanism.variance(0, np.array([0]), sparse.csr_array(WEIGHTS))[0] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("strategy", [strategy for strategy, _ in STRATEGIES])
@pytest.mark.parametrize("noise", ["geometric", "gaussian"])
def test_the_bootstrap_agrees_with_the_closed_form(strategy, noise):
    release = release_of(strategy, noise=noise, scale=2)
    exact = build_mechanism(release).variance(0, np.array([0]), sparse.csr_array(WEIGHTS))[0]
    assert_variance(replicates_of(release, 60_000)[0][:, 0] @ WEIGHTS.T, exact, detects=0.05)


def test_nonnegative_answers_are_the_constrained_fit_and_not_a_clamp():
    strategy, matrix = STRATEGIES[1]
    plain = replicates_of(release_of(strategy), 20)[1].reshape(-1, 6)
    fitted = replicates_of(release_of(strategy, nonnegative=True, **LAPLACE), 20)[1].reshape(-1, 6)
    expected = [optimize.lsq_linear(matrix, matrix @ x, (0, np.inf), method="bvls").x for x in plain]
    assert fitted == pytest.approx(np.array(expected), abs=1e-6)
    assert np.abs(fitted - plain.clip(0)).max() > 1
    whole = replicates_of(release_of(strategy, nonnegative=True, integer=True, **LAPLACE), 20)[1]
    assert np.array_equal(whole.reshape(-1, 6), np.rint(fitted))


def test_a_replicate_has_the_same_bits_alone_and_in_a_batch():
    release = release_of("wavelet", leaves=7)
    together = replicates_of(release, 40)
    for depth in (0, 1):
        alone = replicates_of(release, range(17, 18), needed={depth: np.array([0])})
        assert np.array_equal(alone[depth][0, 0], together[depth][17, 0])


def test_margins_alone_answer_only_what_they_span():
    release = release_of({"margins": [["a"], ["b"]]})
    weights = sparse.csr_array([[1, 1, 0, 0, 0, 0], [1, -1, 1, -1, 1, -1], [1, 0, 0, 0, 0, 0]], dtype=float)
    assert build_mechanism(release).answerable(weights).tolist() == [True, True, False]
    assert "rank 4 for 6 cells" in release.warnings[0]


@pytest.mark.parametrize(
    ("strategy", "fields", "message"),
    [
        ({"margins": [["a"]]}, LAPLACE | {"nonnegative": True}, "no single answer"),
        ({"entries": [[0, 0, 0.5]]}, {"noise": "geometric", "scale": 1}, "needs whole entries"),
        ({"entries": [[0, 6, 1]]}, LAPLACE, r"entries\[0\]: there is no cell 6"),
        ({"entries": [[0, 1, 1], [0, 1, 2]]}, LAPLACE, "given twice"),
        ({"name": "wavelet", "axes": ["z"]}, LAPLACE, '"z" is not an attribute'),
        ({"name": "wavelet", "margins": [[]]}, LAPLACE, "exactly one of"),
    ],
)
def test_a_strategy_that_cannot_run_is_refused(strategy, fields, message):
    with pytest.raises(InputError, match=message):
        release_of(strategy, **fields)
