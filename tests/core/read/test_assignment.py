import pytest

from checks.jobs import CLAMPED, run, tracts
from checks.releases import make_release
from dpvar.census.vocabulary import LEVELS
from dpvar.errors import InputError
from dpvar.read.assignment import read_assignment
from dpvar.read.formats.source import Source
from dpvar.spec.kept import AssignmentSpec
from tests.core.read import files


@pytest.fixture
def read(tmp_path):
    def read(text, **spec):
        (tmp_path / "plan").write_text(text)
        return read_assignment(
            Source("plan.csv", tmp_path / "plan"), tracts(CLAMPED)[0], AssignmentSpec(**spec)
        )

    return read


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("GEOID20,District\n", "{geoid},{district}"),
        ("BLOCKID|DISTRICT\n", "{geoid}|{district}"),
        ("", "{geoid},{district}"),
        ("", '"{geoid}", "{district}"'),
        ("CD118,GEOID\n", "{district},1400000US{geoid}"),
        ("state,county,tract,plan b\n", "{codes},{district}"),
    ],
)
def test_the_forms_that_redistricting_tools_write_give_the_same_districts(read, header, row):
    release, counts = tracts(CLAMPED)
    lines = [
        row.format(geoid=leaf.replace("/", ""), codes=leaf.replace("/", ","), district=f"0{i % 2 + 1}")
        for i, leaf in enumerate(release.tree.ids[-1].to_pylist())
    ]
    reply = read(header + "\n".join(lines) + "\n")
    rows = run(release, {"areas": reply.model_dump()["areas"]})
    assert [(row["geography"], row["value"]) for row in rows] == [
        ("01", counts[::2].sum()),
        ("02", counts[1::2].sum()),
    ]
    assert reply.warnings == []


def test_weights_split_a_geography_and_what_is_left_out_is_reported(read):
    reply = read("geoid,district,weight,note\n01,A,1,\n02001,A,0.25,\n02001,B,0.75,x\n02003,,,\n")
    assert reply.model_dump()["areas"] == [
        {"name": "A", "members": ["01", {"geography": "02001", "weight": 0.25}]},
        {"name": "B", "members": [{"geography": "02001", "weight": 0.75}]},
    ]
    unused, blank, uncovered = reply.warnings
    assert '"note"' in unused
    assert blank.startswith("plan.csv, row 5")
    assert uncovered.startswith('3 of 12 geographies, such as "02/003/000100"')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("geoid,district\n01,A\n03,A\n", 'row 3: "03" is not a geography'),
        ("geoid,district\n01,A\n01,A\n", 'row 3: "01" is in this area already'),
        ("geoid,district\n01,A\n01,B\n", 'row 3: "01" is assigned 2 times over'),
        ("geoid,district\n01,A\n01003,B\n", 'row 3: "01/003" is assigned 2 times over'),
        ("geoid,district,weight\n01,A,50\n", "a weight is from 0 to 1, but got 50"),
        ("geoid,district\n01,1\n02,1.0\n", 'row 3: "1.0" looks like another way to write "1"'),
        ("geoid,district\n01,North\n02,NORTH.\n", 'row 3: "NORTH." looks like another way'),
        ("geoid,house,senate\n01,A,B\n", "unclear which column holds the area"),
    ],
)
def test_a_faulty_plan_is_refused_by_row(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_name_that_is_not_a_number_among_numbers_is_reported(read):
    [warning] = read("geoid,district\n01001,1\n01003,2\n02,Lake\n").warnings
    assert 'row 4: "Lake" is taken as an area of its own' in warning


def test_a_column_can_be_named(read):
    assert [area.name for area in read("geoid,House,Senate\n01,A,B\n", area="Senate").areas] == ["B"]


@pytest.mark.parametrize("above", ["", "town,district\n", "Plan B\n\n"])
def test_a_first_row_that_names_a_geography_in_words_is_no_header(tmp_path, above):
    release = make_release(CLAMPED, [[5]] * 3, ["alder", "birch", "fen"], levels=["town"])
    (tmp_path / "plan").write_text(f"{above}alder,1\nbirch,1\nfen,2\n")
    reply = read_assignment(Source("plan.csv", tmp_path / "plan"), release, AssignmentSpec())
    assert [(area.name, area.members) for area in reply.areas] == [("1", ["alder", "birch"]), ("2", ["fen"])]
    assert reply.warnings == []


BLOCKS = ["440010001001000", "440010001001001", "440030002001000", "250010003001000"]


def plan_areas(folder, header, codes, separator="|", blocks=BLOCKS):
    """The areas of a plan for `BLOCKS`, as the numbers of their blocks, in a release of `blocks`."""
    counts = "GEOID,count\n" + "".join(f"{block},5\n" for block in blocks)
    release = files.read(folder, counts, levels=list(LEVELS), attributes=[])
    rows = [
        f"{block}|{code}".replace("{county}", block[2:5]) for block, code in zip(BLOCKS, codes, strict=True)
    ]
    text = "\n".join([header, *rows, ""]).lstrip().replace("|", separator)
    reply = read_assignment(files.saved(folder, "plan", text), release, AssignmentSpec())
    return {
        area.name: [BLOCKS.index(block) for block in area.members] for area in reply.areas
    }, reply.warnings


@pytest.mark.parametrize(
    ("header", "codes", "areas"),
    [
        (
            "BLOCKID|COUNTYFP|DISTRICT",
            ["{county}|000001"] * 4,
            {"44001000001": [0, 1], "44003000001": [2], "25001000001": [3]},
        ),
        (
            "BLOCKID|COUNTYFP|COUSUBFP",
            ["{county}|10000"] * 4,
            {"4400110000": [0, 1], "4400310000": [2], "2500110000": [3]},
        ),
        ("BLOCKID|DISTRICT", ["001", "ZZZ", "001", "001"], {"44001": [0, 2], "25001": [3]}),
        ("BLOCKID|PLACEFP", ["00100", "", "00100", "00100"], {"4400100": [0, 2], "2500100": [3]}),
        ("BLOCKID|AIANNHCE|COMPTYP", ["1530|R", "|", "9999|", "1530|T"], {"1530": [0, 3]}),
        ("GEOID|COUNTYFP|CDFP", ["{county}|01"] * 4, {"4401": [0, 1, 2], "2501": [3]}),
        ("GEOID_TABBLOCK_20|AREALAND_PART|GEOID_ZCTA5_20", ["7|02804"] * 4, {"02804": [0, 1, 2, 3]}),
        ("GEOID20|Precinct", ["7", "8", "9", "10"], {"7": [0], "8": [1], "9": [2], "10": [3]}),
        (
            "BLOCKID|COUNTYFP|DISTRICT",
            ["{county}|A{county}"] * 2 + ["{county}|B", "{county}|C"],
            {"A001": [0, 1], "B": [2], "C": [3]},
        ),
        ("GEOID20|District", ["1"] * 4, {"1": [0, 1, 2, 3]}),
    ],
)
def test_codes_are_qualified_by_the_county_or_state_in_which_they_restart(tmp_path, header, codes, areas):
    assert plan_areas(tmp_path, header, codes)[0] == areas


@pytest.mark.parametrize("header", ["", "GEOID|District"])
@pytest.mark.parametrize("separator", [" ", "      "])
def test_spaces_may_part_the_fields(tmp_path, header, separator):
    assert plan_areas(tmp_path, header, "1122", separator) == ({"1": [0, 1], "2": [2, 3]}, [])


def test_precincts_are_told_apart_whatever_the_columns_order_and_company(tmp_path):
    areas, warnings = plan_areas(tmp_path, "BLOCKID|DISTRICT|Note|COUNTYFP", ["1|x|{county}"] * 4, ",")
    assert sorted(areas.values()) == [[0, 1], [2], [3]]
    assert any("restart in each county" in warning for warning in warnings)


@pytest.mark.parametrize("missing", ["#N/A", "#REF!", "NA", "nan"])
def test_a_missing_value_is_no_district(tmp_path, missing):
    areas, warnings = plan_areas(tmp_path, "GEOID|District", ["1", missing, missing, "2"], ",")
    assert areas == {"1": [0], "2": [3]}
    assert "row 3: 2 rows like this one are in no area" in warnings[0]


def test_a_plan_larger_than_the_release_gives_the_districts_that_are_whole(tmp_path):
    areas, [warning] = plan_areas(tmp_path, "GEOID|District", "1223", ",", BLOCKS[:2])
    assert areas == {"1": [0]}
    assert "row 4: 2 rows like this one are outside the release, so 2 of the 3 areas" in warning
    assert 'holds part of "2".' in warning
    with pytest.raises(InputError, match="row 4"):
        plan_areas(tmp_path, "GEOID|District", "1111", ",", BLOCKS[:2])
