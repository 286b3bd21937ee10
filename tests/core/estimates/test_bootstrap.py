"""Rows against a dense calculation on the mechanism's own replicates."""

import numpy as np
import pytest
from scipy import stats

from checks.jobs import CLAMPED, LAPLACE, area, column, run, topdown, tracts
from checks.releases import make_release, replicates_of

N = 60
T = stats.t.ppf(0.95, 5)


def assert_moments(rows, value, replicates):
    """`replicates` has shape (n, rows)."""
    n, variance = len(replicates), replicates.var(axis=0, ddof=1)
    mcse = np.sqrt((stats.moment(replicates, 4) - variance**2 * (n - 3) / (n - 1)) / n)
    expected = {
        "value": value,
        "variance": variance,
        "std_error": np.sqrt(variance),
        "bias": replicates.mean(axis=0) - value,
        "mse": ((replicates - value) ** 2).mean(axis=0),
        "rmse": np.sqrt(((replicates - value) ** 2).mean(axis=0)),
        "variance_mcse": mcse,
    }
    for name, numbers in expected.items():
        np.testing.assert_allclose(column(rows, name), numbers, rtol=1e-9, atol=1e-11, err_msg=name)


def both(release, counts):
    """The release and its replicates, of shape (1 + n, leaves, a, b)."""
    return np.concatenate([counts[None], replicates_of(release, N)[3].reshape(N, *counts.shape)])


def interpolated_median(counts, edges):
    return np.interp(counts.sum() / 2, np.concatenate([[0], np.cumsum(counts)]), edges)


CASES = {
    "by two, in the order asked": (
        {"level": "tract", "by": ["b", "a"]},
        lambda x: x.transpose(0, 2, 1),
    ),
    "where": (
        {"level": "county", "by": ["b"], "where": {"a": ["a0", "a2"]}},
        lambda x: x[:, [0, 2]].sum(1).reshape(4, 3, 2).sum(1),
    ),
    "recode": (
        {
            "by": ["r"],
            "recodes": [{"name": "r", "attribute": "a", "groups": {"z": ["a1"], "y": ["a0", "a2"]}}],
        },
        lambda x: [x[:, 1].sum(), x[:, [0, 2]].sum()],
    ),
    "weighted sum": (
        {"by": ["b"], "sum": [{"where": {"a": ["a0"]}, "weight": 2.5}, {"weight": -0.5}]},
        lambda x: 2.5 * x[:, 0].sum(0) - 0.5 * x.sum((0, 1)),
    ),
    "difference": (
        {"level": "tract", "by": ["a"], "where": {"b": ["b0"]}, "minus": {"where": {"b": ["b1"]}}},
        lambda x: x[..., 0] - x[..., 1],
    ),
    "share of everyone": (
        {"level": "tract", "by": ["a"], "share_of": {}},
        lambda x: x.sum(2) / x.sum((1, 2))[:, None],
    ),
    "share of a group": (
        {"where": {"a": ["a1"]}, "share_of": {"where": {"b": ["b1"]}}},
        lambda x: x[:, 1, 1].sum() / x[..., 1].sum(),
    ),
    "share within each category": (
        {"by": ["a", "b"], "share_of": {"by": ["b"]}},
        lambda x: x.sum(0) / x.sum((0, 1)),
    ),
    "ratio": (
        {"by": ["a"], "where": {"b": ["b0"]}, "ratio_to": {"where": {"b": ["b1"]}}},
        lambda x: x[..., 0].sum(0) / x[..., 1].sum(0),
    ),
    "median": (
        {"by": ["b"], "quantile": {"attribute": "a", "edges": [0, 18, 65, 100]}},
        lambda x: [interpolated_median(x[..., b].sum(0), [0, 18, 65, 100]) for b in range(2)],
    ),
    "area of several levels": (
        {"by": ["a"], **area("01/001", ("02/003/000200", 0.25), "01/003/000100")},
        lambda x: (x[:3].sum(0) + 0.25 * x[10] + x[3]).sum(1),
    ),
    "state less a tract": (
        area("02", ("02/001/000100", -1)),
        lambda x: x[7:].sum(),
    ),
}


@pytest.mark.parametrize("mechanism", [CLAMPED, LAPLACE, topdown()], ids=["clamped", "laplace", "topdown"])
@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_query_is_computed_within_each_replicate(case, mechanism):
    query, statistic = CASES[case]
    release, counts = tracts(mechanism)
    values = np.array([np.ravel(statistic(table)) for table in both(release, counts)])
    assert_moments(run(release, query, replicates=N), values[0], values[1:])


def test_a_quantile_without_edges_is_the_value_of_the_category_that_reaches_it():
    sizes = ["1", "2", "4", "9"]
    release = make_release(CLAMPED, [[7, 43, 25, 25]], attributes={"size": sizes})
    people = [np.repeat([1, 2, 4, 9], table[0].astype(int)) for table in replicates_of(release, N)[0]]
    for probability, released in ((0.07, 1), (0.5, 2)):
        rows = run(release, {"quantile": {"attribute": "size", "probability": probability}}, replicates=N)
        expected = [np.quantile(p, probability - 1e-12, method="inverted_cdf") for p in people]
        assert_moments(rows, np.array([released]), np.array(expected, float)[:, None])


def test_normal_and_percentile_intervals_follow_their_definitions():
    release, counts = tracts(CLAMPED)
    tables = both(release, counts).reshape(N + 1, -1)
    query, options = {"level": "tract", "by": ["a", "b"]}, {"replicates": N, "confidence": 0.8}
    normal = run(release, query, interval="normal", **options)
    reach = stats.norm.ppf(0.9) * column(normal, "rmse")
    np.testing.assert_allclose(column(normal, "lower"), np.maximum(tables[0] - reach, 0))
    np.testing.assert_allclose(column(normal, "upper"), tables[0] + reach)
    percentile = run(release, query, interval="percentile", **options)
    np.testing.assert_allclose(column(percentile, "lower"), np.quantile(tables[1:], 0.1, axis=0), atol=1e-9)
    np.testing.assert_allclose(column(percentile, "upper"), np.quantile(tables[1:], 0.9, axis=0))
    assert {row["interval"] for row in normal + percentile} == {"normal", "percentile"}


def test_the_rules_for_counts_touch_counts_alone():
    release = make_release(CLAMPED, [[1, 40]] + [[0, 0]] * 20)
    [count] = run(release, {}, interval="census")
    assert count["bias"] > count["std_error"], "the zeros should pull the total well up"
    centre = count["value"] - count["bias"]
    assert (count["lower"], count["upper"]) == (0, np.ceil(centre + T * count["rmse"]))
    first, second = {"where": {"a": ["a0"]}}, {"where": {"a": ["a1"]}}
    for query in ({**first, "minus": second}, {**first, "ratio_to": second}, area("001", ("000", -1))):
        [row] = run(release, query, interval="census")
        assert row["upper"] == pytest.approx(row["value"] + T * row["rmse"])
        least = 0 if "ratio_to" in query else -np.inf
        assert row["lower"] == pytest.approx(max(row["value"] - T * row["rmse"], least))
        assert "small_count" not in row["flags"]
    [signed] = run(make_release(LAPLACE, [[-9.5]]), {})
    assert (signed["lower"], signed["upper"]) == pytest.approx((0, T * signed["rmse"]))


def test_replicates_with_a_zero_denominator_are_counted_and_left_out():
    release = make_release(CLAMPED, [[1, 0], [0, 0]])
    tables = replicates_of(release, 200)[1][:, 0]
    defined = tables[tables.sum(1) > 0]
    row, empty = run(release, {"level": "place", "where": {"a": ["a0"]}, "share_of": {}}, replicates=200)
    assert row["undefined_replicates"] == 200 - len(defined) > 0
    assert row["flags"] == ["small_denominator", "undefined_replicates"]
    assert_moments([row], np.ones(1), defined[:, :1] / defined.sum(1, keepdims=True))
    assert empty["flags"] == ["zero_denominator"]
    assert [empty[name] for name in ("value", "variance", "lower", "upper", "interval")] == [None] * 5


@pytest.mark.parametrize("interval", ["auto", "census", "normal", "percentile"])
@pytest.mark.parametrize("scale", [0.02, 2])
def test_two_people_of_two_is_not_certain_and_a_share_stays_within_0_and_1(interval, scale):
    release = make_release({**CLAMPED, "scale": scale}, [[2, 0]])
    everyone, nobody = run(release, {"by": ["a"], "share_of": {}}, interval=interval)
    assert (everyone["value"], everyone["upper"], nobody["lower"]) == (1, 1, 0)
    assert 0 <= everyone["lower"] <= 0.5 <= nobody["upper"] <= 1
    assert ("never_varied" in everyone["flags"]) == (scale < 1)


def test_a_share_that_unclamped_noise_put_below_zero_does_not_get_an_interval_of_no_width():
    [row] = run(make_release(LAPLACE, [[-20, 120]]), {"where": {"a": ["a0"]}, "share_of": {}})
    assert (row["value"], row["lower"], row["upper"]) == (-0.2, 0, pytest.approx(T * row["rmse"]))


def test_the_three_meanings_of_zero_variance_are_told_apart():
    mechanism = topdown(
        invariants=[{"level": "place"}], structural_zeros=[{"a": ["a1"], "b": ["b1"]}], scale=0.02
    )
    release = make_release(mechanism, [[[30, 5], [4, 0]]] * 2)
    [total] = run(release, {"level": "place", "geographies": ["000"]})
    still, *_, zero = run(release, {"by": ["a", "b"]})
    assert (total["flags"], total["lower"], total["upper"], total["rmse"]) == (["invariant"], 39, 39, 0)
    assert (zero["flags"], zero["lower"], zero["upper"]) == (["structural_zero"], 0, 0)
    assert (still["flags"], still["variance"], still["reliability"]) == (["never_varied"], 0, None)
    assert (still["lower"], still["upper"], still["interval"]) == (59, 61, "closed_form")
    for weight in (0.001, 1000):
        [weighted] = run(release, {"sum": [{"where": {"a": ["a0"], "b": ["b0"]}, "weight": weight}]})
        assert (weighted["lower"], weighted["upper"]) == pytest.approx((59 * weight, 61 * weight))
    [whole] = run(release, {"where": {"b": ["b0"]}, "share_of": {"where": {"a": ["a1"]}}})
    assert (whole["value"], whole["lower"], whole["flags"]) == (1, 1, ["invariant"])


@pytest.mark.parametrize("cells", [4096, 4097, 10_000])
def test_a_zeros_interval_does_not_jump_with_the_size_of_the_schema(cells):
    counts = np.zeros((60, cells))
    counts[0, 0] = 500
    release = make_release(topdown(by=["a"], scale=4, invariants=[{"level": "root"}]), counts)
    query = {"level": "place", "geographies": ["007"], "where": {"a": ["a5"]}}
    [row] = run(release, query, replicates=10)
    assert (row["lower"], row["upper"]) == (0, np.ceil(T * stats.dlaplace(1 / 4).std() * (59 / 60) ** 0.5))
    assert ("approximate" in row["flags"]) == (cells > 4096)


def test_an_invariant_has_exactly_zero_error_even_where_the_solver_leaves_fractions():
    release, _ = tracts(topdown(invariants=[{"level": "county"}], integer=False))
    for row in run(release, {"level": "county"}):
        assert (row["variance"], row["bias"], row["flags"]) == (0, 0, ["invariant"])


def test_grades_and_small_counts_follow_thresholds_that_can_be_set():
    release = make_release(CLAMPED, [[3], [14], [500]])
    rows = run(release, {"level": "place"}, replicates=400)
    assert [(row["reliability"], row["flags"]) for row in rows] == [
        ("low", ["small_count"]),
        ("medium", []),
        ("high", []),
    ]
    rows = run(release, {"level": "place"}, grading={"small_count": 20, "high": 0.001, "medium": 0.05})
    assert [row["reliability"] for row in rows] == ["low", "low", "medium"]
    assert [row["flags"] for row in rows] == [["small_count"], ["small_count"], []]


def test_rows_above_the_top_level_say_that_they_cover_only_the_upload():
    release, _ = tracts(topdown(), top_level="county")
    assert [row["flags"] for row in run(release, {"level": "state"})] == [["incomplete_geography"]] * 2
    assert run(release, area("01"))[0]["flags"] == ["incomplete_geography"]
    assert run(release, area("01/001", "01/003"))[0]["flags"] == []
    assert {row["level"] for row in run(release, replicates=2)} == {"county", "tract"}
