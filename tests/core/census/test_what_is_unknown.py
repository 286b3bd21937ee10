"""Where an upload cannot tell which error it has, its interval holds either way, and its row says so."""

import numpy as np
import pandas as pd
import pytest

import dpvar
from checks.dhc_checks import DHC
from checks.downloads import PL94, pooled, rows_of
from checks.jobs import area, ask, keep, run
from checks.releases import make_release
from dpvar.analysis.imported import import_histograms
from dpvar.analysis.job import KeptJob
from dpvar.census.vocabulary import LEVELS, VOTING_AGE
from dpvar.mechanisms.simulate import simulate
from dpvar.read.formats.source import Source
from dpvar.replicates import kept
from dpvar.spec.base import parse
from dpvar.spec.kept import HistogramImport, QueriesRequest

BLOCKS = [f"17/001/{tract:04}00/1/1{block:03}" for tract in (1, 2) for block in range(6)]
TRACTS = [f"40/{county:03}/{tract:04}00" for county in (1, 3) for tract in (1, 2, 3)]


def covered(rows, truth):
    return float(np.mean((rows["lower"] <= truth) & (truth <= rows["upper"])))


@pytest.mark.slow
def test_a_partly_tribal_tract_is_covered_though_its_upload_does_not_say_so():
    tracts = [f"40/{county:03}/{tract:04}00" for county in range(1, 61) for tract in range(1, 21)]
    blocks = [f"{tract}/1/100{block}" for tract in tracts for block in range(4)]
    columns = {"aian_area": ["5550", "5550", "", ""] * len(tracts), "place": ["1", "2"] * 2 * len(tracts)}
    truth = make_release(PL94, [700] * len(blocks), blocks, LEVELS, columns=columns, top_level="county")
    published = simulate(truth, seed=1).counts[3].totals()
    rows = rows_of(
        make_release(PL94, published, tracts, top_level="county"), [{"name": "q", "level": "tract"}], 12
    )
    assert all("widened" in flags for flags in rows["flags"])
    assert pooled(published - 2800) > 1.3 * pooled(rows["rmse"])
    assert covered(rows, 2800) >= 0.87


@pytest.mark.slow
def test_what_is_made_of_such_tracts_is_widened_too(tmp_path):
    counts, ages = np.full((6, 2), 1500), {"voting_age": VOTING_AGE}
    unmarked = keep(
        tmp_path, make_release(PL94, counts, TRACTS, None, ages, top_level="county"), replicates=25
    )
    change = {"column": "then", "default": 2900, "rows": [{"geoid": "40001000100", "then": 2900}]}
    for query in (
        {"level": "county"},
        area("40/001"),
        area(*TRACTS[:2]),
        {"level": "tract", "minus": change},
        {},
    ):
        reply = unmarked.query(
            parse(QueriesRequest, {"queries": [{"name": "q", **query}], "interval": "normal"})
        )
        row = reply["estimates"].to_pylist()[0]
        assert "widened" in row["flags"]
        assert "unmarked_tribal_areas" in [doubt.code for doubt in reply["doubts"]]
        assert row["moe"] == pytest.approx(1.645 * 2**0.5 * row["rmse"], abs=1)
    elsewhere = make_release(
        PL94, counts, [f"17{tract[2:]}" for tract in TRACTS], None, ages, top_level="county"
    )
    assert run(elsewhere, {"level": "county"}, replicates=2)[0]["flags"] == []


def places(state="36", **columns):
    return make_release(
        PL94, [4000] * 12, [f"{state}/{n:05}" for n in range(12)], ["state", "place"], columns=columns
    )


@pytest.mark.slow
def test_a_place_of_unknown_kind_gets_the_error_of_a_village_and_no_grade():
    def rows(*state, **columns):
        return rows_of(places(*state, **columns), [{"name": "q", "level": "place"}], 20)

    village, city = (rows(name=[f"Ayr {kind}, New York"] * 12) for kind in ("village", "city"))
    assert pooled(village["rmse"]) > 2.5 * pooled(city["rmse"])
    for unknown in (rows(), rows(name=["Ayr"] * 12)):
        assert unknown["rmse"].tolist() == village["rmse"].tolist()
        assert set(unknown["flags"][0]) == {"modelled", "overstated"}
        assert unknown["reliability"].isna().all()
    assert {*village["reliability"], *city["reliability"], *rows("39")["reliability"]} == {"high"}


def test_replicates_that_took_such_a_place_for_a_city_give_it_no_error(tmp_path, monkeypatch):
    monkeypatch.setattr(kept, "__version__", None)
    row = ask(keep(tmp_path, places(), replicates=2), {"level": "place"})[0]
    assert (row["value"], row["rmse"], row["moe"], row["reliability"]) == (4000, None, None, None)
    assert "error_unknown" in row["flags"]


@pytest.mark.slow
def test_an_error_that_may_be_far_too_large_has_a_flag_and_no_grade():
    def first(query, **columns):
        release = make_release(PL94, [900] * 12, BLOCKS, LEVELS, columns=columns, top_level="county")
        row = run(release, query, replicates=8)[0]
        return "overstated" in row["flags"], row["reliability"]

    assert first(area(*BLOCKS[:3])) == (True, None)
    assert first(area(*BLOCKS[:3]), place=["7"] * 3 + [""] * 9) == (False, "high")
    assert first(area(*BLOCKS[:6])) == first({"level": "block"}) == (False, "high")
    [row] = dpvar.estimate(
        {"release": {"mechanism": PL94, "counts": [{"count": 40_000}]}, "replicates": 3}
    ).rows()
    assert "overstated" in row["flags"]
    assert row["reliability"] is None


def test_counts_by_age_are_modelled_where_group_quarters_were_drawn():
    def modelled(where, **columns):
        attributes = {"voting_age": VOTING_AGE, "hispanic": ["not_hispanic"], "race": ["white"]}
        counts = np.full((2, 2, 1, 1), 900)
        release = make_release(PL94, counts, ["17/001/000100", "17/001/000200"], None, attributes, columns)
        return "modelled" in run(release, {"level": "tract", "where": where}, replicates=2)[0]["flags"]

    children = {"voting_age": ["under_18"]}
    assert modelled(children)
    assert not modelled(children, gq_population=[0, 40])
    assert not modelled({"race": ["white"]})


@pytest.mark.slow
def test_the_blocks_of_a_table_by_age_are_modelled_and_its_counties_are_not():
    release = make_release(
        DHC, np.full((12, 2), 50), BLOCKS, LEVELS, {"sex": ["male", "female"]}, top_level="county"
    )
    queries = [
        {"name": level, "level": level, "by": by} for level, by in (("block", []), ("county", ["sex"]))
    ]
    rows = rows_of(release, queries, 3)
    assert ["modelled" in flags for flags in rows["flags"]] == [True] * 12 + [False] * 2
    assert not any("widened" in flags for flags in rows["flags"])


def test_imported_replicates_take_none_of_the_doubts_about_our_model(tmp_path):
    release = make_release(PL94, [3000] * 6, TRACTS, top_level="county")
    codes = pd.DataFrame([tract.split("/") for tract in TRACTS], columns=LEVELS[:3])
    runs = pd.concat(codes.assign(replicate=n, count=3000 + (-1) ** n * 3) for n in range(1, 27))
    runs.to_csv(path := tmp_path / "runs.csv", index=False)
    outcome = import_histograms([Source(path.name, path)], release, HistogramImport(), tmp_path / "job")
    assert outcome.warnings == ()
    row = ask(KeptJob.open(tmp_path / "job", release), {"level": "tract"}, interval="normal")[0]
    assert (row["rmse"], row["flags"]) == (3, [])


@pytest.mark.slow
def test_a_closed_form_is_given_only_where_it_is_near_the_bootstrap():
    tracts = [f"17/{county:03}/{tract:04}00" for county in range(1, 21) for tract in range(1, 5)]
    release = make_release(
        PL94, np.full((80, 2), 1500), tracts, None, {"voting_age": VOTING_AGE}, top_level="county"
    )
    totals = [{"name": level, "level": level} for level in ("county", "tract")]
    closed, resampled = rows_of(release, totals, None, method="closed_form"), rows_of(release, totals, 12)
    assert pooled(closed["std_error"]) == pytest.approx(pooled(resampled["rmse"]), rel=0.15)
    for query in (
        {"level": "county", "by": ["voting_age"]},
        {"level": "state"},
        {"level": "tract", "by": ["voting_age"], "share_of": {}},
    ):
        for row in run(release, query, method="closed_form"):
            assert row["value"] > 0
            assert (row["std_error"], row["lower"], row["moe"], row["reliability"]) == (None,) * 4
            assert "error_unknown" in row["flags"]
