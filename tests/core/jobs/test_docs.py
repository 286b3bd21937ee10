"""The examples in the pages on queries and on the Python call."""

import json
import re
from pathlib import Path

import pytest

import dpvar
from checks.jobs import DOCS, code_blocks
from dpvar.census.products import DHC, TABLES
from dpvar.census.variables import NAMED_TABLES
from dpvar.estimates.rows import Row
from dpvar.flags import FLAG_NAMES
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.spec.query import Query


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


def tables_listed(text, column):
    """With each range, and each starred table's repeats, spelled out."""
    names = [name for product, name in TABLES if product is DHC]
    cells = " ".join(line.split("|")[column] for line in text.splitlines() if line.startswith("|"))
    found = set()
    for first, star, last in re.findall(r"([PH][A-Z]*\d+[A-Z]?)(\\\*)?(?: to (\w+))?", cells):
        [(kind, number, letter), (_, end, end_letter)] = re.findall(
            r"([A-Z]+)(\d+)([A-Z]?)", f"{first} {last or first}"
        )
        letters = "[A-Z]*" if star else f"[{letter}-{end_letter}]" * bool(letter)
        numbers = "|".join(map(str, range(int(number), int(end) + 1)))
        found |= {name for name in names if re.fullmatch(f"{kind}({numbers}){letters}", name)}
    return found


def test_the_census_page_lists_the_tables_that_are_answered_and_refused():
    section = (DOCS / "census.md").read_text().split("## The tables")[1].split("\n## ")[0]
    answered, refusals = section.split("tables are refused:")
    refused = {name for (product, name), table in TABLES.items() if product is DHC and not table.preset}
    assert tables_listed(answered, 2) == set(NAMED_TABLES)
    assert tables_listed(refusals, 1) == refused
    assert f"These {len(refused)} of" in answered
