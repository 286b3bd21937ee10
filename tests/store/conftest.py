import pytest

from checks.servers.infrastructure import postgres, s3  # noqa: F401
from dpvar_store.settings import StoreSettings
from dpvar_store.store import Store


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    return StoreSettings(data_dir=tmp_path / "data", database_url=url, storage_url=None)


@pytest.fixture
def store(settings):
    store = Store.open(settings)
    yield store
    store.close()
