"""One suite for the embedded server and for the production stack, with real processes."""

import csv
import gzip
import io
import json
from contextlib import ExitStack

import numpy as np
import pytest

import dpvar
from checks.servers import stack as servers
from checks.servers.infrastructure import Redis, eventually
from checks.servers.stack import TOWNS, WAIT, Stack
from checks.shared import shared
from tests.speed import first_quick


@pytest.fixture(scope="module", params=first_quick(["embedded", "redis, postgres and s3"]))
def stack(request, tmp_path_factory):
    with ExitStack() as cleanup:
        settings = {}
        if request.param != "embedded":
            s3 = request.getfixturevalue("s3")
            settings = {
                "broker_url": cleanup.enter_context(Redis()).url,
                "database_url": request.getfixturevalue("postgres").new_database(),
                "storage_url": s3.new_bucket(),
                "s3_endpoint_url": s3.url,
            }
        stack = cleanup.enter_context(Stack(tmp_path_factory.mktemp("stack"), **settings))
        for machine in ("a", "b") if settings else ():
            # As on separate machines, the processes share no folder.
            stack.env["DPVAR_DATA_DIR"] = str(stack.folder / machine)
            stack.worker()
        stack.env["DPVAR_DATA_DIR"] = str(stack.data)
        stack.serve(workers=0 if settings else 2)
        stack.wait_for_slots(2)
        yield stack


@pytest.mark.slow
def test_us_counties_agree_with_a_second_implementation(stack):
    job = json.loads(shared("examples/us_counties.json").read_text())
    files = {
        "spec": json.dumps(job.pop("release")).encode(),
        "counts": shared("data/us_county_2010.csv.gz").read_bytes(),
        "geographies": shared("data/us_county_2010.geo.csv.gz").read_bytes(),
    }
    release = stack.api.expect(201, "POST", "/v1/releases", files=files)
    assert (release["total"], release["nodes"]["county"]) == (308_745_538, 3143)
    rows = stack.api.run({**job, "release_id": release["id"]})

    totals = [row for row in rows if row["query"] == "state_total"]
    assert len(totals) == 51
    assert all(row["variance"] == 0 and "invariant" in row["flags"] for row in totals)

    ours = {(row["geography"], "".join(f"{k}={v}" for k, v in row["cell"].items())): row for row in rows}
    with gzip.open(shared("reference/us_county_errors.csv.gz"), "rt") as file:
        reference = list(csv.DictReader(file))
    assert [ours[r["geography"], r["cell"]]["value"] for r in reference] == [
        int(r["value"]) for r in reference
    ]
    for level, by_race in (("state", True), ("county", False), ("county", True)):
        theirs = [r for r in reference if r["level"] == level and bool(r["cell"]) == by_race]
        theirs = [r for r in theirs if float(r["std_error"]) > 1]
        mine = [ours[r["geography"], r["cell"]] for r in theirs]
        variance = np.array([float(r["std_error"]) ** 2 for r in theirs])
        ratios = np.array([row["variance"] for row in mine]) / variance
        # Five standard errors of the mean ratio, with half the rows counted, since siblings are correlated.
        tolerance = 5 * ratios.std() / np.sqrt(len(ratios) / 2)
        assert tolerance < 0.1, "the test could not tell a standard error that is 5% off"
        assert abs(ratios.mean() - 1) < tolerance
        gaps = np.array([row["bias"] - float(r["bias"]) for row, r in zip(mine, theirs, strict=True)])
        z = gaps / np.sqrt(variance * (1 / 100 + 1 / 2000))
        assert abs(np.mean(z**2) - 1) < 5 * np.sqrt(2 / (len(z) / 2))


def test_the_clamped_laplace_example_runs_as_written(stack):
    body = shared("examples/clamped_laplace.json").read_bytes()
    job = stack.api.expect(
        202, "POST", "/v1/jobs", content=body, headers={"Content-Type": "application/json"}
    )
    for row, m in zip(stack.api.rows(job), (1, 10), strict=True):
        bias = 5 * np.exp(-m / 10)
        variance = m**2 + 200 - 100 * np.exp(-m / 10) - (m + bias) ** 2
        assert row["bias"] == pytest.approx(bias, abs=5 * np.sqrt(variance / 200_000))
        assert row["variance"] == pytest.approx(variance, abs=5 * row["variance_mcse"])


@pytest.mark.slow
def test_a_seed_gives_the_numbers_of_the_python_call_and_of_the_command(stack, tmp_path):
    job = stack.api.submit({**TOWNS, "replicates": 3000})
    assert stack.api.rows(job) == dpvar.estimate({**TOWNS, "replicates": 3000}).rows()
    (tmp_path / "job.json").write_text(json.dumps({**TOWNS, "replicates": 3000}))
    done = servers.dpvar("estimate", tmp_path / "job.json", "-o", tmp_path / "out.csv", "--workers", 2)
    assert done.returncode == 0, done.stderr
    download = stack.api.expect(200, "GET", f"/v1/jobs/{job['id']}/estimates?format=csv")
    assert download == (tmp_path / "out.csv").read_bytes()


def test_an_extended_job_equals_a_fixed_one_and_outlives_its_parent(stack):
    first = stack.api.ended(stack.api.submit({**TOWNS, "replicates": 30}))
    longer = stack.api.expect(
        202, "POST", f"/v1/jobs/{first['id']}/extend", json={"replicates": 80}, headers=WAIT
    )
    assert stack.api.ended(first) == first
    stack.api.expect(204, "DELETE", f"/v1/jobs/{first['id']}")
    fixed = dpvar.estimate({**TOWNS, "replicates": 80})
    assert stack.api.rows(longer) == fixed.rows()
    assert (longer["extends"], longer["diagnostics"]) == (first["id"], fixed.diagnostics)


def test_precision_grows_the_job_until_it_is_met(stack):
    spec = {**TOWNS, "replicates": None, "precision": 0.08}
    job = stack.api.ended(stack.api.submit(spec))
    assert job["result"]["precision"]["met"]
    assert job["progress"]["done"] == job["progress"]["total"] > 25
    assert stack.api.rows(job) == dpvar.estimate({**TOWNS, "replicates": job["progress"]["total"]}).rows()


def test_a_method_without_replicates_runs(stack):
    spec = {**TOWNS, "method": "closed_form"}
    assert stack.api.run(spec) == dpvar.estimate(spec).rows()


def test_a_query_on_kept_replicates_equals_the_job(stack):
    job = stack.api.submit({**TOWNS, "keep_replicates": True})
    rows = stack.api.rows(job)
    reply = stack.api.expect(200, "POST", f"/v1/jobs/{job['id']}/queries", json={"queries": TOWNS["queries"]})
    assert reply["estimates"] == rows
    export = stack.api.expect(200, "GET", f"/v1/jobs/{job['id']}/replicates?geography=south/fen")
    totals = np.zeros(201)
    for line in csv.DictReader(io.StringIO(export.decode("utf-8-sig"))):
        totals[int(line["replicate"])] += int(line["count"])
    (fen,) = [row for row in rows if row["query"] == "residents" and row["geography"] == "south/fen"]
    assert (totals[0], totals[1:].var(ddof=1)) == (fen["value"], pytest.approx(fen["variance"]))


@pytest.mark.slow
def test_cancelling_ends_a_job_for_good(stack):
    job = stack.api.submit({**TOWNS, "replicates": 1_000_000, "solver": "highs"})
    path = f"/v1/jobs/{job['id']}"
    eventually(lambda: stack.api.get(path).json()["progress"]["eta_seconds"], what="an ETA")
    cancelled = stack.api.expect(200, "POST", f"{path}/cancel")
    assert cancelled["status"] == "cancelled"
    assert stack.api.run(TOWNS)
    assert stack.api.expect(200, "POST", f"{path}/cancel") == cancelled
    assert "cancelled" in stack.api.expect(409, "GET", f"{path}/estimates")["detail"]


def mechanism(**changes):
    merged = {**TOWNS["release"]["mechanism"], **changes}
    return {"mechanism": {name: value for name, value in merged.items() if value is not None}}


def last_row(**changes):
    counts = TOWNS["release"]["counts"]
    return {"counts": [*counts[:-1], {**counts[-1], **changes}]}


DETAILED = {"name": "detailed", "by": ["age", "tenure"], "share": 0.7}
BY_AGE = {"name": "age", "by": ["age"], "share": 0.7}


@pytest.mark.parametrize(
    ("change", "place", "value"),
    [
        (last_row(count=-3), "row 36", "-3"),
        (last_row(count=2.5), "row 36", "2.5"),
        (last_row(count=float("nan")), "", "NaN"),
        (last_row(age="senoir"), "row 36", 'Did you mean "senior"'),
        (last_row(tenure="owner"), "row 36", "duplicates"),
        (mechanism(measurements=[DETAILED, BY_AGE]), "mechanism", "1.4"),
        (mechanism(epsilon=0), "mechanism.epsilon", "greater than 0"),
        (mechanism(neighbors=None), "mechanism.neighbors", "bounded"),
        (mechanism(measurements=[BY_AGE]), "mechanism.measurements", "tenure"),
        ({"levles": []}, "levles", 'Did you mean "levels"'),
    ],
)
def test_bad_input_is_refused_by_place_and_stores_nothing(stack, change, place, value):
    before = stack.api.get("/v1/releases").json(), stack.api.get("/v1/jobs").json()
    release, as_json = {**TOWNS["release"], **change}, {"Content-Type": "application/json"}
    for path, body in (("/v1/releases", release), ("/v1/jobs", {"release": release})):
        problem = stack.api.expect(422, "POST", path, content=json.dumps(body), headers=as_json)
        assert problem["type"] == "urn:dpvar:problem:invalid-input"
        assert place in problem["problems"][0]["place"]
        assert value in problem["detail"]
    assert (stack.api.get("/v1/releases").json(), stack.api.get("/v1/jobs").json()) == before


def test_every_log_line_is_json_and_a_job_can_be_followed(stack):
    job = stack.api.submit(TOWNS, **{"X-Request-Id": "trace-1"})
    stack.api.ended(job)
    eventually(lambda: stack.log().count(job["id"]) >= 5)
    events = [json.loads(line) for line in stack.log().splitlines()]
    own = {event["event"]: event for event in events if event.get("job_id") == job["id"]}
    assert own["job accepted"]["request_id"] == "trace-1"
    assert {"task ended", "job succeeded"} <= own.keys()
    assert [event for event in events if event["level"] == "error"] == []
    assert "senoir" not in stack.log()
