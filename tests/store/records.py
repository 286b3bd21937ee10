"""Small records for tests of the store, which does not look inside what it keeps."""

from dpvar_store.admission import Quota
from dpvar_store.jobs import NewJob


def add_release(store, tenant="a", quota=None, idempotency=None):
    with store.arrays.scratch.folder() as folder:
        (folder / "counts").write_bytes(bytes(100))
        with store.releases.staged(folder, {}) as staged:
            return store.releases.add(tenant, staged, quota or Quota(), idempotency)


def add_job(store, tenant="a", chunks=2, *, release=None, version="1", quota=None, idempotency=None):
    ranges = [range(10 * i, 10 * i + 10) for i in range(chunks)]
    release = release or add_release(store, tenant).id
    job = NewJob(release, "estimate", {}, 1, version, "hash", ranges, {"disk_bytes": 50})
    return store.jobs.add(tenant, job, quota or Quota(), idempotency)


def lease(store, seconds=60, version="1"):
    return store.tasks.lease("holder", version, seconds)


def complete(store, held, content=b"result"):
    if held.kind == "chunk":
        return store.tasks.finish_chunk(held, {"kernel": 3}, 0)
    with store.arrays.scratch.folder() as folder:
        (folder / "rows").write_bytes(content)
        return store.tasks.succeed(held, folder, {}, [], chunk_bytes=0, seconds=0)


def drain(store, version="1"):
    done = []
    while held := lease(store, version=version):
        assert complete(store, held)
        done.append(held)
    return done


def stored_files(settings):
    root = settings.data_dir / "arrays"
    paths = [path for kind in ("releases", "jobs") for path in (root / kind).rglob("*")]
    return [path for path in paths if path.is_file() and path.name != "checksums.json"]
