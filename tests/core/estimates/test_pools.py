"""The calibrated interval and the smoothed standard error."""

import numpy as np
import pytest
from scipy import stats

from checks.jobs import CLAMPED, area, ask, column, keep, run, topdown
from checks.releases import make_release, replicates_of
from dpvar.analysis.job import KeptJob
from dpvar.errors import InputError
from dpvar.estimates import pools
from dpvar.mechanisms.simulate import simulate
from dpvar.replicates import pools as stored_pools
from tests.speed import first_quick
from tests.statistics import critical

BY_A = {"level": "county", "by": ["a"]}
CLASSES = [0, 1, 5, 11, 25, 100]
FALLBACKS = {"census", "closed_form", "bias_range"}


def counties(mechanism, families=60, size=25):
    """Sparse counts of all sizes, in a common, a middling and a rare category."""
    rng = np.random.default_rng(0)
    leaves = [f"{s:03}/{c:02}" for s in range(families) for c in range(size)]
    counts = rng.poisson(rng.lognormal(0, 1.5, (len(leaves), 3)) * [30, 3, 0.02])
    return make_release(mechanism, counts, leaves), counts


def test_under_clamped_noise_the_interval_joins_neymans_exact_one_and_the_posterior_one():
    release = make_release(CLAMPED | {"scale": 4}, np.tile(np.arange(60), 50)[:, None])
    rows = run(release, {"level": "place"}, replicates=400)[:40]
    noise, truths = stats.dlaplace(1 / 4), np.arange(100)
    for value, row in enumerate(rows):
        holds = (noise.cdf(value - truths) > 0.05) & ((noise.sf(value - 1 - truths) > 0.05) | (value == 0))
        likelihood = (noise.pmf if value else noise.cdf)(value - truths[:60])
        holds[np.searchsorted(np.cumsum(likelihood) / likelihood.sum(), [0.05, 0.95])] = True
        assert row["interval"] == "calibrated"
        assert (row["lower"], row["upper"]) == pytest.approx(
            (truths[holds].min(), truths[holds].max()), abs=1
        )


@pytest.mark.parametrize("confidence", first_quick([0.8, 0.95]))
def test_it_covers_the_truth_in_every_class_where_the_census_interval_does_not(confidence):
    truth, counts = counties(topdown(by=["a"], scale=4), families=240)
    release, classes = simulate(truth, 1), np.digitize(counts.ravel(), CLASSES)
    least = {}
    for interval in ("calibrated", "census"):
        rows = run(release, BY_A, interval=interval, confidence=confidence, replicates=40)
        covered = (column(rows, "lower") <= counts.ravel()) & (counts.ravel() <= column(rows, "upper"))
        groups = [covered[classes == c] for c in np.unique(classes)] + [covered[2::3][counts[:, 2] > 1]]
        least[interval] = min(
            (g.mean() - confidence) * (len(g) / confidence / (1 - confidence)) ** 0.5 for g in groups
        )
    assert least["census"] < -critical(7) < least["calibrated"]


def test_a_row_is_the_same_alone_among_all_and_from_kept_replicates(tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "POOL_NODES", 1000)
    release, _ = counties(topdown(by=["a"]), families=90)
    everything = run(release, BY_A, replicates=12)
    one = {"level": "county", "geographies": ["077/03"], "where": {"a": ["a1"]}}
    expected = everything[(77 * 25 + 3) * 3 + 1] | {"cell": {}}
    assert expected["interval"] == "calibrated"
    assert run(release, one, replicates=12, chunk_size=5) == [expected]
    job = keep(tmp_path, release, replicates=12)
    assert ask(job, one) == ask(job, one) == [expected]
    assert ask(job, BY_A) == everything


def test_rows_with_no_pool_name_their_fallback():
    release, _ = counties(topdown(by=["a"]))
    for query in ({"level": "state"}, area("000/01"), BY_A | {"share_of": {}, "geographies": ["000/01"]}):
        assert {row["interval"] for row in run(release, query, replicates=10)} <= FALLBACKS
    assert run(release, BY_A, replicates=10, confidence=0.999)[0]["interval"] == "census"
    with pytest.raises(InputError, match='"calibrated" needs replicates'):
        run(release, BY_A, interval="calibrated", method="closed_form")


def test_a_category_that_nobody_was_released_in_is_not_certain_to_be_empty():
    release = make_release(
        topdown(by=["a"]), np.tile([500, 0], (1200, 1)), [f"{i // 20:02}/{i:04}" for i in range(1200)]
    )
    assert all(row["lower"] == 0 and row["upper"] >= 4 for row in run(release, BY_A, replicates=10)[1::2])


@pytest.mark.slow
@pytest.mark.parametrize(
    "counts",
    [[0] * 1195 + [500] * 5, [500] * 1190 + [0] * 5 + [3] * 5, [0] * 860 + [5] * 20 + [15] * 10 + [200] * 10],
    ids=["a few large among zeros", "a few small among large", "sparse"],
)
def test_counts_that_are_unlike_the_rest_of_their_level_are_covered_too(counts):
    spec = topdown(by=["a"], scale=4, invariants=[{"level": "root"}])
    counts, covered = np.array(counts), []
    truth = make_release(spec, counts[:, None], [f"{i:04}" for i in range(len(counts))])
    for seed in range(30):
        rows = run(simulate(truth, seed), {"level": "place"}, replicates=50)
        covered.append((column(rows, "lower") <= counts) & (counts <= column(rows, "upper")))
    for count in np.unique(counts):
        some = np.array(covered)[:, counts == count]
        assert some.mean() > max(0.9 - critical(4) * (0.09 / some.size) ** 0.5, 0.85), count


def test_an_unpooled_zero_that_seldom_moves_allows_for_what_the_noise_can_hide():
    release = make_release(topdown(by=["a"], scale=4, invariants=[{"level": "root"}]), [[0]] * 59 + [[19]])
    row = run(release, {"level": "place"})[0]
    assert row["variance"] > 0
    assert (row["lower"], row["upper"], row["interval"]) == (0, np.ceil(2.015 * 5.6), "closed_form")
    assert run(release, {"level": "place"}, interval="census")[0]["upper"] < 4


def test_a_share_near_a_limit_reaches_as_far_inwards_as_the_linear_noise():
    # A rare group of eight, in one place of ten. The empty places drain it, often to nothing.
    counts = np.array([[200, 8 * (place % 10 == 0)] for place in range(400)])
    truth = make_release(topdown(by=["a"], scale=4), counts)
    release, query = simulate(truth, 1), {"level": "place", "by": ["a"], "share_of": {}}
    rows, bureau = run(release, query), run(release, query, interval="census")
    linear = column(run(release, query, method="closed_form"), "std_error")
    emptied = 2 * np.flatnonzero(column(rows, "value")[1::2] == 0)
    reach = stats.norm.ppf(0.95) * linear[emptied]
    assert len(emptied) > 200
    for inwards in (column(rows, "upper")[emptied + 1], 1 - column(rows, "lower")[emptied]):
        # The few that hardly varied reach further still.
        assert np.quantile(inwards / reach, [0, 0.9]) == pytest.approx(1)

    def coverage(found):
        return np.mean(column(found, "upper")[1::20] >= 8 / 208)

    assert coverage(rows) >= 0.9 > 0.75 > coverage(bureau)


def test_a_share_far_from_its_limits_keeps_the_census_interval():
    release = make_release(topdown(by=["a"], scale=4), np.full((5, 2), 200))
    query = {"level": "place", "by": ["a"], "share_of": {}}
    assert run(release, query) == run(release, query, interval="census")


def test_a_geography_with_few_peers_has_no_smoothed_error():
    for places, smoothed in ((9, False), (10, True)):
        rows = run(make_release(CLAMPED, [[500]] * places), {"level": "place"}, replicates=25)
        assert {row["smoothed_std_error"] is not None for row in rows} == {smoothed}


def test_a_row_far_noisier_than_its_pool_gets_an_interval_to_match():
    # The last county is an only child, and so takes its state's noise, which is ten times a county's.
    leaves = [f"{i // 40:02}/{i:04}" for i in range(1201)]
    measurements = [{"name": "d", "by": ["a"], "scale": {"root": 1, "state": 20, "county": 2}}]
    release = make_release(topdown(scale=None, measurements=measurements), np.full((1201, 1), 900), leaves)
    *_, usual, lone = run(release, BY_A, replicates=200)
    assert lone["std_error"] > 6 * usual["std_error"]
    assert lone["smoothed_std_error"] == pytest.approx(lone["std_error"], rel=0.3)
    assert lone["upper"] - lone["lower"] > 2.5 * lone["std_error"]


@pytest.mark.slow
@pytest.mark.parametrize(("depth", "level"), [(1, "state"), (2, "county")])
def test_smoothing_25_replicates_does_as_well_as_100_plain_ones(depth, level):
    release, _ = counties(topdown(by=["a"], scale=4))
    truth = replicates_of(release, 3000, seed=9, needed={depth: np.arange(release.tree.size(depth))})[depth]
    query, errors = {"level": level, "by": ["a"]}, {}
    for field, replicates in (("smoothed_std_error", 25), ("std_error", 100)):
        runs = [run(release, query, replicates=replicates, seed=seed) for seed in range(2)]
        large = column(runs[0], "value") >= 100
        ratios = [column(rows, field)[large] / truth.std(axis=0).ravel()[large] for rows in runs]
        errors[field] = np.sqrt(np.mean(np.log(ratios) ** 2))
    assert errors["smoothed_std_error"] < errors["std_error"]


def test_an_invariant_is_smoothed_to_zero_and_another_interval_leaves_the_field_null():
    release, _ = counties(topdown(by=["a"], invariants=[{"level": "state"}]), families=3)
    assert column(run(release, {"level": "state"}, replicates=10), "smoothed_std_error").tolist() == [0, 0, 0]
    assert run(release, BY_A, replicates=10, interval="census")[0]["smoothed_std_error"] is None


def test_a_job_of_few_replicates_stores_its_pools_too(tmp_path, monkeypatch):
    job = keep(tmp_path, counties(topdown(by=["a"]), families=20)[0], replicates=10)
    monkeypatch.delattr(pools.Pools, "_compute")
    assert ask(job, BY_A)[0]["smoothed_std_error"] > 0


@pytest.mark.slow
def test_stored_pools_spare_the_reading_and_change_no_number(tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "POOL_NODES", 500)
    release, _ = counties(topdown(by=["a"]), families=40)
    job, computed, compute = keep(tmp_path, release, replicates=40), [], pools.Pools._compute
    monkeypatch.setattr(pools.Pools, "_compute", lambda *given: computed.append(1) or compute(*given))
    queries = [{"name": "a", **BY_A}, {"name": "total", "level": "county"}]
    rows = ask(job, queries)
    assert not computed
    assert {row["interval"] for row in rows} == {"calibrated"}
    wider = ask(job, queries, confidence=0.95)
    assert len(computed) == 4
    monkeypatch.setattr(stored_pools, "__version__", "another")
    assert ask(KeptJob.open(tmp_path, release), queries) == rows
    assert len(computed) == 8
    (tmp_path / stored_pools.POOLS_FILE).unlink()
    assert ask(KeptJob.open(tmp_path, release), queries, confidence=0.95) == wider != rows
