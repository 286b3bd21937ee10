"""A row's margin of error, and the grade and the flag that follow from its interval."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import dpvar
from checks.jobs import CLAMPED, GAUSSIAN, job_spec, rows_in, run, run_into
from checks.releases import make_release
from dpvar.estimates.rows import Estimate
from dpvar.jobs.results import stream


def test_the_margin_is_the_longer_reach_of_the_interval():
    rows = run(make_release(CLAMPED, [0, 2, 500]), {"level": "place"})
    assert [row["moe"] for row in rows] == [
        max(r["upper"] - r["value"], r["value"] - r["lower"]) for r in rows
    ]
    assert rows[0]["lower"] == 0 < rows[0]["moe"]
    [row] = run(make_release(GAUSSIAN, [500]), {"level": "place"}, method="closed_form")
    assert row["moe"] == pytest.approx(1.6449 * 2, rel=1e-4)


@pytest.mark.parametrize("confidence", [0.8, 0.99])
def test_a_grade_is_of_the_error_that_the_interval_implies_at_any_confidence(confidence):
    release = make_release(GAUSSIAN, [4.9, 5.1, 16.6, 16.7])  # 2 / 0.4 = 5, and 2 / 0.12 = 16.67.
    rows = run(release, {"level": "place"}, method="closed_form", confidence=confidence)
    assert [row["reliability"] for row in rows] == ["low", "medium", "medium", "high"]


def test_a_rate_with_a_lopsided_interval_is_not_graded_by_its_small_rmse():
    rate = {
        "numerator": {
            "column": "n",
            "rows": [{"place": "000", "a": "a0", "n": 100}, {"place": "000", "a": "a1", "n": 1}],
        },
        "standard": {"attribute": "a", "population": {"a0": 99, "a1": 1}},
    }
    [row] = run(make_release(CLAMPED, [[10_000, 8]]), {"level": "place", "rate": rate}, seed=3, replicates=25)
    assert row["rmse"] < 0.12 * row["value"] < row["moe"] / 1.645
    assert row["reliability"] in ("medium", "low")


def test_a_value_outside_its_own_interval_is_flagged():
    estimate = Estimate.unknown(np.array([573.0, 600, 587]))
    estimate.set_interval("calibrated", np.full(3, 587.0), np.full(3, 651.0))
    columns = estimate.columns(0.9)
    assert columns[1].to_pylist() == [78, 51, 64]
    assert columns[-3].to_pylist() == [["outside_interval"], [], []]


def test_an_attribute_may_be_called_moe():
    counts = [{"moe": "large", "count": 70}, {"moe": "small", "count": 3}]
    release = {"attributes": [{"name": "moe"}], "mechanism": GAUSSIAN, "counts": counts}
    found = dpvar.estimate(
        {"release": release, "method": "closed_form", "queries": [{"name": "q", "by": ["moe"]}]}
    )
    assert found.table["moe_category"].to_pylist() == ["large", "small"]
    assert [(row["cell"], round(row["moe"], 2)) for row in found.rows()][1] == ({"moe": "small"}, 3.29)


def test_rows_that_were_stored_without_margins_get_them(tmp_path):
    release = make_release(CLAMPED, [[0, 40]], attributes={"moe": ["a", "b"]})
    run_into(tmp_path, job_spec([{"name": "q", "by": ["moe"]}], replicates=5), release)
    now, path = rows_in(tmp_path), tmp_path / "estimates.parquet"
    table = pq.read_table(path)
    metadata = table.schema.metadata | {
        b"dpvar": table.schema.metadata[b"dpvar"].replace(b'version": 3', b'version": 1')
    }
    older = table.drop_columns("moe").rename_columns({"moe_category": "moe"})
    (then := tmp_path / "then").mkdir()
    pq.write_table(older.replace_schema_metadata(metadata), then / path.name)
    assert rows_in(then) == now
    assert stream(then).schema.equals(stream(tmp_path).schema)
