"""Runs jobs on the releases of `checks.releases`."""

import re
import tempfile
from pathlib import Path

import numpy as np

from checks.releases import make_release
from dpvar.analysis.job import KeptJob
from dpvar.estimates.row_tables import as_dicts
from dpvar.jobs.computation import Chunk, NeedsMore
from dpvar.jobs.plan import plan_job
from dpvar.jobs.results import stream
from dpvar.spec.base import parse
from dpvar.spec.job import JobSpec
from dpvar.spec.kept import QueriesRequest

DOCS = Path(__file__).resolve().parents[1] / "docs"

LAPLACE = {"type": "independent", "noise": "laplace", "scale": 2}
GAUSSIAN = {"type": "independent", "noise": "gaussian", "scale": 2}
CLAMPED = {"type": "independent", "noise": "geometric", "scale": 2, "nonnegative": True, "integer": True}


def topdown(by=("a", "b"), **fields):
    measurements = [{"name": "detailed", "by": list(by)}]
    return {"type": "topdown", "noise": "geometric", "scale": 2, "measurements": measurements, **fields}


def job_spec(queries=None, **fields):
    return parse(JobSpec, {"release_id": "r", "queries": queries, "seed": 1, **fields})


def run_into(folder, spec, release, chunk_size=None, chunks=()):
    """Runs a job as a worker would, after any `chunks` that it inherits. Returns its outcome and chunks."""
    computation, chunks = plan_job(spec, release), list(chunks)
    folder.mkdir(exist_ok=True)
    outcome = NeedsMore(computation.total)
    while isinstance(outcome, NeedsMore):
        left = range(chunks[-1].replicates.stop if chunks else 0, outcome.total)
        parts = [left[i : i + chunk_size] for i in range(0, len(left), chunk_size)] if chunk_size else None
        for part in parts or computation.chunks(left):
            chunks.append(Chunk(part, folder / f"chunk-{part.start}"))
            computation.run_chunk(part, chunks[-1].path, lambda done: None)
        outcome = computation.reduce(chunks, folder, lambda done: None)
    return outcome, chunks


def rows_in(folder):
    return as_dicts(stream(folder).read_all())


def run(release, queries=None, chunk_size=None, **fields):
    """A job's rows. One query may be given bare, and need not have a name."""
    if isinstance(queries, dict):
        queries = [{"name": "q", **queries}]
    with tempfile.TemporaryDirectory() as folder:
        run_into(Path(folder), job_spec(queries, **fields), release, chunk_size)
        return rows_in(Path(folder))


def column(rows, name):
    return np.array([row[name] for row in rows], float)


def keep(folder, release, **fields):
    """Runs a job with `keep_replicates`, and opens it."""
    run_into(folder, job_spec([{"name": "total"}], keep_replicates=True, **fields), release)
    return KeptJob.open(folder, release)


def ask(job, queries, **fields):
    if isinstance(queries, dict):
        queries = [{"name": "q", **queries}]
    return as_dicts(job.query(parse(QueriesRequest, {"queries": queries, **fields}))["estimates"])


def area(*members, name="area"):
    """The `areas` of a query with one area. A member is an id, or an id and a weight."""
    listed = [m if isinstance(m, str) else {"geography": m[0], "weight": m[1]} for m in members]
    return {"areas": [{"name": name, "members": listed}]}


def tracts(mechanism, seed=0, high=40, **fields):
    """Two states of two counties of three tracts, with attributes a (3 categories) and b (2)."""
    leaves = [
        f"{s}/{c}/{t}" for s in ("01", "02") for c in ("001", "003") for t in ("000100", "000200", "000300")
    ]
    counts = np.random.default_rng(seed).integers(0, high, (12, 3, 2))
    return make_release(mechanism, counts, leaves, **fields), counts


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)
