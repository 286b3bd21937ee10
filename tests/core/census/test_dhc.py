"""The presets for housing, and for age and sex."""

import numpy as np
import pytest

from checks.dhc_checks import DHC, H1, H4, TENURE, guernsey_ages, illinois_occupancy, illinois_tenure
from checks.downloads import PL94, pooled, rows_of
from checks.jobs import ask, keep
from checks.releases import make_release, replicates_of
from dpvar.errors import InputError
from dpvar.summary import summarize

TRACTS = [f"17/{county:03}/{tract:06}" for county in (1, 3) for tract in range(8)]
BLOCKS = [f"17/001/000100/1/1{block:03}" for block in range(30)]
FIVE_LEVELS = ["state", "county", "tract", "block_group", "block"]


def ages(labels=("0-17", "18-64", "65+"), each=(500, 1200, 300), mechanism=DHC):
    counts = np.tile(each, (len(TRACTS), 2, 1))
    return make_release(
        mechanism, counts, TRACTS, None, {"sex": ["male", "female"], "age": labels}, top_level="state"
    )


def test_occupancy_has_the_bureaus_noise_in_the_states_and_in_puerto_rico():
    def variances(state):
        summary = summarize(make_release(H1, [9], [state], ["state"], {}))
        return [one.variance for one in summary.measurements]

    assert variances("17") == pytest.approx([2735, 156.3, 37.6, 31.1, 110.5], rel=2e-3)
    assert variances("72")[1] == pytest.approx(219145 / 18746 / 0.074944, rel=1e-4)


def test_every_blocks_units_are_exact_while_its_occupancy_varies():
    counts = np.random.default_rng(0).integers(0, 30, (30, 2))
    release = make_release(H1, counts, BLOCKS, FIVE_LEVELS, {"occupancy": ["occupied", "vacant"]})
    replicates = replicates_of(release, 10)[5]
    assert (replicates.sum(axis=2) == counts.sum(axis=1)).all()
    assert replicates[..., 0].std(axis=0).mean() > 3
    rows = rows_of(release, [{"name": "units", "level": "block"}], 3)
    assert all({"invariant", "structural_zero"} & set(flags) for flags in rows["flags"])


def test_illinois_occupancy_is_within_a_fifth_of_the_bureaus_error():
    found = illinois_occupancy(10)
    assert found["county", "occupied"] == pytest.approx(9.1, rel=0.2)
    assert found["tract", "occupied"] == pytest.approx(4.5, rel=0.2)


@pytest.mark.slow
def test_illinois_tenure_is_within_a_quarter_of_the_bureaus_error():
    found = illinois_tenure(10)
    for level, figures in TENURE.items():
        ours = found[level][["mortgage", "owned_outright", "rented_for_pay"]]
        assert ours.tolist() == pytest.approx(figures, rel=0.25)


def test_renters_are_two_cells_and_occupied_units_keep_the_redistricting_error():
    leaves = [f"17/{county:03}" for county in range(100)]
    tenures = {"tenure": ["mortgage", "owned_outright", "rented"]}
    release = make_release(H4, np.full((100, 3), 4000), leaves, None, tenures, top_level="state")
    errors = replicates_of(release, 30)[2] - 4000
    # Of four cells under a sum whose variance is 156.3 / 2, each with a variance of 1 / 0.138.
    assert pooled(errors.sum(axis=2)) == pytest.approx(8.84, rel=0.08)
    assert pooled(errors[..., 2]) == pytest.approx(np.sqrt(1 / 0.138 + 8.84**2 / 4), rel=0.08)


@pytest.mark.slow
def test_totals_and_adults_have_the_redistricting_error():
    queries = [
        {"name": "total", "level": "tract"},
        {"name": "adults", "level": "tract", "where": {"voting_age": ["18_plus"]}},
    ]
    by_voting_age = make_release(
        PL94, [[1000, 3000]] * 16, TRACTS, None, {"voting_age": ["under_18", "18_plus"]}, top_level="state"
    )
    ours, theirs = (
        rows_of(release, queries, 40).groupby("query")["rmse"].apply(pooled)
        for release in (ages(), by_voting_age)
    )
    assert ours.tolist() == pytest.approx(theirs.tolist(), rel=0.2)
    assert (replicates_of(ages(), 2)[1].sum(axis=2) == 16 * 4000).all()


@pytest.mark.slow
def test_guernseys_tracts_are_within_a_third_of_the_bureaus_errors_by_sex_and_age():
    found = guernsey_ages(100)
    assert (found["ours"] / found["bureau"]).between(1 / 1.35, 1.35).all(), found


def test_a_median_age_and_a_dependency_ratio_need_no_edges_or_recodes():
    dependants = {
        "where": {"age_group": ["under_18", "65_plus"]},
        "ratio_to": {"where": {"age_group": ["18_to_64"]}},
    }
    queries = [
        {"name": "median", "level": "county", "quantile": {"attribute": "age"}},
        {"name": "ratio", "level": "county", **dependants},
    ]
    rows = rows_of(ages(), queries, 3)
    assert rows["value"].tolist() == pytest.approx([18 + 47 * 500 / 1200] * 2 + [800 / 1200] * 2)
    assert not any("widened" in flags for flags in rows["flags"])


def test_a_table_of_the_young_alone_is_not_taken_for_everyone():
    release = ages([str(year) for year in range(20)], [25] * 20, DHC | {"universe": {"age": ["0-19"]}})
    assert release.schema.shape == (2, 20)
    [row] = rows_of(release, [{"name": "young", "level": "state"}], 5).itertuples()
    assert row.std_error > 0


def test_ages_that_the_bureau_never_counted_apart_are_refused():
    with pytest.raises(InputError, match='"0-119" is not a category'):
        ages(["0-119", "120+"], [1, 1])


def test_ages_that_an_earlier_version_kept_give_no_errors(tmp_path, monkeypatch):
    query = {"level": "county", "by": ["age"]}
    assert all(row["moe"] for row in ask(keep(tmp_path / "new", ages(), replicates=3), query))
    monkeypatch.setattr("dpvar.replicates.kept.__version__", "0.3.0")
    rows = ask(keep(tmp_path / "old", ages(), replicates=3), query)
    assert [(row["moe"], "error_unknown" in row["flags"]) for row in rows] == [(None, True)] * 6
