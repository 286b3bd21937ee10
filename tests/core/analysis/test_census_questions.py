"""Plans, comparisons and reports on census tables that cannot support all that is asked of them."""

import pandas as pd
import pytest

import dpvar
from checks.dhc_checks import DHC, H1, H4
from checks.downloads import PL94
from dpvar.census.vocabulary import LEVELS
from tests.speed import first_quick

GEOIDS = [f"17001000{tract}00100{block}" for tract in (1, 2) for block in range(4)]
PLAN = pd.DataFrame({"geoid": GEOIDS, "district": list("11122222")})
ADULTS = PL94 | {"universe": {"voting_age": ["18_plus"]}}


def table(mechanism, attribute, counts, geoids=GEOIDS, columns=None, **fields):
    codes = [dict(zip(LEVELS, (g[:2], g[2:5], g[5:11], g[11], g[11:]), strict=True)) for g in geoids]
    release = {
        "levels": LEVELS,
        "attributes": [{"name": attribute}],
        "mechanism": mechanism,
        "top_level": "county",
        "counts": [
            leaf | {attribute: name, "count": count} for leaf in codes for name, count in counts.items()
        ],
        "geographies": [
            leaf | {name: own[i] for name, own in (columns or {}).items()} for i, leaf in enumerate(codes)
        ],
    }
    return dpvar.bootstrap({"release": release, "replicates": 8, "seed": 1, **fields})


@pytest.fixture(scope="module")
def people():
    return table(
        PL94, "hispanic", {"hispanic": 300, "not_hispanic": 100}, columns={"state_house_district": "11122222"}
    )


def values(found):
    named = {}
    for row in found.rows():
        named.setdefault(row["query"], []).append(row["value"])
    return named


@pytest.mark.parametrize(
    ("mechanism", "attribute", "counts", "message"),
    [
        (H1, "occupancy", {"occupied": 40, "vacant": 5}, "counts housing units"),
        (PL94 | {"universe": {"race": ["black"]}}, "hispanic", {"hispanic": 9}, "counts some people"),
    ],
)
def test_a_plan_needs_a_table_of_people(mechanism, attribute, counts, message):
    with pytest.raises(dpvar.InputError, match=message):
        table(mechanism, attribute, counts).districts(PLAN)


def test_a_table_of_adults_gives_their_shares_and_no_population():
    adults = table(ADULTS, "hispanic", {"hispanic": 300, "not_hispanic": 100})
    found = adults.districts(PLAN, PLAN, groups=["hispanic"])
    assert values(found) == {
        "voting_age_population": [1200, 2000] * 2 + [0, 0],
        "voting_age_share": [0.75] * 4 + [0, 0],
        "majority_districts": [2, 2, 0],
    }
    assert {"adults_only", "shares_of_everyone"} & {doubt.code for doubt in found.doubts} == {"adults_only"}
    with pytest.raises(dpvar.InputError, match="adults only"):
        adults.districts(PLAN, among="everyone")


def test_a_plan_that_is_cut_off_has_no_deviations_and_no_sure_majorities(people):
    assert values(people.districts(PLAN))["deviation"] == [-0.25, 0.25]
    for options in ({}, {"ideal_population": 1600}):
        found = people.districts({"areas_from": "state_house_district"}, **options)
        assert values(found)["population"] == [1200, 2000]
        for name in ("deviation", "overall_deviation", "majority_districts"):
            assert set(values(found)[name]) == {None}
        assert all(one["possibly"] == ["1", "2"] for one in found.majorities)


def test_a_plan_that_is_larger_than_the_release_needs_its_ideal_population(people):
    larger = pd.concat([PLAN, pd.DataFrame({"geoid": ["170030001001000"], "district": ["3"]})])
    for plan in (larger, people.read_areas(larger)):
        found = values(people.districts(plan))
        assert found["deviation"] + found["ideal_population"] + found["overall_deviation"] == [None] * 4
    found = values(people.districts(larger, ideal_population=1000))
    assert (found["deviation"], found["overall_deviation"]) == ([0.2, 1], [None])


def test_every_question_takes_the_jobs_options_unless_it_has_its_own():
    options = {"confidence": 0.99, "interval": "normal", "grading": {"high": 1e-9, "medium": 1e-8}}
    job = table(PL94, "hispanic", {"hispanic": 300}, columns={"place": "11122222"}, **options)
    first = {"name": "q", "areas": [{"name": "1", "members": GEOIDS[:3]}]}
    [row] = job.query(first).rows()
    assert (row["confidence"], row["interval"], row["reliability"]) == (0.99, "normal", "low")
    assert row["moe"] == pytest.approx(2.5758 * row["rmse"], rel=1e-4)
    assert job.covariance(first)["estimates"] == [row]
    district = job.districts(PLAN).rows()[0]
    assert district | {"query": "q", "cell": {}} == row
    [answer] = job.compare({"name": "c", "left": first, "right": 0})["comparisons"]
    assert (answer["lower"], answer["upper"]) == (row["lower"], row["upper"])
    assert job.covariance(first, confidence=0.8)["estimates"][0]["confidence"] == 0.8
    assert job.districts(PLAN, interval="percentile").rows()[0]["interval"] == "percentile"


@pytest.mark.slow
def test_two_tables_of_one_census_are_not_compared_where_they_overlap(people):
    def compared(other, left, right):
        left, right = ({"areas": [{"name": "a", "members": [geoid]}]} for geoid in (left, right))
        reply = people.compare(
            {"name": "c", "left": left, "right": right | {"job_id": "o"}}, jobs={"o": other}
        )
        return reply["comparisons"][0], [doubt["code"] for doubt in reply["doubts"]]

    races = table(PL94, "race", {"white": 400})
    for left, right in ((GEOIDS[0], GEOIDS[0]), ("17001", GEOIDS[5]), (GEOIDS[0], "17001000100")):
        with pytest.raises(dpvar.InputError, match="two tables of the same census"):
            compared(races, left, right)
    answer, codes = compared(races, "17001000100", "17001000200")
    assert "same_census" in codes
    assert answer["moe"] == pytest.approx(2**0.5 * 2.015 * answer["rmse"], rel=1e-3)
    ohio = table(PL94, "race", {"white": 400}, [f"39{geoid[2:]}" for geoid in GEOIDS])
    homes = table(H1, "occupancy", {"occupied": 40})
    assert "independent_sides" in compared(ohio, "17001", "39001")[1]
    occupied = {"level": "county", "where": {"occupancy": ["occupied"]}, "job_id": "o"}
    reply = people.compare({"name": "c", "left": {"level": "county"}, "right": occupied}, jobs={"o": homes})
    assert reply["comparisons"][0]["answer"] == "yes"


@pytest.mark.parametrize(
    ("mechanism", "attribute", "counts", "exact"),
    first_quick(
        [
            (H4, "tenure", {"owned": 9, "rented": 9}, "each block&#39;s number of housing units exact"),
            (DHC, "sex", {"male": 9, "female": 9}, "each state&#39;s population exact"),
        ]
    ),
)
def test_a_report_says_what_the_bureau_held_exact(tmp_path, mechanism, attribute, counts, exact):
    table(mechanism, attribute, counts, GEOIDS[:2]).query({"name": "q", "level": "county"}).write(
        tmp_path / "r.html"
    )
    page = (tmp_path / "r.html").read_text()
    assert exact in page
    assert "block counts by" not in page


@pytest.mark.parametrize("name", ["ZZ", "999", "-1"])
def test_what_is_unassigned_never_lowers_the_ideal(people, name):
    areas = [{"name": "1", "members": GEOIDS[:3]}, {"name": "2", "members": GEOIDS[3:7]}]
    plan = [*areas, {"name": name, "members": GEOIDS[7:]}]
    found = values(people.districts(plan))
    assert (found["ideal_population"], found["overall_deviation"]) == ([None], [None])
    assert sorted(values(people.districts(plan, ideal_population=1600))["deviation"]) == [-0.75, -0.25, 0]


def test_a_statistic_of_blocks_is_widened_as_their_county_is():
    oklahoma = table(PL94, "hispanic", {"hispanic": 300, "not_hispanic": 100}, [f"40{g[2:]}" for g in GEOIDS])
    [own] = oklahoma.statistic(lambda rows: rows["count"].to_numpy().sum()).rows()
    [county] = oklahoma.statistic(lambda rows: rows["count"].to_numpy().sum(), level="county").rows()
    assert "widened" in own["flags"]
    assert own["moe"] == pytest.approx(county["moe"])
