"""Ordinary variation gives the counts of the clean file."""

import codecs
import csv
import gzip
import json

import pytest

from tests.core.read.files import (
    CLEAN,
    COUNTS,
    FREE,
    HEADER,
    ROWS,
    counts_of,
    dbase,
    delimited,
    json_lines,
    parquet,
    problems,
    read,
    records,
    warned,
    workbook,
    zipped,
)

TABLE = [HEADER, *ROWS]


def with_counts(texts, separator=","):
    return delimited([HEADER, *([*row[:3], text] for row, text in zip(ROWS, texts, strict=True))], separator)


def as_numbers_shown_with_zeros(sheet):
    for row in sheet.iter_rows(min_row=2, max_col=2):
        for cell in row:
            cell.number_format, cell.value = "0" * len(cell.value), int(cell.value)


VARIANTS = {
    "semicolons": delimited(TABLE, ";"),
    "tabs": delimited(TABLE, "\t"),
    "bars": delimited(TABLE, "|"),
    "sep line": "sep=;\n" + delimited(TABLE, ";"),
    "all quoted": delimited(TABLE, quoting=csv.QUOTE_ALL),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": delimited(TABLE, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line break": CLEAN.rstrip(),
    "UTF-8 mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": delimited(TABLE, "\t", lineterminator="\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "UTF-16 big-endian": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "a decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "no-break spaces around a value": CLEAN.replace("None", "\u00a0None\u00a0"),
    "header as words": delimited([[" State", "COUNTY ", "Age Group", "Count"], *ROWS]),
    "header in camel case": CLEAN.replace("age_group", "AgeGroup"),
    "titles": "Table 1. Count, by state\nExported:,2024\n\n" + CLEAN,
    "a padded title": "Count,,,\n,,,\n" + CLEAN,
    "group names above the header": "Place,Place,People,People\n" + CLEAN,
    "notes beneath": CLEAN + "\nSource: a survey\nThese figures may not add up exactly.\n",
    "xlsx with a note beneath": workbook([*TABLE, [], ["Note: invented"]]),
    "blank rows": CLEAN.replace("12\n", "12\n\n   \n,,,\n") + "\n\n",
    "trailing empty columns": CLEAN.replace("\n", ",,\n"),
    "trailing empty columns in some rows": CLEAN.replace("7\n", "7,,\n"),
    "a trailing comma in the header alone": CLEAN.replace("count\n", "count,\n"),
    "columns reversed": delimited([row[::-1] for row in TABLE]),
    "an index column": delimited([[i or "", *row] for i, row in enumerate(TABLE)]),
    "a note over two lines": delimited(
        [[*row, "first\nsecond" if i else "note"] for i, row in enumerate(TABLE)]
    ),
    "codes as formulas": CLEAN.replace("01,001", '="01",="001"'),
    "12.0": with_counts(["12.0", "1234.0", "7.00", "1234567.0"]),
    "12,0": with_counts(["12,0", "1234,0", "7,00", "1234567,0"], ";"),
    "exponents": with_counts(["1.2E+01", "1.234e3", "+7", "1.234567E+06"]),
    "thousands commas": with_counts(["12", "1,234", "7", "1,234,567"]),
    "thousands points": with_counts(["12", "1.234", "7", "1.234.567"], ";"),
    "thousands spaces": with_counts(["12", "1\u00a0234", "7", "1\u202f234 567"], ";"),
    "thousands apostrophes": with_counts(["12", "1'234", "7", "1\u2019234\u2019567"], ";"),
    "lakhs": with_counts(["12", "1,234", "7", "12,34,567"]),
    "full-width digits": with_counts(["\uff11\uff12", "1234", "7", "1234567"]),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip twice": gzip.compress(gzip.compress(CLEAN.encode())),
    "zip from a Mac": zipped({"a/t.csv": CLEAN, "__MACOSX/a/._t.csv": b"\0\5", "README.txt": "Hello"}),
    "zip with a licence": zipped({"t.csv": CLEAN, "LICENSE": "Terms\n\nUse, copy.", "README": "A, b"}),
    **{
        f"zip with a part named {name}": zipped(
            {"a.csv": delimited(TABLE[:3]), name: delimited([HEADER, *ROWS[2:]])}
        )
        for name in (
            "south_with_metadata.csv",
            "south_notes.txt",
            "table_title_b.csv",
            "readme_towns.csv",
            "license_plates.txt",
        )
    },
    "a repeated column": delimited([[*row, row[0]] for row in TABLE]),
    "dBase in zip": zipped({"t.dbf": dbase(TABLE), "t.shp": b"\0\0", "t.prj": "GEOGCS[]"}),
    "an accent after a megabyte": delimited(
        [[*HEADER, "note"], [*ROWS[0], ""], *[[" " * 2**16]] * 17, *([*row, ""] for row in ROWS[1:])]
    ).encode("cp1252"),
    "zip of two parts": zipped({"a.csv": delimited(TABLE[:3]), "b.csv": delimited([HEADER, *ROWS[2:]], ";")}),
    "Parquet": parquet(TABLE),
    "Parquet in gzip": gzip.compress(parquet(TABLE)),
    "xlsx": workbook(TABLE),
    "xlsx with titles and notes": workbook([["Counts"], [], *TABLE], Notes=[["Source"], ["A survey"]]),
    "xlsx with formatted codes": workbook(TABLE, as_numbers_shown_with_zeros),
    "xlsx in zip": zipped({"t.xlsx": workbook(TABLE)}),
    "JSON objects": json.dumps(records(TABLE), indent=2),
    "JSON in UTF-16": json.dumps(records(TABLE), ensure_ascii=False).encode("utf-16"),
    "JSON arrays": json.dumps(TABLE),
    "JSON in an envelope": json.dumps({"title": "Counts", "data": records(TABLE)}),
    "JSON columns": json.dumps({column[0]: column[1:] for column in zip(*TABLE, strict=True)}),
    "JSON columns by index": json.dumps({c[0]: dict(enumerate(c[1:])) for c in zip(*TABLE, strict=True)}),
    "JSON split": json.dumps({"columns": HEADER, "index": [0, 1, 2, 3], "data": ROWS}),
    "JSON Lines": json_lines(TABLE),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_gives_the_counts_of_the_clean_file(tmp_path, name):
    assert counts_of(read(tmp_path, VARIANTS[name])) == COUNTS


def numbers(folder, texts, separator, mechanism=FREE, **fields):
    rows = [["key", "count"], *([f"k{i}", text] for i, text in enumerate(texts))]
    spec = {"attributes": [{"name": "key"}], "mechanism": mechanism}
    return read(folder, delimited(rows, separator), spec=spec, **fields).counts[0].values.tolist()


@pytest.mark.parametrize(
    ("texts", "separator", "expected"),
    [
        (["1.234", "5"], ",", [1.234, 5]),
        (["1,234", "5"], ",", [1234, 5]),
        (["1,234", "-0,5"], ",", [1.234, -0.5]),
        (["1,234", "2,500"], ";", [1.234, 2.5]),
        (["1.234", "2.500"], "\t", [1.234, 2.5]),
        (["1.234", "2.5"], ";", [1.234, 2.5]),
        (["1.234", "2,5"], ";", [1234, 2.5]),
        (["1.234,5", "\u22123"], ";", [1234.5, -3]),
    ],
)
def test_the_rest_of_a_column_settles_its_decimal_mark(tmp_path, texts, separator, expected):
    assert numbers(tmp_path, texts, separator) == expected


@pytest.mark.parametrize(("texts", "separator"), [(["1.234", "5"], ";"), (["1,234", "2,500"], ",")])
def test_an_ambiguous_mark_is_refused_until_the_spec_says(tmp_path, texts, separator):
    with pytest.raises(ValueError, match=r'row 2, column "count": "1.234" could hold .* `reading.decimal`'):
        numbers(tmp_path, texts, separator)
    both = {numbers(tmp_path, texts, separator, reading={"decimal": mark})[0] for mark in ".,"}
    assert both == {1.234, 1234}


@pytest.mark.parametrize("write", [parquet, workbook, json.dumps, json_lines])
def test_a_typed_number_keeps_its_value_whatever_the_decimal_mark(tmp_path, write):
    rows = [["key", "count"], ["a", 1.234], ["b", 2.5]]
    spec = {"attributes": [{"name": "key"}], "mechanism": FREE, "reading": {"decimal": ","}}
    assert read(tmp_path, write(rows), spec=spec).counts[0].values.tolist() == [1.234, 2.5]
    assert read(tmp_path, None, spec=spec | {"counts": records(rows)}).counts[0].values.tolist() == [
        1.234,
        2.5,
    ]


def test_text_with_a_decimal_comma_does_not_change_a_typed_number_beside_it(tmp_path):
    content = workbook([["key", "count"], ["a", 1.234], ["b", "2,5"]])
    spec = {"attributes": [{"name": "key"}], "mechanism": FREE}
    assert "`reading.decimal`" in problems(tmp_path, content, spec=spec)[0]
    assert read(tmp_path, content, spec=spec, reading={"decimal": ","}).counts[0].values.tolist() == [
        1.234,
        2.5,
    ]


@pytest.mark.parametrize("write", [delimited, lambda rows: delimited(rows, " "), workbook, json.dumps])
def test_a_file_without_a_header_takes_the_specs_names(tmp_path, write):
    assert "`reading.header`" in problems(tmp_path, write(ROWS))[0]
    assert counts_of(read(tmp_path, write(ROWS), reading={"header": HEADER})) == COUNTS


def test_a_folder_is_read_as_its_zip_would_be(tmp_path):
    (folder := tmp_path / "download").mkdir()
    for name, content in {
        "a.csv": delimited(TABLE[:3]),
        "b.csv": delimited([HEADER, *ROWS[2:]]),
        "LICENSE": "x",
    }.items():
        (folder / name).write_text(content)
    assert counts_of(read(tmp_path, folder)) == COUNTS


def test_whole_counts_settle_what_a_point_means_in_a_file_with_semicolons(tmp_path):
    assert numbers(tmp_path, ["22.135", "9.964"], ";", {**FREE, "integer": True}) == [22135, 9964]


def test_two_decimal_marks_in_one_column_are_refused(tmp_path):
    [problem] = problems(tmp_path, with_counts(["1.5", "2.5", "3,5", "4"], ";"), mechanism=FREE)
    assert 'row 4, column "count": "3,5" does not use "."' in problem


def test_a_file_of_two_encodings_is_refused(tmp_path):
    mixed = "state,county,age_group,count\n01,001,Ángel,1\n".encode() + "01,003,Ángel,2\n".encode("cp1252")
    assert "not text in one encoding throughout" in problems(tmp_path, mixed)[0]


def test_windows_1252_is_a_guess_that_the_spec_can_overrule(tmp_path):
    content = CLEAN.replace("aîné", "старше").encode("cp1251")
    assert warned(read(tmp_path, content), "Windows-1252")
    assert "старше" in read(tmp_path, content, reading={"encoding": "cp1251"}).schema.attributes[0].categories


def test_a_workbook_of_two_tables_needs_the_name_of_one(tmp_path):
    content = workbook(TABLE[:2], Revised=TABLE)
    assert '"Sheet", "Revised" each hold a table' in problems(tmp_path, content)[0]
    assert counts_of(read(tmp_path, content, reading={"sheet": "Revised"})) == COUNTS


@pytest.mark.slow
def test_an_irregular_row_deep_in_a_large_file_loses_and_repeats_nothing(tmp_path):
    padding = "x" * 200
    lines = [f"01,{i:06},a,{i},{padding}\n" for i in range(1, 45_001)]
    lines.insert(40_000, "  \n")
    header = "Title\nstate,county,age_group,count,note\n"
    assert read(tmp_path, header + "".join(lines)).counts[-1].values.tolist() == list(range(1, 45_001))
    [problem] = problems(tmp_path, header + "".join(lines) + "01,045001,a,?,\n")
    assert problem.startswith('counts, row 45004, column "count"')
