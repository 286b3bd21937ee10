"""The DHC's detailed runs on uploads."""

import numpy as np
import pytest

import dpvar
from checks.bureau_dhc import village_state
from checks.dhc_checks import DHC
from checks.dhc_errors import age_by_race_rows, beside_the_bureau, coverage_by_size, illinois_counties
from checks.downloads import PL94, pooled
from checks.releases import make_release, replicates_of
from dpvar.errors import InputError
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.census import constants as const
from dpvar.mechanisms.census.lumping import Lumping
from dpvar.release.histograms import Histograms
from tests.speed import first_quick

TRACTS = {"name": "q", "level": "tract"}
BLOCKS = [f"17/001/000100/1/1{block:03}" for block in range(12)]
LEVELS = ["state", "county", "tract", "block_group", "block"]


def uploaded(*tables, mechanism=PL94, replicates=3):
    made = village_state()
    table = made.state.table("140").merge(made.table("140", *tables))
    release = {"mechanism": mechanism, "top_level": "state", "test_data": True}
    return table, dpvar.bootstrap({"release": release, "replicates": replicates, "seed": 1}, table)


@pytest.mark.slow
def test_tables_that_are_uploaded_together_are_one_census(tmp_path):
    table, replicates = uploaded("P12", "H8", "H9")
    replicates.save(tmp_path / "kept")

    def total(*variables):
        found = dpvar.Replicates.open(tmp_path / "kept").values({**TRACTS, "variables": list(variables)})
        return found.reshape(len(table), len(variables), -1).sum(axis=1)

    assert np.array_equal(total("P12_003N")[:, 0], table["P12_003N"])
    assert np.array_equal(total("P12_002N", "P12_026N"), total("P1_001N"))
    assert np.array_equal(total("H8_001N", "P5_001N"), total("P1_001N"))
    assert np.array_equal(total(*(f"H9_00{line}N" for line in range(2, 9))), total("H1_002N"))
    assert np.array_equal(replicates.values(TRACTS), total("P1_001N"))
    assert all(total(name).std(axis=1).any() for name in ("P12_003N", "P5_001N", "H9_002N", "H1_002N"))
    size = replicates.values({**TRACTS, "variables": ["H8_001N"], "ratio_to": {"variable": "H3_002N"}})
    assert size == pytest.approx(total("H8_001N") / total("H1_002N"))


@pytest.mark.parametrize(
    ("changes", "message"),
    first_quick(
        [
            ({"P12_001N": 1, "P12_002N": 1, "P12_003N": 1}, "P12_001N: this is"),
            ({"P12_006N": -2, "P12_007N": 2}, "counts 2 more than"),
            ({"P5_001N": 5000, "P5_007N": 5000, "P5_008N": 5000}, "P5_008N counts 4,... more than"),
            ({"H9_001N": 7, "H9_002N": 7}, "H9_001N: this is"),
        ]
    ),
)
def test_tables_that_cannot_be_of_the_same_people_are_refused(changes, message):
    made, others = village_state(), {name.partition("_")[0] for name in changes} - {"P5"}
    table = made.state.table("140").merge(made.table("140", *others))
    table.loc[3, list(changes)] += list(changes.values())
    with pytest.raises(InputError, match=rf"000400.*{message}.*from one census"):
        dpvar.bootstrap({"release": {"mechanism": PL94, "test_data": True}}, table)


@pytest.mark.slow
def test_other_tables_beside_the_first_change_nothing_that_is_asked_of_it():
    table, release = village_state().state.table("140"), {"mechanism": PL94, "test_data": True}
    job = {"release": release | {"top_level": "state"}, "method": "closed_form"}
    twice = {**TRACTS, "name": "twice", "sum": [{"where": {}, "weight": 2}]}
    queries = [TRACTS, twice, {**TRACTS, "name": "homes", "variables": ["H1_002N"]}]
    rows = dpvar.estimate(job | {"queries": queries}, table).table.to_pandas().set_index("query")
    alone = dpvar.estimate(job | {"queries": [TRACTS]}, table.filter(regex="GEO_ID|P[1-4]_")).table
    assert rows.loc["q", "std_error"].tolist() == pytest.approx(alone["std_error"].to_pylist(), rel=0.05)
    assert rows.loc["twice", "value"].tolist() == (2 * table["P1_001N"]).tolist()
    assert rows.loc["homes", "std_error"].isna().all()


@pytest.mark.slow
def test_a_count_that_two_uploads_share_is_not_compared_as_independent():
    table, homes = village_state().state.table("140").iloc[:4], PL94 | {"name": "census-2020-pl94-units"}
    both, alone = (
        dpvar.bootstrap({"release": {"mechanism": preset, "test_data": True}, "replicates": 2}, own)
        for preset, own in ((PL94, table), (homes, table.filter(regex="GEO_ID|H1")))
    )
    side = {"level": "county", "variables": ["H1_002N"]}
    with pytest.raises(InputError, match="they share noise"):
        both.compare({"name": "c", "left": side, "right": side | {"job_id": "other"}}, jobs={"other": alone})


@pytest.mark.slow
def test_a_completion_meets_the_lines_that_overlap_its_cells():
    [rerun] = build_mechanism(release := illinois_counties()).reruns
    table = rerun.completion.draw(np.random.default_rng(0), rerun.stages[-1])
    drawn = table.entries.among(table.pieces.leaf).histograms(102, len(rerun.production.rates))
    published = release.counts[-1].dense(release.schema.size)
    gaps = abs(drawn.times(rerun.shown.members.T.tocsr()).toarray() - published)
    assert not gaps[:, : release.schema.count_cells].any()
    assert gaps.sum() < 0.001 * published[:, release.schema.count_cells :].sum()


def test_persons_per_household_needs_only_its_two_tables():
    table = village_state().table("140", "H8", "H4").iloc[:4]
    query = {**TRACTS, "variables": ["H8_001N"], "ratio_to": {"variable": "H4_001N"}}
    job = {"release": {"mechanism": DHC, "test_data": True}, "queries": [query], "replicates": 3}
    rows = dpvar.estimate(job, table).table.to_pandas()
    assert rows["value"].tolist() == pytest.approx((table["H8_001N"] / table["H4_001N"]).tolist())
    assert (rows["moe"] > 0).all()


def test_a_table_whose_errors_miss_the_bureaus_is_refused():
    with pytest.raises(InputError, match="half or twice those that the Bureau measured"):
        make_release(DHC, [[3, 4]], ["17/001"], None, {"relationship": ["householder", "remainder"]})
    with pytest.raises(InputError, match="half or twice those that the Bureau measured"):
        dpvar.bootstrap({"release": {"mechanism": DHC}}, village_state().table("140", "P17"))


@pytest.mark.slow
def test_a_dormitory_never_has_anyone_of_67_or_more():
    counts = np.tile([5, 20, 40, 8], (len(BLOCKS), 1))
    counts[0] = 0, 300, 2, 0
    columns = {"housing_units": [0] + [30] * 11, "college_population": [302] + [0] * 11}
    ages = {"age": ["0-17", "18-24", "25-66", "67+"]}
    found = replicates_of(make_release(DHC, counts, BLOCKS, LEVELS, ages, columns, top_level="county"), 8)[5]
    assert not found[:, 0, 3].any()
    assert found[:, 1:, 3].std(axis=0).all()


@pytest.mark.slow
def test_single_years_in_large_cells_have_the_second_passs_noise():
    """Five years of one cell in each of 40 counties, under a held sum. Each has variance 1 / 0.031."""
    leaves, counts = [f"17/{county:03}" for county in range(40)], np.full((40, 1, 1, 1, 1, 6), 200)
    cell = {"hhgq": ["nursing"], "sex": ["male"], "hispanic": ["hispanic"], "race": ["white"]}
    counts[..., 5], cell["age"] = 0, [*map(str, range(40, 45)), "remainder"]
    release = make_release(DHC, counts, leaves, None, cell, top_level="state")
    errors = replicates_of(release, 4)[2][..., :5] - 200
    within = errors - errors.mean(axis=2, keepdims=True)
    assert pooled(within) == pytest.approx(np.sqrt(4 / 5 / 0.031), rel=0.12)


def test_lumping_moves_people_only_within_the_margin_that_rounding_keeps():
    lumping = Lumping(np.array([0, 1, 2, 2, 3]), np.array([0, 0, 1, 1, 1]), np.array([5, 5, 1, 4, 5]))
    counts = np.tile([900.0, 900, 700, 200, 900], (4000, 1))
    errors = (
        lumping.measured(np.random.default_rng(0), Histograms.from_matrix(counts), np.ones(4000)).dense(5)
        - counts
    )
    assert errors[:, :2].sum(axis=1) == pytest.approx(0, abs=1e-9)
    assert errors[:, 2:].sum(axis=1) == pytest.approx(0, abs=1e-9)
    assert errors[:, 0].var() == pytest.approx(const.ROUNDING * 900**const.ROUNDING_POWER / 2, rel=0.11)
    assert errors[:, 2].mean() == pytest.approx((900 / 5 - 700) * const.FLATTENING / 30, rel=0.01)


@pytest.mark.slow
def test_intervals_from_age_by_race_alone_cover():
    rows = age_by_race_rows("tract", 25)
    assert (
        rows["truth"].between(rows["lower"], rows["upper"])[rows["truth"] + rows["value"] > 0].mean() >= 0.87
    )
    assert (coverage_by_size(rows)["mean"] >= 0.87).all(), coverage_by_size(rows)


@pytest.mark.slow
def test_the_kinds_of_household_that_are_answered_are_near_the_bureaus_errors():
    found = beside_the_bureau(True, "county", ["01", "40"], 1).query("kind != 'tenure by age'")
    assert found["ratio"].between(1 / 2, 2).all(), found
    assert found["ratio"].between(1 / 1.35, 1.35).mean() >= 0.8, found
