"""When to try a request again."""

import random
import time
from email.utils import mktime_tz, parsedate_tz

import httpx

# The server did nothing with these, so any request can be sent again.
_DECLINED = (429, 503)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_LOST_BY_A_PROXY = (502, 504)
_PERMANENT = (httpx.UnsupportedProtocol, httpx.LocalProtocolError)


class Retries:
    """The attempts at one request. The allowance counts from the first failure."""

    def __init__(self, seconds: float, *, repeatable: bool) -> None:
        self._seconds = seconds
        self._repeatable = repeatable
        self._deadline: float | None = None
        self._backoff = 0.25
        self.may_have_acted = False

    def after_error(self, error: httpx.TransportError) -> float | None:
        """Seconds to wait, or None to give up."""
        if isinstance(error, _PERMANENT) or "CERTIFICATE_VERIFY_FAILED" in str(error):
            return None
        return self._pause(0, may_have_acted=not isinstance(error, _NEVER_SENT))

    def after_reply(self, reply: httpx.Response) -> float | None:
        if reply.status_code not in (*_DECLINED, *_LOST_BY_A_PROXY):
            return None
        return self._pause(retry_after(reply), may_have_acted=reply.status_code in _LOST_BY_A_PROXY)

    def _pause(self, asked: float, *, may_have_acted: bool) -> float | None:
        self.may_have_acted |= may_have_acted
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._seconds
        left = self._deadline - now
        if left <= asked or (may_have_acted and not self._repeatable):
            return None
        pause = max(asked, min(self._backoff * random.uniform(0.5, 1), left))
        self._backoff = min(2 * self._backoff, 5)
        return pause


def retry_after(reply: httpx.Response) -> float:
    """`Retry-After` in seconds, from either of its forms; 0 if there is none."""
    value = reply.headers.get("retry-after", "")
    if value.isdecimal():
        return int(value)
    date = parsedate_tz(value)
    return max(mktime_tz(date) - time.time(), 0) if date else 0
