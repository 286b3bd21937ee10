"""Each limit lets through what meets it, and refuses what passes it by one."""

import gzip
import json

import pytest

from dpvar.errors import LimitError
from dpvar.limits import Limits
from dpvar.read.formats import builder
from dpvar_service.problems import Kind, ProblemError
from tests.core.read.files import CLEAN, COUNTS, HEADER, ROWS, counts_of, parquet, read, workbook, zipped

BYTES, TABLE = CLEAN.encode(), [HEADER, *ROWS]


@pytest.mark.parametrize(
    ("name", "size", "content"),
    [
        ("max_bytes", len(BYTES), BYTES),
        ("max_decompressed_bytes", len(BYTES), gzip.compress(BYTES)),
        ("max_decompressed_bytes", len(BYTES), zipped({"t.csv": BYTES})),
        ("max_document_bytes", len(json.dumps(TABLE)), json.dumps(TABLE)),
        *(
            ("max_rows", 4, content)
            for content in (BYTES, parquet(TABLE), workbook(TABLE), json.dumps(TABLE))
        ),
        ("max_columns", 4, BYTES),
        ("max_cells", 3, BYTES),
        ("max_levels", 2, BYTES),
        ("max_nesting", 2, json.dumps(TABLE)),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("max") else "",
)
def test_a_limit_is_exact_and_named(tmp_path, name, size, content):
    assert counts_of(read(tmp_path, content, options={"limits": Limits(**{name: size})})) == COUNTS
    with pytest.raises(LimitError, match=name):
        read(tmp_path, content, options={"limits": Limits(**{name: size - 1})})


def test_a_workbook_is_measured_unpacked(tmp_path):
    content = workbook(TABLE)
    with pytest.raises(LimitError, match="max_document_bytes"):
        read(tmp_path, content, options={"limits": Limits(max_document_bytes=len(content) + 1)})


@pytest.mark.slow
def test_a_small_file_that_expands_without_end_is_stopped_by_default(tmp_path):
    with pytest.raises(LimitError, match="max_compression_ratio"):
        read(tmp_path, gzip.compress(b"0" * 2**24) * 30)


WIDE_HEADER = [*HEADER, *(f"note{i}" for i in range(5000))]


@pytest.mark.parametrize(
    "content",
    [",".join(WIDE_HEADER) + "\n" * 100_000, json.dumps([{name: 1} for name in WIDE_HEADER])],
    ids=["csv", "json"],
)
def test_a_small_file_cannot_stand_for_a_vast_empty_table(tmp_path, content):
    with pytest.raises(LimitError, match="almost empty"):
        read(tmp_path, content)


def test_too_many_declared_cells_are_refused_before_any_file_is_opened(tmp_path):
    axes = [{"name": f"a{i}", "categories": list("0123456789")} for i in range(30)]
    with pytest.raises(LimitError, match="max_cells"):
        read(tmp_path, tmp_path / "absent.csv", attributes=axes)


def test_the_defaults_sit_above_a_national_census():
    persons, bytes_for_each, blocks = 335_000_000, 70, 8_200_000
    limits = Limits()
    assert limits.max_rows > persons
    assert min(limits.max_bytes, limits.max_decompressed_bytes) > persons * bytes_for_each
    assert limits.max_result_rows > blocks


@pytest.mark.parametrize("write", [parquet, workbook])
def test_a_busy_servers_refusal_is_not_taken_for_damage(tmp_path, monkeypatch, write):
    def busy(*_):
        raise ProblemError(Kind.RATE_LIMITED, "Try again shortly.")

    monkeypatch.setattr(builder, "check_memory", busy)
    with pytest.raises(ProblemError):
        read(tmp_path, write(TABLE))
