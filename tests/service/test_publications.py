import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import pairwise

import pytest

from checks.servers.infrastructure import eventually
from checks.servers.inside import inside
from checks.servers.stack import Stack
from dpvar_service import examples
from dpvar_store.records import Scope
from dpvar_store.settings import StoreSettings
from dpvar_store.store import Store

PORTAL = "https://portal.example"
BY_AGE = {"level": "town", "by": "age"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("publications")
    with Stack(folder, cors_origins=PORTAL, retention_days=1, requests_per_second=10_000) as stack:
        stack.serve(workers=1)
        with closing(Store(StoreSettings(data_dir=stack.data, database_url=None, storage_url=None))) as store:
            stack.key, other = (store.keys.create(name, [Scope.READ, Scope.WRITE])[1] for name in "ab")
        stack.owner, stack.stranger = stack.client(stack.key), stack.client(other)
        stack.wait_for_slots(1)
        yield stack


def job_with(api, more=0, **options):
    """Every count is greater by `more`, as in a corrected release."""
    counts = [{**row, "count": row["count"] + more} for row in examples.RELEASE["counts"]]
    job = {**examples.JOB, "release": {**examples.RELEASE, "counts": counts}, "replicates": 20, **options}
    return api.ended(api.submit(job))["id"]


def published(api, name, job_id):
    """Its path, and a token."""
    path = f"/v1/publications/{name}"
    assert api.expect(200, "PUT", path, json={"job_id": job_id})["job_id"] == job_id
    return path, api.expect(201, "POST", f"{path}/tokens")["token"]


@pytest.mark.slow
def test_under_steady_queries_a_swap_gives_old_rows_or_new_though_the_old_job_is_deleted(stack):
    api, jobs = stack.owner, [job_with(stack.owner, more) for more in range(12)]
    expected = {job: api.expect(200, "GET", f"/v1/jobs/{job}/estimates")["estimates"] for job in jobs}
    path, token = published(api, "steady", jobs[0])
    done, seen = threading.Event(), set()

    def visit(by_get):
        client, order = stack.client(token), []
        while not done.is_set():
            if by_get:
                reply = client.get(
                    f"{path}/rows", params={"query": json.dumps(examples.QUERIES["queries"][0])}
                )
            else:
                reply = client.post(f"{path}/queries", json=examples.QUERIES)
            assert reply.status_code == 200, reply.text
            job = reply.json()["job_id"]
            assert (reply.json()["estimates"], reply.headers["x-job-id"]) == (expected[job], job)
            order.append(jobs.index(job))
            seen.add(job)
        return order

    with ThreadPoolExecutor(6) as pool:
        visits = [pool.submit(visit, i % 2) for i in range(6)]
        try:
            for old, new in pairwise(jobs):
                api.expect(200, "PUT", path, json={"job_id": new})
                api.expect(204, "DELETE", f"/v1/jobs/{old}")
                eventually(lambda new=new: new in seen or any(one.done() for one in visits))
        finally:
            done.set()
    for order in (one.result() for one in visits):
        assert order == sorted(order)


@pytest.mark.slow
def test_a_published_job_neither_expires_nor_can_be_deleted(stack):
    api, job = stack.owner, job_with(stack.owner)
    path, token = published(api, "lasting", job)
    record = api.expect(200, "GET", f"/v1/jobs/{job}")
    assert (record["published"], record["expires_at"]) == (True, None)
    assert path in api.expect(409, "DELETE", f"/v1/jobs/{job}")["detail"]
    api.expect(204, "DELETE", path)
    assert api.expect(200, "GET", f"/v1/jobs/{job}")["expires_at"]
    api.expect(200, "PUT", path, json={"job_id": job})
    stack.client(token).expect(401, "GET", f"{path}/rows")


@pytest.mark.slow
def test_what_could_not_answer_is_not_published(stack):
    api, job = stack.owner, job_with(stack.owner)
    path, _ = published(api, "guarded", job)
    slow = api.submit({**examples.JOB, "replicates": 10**6})["id"]
    api.expect(200, "POST", f"/v1/jobs/{slow}/cancel")
    for status, other in (
        (409, job_with(api, keep_replicates=False)),
        (409, slow),
        (404, job_with(stack.stranger)),
    ):
        api.expect(status, "PUT", path, json={"job_id": other})
    assert api.expect(200, "GET", path)["job_id"] == job
    api.expect(422, "PUT", "/v1/publications/Two Words", json={"job_id": job})


def test_a_name_belongs_to_a_tenant_and_a_token_to_a_publication(stack):
    job, theirs = job_with(stack.owner), job_with(stack.stranger, 5)
    path, token = published(stack.owner, "shared-name", job)
    stack.stranger.expect(404, "GET", f"{path}/rows")
    others = (
        published(stack.owner, "same-job", job)[1],
        published(stack.stranger, "their-own", theirs)[1],
        stack.owner.expect(201, "POST", f"/v1/jobs/{job}/tokens")["token"],
    )
    for other in others:
        stack.api.expect(404, "GET", f"{path}/rows", params={"token": other})
    their_token = published(stack.stranger, "shared-name", theirs)[1]
    totals = [stack.api.expect(200, "GET", f"{path}/rows?token={one}") for one in (token, their_token)]
    assert [reply["estimates"][0]["value"] for reply in totals] == [1396, 1416]
    body = {"comparisons": [{"name": "x", "left": {"job_id": job_with(stack.owner)}, "right": 0}]}
    stack.client(token).expect(403, "POST", f"{path}/comparisons", json=body)


def test_a_request_that_waits_cannot_read_a_later_publication_of_the_same_name(tmp_path, monkeypatch):
    with inside(tmp_path) as server:
        public, embargoed = (server.run(examples.JOB)["id"] for _ in range(2))
        (path, token), run = published(server.api, "reused", public), server.context.queries.run

        async def late(caller, work):
            server.store.publications.delete("default", "reused")
            server.store.publications.put("default", "reused", embargoed)
            return await run(caller, work)

        monkeypatch.setattr(server.context.queries, "run", late)
        server.client(token).expect(404, "GET", f"{path}/rows")
        assert server.api.expect(200, "GET", path)["job_id"] == embargoed


@pytest.mark.slow
def test_only_a_token_in_the_url_is_cached_in_public_and_the_tag_changes_on_a_swap(stack):
    api, (old, new) = stack.owner, (job_with(stack.owner, more) for more in (0, 1))
    path, token = published(api, "cached", old)
    asked = {"url": f"{path}/rows", "params": {**BY_AGE, "token": token}}
    reply = stack.api.get(**asked, headers={"Origin": PORTAL})
    assert [row["value"] for row in reply.json()["estimates"]] == [310, 1069, 3, 14]
    assert reply.headers["cache-control"] == "public, max-age=60"
    assert "Origin" in stack.api.get(**asked).headers["vary"]
    assert "ETag" in reply.headers["access-control-expose-headers"]
    tag = reply.headers["etag"]
    again = stack.api.get(**asked, headers={"If-None-Match": f'"other", W/{tag}'})
    assert (again.status_code, again.content, again.headers["etag"]) == (304, b"", tag)
    assert stack.api.get(f"{path}/rows", params={"token": token}).headers["etag"] != tag

    for client in (api, stack.client(token)):
        assert client.get(f"{path}/rows", params=BY_AGE).headers["cache-control"] == "private, no-cache"
    for status, params in ((401, {"token": stack.key}), (401, {}), (422, {"token": token, "level": "no"})):
        refused = stack.api.get(f"{path}/rows", params=params, headers={"If-None-Match": tag})
        assert (refused.status_code, refused.headers["cache-control"]) == (status, "no-store")
    stack.api.expect(422, "POST", f"{path}/queries?token={token}", json=examples.QUERIES)

    api.expect(200, "PUT", path, json={"job_id": new})
    swapped = stack.api.get(**asked, headers={"If-None-Match": tag})
    assert (swapped.json()["job_id"], swapped.json()["estimates"][0]["value"]) == (new, 311)
    assert swapped.headers["etag"] != tag
    assert token not in stack.log()


@pytest.mark.slow
def test_a_token_sees_only_its_own_columns_of_a_later_release(stack):
    api = stack.owner
    path, token = published(api, "columns", job_with(api))
    places = [{"town": "east", "cases": "7"}, {"town": "west", "cases": "2"}]
    api.expect(
        200, "PUT", path, json={"job_id": job_with(api, release={**examples.RELEASE, "geographies": places})}
    )
    asked = {"query": json.dumps({"areas_from": "cases"})}
    api.expect(200, "GET", f"{path}/rows", params=asked)
    stack.api.expect(422, "GET", f"{path}/rows", params={**asked, "token": token})
