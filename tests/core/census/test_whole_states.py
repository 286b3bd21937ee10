"""Nothing is exact, or has a state's error, on the word of an upload that contradicts the census."""

from dataclasses import replace

import pytest

import dpvar
from checks.dhc_checks import H1, H4
from checks.downloads import PL94, rows_of
from checks.releases import make_release
from dpvar.census.states import NATION, POPULATIONS
from dpvar.errors import InputError

RHODE_ISLAND, FIFTH = 1_097_379, 219_476
ADULTS = PL94 | {"universe": {"voting_age": ["18_plus"]}}


def counties(state, total, mechanism=PL94, **fields):
    fields = {"top_level": "state", "test_data": False} | fields
    return make_release(mechanism, [total - 50_793, 50_793], [f"{state}/001", f"{state}/003"], **fields)


@pytest.mark.parametrize("state", ["44", "044", "RI", "ri", "Rhode Island", "0400000US44", "G440"])
def test_a_whole_state_must_have_its_published_total_however_it_is_named(state):
    with pytest.raises(InputError, match=r"Rhode Island is said to be complete.* 219,476 .* 1,097,379"):
        counties(state, FIFTH)
    [row] = rows_of(counties(state, RHODE_ISLAND), [{"name": "q", "level": "state"}], 2).to_dict("records")
    assert (row["value"], row["moe"], list(row["flags"])) == (RHODE_ISLAND, 0, ["invariant"])


@pytest.mark.parametrize(
    ("upload", "message"),
    [
        (lambda: make_release(PL94, [FIFTH], ["44"], ["state"], test_data=False), "Rhode Island"),
        (lambda: counties("44", FIFTH, top_level=None, columns={"state_total": [FIFTH] * 2}), "Rhode Island"),
        (lambda: counties("44", FIFTH, top_level="root"), "Rhode Island"),
        (lambda: counties("Rode Island", RHODE_ISLAND), "no state has that name"),
        (lambda: counties("44", FIFTH, ADULTS), "counted 887,594"),
        (lambda: counties("44", 800_000, ADULTS, columns={"population": [900_000, 60_000]}), "960,000"),
        (lambda: counties("44", 363_968, H1), "363,968 in all. The 2020 census counted 483,474"),
        (lambda: counties("44", 400_000, H4), "counted 441,274"),
        (
            lambda: counties("44", 200_000, PL94 | {"universe": {"voting_age": ["under_18"]}}),
            "2 of its 5 counties",
        ),
        (
            lambda: make_release(
                PL94, [989_948, RHODE_ISLAND], ["10", "44"], ["state"], top_level="root", test_data=False
            ),
            "the nation is said to be complete, but it lacks Alabama",
        ),
    ],
    ids=[
        "a leaf",
        "its own row",
        "the root",
        "misspelt",
        "adults",
        "a column",
        "homes",
        "owners",
        "minors",
        "two",
    ],
)
def test_every_way_of_calling_it_whole_is_checked(upload, message):
    with pytest.raises(InputError, match=message):
        upload()


def test_the_real_totals_pass():
    assert counties("44", 887_594, ADULTS).whole(1).all()
    assert counties("44", 483_474, H1).whole(1).all()
    states = sorted(NATION)
    totals = [POPULATIONS[state] for state in states]
    assert make_release(PL94, totals, states, ["state"], top_level="root", test_data=False).whole(0).all()


def test_a_table_with_no_geography_is_the_nation_only_if_it_has_its_total():
    def job(count):
        release = {"mechanism": PL94, "top_level": "root", "counts": [{"count": count}]}
        return dpvar.estimate({"release": release, "replicates": 2})

    assert job(331_449_281).rows()[0]["flags"] == ["invariant"]
    with pytest.raises(InputError, match="the nation is said to be complete"):
        job(FIFTH)


def test_test_data_is_taken_as_given_and_says_so():
    counts = [{"state": "44", "count": FIFTH}]
    release = {"levels": ["state"], "mechanism": PL94, "counts": counts, "test_data": True}
    found = dpvar.estimate({"release": release, "replicates": 25})
    assert found.rows()[0]["flags"] == ["invariant"]
    assert "test_data" in [doubt.code for doubt in found.doubts]


def test_such_a_state_in_a_release_that_was_stored_earlier_gets_no_error():
    stored = counties("44", FIFTH, test_data=True)
    stored = replace(stored, spec=stored.spec.model_copy(update={"test_data": False}))
    rows = rows_of(stored, [{"name": level, "level": level} for level in ("state", "county")], 5)
    assert list(rows["flags"][0]) == ["incomplete_geography", "error_unknown"]
    assert rows["moe"].isna().tolist() == rows["rmse"].isna().tolist() == [True, False, False]


def test_default_queries_give_no_row_for_a_parent_that_is_not_known_to_be_whole():
    leaves = ["17/001/000100", "17/001/000200", "17/003/000100", "17/003/000200"]
    release = make_release(PL94, [900] * 4, leaves, columns={"county_total": [1800, 1800, "", ""]})
    assert rows_of(release, None, 2)["geography"].tolist() == ["17/001", *leaves]
