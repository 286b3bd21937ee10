"""Queries on the kept replicates of real blocks, against reading the same replicates from Parquet.

    python -m benchmarks.kept_queries [--only ri|cook] [--replicates N] [--cache FOLDER] [--workers N]

Each release is one run of the census-2020-pl94 preset on the 2010 counts. Everything goes through the HTTP
API of an embedded server that has answered nothing yet, with a client on the same machine. Rhode Island's
queries take the default interval, `auto`, and Cook County's `census`. `--cache` keeps the jobs for next time.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from checks.servers.stack import Client, Stack
from checks.shared import SHARED
from checks.tables import real_release
from dpvar.estimates.pools import POOL_NODES
from dpvar.mechanisms.simulate import simulate
from dpvar.write.tables import write_release

DATA = SHARED / "data"
LEVELS = ["state", "county", "tract", "block_group", "block"]
AREA_BLOCKS = 2000
CLIENTS, SUSTAINED_SECONDS = 4, 10
COLD_MILLISECONDS = 50


class Case(NamedTuple):
    table: str
    top_level: str
    race: str
    interval: str
    milliseconds: dict[str, int]
    """The targets for the 95th percentile."""
    per_second: int


CASES = {
    "ri": Case("ri_block_2010", "state", "race_ethnicity", "auto", {"one block": 20}, 200),
    "cook": Case(
        "cook_il_block_2010",
        "county",
        "race",
        "census",
        {"one block": 50, "adjoining blocks": 200, "scattered blocks": 200},
        100,
    ),
}


def kept_job(api: Client, folder: Path, replicates: int) -> dict:
    """Uploads the release that is written in `folder`, and runs a job that keeps its replicates."""
    names = {"spec": "spec.json", "counts": "counts.csv", "geographies": "geographies.csv"}
    files = {part: (folder / name).read_bytes() for part, name in names.items()}
    release = api.expect(201, "POST", "/v1/releases", files=files)
    fields = {"queries": [{"name": "all"}], "replicates": replicates, "seed": 1, "keep_replicates": True}
    job = api.submit({"release_id": release["id"], **fields})
    while not job["finished_at"]:
        job = api.expect(200, "GET", f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=60"})
    return job


def bootstrap(api: Client, folder: Path, replicates: int, case: Case) -> str:
    """Runs the job, exports its replicates for the peer, and gives its id."""
    if not (folder / "job").exists():
        write_release(simulate(real_release(case.table, top_level=case.top_level), seed=1), folder)
        job = kept_job(api, folder, replicates)
        export = api.expect(200, "GET", f"/v1/jobs/{job['id']}/replicates?format=parquet")
        (folder / "exported.parquet").write_bytes(export)
        (folder / "job").write_text(job["id"])
    return (folder / "job").read_text()


def block_ids(table: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*(table[name] for name in LEVELS), "/")


def requests(blocks: list[str], case: Case) -> dict[str, Callable[[], str]]:
    """Makers of random requests. Scattered blocks are the worst case: no block group is whole."""
    rng, size = np.random.default_rng(0), min(AREA_BLOCKS, len(blocks))

    def body(**query: object) -> str:
        return json.dumps({"queries": [{"name": "q", "by": [case.race], **query}], "interval": case.interval})

    def district(nodes: np.ndarray) -> str:
        return body(areas=[{"name": "d", "members": [{"geography": blocks[node]} for node in nodes]}])

    return {
        "one block": lambda: body(level="block", geographies=[blocks[rng.integers(len(blocks))]]),
        "adjoining blocks": lambda: district(rng.integers(len(blocks) - size + 1) + np.arange(size)),
        "scattered blocks": lambda: district(rng.choice(len(blocks), size, replace=False)),
    }


def answer(api: Client, job: str, body: str) -> None:
    api.expect(
        200, "POST", f"/v1/jobs/{job}/queries", content=body, headers={"Content-Type": "application/json"}
    )


def from_parquet(path: Path, body: str) -> pa.Table:
    """The peer: the exported replicates, filtered and added up by Arrow. It computes no interval."""
    [query] = json.loads(body)["queries"]
    ids = query.get("geographies") or [member["geography"] for member in query["areas"][0]["members"]]
    tracts = sorted({name.split("/")[2] for name in ids})
    table = pq.read_table(path, filters=[("tract", "in", tracts)], use_threads=False)
    wanted = pc.is_in(block_ids(table), pa.array(ids))
    groups = table.filter(wanted).group_by(["replicate", *query["by"]], use_threads=False)
    return groups.aggregate([("count", "sum")])


def milliseconds(call: Callable[[str], object], bodies: list[str]) -> np.ndarray:
    times = []
    for body in bodies:
        start = time.perf_counter()
        call(body)
        times.append(time.perf_counter() - start)
    return 1000 * np.array(times)


def report(
    what: str, figure: float, unit: str, target: float, *, at_least: bool = False, note: str = ""
) -> bool:
    met = figure >= target if at_least else figure <= target
    goal = f"{'at least' if at_least else 'at most'} {target:g}"
    print(f"{what:<34}{figure:>8.2f} {unit:<6} target {goal:<14}{'met' if met else 'MISSED':<8}{note}")
    return met


def sustained(stack: Stack, job: str, bodies: list[str]) -> tuple[float, float]:
    """Requests a second from clients that never pause, and the server's CPU seconds for each."""
    server = psutil.Process(stack.server.pid)
    start, used = time.perf_counter(), sum(server.cpu_times()[:2])

    def client(number: int) -> int:
        api, sent = stack.client(), 0
        while time.perf_counter() - start < SUSTAINED_SECONDS:
            answer(api, job, bodies[(number + sent * CLIENTS) % len(bodies)])
            sent += 1
        return sent

    with ThreadPoolExecutor(CLIENTS) as pool:
        sent = sum(pool.map(client, range(CLIENTS)))
    return sent / (time.perf_counter() - start), (sum(server.cpu_times()[:2]) - used) / sent


def cold(ask: Callable[[str], object], blocks: list[str], case: Case) -> bool:
    """Each block is the first asked for in its pool. A job works out race ahead, but not that of adults."""

    def times(**query: object) -> np.ndarray:
        common = {"name": "q", "level": "block", "by": [case.race], **query}
        apart = blocks[:: 2 * POOL_NODES]
        return milliseconds(ask, [json.dumps({"queries": [{**common, "geographies": [b]}]}) for b in apart])

    ahead, anew = times(), times(where={"voting_age": ["18_plus"]})
    print(f"adults by race, cold pool: median {np.median(anew[1:]):.0f} ms; {anew[0]:.0f} ms for the first")
    note = f"{ahead[0]:.0f} ms for the first, which opens the job"
    return report("one block by race, cold pool", np.median(ahead[1:]), "ms", COLD_MILLISECONDS, note=note)


def measure(stack: Stack, job: str, folder: Path, case: Case) -> bool:
    options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(LEVELS, pa.string()))
    blocks = block_ids(pyarrow.csv.read_csv(folder / "geographies.csv", convert_options=options)).to_pylist()
    exported, ask = folder / "exported.parquet", partial(answer, stack.api, job)
    numbers = pq.read_table(exported, columns=["replicate"])["replicate"].to_numpy()
    print(f"{case.table}: {len(blocks):,} blocks, {numbers.max()} replicates, interval {case.interval}")
    met, makers = [cold(ask, blocks, case)] if case.interval == "auto" else [], requests(blocks, case)
    for name, target in case.milliseconds.items():
        make = makers[name]
        ours = milliseconds(ask, [make() for _ in range(100)])
        peer = np.median(milliseconds(partial(from_parquet, exported), [make() for _ in range(3)]))
        note = f"first {ours[0]:.0f} ms, median {np.median(ours):.1f} ms, "
        note += f"{peer / np.median(ours):.0f} times as fast as Parquet"
        met.append(report(f"{name} by race, p95", np.percentile(ours, 95), "ms", target, note=note))
    rate, cpu = sustained(stack, job, [makers["one block"]() for _ in range(5000)])
    what, note = f"one block by race, {CLIENTS} clients", f"{1000 * cpu:.1f} ms of the API's CPU for each"
    met.append(report(what, rate, "a sec", case.per_second, at_least=True, note=note))
    cells = np.count_nonzero(numbers)
    stored = sum(
        path.stat().st_size for path in stack.data.rglob("*") if job in path.parts and path.is_file()
    )
    assert stored, f"no files of {job} in {stack.data}"
    note = f"{stored / 1e6:.0f} MB in all of the job's files, over the blocks' {cells:,} cells"
    met.append(report("stored for each non-zero cell", stored / cells, "bytes", 4, note=note))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    if not DATA.exists():
        print(f"skipped: needs the tables of blocks in {DATA}")
        return 0
    met = []
    for name in [options.only] if options.only else CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (options.cache or Path(scratch)) / f"{name}-{options.replicates}"
            folder.mkdir(parents=True, exist_ok=True)
            workers = 0 if (folder / "job").exists() else options.workers
            with Stack(Path(scratch), data_dir=folder / "data", requests_per_second=100_000) as stack:
                stack.serve(workers)
                stack.wait_for_slots(workers)
                job = bootstrap(stack.api, folder, options.replicates, CASES[name])
                met.append(measure(stack, job, folder, CASES[name]))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
