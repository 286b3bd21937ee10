"""One caller's one-row query, idle and while a token sends the heaviest queries that it may.

    python -m benchmarks.fairness [--replicates N] [--seconds S] [--cache FOLDER]

The job keeps replicates of Illinois's tracts. Each kind of heavy query is grown until the server refuses it,
and then sent on four connections, from another process. `--cache` keeps the job for the next run.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Event
from pathlib import Path

import httpx
import numpy as np
import psutil

from benchmarks.kept_queries import kept_job
from checks.servers.stack import Client, Stack, dpvar
from checks.tables import real_release
from dpvar.write.tables import write_release

CONNECTIONS, RELEASES = 4, 200
ALL = ["race", "hispanic", "voting_age"]
JSON = {"Content-Type": "application/json"}


def kinds(tracts: list[str]) -> dict[str, tuple[str, Callable[[int], list[dict]]]]:
    """The route of each, and its queries at a size."""

    def areas(count: int, members: int) -> list[dict]:
        spread = [[tracts[(i + 7 * j) % len(tracts)] for j in range(members)] for i in range(count)]
        return [{"name": str(i), "members": some} for i, some in enumerate(spread)]

    def detail(count: int) -> list[dict]:
        return [{"name": "q", "level": "tract", "geographies": tracts[:count], "by": ALL}]

    return {
        "shares in one-tract areas": (
            "queries",
            lambda n: [{"name": "q", "areas": areas(n, 1), "by": ALL, "share_of": {}}],
        ),
        "totals in large areas": ("queries", lambda n: [{"name": "q", "areas": areas(n, 400)}]),
        "tracts by all attributes": ("queries", detail),
        "one-row queries": (
            "queries",
            lambda n: [{"name": str(i), "level": "tract", "geographies": [tracts[i]]} for i in range(n)],
        ),
        "replicates of rows": ("row-replicates", detail),
    }


def heaviest(api: Client, path: str, queries: Callable[[int], list[dict]], census: bool) -> tuple[int, str]:
    """The largest size that is answered, to within a tenth. A refusal is quick, so it starts from above."""
    size = 2000
    while size:
        # Without pools, more rows are allowed.
        body = json.dumps({"queries": queries(size)} | ({"interval": "census"} if census else {}))
        with api.stream("POST", path, content=body, headers=JSON) as reply:
            if reply.is_success:
                return size, body
            assert reply.status_code in (413, 422), reply.read()
        size = int(size * 0.9)
    raise SystemExit("No size was answered.")


def flood(url: str, token: str, path: str, body: str, started: Event) -> None:
    """Until the process is ended."""

    def ask(_: int) -> None:
        with Client(url, token) as api:
            while True:
                started.set()
                with api.stream("POST", path, content=body, headers=JSON) as reply:
                    for _ in reply.raise_for_status().iter_raw():
                        pass

    with ThreadPoolExecutor(CONNECTIONS) as connections:
        list(connections.map(ask, range(CONNECTIONS)))


def latency(api: httpx.Client, job: str, tracts: list[str], seconds: float) -> float:
    """The 95th percentile, with random pauses so that requests do not fall in step with the heavy ones."""
    rng, times, end = np.random.default_rng(0), [], time.monotonic() + seconds
    while time.monotonic() < end:
        query = {"name": "q", "level": "tract", "geographies": [rng.choice(tracts)]}
        began = time.perf_counter()
        api.post(f"{job}/queries", json={"queries": [query]}).raise_for_status()
        times.append(time.perf_counter() - began)
        time.sleep(rng.uniform(0, 0.1))
    return float(np.percentile(times, 95))


def prepared(stack: Stack, folder: Path, replicates: int) -> dict:
    if not (folder / "job.json").exists():
        key = dpvar("keys", "create", env=stack.env).stdout.strip()
        api, release = stack.client(key), real_release("dp_il_tract_2020", top_level="state")
        write_release(release, folder)
        path = f"/v1/jobs/{kept_job(api, folder, replicates)['id']}"
        token = api.expect(201, "POST", f"{path}/tokens")["token"]
        about = {"key": key, "token": token, "path": path, "tracts": release.tree.ids[-1].to_pylist()}
        (folder / "job.json").write_text(json.dumps(about))
    return json.loads((folder / "job.json").read_text())


def descriptors(stack: Stack, api: Client) -> int:
    """After that many releases of five levels were each uploaded and used."""
    levels = list("abcde")
    mechanism = {"type": "independent", "noise": "laplace", "scale": 1}
    release = {
        "levels": levels,
        "mechanism": mechanism,
        "counts": [dict.fromkeys(levels, "1") | {"count": 1}],
    }
    stored = [api.expect(201, "POST", "/v1/releases", json=release)["id"] for _ in range(RELEASES)]
    for name in stored:
        api.expect(200, "POST", "/v1/job-plans", json={"release_id": name})
    count = psutil.Process(stack.server.pid).num_fds()
    for name in stored:
        api.expect(204, "DELETE", f"/v1/releases/{name}")
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--seconds", type=float, default=15)
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.cache or Path(scratch)).mkdir(exist_ok=True)
        with Stack(Path(scratch), data_dir=folder / "data", requests_per_second=1000) as stack:
            stack.serve(workers=0 if (folder / "job.json").exists() else 2)
            job, server = prepared(stack, folder, options.replicates), psutil.Process(stack.server.pid)
            api, tracts = stack.client(job["key"]), job["tracts"]
            latency(api, job["path"], tracts, 1)
            idle = latency(api, job["path"], tracts, options.seconds)
            print(f"idle: {idle * 1000:.1f} ms at the 95th percentile")
            ratios, spawning = [], multiprocessing.get_context("spawn")
            for name, (route, queries) in kinds(tracts).items():
                path, started = f"{job['path']}/{route}", spawning.Event()
                size, body = heaviest(
                    stack.client(job["token"]), path, queries, census=name.startswith("tracts")
                )
                sender = spawning.Process(target=flood, args=(stack.url, job["token"], path, body, started))
                sender.start()
                started.wait(60)
                ratios.append(latency(api, job["path"], tracts, options.seconds) / idle)
                assert sender.is_alive(), "the heavy queries were refused"
                sender.terminate()
                sender.join()
                memory = server.memory_info().rss / 1e6
                print(f"{name} ({size:,}): {ratios[-1]:.1f} times idle; API at {memory:.0f} MB")
            count = descriptors(stack, api)
            print(f"{RELEASES} releases: {count} descriptors")
    if max(ratios) > 10 or count >= 300:
        raise SystemExit("The targets are 10 times idle, and under 300 descriptors.")


if __name__ == "__main__":
    main()
