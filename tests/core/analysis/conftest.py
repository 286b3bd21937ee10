import pytest

from tests.dense import kept_tracts


@pytest.fixture(scope="session")
def census(tmp_path_factory):
    return kept_tracts(tmp_path_factory.mktemp("census"))
