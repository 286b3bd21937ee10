"""The accuracy targets on real census tables, at sizes for CI. `benchmarks.accuracy` runs them in full."""

import pytest

from checks import accuracy_targets as targets
from checks import answers, real_blocks
from checks.accuracy import ri_2020, ri_blocks, study_of, us_counties
from checks.downloads import TABLES, download, real, rows_of
from checks.shared import shared
from tests.studies import one

ONE_RELEASE = {"releases": 1, "intervals": ["auto"]}


@pytest.fixture(scope="module", autouse=True)
def _outside_data():
    shared("data/us_county_2010.csv.gz")


@pytest.fixture(scope="module")
def counties():
    """The talk's design: three budgets, three levels, and 100 runs each way."""
    return study_of(us_counties(), budgets=[0.1, 1, 5], releases=2, intervals=["auto"]).report


def assert_met(figures, at_least):
    judged = [figure for figure in figures if figure.met is not None]
    assert [str(figure) for figure in judged if not figure.met] == []
    assert len(judged) >= at_least


def test_only_a_figure_with_a_target_can_miss_it():
    assert not targets.Figure("blocks", "coverage", 0.5).missed
    assert not targets.Figure("blocks", "coverage", 0.9, least=0.87).missed
    assert targets.Figure("blocks", "coverage", 0.5, least=0.87).missed
    assert targets.Figure("blocks", "coverage", float("nan"), least=0.87).missed


@pytest.mark.slow
def test_the_bootstrap_finds_the_standard_errors_of_large_county_counts(counties):
    assert_met(targets.median_ratio(counties), at_least=9)
    # The closed form, which knows nothing of non-negativity, is seen to miss the same target.
    assert one(counties.budgets[0].ratios, "county", "100+", estimator="closed_form").median > 1.05


@pytest.mark.slow
def test_the_bootstrap_is_better_for_larger_counts_and_budgets(counties):
    by_count, by_budget = counties.findings
    assert by_count.verdict == "holds"
    assert by_budget.comparisons[0].outcome == "better"
    assert by_budget.comparisons[1].outcome != "worse"


@pytest.mark.slow
def test_calibrated_intervals_keep_their_promise_for_counties(counties):
    assert_met(targets.intervals(counties), at_least=30)


@pytest.mark.slow
def test_smoothing_saves_three_quarters_of_the_replicates_for_counties(counties):
    assert_met(targets.smoothing(counties), at_least=12)


@pytest.mark.slow
def test_rhode_islands_blocks():
    report = study_of(ri_blocks(), budgets=[5], **ONE_RELEASE).report
    assert_met(targets.intervals(report), at_least=14)
    assert_met(targets.smoothing(report), at_least=4)
    coverage = report.budgets[0].coverage
    # The Bureau's interval is seen to miss the same target.
    assert one(coverage, "block", "5-10", interval="census").coverage < 0.88


@pytest.mark.slow
def test_counties_under_the_2020_preset():
    counts, listed = real("us_county_2010")
    truth = download(counts, listed, TABLES["P1 to P4"], ("state", "county"), top_level="state")
    report = study_of(truth, confidences=[0.9, 0.95], runs=60, **ONE_RELEASE).report
    assert_met(targets.intervals(report), at_least=20)
    assert_met(targets.smoothing(report), at_least=3)


@pytest.fixture(scope="module")
def preset_blocks():
    return study_of(ri_2020(), confidences=[0.9, 0.95], **ONE_RELEASE).report


@pytest.mark.slow
def test_rhode_islands_blocks_under_the_2020_preset(preset_blocks):
    assert_met(targets.intervals(preset_blocks), at_least=50)
    assert_met(targets.smoothing(preset_blocks), at_least=4)
    assert {row.level for row in preset_blocks.budgets[0].ratios if row.estimator == "smoothed"} == {
        "tract",
        "block",
        None,
    }


@pytest.mark.slow
@pytest.mark.xfail(strict=True, raises=AssertionError, reason="allowing for unseen bias takes the width back")
@pytest.mark.parametrize("level", ["block_group", "block"])
def test_calibration_narrows_large_counts_intervals_under_the_2020_preset(preset_blocks, level):
    row = one(preset_blocks.budgets[0].coverage, level, "100+", interval="auto", confidence=0.9)
    assert row.relative_width <= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("housing", [True, False])
@pytest.mark.parametrize(
    ("table", "releases"),
    [(real_blocks.PLACES["kauai"][0], 6), (lambda: real_blocks.cook(tracts=60), 4)],
    ids=["kauai", "cook"],
)
def test_intervals_hold_on_real_blocks_by_true_and_by_published_count(table, releases, housing):
    assert_met(real_blocks.figures(real_blocks.outcomes(table(), releases, housing)), at_least=9)


@pytest.mark.slow
def test_kauais_published_blocks_get_intervals_that_a_reader_can_believe():
    counts, listed, attributes = real_blocks.hawaii("007")
    release = download(counts, listed, attributes, top_level="county")
    rows = rows_of(release, [{"name": "total", "level": "block"}], 25)
    zeros, few = rows[rows["value"] == 0], rows[rows["value"].between(1, 9)]
    assert len(zeros) == 552
    assert (zeros["upper"] > 0).all()
    assert (few["lower"] == 0).all()
    assert (few["upper"] > few["value"] + 5).all()


@pytest.mark.slow
@pytest.mark.parametrize(("case", "at_least"), [("us-3", 24), ("ri-6", 60)])
def test_every_kind_of_answer_and_their_comparisons(case, at_least):
    table, releases = answers.CASES[case]
    truth = table()
    study = answers.study_of(truth, releases, only=answers.kinds_of(truth.schema))
    assert_met(answers.figures(study), at_least)


@pytest.mark.slow
def test_selections_rates_and_changes_and_their_comparisons():
    table, releases = answers.CASES["us-0.2"]
    truth = table()
    study = answers.study_of(truth, releases, only=answers.kinds_with_numbers(truth))
    assert_met(answers.figures(study), at_least=28)
