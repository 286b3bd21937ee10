from concurrent.futures import ThreadPoolExecutor

from dpvar_store.records import Failure
from tests.store.records import add_job, complete, drain, lease

BROKEN = Failure("internal", "it broke.")


def test_racing_workers_get_each_task_once(store):
    jobs = [add_job(store, tenant, chunks=12) for tenant in "aab"]
    with ThreadPoolExecutor(6) as pool:
        done = [held for some in pool.map(lambda _: drain(store), range(6)) for held in some]
    assert len({(held.job_id, held.kind, held.replicates) for held in done}) == len(done) == 39
    for job in jobs:
        after = store.jobs.get(job.tenant, job.id)
        assert (after.status, after.done, after.diagnostics) == ("succeeded", 120, {"kernel": 36})


def test_a_small_job_goes_before_the_rest_of_a_large_one(store):
    large = add_job(store, chunks=50)
    complete(store, lease(store))
    small = add_job(store, chunks=1)
    assert [held.job_id for held in drain(store)[:3]] == [small.id, small.id, large.id]


def test_a_tenant_with_many_jobs_gets_no_more_turns(store):
    for tenant in "aaaaab":
        add_job(store, tenant, chunks=10)
    turns = [lease(store).tenant for _ in range(10)]
    assert turns.count("b") == 5


def test_a_lease_that_ran_out_is_fenced_off(store):
    job = add_job(store, chunks=1)
    stale = lease(store, seconds=-1)
    assert store.tasks.reclaim(5) == [job.id]
    fresh = lease(store)
    assert store.tasks.reclaim(5) == []
    assert not store.tasks.renew(stale, 60, 0)
    assert not complete(store, stale)
    store.tasks.fail(stale, BROKEN, 1)
    assert complete(store, fresh)
    stale = lease(store, seconds=-1)
    store.tasks.reclaim(5)
    assert complete(store, lease(store), b"fresh")
    assert not complete(store, stale, b"stale")
    folder = store.jobs.result(store.jobs.get("a", job.id))
    assert [path.read_bytes() for path in folder.parent.rglob("rows")] == [b"fresh"]


def test_the_last_attempt_fails_the_job_and_handing_back_is_free(store):
    job = add_job(store)
    for _ in range(3):
        store.tasks.give_back(lease(store))
    store.tasks.fail(lease(store), BROKEN, 2)
    assert store.jobs.get("a", job.id).status == "running"
    store.tasks.fail(lease(store), BROKEN, 2)
    detail = "Replicates 0 to 9 failed 2 times: it broke."
    assert store.jobs.get("a", job.id).error == {"type": "internal", "detail": detail}
    assert lease(store) is None


def test_progress_counts_unfinished_chunks_and_cancelling_ends_their_leases(store):
    job = add_job(store)
    complete(store, lease(store))
    assert store.tasks.renew(held := lease(store), 60, 4)
    assert store.jobs.cancel("a", job.id).done == 14
    assert not store.tasks.renew(held, 60, 5)
    assert not complete(store, held)
    assert store.jobs.get("a", job.id).status == "cancelled"


def test_a_job_starts_again_when_no_worker_of_its_version_is_left(store):
    job = add_job(store, version="1")
    complete(store, lease(store))
    old = lease(store)
    assert lease(store, version="2") is None
    assert store.tasks.adopt("2", ["1", "2"]) == []
    assert store.tasks.adopt("2", ["2"]) == [job.id]
    assert not complete(store, old)
    assert len(drain(store, "2")) == 3
    after = store.jobs.get("a", job.id)
    assert (after.engine_version, after.done, after.diagnostics) == ("2", 20, {"kernel": 6})


def test_chunks_whose_files_are_missing_run_again(store):
    job = add_job(store)
    complete(store, lease(store))
    complete(store, lease(store))
    store.tasks.redo(lease(store), [range(10, 20)], 5)
    assert [(held.kind, held.replicates) for held in drain(store)] == [
        ("chunk", range(10, 20)),
        ("reduction", range(20)),
    ]
    assert store.jobs.get("a", job.id).done == 20
