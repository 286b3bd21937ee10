import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from checks.servers.stack import COMMON_LIMITS, Stack

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# No test, and no process that one starts, may reach the Census Bureau.
os.environ["DPVAR_CENSUS_URL"] = os.devnull


@pytest.fixture(scope="session")
def common_stack(tmp_path_factory):
    """A real server for the tests that make no key and leave no job running. Its limits are low."""
    with Stack(tmp_path_factory.mktemp("common"), **COMMON_LIMITS) as stack:
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        yield stack


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is imported lasts to the end, so the collector need not walk it again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    """Under `--dist loadgroup`, one process takes a whole file, and all the files that share a server."""
    sharing = {item.path for item in items if "common_stack" in item.fixturenames}
    for item in items:
        if item.path in sharing:
            group = "common_stack"
        elif item.path.parent.name in ("by_name", "clients"):  # Their `conftest.py` has a cache, or servers.
            group = item.path.parent.name
        else:
            group = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))


def _fail_skips_under_ci(report):
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure under CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_under_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_under_ci((yield))
