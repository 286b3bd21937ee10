"""Walks every route of the document, so that a new one is covered without being listed here."""

import re
from contextlib import closing

import pytest

from checks.servers.stack import Stack, dpvar
from dpvar_service import examples
from dpvar_service.document import document
from dpvar_store.records import DEFAULT_TENANT, Scope
from dpvar_store.settings import StoreSettings
from dpvar_store.store import Store

PORTAL = "https://portal.example"
PUBLIC = {"/healthz", "/readyz", "/metrics"}
OPERATIONS = [
    pytest.param(method.upper(), path, operation, id=operation["operationId"])
    for path, methods in document()["paths"].items()
    for method, operation in methods.items()
    if path not in PUBLIC
]
FOR_TOKENS = {
    "query_job",
    "compare",
    "get_covariance",
    "export_row_replicates",
    "summarize_districts",
    *("list_geographies", "list_job_geographies", "get_rows"),
    *("query_publication", "compare_in_publication", "get_publication_covariance", "get_publication_rows"),
    *("export_publication_row_replicates", "summarize_publication_districts", "list_publication_geographies"),
}
OF_ANNOTATIONS = {"get_annotation", "download_annotated"}
FOR_READERS = {
    *("list_releases", "get_release", "list_presets", "list_jobs", "get_job", "get_estimates"),
    *("get_job_spec", "export_replicates", "read_areas", "get_report", *FOR_TOKENS),
    *("get_census", "list_publications", "get_publication", *OF_ANNOTATIONS),
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("access"), cors_origins=f"{PORTAL}/") as stack:
        stack.serve(workers=1)

        def holder(tenant=DEFAULT_TENANT, scopes=(Scope.READ, Scope.WRITE)):
            settings = StoreSettings(data_dir=stack.data, database_url=None, storage_url=None)
            with closing(Store(settings)) as store:
                return stack.client(store.keys.create(tenant, scopes)[1])

        # Made while the server was open, and so the default tenant's.
        stack.job = stack.api.submit(examples.JOB)
        stack.owner, stack.stranger = holder(), holder("other")
        stack.scoped = {scope: holder(scopes=[Scope(scope)]) for scope in ("read", "write", "query")}
        stack.wait_for_slots(1)
        stack.other_job = stack.owner.ended(stack.owner.submit(examples.JOB))
        stack.owner.ended(stack.job)
        study = {"release": examples.RELEASE, "runs": 8, "replicates": 8, "releases": 1}
        stack.study = stack.owner.ended(stack.owner.expect(202, "POST", "/v1/studies", json=study))
        stack.token = stack.owner.expect(201, "POST", f"/v1/jobs/{stack.job['id']}/tokens")
        stack.visitor = stack.client(stack.token["token"])
        for name, job in (("first", stack.job), ("second", stack.other_job)):
            stack.owner.expect(200, "PUT", f"/v1/publications/{name}", json={"job_id": job["id"]})
        stack.reader = stack.client(stack.owner.expect(201, "POST", "/v1/publications/first/tokens")["token"])
        yield stack


def call(client, status, stack, method, path, operation, job=None):
    job = job or (stack.study if path.endswith("/report") else stack.job)
    ids = {
        "token_id": stack.token["id"],
        "webhook_id": "whk_0",
        "name": "first" if job is stack.job else "second",
    }
    url = path.format(job_id=job["id"], release_id=job["release_id"], **ids)
    content = operation.get("requestBody", {}).get("content", {})
    if "application/json" in content:
        return client.expect(status, method, url, json=content["application/json"]["example"])
    if content:
        parts = content["multipart/form-data"]["schema"]["required"]
        return client.expect(
            status, method, url, files=dict.fromkeys(parts, b"town,district\neast,1\nwest,1\n")
        )
    return client.expect(status, method, url)


@pytest.mark.parametrize(("method", "path", "operation"), OPERATIONS)
def test_each_route_lets_in_only_whom_it_should(stack, method, path, operation):
    route, name = (stack, method, path, operation), operation["operationId"]
    call(stack.api, 401, *route)
    call(stack.client("dpvar_secret_wrong"), 401, *route)
    if "{" in path:
        call(stack.stranger, 404, *route)
    call(stack.scoped["write" if name in FOR_READERS else "read"], 403, *route)
    if name in FOR_READERS:
        call(stack.scoped["read"], 409 if name in OF_ANNOTATIONS else 200, *route)
    is_published = "{name}" in path
    own, other = (stack.reader, stack.visitor) if is_published else (stack.visitor, stack.reader)
    for client in (stack.scoped["query"], own):
        call(client, 200 if name in FOR_TOKENS else 403, *route)
    call(other, 404 if is_published else 403, *route)
    call(own, 404 if is_published else 403, *route, stack.other_job)
    assert re.search("`read`" if name in FOR_READERS else "`write`", operation["description"])


def test_ids_in_bodies_and_filters_do_not_cross_tenants(stack):
    release_id = stack.job["release_id"]
    assert stack.stranger.get("/v1/releases").json()["releases"] == []
    assert stack.stranger.get(f"/v1/jobs?release_id={release_id}").json()["jobs"] == []
    for path in ("/v1/jobs", "/v1/job-plans"):
        stack.stranger.expect(404, "POST", path, json={"release_id": release_id})
    own = stack.stranger.ended(stack.stranger.submit(examples.JOB))
    for client, job, other, status in (
        (stack.stranger, own, stack.job, 404),
        (stack.visitor, stack.job, stack.other_job, 403),
    ):
        body = {"comparisons": [{"name": "x", "left": {"job_id": other["id"]}, "right": 0}]}
        client.expect(status, "POST", f"/v1/jobs/{job['id']}/comparisons", json=body)
    stack.stranger.expect(404, "DELETE", f"/v1/jobs/{own['id']}/tokens/{stack.token['id']}")


def test_a_key_that_cannot_read_cannot_make_a_token_that_can(stack):
    stack.scoped["write"].expect(403, "POST", f"/v1/jobs/{stack.job['id']}/tokens")


@pytest.mark.slow
def test_revoking_works_at_once(stack):
    path = f"/v1/jobs/{stack.job['id']}"
    token = stack.owner.expect(201, "POST", f"{path}/tokens", json={"name": "page", "days": 1})
    assert token["id"] in [listed["id"] for listed in stack.owner.get(f"{path}/tokens").json()["tokens"]]
    stack.client(token["token"]).expect(200, "POST", f"{path}/queries", json=examples.QUERIES)
    stack.owner.expect(204, "DELETE", f"{path}/tokens/{token['id']}")
    stack.client(token["token"]).expect(401, "POST", f"{path}/queries", json=examples.QUERIES)

    made = dpvar("keys", "create", "--name", "temporary", env=stack.env)
    listing = dpvar("keys", "list", env=stack.env).stdout
    assert made.stdout.strip() not in listing + stack.log()
    (line,) = [line for line in listing.splitlines() if "temporary" in line]
    assert dpvar("keys", "revoke", line.split()[0], env=stack.env).returncode == 0
    stack.client(made.stdout.strip()).expect(401, "GET", "/v1/jobs")


def test_cors_admits_the_listed_origin_alone(stack):
    asks = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    for origin, allowed in ((PORTAL, PORTAL), ("https://other.example", None)):
        reply = stack.api.options(f"/v1/jobs/{stack.job['id']}/queries", headers={"Origin": origin, **asks})
        assert reply.headers.get("access-control-allow-origin") == allowed
    for origin, header, remedy in (
        ("null", "prefer", "DPVAR_CORS_ORIGINS"),
        (PORTAL, "x-other", "no others"),
    ):
        headers = {**asks, "Origin": origin, "Access-Control-Request-Headers": header}
        assert remedy in stack.api.expect(403, "OPTIONS", "/v1/jobs", headers=headers)["detail"]
    assert (
        stack.api.get("/v1/jobs", headers={"Origin": PORTAL}).headers["access-control-allow-origin"] == PORTAL
    )
    stack.owner.expect(200, "GET", "/v1/jobs", headers={"Host": "dpvar.example"})


@pytest.mark.slow
def test_limits_answer_429_or_refuse_the_job(tmp_path):
    limits = {
        "requests_per_second": 2,
        "max_active_jobs": 1,
        "max_job_disk_bytes": 10**6,
        "max_document_bytes": 5000,
    }
    with Stack(tmp_path, **limits) as stack:
        stack.serve(workers=0)
        costly = {**examples.JOB, "replicates": 10**6}
        assert "DPVAR_MAX_JOB_DISK_BYTES" in stack.api.expect(422, "POST", "/v1/jobs", json=costly)["detail"]
        assert (
            "DPVAR_MAX_JOB_DISK_BYTES"
            in stack.api.expect(200, "POST", "/v1/job-plans", json=costly)["refusal"]
        )
        for body in (b" " * 6000, iter([b" " * 3000] * 2)):
            stack.api.expect(
                413, "POST", "/v1/jobs", content=body, headers={"Content-Type": "application/json"}
            )
        stack.api.submit(examples.JOB)
        refused = stack.api.post("/v1/jobs", json=examples.JOB)
        assert (refused.json()["type"], refused.headers["retry-after"]) == (
            "urn:dpvar:problem:quota-exceeded",
            "10",
        )
        assert stack.api.expect(503, "GET", "/readyz")["detail"].startswith("workers: ")
        assert stack.metric('dpvar_jobs{status="queued"}') == stack.metric("dpvar_tasks_ready") == 1

        busy, calm = (stack.client(dpvar("keys", "create", env=stack.env).stdout.strip()) for _ in range(2))
        replies = [busy.get("/v1/jobs") for _ in range(30)]
        assert [reply.status_code for reply in replies[:4]] == [200] * 4
        assert {reply.headers["retry-after"] for reply in replies if reply.status_code == 429} == {"1"}
        calm.expect(200, "GET", "/v1/jobs")
