"""A job that cannot finish ends with a reason, and takes nothing else with it."""

import itertools
import subprocess
import time
from contextlib import ExitStack

import pytest

import dpvar
from checks.servers.infrastructure import Redis, eventually
from checks.servers.inside import inside
from checks.servers.stack import TOWNS, Stack

pytestmark = pytest.mark.slow

SEEDS = itertools.count(100)
JOB = {**TOWNS, "replicates": 40}


@pytest.fixture(scope="module", params=["embedded", "redis"])
def stack(request, tmp_path_factory):
    with ExitStack() as cleanup:
        settings = {"lease_seconds": 2, "max_attempts": 2, "hang_seconds": 6}
        if request.param == "redis":
            settings["broker_url"] = cleanup.enter_context(Redis()).url
        stack = cleanup.enter_context(Stack(tmp_path_factory.mktemp("bad"), faulty=True, **settings))
        stack.serve(workers=2 if request.param == "embedded" else 0)
        if request.param == "redis":
            stack.worker(concurrency=2)
        stack.wait_for_slots(2)
        yield stack


def with_fault(stack, do, at, **fields):
    stack.fault(seed := next(SEEDS), do, at)
    return seed, stack.api.submit({**JOB, "seed": seed, **fields})


@pytest.mark.parametrize(
    ("do", "kind"),
    [
        ("crash", "worker-lost"),
        ("raise", "internal"),
        ("hang", "hung"),
        ("hang holding the interpreter", "worker-lost"),
    ],
)
def test_a_chunk_that_always_fails_ends_its_own_job(stack, do, kind):
    seed, doomed = with_fault(stack, do, [20])
    stack.struck(seed)
    other = stack.api.submit(JOB)
    job = stack.api.ended(doomed)
    assert (job["status"], job["error"]["type"]) == ("failed", kind)
    assert job["error"]["detail"].startswith("Replicates 20 to 29 failed 2 times: ")
    assert stack.runs(seed).count(20) == 2
    assert stack.api.rows(other) == dpvar.estimate(JOB).rows()
    assert "8675309" not in stack.log()
    eventually(
        lambda: not (stack.data / "arrays/jobs" / job["id"] / "chunks").exists(), what="its files to go"
    )
    # Both processes are back.
    seed, probe = with_fault(stack, "hold", [0, 10])
    stack.struck(seed, 2)
    stack.mend(seed)
    assert stack.api.rows(probe)


@pytest.mark.parametrize("do", ["hold", "hang"])
def test_cancelling_frees_the_workers_within_five_seconds(stack, do):
    seed, job = with_fault(stack, do, [0, 10])
    pids = stack.struck(seed, 2)
    stack.api.expect(200, "POST", f"/v1/jobs/{job['id']}/cancel")

    def stopped():
        lines = [line for line in stack.log().splitlines() if job["id"] in line]
        return sum("task stopped" in line or "told to stop" in line for line in lines) == len(pids)

    eventually(stopped, 5, "both workers to let go")
    assert stack.api.run(JOB)
    assert stack.runs(seed) == [0, 10]


def test_a_small_job_does_not_wait_behind_a_large_one(stack):
    large = stack.api.submit({**JOB, "replicates": 50_000, "solver": "highs"})
    eventually(lambda: stack.api.get(f"/v1/jobs/{large['id']}").json()["progress"]["done"])
    assert stack.api.run(JOB)
    assert stack.api.expect(200, "POST", f"/v1/jobs/{large['id']}/cancel")["progress"]["done"] < 2000


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a tmpfs; run as root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk):
    with pytest.raises(OSError, match="No space"):
        (disk / "ballast").write_bytes(bytes(2**24))


@pytest.mark.parametrize("holding", ["storage_url", "data_dir"])
def test_a_full_disk_gives_a_clear_error_and_corrupts_nothing(tmp_path, small_disk, holding):
    expected = dpvar.estimate(JOB).rows()
    with Stack(
        tmp_path, faulty=True, lease_seconds=2, max_attempts=2, **{holding: small_disk / "dpvar"}
    ) as stack:
        stack.serve(workers=1)
        earlier = stack.api.ended(stack.api.submit(JOB))
        stack.fault(JOB["seed"], "hold", [20])
        caught = stack.api.submit(JOB)
        stack.struck(JOB["seed"])
        fill(small_disk)
        stack.mend(JOB["seed"])
        assert (
            "disk is full" in stack.api.expect(507, "POST", "/v1/releases", json=TOWNS["release"])["detail"]
        )
        assert stack.api.rows(earlier) == expected
        if holding == "storage_url":
            assert stack.api.ended(caught)["error"]["type"] == "disk-full"
        time.sleep(1)
        (small_disk / "ballast").unlink()
        # With the records on the full disk too, the failure cannot even be noted, and the job waits instead.
        if (job := stack.api.ended(caught))["status"] == "succeeded":
            assert stack.api.rows(job) == expected
        else:
            assert job["error"]["type"] == "disk-full"
        assert stack.api.run(JOB) == expected
        assert len(stack.api.get("/v1/releases").json()["releases"]) == 3


def test_a_disk_that_something_else_filled_is_not_ready_and_jobs_can_still_be_deleted(small_disk):
    with inside(small_disk / "dpvar") as server:
        api, jobs = server.api, [server.run(JOB)["id"] for _ in range(3)]
        api.expect(200, "PUT", f"/v1/jobs/{jobs[0]}/pin")
        api.expect(200, "GET", "/readyz?only=disk")
        fill(small_disk)
        assert "disk: The server's disk is full" in api.expect(503, "GET", "/readyz")["detail"]
        api.expect(200, "DELETE", f"/v1/jobs/{jobs[0]}/pin")
        for job in jobs:
            api.expect(204, "DELETE", f"/v1/jobs/{job}")
        assert not list(server.arrays.glob("*/*_*"))


def test_a_workbook_that_the_temporary_folder_cannot_hold_is_a_507(tmp_path, small_disk):
    with Stack(tmp_path) as stack:
        stack.env["TMPDIR"] = str(small_disk)
        stack.serve(workers=1)
        path = f"/v1/jobs/{stack.api.ended(stack.api.submit(JOB))['id']}/estimates?format=xlsx"
        stack.api.expect(200, "GET", path)
        fill(small_disk)
        stack.api.expect(507, "GET", path)
