"""The DHC's tables by name, from a made-up state whose people and homes are known."""

import numpy as np
import pytest

import dpvar
from checks.bureau_dhc import publish_both, village_state
from dpvar.by_name.state import Fetching
from dpvar.errors import InputError
from tests import by_name
from tests.by_name import NUMBERS

pytestmark = pytest.mark.slow
REPLICATES = 6
TRACTS = {"name": "q", "level": "tract"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return publish_both(tmp_path_factory.mktemp("dhc"), village_state())


@pytest.fixture(autouse=True)
def _stand_in(folder, monkeypatch):
    monkeypatch.setenv("DPVAR_CENSUS_URL", str(folder))
    monkeypatch.setenv("DPVAR_CACHE_DIR", str(folder / "cache"))


def asked(*arguments, **options):
    return by_name.asked(*arguments, replicates=REPLICATES, fetching=Fetching(test_data=True), **options)


def census(table="P1"):
    return dpvar.census_2020("WY", table, replicates=REPLICATES, test_data=True)


def values(*variables, **where):
    """Of shape (variables, geographies, 1 + replicates)."""
    found = census().values({**TRACTS, **where, "variables": list(variables)})
    return found.reshape(-1, len(variables), 1 + REPLICATES).swapaxes(0, 1)


def test_lines_count_the_people_and_homes_that_they_name():
    people, homes = village_state().records(), village_state().records(homes=True)
    years = people["age"].str.rstrip("+").astype(int)
    expected = {
        "P12B_003N": (people, (people.race == "black") & (people.sex == "male") & (years < 5)),
        "P12H_035N": (people, (people.hispanic == "hispanic") & (people.sex == "female") & (years // 5 == 5)),
        "P12X_001N": (people, (people.hispanic != "hispanic") & people.race.str.contains("black")),
        "PCT12_147N": (people, (people.sex == "female") & (years == 40)),
        "P18_020N": (people, (people.hhgq == "college") & (people.sex == "male") & years.between(18, 64)),
        "H9_003N": (homes, homes["size"] == "2"),
        "H10_012N": (homes, homes.tenure.isin(["rented_for_pay", "no_rent_paid"]) & (homes.race == "black")),
        "P16_003N": (homes, homes.household_type == "married_couple"),
    }
    rows = asked(None, list(expected), states=["WY"], level="county").set_index("variable")
    for name, (records, chosen) in expected.items():
        assert list(rows.loc[name, "value"]) == list(chosen.groupby(records["COUNTY"]).sum()), name
    assert (rows["value"] > 0).all()
    assert ((rows["lower"] <= rows["value"]) & (rows["value"] <= rows["upper"]) & (rows["moe"] > 0)).all()


@pytest.mark.parametrize("level", ["040", "060", "140", "150", "160", "700", "750", "871", "970"])
def test_every_line_is_the_files_own(level):
    own = village_state().table(level, "P12I", "H4")
    rows = asked(None, list(own.columns[2:]), states=["WY"], level=level)
    assert np.array_equal(rows["value"].to_numpy().reshape(len(own), -1), own.iloc[:, 2:])


def test_a_count_that_two_products_publish_is_the_same_in_every_replicate():
    for parts, whole in [
        (["P12_002N", "P12_026N"], "P1_001N"),
        (["P12B_002N", "P12B_026N"], "P1_004N"),
        (["P18_002N", "P18_033N"], "P5_001N"),
        (["H4_002N", "H4_003N", "H4_004N"], "H1_002N"),
        ([f"H9_00{line}N" for line in range(2, 9)], "H1_002N"),
        ([f"PCT12_{line:03}N" for line in range(28, 33)], "P12_011N"),
    ]:
        found = values(*parts)
        assert np.array_equal(found.sum(axis=0), values(whole)[0]), whole
        assert found.std(axis=2).any()


def test_replicates_are_whole_and_below_zero_only_where_the_tables_could_not_all_be_met():
    found = values("P12B_003N", "P12G_025N", "PCT12B_080N", "H12B_009N", "P20_008N")
    assert (found < 0).mean() < 0.01
    assert (found == found.round()).all()


def test_persons_per_household_has_the_error_of_both():
    people, homes = values("H8_001N", "H3_002N")
    query = {**TRACTS, "variables": ["H8_001N"], "ratio_to": {"variable": "H3_002N"}}
    rows, ratios = census().query(query).table.to_pandas(), people / homes
    assert rows["value"].tolist() == pytest.approx(ratios[:, 0])
    assert rows["rmse"].tolist() == pytest.approx(np.sqrt(np.mean((ratios[:, 1:] - ratios[:, :1]) ** 2, 1)))
    assert people.std(axis=1).all()
    assert homes.std(axis=1).all()


def test_comparisons_and_statistics_span_the_products():
    county = {"level": "county", "geographies": ["56001"]}
    sides = {"left": {**county, "variables": ["P15_001N"]}, "right": {**county, "variables": ["H4_004N"]}}
    [found] = census().compare({"name": "c", **sides})["comparisons"]
    people, rented = values("P15_001N", "H4_004N", **county)[:, 0]
    assert (found["left"], found["right"], found["answer"]) == (people[0], rented[0], "yes")
    columns = {name: {"variables": own["variables"]} for name, own in sides.items()}
    [row] = (
        census()
        .statistic(lambda t: t["left"][0].as_py() - t["right"][0].as_py(), columns, level="county")
        .rows()
    )
    assert row["bias"] == pytest.approx((people - rented)[1:].mean() - (people - rented)[0])


def test_one_count_has_one_margin_whatever_was_asked_before(tmp_path, monkeypatch):
    asked(table="PCT12", states=["WY"], level="tract")
    table = asked(table="P12B", states=["WY"], level="tract").query("variable == 'P12B_003N'")
    monkeypatch.setenv("DPVAR_CACHE_DIR", str(tmp_path))
    assert np.array_equal(asked("56003000200", ["P12B_003N"])[NUMBERS], table[NUMBERS][5:6])


def test_a_zip_code_is_a_place():
    [row] = asked("82001, WY").itertuples()
    assert (row.level, row.value) == ("zcta", (village_state().records()["ZCTA"] == "82001").sum())
    assert row.moe > 0
    first = census().query({"name": "q", "areas_from": "zcta"}).rows()[0]
    assert (first["geography"], first["value"], first["moe"]) == ("82001", row.value, row.moe)


def test_a_dormitory_has_nobody_of_67_or_more_in_any_replicate():
    old = census("PCT18A").values({"name": "q", "level": "county", "variables": ["PCO1_018N", "PCO1_020N"]})
    assert not old.any()
    assert values("PCO8_004N", level="county").std(axis=2).all()


def test_a_table_that_blocks_lack_is_given_only_where_it_was_published():
    assert len(asked("Oak Park, WY", ["PCT12_003N"])) == 1
    with pytest.raises(InputError, match="has that for each tract"):
        asked("560010001001003", ["PCT12_003N"])
    with pytest.raises(InputError, match="published for each tract"):
        census().query({"name": "q", "level": "block_group", "variables": ["PCT12_003N"]})


def test_a_median_age_by_race_needs_nothing_typed():
    query = {"name": "q", "level": "state", "by": ["race"], "quantile": {"attribute": "age"}}
    rows, people = census("P12").query(query).table.to_pandas(), village_state().records()
    years = people["age"].str.rstrip("+").astype(int)[people["race"] == "black"]
    assert rows.set_index("race").loc["black", "value"] == pytest.approx(years.median() + 0.5, abs=1)


def test_annotate_takes_the_dhcs_columns():
    own = village_state().table("140", "P12B", "H9")[["GEO_ID", "P12B_003N", "H9_002N"]]
    own = own.rename(columns={"H9_002N": "alone"})
    with pytest.warns(UserWarning, match="test data|replicates"):
        found = dpvar.annotate(own, tables=["H9"], replicates=REPLICATES, test_data=True)
    rows = asked(None, ["P12B_003N", "H9_002N"], states=["WY"], level="tract")
    assert np.array_equal(found[["P12B_003N_moe", "alone_moe"]].to_numpy().ravel(), rows["moe"])
