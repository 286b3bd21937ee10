"""Places and tables of the 2020 census, asked for by name."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest

import dpvar
from checks.bureau import SUMMARY_LEVELS, VARIABLES, address, guernsey, hawaii, publish, small_state
from checks.downloads import PL94, pooled
from checks.real_run import guernsey_truth
from checks.shared import shared
from dpvar.by_name.state import Fetching
from dpvar.errors import InputError
from tests.by_name import NUMBERS, REPLICATES, asked
from tests.speed import first_quick

pytestmark = pytest.mark.usefixtures("warm")


def census(state="WY", **options):
    return dpvar.census_2020(state, **{"replicates": REPLICATES} | options)


@pytest.mark.parametrize("level", first_quick(SUMMARY_LEVELS))
def test_every_line_is_the_files_own(level):
    rows, own = asked(None, VARIABLES, states=["WY"], level=level, replicates=2), small_state().table(level)
    assert np.array_equal(rows["value"].to_numpy().reshape(len(own), -1), own[VARIABLES])
    assert list(rows["geoid"].unique()) == list(own["GEO_ID"].str[9:])
    assert list(rows["variable"][: len(VARIABLES)]) == VARIABLES


@pytest.mark.parametrize(
    ("name", "geoid"),
    [
        ("Oak Park, WY", "5610000"),
        ("oak park township, wyoming", "5600110000"),
        ("Canon, WY", "5630000"),
        ("Union village, WY", "5640000"),
        ("Union, Birch County, WY", "5600320002"),
        ("Census Tract 2; Cedar County; Wyoming", "56005000200"),
        ("Block 1003, Census Tract 1, Alder County, WY", "560010001001003"),
        ("Cedar Reservation, WY", "564610"),
        ("Tract 2, Cedar County, WY", "56005000200"),
        ("Wyoming", "56"),
        ("Wyoming, WY", "5600520004"),
        ("Elm, Town of the Hills, WY", "5600520005"),
        ("wy", "56"),
        ("56003", "56003"),
        ("1600000US5630000", "5630000"),
        ("1000000US560010001001003", "560010001001003"),
    ],
)
def test_a_name_finds_its_place(name, geoid):
    assert list(asked(name)["geoid"]) == [geoid]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (
            "Union, WY",
            {},
            r"(?s)any of these.*Union village \(place, in Cedar County, WY\): 1600000US5640000",
        ),
        ("Birch County, WY", {"states": ["ID"]}, "names another state"),
        ("Oak Park, WY", {"level": "tract"}, "--within"),
        ("Oak Prak, WY", {}, 'Did you mean "Oak Park"'),
        ("Oak Park", {}, "does not say which state"),
        ("Oak Park, Wyomin", {}, 'Did you mean "Wyoming"'),
        ("82001, WY", {}, "there is no file .*wy2020.dhc.zip"),
        ("Wyoming", {"table": "P17"}, "no errors for table P17 .* half or twice"),
        ("Wyoming", {"variables": ["H13_002N"]}, "no errors for table H13"),
        ("Wyoming", {"variables": ["P2_074N"]}, "001 to 073"),
        (None, {"states": ["WY"], "level": "trakt"}, 'Did you mean "tract"'),
        (None, {"within": "Wyoming"}, "what to list"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(InputError, match=message):
        asked(name, **options)


def test_within_lists_what_has_a_block_there():
    assert list(asked(within="Birch County, WY", level="place")["geography_name"]) == ["Cañon city"]
    assert list(asked(within="Cañon, WY", level="tract")["geoid"]) == ["56001000400", "56003000100"]


def test_a_metro_area_adds_up_its_states():
    [whole] = asked("Alder, ID-WY", ["P2_002N"]).to_dict("records")
    parts = asked(None, ["P2_002N"], states=["WY", "ID"], level="metro_area")
    assert (whole["geoid"], whole["geography_name"]) == ("25700", "Alder, ID-WY Metro Area")
    assert list(parts["geography_name"]) == ["Alder, ID-WY Metro Area (part)"] * 2
    assert (whole["value"], whole["bias"]) == pytest.approx((parts["value"].sum(), parts["bias"].sum()))


@pytest.mark.slow
def test_the_rows_agree_with_those_of_uploading_the_zip(mirror):
    queries = [
        {"name": "tracts", "level": "tract", "variables": ["P1_001N", "P2_002N", "P4_005N"]},
        {"name": "counties", "level": "county", "by": ["race"]},
    ]
    job = {"release": {"mechanism": PL94}, "queries": queries, "replicates": REPLICATES, "seed": 1}
    uploaded = dpvar.estimate(job, counts=mirror / address("56")).table.to_pandas()
    named, labels = (
        census().query(queries).table.to_pandas(),
        ["query", "geography", "variable", "race", "value"],
    )
    assert named[labels].equals(uploaded[labels])
    ours, theirs = (rows.groupby("query")["rmse"].apply(pooled) for rows in (named, uploaded))
    assert ours.tolist() == pytest.approx(theirs.tolist(), rel=0.15)


@pytest.mark.slow
def test_one_count_has_one_margin_however_it_is_asked():
    for name, level, query in (
        ("Cañon, WY", "place", {"areas_from": "place"}),
        ("56003000200", "tract", {"level": "tract"}),
        ("560030002001004", "block", {"level": "block"}),
    ):
        alone = asked(name, ["P2_006N"])
        table = asked(table="P2", states=["WY"], level=level).query("variable == 'P2_006N'")
        replied = census().query({"name": "q", "variables": ["P2_006N"], **query}).table.to_pandas()
        [geoid] = alone["geoid"]
        for rows in (table, replied):
            own = rows[(rows["geoid"] == geoid) | (rows["geography"] == geoid)]
            assert np.array_equal(own[NUMBERS], alone[NUMBERS])


def test_what_was_published_without_noise_is_exact():
    state = asked("Wyoming", ["P1_001N", "P2_002N"]).set_index("variable")
    assert (state["moe"] > 0).to_dict() == {"P1_001N": False, "P2_002N": True}
    homes = asked("Oak Park, WY", table="H1")
    assert list(homes["flags"][0]) == ["invariant"]
    assert homes["bias"][1] == -homes["bias"][2]


@pytest.mark.slow
def test_group_quarters_share_the_run_of_everyone():
    where = {"name": "q", "level": "tract"}
    quarters = census(table="P5").query([where, {**where, "name": "P5", "variables": ["P5_008N"]}])
    rows = quarters.table.to_pandas().set_index("query")
    assert np.array_equal(rows.loc["q", "rmse"], census().query(where).table["rmse"])
    assert ((rows.loc["P5", "rmse"] > 0) == (rows.loc["P5", "value"] > 0)).all()
    assert not any("modelled" in flags for flags in rows["flags"])
    assert (
        census().query({**where, "table": "P5"}).rows()
        == census(table="P5").query({**where, "table": "P5"}).rows()
    )


def test_districts_statistics_and_comparisons_work(tmp_path):
    blocks, state = small_state().table("750"), census()
    plan = pd.DataFrame({"GEOID": blocks["GEO_ID"].str[9:], "district": np.arange(len(blocks)) % 2 + 1})
    rows = state.districts(plan).table.to_pandas().query("query == 'population'")
    assert list(rows["value"]) == list(blocks["P1_001N"].groupby(plan["district"]).sum())
    first = state.statistic(lambda table: table["count"].to_numpy()[:252].sum(), level="county").rows()[0]
    assert first["rmse"] == pytest.approx(asked("Alder County, WY")["rmse"][0])
    left = {"level": "county", "geographies": ["56001"], "variables": ["P2_002N"]}
    assert state.compare({"name": "c", "left": left, "right": 10})["comparisons"][0]["answer"] == "yes"
    with pytest.raises(InputError, match="kept in the cache"):
        state.save(tmp_path / "kept")


@pytest.mark.slow
def test_a_geography_that_its_blocks_do_not_make_is_refused(cold, tmp_path, monkeypatch):
    """The Bureau's real prototype has every block of seven tracts, and the whole county's row."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path in shared("data/formats/pl_legacy_ri2018").iterdir():
            archive.write(path, path.name)
    monkeypatch.setenv("DPVAR_CENSUS_URL", publish(tmp_path, "44", packed.getvalue()).as_uri())
    with pytest.raises(InputError, match="hold 29,225 people, and the census counted 1,097,379"):
        asked("Rhode Island")
    options = {"fetching": Fetching(test_data=True), "replicates": 2}
    lines = [
        line.split("|")
        for line in shared("data/formats/pl_legacy_ri2018/ri000012018_2020Style.pl").read_text().splitlines()
    ]
    rows = asked(None, VARIABLES[:144], states=["RI"], level="tract", **options)
    assert np.array_equal(
        rows["value"].to_numpy().reshape(7, -1), np.array([line[5:] for line in lines[2:9]], int)
    )
    with pytest.raises(InputError, match="Providence County: in the Bureau's file, its blocks do not add up"):
        asked("Providence County, RI", **options)
    with pytest.raises(InputError, match="hold 29,225 people"):
        asked("44007000101")


@pytest.mark.slow
def test_the_bureaus_real_run_is_covered(cold, tmp_path, monkeypatch):
    monkeypatch.setenv("DPVAR_CENSUS_URL", str(publish(tmp_path, "39", guernsey().zip())))
    truth, options = guernsey_truth(), {"fetching": Fetching(test_data=True), "replicates": 50}
    geoids = "39059" + truth["tract"] + truth["block"]
    for level, width in (("block_group", 12), ("block", 15)):
        rows = asked(states=["OH"], level=level, **options).set_index("geoid")
        true = truth["total"].groupby(geoids.str[:width]).sum().reindex(rows.index, fill_value=0)
        noisy = rows["rmse"] > 0
        assert true.between(rows["lower"], rows["upper"])[noisy].mean() >= 0.85


@pytest.mark.slow
def test_a_real_state_reruns_only_the_county_that_is_asked_about(cold, tmp_path, monkeypatch):
    monkeypatch.setenv("DPVAR_CENSUS_URL", str(publish(tmp_path, "15", hawaii().zip())))
    rows = asked(within="Kauai County, HI", level="block", fetching=Fetching(workers=2))
    assert rows["value"].sum() == 73_298
    assert sorted(path.name[-3:] for path in cold.glob("*seed*")) == ["007", "top"]
    noisy = rows[rows["rmse"] > 0]
    assert (noisy["interval"] == "calibrated").mean() > 0.9
    assert (noisy["lower"] < noisy["upper"]).all()
