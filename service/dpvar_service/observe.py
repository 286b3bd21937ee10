"""Gives each request an id, a log line and its metrics, and turns a crash into a problem."""

import re
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bind_contextvars, clear_contextvars

from dpvar_service.metrics import Metrics
from dpvar_service.problems import Kind, ProblemError
from dpvar_store.ids import searchable
from dpvar_worker.logs import logger

_PROBES = ("/healthz", "/readyz", "/metrics")
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS")
log = logger("dpvar.api")


class Observe:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        offered = Headers(scope=scope).get("x-request-id", "")
        request_id = offered if re.fullmatch(r"[\w.:-]{1,128}", offered, re.ASCII) else secrets.token_hex(8)
        clear_contextvars()
        bind_contextvars(request_id=request_id)
        began, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-Id"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
                if scope["path"].startswith("/v1/"):
                    headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            log.error("request failed", exc_info=error)
            if status:
                # Too late for a status. A broken connection keeps half a file from passing for a whole one.
                raise
            detail = f"The server failed. Its log has the details, under the request id {request_id}."
            await ProblemError(Kind.INTERNAL, detail).response()(scope, receive, send_with_headers)
        finally:
            self._record(scope, status, time.perf_counter() - began)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's template and well-formed ids stand in for the URL, which is the caller's own text.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        ids = {name: value for name, value in scope.get("path_params", {}).items() if searchable(str(value))}
        self._metrics.observe(method, route, status, seconds)
        write = log.debug if route in _PROBES else log.info
        write("request", method=method, route=route, status=status, seconds=round(seconds, 4), **ids)
