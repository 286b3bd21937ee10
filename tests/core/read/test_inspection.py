"""A draft spec reads the file that it was drafted from."""

import pytest

from dpvar.errors import InputError
from dpvar.read import inspect_files
from dpvar.read.formats.source import Source
from tests.core.read.files import CLEAN, COUNTS, PRESET, WHOLE, counts_of, read, saved

TWO = {("01/001", "a"): 2, ("01/001", "b"): 1, ("01/003", "a"): 1}


def inspected(folder, content, **options):
    return inspect_files([saved(folder, "counts", content)], **options)


@pytest.mark.parametrize(
    ("content", "layout", "counts"),
    [
        ("My table\n\n" + CLEAN, "each cell", COUNTS),
        ("County;State;Label;Sex;Population\n001;01;X;a;2\n001;01;X;b;1\n003;01;Y;a;1\n", "each cell", TWO),
        ("GEOID,level,n\n01001,a,2\n01001,b,1\n01003,a,1\n", "each cell", TWO),
        ("state,county,name,a,b,total\n01,001,X,2,1,3\n01,003,Y,1,0,1\n", "each category", TWO),
        ("fips,a,b\n1001,2,1\n1003,1,0\n", "each category", TWO),
    ],
)
def test_the_draft_reads_the_file(tmp_path, content, layout, counts):
    found = inspected(tmp_path, content)
    assert layout in found.layout
    assert found.total == sum(counts.values())
    assert "mechanism" not in found.spec
    assert counts_of(read(tmp_path, content, spec=found.spec, mechanism=WHOLE)) == counts


def test_a_row_is_a_person_only_if_the_user_says_so(tmp_path):
    content = "state,county,sex\n01,001,a\n01,001,a\n01,001,b\n01,003,a\n"
    with pytest.raises(InputError, match=r'"sex" looks like counts.*`reading.layout` to "persons"'):
        inspected(tmp_path, content)
    found = inspected(tmp_path, content, spec={"reading": {"layout": "persons"}})
    assert counts_of(read(tmp_path, content, spec=found.spec, mechanism=WHOLE)) == TWO


def test_the_totals_are_given_by_level_and_category(tmp_path):
    found = inspected(tmp_path, CLEAN)
    assert [(level.name, level.nodes) for level in found.levels] == [("state", 2), ("county", 3)]
    assert found.attributes[0].totals == {"NA": 12, "None": 7, "aîné": 1234 + 1234567}
    assert [(file.format, file.rows) for file in found.files] == [("text with commas", 4)]


@pytest.mark.parametrize(("year", "mechanism"), [(None, None), (2010, None), (2020, PRESET)])
def test_the_preset_is_proposed_only_for_a_confirmed_2020(tmp_path, year, mechanism):
    found = inspected(tmp_path, "GEO_ID,P1_001N\n0500000US01001,5\n", year=year)
    assert found.spec.get("mechanism") == mechanism
    assert any("no such noise" in warning for warning in found.warnings) == (year != 2020)


@pytest.mark.parametrize(
    ("more", "county"), [("", None), ("0500000US01001,12\n", True), ("0500000US01001,90\n", False)]
)
def test_it_says_which_levels_a_census_file_holds_whole(tmp_path, more, county):
    content = "GEO_ID,P1_001N\n1400000US01001020100,5\n1400000US01001020200,7\n" + more
    found = inspected(tmp_path, content, year=2020)
    assert found.census
    assert [level.whole for level in found.levels] == [False, county, True]
    assert not inspected(tmp_path, CLEAN).census


def test_a_whole_spec_is_checked_as_an_upload_would_be(tmp_path):
    spec = {"levels": ["state", "county"], "attributes": [{"name": "age_group"}], "mechanism": WHOLE}
    with pytest.raises(InputError, match=r"row 2.*negative"):
        inspected(tmp_path, CLEAN.replace(",12\n", ",-12\n"), spec=spec)
    with pytest.raises(InputError, match='no column "count"'):
        inspected(tmp_path, CLEAN.replace("count\n", "n\n"), spec=spec)


def test_commas_in_numbers_do_not_split_a_file_of_tabs_that_has_no_header(tmp_path):
    (path := tmp_path / "views.tsv").write_text("France\tfr\t1,001\nFrance\ten\t2,002\nPoland\tpl\t3,003\n")
    spec = {"attributes": [{"name": "country"}, {"name": "wiki"}], "levels": []}
    reading = {"header": ["country", "wiki", "count"], "decimal": "."}
    assert inspect_files([Source("views", path)], spec=spec | {"reading": reading}).total == 6006


TRACTS = "GEO_ID,P1_001N\n1400000US01001020100,5\n1400000US01001020200,7\n"


def test_top_level_may_name_a_level_that_comes_from_the_file(tmp_path):
    found = inspected(tmp_path, TRACTS, spec={"top_level": "county"}, year=2020)
    assert [level.whole for level in found.levels] == [False, True, True]
    release = read(tmp_path, TRACTS, spec={"mechanism": PRESET, "top_level": "county"})
    assert release.tree.levels[release.top_depth] == "county"
    assert inspected(tmp_path, CLEAN, spec={"top_level": "county"}).spec["top_level"] == "county"


@pytest.mark.parametrize("more", [{}, {"mechanism": PRESET}])
def test_a_wrong_top_level_is_answered_with_the_levels_of_the_file(tmp_path, more):
    with pytest.raises(InputError, match=r'top_level.*"root", "state", "county", "tract"'):
        inspected(tmp_path, TRACTS, spec={"top_level": "parish"} | more)
