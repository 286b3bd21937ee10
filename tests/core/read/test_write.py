"""What is written is read back by other libraries."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dpvar.errors import LimitError
from dpvar.mechanisms.census.other_lines import without_lines
from dpvar.read.formats.header import Expected
from dpvar.read.tables.plain import read_table
from dpvar.write import tables as write
from dpvar.write.tables import write_release, write_table
from tests.core.read.files import CLEAN, FREE, PRESET, read, saved

LABELS = ["=1+1", "+1", "-x", "@SUM(A1)", "007", "<r>&</r>"]
TABLE = pa.table(
    {
        "=label": pa.array(LABELS).dictionary_encode(),
        "value": [-1.5, 0.1 + 0.2, None, 3.0, 4.0, 5.0],
        "flags": [["a", "b"], [], None, ["c"], [], []],
    }
)


def written(format, table=TABLE):
    return b"".join(write_table(table.to_reader(2), format))


def test_csv_keeps_labels_from_becoming_formulas():
    header, *rows = csv.reader(written("csv").decode().splitlines())
    assert header == ["'=label", "value", "flags"]
    assert [row[0] for row in rows] == ["'=1+1", "'+1", "'-x", "'@SUM(A1)", *LABELS[4:]]
    assert [row[1:] for row in rows[:3]] == [["-1.5", "a;b"], ["0.30000000000000004", ""], ["", ""]]


def test_xlsx_holds_text_as_text_and_numbers_as_numbers():
    rows = list(openpyxl.load_workbook(io.BytesIO(written("xlsx"))).active.iter_rows())
    assert [(row[0].value, row[0].data_type) for row in rows] == [(text, "s") for text in ["=label", *LABELS]]
    assert [cell.value for cell in rows[1][1:]] == [-1.5, "a;b"]
    assert rows[3][1].value is None


def test_xlsx_keeps_awkward_text_every_digit_and_its_notes(tmp_path):
    texts = [" lead", "two\nlines ", "a\rb\x01", "_x000A_", "]]></t></is></c>", "Doña 東京", "x" * 40_000]
    numbers = [0.1 + 0.2, 1e-300, -1e22, float("inf"), 2.0**53, 0.0, None]
    columns = {"text": texts, "number": numbers, "whole": range(7), "is": [True, False, *[None] * 5]}
    content = written("xlsx", pa.table(columns, metadata={"warnings": json.dumps(["=mind this"])}))
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    _, found, whole, truths = zip(*book.active.iter_rows(min_row=2, values_only=True), strict=True)
    assert list(found) == [*numbers[:3], "inf", *numbers[4:]]
    assert (list(whole), list(truths)) == (list(range(7)), columns["is"])
    assert [(cell.value, cell.data_type) for [cell] in book["Notes"].iter_rows()] == [("=mind this", "s")]
    again = read_table(saved(tmp_path, "table", content), Expected(["text"]))["text"].text().to_pylist()
    assert again == [text.strip()[:32_767] for text in texts]


def test_parquet_keeps_everything():
    assert pq.read_table(io.BytesIO(written("parquet"))).to_pydict() == TABLE.to_pydict()


def test_an_empty_table_still_has_its_header():
    assert written("csv", TABLE.slice(0, 0)).decode().splitlines() == ['"\'=label","value","flags"']


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_bytes_come_before_the_rows_are_used_up(format):
    batches = iter(TABLE.to_batches(2))
    pieces = write_table(pa.RecordBatchReader.from_batches(TABLE.schema, batches), format)
    assert next(pieces) + next(pieces)
    assert list(batches)


def test_a_table_too_long_for_a_worksheet_is_refused(monkeypatch):
    monkeypatch.setattr(write, "XLSX_MAX_ROWS", 5)
    with pytest.raises(LimitError, match="Use csv or parquet"):
        written("xlsx")


@pytest.mark.parametrize(
    ("counts", "geographies", "fields"),
    [
        (
            CLEAN.replace("None,7", "-5,0.125"),
            "state,county,lon\n01,001,-86.6\n01,003,\n01,005,=\n12,011,1\n",
            {"mechanism": FREE},
        ),
        (CLEAN.replace(",7", ",0"), None, {"mechanism": {**FREE, "domain": "listed"}}),
        (
            "GEO_ID,NAME,P1_001N,P3_001N,H1_001N\n0500000US01001,A,5,3,2\n",
            None,
            {"spec": {"mechanism": PRESET}},
        ),
        ("count\n3\n", None, {"spec": {"mechanism": FREE}}),
    ],
)
def test_a_written_release_uploads_again_as_itself(tmp_path, counts, geographies, fields):
    whole, out = read(tmp_path, counts, geographies, **fields), tmp_path / "out"
    write_release(whole, out)
    assert (out / "other_tables.csv").exists() == ("H1_001N" in counts)
    release = without_lines(whole)
    listed = out / "geographies.csv"
    spec = json.loads((out / "spec.json").read_text())
    again = read(tmp_path, out / "counts.csv", listed if listed.exists() else None, spec=spec)
    assert (again.content_hash, again.mechanism) == (release.content_hash, release.mechanism)
    assert again.geographies.to_pydict() == release.geographies.to_pydict()


@pytest.mark.parametrize(("column", "more"), [("", ("", "")), (",P3_001N", (",3", ",1"))])
def test_other_tables_are_written_beside_the_counts_and_never_among_them(tmp_path, column, more):
    counts = "GEO_ID,P1_001N,H1_001N,H1_002N{}\n0500000US01001,5,2,0{}\n0500000US01003,9,7,4{}\n"
    release = read(tmp_path, counts.format(column, *more), None, spec={"mechanism": PRESET})
    write_release(release, out := tmp_path / "out")

    def rows(name):
        return list(csv.DictReader((out / name).read_text().splitlines()))

    assert rows("other_tables.csv") == [
        {"state": "01", "county": "001", "H1_001N": "2", "H1_002N": "0"},
        {"state": "01", "county": "003", "H1_001N": "7", "H1_002N": "4"},
    ]
    assert sum(int(row["count"]) for row in rows("counts.csv")) == 14
    write_release(without_lines(release), out)
    assert not (out / "other_tables.csv").exists()
