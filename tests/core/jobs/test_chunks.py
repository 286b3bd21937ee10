import tracemalloc

import numpy as np
import pytest

from checks.jobs import CLAMPED, LAPLACE, area, job_spec, run, run_into, topdown, tracts
from checks.releases import make_release
from dpvar.estimates import pools
from dpvar.jobs import bootstrap
from dpvar.jobs.plan import plan_job
from dpvar.queries import compiled, tabulation
from tests.speed import first_quick

MECHANISMS = {
    "laplace": LAPLACE,
    "clamped": CLAMPED,
    "topdown": topdown(),
    "unrounded": topdown(integer=False),
}
DISTRICT = area(("01/001", 0.1), ("01/003/000100", 0.7), ("02/001/000200", 0.3), ("02/003/000300", 1 / 3))
QUERIES = [
    {"name": "cells", "level": "tract", "by": ["a", "b"]},
    {"name": "area", **DISTRICT, "sum": [{"weight": 0.1}, {"where": {"a": ["a1"]}, "weight": 1 / 7}]},
    {"name": "share", "level": "county", "by": ["a"], "share_of": {}},
    {"name": "median", **DISTRICT, "by": ["b"], "quantile": {"attribute": "a", "edges": [0, 1, 5, 9]}},
]


@pytest.mark.parametrize("mechanism", first_quick(MECHANISMS))
def test_numbers_are_identical_for_any_chunks_batches_pieces_and_other_queries(mechanism, monkeypatch):
    release, _ = tracts(MECHANISMS[mechanism])
    expected = run(release, QUERIES, replicates=33)
    for size in (1, 7):
        assert run(release, QUERIES, replicates=33, chunk_size=size) == expected
    assert [row for query in QUERIES for row in run(release, [query], replicates=33)] == expected
    monkeypatch.setattr(bootstrap, "_ANSWERS_IN_A_BATCH", 300)
    monkeypatch.setattr(compiled, "_VALUES_IN_A_PIECE", 140)
    monkeypatch.setattr(tabulation, "_ROWS_AT_ONCE", 1)
    assert run(release, QUERIES, replicates=33) == expected


def test_only_the_ancestors_of_what_is_asked_are_solved(tmp_path):
    release, _ = tracts(topdown())

    def problems(interval="census", **query):
        job = plan_job(job_spec([{"name": "q", **query}], interval=interval), release)
        tally = job.run_chunk(range(1), tmp_path / "c", print)
        return tally.kernel + tally.highs

    assert problems(level="tract") == 1 + 1 + 2 + 4
    assert problems(level="tract", geographies=["02/001/000100"]) == 4
    assert problems("auto", level="county", geographies=["02/001"]) == 1 + 1 + 2  # Its pool is its level.
    assert problems(**area("01/001", "01/003")) == 2


def test_a_whole_answer_takes_a_byte_however_large_the_count(tmp_path):
    release = make_release(CLAMPED, np.full((500, 2), 10**8))
    _, chunks = run_into(tmp_path, job_spec([{"name": "q", "level": "place", "by": ["a"]}]), release)
    assert sum(chunk.path.stat().st_size for chunk in chunks) < 1.05 * 1000 * 100


def test_what_a_job_allocates_does_not_grow_with_its_replicates(tmp_path, monkeypatch):
    monkeypatch.setattr(bootstrap, "_ANSWERS_IN_A_BATCH", 20_000)
    monkeypatch.setattr(compiled, "_VALUES_IN_A_PIECE", 20_000)
    monkeypatch.setattr(pools, "_VALUES_IN_A_READ", 20_000)
    release, peaks = make_release(CLAMPED, np.full((500, 1), 9)), []
    for replicates in (200, 200, 1000):
        tracemalloc.start()
        run_into(tmp_path, job_spec([{"name": "q", "level": "place"}], replicates=replicates), release)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_chunk_that_is_stopped_leaves_no_file(tmp_path):
    def stop(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        plan_job(job_spec(), tracts(CLAMPED)[0]).run_chunk(range(5), tmp_path / "chunk", stop)
    assert list(tmp_path.iterdir()) == []
