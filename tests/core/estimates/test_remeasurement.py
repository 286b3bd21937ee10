import numpy as np
import pytest

from checks.jobs import CLAMPED, run, topdown, tracts
from checks.releases import make_release
from dpvar.errors import InputError
from dpvar.mechanisms.simulate import simulate


def remeasure(release, query, answers, **fields):
    fresh = {"answers": [{"query": "q", **answer} for answer in answers], **fields}
    return run(release, query, method="remeasurement", remeasurement=fresh)


@pytest.mark.slow
def test_it_is_unbiased_for_the_mean_squared_error_of_a_biased_mechanism():
    m, b, places = 1, 2.0, 60_000
    clamped = {"type": "independent", "noise": "laplace", "scale": b, "nonnegative": True}
    release = simulate(make_release(clamped, np.full((places, 1), m), [f"{i:05}" for i in range(places)]), 3)
    noisy = m + np.random.default_rng(4).laplace(0, 1, places)
    answers = [{"geography": f"{i:05}", "value": value} for i, value in enumerate(noisy.tolist())]
    rows = remeasure(release, {"level": "place"}, answers, variance=2)
    exact = 2 * b**2 - b * (b + m) * np.exp(-m / b)
    spread = np.std((np.array([row["value"] for row in rows]) - noisy) ** 2) / np.sqrt(places)
    assert rows[0]["mse"] == rows[-1]["mse"] == pytest.approx(exact, abs=5 * spread)
    assert 5 * spread < 0.08 * exact


def test_groups_share_one_error_which_can_be_negative_or_unknown():
    release, counts = tracts(CLAMPED)
    totals = counts.sum(axis=(1, 2)).tolist()
    answers = [
        {"geography": "01/001/000100", "value": totals[0] + 5},
        {"geography": "01001000200", "value": totals[1] - 3, "variance": 0},
        {"geography": "01/003/000100", "value": totals[3] + 1},
    ]
    rows = remeasure(release, {"level": "tract"}, answers, variance=2, group_by=["county"])
    assert [row["mse"] for row in rows] == [16] * 3 + [-1] * 3 + [None] * 6
    assert (rows[2]["rmse"], rows[2]["variance"], rows[2]["flags"]) == (4, None, ["remeasured"])
    assert (rows[2]["lower"], rows[2]["upper"]) == (totals[2] - 9, totals[2] + 9)
    assert (rows[3]["rmse"], rows[3]["upper"], rows[3]["flags"]) == (
        None,
        None,
        ["remeasured", "negative_mse"],
    )
    assert rows[6]["flags"] == ["not_remeasured"]


def test_a_certain_row_does_not_dilute_its_group():
    release = make_release(topdown(["a"], structural_zeros=[{"a": ["a2"]}]), [[20, 30, 0]])
    answers = [{"cell": {"a": f"a{i}"}, "value": value} for i, value in enumerate([24, 28, 0])]
    assert [row["mse"] for row in remeasure(release, {"by": ["a"]}, answers, variance=1)] == [9, 9, 0]
    rows = remeasure(release, {"by": ["a"]}, answers, variance=1, group_by=["a"])
    assert [row["mse"] for row in rows] == [15, 3, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ([{"query": "p"}], r"answers\[0\].query: \"p\" is not a query"),
        ([{"geography": "03"}], r"answers\[0\].geography: \"03\" is not a geography of the query"),
        ([{"cell": {}}], r"answers\[0\].cell: this names \[\]"),
        ([{"cell": {"a": "a7"}}], r"\"a7\" is not a category of a"),
        ([{}, {}], r"answers\[1\]: this row has a fresh answer already"),
        ([{"variance": None}], r"answers\[0\].variance: the noise's variance is needed"),
    ],
)
def test_an_answer_that_matches_no_row_is_refused(changes, message):
    good = {"geography": "01", "cell": {"a": "a0"}, "value": 1, "variance": 1}
    with pytest.raises(InputError, match=message):
        remeasure(tracts(CLAMPED)[0], {"level": "state", "by": ["a"]}, [good | change for change in changes])


def test_large_counts_are_covered_in_a_group_that_is_mostly_zeros():
    truth = np.where(np.arange(4000) % 20, 0.0, 200)
    leaves = [f"{i:04}" for i in range(4000)]
    release = simulate(make_release(topdown([], scale=8), truth, leaves), 1)
    fresh = truth + np.random.default_rng(2).normal(0, 1, 4000)
    answers = [
        {"geography": leaf, "value": value} for leaf, value in zip(leaves, fresh.tolist(), strict=True)
    ]
    large = remeasure(release, {"level": "place"}, answers, variance=1)[::20]
    assert np.mean([abs(row["value"] - 200) <= 2.015 * row["rmse"] for row in large]) < 0.7
    assert np.mean([row["lower"] <= 200 <= row["upper"] for row in large]) >= 0.87
    assert all("widened" in row["flags"] for row in large)
