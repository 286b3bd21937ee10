"""The calibrated interval on made-up pools, and what every interval keeps to."""

import numpy as np
import pytest
from scipy import stats

from checks.jobs import CLAMPED, GAUSSIAN, column, run, topdown
from checks.releases import make_release
from dpvar.estimates.bands import calibrated
from tests.statistics import critical

T = stats.t.ppf(0.95, 5)


def ends(values, replicates, noise):
    lower, upper = calibrated(values * 1.0, replicates * 1.0, replicates.std(axis=1), noise, 0.9)
    return np.ceil(lower - 1e-6), np.floor(upper + 1e-6)


def at_most(share, misses):
    return misses.mean() <= share + critical(12) * (share * (1 - share) / misses.size) ** 0.5


@pytest.mark.parametrize(("ratio", "holds"), [(0, False), (1, True), (1.5, True), (2, True), (3, False)])
@pytest.mark.parametrize("shown", [-10, 10])
def test_each_end_holds_if_the_true_bias_is_once_to_twice_that_of_the_replicates(shown, ratio, holds):
    rng = np.random.default_rng(0)
    truth = rng.integers(600, 1200, 4000)
    values = truth + np.rint(rng.normal(ratio * shown, 8, len(truth)))
    lower, upper = ends(values, values[:, None] + np.rint(rng.normal(shown, 8, (len(truth), 25))), 8)
    assert (at_most(0.05, lower > truth) and at_most(0.05, upper < truth)) == holds


def test_a_published_count_that_is_mostly_a_lifted_zero_reaches_zero():
    rng = np.random.default_rng(0)

    def noised(counts):
        return np.maximum(counts + np.rint(rng.laplace(-6, 3, counts.shape)), 0)

    truth = np.where(rng.random(20_000) < 0.98, 0, rng.integers(1, 100, 20_000))
    values = noised(truth)
    lower, upper = ends(values, noised(np.repeat(values[:, None], 25, axis=1)), 4.2)
    published = (values >= 3) & (values < 10)
    assert np.mean(truth[published] == 0) > 0.7
    assert at_most(0.1, ((lower > truth) | (upper < truth))[published])


def test_zeros_that_cannot_move_do_not_speak_for_those_that_can():
    rng = np.random.default_rng(0)

    def noised(counts, housed):
        lifted = counts + np.rint(rng.normal(8 * (counts < 40), 6, counts.shape))
        return np.maximum(lifted, 0) * housed

    truth = np.repeat([0, 0, 30], [4000, 200, 2000]) * rng.integers(1, 8, 6200)
    housed = np.arange(6200) >= 4000
    values = noised(truth, housed)
    lower, _ = ends(values, noised(np.repeat(values[:, None], 25, axis=1), values[:, None] > 0), 6)
    assert at_most(0.05, lower[housed & (truth == 0)] > 0)


@pytest.mark.parametrize("interval", ["auto", "census", "normal", "percentile"])
@pytest.mark.parametrize("places", [5, 600])
def test_however_faint_the_noise_a_row_that_can_vary_has_some_width(interval, places):
    spec = topdown(by=["a"], scale=0.05, invariants=[{"level": "place"}])
    release = make_release(spec, np.tile([[0, 7]], (places, 1)))
    rows = run(release, {"level": "place", "by": ["a"]}, interval=interval, replicates=10)
    assert {(row["value"], row["lower"], row["upper"]) for row in rows} == {(0, 0, 1), (7, 6, 7)}


@pytest.mark.parametrize("interval", ["auto", "census", "normal", "percentile"])
@pytest.mark.parametrize("mechanism", [GAUSSIAN, CLAMPED])
def test_no_count_reaches_below_zero(interval, mechanism):
    rows = run(make_release(mechanism, [[0], [1], [2]]), {"level": "place"}, interval=interval)
    assert (column(rows, "lower") == 0).all()
    assert (column(rows, "upper") > 1).all()


def test_a_biased_count_with_no_pool_allows_for_no_bias_and_for_twice_as_much():
    [row] = run(make_release(CLAMPED, [[100, 400]] + [[0, 0]] * 20), {})
    assert row["bias"] > row["std_error"]
    assert (row["interval"], row["lower"], row["upper"]) == (
        "bias_range",
        np.floor(500 - 2 * row["bias"] - T * row["std_error"]),
        np.ceil(500 + T * row["std_error"]),
    )
