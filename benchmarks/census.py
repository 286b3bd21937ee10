"""The whole 1940-shaped census through the HTTP API, against NumPy drawing its noise; then one district.

    python -m benchmarks.census [--replicates N]

The server is embedded, with two workers. A replicate's cost is the CPU time of the server and its workers
over the whole job, reduction included, divided by the replicates. The job asks for the total and the six
races in each of the 134,857 districts.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from checks.servers.stack import Stack
from checks.shared import SHARED
from checks.tables import SPEC_1940, file_1940

CELLS = 323_656_800
QUERIES = [{"name": "total", "level": "district"}, {"name": "race", "level": "district", "by": ["race"]}]
DISTRICTS = ["05/003/0002", "25/010/0001", "44/002/0003"]


def numpy_seconds():
    """The CPU time of two geometric variates for each cell, at the detailed measurement's scale."""
    rng, blocks, started = np.random.default_rng(0), 1200, time.process_time()
    for _ in range(2 * blocks):
        rng.geometric(-np.expm1(-1 / 80), CELLS // blocks)
    return time.process_time() - started


def processes(stack):
    server = psutil.Process(stack.server.pid)
    return [server, *server.children(recursive=True)]


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def timed_job(stack, job):
    """The finished job, its wall time, and the CPU time of all the server's processes."""

    def cpu():
        return sum(sum(process.cpu_times()[:2]) for process in processes(stack))

    before, started = cpu(), time.perf_counter()
    job = stack.api.submit(job)
    while not job["finished_at"]:
        job = stack.api.expect(200, "GET", f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=60"})
    if job["status"] != "succeeded":
        raise SystemExit(job)
    return job, time.perf_counter() - started, cpu() - before


def upload(stack, spec, **paths):
    started = time.perf_counter()
    files = {part: path.read_bytes() for part, path in paths.items()} | {"spec": json.dumps(spec).encode()}
    return stack.api.expect(201, "POST", "/v1/releases", files=files)["id"], time.perf_counter() - started


def us_counties(stack):
    job, data = json.loads((SHARED / "examples/us_counties.json").read_text()), SHARED / "data"
    files = {"counts": data / "us_county_2010.csv.gz", "geographies": data / "us_county_2010.geo.csv.gz"}
    release, _ = upload(stack, job.pop("release"), **files)
    print(
        f"US counties, 100 replicates: {timed_job(stack, job | {'release_id': release})[1]:.1f} s (target 30)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replicates", type=int, default=100)
    replicates = parser.parse_args().replicates
    counts, peer = file_1940(), numpy_seconds()
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
        stack.serve(workers=2)
        stack.wait_for_slots(2)
        us_counties(stack)
        release, seconds = upload(stack, SPEC_1940, counts=counts)
        print(f"upload: {seconds:.1f} s (target 60)")
        common = {"release_id": release, "replicates": replicates, "seed": 1}
        job, full, cpu = timed_job(stack, common | {"queries": QUERIES})
        each, peak = cpu / replicates, max(map(peak_bytes, processes(stack)[1:]))
        print(f"full job: {full:.1f} s; estimated {job['cost']['cpu_seconds']:.0f} CPU s, used {cpu:.0f}")
        print(f"solved: {job['diagnostics']}")
        print(f"a replicate: {each:.2f} CPU s, {each / peer:.3f} of NumPy's {peer:.1f} s (target 0.16)")
        print(f"largest worker: {peak / 1e9:.2f} GB (target 2)")
        for interval, target in (("census", 50), ("auto", 20)):
            times = [
                timed_job(
                    stack,
                    common | {"interval": interval, "queries": [q | {"geographies": [one]} for q in QUERIES]},
                )[1]
                for one in DISTRICTS
            ]
            shown = ", ".join(f"{seconds:.2f} s (1/{full / seconds:.0f})" for seconds in times)
            print(f"one district, {interval}: {shown} (target 1/{target})", flush=True)


if __name__ == "__main__":
    main()
