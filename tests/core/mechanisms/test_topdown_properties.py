"""What holds for every TopDown replicate, whatever the tree, the schema and the seed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checks.releases import make_release, replicates_of
from dpvar.mechanisms import interface
from dpvar.mechanisms.interface import Diagnostics
from dpvar.mechanisms.topdown import mechanism
from tests.statistics import critical

LEVELS = ["root", "state", "county", "tract"]


@st.composite
def releases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    leaves = [""]
    for _ in range(depth := draw(st.integers(1, 3))):
        leaves = [f"{leaf}/{child}" for leaf in leaves for child in range(rng.integers(1, 5))]
    shape = draw(st.lists(st.integers(1, 3), max_size=3))
    names = list("abc"[: len(shape)])
    margin = st.lists(st.sampled_from(names), unique=True) if names else st.just([])
    size = draw(st.sampled_from([0.3, 4, 300, 1e6]))
    counts = rng.poisson(size * rng.exponential(size=(len(leaves), *shape)) ** 2)
    counts[rng.random(len(leaves)) < 0.2] = 0
    extra = draw(st.lists(margin, max_size=2))
    noise = draw(st.sampled_from(["laplace", "geometric", "gaussian", "discrete_gaussian"]))
    spec = {
        "type": "topdown",
        "noise": noise,
        "rho" if "gaussian" in noise else "epsilon": draw(st.sampled_from([0.05, 1, 20])),
        "neighbors": "bounded",
        "measurements": [{"name": "detail", "by": names, "share": draw(st.sampled_from([0.02, 0.3]))}]
        + [{"name": f"m{i}", "by": by, "share": 0.35} for i, by in enumerate(extra)],
        "invariants": [
            {"level": draw(st.sampled_from(LEVELS[: depth + 1])), "by": by}
            for by in draw(st.lists(margin, max_size=2))
        ],
        "rounder": draw(st.sampled_from(["2019", "2020"])),
        "move_only_child_share": draw(st.booleans()),
    }
    if extra and draw(st.booleans()):
        spec["passes"] = [{"least_squares": [["m0"], ["detail", *(f"m{i}" for i in range(1, len(extra)))]]}]
    if len(shape) > 1 and shape[0] > 1 and draw(st.booleans()):
        spec["structural_zeros"] = [{"a": ["a1"], "b": ["b0"]}]
        counts[:, 1, 0] = 0
    units = np.ceil(counts[:, 0].reshape(len(leaves), -1).sum(axis=1) / 2) if shape else np.ceil(counts / 2)
    if draw(st.booleans()):
        spec["bounds"] = [
            {"column": "units", "where": {"a": ["a0"]} if shape else {}, "lower": 1, "upper": 3}
        ]
    ids = [leaf[1:] for leaf in leaves]
    return make_release(spec, counts, ids, LEVELS[1 : depth + 1], columns={"units": units})


def assert_obeys_its_constraints(release, tables):
    spec, schema, tree = release.mechanism, release.schema, release.tree
    for depth, table in tables.items():
        assert (table >= 0).all()
        assert (table == np.rint(table)).all()
        if depth:
            assert (
                np.add.reduceat(table, tree.child_starts[depth - 1][:-1], axis=1) == tables[depth - 1]
            ).all()
        for invariant in spec.invariants:
            if depth <= tree.levels.index(invariant.level):
                sums = schema.margin(invariant.by).matrix().toarray().T
                assert (table @ sums == release.counts[depth].dense(schema.size) @ sums).all()
    leaves, units = tables[tree.leaf_depth], np.array(release.geographies["units"].to_pylist(), float)
    for where in spec.structural_zeros:
        assert not leaves[..., schema.margin([], where).rows == 0].any()
    for bound in spec.bounds:
        sums = leaves[..., schema.margin([], bound.where).rows == 0].sum(axis=-1)
        assert ((units <= sums) & (sums <= 3 * units)).all()


@pytest.mark.slow
@settings(max_examples=150)
@given(releases(), st.integers(0, 2**53))
def test_replicates_are_whole_nonnegative_consistent_and_keep_their_constraints(release, seed):
    assert_obeys_its_constraints(release, replicates_of(release, 3, seed))


@pytest.mark.slow
@settings(max_examples=40)
@given(releases(), st.integers(0, 2**53))
def test_the_same_holds_under_highs(release, seed):
    assert_obeys_its_constraints(release, replicates_of(release, 1, seed, solver="highs"))


@pytest.mark.slow
@settings(max_examples=60)
@given(releases(), st.data())
def test_one_node_alone_in_small_blocks_gets_the_numbers_of_a_full_run(release, data):
    depth = data.draw(st.integers(0, release.tree.leaf_depth))
    node = data.draw(st.integers(0, release.tree.size(depth) - 1))
    full = replicates_of(release, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(interface, "BLOCK_ENTRIES", 5)
        patch.setattr(mechanism, "BLOCK_ENTRIES", 5)
        alone = replicates_of(release, range(1, 3), needed={depth: np.array([node])})
        in_small_blocks = replicates_of(release, 3)
    assert np.array_equal(alone[depth][:, 0], full[depth][1:, node])
    assert all(np.array_equal(in_small_blocks[d], full[d]) for d in full)


def detail_only(**fields):
    return {
        "type": "topdown",
        "noise": "geometric",
        "scale": 1,
        "measurements": [{"name": "d", "by": ["a"]}],
    } | fields


def test_a_job_for_one_leaf_solves_only_its_ancestors():
    leaves = [f"{s}/{c}/{t}" for s in "123" for c in "123" for t in "123"]
    release = make_release(detail_only(), np.full((27, 2), 50), leaves)
    for needed, problems in (({3: np.array([13])}, 4), ({1: np.arange(3)}, 2), ({3: np.arange(27)}, 14)):
        replicates_of(release, 1, needed=needed, tally=(tally := Diagnostics()))
        assert tally == Diagnostics(kernel=problems)


@pytest.mark.slow
@pytest.mark.parametrize(("solver", "replicates"), [("auto", 20_000), ("highs", 250)])
@pytest.mark.parametrize(
    "fields",
    [{}, {"rounder": "2020"}, {"invariants": [{"level": "place"}]}],
    ids=["largest remainder", "2020 rounder", "fixed totals"],
)
def test_identical_siblings_get_the_same_bias(solver, replicates, fields):
    # Only the detail is measured, so the siblings tie in every cell. With little noise, a rounder that
    # favoured one position would stand out: it would gain about a third of a person in each cell.
    release = make_release(detail_only(scale=0.5, **fields), np.full((4, 8), 20))
    tables = replicates_of(release, replicates, solver=solver)
    errors = tables[1] - tables[0] / 4
    by_child = np.concatenate([errors[..., :4].sum(axis=2), errors[..., 4:].sum(axis=2)], axis=1)
    limit = critical(8) * by_child.std(axis=0) / np.sqrt(replicates)
    assert (np.abs(by_child.mean(axis=0)) < limit).all()
    assert (limit < 4 * 0.2).all()


def test_the_order_of_categories_and_attributes_changes_no_number():
    counts = np.random.default_rng(0).poisson(3, (5, 3, 2))
    measurements = [{"name": "d", "by": ["a", "b"]}, {"name": "a", "by": ["a"]}]
    for spec in (
        detail_only(measurements=measurements),
        {"type": "independent", "noise": "laplace", "scale": 1},
    ):
        plain = make_release(spec, counts, attributes={"a": "xyz", "b": "uv"})
        turned = make_release(spec, counts[:, ::-1].transpose(0, 2, 1), attributes={"b": "uv", "a": "zyx"})
        again = replicates_of(turned, 5)[1].reshape(5, 5, 2, 3).transpose(0, 1, 3, 2)[:, :, ::-1]
        assert np.array_equal(replicates_of(plain, 5)[1].reshape(5, 5, 3, 2), again)
