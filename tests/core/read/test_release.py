"""From a spec and its rows to a release."""

import json

import pytest

from checks.shared import shared
from dpvar.errors import InputError
from tests.core.read.files import (
    CLEAN,
    COUNTS,
    FREE,
    HEADER,
    ROWS,
    SPEC,
    WHOLE,
    counts_of,
    delimited,
    parquet,
    problems,
    read,
    records,
    warned,
)

AGES = [{"name": "age_group", "categories": ["young", "old"]}]


def inline(*rows, **fields):
    return {**SPEC, "attributes": AGES, "counts": records([HEADER, *rows]), **fields}


def test_inline_rows_and_a_file_give_one_release_in_any_order(tmp_path):
    from_rows = read(tmp_path, None, spec={**SPEC, "counts": records([HEADER, *ROWS[::-1]])})
    assert counts_of(from_rows) == COUNTS
    assert from_rows.content_hash == read(tmp_path, CLEAN).content_hash


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (["01", "001", "old", -1], 'column "count": the count -1 is negative'),
        (["01", "001", "old", 2.125], 'column "count": the count 2.125 is not a whole number'),
        (["01", "001", "old", float("nan")], 'column "count": "nan" is not a finite number'),
        (["01", "001", "old", True], 'column "count": "true" is not a number'),
        (["01", "001", "old", None], 'column "count": the number is empty'),
        (["01", "001", "olld", 1], '"olld" is not a category of age_group. Did you mean "old"?'),
        (["01", "001", "young", 1], "duplicate of row 1: both are for the cell (01/001, young)"),
    ],
)
def test_a_bad_inline_row_is_named_with_its_remedy(tmp_path, row, expected):
    [problem] = problems(tmp_path, None, spec=inline(["01", "001", "young", 3], row))
    assert problem.startswith("counts, row 2")
    assert expected in problem


def test_duplicates_add_up_on_request_to_the_same_bits_in_any_order(tmp_path):
    rows = [["01", "001", "old", count] for count in (0.1, 0.2, 0.3, -1e-9)]
    [one], [other] = (
        read(tmp_path, None, spec=inline(*order, duplicates="add", mechanism=FREE)).counts[0].values
        for order in (rows, rows[::-1])
    )
    assert one == other == pytest.approx(0.6 - 1e-9, abs=1e-15)


def test_what_is_inferred_is_in_natural_order_and_earns_a_warning(tmp_path):
    release = read(tmp_path, delimited([HEADER, *(["1", "1", age, 1] for age in ("10-14", "100+", "5-9"))]))
    assert release.schema.attributes[0].categories == ("5-9", "10-14", "100+")
    assert warned(release, "categories of age_group were inferred")
    assert warned(release, "level county were inferred")


def test_the_list_gives_empty_leaves_and_other_columns_in_the_trees_order(tmp_path):
    listed = 'County,State,Name,Housing Units,GEOID\n003,01,B,"1,200",1003\n001,01,A,5,1001\n'
    release = read(tmp_path, delimited([HEADER, ["01", "003", "old", 4]]), listed, attributes=AGES)
    assert release.counts[-1].lengths.tolist() == [0, 1]
    expected = {"name": ["A", "B"], "housing_units": ["5", "1200"], "geoid": ["01001", "01003"]}
    assert release.geographies.to_pydict() == expected
    assert not warned(release, "inferred")


def test_a_count_outside_the_list_is_refused_at_the_first_level_that_differs(tmp_path):
    found = problems(tmp_path, CLEAN, "state,county\n01,001\n")
    assert found[0].startswith('counts, row 4, column "county": county "003" is not in the geography list')
    assert found[1].startswith('counts, row 5, column "state": state "12" is not in the geography list')


@pytest.mark.parametrize(
    ("extra", "kept"), [({}, [5]), ({"domain": "listed"}, [0, 5]), ({"threshold": 0}, [0, 5])]
)
def test_zeros_are_kept_only_where_presence_matters(tmp_path, extra, kept):
    spec = inline(["1", "1", "young", 0], ["1", "1", "old", 5], mechanism=FREE | extra)
    assert read(tmp_path, None, spec=spec).counts[-1].values.tolist() == kept


def test_a_count_under_the_threshold_is_refused_unless_it_is_the_truth(tmp_path):
    spec = inline(["1", "1", "young", 90], ["1", "1", "old", 89], mechanism={**FREE, "threshold": 90})
    assert (
        'row 2, column "count": the count 89 is below the threshold' in problems(tmp_path, None, spec=spec)[0]
    )
    assert read(tmp_path, None, spec=spec, options={"truth": True}).counts[0].values.tolist() == [90, 89]


def test_no_counts_is_a_preview_and_no_rows_is_a_table_of_zeros(tmp_path):
    spec = {**SPEC, "attributes": AGES, "geographies": [{"state": "01", "county": "001"}]}
    assert not read(tmp_path, None, spec=spec).has_counts
    zeros = read(tmp_path, None, spec={**spec, "counts": []})
    assert (zeros.has_counts, counts_of(zeros)) == (True, {})
    assert "List every leaf" in problems(tmp_path, None, attributes=AGES)[0]


def test_rows_in_the_spec_and_a_file_are_not_both_taken(tmp_path):
    assert "both in the spec and as a file" in problems(tmp_path, CLEAN, spec=inline(ROWS[0]))[0]


def test_a_single_number_is_a_release(tmp_path):
    assert counts_of(read(tmp_path, "count\n42\n", spec={"mechanism": WHOLE})) == {("root",): 42}


def test_a_million_cells_in_thousands_of_leaves_keep_their_places(tmp_path):
    axes = [{"name": name, "categories": [f"c{i}" for i in range(100)]} for name in "abc"]
    rows = [[f"p{i:04}", "c99", f"c{i % 100}", "c99", i + 1] for i in range(3000)]
    content = delimited([["place", "a", "b", "c", "count"], *rows])
    release = read(tmp_path, content, levels=["place"], attributes=axes)
    assert counts_of(release) == {tuple(row[:4]): row[4] for row in rows}


def test_columns_may_have_other_names(tmp_path):
    content = CLEAN.replace("state,county,age_group,count", "ST,county,Âge,Persons")
    reading = {"columns": {"state": "st", "age_group": "Âge", "count": "persons"}}
    assert counts_of(read(tmp_path, content, reading=reading)) == COUNTS


WIDE = "state,county,Name,Old,Young,Total\n01,001,A,1,2,3\n01,003,B,0,4,4\n"
WIDE_COUNTS = {("01/001", "old"): 1, ("01/001", "young"): 2, ("01/003", "young"): 4}


def test_a_wide_table_is_known_by_its_declared_categories(tmp_path):
    release = read(tmp_path, WIDE, attributes=AGES)
    assert counts_of(release) == WIDE_COUNTS
    assert release.geographies["name"].to_pylist() == ["A", "B"]
    assert (
        'row 3, column "Old": the number is empty'
        in problems(tmp_path, WIDE.replace(",0,", ",,"), attributes=AGES)[0]
    )
    assert 'no column "young"' in problems(tmp_path, WIDE.replace("Young", "Yuong"), attributes=AGES)[0]


def test_a_wide_table_on_request_takes_its_categories_from_the_columns(tmp_path):
    assert counts_of(read(tmp_path, WIDE.lower(), reading={"layout": "wide"})) == WIDE_COUNTS


def test_a_subtotal_column_is_not_taken_for_a_category(tmp_path):
    content = "state,county,minors,a,b,c\n1,1,3,1,2,9\n1,2,7,3,4,9\n1,3,11,5,6,9\n"
    assert '"minors" is the sum of "a", "b"' in problems(tmp_path, content, reading={"layout": "wide"})[0]


def test_two_attributes_can_run_across_the_columns_beside_a_third(tmp_path):
    axes = [{"name": "sex", "categories": ["f", "m"]}, {"name": "year"}, *AGES]
    content = "year,F young,F old,M young,M old\n2020,1,2,3,4\n"
    found = counts_of(read(tmp_path, content, levels=[], attributes=axes), ["sex", "age_group"])
    assert found == {
        ("root", "f", "young"): 1,
        ("root", "f", "old"): 2,
        ("root", "m", "young"): 3,
        ("root", "m", "old"): 4,
    }


def test_a_blank_in_a_wide_table_is_withheld_under_a_threshold(tmp_path):
    release = read(tmp_path, WIDE.replace(",0,", ",,"), attributes=AGES, mechanism={**FREE, "threshold": 1})
    assert counts_of(release) == WIDE_COUNTS


def test_rows_are_persons_only_on_request(tmp_path):
    content = "id,state,county,age_group\n1,01,001,young\n2,01,001,old\n3,01,001,young\n"
    assert "`reading.layout`" in problems(tmp_path, content)[0]
    found = counts_of(read(tmp_path, content, reading={"layout": "persons"}))
    assert found == {("01/001", "young"): 2, ("01/001", "old"): 1}


BLOCKS = ["state", "county", "tract", "block_group", "block"]


@pytest.mark.parametrize(
    ("geoid", "levels", "leaf"),
    [
        ("010010201001000", BLOCKS, "01/001/020100/1/1000"),
        ("1000000US010010201001000", BLOCKS, "01/001/020100/1/1000"),
        ("10010201001000", BLOCKS, "01/001/020100/1/1000"),
        ("10010201001000.0", ["state", "county", "tract", "block"], "01/001/020100/1000"),
        ("1500000US420010301011", BLOCKS[:4], "42/001/030101/1"),
        ("10010201001", BLOCKS[:4], "01/001/020100/1"),
        ("10001040100", BLOCKS[:3], "10/001/040100"),
        ("05000US06037", ["county"], "06037"),
    ],
)
def test_a_geoid_is_split_into_levels(tmp_path, geoid, levels, leaf):
    release = read(tmp_path, f"GEO_ID,count\n{geoid},5\n", levels=levels, attributes=[])
    assert counts_of(release) == {(leaf,): 5}
    [whole] = release.geographies["geoid"].to_pylist()
    assert int(whole) == int(float(geoid.split("US")[-1]))
    assert len(whole) in (5, 11, 12, 15)


def test_a_geoid_stored_as_a_float_keeps_every_digit(tmp_path):
    content = parquet([["geoid", "count"], [440070001011018.0, 5.0]])
    assert counts_of(read(tmp_path, content, levels=BLOCKS, attributes=[])) == {("44/007/000101/1/1018",): 5}


@pytest.mark.parametrize(
    ("geoid", "words"),
    [("1.001E+14", "spreadsheet turned into a number"), ("17031", "not a tract"), ("170310", "not a GEOID")],
)
def test_a_bad_geoid_is_named(tmp_path, geoid, words):
    content = f"geoid,count\n17031010100,5\n{geoid},5\n"
    [problem] = problems(tmp_path, content, levels=BLOCKS[:3], attributes=[])
    assert problem.startswith('counts, row 3, column "geoid"')
    assert words in problem


def test_tracts_are_not_taken_for_block_groups_that_lost_a_zero(tmp_path):
    with pytest.raises(InputError, match="go down to the level tract"):
        read(tmp_path, "geoid,count\n17031010100,5\n", levels=BLOCKS[:4], attributes=[])


def test_the_real_counties_add_up_to_the_nation(tmp_path):
    spec = json.loads(shared("examples/us_counties.json").read_text())["release"]
    files = [shared(f"data/us_county_2010{part}.csv.gz") for part in ("", ".geo")]
    release = read(tmp_path, *files, spec=spec)
    assert [release.tree.size(depth) for depth in range(3)] == [1, 51, 3143]
    assert release.counts[0].values.sum() == 308_745_538
    totals = release.counts[-1].matrix(28).sum(axis=1)
    assert totals.tolist() == [int(text) for text in release.geographies["population"].to_pylist()]
