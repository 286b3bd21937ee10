"""The 2020 preset on real census tables."""

import json

import numpy as np
import pytest

import dpvar
from checks.census_checks import cook_areas, cook_coverage, illinois
from checks.downloads import download, real
from checks.real_run import guernsey, guernsey_misses
from checks.shared import shared
from dpvar.census.vocabulary import LEVELS
from dpvar.mechanisms import build_mechanism
from tests.speed import first_quick

HISPANIC_FROM_P2 = ("county hispanic", "P2")


def estimate(job, name):
    return dpvar.estimate(job, shared(f"data/{name}.csv.gz"), shared(f"data/{name}.geo.csv.gz"), workers=1)


def preset_job(attributes, queries, replicates):
    mechanism = {"type": "preset", "name": "census-2020-pl94"}
    release = {
        "levels": LEVELS,
        "attributes": [{"name": name} for name in attributes],
        "mechanism": mechanism,
    }
    return {"release": release, "queries": queries, "replicates": replicates, "seed": 1, "interval": "census"}


@pytest.mark.slow
def test_illinois_errors_are_within_15_percent_of_the_bureaus_measured_ones():
    job = json.loads(shared("examples/illinois_2020.json").read_text()) | {"replicates": 2}
    rows = estimate(job, "dp_il_tract_2020").rows()
    for query, measured in (("county_total", 2.39), ("tract_total", 2.49)):
        pooled = np.sqrt(np.mean([row["rmse"] ** 2 for row in rows if row["query"] == query]))
        assert pooled == pytest.approx(measured, rel=0.15)


def test_the_illinois_total_does_not_vary():
    job = preset_job(["race", "hispanic", "voting_age"], [{"name": "total", "level": "state"}], 3)
    job["release"]["levels"] = LEVELS[:3]
    (row,) = estimate(job, "dp_il_tract_2020").rows()
    assert (row["value"], row["variance"], row["flags"]) == (12_812_508, 0, ["invariant"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "attributes", "total"),
    [
        ("dp_perry_al_ppmf_2010", ["hhgq", "race", "hispanic", "voting_age"], 10_588),
        ("cook_il_block_2010", ["race", "hispanic", "voting_age"], 5_194_675),
    ],
)
def test_a_single_countys_total_varies_by_its_own_measurement(name, attributes, total):
    job = preset_job(attributes, [{"name": "total", "level": "county"}], 500)
    job["release"] |= {"top_level": "county", "levels": LEVELS[:2], "duplicates": "add"}
    (row,) = dpvar.estimate(job, shared(f"data/{name}.csv.gz")).rows()
    assert (row["value"], row["flags"]) == (
        total,
        ["widened"] * ("perry" in name),
    )  # Alabama has tribal areas.
    # It has eight drawn siblings, and rounding adds a twelfth.
    assert abs(row["variance"] - 2.168**2 * 8 / 9 - 1 / 12) < 4.9 * row["variance_mcse"] < 2


def test_the_full_schema_runs_down_to_perry_countys_blocks():
    queries = [{"name": "hhgq", "level": "block", "by": ["hhgq"]}]
    queries.append(
        {"name": "minors", "level": "county", "where": {"hhgq": ["nursing"], "voting_age": ["under_18"]}}
    )
    *blocks, minors = estimate(
        preset_job(["hhgq", "race", "hispanic", "voting_age"], queries, 20), "dp_perry_al_ppmf_2010"
    ).rows()
    assert len(blocks) == 511 * 8
    assert sum(row["value"] for row in blocks) == 10_588
    assert all(row["variance"] > 0 for row in blocks if row["value"] > 10)
    assert minors["flags"] == ["structural_zero", "incomplete_geography"]


@pytest.mark.parametrize(
    ("tables", "leaves"),
    first_quick([("P1", "block"), ("microdata", "block"), ("totals", "block"), ("P1", "block_group")]),
)
def test_errors_match_the_bureaus_real_run_for_guernsey_county(tables, leaves):
    found = guernsey(tables, leaves, replicates=40)
    assert not list(guernsey_misses(found, tables)), found


@pytest.fixture(scope="module")
def download_ratios():
    """Each count's error from a partial download, over that from P1 to P4."""
    found = illinois(12, counties=[f"{code:03}" for code in range(33, 204, 2)], for_counties=25)
    return found.drop(columns="P1 to P4").div(found["P1 to P4"], axis=0).stack().dropna()


@pytest.mark.slow
def test_one_published_count_has_one_error_from_any_download(download_ratios):
    assert len(download_ratios) == 28
    assert download_ratios.drop(HISPANIC_FROM_P2).between(0.85, 1.15).all(), download_ratios


@pytest.mark.slow
@pytest.mark.xfail(strict=True, raises=AssertionError, reason="the drawn races overstate the bias")
def test_a_small_countys_hispanic_people_have_that_error_from_p2_too(download_ratios):
    assert 0.85 <= download_ratios[HISPANIC_FROM_P2] <= 1.15


@pytest.mark.slow
@pytest.mark.parametrize("tables", ["P1", "P2", "totals"])
def test_intervals_from_a_partial_download_cover_the_full_presets_input(tables):
    found = cook_coverage(tables, 25, tracts=150)
    assert (found["coverage"] >= 0.87).all(), found


@pytest.mark.slow
def test_areas_keep_their_error_without_a_housing_column():
    assert cook_areas(10, [], 150) == pytest.approx(cook_areas(10, ["housing_units"], 150), rel=0.25)


@pytest.mark.slow
def test_half_of_a_countys_tracts_get_the_error_that_they_have_in_the_whole():
    counts, listed = real("cook_il_block_2010")
    half = listed.drop_duplicates("tract")[::2]
    release = download(counts, half, (), LEVELS[:3])
    [[variance]] = build_mechanism(release).variance(2, np.array([0]), release.schema.margin(()).matrix())
    # Each of n tracts has a variance of 2.472^2, and half of them are held by the county's total.
    assert np.sqrt(variance) == pytest.approx(2.472 * np.sqrt(len(half) / 2), rel=0.25)
