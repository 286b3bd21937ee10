"""Tables and JSON documents other than a release's own."""

import gzip
import json

import numpy as np
import pytest

import dpvar
from dpvar.errors import InputError, LimitError
from dpvar.read.formats.header import Expected
from dpvar.read.formats.json_text import parse_json, read_json
from dpvar.read.formats.source import Source
from dpvar.read.tables.plain import number_column, read_table
from tests.core.read.files import SPEC, saved


def table(folder, content, **options):
    return read_table(saved(folder, "plan", content), Expected(**options))


@pytest.mark.parametrize("above", ["", "Plan A\n\n", "Exported:;2024\nBy:;me\n\n"])
@pytest.mark.parametrize("columns", [(), ("district",)])
def test_the_header_is_found_with_or_without_expected_names(tmp_path, above, columns):
    found = table(tmp_path, above + "Block ID;District \n0100;1\n\n0101;2\n", columns=columns)
    first = above.count("\n") + 2
    assert found.names == ("block_id", "district")
    assert [column.text().to_pylist() for column in found.columns] == [["0100", "0101"], ["1", "2"]]
    assert list(found.origin.numbers) == [first, first + 2]


@pytest.mark.parametrize(
    ("content", "names"), [("1,1\n2,1\n", "column_1"), ("GEOID,CD\n1,1\n2,1\n", "geoid")]
)
def test_a_file_without_a_header_keeps_its_first_row(tmp_path, content, names):
    assert table(tmp_path, content, optional_header=True)[names].text().to_pylist() == ["1", "2"]


def test_a_first_row_with_a_blank_is_not_taken_for_a_title(tmp_path):
    found = table(tmp_path, "0100,\n0101,2\n0102,2\n", optional_header=True)
    assert found["column_2"].text().to_pylist() == ["", "2", "2"]


@pytest.mark.parametrize(
    "code", ["440010301001011.0", "440,010,301,001,011", "440\u00a0010 301 001 011", "4.40010301001011E+14"]
)
def test_a_geoid_loses_the_format_of_a_number_unless_it_lost_digits(tmp_path, code):
    found = table(tmp_path, f"geoid;district\n{code};1.0\n4.4001030100E+14;2\n")
    assert found["geoid"].text().to_pylist() == ["440010301001011", "4.4001030100E+14"]


def test_a_row_keeps_its_number_through_a_filter(tmp_path):
    found = table(tmp_path, "id;weight\na;0,5\nb;many\nc;1.000,25\n")
    assert number_column(found.take(np.array([2, 0])), "weight").tolist() == [1000.25, 0.5]
    assert found.take(np.array([2])).place(0, "id") == 'plan, row 4, column "id"'
    with pytest.raises(InputError, match='plan, row 3, column "weight": "many" is not a number'):
        number_column(found.take(np.array([1, 2])), "weight")
    with pytest.raises(InputError, match=r"row 2.*is a fraction"):
        number_column(found.take(np.array([0])), "weight", whole=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_json_is_read_in_any_usual_encoding(tmp_path, encoding):
    content = '{"name": "Doña [[[ \\" {{{",\r\n "n": [1.5]}'.encode(encoding)
    expected = {"name": 'Doña [[[ " {{{', "n": [1.5]}
    assert parse_json(content, "job") == read_json(saved(tmp_path, "job", gzip.compress(content))) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"seed": 1, "seed": 2}', 'the key "seed" is given twice'),
        ('{"counts": [{"count": 1}, {"count": NaN}]}', "job, counts[1].count: NaN is not a finite number"),
        ('{"epsilon": 1e999}', "job, epsilon: Infinity is not a finite number"),
        ('{"a": 1,\n}', "no comma after the last item"),
        ('{\n  // why\n"a": 1}', "job, line 2, column 3: JSON has no comments"),
        ("{'a': 1}", "straight double quotes"),
        ('{"a": [1', "truncated"),
        ("{} {}", "more after the end"),
        ('{"a": "\\ud800"}', "half of a character"),
        ("1" * 5000, "thousands of digits"),
        (" ", "empty"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_json_is_refused_with_its_cause(text, words):
    with pytest.raises(InputError) as refusal:
        parse_json(text.encode(), "job")
    assert words in str(refusal.value)


def test_a_job_that_is_not_unicode_is_read_as_windows_1252_with_a_warning(tmp_path):
    counts = [{"state": "01", "county": "001", "age_group": "aîné", "count": 3}]
    job = {"release": SPEC | {"counts": counts}, "queries": [{"name": "Doña"}], "replicates": 2}
    (path := tmp_path / "job.json").write_text(json.dumps(job, ensure_ascii=False), "cp1252")
    result = dpvar.estimate(path)
    assert result.rows()[0]["query"] == "Doña"
    assert any("job.json: this is not UTF-8" in warning for warning in result.warnings)
    with pytest.raises(InputError, match="job, line 2: this is not UTF-8"):
        parse_json('{\n"name": "、"}'.encode("shift_jis"), "job")


def test_deep_nesting_is_refused():
    with pytest.raises(LimitError, match="max_nesting"):
        parse_json(b"[" * 1_000_000, "job")


def test_a_missing_file_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="job: the file cannot be read"):
        read_json(Source("job", tmp_path / "absent.json"))
