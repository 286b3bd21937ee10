"""What is whole, what is exact, and what the spine does to the upload's geographies."""

import numpy as np
import pytest

from checks.downloads import PL94, pooled, rows_of
from checks.releases import make_release, replicates_of
from dpvar.census.states import COUNTIES, NATION, POPULATIONS
from dpvar.census.vocabulary import LEVELS
from dpvar.mechanisms import build_mechanism
from dpvar.mechanisms.simulate import simulate
from dpvar.summary import summarize

BLOCKS = [f"17/001/00{t}00/{g}/{g}{b:03}" for t in (1, 2) for g in (1, 2, 3) for b in range(12)]


def blocks(mechanism=PL94, **fields):
    counts = np.random.default_rng(0).integers(0, 60, (len(BLOCKS), 2))
    return make_release(mechanism, counts, BLOCKS, LEVELS, {"race": ["white", "black"]}, **fields)


def flags(release, *levels, **query):
    rows = rows_of(release, [{"name": level, "level": level, **query} for level in levels], 4)
    return {row.geography: set(row.flags) - {"small_count", "never_varied"} for row in rows.itertuples()}


def test_the_typed_totals_add_up_to_the_published_ones():
    assert sum(POPULATIONS[state] for state in NATION) == 331_449_281
    assert sum(COUNTIES[state] for state in NATION) == 3_143
    assert len(POPULATIONS) == 52


def test_a_state_is_exact_only_if_it_adds_up_to_its_published_total():
    leaves, counts = (
        ["10/001", "10/003", "10/005", "44/001", "44/003"],
        [181_851, 570_719, 237_378, 50_793, 170_363],
    )
    found = flags(make_release(PL94, counts, leaves), "root", "state", "county")
    assert found["10"] == {"invariant"}
    assert found["44"] == found["root"] == {"incomplete_geography", "modelled"}
    assert found["44/001"] == set()


def test_the_nation_is_whole_once_every_state_is():
    states = sorted(NATION)
    release = make_release(PL94, [POPULATIONS[state] for state in states], states, ["state"])
    assert summarize(release).top_level == "root"
    assert (replicates_of(release, 2)[1][..., 0] == [POPULATIONS[state] for state in states]).all()
    assert (
        summarize(make_release(PL94, [POPULATIONS[s] for s in states[1:]], states[1:], ["state"])).top_level
        == "state"
    )


def test_a_geographys_own_row_says_whether_it_is_whole():
    leaves, columns = (
        ["17/001/1", "17/001/2", "17/003/1", "17/003/2"],
        {"county_total": [8000, 8000, 90_000, 90_000]},
    )
    found = flags(make_release(PL94, [4000] * 4, leaves, columns=columns), "county")
    assert found == {"17/001": set(), "17/003": {"incomplete_geography", "modelled"}}


@pytest.mark.slow
def test_some_tracts_have_the_error_of_their_sum_and_not_that_of_their_county():
    release = make_release(PL94, [3000] * 6, [f"17/031/{tract:04}00" for tract in range(1, 7)])
    [row] = rows_of(release, [{"name": "sum", "level": "county"}], 120).itertuples()
    assert row.std_error == pytest.approx(2.472 * 6**0.5, rel=0.35)
    assert 'set `top_level` to "county"' in " ".join(summarize(release).warnings)


@pytest.mark.slow
def test_a_state_with_a_tribal_area_keeps_its_total_while_its_parts_vary():
    leaves = [f"04/00{county}/{tract}" for county in (1, 3) for tract in range(3)]
    columns = {"aian_area": ["2430", "", "", "2430", "9999", "8500"]}
    tracts = replicates_of(make_release(PL94, [3000] * 6, leaves, columns=columns, top_level="state"), 300)[
        3
    ][..., 0]
    assert (tracts.sum(axis=1) == 18_000).all()
    # Each part's total has a variance of 1.100^2, least squares halves it, and rounding adds an eighth.
    assert tracts[:, [0, 3]].sum(axis=1).var() == pytest.approx(1.1**2 / 2 + 1 / 8, rel=0.35)


@pytest.mark.slow
def test_a_place_is_far_quieter_than_the_same_blocks_without_their_place_codes():
    codes = ["7" if number % 2 else "" for number in range(len(BLOCKS))]

    def error(column):
        release = blocks(columns={column: codes}, top_level="county")
        return rows_of(release, [{"name": "area", "areas_from": column}], 40)["rmse"].item()

    assert error("place") < 5 < 12 < error("district")


def test_every_level_adds_up_and_no_number_depends_on_what_else_is_asked():
    release = blocks()
    whole = replicates_of(release, 3)
    assert np.array_equal(whole[5].reshape(3, 6, 12, -1).sum(axis=2), whole[4])
    assert np.array_equal(whole[5].sum(axis=1), whole[0][:, 0])
    for depth, node in ((2, 0), (3, 1), (4, 4), (5, 17)):
        alone = replicates_of(release, range(1, 3), needed={depth: np.array([node])})[depth]
        assert np.array_equal(alone[:, 0], whole[depth][1:, node])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "top_level"),
    [("census-2020-pl94", "root"), ("census-2020-pl94", "state"), ("census-2020-dhc", "root")],
)
def test_a_nation_that_is_run_by_regions_has_the_same_errors(monkeypatch, name, top_level):
    leaves = [f"{state}/{county:03}" for state in ("04", "17", "39", "72") for county in (1, 3, 5)]
    attributes = {"race": ["white", "black"]} if name == PL94["name"] else {"sex": ["male", "female"]}
    counts, runs = np.full((12, 2), 20_000), 60 if name == PL94["name"] else 2
    release = make_release(PL94 | {"name": name}, counts, leaves, None, attributes, top_level=top_level)
    at_once = replicates_of(release, runs)
    monkeypatch.setattr("dpvar.mechanisms.census.completion.REGION_PIECES", 3)
    assert len(list(build_mechanism(release).reruns[0].completion.regions())) == 4
    nation, states, counties = replicates_of(release, runs).values()
    assert (states.sum(axis=2) == 120_000).all()
    assert np.array_equal(counties.reshape(runs, 4, 3, -1).sum(axis=2), states)
    assert np.array_equal(states.sum(axis=1), nation[:, 0])
    alone = replicates_of(release, range(1, 2), needed={2: np.array([7])})[2]
    assert np.array_equal(alone[0, 0], counties[1, 7])
    for depth, by_regions in enumerate((nation, states, counties) if runs > 2 else ()):
        errors = [
            pooled((own - release.counts[depth].dense(63))[..., :2]) for own in (by_regions, at_once[depth])
        ]
        assert errors[0] == pytest.approx(errors[1], rel=0.3)


def test_the_order_of_categories_changes_no_number():
    counts = np.random.default_rng(0).integers(0, 60, (len(BLOCKS), 2))
    swapped = make_release(PL94, counts[:, ::-1], BLOCKS, LEVELS, {"race": ["black", "white"]})
    assert np.array_equal(replicates_of(swapped, 2)[5][..., [1, 0]], replicates_of(blocks(), 2)[5][..., :2])


@pytest.mark.slow
def test_a_block_with_no_housing_is_exact_but_one_that_is_only_empty_is_not():
    def found(**columns):
        return flags(make_release(PL94, [0, 40, 50], BLOCKS[:3], LEVELS, columns=columns), "block")[BLOCKS[0]]

    assert found(housing_units=[0, 20, 20]) == {"structural_zero"}
    assert found() == {"modelled"}


def test_only_rows_whose_error_rests_on_the_completion_are_modelled():
    full = {"voting_age": ["18_plus"], "hispanic": ["hispanic"], "race": ["white"]}
    groups = ["17/001/1/1", "17/001/1/2"]
    found = flags(
        make_release(PL94, np.full((2, 1, 1, 1), 900), groups, LEVELS[:4], full, top_level="county"),
        "tract",
        "block_group",
    )
    assert found == {"17/001/1": set(), "17/001/1/1": {"modelled"}, "17/001/1/2": {"modelled"}}
    assert flags(blocks(top_level="county"), "county") == {"17/001": set()}
    assert flags(blocks(top_level="county"), "county", where={"race": ["black"]}) == {"17/001": {"modelled"}}


@pytest.mark.slow
def test_adults_alone_have_the_error_that_they_have_beside_the_children():
    leaves = [f"17/{county:03}" for county in range(40)]
    adults = make_release(
        PL94 | {"universe": {"voting_age": ["18_plus"]}}, [39_000] * 40, leaves, top_level="state"
    )
    both = make_release(
        PL94,
        [[11_000, 39_000]] * 40,
        leaves,
        None,
        {"voting_age": ["under_18", "18_plus"]},
        top_level="state",
    )
    query = {"name": "adults", "level": "county"}
    alone, beside = (
        rows_of(adults, [query], 25),
        rows_of(both, [query | {"where": {"voting_age": ["18_plus"]}}], 25),
    )
    assert pooled(alone["rmse"]) == pytest.approx(pooled(beside["rmse"]), rel=0.15)
    assert "invariant" not in flags(adults, "state")["17"]


@pytest.mark.slow
def test_without_limits_the_closed_form_on_the_spine_is_the_replicates_variance():
    """The spine is fixed here: the blocks, their places and their group quarters are all given."""
    leaves = BLOCKS[:36:2]
    attributes, linear = {"hhgq": ["household"]}, PL94 | {"nonnegative": False, "integer": False}
    columns = {"housing_units": [9] * 18, "place": list("ab") * 9}
    release = make_release(
        linear, np.full((18, 1), 30), leaves, LEVELS, attributes, columns, top_level="state"
    )
    weights = release.schema.margin(["hhgq"]).matrix()
    replicates = replicates_of(release, 60, needed={4: np.arange(3)})[4]
    ratios = ((replicates - release.counts[4].dense(8)) ** 2).mean(axis=0) / build_mechanism(
        release
    ).variance(4, np.arange(3), weights)
    assert ratios.mean() == pytest.approx(1, abs=0.22)


@pytest.mark.slow
def test_the_closed_form_of_a_block_group_is_near_its_bootstrap():
    release, query = blocks(top_level="county"), [{"name": "total", "level": "block_group"}]
    variances = build_mechanism(release).variance(
        4, np.arange(release.tree.size(4)), release.schema.margin([]).matrix()
    )
    assert np.sqrt(variances.mean()) == pytest.approx(pooled(rows_of(release, query, 40)["rmse"]), rel=0.4)


def test_a_simulated_release_has_the_uploads_shape_and_stays_as_whole():
    truth = blocks(top_level="state")
    release = simulate(truth, seed=1)
    assert release.schema == truth.schema
    assert release.whole(1).all()
    assert release.counts[1].totals() == truth.counts[1].totals()
    assert not np.array_equal(release.counts[5].totals(), truth.counts[5].totals())
