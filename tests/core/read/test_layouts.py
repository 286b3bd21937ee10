"""One Census table gives one release in every layout, and no other table is taken for it in silence."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dpvar
from dpvar.errors import InputError
from dpvar.read import inspect_files
from tests.core.read.files import WHOLE, counts_of, dbase, delimited, problems, read, saved, warned, zipped
from tests.core.read.test_census import legacy
from tests.speed import first_quick

BARE = {"mechanism": WHOLE}
RACES = ["white", "black", "aian", "asian", "nhpi", "other", "two_or_more"]
LABELS = [
    *("Total:", "Hispanic or Latino", "Not Hispanic or Latino:", "Population of one race:", "White alone"),
    *("Black or African American alone", "American Indian and Alaska Native alone", "Asian alone"),
    *("Native Hawaiian and Other Pacific Islander alone", "Some Other Race alone"),
    "Population of two or more races:",
]
COUNTY = {"state": "09", "county": "001"}
# For each kind: its prefix, its parents' codes, its column in the API, and each row's code and name.
KINDS = {
    "county": ("0500000US", {"state": "09"}, "county", "{:03}", "Alder {} County, Connecticut"),
    "tract": ("1400000US", COUNTY, "tract", "{:04}00", "Census Tract {}, Alder County, Connecticut"),
    "block_group": (
        "1500000US",
        COUNTY | {"tract": "010100"},
        "block group",
        "{}",
        "Block Group {}; Census Tract 101; Alder County; Connecticut",
    ),
    "place": ("1600000US", {"state": "09"}, "place", "{:05}", "Alder {} city, Connecticut"),
    "county_subdivision": (
        "0600000US",
        COUNTY,
        "county subdivision",
        "{:05}",
        "Alder {} town, Alder County, Connecticut",
    ),
    "voting_district": (
        "7000000US",
        COUNTY,
        "voting district",
        "{:04}-1",
        "Voting District {}, Alder County, Connecticut",
    ),
    "unified_school_district": (
        "9700000US",
        {"state": "09"},
        "school district (unified)",
        "{:05}",
        "Alder {} School District, Connecticut",
    ),
    "congressional_district": (
        "5001600US",
        {"state": "09"},
        "congressional district",
        "{:02}",
        "Congressional District {} (116th Congress), Connecticut",
    ),
    "state_senate_district": (
        "610U800US",
        {"state": "09"},
        "state legislative district (upper chamber)",
        "{:03}",
        "State Senate District {} (2018), Connecticut",
    ),
    "state_house_district": (
        "620L800US",
        {"state": "09"},
        "state legislative district (lower chamber)",
        "{:03}",
        "State House District {} (2018), Connecticut",
    ),
    "aian_area": (
        "2500000US",
        {},
        "american indian area/alaska native area/hawaiian home land",
        "{:03}5",
        "Alder {} Reservation, CT",
    ),
    "zcta": ("860Z200US", {}, "zip code tabulation area", "0600{}", "ZCTA5 0600{}"),
}


def layouts(kind, people):
    """Files of P2 and P4, to line 11. `people` has shape (geographies, age, Hispanic and then each race)."""
    prefix, parents, column, code, name = KINDS[kind]
    codes, names = ([form.format(2 * i + 1) for i in range(len(people))] for form in (code, name))
    geoids = ["".join(parents.values()) + own for own in codes]
    keys = [(table, line) for table in (2, 4) for line in range(1, 12)]
    values = [
        [
            int(n)
            for g in (own.sum(axis=0), own[1])
            for n in (g.sum(), g[0], g[1:].sum(), g[1:7].sum(), *g[1:])
        ]
        for own in people
    ]
    api = [f"P{table}_{line:03}N" for table, line in keys]
    ids = [prefix + own for own in geoids]

    def wide(columns, header, keep=range(22)):
        lead = zip(*columns.values(), strict=True)
        return [
            [*columns, *header],
            *([*a, *(b[i] for i in keep)] for a, b in zip(lead, values, strict=True)),
        ]

    download = wide({"GEO_ID": ids, "NAME": names}, api)
    download.insert(1, ["Geography", "Geographic Area Name", *(f" !!{label}" for label in LABELS * 2)])
    nhgis = wide(
        {"GISJOIN": [f"G{i}" for i in range(len(ids))], "YEAR": ["2020"] * len(ids), "GEOID": ids},
        [f"U7{'C' if table == 2 else 'E'}{line:03}" for table, line in keys],
    )
    by_codes = {level: [own] * len(ids) for level, own in parents.items()} | {column: codes}
    eight = [i for i, (_, line) in enumerate(keys) if line not in (3, 4)]
    alarm = [
        age + end
        for age in ("pop", "vap")
        for end in ("", "_hisp", *(f"_{race}" for race in RACES[:6]), "_two")
    ]
    long = [
        [g, n, key, own[i]]
        for i, key in enumerate(api)
        for g, n, own in zip(geoids, names, values, strict=True)
    ]
    files = {
        "data.census.gov": delimited(download),
        "API": json.dumps(
            [
                [own, *row]
                for own, row in zip(["NAME", *names], wide({"NAME": names} | by_codes, api), strict=True)
            ]
        ),
        "two ids": delimited(wide({"GEOID": [own.lstrip("0") for own in geoids], "GEO_ID": ids}, api)),
        "tidycensus": delimited([["GEOID", "NAME", "variable", "value"], *long]),
        "lost zeros": delimited(wide({"GEOID": [own.lstrip("0") for own in geoids], "NAME": names}, api)),
        "NHGIS": zipped({"nhgis0001_ds248_2020.csv": delimited(nhgis), "nhgis0001_codebook.txt": "A, b\nc"}),
        "Redistricting Data Hub": dbase(
            wide({"GEOID20": geoids, "SUMLEV": [prefix[:3]] * len(ids)}, [f"P{t:03}{n:04}" for t, n in keys])
        ),
        "ALARM": delimited(wide({"GEOID20": geoids} | by_codes, alarm, eight)),
    }
    views = {
        f"DECENNIALPL2020.P{table}-2023.csv": delimited(
            [
                ["Label (Grouping)", *names],
                *(
                    [f"\u00a0{label}", *(f"{own[start + i]:,}" for own in values)]
                    for i, label in enumerate(LABELS)
                ),
            ]
        )
        for table, start in ((2, 0), (4, 11))
    }
    return ["/".join([*parents.values(), own]) for own in codes], names, files, zipped(views)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layouts")


@pytest.mark.parametrize("kind", first_quick(KINDS))
@settings(max_examples=3)
@given(st.lists(st.lists(st.integers(1, 3000), min_size=16, max_size=16), min_size=1, max_size=3))
def test_a_table_gives_one_release_in_every_layout(folder, kind, counts):
    people = np.reshape(counts, (-1, 2, 8))
    ids, names, files, view = layouts(kind, people)
    groups = ["hispanic", *(f"nh_{race}" for race in RACES)]

    def expected(ids):
        return {(ids[i], ("under_18", "18_plus")[a], groups[g]): n for (i, a, g), n in np.ndenumerate(people)}

    for layout, content in files.items():
        release = read(folder, content, spec=BARE)
        assert (release.tree.levels[-1], counts_of(release)) == (kind, expected(ids)), layout
    release = read(folder, view, spec=BARE)
    by_name = dict(
        zip(release.geographies["name"].to_pylist(), release.tree.ids[-1].to_pylist(), strict=True)
    )
    assert (release.tree.levels[-1], counts_of(release)) == (
        kind,
        expected([by_name[name] for name in names]),
    )


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("county", "tract", "block_group")])
@pytest.mark.parametrize("strip", ["", "0"])
def test_bare_codes_of_another_geography_are_never_counties_or_tracts_without_a_word(tmp_path, kind, strip):
    _, parents, _, code, _ = KINDS[kind]
    rows = [[("".join(parents.values()) + code.format(n).replace("-", "0")).lstrip(strip), 9] for n in (1, 3)]
    try:
        found = inspect_files([saved(tmp_path, "counts", delimited([["GEOID", "P1_001N"], *rows]))])
    except InputError as refusal:
        assert "`levels`" in str(refusal)  # noqa: PT017
    else:
        assert (
            found.spec["levels"][-1] in (kind, "state")
            or "by their length" in found.spec["reading"]["guesses"][0]
        )


def test_levels_that_the_names_contradict_are_refused(tmp_path):
    with pytest.raises(
        InputError, match=r'ZIP Code Tabulation Areas, since one is named "ZCTA5 01001".*\["zcta"\]'
    ):
        read(tmp_path, "GEOID,NAME,count\n01001,ZCTA5 01001,5\n", attributes=[])


def test_a_zero_is_not_restored_where_that_gives_no_county(tmp_path):
    with pytest.raises(InputError, match="county subdivisions"):
        read(tmp_path, "GEOID,count\n4400759000,5\n", attributes=[])


@pytest.mark.parametrize(
    ("name", "header", "row", "words"),
    [
        ("a", "P2_001N,P2_002N,P2_003N", "9,5,4", "from P2 .Hispanic.*urban and rural.*`reading.product`"),
        ("a", "P3_003N,P3_004N", "9,5", "could be from"),
        ("DECENNIALDHC2020.P2-Data.csv", "P2_001N,P2_005N", "9,4", "but from"),
        ("DECENNIALPL2010.P1-Data.csv", "P1_001N", "9", "2010 census"),
        ("a", "P001001", "9", "2010 census"),
        ("DECENNIALDHCGU2020.P1-Data.csv", "P1_001N", "9", "Island Areas"),
        ("a", "PCT19_003N", "9", "PCT19 .*DHC"),
        ("a", "T01001_001N,POPGROUP", "9,1002", "Detailed DHC"),
        ("a", "S0101_C01_001E", "9", "American Community Survey"),
        ("a", "popE,popM", "9,3", "American Community Survey"),
        ("a", "variable,estimate,moe", "pop,9,3", "American Community Survey"),
        ("a", "POPESTIMATE2022", "9", "Population Estimates"),
        ("a", "POP10", "9", "2010 census"),
    ],
)
def test_another_products_table_never_gets_the_preset(tmp_path, name, header, row, words):
    with pytest.raises(InputError, match=words):
        inspect_files([saved(tmp_path, name, f"GEO_ID,{header}\n0500000US44001,{row}\n")], year=2020)


@pytest.mark.parametrize(
    ("name", "header", "row", "words"),
    [
        ("a", "P2_001N,P2_002N,P2_003N,P2_004N", "9,5,4,0", "urban and rural"),
        ("a", "P1_001N,P4_001N,P4_002N,P4_003N", "9000,9000,5000,4000", "P4 (Hispanic origin; everyone"),
        ("a", "P1_001N,P5_001N,P5_011N", "9,9,2", "Hispanic origin by race"),
        ("DECENNIALDHC2020.P3-Data.csv", "P3_001N", "9", "P3 (race; everyone"),
        ("a", "P9_001N,P9_002N", "9,4", "P9 (Hispanic origin"),
        ("a", "POP100,HU100,U7S003", "9,4,2", "P12 (sex by age"),
        ("a", "P14_003N", "9", "people under 20"),
        ("a", "H4_002N", "9", "tenure"),
        ("a", "H5_002N", "9", "vacancy"),
        ("a", "U7I001,U7I002", "9,4", "urban and rural"),
        ("a", "DP1_0001C,DP1_0001P", "9,100.0", "Demographic Profile"),
    ],
)
def test_another_products_table_is_read_under_its_own_name(tmp_path, name, header, row, words):
    found = inspect_files([saved(tmp_path, name, f"GEO_ID,{header}\n0500000US44001,{row}\n")], year=2020)
    assert words in found.layout


@pytest.mark.parametrize(
    ("second", "rows", "levels"),
    [(lambda i: 300 + i, 40, "tract"), (lambda i: 4000 * (i % 3 > 0), 6, "urban_rural")],
)
def test_counts_tell_hispanic_origin_from_urban_and_rural(tmp_path, second, rows, levels):
    lines = (f"1400000US4400103{i:02}00,4000,{second(i)},{4000 - second(i)}\n" for i in range(rows))
    text = "GEO_ID,P2_001N,P2_002N,P2_003N\n" + "".join(lines)
    assert inspect_files([saved(tmp_path, "a", text)], year=2020).spec["levels"][-1] == levels


def test_a_job_must_say_whether_the_first_lines_of_p2_are_of_origin(tmp_path):
    content = "GEO_ID,P2_001N,P2_002N,P2_003N\n0500000US44001,9,5,4\n"
    assert "urban and rural" in problems(tmp_path, content, spec=BARE)[0]
    release = read(tmp_path, content, spec=BARE, attributes=[{"name": "hispanic"}])
    assert counts_of(release) == {("44/001", "hispanic"): 5, ("44/001", "not_hispanic"): 4}


@pytest.mark.parametrize("column", ["households", "population", "pop2010", "vap"])
def test_a_column_that_is_not_the_population_gets_a_draft_without_the_preset(tmp_path, column):
    found = inspect_files([saved(tmp_path, "a", f"GEOID,{column}\n44001,9\n44003,7\n")], year=2020)
    assert "mechanism" not in found.spec


@pytest.mark.parametrize(
    ("header", "row", "counts"),
    [
        ("P2_001N,P2_002N,P2_003N", "9,5,4", {("not_hispanic",): 4, ("hispanic",): 5}),
        ("P1_001N,P1_004N", "9,2", {("black",): 2, ("remainder",): 7}),
        ("P1_001N,P2_005N", "9,2", {("nh_white",): 2, ("remainder",): 7}),
        ("POP100,P3_001N,P3_004N", "12,9,2", {("18_plus", "black"): 2, ("18_plus", "remainder"): 7}),
        ("P1_003N,P1_004N", "9,2", {("white",): 9, ("black",): 2}),
        ("P2_002N,P2_005N", "9,2", {("hispanic",): 9, ("nh_white",): 2}),
        (
            "P4_001N,P4_002N,P4_006N",
            "9,2,3",
            {("18_plus", "hispanic"): 2, ("18_plus", "nh_black"): 3, ("18_plus", "remainder"): 4},
        ),
        (
            "T_20_CENS_Total,T_20_CENS_White,T_20_CENS_Hispanic,T_20_CENS_Black,T_20_CENS_ADJ_Total,T_10_CENS_Total",
            "9,4,2,5,8,7",
            {("hispanic",): 2, ("nh_white",): 4, ("remainder",): 3},
        ),
    ],
)
def test_a_few_chosen_lines_are_read_with_the_rest_as_one_category(tmp_path, header, row, counts):
    release = read(tmp_path, f"GEO_ID,{header}\n0500000US44001,{row}\n", spec=BARE, reading={"product": "pl"})
    assert counts_of(release) == {("44/001", *labels): count for labels, count in counts.items()}
    assert warned(release, "does not count everyone") == (not header.startswith(("P1_001", "P2_001", "T_")))


def test_two_ids_must_agree(tmp_path):
    with pytest.raises(InputError, match='row 2, column "GEOID": "GEO_ID" has 0500000US08001'):
        read(tmp_path, "GEO_ID,P1_001N,GEOID\n0500000US08001,5,8003\n", spec=BARE)


def estimates(counts, query, **files):
    job = {"release": BARE, "queries": [{"name": "q", **query}], "replicates": 2, "seed": 1}
    return [
        (row["geography"], row["geography_name"], row["value"])
        for row in dpvar.estimate(job, counts, **files).rows()
    ]


def test_every_level_has_its_names(tmp_path):
    content = 'GEO_ID,NAME,P1_001N\n1400000US44001030100,"Census Tract 301; Alder County; Rhode Island",5\n'
    path = saved(tmp_path, "counts", content).path
    assert estimates(path, {"level": "county"}) == [("44/001", "Alder County, Rhode Island", 5)]
    assert estimates(path, {"level": "state"}) == [("44", "Rhode Island", 5)]


def test_the_headers_areas_come_with_their_names(tmp_path):
    rows = [
        ["SUMLEV", "GEOCODE", "PLACE", "VTD", "NAME", "POP100"],
        ["160", "4400100", "00100", "", "Alder city", 7],
        ["750", "440010001001000", "00100", "000001", "Block 1000", 3],
        ["750", "440030001001000", "00100", "000001", "Block 1000", 4],
        ["750", "440030001001001", "99999", "000001", "Block 1001", 5],
    ]
    path = saved(tmp_path, "counts", delimited(rows)).path
    assert estimates(path, {"areas_from": "place"}) == [("4400100", "Alder city", 7)]
    assert estimates(path, {"areas_from": "voting_district"}) == [
        ("44001000001", None, 3),
        ("44003000001", None, 9),
    ]
    assert counts_of(read(tmp_path, path, spec=BARE, levels=["state", "place"])) == {("44/00100",): 7}


def test_the_legacy_header_gives_every_kind_of_district(tmp_path):
    block = read(tmp_path, legacy(), spec=BARE).geographies.slice(0, 1).to_pylist()[0]
    districts = {
        "voting_district": "44007442834",
        "unified_school_district": "4400900",
        "congressional_district": "4401",
    }
    assert (
        block.items()
        >= (districts | {"state_senate_district": "44028", "state_house_district": "44012"}).items()
    )
    assert block["county_name"] == "Providence County"


def test_a_list_of_blocks_may_use_the_bureaus_names(tmp_path):
    blocks = "GEOID20,HOUSING20,COUSUB,AIANHH\n440010001001000,3,10000,9999\n"
    levels = ["state", "county", "tract", "block_group", "block"]
    [row] = read(
        tmp_path, "GEOID,count\n440010001001000,5\n", blocks, levels=levels, attributes=[]
    ).geographies.to_pylist()
    assert (row["housing_units"], row["county_subdivision"], row["aian_area"]) == ("3", "4400110000", "")
