"""A server with all that a portal uses: a made-up Wyoming, a second origin, and a webhook's host."""

import pytest

from checks.bureau import publish, small_state
from checks.servers.receiver import receiver
from checks.servers.stack import Stack


@pytest.fixture(scope="session")
def full_server(tmp_path_factory, site):
    folder = tmp_path_factory.mktemp("full")
    mirror = publish(folder / "mirror", "56", small_state("56").zip())
    with (
        receiver() as ours,
        Stack(folder, census_url=mirror, cors_origins=site.url, webhook_hosts=ours.host) as stack,
    ):
        stack.mirror, stack.hook = mirror, ours.url
        stack.serve(workers=1)
        stack.wait_for_slots(1)
        yield stack
