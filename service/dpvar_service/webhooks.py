"""Sends the messages that wait for webhooks, as the Standard Webhooks specification 1.0.0 says.

Every API server runs a sender, and they need no leader. A message may come twice, with the same id.
"""

import base64
import hmac
import json
import random
import re
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

from dpvar.version import __version__
from dpvar_service.settings import HOST, ServiceSettings
from dpvar_store.errors import StoreError
from dpvar_store.webhooks import SECRET_PREFIX, Delivery, Webhooks
from dpvar_worker.logs import logger

WAITS = (5, 30, 300, 1800, *(3600 * hours for hours in (2, 5, 10, 14, 20, 24)))
"""Seconds before each further attempt: about three days in all."""
_TICK_SECONDS, _TIMEOUT_SECONDS, _AT_ONCE = 0.5, 20, 16
_GONE = 410
# Nothing that two parsers could read as different hosts: no user, no backslash, nothing but ASCII.
_URL = re.compile(rf"(?P<scheme>https?)://(?P<host>{HOST})(?:[/?][!-\[\]-~]*)?", re.ASCII | re.IGNORECASE)
log = logger("dpvar.webhooks")


def objection(url: str, hosts: Collection[str]) -> str | None:
    """Why nothing may be sent there. A host that is listed with no port has only the scheme's own."""
    if (found := _URL.fullmatch(url)) is None:
        return (
            "this is not a plain URL. Write it like https://portal.example/hooks, with no user or password."
        )
    host, usual = found["host"].lower(), ":443" if found["scheme"].lower() == "https" else ":80"
    names = {host, host.removesuffix(usual)} if re.search(r":\d+$", host) else {host, host + usual}
    if names.isdisjoint(hosts):
        return f'this server sends nothing to "{host}". Ask the operator to list it in DPVAR_WEBHOOK_HOSTS.'
    return None


def signed(delivery: Delivery) -> tuple[bytes, dict[str, str]]:
    """The body, and the headers of an attempt that is made now."""
    ended = datetime.fromtimestamp(delivery.created_at, UTC).isoformat(timespec="milliseconds")
    event = {"type": f"job.{delivery.job['status']}", "timestamp": ended, "data": delivery.job}
    body, now = json.dumps(event, separators=(",", ":")), str(int(time.time()))
    key = base64.b64decode(delivery.secret.removeprefix(SECRET_PREFIX))
    signature = base64.b64encode(hmac.digest(key, f"{delivery.id}.{now}.{body}".encode(), "sha256")).decode()
    headers = {"webhook-id": delivery.id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
    return body.encode(), headers | {"Content-Type": "application/json", "User-Agent": f"dpvar/{__version__}"}


class Sender:
    """Each webhook gets one message at a time from it, so a slow receiver holds up no other."""

    def __init__(self, webhooks: Webhooks, settings: ServiceSettings) -> None:
        self._webhooks, self._settings = webhooks, settings
        self._sending: dict[Delivery, threading.Thread] = {}
        self._wake, self._stopped = threading.Event(), False
        threading.Thread(target=self._run, name="webhooks", daemon=True).start()

    def close(self) -> None:
        """A message in hand is sent again after the next start."""
        self._stopped = True

    def _run(self) -> None:
        while not self._stopped:
            with suppress(StoreError):  # The reconciler logs an outage.
                self._tick()
            self._wake.wait(_TICK_SECONDS)
            self._wake.clear()

    def _tick(self) -> None:
        seconds, sending = self._settings.lease_seconds, self._sending
        for delivery, thread in list(sending.items()):
            if thread.is_alive():
                self._webhooks.renew(delivery, seconds)
            else:
                del sending[delivery]
        while len(sending) < _AT_ONCE:
            if (taken := self._webhooks.take(seconds, [one.webhook_id for one in sending])) is None:
                return
            sending[taken] = threading.Thread(target=self._deliver, args=(taken,), daemon=True)
            sending[taken].start()

    def _deliver(self, delivery: Delivery) -> None:
        error, status, pause = self._attempt(delivery)
        again_in = None
        if error and status != _GONE and delivery.attempts < len(WAITS):
            again_in = max(WAITS[delivery.attempts] * random.uniform(1, 1.2), min(pause, WAITS[-1]))
        about = {"webhook_id": delivery.webhook_id, "job_id": delivery.job["id"]}
        if error:
            log.warning(
                "a webhook failed" if again_in else "a webhook's message is given up", cause=error, **about
            )
        with suppress(StoreError):
            if status == _GONE:
                self._webhooks.delete(delivery.tenant, delivery.webhook_id)
            else:
                self._webhooks.settle(delivery, error, again_in)
        self._wake.set()

    def _attempt(self, delivery: Delivery) -> tuple[str | None, int, int]:
        """What went wrong, the reply's status, and the seconds that it asks us to wait."""
        import requests  # Slow to import, and most servers never need it.

        if reason := objection(delivery.url, self._settings.webhook_hosts):
            return reason[0].upper() + reason[1:], 0, 0
        body, headers = signed(delivery)
        try:
            # The reply's body is never read. With no `auth`, a password in ~/.netrc would be sent.
            with requests.post(
                delivery.url,
                body,
                headers=headers,
                auth=lambda request: request,
                timeout=_TIMEOUT_SECONDS,
                allow_redirects=False,
                stream=True,
            ) as reply:
                status, pause = reply.status_code, reply.headers.get("Retry-After", "")
        except requests.Timeout:
            return f"There was no reply in {_TIMEOUT_SECONDS} seconds.", 0, 0
        except requests.exceptions.SSLError:
            return "No secure connection could be made. Check the receiver's certificate.", 0, 0
        except (requests.RequestException, ValueError):
            return "The receiver could not be reached, or hung up before it replied.", 0, 0
        redirect = " Redirects are not followed." * (300 <= status < 400)
        failure = None if 200 <= status < 300 else f"The reply was {status}.{redirect}"
        return failure, status, int(pause) if re.fullmatch(r"[0-9]{1,9}", pause) else 0
