"""Who else can read what is stored, what retention spares, and what a damaged record spoils."""

import os
import stat

import pytest
from sqlalchemy import Text, cast, select, text

from dpvar_store import schema
from dpvar_store.errors import DamagedRecordError
from dpvar_store.records import Scope
from dpvar_store.store import Store
from tests.speed import first_quick
from tests.store.records import add_job, add_release, drain


def readable_by_others(folder):
    """The files that a user who is not their owner can reach and read."""
    found = []
    for path in folder.iterdir():
        mode = stat.S_IMODE(path.stat().st_mode)
        if path.is_dir() and mode & 0o011:
            found += readable_by_others(path)
        elif path.is_file() and mode & 0o044:
            found.append(path.name)
    return found


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


@pytest.mark.usefixtures("usual_umask")
@pytest.mark.parametrize("apart", first_quick([False, True]))
def test_nothing_stored_is_open_to_other_users_in_folders_that_are(settings, tmp_path, apart):
    (root := tmp_path / "open").mkdir()
    for name in ("data", "storage"):
        (root / name).mkdir()
    storage = str(root / "storage") if apart else None
    settings = settings.model_copy(update={"data_dir": root / "data", "storage_url": storage})
    for _ in ("new", "as an earlier version left it"):
        store = Store.open(settings)
        assert set(readable_by_others(root)) <= {"dpvar.json", "reserve"}
        add_job(store)
        drain(store)
        assert set(readable_by_others(root)) <= {"dpvar.json", "reserve"}
        store.close()
        for path in root.rglob("*"):
            path.chmod(0o755 if path.is_dir() else 0o644)
        assert "counts" in readable_by_others(root)


def test_retention_spares_a_job_whose_token_works_and_reports_what_it_deletes(store):
    jobs = {name: add_job(store).id for name in ("none", "year", "for good", "expired", "revoked")}
    drain(store)
    for name, seconds in (("year", 3e7), ("for good", None), ("expired", -1), ("revoked", None)):
        token, _ = store.keys.create("a", [Scope.QUERY], job_id=jobs[name], seconds=seconds)
    store.keys.revoke(token.id)
    reported = []
    store.jobs.expire(-1, lambda tenant, job_id: reported.append(job_id))
    assert {job.id for job in store.jobs.page("a", 10)} == {jobs["year"], jobs["for good"]}
    assert set(reported) == {jobs["none"], jobs["expired"], jobs["revoked"]}


def alter(store, table, column, record_id, old, new):
    with store.database.write() as connection:
        before = connection.scalar(select(cast(table.c[column], Text)).where(table.c.id == record_id))
        assert old in before
        change = f"UPDATE {table.name} SET {column} = '{before.replace(old, new)}' WHERE id = '{record_id}'"
        connection.execute(text(change.replace(":", r"\:")))


def test_a_damaged_job_spoils_only_itself_and_can_be_deleted(store):
    sound, harmed = add_job(store), add_job(store)
    drain(store)
    alter(store, schema.jobs, "cost", harmed.id, "50", "51")
    listed = store.jobs.page("a", 10)
    assert [(job.id, job.status) for job in listed] == [(harmed.id, "failed"), (sound.id, "succeeded")]
    with pytest.raises(DamagedRecordError, match=harmed.id):
        store.jobs.result(listed[0])
    store.jobs.expire(-1)
    assert [job.id for job in store.jobs.page("a", 10)] == [harmed.id]
    store.jobs.delete("a", harmed.id)
    assert not store.jobs.page("a", 10)


def test_a_damaged_release_is_left_out_of_a_full_page_and_can_be_deleted(store):
    ids = [add_release(store).id for _ in range(4)][::-1]
    alter(store, schema.releases, "summary", ids[1], "{}", "[]")
    assert [release.id for release in store.releases.page("a", 2)] == [ids[0], ids[2]]
    with pytest.raises(DamagedRecordError, match=ids[1]):
        store.releases.get("a", ids[1])
    store.releases.delete("a", ids[1])


def test_a_damaged_key_opens_nothing(store):
    key, secret = store.keys.create("a", [Scope.QUERY])
    alter(store, schema.keys, "scopes", key.id, "query", "write")
    with pytest.raises(DamagedRecordError, match=key.id):
        store.keys.find(secret)
