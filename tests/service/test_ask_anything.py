"""Kept replicates, areas and imports, through a real server."""

import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from checks.jobs import area, code_blocks
from checks.shared import shared
from tests.core.replicates.test_import_and_export import BUREAU

SHARE = {"where": {"group": ["minority"]}, "share_of": {}}
QUERIES = [
    {"name": "blocks", "level": "block", "by": ["group"]},
    {"name": "share", **area("01", ("02/1001", 0.5)), **SHARE},
]


@pytest.fixture(scope="module")
def release():
    names = {}
    exec(code_blocks("queries.md", "python")[0], names)
    return names["release"]


@pytest.fixture(scope="module")
def job(api, release):
    return api.ended(api.submit({"release": release, "keep_replicates": True, "seed": 7}))


def ask(api, job, queries, **fields):
    return api.expect(200, "POST", f"/v1/jobs/{job['id']}/queries", json={"queries": queries, **fields})


def test_the_bureaus_replicates_give_all_15_of_its_intervals(api):
    files = {"replicates": shared("reference/amc_replicates.csv").read_bytes()}
    rows = api.expect(200, "POST", "/v1/tabulated-estimates", files=files)["estimates"]
    assert len(rows) == 15
    assert {row["value"]: (row["lower"], row["upper"]) for row in rows} == BUREAU


def test_the_worked_example_finds_one_district_over_half_and_one_under(api, release):
    names = {"api": api, "release": release}
    exec(code_blocks("replicates.md", "python")[0], names)
    assert [row["value"] for row in names["rows"]] == pytest.approx([236 / 351, 23 / 239])
    assert [compared["answer"] for compared in names["answers"]] == ["yes", "no"]


def test_the_documented_tabulation_has_bias_0_and_mean_squared_error_4_5(api):
    files = {"replicates": code_blocks("replicates.md", "csv")[0]}
    [row] = api.expect(200, "POST", "/v1/tabulated-estimates", files=files)["estimates"]
    assert (row["geography"], row["bias"], row["mse"]) == ("STATE: 32", 0, 4.5)


def test_a_query_on_kept_replicates_equals_the_same_query_as_a_job(api, job):
    options = {"confidence": 0.95, "interval": "census"}
    reply = ask(api, job, QUERIES, **options)
    assert reply["estimates"] == api.run(
        {"release_id": job["release_id"], "queries": QUERIES, "seed": 7, **options}
    )
    assert reply["next"] is None
    assert "privacy noise only" in reply["footnote"]


def test_an_area_has_the_row_of_the_geography_that_it_equals(api, job):
    queries = [
        {"name": "tract", "level": "tract", "geographies": ["02"]},
        {"name": "its blocks", **area("02/1001", "02/1002", "02/1003")},
        {"name": "everything", **area("01", "02")},
    ]
    tract, blocks, everything = ask(api, job, queries, interval="census")["estimates"]
    assert blocks == {**tract, "query": "its blocks", "level": "area", "geography": "area"}
    assert (everything["variance"], everything["flags"]) == (0, ["invariant"])


def test_the_exported_formula_gives_the_rows_and_the_export_imports_as_the_same_job(api, job):
    reply = api.get(f"/v1/jobs/{job['id']}/replicates", params={"format": "parquet"})
    assert "n - 1" in reply.headers["X-Formula"]
    totals = np.zeros((2, 101))
    for row in pq.read_table(io.BytesIO(reply.content)).to_pylist():
        totals[int(row["tract"]) - 1, row["replicate"]] += row["count"]
    request = {"queries": [{"name": "q", "level": "tract"}]}
    covariance = api.expect(200, "POST", f"/v1/jobs/{job['id']}/covariance", json=request)
    np.testing.assert_allclose(covariance["covariance"], np.cov(totals[:, 1:]))
    assert covariance["estimates"][0]["bias"] == pytest.approx(totals[0, 1:].mean() - totals[0, 0])
    by_row = api.expect(200, "POST", f"/v1/jobs/{job['id']}/row-replicates?format=parquet", json=request)
    assert pq.read_table(io.BytesIO(by_row))["value"].to_pylist() == totals.ravel().tolist()

    files = {"replicates": reply.content, "spec": json.dumps({"queries": QUERIES})}
    imported = api.expect(201, "POST", f"/v1/releases/{job['release_id']}/imports", files=files)
    assert (
        api.rows(imported) == ask(api, imported, QUERIES)["estimates"] == ask(api, job, QUERIES)["estimates"]
    )


def test_change_since_an_earlier_release_adds_the_variances_of_both(api, job, release):
    fewer = [{**row, "count": row["count"] // 2} for row in release["counts"]]
    earlier = api.ended(api.submit({"release": {**release, "counts": fewer}, "keep_replicates": True}))
    tract = {"level": "tract", "geographies": ["01"]}
    request = {"comparisons": [{"name": "grew", "left": tract, "right": {**tract, "job_id": earlier["id"]}}]}
    [compared] = api.expect(200, "POST", f"/v1/jobs/{job['id']}/comparisons", json=request)["comparisons"]
    variances = [
        ask(api, each, [{"name": "q", **tract}])["estimates"][0]["variance"] for each in (job, earlier)
    ]
    assert (compared["answer"], compared["std_error"] ** 2) == ("yes", pytest.approx(sum(variances)))


def test_an_extended_job_keeps_the_replicates_of_a_job_of_that_size(api, job):
    longer = api.ended(api.expect(202, "POST", f"/v1/jobs/{job['id']}/extend", json={"replicates": 150}))
    fixed = {"release_id": job["release_id"], "queries": QUERIES, "seed": 7, "replicates": 150}
    assert ask(api, longer, QUERIES)["estimates"] == api.run(fixed)


@pytest.mark.parametrize(
    ("queries", "remedy"),
    [
        ([{"name": f"q{i}", "level": "block"} for i in range(50)], "submit a job"),
        ([{"name": "q", **area("01", "01/1002")}], 'members[1]: "01/1002" is inside "01"'),
        ([{"name": "q", "shar_of": {}}], 'Did you mean "share_of"'),
    ],
)
def test_a_refused_query_is_a_422_with_the_remedy(api, job, queries, remedy):
    assert (
        remedy
        in api.expect(422, "POST", f"/v1/jobs/{job['id']}/queries", json={"queries": queries})["detail"]
    )
