"""docs/tutorials.md runs as it is printed, on real tables, but with fewer replicates."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dpvar
from checks.bureau import publish, small_state
from checks.bureau_dhc import publish_both, village_state
from checks.jobs import code_blocks
from checks.shared import shared

DEATHS, PLANS, SEGREGATION, GRANT, SUMS, FUNCTION, OWN = code_blocks("tutorials.md", "python")


def run(code, names, replicates):
    assert code.count('"replicates": 100') == 1
    exec(code.replace('"replicates": 100', f'"replicates": {replicates}'), names)
    return names


def table(name):
    return pd.read_csv(shared(f"data/{name}.csv.gz"), dtype=str).astype({"count": int})


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", [DEATHS, PLANS, SEGREGATION, GRANT, SUMS, FUNCTION + OWN])
def test_each_is_under_30_lines_of_code(code):
    assert len([line for line in code.splitlines() if line]) < 30


@pytest.mark.slow
def test_death_rates_by_race(tmp_path, monkeypatch):
    """On a made-up state, where a third of older Black people die, and few others."""
    monkeypatch.setenv("DPVAR_CENSUS_URL", str(publish_both(tmp_path, village_state())))
    monkeypatch.setenv("DPVAR_CACHE_DIR", str(tmp_path / "cache"))
    million = {"0-4": 69_135, "5-14": 145_565, "15-24": 138_646, "25-34": 135_573, "35-44": 162_613}
    million |= {"45-54": 134_834, "55-64": 87_247, "65-74": 66_037, "75-84": 44_842, "85+": 15_508}
    records = village_state().records().query("race in ['white', 'black']")
    years = records["age"].str.rstrip("+").astype(int)
    ages = pd.cut(years, [0, *range(5, 86, 10), 200], right=False, labels=list(million)).astype(str)
    people = records.assign(geoid="56" + records["COUNTY"], age_standard=ages)
    people = people.groupby(["geoid", "race", "age_standard"]).size()
    is_high = people.index.isin(["black"], "race") & people.index.isin(list(million)[5:8], "age_standard")
    deaths = (people // np.where(is_high, 3, 100)).rename("deaths")
    deaths.to_csv("deaths.csv")
    assert len(DEATHS.splitlines()) < 25
    exec(DEATHS.replace('"IL"', '"WY"').replace("replicates=25", "replicates=6, test_data=True"), {})
    rates = pd.read_excel("rates.xlsx", dtype={"geoid": str}).set_index(["geoid", "race"])
    by_hand = (deaths / people).unstack(fill_value=0) @ pd.Series(million) / 10
    rates = rates.loc[by_hand.index]
    assert rates["value"].tolist() == pytest.approx(by_hand.tolist(), rel=1e-4)
    assert ((rates["lower"] <= rates["value"]) & (rates["value"] < rates["upper"])).all()
    assert set(rates["interval"]) == {"gamma"}
    assert rates.xs("black", level="race")["privacy_share"].between(0, 1, "neither").all()
    assert set(pd.read_csv("higher.csv")["answer"]) == {"yes"}


@pytest.mark.slow
def test_redistricting():
    shutil.copy(shared("data/formats/il2020_pl_tract_wide.csv.gz"), "illinois.csv.gz")
    counts = table("dp_il_tract_2020").assign(geoid=lambda f: f["state"] + f["county"] + f["tract"])
    people = counts.groupby("geoid")["count"].sum()
    proposed, enacted = (
        (1 + (np.minimum(people.cumsum() + shift, people.sum() - 1) * 17 // people.sum())).rename("District")
        for shift in (0, 9000)
    )
    proposed.to_csv("proposed.csv")
    enacted.to_csv("enacted.csv")
    summary = run(PLANS, {}, 10)["summary"]
    rows = summary.table.to_pandas().query("plan == 'plan'").set_index("query")
    sizes = people.groupby(proposed).sum()
    assert rows.loc["population", "value"].tolist() == sizes.tolist()
    assert rows.loc["overall_deviation", "value"] == pytest.approx(np.ptp(sizes) / sizes.mean())
    adults = counts[counts["voting_age"] == "18_plus"].join(proposed, on="geoid")
    minority = adults.query("race != 'white' or hispanic == 'hispanic'")
    shares = minority.groupby("District")["count"].sum() / adults.groupby("District")["count"].sum()
    assert summary.majorities[0]["surely"] == [str(name) for name in shares.index[shares > 0.5]] != []
    assert "Districting summary: the 2020 Census" in Path("plans.html").read_text()
    assert "Illinois, 2020" in Path("plans.html").read_text()
    assert dpvar.Replicates.open("illinois").query({"name": "all"}).rows()[0]["value"] == 12_812_508


@pytest.mark.slow
def test_segregation(capsys):
    shutil.copy(shared("data/dp_guernsey_oh_ppmf_2010.csv.gz"), "counts.csv.gz")
    shutil.copy(shared("data/dp_guernsey_oh_ppmf_2010.geo.csv.gz"), "blocks.csv.gz")
    counts = table("dp_guernsey_oh_ppmf_2010")
    row = run(SEGREGATION, {}, 15)["row"]
    white = (counts["race"] == "white") & (counts["hispanic"] == "not_hispanic")
    shares = [
        (counts["count"] * chosen).groupby([counts["tract"], counts["block"]]).sum()
        / counts["count"][chosen].sum()
        for chosen in (counts["race"] == "black", white)
    ]
    assert row["value"] == pytest.approx((shares[0] - shares[1]).abs().sum() / 2)
    assert f"by block: {row['value']:.3f}" in capsys.readouterr().out


@pytest.mark.slow
def test_a_publishers_own_mechanism():
    names, keys = {}, ["county", "race", "hispanic", "voting_age"]
    exec(FUNCTION, names)
    counts = table("us_county_2010").query("state == '24'").set_index(keys)["count"]
    counts.index = counts.index.remove_unused_levels()
    truth = counts.reindex(pd.MultiIndex.from_product(counts.index.levels), fill_value=0).reset_index()
    names["publish"](pa.table(truth)).to_csv("released.csv", index=False)
    rows = run(OWN, names, 25)["found"].table.to_pandas()
    white = truth.query("race == 'white' and hispanic == 'not_hispanic'")
    true = 1 - (white.groupby("county")["count"].sum() / truth.groupby("county")["count"].sum()).to_numpy()
    # OpenDP takes no seed. At 90%, under 13 of 24 intervals hold once in a million times.
    assert ((rows["lower"] <= true) & (true <= rows["upper"])).sum() >= 13
    assert (rows["upper"] - rows["lower"]).max() < 0.01
    assert "publish" in Path("minority.html").read_text()


@pytest.mark.slow
def test_a_grant(tmp_path, monkeypatch):
    """On a made-up state, with the cut-off at one of its towns."""
    publish(tmp_path, "56", small_state().zip())
    monkeypatch.setenv("DPVAR_CENSUS_URL", str(tmp_path))
    monkeypatch.setenv("DPVAR_CACHE_DIR", str(tmp_path / "cache"))
    towns = small_state().table("060")
    children = (towns["P1_001N"] - towns["P3_001N"]).to_numpy()
    cut_off = int(np.sort(children)[len(children) // 2])
    code = GRANT.replace('"RI"', '"WY", replicates=25').replace("1000", str(cut_off))
    exec(code.replace("999", str(cut_off - 1)), names := {})
    awards, counted = names["awards"], children * (children >= cut_off)
    assert awards["value"].tolist() == pytest.approx(5e6 * counted / counted.sum())
    assert awards["geography_name"].notna().all()
    [edge] = awards[children == cut_off].itertuples()
    assert (edge.at_risk, pd.read_csv("qualifies.csv")["answer"][edge.Index]) == (edge.value, "unclear")


@pytest.mark.slow
def test_counts_sums_and_means_from_opendp():
    counts = table("us_county_2010").query("state in ['20', '31']")
    small = np.where(counts["hispanic"] == "hispanic", "small", "large")
    truth = counts.groupby(
        [(counts["state"] + counts["county"]).rename("county"), pd.Series(small, counts.index, name="group")]
    )
    truth = truth["count"].sum().unstack(fill_value=0).stack().rename("count").reset_index()
    truth["income"] = truth["count"] * np.random.default_rng(0).integers(
        25_000, 60_000, len(truth)
    )  # synthetic
    for name in ("test.csv", "private.csv"):
        truth.to_csv(name, index=False)
    exec(SUMS.replace('"budgets"', '"releases": 1, "intervals": ["auto"], "budgets"'), names := {})
    rows = pd.read_excel("published.xlsx").set_index("query")
    assert names["spec"]["mechanism"]["epsilon"] in (2, 4)
    assert rows["flags"].str.contains("suppressed").sum() > 0
    # OpenDP takes no seed. Of 396 intervals that hold 94% of the time, under 87% do once in a million.
    for name, true in {
        "people": truth["count"],
        "income": truth["income"],
        "mean": truth["income"] / truth["count"],
    }.items():
        own = rows.loc[name]
        assert ((own["lower"].to_numpy() <= true) & (true <= own["upper"].to_numpy())).mean() >= 0.87
