"""No small request takes the server down. It and its worker have 2 GB each.

For a longer search, set DPVAR_TEST_REQUESTS to the number of requests for each operation.
"""

import io
import os
import random
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from checks.servers.stack import Stack
from tests.service.demanding import MAX_BYTES, OPERATIONS, CensusTable, Demands, Table

pytestmark = pytest.mark.slow

MEMORY = 2 * 10**9
REQUESTS = int(os.environ.get("DPVAR_TEST_REQUESTS", 8))
TRACTS, WIDE = Table((63, 2, 2), (4, 150)), Table((10,) * 6, (3,))
DETAILED = {"type": "topdown", "measurements": [{"name": "detailed", "by": ["a0", "a1", "a2"]}]}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    with Stack(folder, memory_bytes=MEMORY, max_job_cpu_seconds=5, max_attempts=1) as stack:
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        stack.stored = []
        for table, mechanism in ((TRACTS, DETAILED), (WIDE, {"type": "independent", "domain": "listed"})):
            fields = {"queries": [{"name": "total"}], "replicates": 20, "keep_replicates": True, "seed": 1}
            job = stack.api.submit({"release": table.release(random.Random(1), mechanism), **fields})
            assert stack.api.rows(job)
            stack.stored.append((table, {"job_id": job["id"], "release_id": job["release_id"]}))
        yield stack


def outcome(stack, request):
    """The reply to a request, which must be an answer or a refusal that was made before memory ran out."""
    api = stack.api
    reply = api.send(request, stream=True)
    if reply.is_success and "json" not in reply.headers.get("content-type", ""):
        for _ in reply.iter_raw():
            pass
        return reply
    reply.read()
    if request.url.path != "/readyz":
        assert reply.status_code < 500, reply.text
    if reply.is_error:
        assert reply.headers["content-type"] == "application/problem+json"
        assert "too little memory" not in reply.json()["detail"]
    if reply.status_code == 202:
        job = api.ended(reply.json())
        # The census by name is refused in the worker, which reads the file, and here has none to fetch.
        by_name = job["kind"] in ("census", "annotation")
        expected = ("invalid-input", "fetch-failed") if by_name else ("mechanism-failed",)
        assert job["status"] == "succeeded" or job["error"]["type"] in expected, job["error"]
    if reply.status_code in (201, 202) and "location" in reply.headers:
        api.expect(204, "DELETE", reply.headers["location"])
    return reply


@pytest.mark.parametrize("operation", OPERATIONS)
@settings(max_examples=REQUESTS, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_every_operation_answers_or_clearly_refuses(stack, operation, seed):
    rng = random.Random(f"{operation} {seed}")
    table, ids = rng.choice(stack.stored)
    stack.api.expect(200, "PUT", f"/v1/jobs/{ids['job_id']}/pin")
    request = stack.api.build_request(**Demands(rng, table, ids).request(operation))
    assume(len(request.read()) + len(str(request.url)) < MAX_BYTES)
    outcome(stack, request)


def send(stack, path, **body):
    request = stack.api.build_request("POST", path, **body)
    assert len(request.read()) < MAX_BYTES
    return outcome(stack, request)


@settings(max_examples=4 * REQUESTS, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_a_2020_job_with_counts_of_any_size_runs_or_is_clearly_refused(stack, seed):
    rng = random.Random(seed)
    table, method = CensusTable(rng), rng.choice([{"replicates": 2}, {"method": "closed_form"}])
    job = {"release": table.release(rng), "queries": [{"name": "q", "level": table.levels[-1]}], **method}
    reply = send(stack, "/v1/jobs", json=job)
    assert reply.is_success or re.search(
        "nearly so many|add up to more|would take", reply.json()["detail"]
    ), reply.text


def test_a_hierarchical_strategy_on_eleven_binary_attributes_is_stored(stack):
    release = Table((2,) * 11, (2,)).release(random.Random(1), {"type": "matrix", "strategy": "hierarchical"})
    assert send(stack, "/v1/releases", json=release).status_code == 201


def test_hundreds_of_totals_on_a_million_cells_are_refused(stack):
    job = {"release_id": stack.stored[1][1]["release_id"], "queries": [{"name": f"q{i}"} for i in range(500)]}
    assert "of memory" in send(stack, "/v1/job-plans", json=job).json()["detail"]


def packed(kind):
    """A quarter of a gigabyte of one row."""
    if kind == "parquet":
        rows = pa.table({name: pa.repeat(0, 2**20) for name in ("g0", "replicate", "count")})
        with pq.ParquetWriter(file := io.BytesIO(), rows.schema) as writer:
            for _ in range(30):
                writer.write_table(rows)
        return pa.compress(file.getvalue(), "zstd", asbytes=True)
    head, row = (b"g0,replicate,count\n", b"0,0,1\n") if kind == "csv" else (b"", b'{"g0":0,"count":1}\n')
    first, block = (
        pa.compress(text, "zstd", asbytes=True) for text in (head + row, row * (2**23 // len(row)))
    )
    return first + block * 30


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_small_file_that_unpacks_to_very_many_rows_is_refused(stack, kind):
    assert send(stack, "/v1/inspections", files={"counts": packed(kind)}).status_code == 422
    assert send(stack, "/v1/tabulated-estimates", files={"replicates": packed(kind)}).status_code == 422


def test_replicates_that_are_numbered_far_beyond_their_rows_are_refused(stack):
    path = f"/v1/releases/{stack.stored[0][1]['release_id']}/imports"
    files = {"replicates": b"g0,g1,a0,a1,a2,replicate,count\n0,0,0,0,0,100000,1\n"}
    assert "numbered 1, 2, 3" in send(stack, path, files=files).json()["detail"]
    rows = "".join(f"q{i},{number},1\n" for i in range(100) for number in (0, 1))
    files = {"replicates": f"query,replicate,count\n{rows}".encode(), "spec": b'{"replicates": 1000000}'}
    assert "of memory" in send(stack, "/v1/tabulated-estimates", files=files).json()["detail"]
