"""Starlette's answers to browsers, made to keep the rule that every error is a problem."""

from collections.abc import Sequence

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from dpvar_service.problems import Kind, ProblemError

_METHODS = ("GET", "POST", "PUT", "DELETE")
_SENT = ("Authorization", "Content-Type", "Idempotency-Key", "If-None-Match", "Prefer", "X-Request-Id")
_READ = (
    "Content-Disposition",
    "ETag",
    "Location",
    "Preference-Applied",
    "Retry-After",
    "X-Formula",
    "X-Job-Id",
    "X-Request-Id",
)


class Cors(CORSMiddleware):
    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        super().__init__(app, origins, _METHODS, _SENT, expose_headers=_READ, max_age=7200)

    def preflight_response(self, request_headers: Headers) -> Response:
        if (response := super().preflight_response(request_headers)).status_code == 200:
            return response
        if self.is_allowed_origin(origin := request_headers["origin"]):
            detail = (
                f"A page may use {', '.join(_METHODS)}, with the headers {', '.join(_SENT)}. Send no others."
            )
        else:
            detail = f'Origin: "{origin[:100]}" is not allowed. List it in DPVAR_CORS_ORIGINS.'
        return ProblemError(Kind.FORBIDDEN, detail, {"Vary": "Origin"}).response()


class WholeFiles:
    """Ignores `Range`, as RFC 9110 allows. The static files are small, and a bad range is refused in text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["headers"] = [header for header in scope["headers"] if header[0] != b"range"]
        await self._app(scope, receive, send)
