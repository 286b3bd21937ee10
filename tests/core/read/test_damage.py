"""Damage is refused, with its row and column."""

import gzip

import pytest

from tests.core.read.files import (
    CLEAN,
    COUNTS,
    HEADER,
    PRESET,
    ROWS,
    counts_of,
    delimited,
    parquet,
    problems,
    read,
    warned,
    workbook,
    zipped,
)

GEOGRAPHIES = "state,county,name\n01,001,A\n01,003,B\n01,005,C\n12,011,D\n"


@pytest.mark.parametrize(
    ("count", "words"),
    [
        ("-666666666", "code for a missing value"),
        ("(X)", "missing or withheld"),
        ("*****", "missing or withheld"),
        ("", "the number is empty"),
        ("NaN", "not a finite number"),
        ("1e999", "too large"),
        ("9007199254740993", "too large"),
        ("#DIV/0!", "spreadsheet's error"),
        ("about 7", "not a number"),
        ("7\u00b2", "not a number"),
        ("1 2", "not a number"),
        ("(7)", "negative number or a footnote"),
        ("-7", "`nonnegative`"),
        ("7.5", "`integer`"),
    ],
)
@pytest.mark.parametrize("write", [delimited, workbook])
def test_a_bad_count_is_named_by_the_row_that_the_user_sees(tmp_path, write, count, words):
    [problem] = problems(tmp_path, write([["A title"], HEADER, ROWS[0], [], [*ROWS[2][:3], count]]))
    assert problem.startswith('counts, row 5, column "count": ')
    assert words in problem


@pytest.mark.parametrize(
    ("row", "column", "words"),
    [
        ("Total,,,1235820", "state", "totals row"),
        ("01,Total,NA,12", "county", "totals row"),
        ("01,All,NA,12", "county", "totals row"),
        ("01,001,Total,1246", "age_group", "totals row"),
        ("01,,NA,12", "county", "is blank, though its state has other rows"),
        (",001,NA,12", "state", "is blank"),
        ("01,001,P1_001N,1246", "age_group", "a Census total"),
        ("01,001,,12", "age_group", "is blank"),
        ("01,1.001E+14,NA,12", "county", "spreadsheet turned into a number"),
        ("01,#N/A,NA,12", "county", "spreadsheet's error"),
        ("01,0/5,NA,12", "county", "slash"),
        ("root,001,NA,12", "state", "id of the whole release"),
        ("01,003,AÎNÉ,12", "age_group", 'differs from "aîné"'),
        ("01,003,<b>aîné</b>,12", "age_group", 'differs from "aîné"'),
    ],
)
def test_a_bad_row_is_named_once(tmp_path, row, column, words):
    [problem] = problems(tmp_path, f"{CLEAN}{row}\n")
    assert problem.startswith(f'counts, row 6, column "{column}": ')
    assert words in problem


def test_a_total_under_a_code_of_zeros_is_found_by_its_size(tmp_path):
    table = "state,county,age_group,count\n01,000,a,3001\n01,001,a,1000\n01,003,a,2000\n"
    assert problems(tmp_path, table)[0].startswith('counts, row 2, column "county": "000" is as large as')
    assert warned(read(tmp_path, table.replace(",000,", ",Alabama,")), "row 2: this county is as large")
    assert not warned(read(tmp_path, table.replace("3001", "2500")), "as large")


def test_a_range_that_became_a_date_is_named(tmp_path):
    [problem] = problems(tmp_path, "state,county,age_group,count\n01,001,0-4,1\n01,001,9-May,1\n")
    assert 'row 3, column "age_group": "9-May" looks like a range' in problem


def test_a_declared_category_may_look_like_damage(tmp_path):
    attributes = [{"name": "age_group", "categories": ["Total", "total", ""]}]
    release = read(
        tmp_path,
        delimited([HEADER, *(["1", "1", c, 2] for c in ("Total", "total", ""))]),
        attributes=attributes,
    )
    assert release.counts[0].values.tolist() == [2, 2, 2]


def test_the_first_twenty_problems_of_every_kind_come_together_in_order(tmp_path):
    rows = [["01", f"{i:03}", "b" if i % 2 else "a", 1 if i % 2 else "?"] for i in range(60)]
    found = problems(
        tmp_path, delimited([HEADER, *rows]), attributes=[{"name": "age_group", "categories": ["a"]}]
    )
    expected = [f'counts, row {i + 2}, column "{"age_group" if i % 2 else "count"}"' for i in range(20)]
    assert [problem.split(":")[0] for problem in found] == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN[:-12], 'row 5: the row "12,011,a" ends before column "count". If the file is truncated'),
        (CLEAN + '12,011,NA,"12', "row 6: the file is truncated"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip file is truncated"),
        (zipped({"t.csv": CLEAN})[:-30], "truncated"),
        (parquet([HEADER, *ROWS])[:-30], "Parquet file is truncated"),
        (workbook([HEADER, *ROWS])[:-30], "truncated"),
        (CLEAN.encode("utf-16")[:-1], "truncated"),
        ('[{"state": "01", "cou', "truncated"),
        (CLEAN.replace("1234\n", "1,234\n"), "row 3: the row has more fields than the header's 4"),
        (delimited([HEADER]) + "01,001,a,1,234\n01,001,b,2,345\n", "row 2: the row has more fields"),
        (CLEAN.replace("None", '"None'), "row 4: a quotation mark is never closed"),
        ('state,county,age_group,count,note\n01,001,a,1,"x\n01,001,b,2,y\n', "never closed"),
        ("", "the file is empty"),
        (delimited([HEADER]), "a header but no rows"),
        ("<!DOCTYPE html><title>Not found</title>", "web page"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "old .xls workbook"),
        (CLEAN.replace("count\n", "cuont\n"), 'there is no column "count"'),
        ("state,county,age_group,Count,COUNT\n01,001,a,1,2\n", 'could each be "count"'),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, words):
    assert words in problems(tmp_path, content)[0]


def test_a_large_file_that_stops_within_a_line_earns_a_warning(tmp_path):
    content = delimited([HEADER, *(["01", f"{i:05}", "a", 1234] for i in range(6000))])
    assert warned(read(tmp_path, content[:-3]), "row 6001: the file ends without a line break")
    assert not warned(read(tmp_path, content), "line break")


def test_a_blank_code_is_its_parents_only_child(tmp_path):
    content = CLEAN.replace("12,011", "12,")
    assert read(tmp_path, content).tree.ids[-1].to_pylist() == ["01/001", "01/003", "12/"]
    assert counts_of(read(tmp_path, content, GEOGRAPHIES)) == COUNTS
    assert "is blank, though 12 has others" in problems(tmp_path, content, GEOGRAPHIES + "12,013,E\n")[0]
    assert "row 6" in problems(tmp_path, CLEAN + "12,,NA,1\n", GEOGRAPHIES)[0]


def stripped(content):
    return content.replace("\n0", "\n").replace(",00", ",").replace(",0", ",")


@pytest.mark.parametrize(
    ("counts", "geographies"),
    [
        (stripped(CLEAN), GEOGRAPHIES),
        (CLEAN, stripped(GEOGRAPHIES)),
        (delimited([HEADER, *([float(s), float(c), *rest] for s, c, *rest in ROWS)]), GEOGRAPHIES),
        (CLEAN.replace("01,003", "1,3"), None),
    ],
)
def test_lost_zeros_are_restored_from_the_codes_that_kept_them(tmp_path, counts, geographies):
    release = read(tmp_path, counts, geographies)
    assert counts_of(release) == COUNTS
    assert warned(release, 'leading zeros were restored, as in "01" for "1"')


def test_lost_zeros_are_restored_under_the_census_preset(tmp_path):
    release = read(tmp_path, "state,county,count\n1,5,10\n", attributes=[], mechanism=PRESET)
    assert release.tree.ids[-1].to_pylist() == ["01/005"]


def test_lost_zeros_are_reported_where_no_width_is_known(tmp_path):
    release = read(tmp_path, stripped(CLEAN))
    assert release.tree.ids[-1].to_pylist() == ["1/1", "1/3", "12/11"]
    assert warned(release, "If leading zeros were lost")


def test_a_list_that_tells_1_from_01_is_believed(tmp_path):
    release = read(tmp_path, delimited([HEADER, ["1", "1", "a", 5]]), "state,county\n1,1\n1,01\n")
    assert counts_of(release) == {("1/1", "a"): 5}


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("01,003,again", "is also in row 3"),
        ("state,county,name", "repeated header"),
        ("Total,,", "totals row"),
        ("Prepared by the office,,", "a heading or a note"),
    ],
)
def test_damage_in_the_geography_list_is_named(tmp_path, row, words):
    problem = problems(tmp_path, CLEAN, f"{GEOGRAPHIES}{row}\n")[0]
    assert problem.startswith("geographies, row 6")
    assert words in problem
