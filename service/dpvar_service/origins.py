"""Shields a server that has no keys from the web pages that its user has open, and from proxies.

Any page can make a browser send requests to loopback, and can read the replies by pointing its own host
name there. The first shows in the Origin header, and the second in Host.

A proxy on the same machine makes a request from anywhere look local. It gives itself away by the headers
that it adds, or, like nginx with no settings, by speaking HTTP/1.0.
"""

import re

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from dpvar_service.context import Context
from dpvar_service.hosts import is_loopback
from dpvar_service.problems import Kind, ProblemError
from dpvar_store.errors import StoreError

_OF_A_PROXY = re.compile(r"via|(.*-)?forwarded(-.*)?|.*-(real|client|connecting)-ip|x-envoy-.*")


class RefuseForeignRequests:
    def __init__(self, app: ASGIApp, context: Context) -> None:
        self._app = app
        self._context = context

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and (detail := self._objection(scope)):
            try:
                if not await run_in_threadpool(self._context.needs_keys):
                    app = ProblemError(Kind.FORBIDDEN, detail).response()
            except StoreError as error:
                app = ProblemError(Kind.UNAVAILABLE, str(error), {"Retry-After": "2"}).response()
        await app(scope, receive, send)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        signs = [*filter(_OF_A_PROXY.fullmatch, headers), *["HTTP/1.0"] * (scope["http_version"] == "1.0")]
        if signs:
            return (
                f"{signs[0][:100]}: this request seems to come through a proxy, and a server without keys "
                "answers only its own machine. Make a key with `dpvar keys create`."
            )
        host, origin = headers.get("host", ""), headers.get("origin")
        if not is_loopback(re.sub(r":\d+$", "", host)):
            return (
                f'Host: a server without keys answers only to localhost, but got "{host[:100]}". '
                "Use localhost, or make a key with `dpvar keys create`."
            )
        listed = set(self._context.settings.cors_origins) - {"*"}
        if origin is not None and origin != f"http://{host}" and origin not in listed:
            return (
                f'Origin: a server without keys answers only its own pages, but got "{origin[:100]}". '
                "List that origin in DPVAR_CORS_ORIGINS."
            )
        return None
