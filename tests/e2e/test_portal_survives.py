"""A state's publication and a webhook's message, through a killed server."""

import shutil
from contextlib import ExitStack

import pytest
from standardwebhooks import Webhook

from checks.bureau import publish, small_state
from checks.servers.infrastructure import Redis, eventually
from checks.servers.receiver import receiver
from checks.servers.stack import Stack

pytestmark = pytest.mark.slow

JOB = {"release": {"census_2020": "WY", "tables": ["P1"]}, "replicates": 10, "keep_replicates": True}
ROWS = "/v1/publications/wy/rows?level=place&geography=5610000&variable=P2_002N"


@pytest.mark.parametrize("apart", [False, True], ids=["sqlite", "postgres-redis-s3"])
def test_they_survive(tmp_path, request, apart):
    """Apart, the worker has its own disk, and the API has no census to read."""
    mirror = publish(tmp_path / "mirror", "56", small_state("56").zip())
    with ExitStack() as held:
        ours, settings = held.enter_context(receiver()), {"lease_seconds": 2}
        if apart:
            s3 = request.getfixturevalue("s3")
            settings |= {"storage_url": s3.new_bucket(), "s3_endpoint_url": s3.url}
            settings["database_url"] = request.getfixturevalue("postgres").new_database()
            settings["broker_url"] = held.enter_context(Redis()).url
            worker = held.enter_context(Stack(tmp_path / "worker", census_url=mirror, **settings))
            process = worker.worker()
        else:
            settings["census_url"] = mirror
        stack = held.enter_context(Stack(tmp_path / "api", webhook_hosts=ours.host, **settings))
        stack.serve(workers=int(not apart))
        stack.wait_for_slots(1)
        api = stack.api
        secret = api.expect(201, "POST", "/v1/webhooks", json={"url": ours.url})["secret"]
        ours.replies.append(None)
        job = api.ended(api.submit(JOB))
        api.expect(200, "PUT", "/v1/publications/wy", json={"job_id": job["id"]})
        token = api.expect(201, "POST", "/v1/publications/wy/tokens")["token"]
        before = api.expect(200, "GET", f"{ROWS}&token={token}")
        assert before["estimates"][0]["value"] == small_state("56").table("160")["P2_002N"][0]
        if apart:
            files = {"file": small_state("56").table("050")[["GEO_ID", "P1_001N"]].to_csv(index=False)}
            api.expect(204, "DELETE", f"/v1/jobs/{annotated(api, files)}")
            worker.kill(process)

        eventually(lambda: ours.messages)
        stack.kill(stack.server)
        for folder in (mirror, stack.data / ("cache" if apart else "census-2020")):
            shutil.rmtree(folder)
        stack.serve(workers=0)
        assert api.expect(200, "GET", f"{ROWS}&token={token}") == before
        eventually(lambda: not api.expect(200, "GET", "/v1/webhooks")["webhooks"][0]["waiting"])
        events = [Webhook(secret).verify(one.body, one.headers) for one in ours.messages]
        assert [event["type"] for event in events if event["data"]["id"] == job["id"]] == [
            "job.succeeded"
        ] * 2


def annotated(api, files):
    job = api.expect(202, "POST", "/v1/census/annotations", files={**files, "spec": '{"replicates": 10}'})
    file = api.expect(200, "GET", f"/v1/jobs/{api.ended(job)['id']}/annotation/file")
    assert file.startswith(b"GEO_ID,P1_001N,P1_001N_moe,")
    return job["id"]
