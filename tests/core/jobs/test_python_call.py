import csv
import json
import math

import openpyxl
import pytest

import dpvar
from checks.jobs import CLAMPED, DOCS, job_spec
from checks.shared import shared
from dpvar.estimates.rows import Row

SIGMAS = 5  # One false alarm in about two million.


def small_job(**fields):
    counts = [{"place": f"{i:02}", "sex": sex, "count": i + 3} for i in range(20) for sex in "fm"]
    release = {"levels": ["place"], "attributes": [{"name": "sex"}], "mechanism": CLAMPED, "counts": counts}
    return {"release": release, **fields}


@pytest.mark.parametrize("epsilon", [0.1, 1, 10])
def test_clamped_laplace_has_the_exact_bias_and_variance_of_the_talks_table(epsilon):
    job = json.loads(shared("examples/clamped_laplace.json").read_text())
    job["release"]["mechanism"]["epsilon"] = epsilon
    result = dpvar.estimate(job)
    assert result.replicates == 200_000
    b = 1 / epsilon
    for row, m in zip(result.rows(), (1, 10), strict=True):
        bias = b / 2 * math.exp(-m / b)
        variance = m**2 + 2 * b**2 - b**2 * math.exp(-m / b) - (m + bias) ** 2
        assert row["value"] == m
        assert row["bias"] == pytest.approx(bias, abs=SIGMAS * math.sqrt(variance / 200_000))
        assert row["variance"] == pytest.approx(variance, abs=SIGMAS * row["variance_mcse"])
        assert SIGMAS * row["variance_mcse"] < 0.04 * variance, "a few percent off would pass"


def test_a_job_needs_only_its_release_and_reports_a_seed_that_repeats_it():
    first = dpvar.estimate(small_job())
    names = list(dict.fromkeys(row["query"] for row in first.rows()))
    assert names == ["root_total", "root_by_sex", "place_total", "place_by_sex"]
    assert first.replicates == 100
    assert "privacy noise only" in first.footnote
    assert dpvar.estimate(small_job(seed=first.seed)).table.equals(first.table)
    assert not dpvar.estimate(small_job()).table.equals(first.table)


def test_rows_have_exactly_the_fields_of_the_described_model():
    for row in dpvar.estimate(small_job()).rows():
        assert Row.model_validate(row).model_dump(exclude_unset=True) == row


@pytest.mark.slow
def test_two_workers_give_the_numbers_of_one_and_progress_reaches_the_total():
    job = small_job(seed=5, replicates=60_000, queries=[{"name": "q", "level": "place", "by": ["sex"]}])
    calls = []
    both = dpvar.estimate(job, workers=2, progress=lambda done, total: calls.append((done, total)))
    assert both.table.equals(dpvar.estimate(job).table)
    assert len(calls) > 2, "the job was too small to be shared"
    assert calls == sorted(calls)
    assert calls[-1] == (60_000, 60_000)


def test_files_go_in_and_come_out_with_their_codes_intact(tmp_path):
    job = small_job(seed=1, queries=[{"name": "q", "level": "place", "geographies": ["07"]}])
    inline = dpvar.estimate(job)
    lines = [f"{row['place']},{row['sex']},{row['count']}" for row in job["release"].pop("counts")]
    (tmp_path / "counts.csv").write_text("\n".join(["place,sex,count", *lines, ""]))
    (tmp_path / "job.json").write_text(json.dumps(job))
    result = dpvar.estimate(tmp_path / "job.json", str(tmp_path / "counts.csv"))
    assert result.rows() == inline.rows()
    result.write(tmp_path / "out.csv")
    [row] = csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines())
    assert (row["geography"], float(row["variance"])) == ("07", inline.rows()[0]["variance"])
    with pytest.raises(dpvar.InputError, match=r"\.csv, \.parquet, \.xlsx or \.html"):
        result.write(tmp_path / "out.txt")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"release_id": "abc"}, "release_id: only a server stores releases"),
        ({}, "release_id: this needs a release"),
        (small_job(replicats=5), 'replicats: unknown field. Did you mean "replicates"'),
        (small_job(replicates=1), "replicates: this should be greater than or equal to 2"),
        (small_job(replicates=50, precision=0.1), "precision: this stands in place of `replicates`"),
        (small_job(method="closed_form", interval="percentile"), 'interval: "percentile" needs replicates'),
        (small_job(method="remeasurement"), "remeasurement: this method needs"),
        (small_job(queries=[{"name": "a"}, {"name": "a"}]), 'queries: 2 queries are named "a"'),
    ],
)
def test_a_bad_job_is_refused_with_its_place(job, message):
    with pytest.raises(dpvar.InputError, match=message):
        dpvar.estimate(job)


def test_a_whole_number_may_be_written_with_a_decimal_point_but_a_fraction_is_refused():
    assert job_spec(replicates=100.0, seed=7.0) == job_spec(replicates=100, seed=7)
    with pytest.raises(dpvar.InputError, match=r"replicates: .*100\.5"):
        job_spec(replicates=100.5)


def test_a_workbook_carries_the_footnote(tmp_path):
    result = dpvar.estimate(DOCS.parent / "examples/towns.json")
    result.write(tmp_path / "rows.xlsx")
    assert openpyxl.load_workbook(tmp_path / "rows.xlsx")["Notes"]["A1"].value == result.footnote
