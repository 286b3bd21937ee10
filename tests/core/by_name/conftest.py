import pytest

from checks.bureau import publish, small_state


@pytest.fixture(scope="session")
def mirror(tmp_path_factory):
    """A folder with two made-up states."""
    folder = tmp_path_factory.mktemp("mirror")
    for code in ("16", "56"):
        publish(folder, code, small_state(code).zip())
    return folder


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def warm(mirror, shared_cache, monkeypatch):
    monkeypatch.setenv("DPVAR_CENSUS_URL", str(mirror))
    monkeypatch.setenv("DPVAR_CACHE_DIR", str(shared_cache))


@pytest.fixture
def cold(warm, tmp_path, monkeypatch):
    """The folder of an empty cache."""
    monkeypatch.setenv("DPVAR_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "census-2020"
