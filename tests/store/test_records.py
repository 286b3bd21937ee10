import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from checks.servers.infrastructure import free_port
from dpvar_store.admission import Idempotency, Quota
from dpvar_store.errors import ConflictError, KeyReusedError, QuotaError, UnavailableError
from dpvar_store.records import Scope
from dpvar_store.settings import StoreSettings
from dpvar_store.store import Store
from tests.store.records import add_job, add_release, drain, stored_files


def test_concurrent_retries_make_one_record_and_leave_no_files(store, settings):
    once = Idempotency("key", "request")
    with ThreadPoolExecutor(8) as pool:
        (release,) = set(pool.map(lambda _: add_release(store, idempotency=once).id, range(16)))
        jobs = set(pool.map(lambda _: add_job(store, release=release, idempotency=once).id, range(16)))
    assert len(jobs) == len(stored_files(settings)) == 1
    assert add_job(store, "b", idempotency=once).id not in jobs
    with pytest.raises(KeyReusedError):
        add_job(store, release=release, idempotency=Idempotency("key", "another request"))


def test_quotas_hold_under_a_race_and_for_each_tenant_apart(store, settings):
    release = add_release(store).id

    def submit(_):
        with suppress(QuotaError):
            return add_job(store, release=release, quota=Quota(active_jobs=3))

    with ThreadPoolExecutor(8) as pool:
        assert sum(job is not None for job in pool.map(submit, range(16))) == 3
    with pytest.raises(QuotaError, match="you use 250 of your 349"):
        add_release(store, quota=Quota(stored_bytes=349))
    assert len(stored_files(settings)) == 1
    add_job(store, "b", quota=Quota(active_jobs=1, stored_bytes=150))


def test_retention_spares_pinned_and_unfinished_jobs_and_frees_the_rest(store, settings):
    pinned, old = add_job(store), add_job(store)
    drain(store)
    unfinished = add_job(store)
    store.jobs.pin("a", pinned.id, pinned=True)
    store.jobs.expire(3600)
    assert len(store.jobs.page("a", 10)) == 3
    store.jobs.expire(-1)
    store.releases.expire(-1)
    assert [job.id for job in store.jobs.page("a", 10)] == [unfinished.id, pinned.id]
    assert len(stored_files(settings)) == 3
    assert not any(old.id in str(path) or old.release_id in str(path) for path in stored_files(settings))
    with pytest.raises(ConflictError, match="pinned"):
        store.jobs.delete("a", pinned.id)


def test_keys_are_stored_hashed_and_end_when_they_should(store):
    job = add_job(store)
    _, token = store.keys.create("a", [Scope.QUERY], job_id=job.id)
    assert not store.keys.any_created()
    key, secret = store.keys.create("a", [Scope.READ])
    _, expired = store.keys.create("a", [Scope.READ], seconds=-1)
    with store.database.read() as connection:
        assert secret[-20:] not in str(connection.exec_driver_sql("SELECT * FROM keys").all())
    assert (store.keys.find(secret), store.keys.find(token).job_id, store.keys.find(expired)) == (
        key,
        job.id,
        None,
    )
    store.keys.revoke(key.id)
    store.jobs.delete("a", job.id)
    assert store.keys.find(secret) is store.keys.find(token) is None
    assert store.keys.any_created()


def test_scratch_of_a_dead_process_is_swept_and_that_in_use_is_not(store):
    with store.arrays.scratch.folder() as used:
        (left := store.arrays.scratch.root / "left").mkdir()
        (left / "lock").touch()
        for folder in (left, used.parent):
            os.utime(folder, (0, 0))
        store.arrays.tidy()
        assert (used.exists(), left.exists()) == (True, False)


def test_s3_is_shared_between_machines_and_deleting_empties_it(s3, tmp_path):
    shared = {
        "database_url": f"sqlite:///{tmp_path}/db",
        "storage_url": s3.new_bucket(),
        "s3_endpoint_url": s3.url,
    }
    one, two, three = (Store.open(StoreSettings(data_dir=tmp_path / name, **shared)) for name in "123")
    with closing(one), closing(two), closing(three):
        release = add_release(one).id
        copy = two.releases.folder(release)
        assert (copy / "counts").read_bytes() == bytes(100)
        one.releases.delete("a", release)
        for store in (one, three):
            with pytest.raises(FileNotFoundError):
                store.releases.folder(release)
        os.utime(copy, (0, 0))
        two.arrays.tidy()
        assert not copy.exists()


@pytest.mark.usefixtures("s3")
def test_s3_that_is_down_is_an_outage(tmp_path):
    down = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(UnavailableError, match="S3"):
        Store.open(StoreSettings(data_dir=tmp_path, storage_url="s3://bucket", s3_endpoint_url=down))
