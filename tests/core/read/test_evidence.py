"""A table gets the 2020 census's error bars only on evidence, and its draft is never nonsense."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpvar
from dpvar.errors import InputError
from dpvar.read import inspect_files
from dpvar.read.paths import source
from tests.core.read.files import FREE, PRESET, delimited, parquet, records, saved, workbook
from tests.speed import first_quick

CASES = Path(__file__).parent / "cases"
TRACT = ["state", "county", "tract"]
RHODE_ISLAND = {"44001": 50_793, "44003": 170_363, "44005": 85_643, "44007": 660_741, "44009": 129_839}
IN_2010 = {"44001": 49_875, "44003": 166_158, "44005": 82_888, "44007": 626_667, "44009": 126_979}


def case(name):
    [path] = CASES.glob(name)
    return path


def inspected(path, year=2020, **spec):
    return inspect_files([source(path)], spec=spec, year=year)


def written(folder, rows, name="counts.csv"):
    return saved(folder, name, rows if isinstance(rows, str | bytes) else delimited(rows)).path


def preset_of(found):
    return found.spec.get("mechanism", {}).get("name", "").removeprefix("census-2020-")


def leaves(spec, path):
    query = {"name": "leaves", "level": ["root", *spec["levels"]][-1]}
    return dpvar.estimate({"release": spec, "queries": [query], "replicates": 4, "seed": 1}, path).rows()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("state-counties*/towns.xlsx", '(?s)"Vermont" is the sum of other rows.*"Birch County" is the sum'),
        ("metro-areas*/metros.csv", "metropolitan areas.*Send their blocks"),
        ("estimates-workbook*/*", "from the Population Estimates"),
        ("county-parts*/*", "parts of places. Send their blocks"),
        ("long-table*/ages_2010.csv", "P12 .* of the 2010 census"),
        ("census-layouts*/labels_only.csv", "without its first row"),
        ("census-layouts*/nhgis_time_series.csv", "NHGIS, in a time series.*source table of 2020"),
        ("binary-formats*/*.dta", "a Stata file.*Send CSV"),
        ("binary-formats*/*.rds", "an RDS .*Send CSV"),
        ("metro-table-view*/*", "metropolitan areas.*Send their blocks"),
        ("daves-split*/*", "row 5.*a piece of a precinct.*would lose people"),
        ("connecticut*/*", "is a planning region"),
        ("total-row*/*", '^[^\n]*row 8.*"Total" marks a totals row[^\n]*$'),
    ],
)
def test_what_cannot_be_read_rightly_is_refused_by_name(name, words):
    with pytest.raises(InputError, match=words):
        inspected(case(name))


@pytest.mark.parametrize(
    ("name", "levels", "total", "preset"),
    first_quick(
        [
            ("geojson*/tracts.geojson", TRACT, 12_373, "pl94"),
            ("geojson*/esri.json", TRACT, 12_373, "pl94"),
            ("slash*/*", ["state", "county", "voting_district"], 2400, "pl94"),
            ("long-table*/ages_2020.csv", ["zcta"], 2328, "dhc"),
            ("census-layouts*/centres*", [*TRACT, "block_group"], 12_384, "pl94"),
            ("census-layouts*/nhgis_h2.csv", [*TRACT, "urban_rural"], 6186, "pl94-units"),
            ("census-layouts*/urban_rural*", ["state", "county", "urban_rural"], 288_000, "pl94"),
            ("binary-formats*/*.gpkg", TRACT, 12_373, "pl94"),
            ("sf-geometry*/*", TRACT, 12_373, "pl94"),
        ]
    ),
)
def test_a_known_layout_goes_from_its_draft_to_error_bars(name, levels, total, preset):
    found = inspected(case(name))
    assert (found.spec["levels"], found.total, preset_of(found)) == (levels, total, preset)
    assert sum(row["value"] for row in leaves(found.spec, case(name))) == total
    assert inspected(case(name), mechanism={"type": "preset", "name": f"census-2020-{preset}"}).total == total


@pytest.mark.parametrize(
    ("name", "total", "preset", "categories"),
    [
        ("housing-total*/*", 6186, "pl94-units", {"vacant": 360}),
        ("json-keyed*/*", 12_373, "pl94", None),
        ("crash-with*/*", 5200, "pl94", None),
    ],
)
def test_plain_names_need_the_users_word_and_that_advice_works(name, total, preset, categories):
    found = inspected(case(name))
    assert (found.total, preset_of(found)) == (total, "")
    assert not categories or found.attributes[0].totals.items() >= categories.items()
    [advice] = [doubt.text for doubt in found.doubts if doubt.code == "no_mechanism"]
    spec = found.spec | {"mechanism": json.loads(re.search(r"\{.*\}", advice)[0])}
    assert spec["mechanism"]["name"] == f"census-2020-{preset}"
    rows = leaves(spec, case(name))
    assert sum(row["value"] for row in rows) == total
    assert all((row["rmse"] == 0) == (preset == "pl94-units") for row in rows)


@pytest.mark.parametrize("name", ["wide.csv", "long.csv"])
def test_a_plain_race_could_be_either_line_and_the_advice_for_each_works(name):
    path = case(f"renamed-race*/{name}")
    for spec in ({}, {"mechanism": PRESET}):
        with pytest.raises(InputError, match="could leave out Hispanic people or include them") as refusal:
            inspected(path, **spec)
    advice = map(json.loads, re.findall(r"\{.*?\}\}\}", str(refusal.value)))
    without, including = (inspected(path, mechanism=PRESET, **spec).attributes[0].totals for spec in advice)
    assert (without["hispanic"], without["nh_black"], including["black"]) == (246, 370, 370)


@pytest.mark.parametrize(
    ("header", "counts", "category"),
    [
        ("nh_white", "60", "nh_white"),
        ("hispanic,white_nh", "9,60", "nh_white"),
        ("hispanic,white", "45,60", "white"),
        ("hispanic,white,black,aian,asian,nhpi,other,two", "9,60,20,1,4,1,2,3", "nh_white"),
        ("white,black,aian,asian,nhpi,other,two", "60,29,1,4,1,2,3", "white"),
    ],
)
def test_names_or_sums_can_settle_which_line_a_race_is(tmp_path, header, counts, category):
    found = inspected(written(tmp_path, f"GEOID,total,{header}\n39059977100,100,{counts}\n"))
    assert found.attributes[0].totals[category] == 60


@pytest.mark.parametrize(
    ("name", "column", "value", "preset"),
    [
        *((name, "note", "", "") for name in ("de_sf1", "de_pl10", "deAdjustedBlocks", "DEPopEst")),
        *(("counts", column, "10", "") for column in ("STATEFP10", "NAME10")),
        ("counts", "origin", "2010 Census SF1", ""),
        ("counts", "Source", "ACS", ""),
        ("counts", "census", "2010", ""),
        *((name, "note", "", "pl94") for name in ("de_pl20", "tl_2020_10_tabblock20", "WestBlocks_10")),
        ("counts", "Source", "2020 Census, downloaded in 2023", "pl94"),
        ("counts", "NAME", "Block 2010, Census Tract 2010", "pl94"),
    ],
)
def test_signs_of_another_year_are_found_however_they_are_written(tmp_path, name, column, value, preset):
    rows = [["GEOID", "P0010001", column], ["100010401002010", 31, value]]
    assert preset_of(inspected(written(tmp_path, rows, f"{name}.csv"))) == preset


def test_a_table_that_the_census_lacks_is_not_told_to_rename_its_columns(tmp_path):
    found = inspected(written(tmp_path, [["District", "School", "Grade", "Students"], *SCHOOLS]))
    [advice] = [doubt.text for doubt in found.doubts if doubt.code == "no_mechanism"]
    assert 'no table by "grade"' in advice
    assert "race" not in advice


def test_the_redistricting_files_p5_describes_the_geographies_of_a_table_by_age(tmp_path):
    def read(*files):
        paths = [written(tmp_path, f"GEO_ID,{a}\n1400000US17001000100,{b}\n", name) for name, a, b in files]
        found = inspect_files([source(path) for path in paths], year=2020)
        assert (found.total, preset_of(found)) == (100, "dhc")
        is_unread = any("were not read" in warning for warning in found.warnings)
        return "college_population" in found.geography_columns, is_unread

    ages, quarters = ("P12_001N,P12_002N,P12_026N", "100,40,60"), ("P5_001N,P5_008N", "30,25")
    assert read(("DECENNIALDHC2020.P12.csv", *ages), ("DECENNIALPL2020.P5.csv", *quarters)) == (True, False)
    assert read(("merged.csv", *map(",".join, zip(ages, quarters, strict=True)))) == (True, False)
    # DHC's own P5 counts everyone, by race.
    assert read(("merged.csv", f"{ages[0]},{quarters[0]}", f"{ages[1]},100,25")) == (False, True)


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize(
    ("labels", "overlap"),
    [
        ("Under 18|Under 5|18 to 64|65 and over", True),
        ("age_0_17|age_15_24|age_25_64", True),
        ("18-64|65-74|70+", True),
        ("Male|Female|Children|Seniors", True),
        ("Male|Female|Veterans", True),
        ("White|Black|Under 18", True),
        ("White|Black|Hispanic", True),
        ("Under 5 years|5 to 17 years|18 and 19 years|20 years|21 years and over", False),
        ("Less than $10,000|$10,000 to $14,999|$15,000 or more", False),
        ("0-10|10-20|over 20", False),
        ("Under 6 months|6-11 months|1-4 years", False),
        ("male_0_17|male_18_plus|female_0_17|female_18_plus", False),
        ("Male|Female|Non-binary|Unknown", False),
        ("NH White|NH Black|Hispanic", False),
    ],
)
def test_categories_are_added_up_unless_their_names_overlap(tmp_path, labels, overlap, is_long):
    labels = labels.split("|")
    sizes = {town: [start + 7**i for i in range(len(labels))] for town, start in (("a", 10), ("b", 23))}
    wide = [["town", *labels], *([town, *own] for town, own in sizes.items())]
    long = [[town, *pair] for town, own in sizes.items() for pair in zip(labels, own, strict=True)]
    path = written(tmp_path, [["town", "group", "count"], *long] if is_long else wide)
    if overlap:
        with pytest.raises(InputError, match="may count the same people"):
            inspected(path, None)
    else:
        assert inspected(path, None).total == sum(map(sum, sizes.values()))


@pytest.mark.parametrize(("whole", "ending"), [("Delaware", ""), ("The Region", " County")])
def test_a_whole_is_found_among_its_parts_and_some_of_theirs(tmp_path, whole, ending):
    counties = {f"Kent{ending}": 181_851, f"New Castle{ending}": 570_719, f"Sussex{ending}": 237_378}
    rows = [["name", "count"], [whole, 989_948], ["Dover", 39_403], *counties.items(), ["Newark", 30_601]]
    with pytest.raises(InputError, match=f'"{whole}" is the sum of other rows'):
        inspected(written(tmp_path, rows), None)


def test_counties_beside_towns_need_the_users_word(tmp_path):
    path = written(tmp_path, "name,count\nKent County,900\nDover,300\nSussex County,800\nLewes,70\n")
    with pytest.raises(InputError, match="counties and other places"):
        inspected(path, None)
    assert inspected(path, None, levels=["name"]).total == 2070


def test_a_year_in_the_name_withholds_the_preset():
    found = inspected(case("2010-in*/*"))
    assert not preset_of(found)
    assert any(doubt.code == "not_2020" and "2010" in doubt.text for doubt in found.doubts)


def test_fractions_may_be_counts():
    assert inspected(case("fractional*/*"), None).total == pytest.approx(233.29)


@pytest.mark.parametrize("header", [["fips", "total"], ["county", "pop"], ["GEOID", "P1_001N"]])
def test_whole_states_are_evidence_only_if_they_add_up(tmp_path, header):
    assert preset_of(inspected(written(tmp_path, [header, *RHODE_ISLAND.items()]))) == "pl94"
    found = inspected(written(tmp_path, [header, *IN_2010.items()]))
    assert not preset_of(found)
    assert any("1,052,567 people here, and the 2020 census counted 1,097,379" in w for w in found.warnings)


def test_the_redistricting_data_hubs_ages_are_read(tmp_path):
    ages = ["U5", "5_9", "10_14", "15_17", "18_19", "20", "21", "22_24", "25_29", "30_34", "35_39", "40_44"]
    ages += ["45_49", "50_54", "55_59", "60_61", "62_64", "65_66", "67_69", "70_74", "75_79", "80_84", "85_O"]
    row = {"GEOID20": "17001000100", "TOT_POP": 299, "URBAN": 299, "RURAL": 0, "MED_AGE": 40.5}
    row |= {"MALE": 276, **{f"{age}_M": i for i, age in enumerate(ages, 1)}}
    row |= {"FEMALE": 23, **{f"{age}_F": 1 for age in ages}}
    found = inspected(written(tmp_path, [row, row.values()]))
    assert (found.total, preset_of(found)) == (299, "dhc")
    assert found.attributes[1].totals.items() >= {"0-4": 2, "21": 8, "62-64": 18, "85+": 24}.items()


SCHOOLS = [
    [district, f"{district} {school}", grade, 20 + school + grade]
    for district in ("North", "South", "East")
    for school in range(10)
    for grade in range(1, 6)
]


@pytest.mark.parametrize("header", ["District,School,Grade,Students", "Agency,Site,Grade,Enrolled"])
def test_a_column_that_nests_in_another_is_geography(tmp_path, header):
    path = written(tmp_path, [header.split(","), *SCHOOLS])
    spec = inspected(path, None).spec
    assert spec["levels"] == header.lower().split(",")[:2]
    noise = {"type": "independent", "noise": "gaussian", "scale": 1}
    job = {"release": spec | {"mechanism": noise}, "queries": [{"name": "q", "level": spec["levels"][0]}]}
    rows = dpvar.estimate(job | {"method": "closed_form"}, path).rows()
    assert [row["variance"] for row in rows] == pytest.approx([10 * 5] * 3)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("county,2018,2019\na,100,101\nb,200,201\n", "may count the same people"),
        ("county,white,black,hispanic\na,70,20,15\nb,60,30,25\n", "may count the same people"),
        ("county,year,pop\na,2010,9\na,2020,11\nb,2010,7\nb,2020,8\n", "may count the same people"),
        ("county,18_plus,65_plus\na,70,20\nb,60,30\n", "may count the same people"),
        ("county,m,f,old,young\na,10,11,15,6\nb,20,21,30,11\nc,2,3,4,1\n", "counted twice"),
        ("county,measure,value\na,population,9\na,households,4\nb,population,7\n", "may count the same"),
        ("id,county,age\n1,a,30\n2,a,41\n3,b,30\n", "looks like counts"),
        ("person,county,hours\nP1,a,30\nP2,a,41\nP3,b,30\n", "looks like counts"),
        ("GEOID,TRACTCE,NAME20\n39059977100,977100,9771\n39059977200,977200,9772\n", "looks like counts"),
        ("STATEFP,LATITUDE,LONGITUDE\n39,40.1,-81.5\n44,41.2,-71.4\n", "looks like counts"),
    ],
)
def test_nonsense_is_not_drafted(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        inspected(written(tmp_path, content), None)


def test_the_advice_on_columns_that_may_overlap_works(tmp_path):
    path = written(tmp_path, "county,2018,2019\na,100,101\nb,200,201\n")
    assert inspected(path, reading={"layout": "wide"}).total == 602
    assert inspected(path, reading={"columns": {"count": "2018"}}).total == 300


@pytest.mark.parametrize(
    "names",
    [
        ["Alder", "Ashby", "Brook", "Birch", "Cole", "Dunn"],
        ["Vermont", "Alder", "Birch", "Ashby", "Brook", "Cole", "Dunn"],
    ],
)
def test_subtotals_among_their_parts_are_found_by_their_sizes(tmp_path, names):
    sizes = {"Ashby": 3101, "Brook": 2107, "Cole": 2519, "Dunn": 1300, "Alder": 5208, "Birch": 3819}
    rows = [["town", "count"], *([name, sizes.get(name, 9027)] for name in names)]
    with pytest.raises(InputError, match="is the sum of other rows"):
        inspected(written(tmp_path, rows), None, mechanism=FREE)


PLAIN = ["total", "population", "Total Population", "pop", "value", "count", "n", "pop2020", "2020 Census"]
OF_2020 = ["P1_001N", "P0010001", "POP100", "U7H001", "T_20_CENS_Total"]
OTHER_PRODUCTS = ["B01003_001E", "DP05_0001E", "POPESTIMATE2020", "ESTIMATESBASE2020", "P001001", "POP10"]
# Each makes a table one that is not of the 2020 census.
SIGNS = {
    "2010's counts": lambda table: table | {"rows": IN_2010},
    "another product": lambda table: table | {"count": table["other"]},
    "margins": lambda table: table | {"more": table["more"] | {"moe": 120}},
    "a year": lambda table: table | {"more": table["more"] | {"Year": 2010}},
    "2010's codes": lambda table: table | {"geoid": "GEOID10"},
    "a county of 2010": lambda table: table | {"rows": {**table["rows"], "46113": 13_586}},
    "planning regions": lambda table: table | {"rows": {"09110": 1_605_944, "09120": 2_000_000}},
    "metropolitan areas": lambda table: table | {"rows": {"10100": 42_287, "10140": 75_636, "39300": 9}},
    "a name of 2010": lambda table: table | {"name": "ri_2010"},
    "a survey's name": lambda table: table | {"name": "ACSDT5Y2020.B01003-Data"},
    "a name of estimates": lambda table: table | {"name": "co-est2020-alldata"},
    "housing": lambda table: table | {"count": table["plain"], "rows": dict.fromkeys(IN_2010, 96_700)},
}
WRITERS = [delimited, lambda rows: delimited(rows, ";"), parquet, workbook, lambda r: json.dumps(records(r))]


@st.composite
def tables_of_2020(draw):
    return {
        "rows": RHODE_ISLAND,
        "geoid": draw(st.sampled_from(["GEOID", "fips", "geo_id", "GEOCODE"])),
        "count": draw(st.sampled_from(PLAIN + OF_2020)),
        "plain": draw(st.sampled_from(PLAIN)),
        "other": draw(st.sampled_from(OTHER_PRODUCTS)),
        "more": draw(st.sampled_from([{}, {"NAME": "Alder County"}, {"note": "census"}])),
        "name": draw(st.sampled_from(["counts", "census_2020", "Copy of data (1)"])),
        "case": draw(st.sampled_from([str, str.upper, str.lower])),
        "is_long": draw(st.booleans()),
        "write": draw(st.sampled_from(WRITERS)),
    }


def drafted_preset(folder, table):
    is_long = table["is_long"] and table["count"] not in PLAIN
    count = ["variable", "value"] if is_long else [table["count"]]
    header = [table["case"](name) for name in (table["geoid"], *count, *table["more"])]
    rows = [
        [code, *[table["count"]] * is_long, n, *table["more"].values()] for code, n in table["rows"].items()
    ]
    try:
        return preset_of(inspected(written(folder, table["write"]([header, *rows]), table["name"])))
    except InputError:
        return ""


@pytest.mark.slow
@settings(max_examples=300, deadline=None)
@given(tables_of_2020(), st.lists(st.sampled_from(list(SIGNS)), min_size=1, max_size=3))
def test_no_table_of_another_product_year_or_geography_gets_the_preset(tmp_path_factory, table, signs):
    for sign in signs:
        table = SIGNS[sign](table)
    assert not drafted_preset(tmp_path_factory.mktemp("table"), table)


@pytest.mark.slow
@settings(max_examples=60, deadline=None)
@given(tables_of_2020())
def test_the_same_tables_get_it_when_nothing_is_against_them(tmp_path_factory, table):
    assert drafted_preset(tmp_path_factory.mktemp("table"), table) == "pl94"


def test_a_table_of_one_number_runs_the_default_queries():
    spec = inspected(path := case("crash-with*/*")).spec | {"mechanism": PRESET}
    [row] = dpvar.estimate({"release": spec, "replicates": 4, "seed": 1}, path).rows()
    assert row["value"] == 5200
