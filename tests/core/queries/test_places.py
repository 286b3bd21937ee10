from itertools import product

import numpy as np
import pytest

from checks.jobs import CLAMPED, LAPLACE, area, job_spec, run, topdown, tracts
from checks.releases import make_release
from dpvar.errors import InputError, LimitError
from dpvar.jobs.plan import plan_job
from dpvar.limits import Limits
from dpvar.mechanisms import build_mechanism
from dpvar.queries.areas import column_areas
from dpvar.queries.compiled import default_queries
from tests.speed import first_quick


def ids(release, **query):
    return [row["geography"] for row in run(release, query, method="closed_form")]


def numbers(row):
    return {name: value for name, value in row.items() if name not in ("level", "geography", "geoid")}


def test_geographies_come_in_the_order_asked_and_within_takes_whole_subtrees():
    release, _ = tracts(LAPLACE)
    assert ids(release, level="county", geographies=["02/003", "01/001"]) == ["02/003", "01/001"]
    assert ids(release, level="county", within=["02", "01/003"]) == ["01/003", "02/001", "02/003"]
    assert ids(release, geographies=["root"]) == ["root"]


@pytest.mark.parametrize("lead", ["", "17", "1400000US17"])
def test_a_geoid_names_a_leaf_and_its_ancestors_where_it_starts_with_their_codes(lead):
    leaves = ["031/0101", "031/0102", "043/0101"]
    geoids = [lead + leaf.replace("/", "") for leaf in leaves]
    release = make_release(LAPLACE, np.ones((3, 1)), leaves, ["county", "tract"], columns={"geoid": geoids})
    assert ids(release, level="tract", geographies=[geoids[1], "043/0101"]) == ["031/0102", "043/0101"]
    assert ids(release, level="county", geographies=[lead[-2:] + "043"]) == ["043"]


def test_geoids_that_are_unrelated_to_the_codes_name_only_leaves_and_a_shared_one_names_nothing():
    leaves, geoids = ["1/1", "1/2", "2/1", "2/2"], ["x9", "x8", "x8", ""]
    release = make_release(LAPLACE, np.ones((4, 1)), leaves, ["zone", "cell_"], columns={"geoid": geoids})
    assert ids(release, level="cell_", geographies=["x9"]) == ["1/1"]
    for name, message in (
        ("x8", "geoid of several"),
        ("", "is not a geography"),
        ("/", "is not a geography"),
    ):
        with pytest.raises(InputError, match=message):
            ids(release, level="cell_", geographies=[name])


def test_census_levels_have_the_bureaus_geoids_without_a_column():
    leaves = ["17/031/010100/1/1000", "17/031/010100/2/2000"]
    release = make_release(
        LAPLACE, np.ones((2, 1)), leaves, ["state", "county", "tract", "block_group", "block"]
    )
    assert ids(release, level="block", geographies=["170310101002000"]) == leaves[1:]
    assert ids(release, level="block_group", geographies=["1500000US170310101001"]) == ["17/031/010100/1"]


@pytest.mark.parametrize("mechanism", [topdown(), LAPLACE], ids=["topdown", "laplace"])
def test_an_area_that_equals_a_county_gives_that_countys_row(mechanism):
    release, _ = tracts(mechanism)
    own = run(release, {"level": "county", "geographies": ["01/003"], "by": ["a"]}, interval="census")
    members = area("01/003/000300", "01003000100", "01/003/000200", name="ward 1")
    rows = run(release, {**members, "by": ["a"]}, interval="census")
    assert list(map(numbers, rows)) == list(map(numbers, own))
    assert (rows[0]["level"], rows[0]["geography"]) == ("area", "ward 1")


def test_an_area_of_all_the_children_of_an_invariant_parent_is_invariant():
    release, counts = tracts(topdown(invariants=[{"level": "state"}]))
    [row] = run(release, area("01/001", "01/003/000100", "01/003/000200", "01/003/000300"))
    assert (row["value"], row["variance"], row["flags"]) == (counts[:6].sum(), 0, ["invariant"])
    [less] = run(release, area("01/001", "01/003/000100", "01/003/000200"))
    [rest] = run(release, {"level": "tract", "geographies": ["01/003/000300"]})
    assert less["variance"] == pytest.approx(rest["variance"])


def test_a_fractional_weight_is_flagged_and_members_that_cancel_leave_nothing():
    release, counts = tracts(CLAMPED)
    [row] = run(release, area(("01/001", 0.5)))
    assert (row["value"], row["flags"]) == (counts[:3].sum() / 2, ["apportioned"])
    for mechanism, method in product((CLAMPED, topdown()), ("bootstrap", "closed_form")):
        [row] = run(tracts(mechanism)[0], area("01", ("01/001", -1), ("01/003", -1)), method=method)
        assert (row["value"], row["variance"]) == (0, 0)


def test_a_column_of_the_geography_list_makes_areas_and_its_blanks_are_reported():
    release, counts = tracts(CLAMPED, columns={"school_district": ["north", "", "east"] * 4})
    query = {"name": "q", "areas_from": "School District"}
    rows = run(release, [query])
    assert [(row["geography"], row["value"]) for row in rows] == [
        ("east", counts[2::3].sum()),
        ("north", counts[::3].sum()),
    ]
    assert "4 of 12 geographies have a blank" in plan_job(job_spec([query]), release).warnings[0]


def test_unknown_repeated_and_overlapping_members_are_all_reported_at_once():
    with pytest.raises(InputError) as refusal:
        run(tracts(CLAMPED)[0], area("01/001", "01/009", "01001", "01/001/000200", "1003000100"))
    messages = {
        problem.place.removeprefix("queries[0].areas[0]."): problem.message
        for problem in refusal.value.problems
    }
    assert messages.keys() == {f"members[{i}]" for i in (1, 2, 3, 4)}
    assert "is not a geography" in messages["members[1]"]
    assert "in this area already" in messages["members[2]"]
    assert 'is inside "01/001"' in messages["members[3]"]
    assert "leading zero" in messages["members[4]"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"level": "countey"}, 'level: "countey" is not a level. Did you mean "county"'),
        ({"geographies": ["01/001"]}, 'is at level county, not root. Set `level` to "county"'),
        ({"level": "tract", "geographies": ["01"]}, "put it in `within`"),
        ({"level": "state", "geographies": ["01", "01"]}, r"geographies\[1\]: \"01\" is in the list already"),
        ({"level": "state", **area("01")}, "areas: this cannot go with `level`"),
        (
            {"areas": [{"name": "x", "members": [{"weight": 1}]}]},
            r"members\[0\].geography: this field is req",
        ),
        ({"areas_from": "ward"}, "is not a column of the geography list"),
        ({"where": {"a": ["a9"]}}, 'where.a: "a9" is not a category of a'),
        ({"share_of": {"by": ["a"]}}, r"share_of.by\[0\]: \"a\" is not in the query's `by`"),
        ({"share_of": {}, "minus": {}}, "share_of: this cannot go with `minus`"),
        ({"quantile": {"attribute": "a"}}, "not numbers in rising order"),
        ({"quantile": {"attribute": "a", "edges": [0, 1]}}, "give 4 numbers, not 2"),
        ({"by": ["a"], "quantile": {"attribute": "a"}}, "is in `by` too"),
        ({"recodes": [{"name": "value", "attribute": "b", "groups": {"x": ["b0", "b1"]}}]}, "is reserved"),
    ],
)
def test_a_bad_query_is_refused_with_its_place_and_remedy(query, message):
    with pytest.raises(InputError, match=message):
        run(tracts(CLAMPED)[0], query)


def test_default_queries_stop_at_the_level_that_would_not_fit_and_results_have_a_limit():
    release, _ = tracts(CLAMPED)
    for rows, deepest in ((42, "county"), (41, "state"), (1, "root")):
        assert default_queries(release, build_mechanism(release), rows)[-1].level == deepest
    with pytest.raises(LimitError, match="72 rows"):
        plan_job(
            job_spec([{"name": "q", "level": "tract", "by": ["a", "b"]}]),
            release,
            limits=Limits(max_result_rows=71),
        )


def test_rows_carry_their_geoids_and_names_to_join_on():
    release, _ = tracts(LAPLACE, columns={"name": [f"Tract {i}" for i in range(11)] + [""]})
    rows = run(release, {"level": "tract", "geographies": ["02/003/000300", "01/001/000200"], "by": ["b"]})
    expected = [("02003000300", None), ("01001000200", "Tract 1")]
    assert [(row["geoid"], row["geography_name"]) for row in rows[::2]] == expected
    assert [row["geoid"] for row in run(release, {"level": "county"})] == ["01001", "01003", "02001", "02003"]
    assert run(release, area("01"))[0]["geoid"] is None


def test_default_queries_end_with_the_tables_own_cells_where_they_fit():
    release = make_release(CLAMPED, np.full((1, 2, 2), 50))
    cells = [row for row in run(release, replicates=2) if row["query"] == "place_cells"]
    assert [(*row["cell"].values(), row["value"]) for row in cells] == [
        (a, b, 50) for a in ("a0", "a1") for b in ("b0", "b1")
    ]
    for rows, last in ((14, "place_cells"), (13, "place_by_b")):
        assert default_queries(release, build_mechanism(release), rows)[-1].name == last


@pytest.mark.parametrize("preset", first_quick([False, True]))
@pytest.mark.parametrize(
    ("top_level", "flagged"),
    [
        ("tract", {"voting_district", "county_subdivision", "place", "congressional_district", "aian_area"}),
        ("county", {"place", "congressional_district", "aian_area"}),
        ("state", {"aian_area"}),
    ],
)
def test_the_bureaus_areas_are_whole_only_if_what_confines_them_is(preset, top_level, flagged):
    kinds = ("voting_district", "county_subdivision", "place", "congressional_district", "aian_area", "ward")
    columns = {kind: ["1", "2"] for kind in kinds}
    leaves, mechanism = (
        ["44/001/030100", "44/001/030200"],
        {"type": "preset", "name": "census-2020-pl94"} if preset else CLAMPED,
    )
    release = make_release(mechanism, [5, 7], leaves, columns=columns, top_level=top_level)
    for kind in kinds:
        rows = run(release, {"areas_from": kind}, replicates=2, interval="normal")
        assert ["incomplete_geography" in row["flags"] for row in rows] == [kind in flagged] * 2
        doubts = column_areas(kind, release, "q")[1]
        assert [one.code for one in doubts] == ["may_reach_outside"] * (kind in flagged)
