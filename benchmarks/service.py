"""What the service adds to a job: latency, overhead, start-up, and its behaviour under load.

    python -m benchmarks.service [PART...] [--redis] [--seconds S] [--rounds N] [--jobs N]

The parts are latency, overhead, counties, load and start; all by default. `--redis` uses Celery, Redis and
PostgreSQL in place of the embedded server. Clients run on the same machine, and take their share of it.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import dpvar
from checks.servers.infrastructure import Postgres, Redis
from checks.servers.stack import TOWNS, WAIT, Stack
from checks.shared import SHARED
from dpvar.allocator import reuse_freed_memory
from dpvar_service import examples

COUNTS, GEOGRAPHIES = (SHARED / f"data/us_county_2010{kind}.csv.gz" for kind in ("", ".geo"))


def report(what: str, figure: str, target: str) -> None:
    print(f"{what:<64}{figure:>14}   target: {target}", flush=True)


@contextmanager
def running(redis: bool, workers: int = 2) -> Iterator[Stack]:
    with ExitStack() as cleanup:
        settings = {}
        if redis:
            settings["broker_url"] = cleanup.enter_context(Redis()).url
            settings["database_url"] = cleanup.enter_context(Postgres()).new_database()
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        stack = cleanup.enter_context(Stack(folder, **settings))
        stack.parents = [
            stack.serve(0 if redis else workers),
            *(stack.worker() for _ in range(workers * redis)),
        ]
        stack.wait_for_slots(workers)
        for job in [stack.api.submit(TOWNS) for _ in range(2 * workers)]:
            stack.api.rows(job)
        yield stack


def seconds_for(stack: Stack, job: dict[str, Any]) -> float:
    began = time.perf_counter()
    record = stack.api.submit(job, **WAIT)
    while record["status"] != "succeeded":
        assert not record["finished_at"], record
        record = stack.api.get(f"/v1/jobs/{record['id']}", headers=WAIT).json()
    return time.perf_counter() - began


def counties_job() -> dict[str, Any]:
    return dict(json.loads((SHARED / "examples/us_counties.json").read_text()))


def uploaded(stack: Stack, job: dict[str, Any]) -> dict[str, Any]:
    files = {
        "spec": json.dumps(job["release"]).encode(),
        "counts": COUNTS.read_bytes(),
        "geographies": GEOGRAPHIES.read_bytes(),
    }
    return {
        **job,
        "release": None,
        "release_id": stack.api.expect(201, "POST", "/v1/releases", files=files)["id"],
    }


def latency(options: argparse.Namespace) -> None:
    with running(options.redis) as stack:
        times = [seconds_for(stack, {**examples.JOB, "keep_replicates": False}) for _ in range(40)]
    for name, share in (("median", 50), ("95th percentile", 95)):
        report(f"A tiny job with Prefer: wait, {name}", f"{np.percentile(times, share):.3f} s", "under 0.3 s")


def counties(options: argparse.Namespace) -> None:
    with running(options.redis) as stack:
        seconds = seconds_for(stack, uploaded(stack, counties_job()))
    report("US counties, 100 replicates, two workers", f"{seconds:.1f} s", "under 30 s")


def overhead(options: argparse.Namespace) -> None:
    def in_process(replicates: int) -> float:
        began = time.perf_counter()
        dpvar.estimate({**counties_job(), "replicates": replicates}, COUNTS, GEOGRAPHIES)
        return time.perf_counter() - began

    reuse_freed_memory()  # As a worker does.
    in_process(2)
    replicates = round(options.seconds * 1000 / in_process(1000))
    rounds = []
    for _ in range(options.rounds):
        rounds.append([in_process(replicates)])
        for workers in (1, 2):
            with running(options.redis, workers) as stack:
                # The upload counts, since the call in this process reads the files too.
                began = time.perf_counter()
                seconds_for(stack, uploaded(stack, {**counties_job(), "replicates": replicates}))
                seconds = time.perf_counter() - began
                rounds[-1] += [seconds, stack.api.get("/v1/jobs").json()["jobs"][0]["work_seconds"]]
    bare, one, work_of_one, two, work_of_two = np.array(rounds).T
    added = " ".join(f"{share:+.1%}" for share in one / bare - 1)
    report(f"Added to a job of {np.median(bare):.0f} s by queue, store and HTTP", added, "at most 10%")
    report("Two workers against one", " ".join(f"{ratio:.2f}" for ratio in one / two), "at least 1.8")
    # A shared machine's speed drifts from one job to the next. These two come from within one job each.
    outside = " ".join(f"{share:+.1%}" for share in one / work_of_one - 1)
    report("One worker's job, beyond the time in its tasks", outside, "none")
    report("Workers busy, on average, of two", " ".join(f"{n:.2f}" for n in work_of_two / two), "none")


def load(options: argparse.Namespace) -> None:
    clients, reads = 20, []

    def client(number: int) -> list[dict[str, Any]]:
        api = apis[number]
        spec = {**TOWNS, "release": None, "release_id": release, "keep_replicates": False, "replicates": 1000}
        waiting, ended = [api.submit({**spec, "seed": i}) for i in range(number, options.jobs, clients)], []
        while waiting:
            began = time.perf_counter()
            job = api.get(f"/v1/jobs/{waiting[0]['id']}").json()
            reads.append(time.perf_counter() - began)
            if job["finished_at"]:
                ended.append(job)
                waiting.pop(0)
            time.sleep(0.2)
        return ended

    def memory() -> float:
        parents = [psutil.Process(parent.pid) for parent in stack.parents]
        return (
            sum(p.memory_full_info().pss for top in parents for p in (top, *top.children(recursive=True)))
            / 2**20
        )

    with running(options.redis) as stack, ThreadPoolExecutor(clients) as pool:
        release = stack.api.expect(201, "POST", "/v1/releases", json=TOWNS["release"])["id"]
        apis, jobs, sizes = [stack.client() for _ in range(clients)], [], []
        for _ in range(3):
            jobs += [job for some in pool.map(client, range(clients)) for job in some]
            sizes.append(memory())
        ends = [json.loads(line)["job_id"] for line in stack.log().splitlines() if "job succeeded" in line]
    once = sum(
        job["status"] == "succeeded" and ends.count(job["id"]) == 1 and not job["retries"] for job in jobs
    )
    report(
        f"Jobs that finished exactly once, in 3 rounds from {clients} clients",
        f"{once} of {len(jobs)}",
        "all",
    )
    report(
        "Status reads meanwhile, 99th percentile", f"{np.percentile(reads, 99) * 1000:.0f} ms", "under 100 ms"
    )
    report("Memory of all processes after each round, MiB", " ".join(f"{size:.0f}" for size in sizes), "flat")


def start(_: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, target in (("first", "15 s"), ("later", "5 s")):
            with Stack(Path(folder, name), data_dir=Path(folder, "data")) as stack:
                stack.env["NUMBA_CACHE_DIR"] = str(Path(folder, "numba"))
                began = time.perf_counter()
                stack.serve(workers=2)
                seconds_for(stack, TOWNS)
                report(
                    f"From a {name} start to the first answer",
                    f"{time.perf_counter() - began:.1f} s",
                    f"under {target}",
                )


def main() -> None:
    parts = {part.__name__: part for part in (latency, overhead, counties, load, start)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--redis", action="store_true")
    parser.add_argument("--seconds", type=float, default=60, help="the length of the job in `overhead`")
    parser.add_argument("--rounds", type=int, default=3, help="how often `overhead` is measured")
    parser.add_argument("--jobs", type=int, default=500, help="jobs in each round of `load`")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(parts)}")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
