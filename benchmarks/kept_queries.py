"""Queries on the kept replicates of Cook County's blocks, against reading the same replicates from Parquet.

    python -m benchmarks.kept_queries [--replicates N] [--tracts N] [--cache FOLDER] [--workers N]

The release is one run of the census-2020-pl94 preset on the 2010 counts. A query's time runs from its JSON
text to the reply's, with the `census` interval. `--cache` keeps the bootstrap for the next run, and
`--tracts` takes only the county's first tracts, for a quick look.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from dpvar.jobs.kept import KeptJob
from dpvar.jobs.plan import plan_job
from dpvar.jobs.runner import run_locally
from dpvar.mechanisms.simulate import simulate
from dpvar.release.model import Release
from dpvar.release.storage import load_release, save_release
from dpvar.replicates.kept import REPLICATES_FILE
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.spec.kept import QueriesRequest
from dpvar.spec.release import ReleaseSpec
from dpvar.tables import Source, read_release

DATA = Path(os.environ.get("DPVAR_TEST_SHARED", Path(__file__).resolve().parents[2] / "shared")) / "data"
LEVELS = ["state", "county", "tract", "block_group", "block"]
RELEASE = {
    "levels": LEVELS,
    "attributes": [{"name": name} for name in ("race", "hispanic", "voting_age")],
    "mechanism": {"type": "preset", "name": "census-2020-pl94"},
}
AREA_BLOCKS = 2000


def cook_county(folder: Path, tracts: int | None) -> Release:
    sources = []
    for suffix in ("csv.gz", "geo.csv.gz"):
        options = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(LEVELS, pa.string()))
        table = pyarrow.csv.read_csv(DATA / f"cook_il_block_2010.{suffix}", convert_options=options)
        if not sources:
            last = pc.unique(table["tract"]).sort()[:tracts][-1]
        pq.write_table(table.filter(pc.less_equal(table["tract"], last)), folder / f"{suffix}.parquet")
        sources.append(Source(suffix, folder / f"{suffix}.parquet"))
    return simulate(read_release(parse(ReleaseSpec, RELEASE), sources[:1], sources[1], truth=True), seed=1)


def kept_job(folder: Path, replicates: int, tracts: int | None, workers: int) -> KeptJob:
    if not (folder / REPLICATES_FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        release = cook_county(folder, tracts)
        save_release(release, folder / "stored")
        job = {"release_id": "cook", "queries": [{"name": "all"}], "replicates": replicates, "seed": 1}
        planner = partial(plan_job, parse(JobSpec, {**job, "keep_replicates": True}))
        run_locally(planner, release, folder, workers=workers)
    return KeptJob(folder, load_release(folder / "stored"))


def requests(job: KeptJob) -> dict[str, Callable[[], str]]:
    """Makers of random requests. Scattered blocks are the worst case: no block group is whole."""
    rng, blocks = np.random.default_rng(0), job.release.tree.ids[-1]
    size = min(AREA_BLOCKS, len(blocks))

    def body(**query: object) -> str:
        return json.dumps({"queries": [{"name": "q", "by": ["race"], **query}], "interval": "census"})

    def district(nodes: np.ndarray) -> str:
        return body(
            areas=[{"name": "d", "members": [{"geography": b} for b in blocks.take(nodes).to_pylist()]}]
        )

    return {
        "one block": lambda: body(level="block", geographies=[blocks[rng.integers(len(blocks))].as_py()]),
        "adjoining blocks": lambda: district(rng.integers(len(blocks) - size + 1) + np.arange(size)),
        "scattered blocks": lambda: district(rng.choice(len(blocks), size, replace=False)),
    }


def answer(job: KeptJob, body: str) -> str:
    return json.dumps(job.query(parse(QueriesRequest, json.loads(body))))


def from_parquet(path: Path, body: str) -> pa.Table:
    """The peer: the exported replicates, filtered and added up by Arrow. It computes no interval."""
    [query] = json.loads(body)["queries"]
    ids = query.get("geographies") or [member["geography"] for member in query["areas"][0]["members"]]
    tracts = sorted({name.split("/")[2] for name in ids})
    table = pq.read_table(path, filters=[("tract", "in", tracts)], use_threads=False)
    wanted = pc.is_in(pc.binary_join_element_wise(*(table[name] for name in LEVELS), "/"), pa.array(ids))
    return (
        table.filter(wanted).group_by(["replicate", "race"], use_threads=False).aggregate([("count", "sum")])
    )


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


def measure(job: KeptJob, folder: Path) -> bool:
    blocks, exported = len(job.release.tree.ids[-1]), folder / "exported.parquet"
    print(f"{blocks:,} blocks, {job.release.schema.size} cells, {job.kept.replicates} replicates")
    if not exported.exists():
        reader = job.histograms()
        with pq.ParquetWriter(exported, reader.schema) as writer:
            for batch in reader:
                writer.write_batch(batch)
    met, makers = [], requests(job)
    for (name, make), times, target in zip(makers.items(), (300, 60, 60), (50, 200, 200), strict=True):
        answer(job, make())
        ours = milliseconds(partial(answer, job), [make() for _ in range(times)])
        peer = np.median(milliseconds(partial(from_parquet, exported), [make() for _ in range(3)]))
        note = f"median {np.median(ours):.1f} ms, {peer / np.median(ours):.0f} times as fast as Parquet"
        met.append(report(f"{name} by race, p95", np.percentile(ours, 95), "ms", target, note=note))
    rate = 1000 / milliseconds(partial(answer, job), [makers["one block"]() for _ in range(2000)]).mean()
    met.append(report("one block by race, on one thread", rate, "a sec", 100, at_least=True))
    cells = job.kept.entries(job.release.tree.leaf_depth, np.arange(blocks)).sum()
    stored = (folder / REPLICATES_FILE).stat().st_size
    note = f"{stored / 1e6:.0f} MB for all levels, over the blocks' {cells:,} cells"
    met.append(report("stored for each non-zero cell", stored / cells, "bytes", 4, note=note))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--tracts", type=int)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    if not DATA.exists():
        print(f"skipped: needs Cook County's tables in {DATA}")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.cache or Path(scratch)) / f"cook-{options.tracts or 'all'}-{options.replicates}"
        return (
            0 if measure(kept_job(folder, options.replicates, options.tracts, options.workers), folder) else 1
        )


if __name__ == "__main__":
    sys.exit(main())
