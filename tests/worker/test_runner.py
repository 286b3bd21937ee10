"""The runner on a real store, one task at a time."""

import shutil
from contextlib import closing

import pytest

import dpvar
from dpvar.estimates.row_tables import as_dicts
from dpvar.jobs import results
from dpvar.jobs.bootstrap import BootstrapJob
from dpvar.spec.job import Extension, JobSpec
from dpvar_service import examples
from dpvar_service.opened import OpenRecords
from dpvar_service.settings import ServiceSettings
from dpvar_service.submissions import Submissions
from dpvar_store.store import Store
from dpvar_worker.runner import Runner
from tests.speed import first_quick

JOB = {**examples.JOB, "keep_replicates": False}


class Bench:
    def __init__(self, store, settings):
        self.store, self.arrays = store, settings.data_dir / "arrays"
        self.submissions = Submissions(store, settings, OpenRecords(store, 1, 2**30), lambda: None)
        self.runner = Runner(store, settings, "holder")
        self.job = self.submissions.add_job("a", JobSpec(**JOB), None)

    def rows(self, job):
        while self.runner.run_next():
            pass
        return as_dicts(results.read_page(self.store.jobs.result(self.store.jobs.get("a", job.id))).table)


@pytest.fixture
def bench(tmp_path):
    settings = ServiceSettings(data_dir=tmp_path, database_url=None, storage_url=None)
    with closing(Store.open(settings)) as store:
        yield Bench(store, settings)


def test_a_chunk_that_vanishes_before_the_reduction_is_run_again(bench):
    bench.runner.run_next()
    shutil.rmtree(bench.arrays / "jobs" / bench.job.id)
    assert bench.rows(bench.job) == dpvar.estimate(JOB).rows()


def test_storage_that_is_unmounted_costs_no_attempt(bench):
    bench.arrays.rename(bench.arrays.with_name("away"))
    assert bench.runner.run_next()
    job = bench.store.jobs.get("a", bench.job.id)
    assert (job.status, job.retries) == ("running", 0)


@pytest.mark.parametrize("keep", first_quick([False, True]))
@pytest.mark.parametrize(("parent_deleted", "expected"), [(False, 50), (True, 150)])
def test_extending_runs_only_what_the_parent_cannot_give(bench, monkeypatch, keep, parent_deleted, expected):
    fixed = dpvar.estimate({**JOB, "replicates": 150}).rows()
    bench.job = bench.submissions.add_job("a", JobSpec(**{**JOB, "keep_replicates": keep}), None)
    bench.rows(bench.job)
    assert (bench.arrays / "jobs" / bench.job.id / "chunks").exists() != keep
    ran, run_chunk = [], BootstrapJob.run_chunk
    monkeypatch.setattr(BootstrapJob, "run_chunk", lambda *args: ran.extend(args[1]) or run_chunk(*args))
    longer = bench.submissions.extend("a", bench.job.id, Extension(replicates=150), None)
    if parent_deleted:
        bench.store.jobs.delete("a", bench.job.id)
    assert bench.rows(longer) == fixed
    assert len(ran) == expected
