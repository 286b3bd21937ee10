"""openapi/ reads as a reference: all of it is described, and its examples run."""

import json

import jsonschema
import pytest

from tests.clients.document import DOCUMENT, OPERATIONS, example

BODIES = [
    (name, media_type)
    for name, operation in OPERATIONS.items()
    for media_type in operation.get("requestBody", {}).get("content", {})
]


def described_things(node, place=""):
    """Every schema, field, part, operation, parameter, response, header and tag, however deep."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    holds_things = place.endswith(("/schemas", "/properties", "/parameters", "/responses", "/headers"))
    for key, child in children:
        if holds_things or place == "/tags" or (isinstance(child, dict) and "operationId" in child):
            yield f"{place}/{key}", child
        if key not in ("example", "default"):
            # A field may itself be named "properties", as in GeoJSON.
            yield from described_things(child, f"{place}/{key}{'.' * (holds_things and key == 'properties')}")


def test_everything_is_described():
    things = dict(described_things(DOCUMENT))
    assert "/components/schemas/Row/properties/value" in things
    assert "/paths//v1/jobs/post/responses/202/headers/Location" in things
    assert [place for place, thing in things.items() if not thing.get("description", "").strip()] == []


def check(instance, schema):
    jsonschema.validate(instance, {**schema, "components": DOCUMENT["components"]})


@pytest.fixture(scope="module")
def job(full_server):
    job = full_server.api.ended(full_server.api.submit(example("create_job")))
    full_server.api.expect(200, "PUT", "/v1/publications/towns", json={"job_id": job["id"]})
    return job


@pytest.mark.parametrize(("name", "media_type"), BODIES)
def test_every_body_has_an_example_that_runs_and_gets_the_documented_reply(
    full_server, job, name, media_type
):
    operation, body = OPERATIONS[name], example(name, media_type)
    check(body, operation["requestBody"]["content"][media_type]["schema"])
    body = {"put_publication": {"job_id": job["id"]}, "create_webhook": {"url": full_server.hook}}.get(
        name, body
    )
    sent = {"json": body} if media_type == "application/json" else {"files": list(parts(body))}
    path = operation["path"].format(job_id=job["id"], release_id=job["release_id"], name="towns")
    reply = full_server.api.request(operation["method"], path, **sent)
    assert reply.is_success, reply.text
    documented = operation["responses"][str(reply.status_code)]
    assert all(header in reply.headers for header in documented.get("headers", ()))
    kind = reply.headers["content-type"].partition(";")[0]
    check(reply.json() if kind == "application/json" else reply.text, documented["content"][kind]["schema"])
    if reply.status_code == 202:
        assert full_server.api.ended(reply.json())["status"] == "succeeded"


def parts(body):
    for name, value in body.items():
        for content in value if isinstance(value, list) else [value]:
            yield name, (name, content if isinstance(content, str) else json.dumps(content))
