"""How a job's time and memory grow with geographies and replicates, and two extreme shapes.

    python -m benchmarks.scaling

Each job runs in a fresh process, from its stored release to its result. Memory is the growth of the peak
resident size beyond that of a warmed-up process.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from dpvar.assembly import assemble, open_release
from dpvar.jobs.plan import plan_job
from dpvar.jobs.runner import run_locally
from dpvar.mechanisms import warm_up
from dpvar.release.histograms import Histograms
from dpvar.release.schema import Attribute, Schema
from dpvar.release.storage import save_release
from dpvar.release.tree import Tree
from dpvar.spec.job import JobSpec
from dpvar.spec.release import ReleaseSpec

MECHANISM = {
    "type": "topdown",
    "noise": "geometric",
    "epsilon": 1,
    "neighbors": "bounded",
    "measurements": [
        {"name": "detailed", "by": ["a", "b"], "share": 0.5},
        {"name": "a", "by": ["a"], "share": 0.5},
    ],
    "invariants": [{"level": "root"}],
}


def synthetic(folder, parents, children, side):
    """Each leaf has 300 people, over a few dozen cells of a `side` x `side` schema."""
    rng, leaves = np.random.default_rng(0), parents * children
    cells = rng.permutation(side**2)[np.minimum(rng.zipf(1.6, leaves * 300), side**2) - 1]
    entries = (np.ones(len(cells)), (np.repeat(np.arange(leaves), 300), cells))
    counts = Histograms.from_matrix(sparse.coo_array(entries, shape=(leaves, side**2)))
    codes = {
        "county": [f"{i // children:05}" for i in range(leaves)],
        "tract": [f"{i:07}" for i in range(leaves)],
    }
    schema = Schema(tuple(Attribute(name, tuple(map(str, range(side)))) for name in "ab"))
    spec = ReleaseSpec.model_validate({"levels": list(codes), "mechanism": MECHANISM})
    save_release(assemble(spec, schema, Tree.from_leaves(pa.table(codes)), counts, pa.table({}), ()), folder)


def measure(folder, replicates):
    warm_up()
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    spec = JobSpec(
        release_id="r", queries=[{"name": "total", "level": "tract"}], replicates=replicates, seed=1
    )
    _, tally = run_locally(partial(plan_job, spec), open_release(folder), folder)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.process_time() - started, grown / 1e3, tally


def case(name, parents, children, side, replicates):
    with tempfile.TemporaryDirectory() as folder:
        # A process inherits its parent's peak, so the table is made in one of its own.
        for task, arguments in ((synthetic, (parents, children, side)), (measure, (replicates,))):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                result = pool.submit(task, Path(folder), *arguments).result()
    seconds, megabytes, tally = result
    print(f"{name}: {seconds:.1f} CPU s, {megabytes:.0f} MB; {tally}", flush=True)
    return np.array([seconds, megabytes])


def main():
    small = case("6,000 leaves, 20 replicates", 200, 30, 6, 20)
    large = case("60,000 leaves, 20 replicates", 2000, 30, 6, 20)
    print(
        "ten times the geographies: {:.1f} times the time, {:.1f} the memory (target 12)".format(
            *large / small
        )
    )
    few, many = (case(f"1,500 leaves, {n:,} replicates", 50, 30, 6, n) for n in (500, 2000))
    print(f"four times the replicates: {many[1] / few[1]:.1f} times the memory")
    case("a parent with 5,000 children, 10 replicates", 1, 5000, 6, 10)
    case("a million cells, 4 replicates", 10, 10, 1000, 4)


if __name__ == "__main__":
    main()
