import pytest

from dpvar.errors import InputError
from dpvar.reading.assignment import read_assignment
from dpvar.spec.kept import AssignmentSpec
from dpvar.tables import Source
from tests.jobs import CLAMPED, run, tracts
from tests.releases import make_release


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
    [warning] = read("geoid,district\n01001,1\n01003,2\n02,#N/A\n").warnings
    assert 'row 4: "#N/A" is taken as an area of its own' in warning


def test_a_column_can_be_named(read):
    assert [area.name for area in read("geoid,House,Senate\n01,A,B\n", area="Senate").areas] == ["B"]


@pytest.mark.parametrize("above", ["", "town,district\n", "Plan B\n\n"])
def test_a_first_row_that_names_a_geography_in_words_is_no_header(tmp_path, above):
    release = make_release(CLAMPED, [[5]] * 3, ["alder", "birch", "fen"], levels=["town"])
    (tmp_path / "plan").write_text(f"{above}alder,1\nbirch,1\nfen,2\n")
    reply = read_assignment(Source("plan.csv", tmp_path / "plan"), release, AssignmentSpec())
    assert [(area.name, area.members) for area in reply.areas] == [("1", ["alder", "birch"]), ("2", ["fen"])]
    assert reply.warnings == []
