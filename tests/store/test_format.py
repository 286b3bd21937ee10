import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from dpvar_store import migrate, schema
from dpvar_store.errors import SetupError
from dpvar_store.store import Store


def test_the_migrations_make_the_schema(store):
    with store.database.read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == migrate.REVISION
        assert compare_metadata(context, schema.metadata) == []


def test_many_may_open_a_new_store_at_once(settings):
    with ThreadPoolExecutor(4) as pool:
        stores = list(pool.map(lambda _: Store.open(settings), range(4)))
    for store in stores:
        store.check_arrays()
        store.close()


def test_a_newer_database_is_refused(store, settings):
    with store.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(SetupError, match=r"revision 9999, which a newer dpvar wrote.*Upgrade dpvar"):
        Store.open(settings)


def test_newer_arrays_are_refused(store, settings):
    marker = json.loads(store.arrays.read_text(migrate.MARKER))
    store.arrays.write_text(migrate.MARKER, json.dumps({**marker, "format": migrate.FORMAT + 1}))
    with pytest.raises(SetupError, match=r"a newer dpvar wrote.*Upgrade dpvar"):
        Store.open(settings)


@pytest.mark.usefixtures("store")
def test_a_database_and_arrays_that_are_no_pair_are_refused(settings, tmp_path):
    with pytest.raises(SetupError, match="arrays are not at"):
        Store.open(settings.model_copy(update={"storage_url": str(tmp_path / "elsewhere")}))
    with pytest.raises(SetupError, match="belong to another database"):
        Store.open(settings.model_copy(update={"database_url": f"sqlite:///{tmp_path}/other.db"}))
