"""The examples in the pages on queries and on the Python call."""

import json
from pathlib import Path

import pytest

import dpvar
from dpvar.estimates.rows import Row
from dpvar.flags import FLAG_NAMES
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.spec.query import Query
from tests.jobs import DOCS, code_blocks


def test_the_worked_example_gives_the_districts_share_with_an_interval_around_it():
    names = {}
    exec(code_blocks("queries.md", "python")[0], names)
    row = names["row"]
    assert row["value"] == pytest.approx((75 + 61 + 48 + 52) / (115 + 83 + 83 + 70))
    assert 0.5 < row["lower"] < row["value"] < row["upper"] < 0.8


def test_the_python_examples_run_one_after_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(code_blocks("python.md", "python")), names := {})
    assert [one["answer"] for one in names["reply"]["comparisons"]] == ["unclear", "yes"]
    assert names["row"]["value"] == pytest.approx((3**2 + 212**2) / 215**2)
    assert len(Path("estimates.csv").read_text().splitlines()) == 1 + 4


def test_the_json_examples_are_valid():
    query, rate, job = map(json.loads, code_blocks("queries.md", "json"))
    assert parse(Query, query).by == ["band"]
    assert parse(Query, rate).rate.numerator.default == 0
    assert parse(JobSpec, {"release_id": "r", **job}).remeasurement.variance == 8


def test_every_field_flag_and_public_name_is_documented():
    page = (DOCS / "queries.md").read_text()
    names = {*Row.model_fields, *FLAG_NAMES, *Query.model_fields, *JobSpec.model_fields}
    assert [name for name in names if f"`{name}`" not in page and f'"{name}"' not in page] == []
    page = (DOCS / "python.md").read_text()
    assert [name for name in dpvar.__all__ if name not in page and name != "__version__"] == []
    assert [name for name in vars(dpvar.Replicates) if name[0] != "_" and f"{name}(" not in page] == []
