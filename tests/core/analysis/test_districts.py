import numpy as np
import pytest

from checks.jobs import CLAMPED, GAUSSIAN, ask, keep
from checks.releases import make_release
from dpvar.analysis.districts import summarize
from dpvar.errors import InputError
from dpvar.estimates.row_tables import as_dicts
from dpvar.spec.base import parse
from dpvar.spec.districts import DistrictsRequest
from tests.dense import TRACTS, assert_rows_are

NAMES = ["1", "2", "10"]
OWNERS, OTHERS = np.repeat([0, 1, 2], 4), np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 2, 2])


def plan_of(owners, leaves=TRACTS, names=NAMES):
    areas = [
        {"name": name, "members": np.array(leaves)[owners == i].tolist()} for i, name in enumerate(names)
    ]
    return {"areas": areas[::-1]}


def summary_of(job, plan, **fields):
    found = summarize(job, parse(DistrictsRequest, {"plan": plan, **fields}))
    rows = {}
    for row in as_dicts(found["estimates"]):
        rows.setdefault((row["cell"]["plan"], row["query"]), []).append(row)
    return rows, found


def by_hand(dense, owners, threshold):
    x = np.einsum("rt...,td->rd...", dense, np.eye(3)[owners])
    people, adults = x.sum(axis=(2, 3, 4)), x[..., 1].sum(axis=(2, 3))
    groups = np.stack([adults - x[:, :, 0, 0, 1], x[..., 1][..., [1, 3, 4]].sum(axis=(2, 3))], axis=2)
    ideal, shares = people.mean(axis=1, keepdims=True), groups / adults[..., None]
    return {
        "population": people,
        "deviation": people / ideal - 1,
        "voting_age_population": adults,
        "voting_age_share": shares,
        "ideal_population": ideal,
        "overall_deviation": np.ptp(people, axis=1, keepdims=True) / ideal,
        "majority_districts": (shares > threshold).sum(axis=1),
    }


def test_two_plans_and_their_differences_equal_a_dense_calculation_on_exported_replicates(census):
    job, dense = census
    threshold = by_hand(dense, OWNERS, 0)["voting_age_share"][0, 1, 0] + 1e-4
    groups = ["minority", "black_alone_or_in_combination"]
    rows, found = summary_of(
        job, plan_of(OWNERS), other_plan=plan_of(OTHERS), groups=groups, threshold=threshold
    )
    ours, theirs = (by_hand(dense, owners, threshold) for owners in (OWNERS, OTHERS))
    assert len(rows) == 3 * len(ours)
    for query in ours:
        assert_rows_are(rows["plan", query], ours[query])
        assert_rows_are(rows["other_plan", query], theirs[query])
        assert_rows_are(rows["difference", query], ours[query] - theirs[query])
    assert [row["geography"] for row in rows["plan", "population"]] == NAMES
    minority, [count, _] = found["majorities"][0], rows["plan", "majority_districts"]
    assert (minority.surely, minority.possibly, minority.not_majority) == (["10"], ["2"], ["1"])
    assert (count["value"], count["lower"], count["upper"], count["interval"]) == (1, 1, 2, "bounds")
    # The first district is the same in both plans, and the state's total is exact.
    for plan, query in [("difference", name) for name in ("population", "voting_age_share", "deviation")]:
        assert (rows[plan, query][0]["upper"], rows[plan, query][0]["flags"]) == (0, ["invariant"])
    assert rows["plan", "ideal_population"][0]["flags"] == ["invariant"]


def test_a_districts_rows_are_those_of_the_same_query(census):
    rows, found = summary_of(census[0], {"areas_from": "ward"})
    share = {"areas_from": "ward", "groups": ["hispanic"], "share_of": {"groups": ["voting_age"]}}
    own = [row for row in rows["plan", "voting_age_share"] if row["cell"]["group"] == "hispanic"]
    assert [row | {"query": "q", "cell": {}} for row in own] == ask(census[0], share)
    assert [one.group for one in found["majorities"]] == [
        *("minority", "hispanic", "white_alone_not_hispanic"),
        *("black_alone_or_in_combination", "asian_alone_or_in_combination"),
    ]
    assert found["warnings"] == []


def test_people_who_are_in_no_district_are_counted_whatever_the_ideal(census):
    job, dense = census
    part, people = plan_of(OWNERS, names=NAMES[:2]), by_hand(dense, OWNERS, 0)["population"]
    rows, found = summary_of(job, part, groups=[])
    assert_rows_are(rows["plan", "ideal_population"], people[:, :2].mean(axis=1))
    assert f"{people[0, 2]:,.0f} people are in no district" in found["warnings"][0]
    rows, found = summary_of(job, part, groups=[], ideal_population=4000)
    assert_rows_are(rows["plan", "deviation"], people[:, :2] / 4000 - 1)
    assert [doubt.code for doubt in found["doubts"]] == ["unassigned_people"]


@pytest.mark.parametrize("spread", [0, 2, 200], ids=["equal", "close", "far apart"])
def test_the_overall_deviations_interval_holds_however_equal_the_districts_are(tmp_path, spread):
    """With noise that does not depend on the counts, one set of replicates serves for every release."""
    rng, truth = np.random.default_rng(0), 5000 + spread * np.linspace(-10, 10, 20) / 4
    release = make_release(GAUSSIAN, (truth + rng.normal(0, 2, 20))[:, None])
    plan = plan_of(np.arange(20), release.tree.ids[1].to_pylist(), [str(i) for i in range(20)])
    rows, _ = summary_of(keep(tmp_path, release, replicates=400), plan, ideal_population=5000)
    [row] = rows["plan", "overall_deviation"]
    reach = 5000 * (row["upper"] - row["value"])
    misses = np.abs(np.ptp(truth + rng.normal(0, 2, (4000, 20)), axis=1) - np.ptp(truth))
    assert (misses <= reach).mean() > 0.83
    assert reach < (7 if spread == 200 else 11)


def test_what_is_no_plan_is_refused(census, tmp_path):
    twice = {"areas": [{"name": "a", "members": ["17/001"]}, {"name": "b", "members": TRACTS[5:]}]}
    with pytest.raises(InputError, match=r'other_plan: "17/001/000600" counts 2 times in all, in "a", "b"'):
        summary_of(census[0], plan_of(OWNERS), other_plan=twice)
    with pytest.raises(InputError, match=r"plan.areas\[0\].members\[0\]: \"18\" is not a geography"):
        summary_of(census[0], {"areas": [{"name": "a", "members": ["18"]}]})
    job, plan = (
        keep(tmp_path, make_release(CLAMPED, [[5, 7]])),
        {"areas": [{"name": "a", "members": ["000"]}]},
    )
    with pytest.raises(InputError, match=r'among: this release does not show voting age. Use "everyone"'):
        summary_of(job, plan, among="voting_age")
    rows, found = summary_of(job, plan, groups=[{"name": "first", "where": {"a": ["a0"]}}])
    assert rows["plan", "population_share"][0]["value"] == 5 / 12
    assert "the shares are of everyone" in found["warnings"][0]


@pytest.mark.parametrize("names", [NAMES, NAMES[::-1], list("abc")], ids=["same", "swapped", "renamed"])
def test_a_plan_differs_from_itself_by_exactly_nothing(census, names):
    threshold = by_hand(census[1], OWNERS, 0)["voting_age_share"][0, 1, 0] + 1e-4
    other = plan_of(OWNERS, names=names)
    rows, _ = summary_of(census[0], plan_of(OWNERS), other_plan=other, threshold=threshold)
    for query in ("ideal_population", "overall_deviation", "majority_districts"):
        gaps = {
            (row["value"], row["lower"], row["upper"], *row["flags"]) for row in rows["difference", query]
        }
        assert gaps == {(0, 0, 0, "invariant")}


def test_a_doubtful_district_that_is_in_both_plans_cancels(census):
    threshold = by_hand(census[1], OWNERS, 0)["voting_age_share"][0, 0, 0] + 1e-4
    options = {"other_plan": plan_of(OTHERS), "groups": ["minority"], "threshold": threshold}
    rows, found = summary_of(census[0], plan_of(OWNERS), **options)
    assert [one.possibly for one in found["majorities"]] == [["1"], ["1"]]
    [gap] = rows["difference", "majority_districts"]
    assert (gap["lower"], gap["upper"]) == (0, 0)


def test_a_difference_has_its_own_flags_and_a_named_interval(census):
    threshold = by_hand(census[1], OWNERS, 0)["voting_age_share"][0, 1, 0] + 1e-4
    options = {"other_plan": plan_of(OTHERS), "groups": ["minority"], "threshold": threshold}
    rows, _ = summary_of(census[0], plan_of(OWNERS), **options)
    [theirs], [gap] = (rows[plan, "majority_districts"] for plan in ("other_plan", "difference"))
    assert (theirs["flags"], gap["flags"], gap["std_error"] > 0) == (["never_varied"], [], True)
    assert gap["interval"] == rows["difference", "overall_deviation"][0]["interval"] == "bounds"
    assert all(row["interval"] for some in rows.values() for row in some)


def test_districts_that_may_reach_outside_the_upload_are_flagged_throughout(tmp_path):
    columns = {"state_house_district": OWNERS, "state_senate_district": OTHERS}
    release = make_release(CLAMPED, [[50]] * 12, TRACTS, columns=columns, top_level="county")
    plan, other = ({"areas_from": name} for name in columns)
    rows, found = summary_of(keep(tmp_path, release, replicates=10), plan, other_plan=other)
    assert all("incomplete_geography" in row["flags"] for some in rows.values() for row in some)
    assert any("3 of the 3 state house districts" in text for text in found["warnings"])
    assert "cut_off_plan" in [doubt.code for doubt in found["doubts"]]
