import json
from pathlib import Path

import pytest

from checks import node
from tests.clients.document import OPERATIONS, everything_offered, everything_used


def examples_in(media_type):
    bodies = {
        name: operation.get("requestBody", {}).get("content", {}) for name, operation in OPERATIONS.items()
    }
    return {name: body[media_type]["example"] for name, body in bodies.items() if media_type in body}


@pytest.fixture(scope="module")
def scenario(full_server, tmp_path_factory):
    module = node.bundle_sdk(tmp_path_factory.mktemp("sdk") / "client.mjs")
    examples = json.dumps(
        {
            "json": examples_in("application/json"),
            "uploads": examples_in("multipart/form-data"),
            "hook": full_server.hook,
        }
    )
    script = Path(__file__).with_name("typescript_client.mjs")
    return lambda name: json.loads(
        node.run("node", script, name, module, full_server.url, cwd=module.parent, input=examples)
    )


@pytest.mark.slow
def test_it_covers_the_whole_document(scenario):
    assert everything_used(scenario("tour")) == everything_offered()


def test_with_every_first_reply_lost_nothing_is_done_twice(scenario):
    assert scenario("lostReplies") == {"jobs": 1, "releases": 1, "tokens": 1}


def test_retry_after_is_honoured(scenario):
    assert scenario("retryAfter") == [7000]


def test_errors_are_typed_and_carry_the_servers_message(scenario):
    errors = scenario("errors")
    assert errors["file"].startswith('InputError: counts, row 2, column "count"')
    assert errors["query"].startswith("InputError: queries[0].level")
    assert errors["job"].startswith("NotFoundError")
    assert "openAsBlob" in errors["path"]
    assert errors["nan"].startswith("TypeError: seed")
    assert errors["abort"].startswith("TimeoutError")


def test_the_formats_tables_and_plots_pass_their_own_tests():
    assert "# fail 0" in node.run("node", "build.js", "--test", cwd=node.installed(node.WEB))
