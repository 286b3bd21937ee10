"""Linear TopDown: the closed form against a dense calculation, and the bootstrap against the closed form."""

import numpy as np
import pytest
from scipy import linalg, sparse

from checks.releases import make_release, replicates_of
from dpvar.mechanisms import build_mechanism
from tests.speed import first_quick
from tests.statistics import assert_variance

LEAVES = ["1/1", "1/2", "1/3", "2/1", "3/1", "3/2"]
MEASUREMENTS = [
    {"name": "total", "share": {"state": 0.3, "county": 0.1}},
    {"name": "major", "by": ["major"], "share": 0.2},
    {"name": "b", "by": ["b"], "share": 0.1},
    {"name": "detail", "by": ["a", "b"], "share": 0.4},
]
BASE = {
    "type": "topdown",
    "noise": "gaussian",
    "rho": 0.5,
    "neighbors": "bounded",
    "nonnegative": False,
    "integer": False,
    "level_shares": {"root": 0.2, "state": 0.3, "county": 0.5},
    "recodes": [{"name": "major", "attribute": "a", "groups": {"first": ["a0"], "rest": ["a1", "a2"]}}],
    "measurements": MEASUREMENTS,
}
TWO_PASSES = [{"levels": ["state", "county"], "least_squares": [["total"], ["major", "b", "detail"]]}]
VARIANTS = {
    "plain": {},
    "state totals": {"invariants": [{"level": "state"}]},
    "crossing invariants": {
        "invariants": [{"level": "state", "by": ["major"]}, {"level": "county", "by": ["b"]}]
    },
    "structural zero": {"structural_zeros": [{"a": ["a1"], "b": ["b0"]}], "invariants": [{"level": "root"}]},
    "two passes, moved share": {"passes": TWO_PASSES, "move_only_child_share": True},
    "margin first": {"passes": [{"least_squares": [["total", "b"], ["major", "detail"]]}]},
    "partial": {"invariants": [{"level": "root"}], "top_level": "state"},
}


def release_of(variant, **fields):
    fields = BASE | VARIANTS[variant] | fields
    counts = np.random.default_rng(1).poisson(9, (6, 3, 2))
    counts[:, 1, 0] = 0
    return make_release(fields, counts, LEAVES, top_level=fields.pop("top_level", None))


def dense_errors(release):
    """By depth: each node's error as a linear map of all the standardised noise, (nodes, cells, draws)."""
    spec, schema, tree = release.mechanism, release.schema, release.tree
    draws = iter(np.eye(200))

    def margin(by):
        return schema.margin(by, None, spec.recodes).matrix().toarray()

    def share(depth, node):
        own, starts = spec.level_shares[tree.levels[depth]], [*tree.child_starts, None][depth]
        moves = spec.move_only_child_share and starts is not None and starts[node + 1] - starts[node] == 1
        return own + (share(depth + 1, starts[node]) if moves else 0)

    def family(depth, nodes, parent):
        level, each = tree.levels[depth], np.eye(len(nodes))
        fixed = [margin(i.by) for i in spec.invariants if tree.levels.index(i.level) >= depth]
        fixed += [np.diag(schema.margin([], where).rows == 0) for where in spec.structural_zeros]
        rows = np.vstack([np.zeros((0, 6 * len(nodes))), *(np.kron(each, matrix) for matrix in fixed)])
        values = np.zeros((len(rows), 200))
        if parent is not None:
            rows, values = np.vstack([rows, np.tile(np.eye(6), len(nodes))]), np.vstack([values, parent])
        passes = [p.least_squares for p in spec.passes if p.levels is None or level in p.levels]
        for names in passes[0] if passes else [[m.name for m in spec.measurements]]:
            scaled = []
            for m in spec.measurements:
                part = m.share.get(level) if isinstance(m.share, dict) else m.share
                if m.name in names and part:
                    precision = [spec.rho * share(depth, node) * part for node in nodes]
                    scaled.append(np.kron(np.diag(np.sqrt(precision)), margin(m.by)))
            design = np.vstack(scaled)
            noise = np.array([next(draws) for _ in design])
            system = np.block([[design.T @ design, rows.T], [rows, np.zeros((len(rows), len(rows)))]])
            error = linalg.lstsq(system, np.vstack([design.T @ noise, values]), cond=1e-10)[0][
                : design.shape[1]
            ]
            rows, values = np.vstack([rows, design]), np.vstack([values, design @ error])
        return error.reshape(len(nodes), 6, -1)

    top = release.top_depth
    errors = {top: np.concatenate([family(top, [node], None) for node in range(tree.size(top))])}
    for depth in range(top, tree.leaf_depth):
        starts = tree.child_starts[depth]
        parts = [family(depth + 1, range(*starts[n : n + 2]), error) for n, error in enumerate(errors[depth])]
        errors[depth + 1] = np.concatenate(parts)
    return errors | {0: errors[top].sum(axis=0, keepdims=True)}


WEIGHTS = np.vstack([np.eye(6), np.ones(6), [1, 0, 1, 0, 1, 0], [1, -2, 0, 0.5, 0, 0]])


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_closed_form_equals_the_dense_calculation(variant):
    release = release_of(variant)
    mechanism, errors, weights = build_mechanism(release), dense_errors(release), sparse.csr_array(WEIGHTS)
    assert mechanism.linear
    for depth, error in errors.items():
        expected, nodes = ((WEIGHTS @ error) ** 2).sum(axis=-1), np.arange(len(error))
        assert mechanism.variance(depth, nodes, weights) == pytest.approx(expected, abs=1e-8)
        assert np.array_equal(mechanism.certainty(depth, nodes, weights) > 0, expected < 1e-10)

    area = {1: (np.array([1]), np.array([1.0])), 2: (np.array([0, 4]), np.array([0.5, 1.0]))}
    other = {0: (np.array([0]), np.array([1.0])), 2: (np.array([1]), np.array([-1.0]))}
    mine, theirs = errors[1][1] + 0.5 * errors[2][0] + errors[2][4], errors[0][0] - errors[2][1]
    expected = ((WEIGHTS @ np.stack([mine, theirs])) ** 2).sum(axis=-1)
    assert mechanism.sum_variances([area, other], weights) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("variant", first_quick(name for name in VARIANTS if name != "margin first"))
@pytest.mark.parametrize("noise", ["gaussian", "geometric"])
def test_the_bootstrap_agrees_with_the_closed_form(variant, noise):
    release = release_of(
        variant, **({"noise": noise, "epsilon": 0.2, "rho": None} if noise == "geometric" else {})
    )
    tables, mechanism = replicates_of(release, 12_000), build_mechanism(release)
    draws = np.hstack([(table @ WEIGHTS.T).reshape(12_000, -1) for table in tables.values()])
    exact = [
        mechanism.variance(d, np.arange(t.shape[1]), sparse.csr_array(WEIGHTS)) for d, t in tables.items()
    ]
    assert_variance(draws, np.concatenate(exact).ravel(), detects=0.08)


@pytest.mark.parametrize("variant", first_quick(VARIANTS))
@pytest.mark.parametrize("nonnegative", [False, True])
def test_without_rounding_both_solvers_give_the_same_consistent_replicates(variant, nonnegative):
    release = release_of(variant, nonnegative=nonnegative, rho=0.05)
    kernel, highs = replicates_of(release, 3), replicates_of(release, 3, solver="highs")
    assert kernel[2] == pytest.approx(highs[2], abs=0.02)
    for tables in (kernel, highs):
        assert np.add.reduceat(tables[2], [0, 3, 4], axis=1) == pytest.approx(tables[1], abs=1e-6)
        assert (tables[2].min() >= 0) == nonnegative
        assert (tables[2] % 1).any()


def test_rounding_without_nonnegativity_gives_whole_counts_of_either_sign():
    tables = replicates_of(release_of("state totals", integer=True, rho=0.01), 50)
    assert not (tables[2] % 1).any()
    assert tables[2].min() < 0
    assert np.array_equal(np.add.reduceat(tables[2], [0, 3, 4], axis=1), tables[1])
    assert not tables[1].sum(axis=2).std(axis=0).any()


def test_siblings_out_of_proportion_make_the_closed_form_approximate():
    release = release_of("two passes, moved share", noise="geometric", epsilon=20, rho=None)
    assert not build_mechanism(release).linear
