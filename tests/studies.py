"""Runs studies on the releases of `checks.releases`."""

import tempfile
from pathlib import Path

from dpvar.jobs.computation import Chunk
from dpvar.spec.base import parse
from dpvar.spec.study import StudySpec
from dpvar.studies.plan import plan_study
from dpvar.studies.report import REPORT_FILE, StudyReport

SMALL = {"runs": 12, "replicates": 12, "releases": 2}


def planned(truth, /, queries=None, **fields):
    """One query may be given bare, and need not have a name."""
    if isinstance(queries, dict):
        queries = [{"name": "q", **queries}]
    spec = parse(StudySpec, {"release_id": "r", "queries": queries, "seed": 1, **fields})
    return plan_study(spec, truth, page=False)


def run_chunks(computation, folder, parts):
    chunks = [Chunk(part, folder / f"chunk-{part.start}") for part in parts]
    for chunk in reversed(chunks):
        computation.run_chunk(chunk.replicates, chunk.path, lambda done: None)
    return chunks


def study(truth, /, queries=None, chunk_size=None, **fields):
    """The report. The chunks run last to first, and another computation reduces them, as on workers."""
    computation = planned(truth, queries, **fields)
    whole = range(computation.total)
    parts = (
        [whole[i : i + chunk_size] for i in whole[::chunk_size]] if chunk_size else computation.chunks(whole)
    )
    with tempfile.TemporaryDirectory() as scratch:
        chunks = run_chunks(computation, Path(scratch), parts)
        planned(truth, queries, **fields).reduce(chunks, Path(scratch), lambda done: None)
        return StudyReport.model_validate_json((Path(scratch) / REPORT_FILE).read_bytes())


def one(rows, level=None, count_class="all", **fields):
    fields |= {"level": level, "count_class": count_class}
    [found] = [row for row in rows if all(getattr(row, name) == value for name, value in fields.items())]
    return found
