import pytest


@pytest.fixture(scope="module")
def api(common_stack):
    return common_stack.api
