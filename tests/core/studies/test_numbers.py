"""A study's figures, against theory and against sums over the rows of ordinary jobs."""

import math

import numpy as np
import pytest
from scipy import stats

from checks.jobs import CLAMPED, GAUSSIAN, area, column, run, topdown, tracts
from checks.releases import make_release
from dpvar.mechanisms.simulate import simulate
from dpvar.studies.groups import CLASSES, count_classes
from tests.statistics import critical
from tests.studies import SMALL, one, study

BY_A = {"level": "place", "by": ["a"]}
RANGES = {
    **{"0": (0, 0), "1-4": (1, 4), "5-10": (5, 10), "11-24": (11, 24), "25-99": (25, 99)},
    **{"100-499": (100, 499), "500-999": (500, 999), "1000+": (1000, math.inf)},
    **{"100+": (100, math.inf), "all": (0, math.inf)},
}
BUDGETED = {"noise": "geometric", "epsilon": 1, "neighbors": "bounded"}


def skewed(places, categories=3):
    return np.floor(np.exp(np.random.default_rng(3).normal(2.5, 2.5, (places, categories))))


@pytest.fixture(scope="module")
def gaussian():
    """4,000 independent rows with a standard error of 2, in 6 releases."""
    truth = make_release(GAUSSIAN, np.full((2000, 2), (17, 700)))
    fields = {
        "runs": 60,
        "replicates": 40,
        "releases": 6,
        "confidences": [0.8, 0.95],
        "remeasurement_share": 4,
    }
    return study(truth, BY_A, **fields).budgets[0]


def test_classes_have_the_ends_in_their_names():
    for name in CLASSES:
        assert {CLASSES[i] for i in count_classes(np.minimum(RANGES[name], 1e15))} == {name}
    assert [CLASSES[i] for i in count_classes(np.array([-3, 0.4, 4.6]))] == ["0", "0", "5-10"]


@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_under_gaussian_noise_coverage_and_width_are_those_of_theory(gaussian, confidence):
    z, t5 = stats.norm.ppf((1 + confidence) / 2), stats.t.ppf((1 + confidence) / 2, 5)
    # An error divided by the rmse of 40 replicates has Student's distribution with 40 degrees of freedom.
    expected = {
        "closed_form": confidence,
        "normal": 2 * stats.t.cdf(z, 40) - 1,
        "census": 2 * stats.t.cdf(t5, 40) - 1,
    }
    for name, coverage in expected.items():
        which = {"method" if name == "closed_form" else "interval": name}
        row = one(gaussian.coverage, confidence=confidence, **which)
        error = math.sqrt(coverage * (1 - coverage) / 24_000)
        assert row.rows == 4000
        assert abs(row.coverage - coverage) < critical(6) * error < 0.015
        assert 0.02 < row.coverage_std_error / error < 3.2
    assert one(gaussian.coverage, method="closed_form", confidence=confidence).mean_width == pytest.approx(
        4 * z
    )
    assert one(gaussian.coverage, interval="normal", confidence=confidence).relative_width == pytest.approx(
        z / t5
    )


def test_under_gaussian_noise_the_ratios_follow_fishers_distribution(gaussian):
    for name, freedom in (("bootstrap", 39), ("bootstrap_quarter", 9)):
        row = one(gaussian.ratios, estimator=name)
        for share, found in ((0.1, row.p10), (0.5, row.median), (0.9, row.p90)):
            assert abs(stats.f.cdf(found**2, freedom, 59) - share) < critical(6) * math.sqrt(
                share * (1 - share) / 4000
            )
        expected = math.sqrt(stats.f(freedom, 59).expect(lambda x: (np.log(x) / 2) ** 2))
        assert row.rms_log_error == pytest.approx(expected, rel=0.07)
    true = one(gaussian.errors)
    assert true.median_std_error == pytest.approx(2 * math.sqrt(stats.chi2.median(59) / 59), rel=0.01)
    assert true.p90_rmse == pytest.approx(2 * math.sqrt(stats.chi2.ppf(0.9, 60) / 60), rel=0.013)
    assert one(gaussian.errors, count_class="100+").median_relative_rmse == pytest.approx(2 / 700, rel=0.02)
    assert one(gaussian.ratios, estimator="closed_form").median == pytest.approx(2 / true.median_std_error)
    assert one(gaussian.ratios, estimator="remeasurement").median == pytest.approx(1, abs=0.08)


@pytest.mark.slow
def test_the_true_error_of_a_clamped_count_is_the_talks():
    mechanism = {
        "type": "independent",
        "noise": "laplace",
        "epsilon": 7,
        "neighbors": "unbounded",
        "nonnegative": True,
    }
    truth = make_release(mechanism, np.full((1000, 2), (1, 10)))
    low, high = study(
        truth, BY_A, budgets=[1, 0.1], runs=1000, replicates=8, releases=1, intervals=["census"]
    ).budgets
    assert (low.budget, high.budget) == (0.1, 1)
    for budget, size, variance, bias in (
        (low, "1-4", 79.37, 4.53),
        (low, "5-10", 122.35, 1.82),
        (high, "1-4", 1.25, 0.17),
    ):
        found = one(budget.errors, count_class=size)
        assert found.median_std_error**2 == pytest.approx(variance, rel=0.04)
        assert found.mean_bias == pytest.approx(bias, abs=0.025 * math.sqrt(variance))


@pytest.mark.slow
@pytest.mark.parametrize("interval", ["auto", "calibrated", "percentile", None])
def test_coverage_is_that_of_the_jobs_that_users_would_run(interval):
    counts, method = skewed(1100), "bootstrap" if interval else "closed_form"
    truth, true = make_release(CLAMPED, counts), counts.ravel()
    fields = {"runs": 8, "replicates": 40, "releases": 2, "confidences": [0.8]}
    report = study(truth, BY_A, intervals=[interval or "census"], **fields)
    asked = {"interval": interval, "replicates": 40} if interval else {"method": method}
    covered, widths, yardsticks, pooled = [], [], [], []
    for release in (simulate(truth, 1, number) for number in range(2)):
        rows = run(release, BY_A, confidence=0.8, **asked)
        census = run(release, BY_A, confidence=0.8, interval="census", replicates=40)
        covered.append((column(rows, "lower") <= true) & (true <= column(rows, "upper")))
        widths.append(column(rows, "upper") - column(rows, "lower"))
        yardsticks.append(column(census, "upper") - column(census, "lower"))
        pooled.append([row["interval"] == "calibrated" for row in rows])
    covered, widths, yardsticks, pooled = map(np.array, (covered, widths, yardsticks, pooled))
    assert pooled.any() == (interval in ("auto", "calibrated"))
    for name, (least, most) in RANGES.items():
        inside = (least <= true) & (true <= most)
        found = one(report.budgets[0].coverage, "place", name, method=method, interval=interval)
        assert found.rows == inside.sum()
        assert found.coverage == pytest.approx(covered[:, inside].mean())
        assert found.coverage_std_error == pytest.approx(stats.sem(covered[:, inside].mean(axis=1)))
        assert found.mean_width == pytest.approx(widths[:, inside].mean())
        assert found.relative_width == pytest.approx(widths[:, inside].mean() / yardsticks[:, inside].mean())
        assert found.calibrated_share == pytest.approx(pooled[:, inside].mean())
        members = {f"a{i}": inside & (np.arange(len(true)) % 3 == i) for i in range(3)}
        for worst, fewest in ((found.worst_category, 1), (found.worst_large_category, 100)):
            shares = {label: covered[:, of].mean() for label, of in members.items() if of.sum() >= fewest}
            assert (worst is None) == (not shares)
            if shares:
                assert worst.coverage == pytest.approx(min(shares.values())) == shares[worst.cell["a"]]
                assert worst.rows == members[worst.cell["a"]].sum()


def test_the_first_releases_errors_are_those_of_jobs_with_all_and_a_quarter_of_the_replicates():
    truth = make_release(CLAMPED, skewed(150) + 100)
    budget = study(truth, BY_A, runs=30, replicates=100, releases=1, intervals=["census"]).budgets[0]
    true = np.array(budget.points[0].true_std_error)
    assert budget.points[0].true_count == (skewed(150) + 100).ravel().tolist()
    for suffix, replicates in (("", 100), ("_quarter", 25)):
        rows = run(simulate(truth, 1), BY_A, replicates=replicates)
        for name, field in (("bootstrap", "std_error"), ("smoothed", "smoothed_std_error")):
            ratios, found = column(rows, field) / true, one(budget.ratios, estimator=name + suffix)
            assert found.median == pytest.approx(np.median(ratios))
            assert found.rms_log_error == pytest.approx(np.sqrt(np.mean(np.log(ratios) ** 2)))


@pytest.mark.slow
def test_certain_rows_are_counted_apart():
    mechanism = topdown(invariants=[{"level": "county", "by": []}], structural_zeros=[{"a": ["a2"]}])
    counts = tracts(topdown())[1] * np.array([1, 1, 0])[:, None]
    leaves = tracts(topdown())[0].tree.ids[-1].to_pylist()
    queries = [{"name": "total", "level": "county"}, {"name": "a", "level": "tract", "by": ["a"]}]
    budget = study(make_release(mechanism, counts, leaves), queries, **SMALL).budgets[0]
    certain = [(c.level, c.invariant, c.structural_zero, c.wrong) for c in budget.certain]
    assert certain == [("county", 4, 0, 0), ("tract", 0, 12, 0)]
    for rows in (budget.errors, budget.ratios, budget.coverage):
        assert {(row.level, row.rows) for row in rows if row.count_class == "all"} == {
            ("tract", 24),
            (None, 24),
        }


@pytest.mark.slow
def test_a_row_without_an_interval_is_a_miss():
    truth = make_release(GAUSSIAN, np.full((3, 2), 50))
    fields = SMALL | {"releases": 30, "remeasurement_share": 1e-4, "intervals": ["census"]}
    row = one(study(truth, BY_A, **fields).budgets[0].coverage, method="remeasurement")
    assert 0 < row.missing_share < 1
    assert row.coverage == pytest.approx(1 - row.missing_share)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mechanism", "name"),
    [
        ({"type": "independent", **BUDGETED, "threshold": 8}, "epsilon"),
        (
            {
                "type": "matrix",
                "strategy": "hierarchical",
                "noise": "gaussian",
                "rho": 1,
                "neighbors": "bounded",
            },
            "rho",
        ),
        ({"type": "topdown", **BUDGETED, "measurements": [{"name": "all", "by": ["a", "b"]}]}, "epsilon"),
        ({"type": "preset", "name": "census-1940", "epsilon": 1}, "epsilon"),
    ],
)
def test_a_budget_gives_what_a_mechanism_written_with_it_gives(mechanism, name):
    queries = [{"name": "a", "level": "tract", "by": ["a", "b"]}, {"name": "ward", **area("01", "02/001")}]
    top = {"top_level": "state"} if mechanism["type"] == "preset" else {}
    changed = study(tracts(mechanism, **top)[0], queries, budgets=[0.3], **SMALL)
    written = study(tracts(mechanism | {name: 0.3}, **top)[0], queries, **SMALL)
    assert changed.budget_name == name
    assert changed.levels == ["tract", "area"]
    assert changed.budgets == written.budgets != study(tracts(mechanism, **top)[0], queries, **SMALL).budgets


def test_under_a_threshold_withheld_rows_are_covered_and_have_no_ratio():
    truth = make_release(GAUSSIAN | {"threshold": 20}, np.full((500, 2), (0, 200)))
    budget = study(truth, BY_A, **SMALL | {"runs": 100}).budgets[0]
    assert one(budget.errors, count_class="100-499").median_std_error == pytest.approx(2, rel=0.03)
    assert one(budget.ratios, estimator="bootstrap").rows == 500
    assert one(budget.coverage, count_class="0", interval="auto").coverage == 1


@pytest.mark.slow
def test_under_a_threshold_the_true_error_is_that_of_the_published_total():
    places, count, threshold, runs = 40, 12, 15, 200
    mechanism = {"type": "independent", **BUDGETED, "threshold": threshold}
    truth, budgets = make_release(mechanism, np.full((places, 1), count)), [0.5, 2]
    report = study(truth, {"level": "root"}, budgets=budgets, **SMALL | {"runs": runs})
    for epsilon, budget in zip(budgets, report.budgets, strict=True):
        outputs = np.arange(threshold, 400)
        chances = stats.dlaplace(epsilon / 2).pmf(outputs - count)
        bias = places * (chances @ outputs - count)
        variance = places * (chances @ outputs**2 - (chances @ outputs) ** 2)
        error, chance = one(budget.queries[0].errors, "root"), critical(6) * math.sqrt(variance / runs)
        assert error.mean_bias == pytest.approx(bias, abs=chance)
        assert error.p90_rmse == pytest.approx(math.sqrt(bias**2 + variance), abs=chance)
        assert error.median_std_error == pytest.approx(math.sqrt(variance), abs=chance)


@pytest.mark.slow
def test_the_findings_hold_under_clamping_and_not_under_linear_noise():
    mechanism = {"type": "independent", "noise": "laplace", "epsilon": 1, "neighbors": "bounded"}
    fields = {"budgets": [0.1, 2], "releases": 1, "intervals": ["census"]}
    for nonnegative, verdict in ((True, "holds"), (False, "does_not_hold")):
        report = study(make_release(mechanism | {"nonnegative": nonnegative}, skewed(3000)), BY_A, **fields)
        assert [finding.verdict for finding in report.findings] == [verdict, verdict]
        assert [len(finding.comparisons) for finding in report.findings] == [2, 1]
    few = study(make_release(mechanism, skewed(5)), BY_A, **SMALL)
    assert [finding.verdict for finding in few.findings] == ["untested", "untested"]


@pytest.mark.slow
def test_each_query_has_its_own_errors_and_its_comparisons_follow_theory():
    truth = make_release(GAUSSIAN, np.full((2000, 4), 300))
    queries = [
        {"name": "total", "level": "place"},
        {"name": "cells", "level": "place", "by": ["a"]},
        {"name": "share", "level": "place", "where": {"a": ["a0"]}, "share_of": {}},
    ]
    budget = study(truth, queries, runs=200, replicates=200, releases=2, intervals=["auto"]).budgets[0]
    expected = [4, 2, 2 * (0.75**2 + 3 * 0.25**2) ** 0.5 / 1200]
    for query, rmse in zip(budget.queries, expected, strict=True):
        assert one(query.errors, "place").median_rmse == pytest.approx(rmse, rel=0.02)
        tail = stats.t.sf(stats.t.ppf(0.95, 5), 200)
        found = one(query.comparisons, "place")
        assert found.false_yes_share == pytest.approx(tail, abs=0.012)
        assert found.coverage == pytest.approx(1 - 2 * tail, abs=0.018)
    assert one(budget.errors, "place").rows == 10_000
