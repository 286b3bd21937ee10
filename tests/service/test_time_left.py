from contextlib import closing
from dataclasses import replace

from dpvar_service.replies import eta_seconds
from dpvar_service.settings import ServiceSettings
from dpvar_store.store import Store
from tests.store.records import add_job, lease


def test_time_left_follows_the_workers_pace_and_leaves_out_an_outage(tmp_path):
    settings = ServiceSettings(data_dir=tmp_path, database_url=None, storage_url=None, broker_url=None)
    with closing(Store.open(settings)) as store:
        job = add_job(store, chunks=5)
        store.tasks.finish_chunk(lease(store), {}, seconds=20)
        lease(store)
        alone = store.jobs.get(job.tenant, job.id)
        store.tasks.renew(lease(store), 60, progress=4)
        shared = store.jobs.get(job.tenant, job.id)
    assert eta_seconds(alone) == eta_seconds(replace(alone, read_at=alone.read_at + 3600)) == 40 * 2
    assert eta_seconds(shared) == 36 * 2 / 2
