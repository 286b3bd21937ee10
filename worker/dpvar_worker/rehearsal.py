"""A tiny job that a process runs at its start, so that no caller waits for libraries to load."""

import tempfile
from pathlib import Path

from dpvar.jobs.computation import Chunk, Computation
from dpvar.jobs.plan import plan_job
from dpvar.read import read_release
from dpvar.spec.job import JobSpec
from dpvar.spec.release import ReleaseSpec
from dpvar.summary import summarize

_RELEASE = {
    "levels": ["place"],
    "mechanism": {"type": "independent", "noise": "geometric", "epsilon": 1, "neighbors": "bounded"},
    "counts": [{"place": "a", "count": 1}, {"place": "b", "count": 2}],
}


def plan() -> Computation:
    """The part that the API does."""
    release = read_release(ReleaseSpec.model_validate(_RELEASE))
    summarize(release)
    return plan_job(JobSpec(release_id="rehearsal", replicates=2, seed=0), release)


def run() -> None:
    computation = plan()
    with tempfile.TemporaryDirectory(prefix="dpvar-") as folder:
        chunk = Chunk(range(computation.total), Path(folder, "chunk"))
        computation.run_chunk(chunk.replicates, chunk.path, lambda _: None)
        computation.reduce([chunk], Path(folder), lambda _: None)
