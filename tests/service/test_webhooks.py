"""Messages are verified with the Standard Webhooks library. Nothing is sent but to a receiver of our own."""

from datetime import datetime

import pytest
from pydantic import ValidationError
from standardwebhooks import Webhook, WebhookVerificationError

from checks.servers.infrastructure import eventually
from checks.servers.receiver import receiver
from checks.servers.stack import Stack
from dpvar_service import examples
from dpvar_service.settings import ServiceSettings
from dpvar_service.webhooks import WAITS, objection

LISTED = ServiceSettings(webhook_hosts="Portal.example, hooks.example:8443").webhook_hosts


@pytest.mark.parametrize(
    "url",
    ["https://portal.example", "HTTP://PORTAL.example:80/a?b=c@d", "https://hooks.example:8443/x"],
)
def test_a_listed_host_is_taken(url):
    assert objection(url, LISTED) is None
    assert "DPVAR_WEBHOOK_HOSTS" in objection(url, ())


@pytest.mark.parametrize(
    "url",
    [
        "https://other.example/portal.example",
        "https://portal.example.other.example/",
        "https://a.portal.example/",
        "https://portal.example:8443/",
        "http://portal.example:443/",
        "https://hooks.example/",
        "https://portal.example@other.example/",
        "https://portal.example\\@other.example/",
        "https://portal.example#@other.example/",
        "https://portal.example/\r\nHost: other.example",
        "https://portal.example/\n",
        "https://hoo\N{KELVIN SIGN}s.example:8443/",
        "ftp://portal.example/",
        "portal.example",
    ],
)
def test_any_other_is_refused(url):
    assert objection(url, LISTED)


@pytest.mark.parametrize("hosts", ["*", "https://portal.example", "portal.example/hooks"])
def test_the_operator_lists_hosts_and_nothing_else(hosts):
    with pytest.raises(ValidationError, match="is not a host"):
        ServiceSettings(webhook_hosts=hosts)


def test_by_default_no_host_is_listed(api):
    refusal = api.expect(422, "POST", "/v1/webhooks", json={"url": "https://portal.example/hooks"})
    assert "DPVAR_WEBHOOK_HOSTS" in refusal["detail"]
    assert api.expect(200, "GET", "/v1/webhooks") == {"webhooks": []}


@pytest.mark.slow
def test_a_message_is_signed_retried_and_never_redirected(tmp_path):
    with receiver() as ours, Stack(tmp_path, webhook_hosts=ours.host) as stack:
        stack.serve(workers=0)
        api, messages = stack.api, ours.messages

        def end_a_job():
            return api.expect(200, "POST", f"/v1/jobs/{api.submit(examples.JOB)['id']}/cancel")

        def listed():
            return api.expect(200, "GET", "/v1/webhooks")["webhooks"]

        end_a_job()
        hook = api.expect(201, "POST", "/v1/webhooks", json={"url": ours.url})
        ours.replies.append(307)
        job = end_a_job()
        api.expect(204, "DELETE", f"/v1/jobs/{job['id']}")
        assert (
            eventually(lambda: listed()[0]["last_error"]) == "The reply was 307. Redirects are not followed."
        )
        eventually(lambda: listed()[0]["waiting"] == 0)
        first, second = messages
        assert (first.path, second.path, listed()[0]["last_error"]) == ("/hook", "/hook", None)
        assert second.at - first.at >= WAITS[0]
        assert first.headers["webhook-id"] == second.headers["webhook-id"]
        assert first.headers["webhook-timestamp"] < second.headers["webhook-timestamp"]
        verifier = Webhook(hook["secret"])
        event = verifier.verify(second.body, second.headers)
        assert event == verifier.verify(first.body, first.headers)
        assert event["type"] == "job.cancelled"
        assert event["data"] == {"id": job["id"], "kind": "estimate", "status": "cancelled"}
        late = datetime.fromisoformat(event["timestamp"]) - datetime.fromisoformat(job["finished_at"])
        assert abs(late.total_seconds()) < 2
        with pytest.raises(WebhookVerificationError):
            verifier.verify(second.body.replace(b"cancelled", b"succeeded"), second.headers)
        assert hook["secret"] not in stack.log() + str(listed())

        ours.replies.append(410)
        end_a_job()
        eventually(lambda: not listed())

        api.expect(201, "POST", "/v1/webhooks", json={"url": ours.url})
        stack.kill(stack.server)
        del stack.env["DPVAR_WEBHOOK_HOSTS"]
        stack.serve(workers=0)
        end_a_job()
        assert "DPVAR_WEBHOOK_HOSTS" in eventually(lambda: listed()[0]["last_error"])
        assert len(messages) == 3
