"""Each earlier revision, with a running job and its token, comes through whole."""

from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import JSON, Boolean, MetaData, Text, select
from sqlalchemy.exc import IntegrityError

from dpvar_store import keys, migrate, schema
from dpvar_store.ids import new_id
from dpvar_store.records import Scope
from dpvar_store.store import Store
from tests.store.records import add_job, drain

JOB, RELEASE, SECRET = new_id("job"), new_id("rel"), "dpvar_public_earlier"
ROWS = {
    "tenants": {"name": "a"},
    "releases": {"id": RELEASE, "tenant": "a"},
    "jobs": {"id": JOB, "tenant": "a", "release_id": RELEASE, "kind": "estimate", "status": "running"}
    | {"engine_version": "1", "total": 10, "spec": {"seed": 7}, "warnings": []},
    "tasks": {"job_id": JOB, "kind": "chunk", "stop": 10, "state": "waiting"},
    "keys": {"id": new_id("tok"), "tenant": "a", "digest": keys._digest(SECRET), "job_id": JOB}
    | {"scopes": ["query"]},
}


def blank(column):
    kinds = ((JSON, {}), (Boolean, False), (Text, ""), (object, 0))
    return next(value for kind, value in kinds if isinstance(column.type, kind))


@pytest.mark.parametrize("revision", [f"{number:04}" for number in range(1, int(migrate.REVISION))])
def test_a_database_of_each_revision_is_migrated(settings, revision):
    settings.data_dir.mkdir()
    with closing(Store(settings)) as earlier, earlier.database.write() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(migrate.__file__).with_name("migrations")))
        command.upgrade(config, revision)
        (tables := MetaData()).reflect(connection)
        for name, row in ROWS.items():
            needed = [one for one in tables.tables[name].c if not one.nullable and not one.server_default]
            connection.execute(tables.tables[name].insert().values({c.name: blank(c) for c in needed} | row))
    with closing(Store.open(settings)) as store:
        with store.database.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
        assert (store.keys.find(SECRET).job_id, store.jobs.spec("a", JOB)) == (JOB, {"seed": 7})
        assert [lease.kind for lease in drain(store)] == ["chunk", "reduction"]
        with pytest.raises(IntegrityError), store.database.write() as connection:
            connection.execute(schema.releases.delete())
        store.jobs.delete("a", JOB)
        with store.database.read() as connection:
            assert connection.execute(select(schema.keys)).all() == []


def test_a_publication_spares_its_job_and_its_token_is_no_key(store):
    published, other = add_job(store).id, add_job(store).id
    drain(store)
    publication = store.publications.put("a", "towns", published)
    assert store.publications.put("a", "towns", published) == publication
    _, secret = store.keys.create("a", [Scope.QUERY], publication_id=publication.id)
    assert not store.keys.any_created()
    store.jobs.expire(-1)
    assert [job.id for job in store.jobs.page("a", 10)] == [published] != [other]
    with store.database.write() as connection:
        connection.execute(schema.keys.update().values(publication_id=None))
    with pytest.raises(keys.DamagedRecordError):
        store.keys.find(secret)


def test_a_message_is_for_its_own_tenant_and_one_sender(store):
    ours = store.webhooks.add("a", "https://a.example")
    store.webhooks.add("b", "https://b.example")
    job = add_job(store)
    drain(store)
    assert store.webhooks.take(60, but_for=[ours.id]) is None
    taken = store.webhooks.take(60)
    assert (taken.url, taken.job["id"], store.webhooks.take(60)) == (ours.url, job.id, None)
    store.webhooks.settle(taken, "down", again_in=0)
    assert store.webhooks.take(60).attempts == 1
