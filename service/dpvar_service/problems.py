"""Every error as RFC 9457 `application/problem+json`."""

import json
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dpvar.errors import DamagedError, InputError, LimitError, MechanismError, Problem
from dpvar_store import errors
from dpvar_worker.logs import cause_of, logger

MEDIA_TYPE = "application/problem+json"
log = logger("dpvar.api")


class Kind(Enum):
    """A status and a title. The name, in lower case with hyphens, ends the problem's `type`."""

    BAD_REQUEST = 400, "The request cannot be read"
    UNAUTHENTICATED = 401, "A valid API key is needed"
    FORBIDDEN = 403, "The request is not allowed"
    NOT_FOUND = 404, "There is no such thing"
    METHOD_NOT_ALLOWED = 405, "The route does not take this method"
    CONFLICT = 409, "The current state forbids this"
    TOO_LARGE = 413, "The body is too large"
    UNSUPPORTED_MEDIA_TYPE = 415, "The body's Content-Type is not supported"
    INVALID_INPUT = 422, "The input is refused"
    LIMIT_EXCEEDED = 422, "The input is beyond a limit"
    IDEMPOTENCY_KEY_REUSED = 422, "The Idempotency-Key belongs to another request"
    RATE_LIMITED = 429, "Too many requests"
    QUOTA_EXCEEDED = 429, "The quota is used up"
    INTERNAL = 500, "The server failed"
    DAMAGED = 500, "A stored file is damaged"
    UNAVAILABLE = 503, "A part of the service is down"
    DISK_FULL = 507, "The server's disk is full"

    @property
    def type(self) -> str:
        return f"urn:dpvar:problem:{self.name.lower().replace('_', '-')}"


class InputProblem(BaseModel):
    """One thing wrong with the input."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    place: str
    """The field, or the file, row and column."""
    message: str
    """The rule, the value received and the remedy."""


class ProblemDetails(BaseModel):
    """An error, as in RFC 9457."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    type: str
    """A stable name for the kind of error, such as `urn:dpvar:problem:invalid-input`."""
    title: str
    """That kind, in words."""
    status: int
    """The HTTP status."""
    detail: str
    """What is wrong, where, and what to do about it."""
    problems: list[InputProblem]
    """For refused input, the first 20 things wrong with it. Otherwise empty."""


class ProblemError(Exception):
    def __init__(
        self,
        kind: Kind,
        detail: str,
        headers: Mapping[str, str] | None = None,
        problems: Sequence[Problem] = (),
    ) -> None:
        super().__init__(detail)
        self.kind = kind
        self.detail = detail
        self.headers = headers
        self.problems = problems

    def response(self) -> Response:
        status, title = self.kind.value
        body = {"type": self.kind.type, "title": title, "status": status, "detail": self.detail}
        body["problems"] = [vars(problem) for problem in self.problems]
        # Escaped to ASCII, since a message may quote text that cannot be encoded.
        return Response(json.dumps(body), status, self.headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    expected = (ProblemError, InputError, MechanismError, DamagedError, errors.StoreError, OSError)
    for kind in (*expected, ClientDisconnect, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, DamagedError | OSError):
        error = await run_in_threadpool(request.app.state.context.store.checked.explain, error) or error
    return _as_problem(request, error).response()


def _as_problem(request: Request, error: Exception) -> ProblemError:
    match error:
        case ProblemError():
            return error
        case _ if errors.is_disk_full(error):
            log.error("the disk is full")
            return ProblemError(Kind.DISK_FULL, str(errors.DiskFullError()))
        case InputError():
            kind = Kind.LIMIT_EXCEEDED if isinstance(error, LimitError) else Kind.INVALID_INPUT
            return ProblemError(kind, str(error), problems=error.problems)
        case MechanismError():
            return _as_problem(request, InputError.at("mechanism", str(error)))
        case RequestValidationError():
            return _as_problem(request, InputError(*map(_parameter_problem, error.errors())))
        case errors.NotFoundError():
            return ProblemError(Kind.NOT_FOUND, str(error))
        case errors.ConflictError():
            return ProblemError(Kind.CONFLICT, str(error))
        case errors.KeyReusedError():
            return ProblemError(Kind.IDEMPOTENCY_KEY_REUSED, str(error))
        case errors.QuotaError():
            return ProblemError(Kind.QUOTA_EXCEEDED, str(error), {"Retry-After": "10"})
        case errors.UnavailableError():
            log.warning("a part of the service is down", cause=cause_of(error))
            return ProblemError(Kind.UNAVAILABLE, str(error), {"Retry-After": "2"})
        case errors.DamagedRecordError():
            log.error("a record is damaged", detail=str(error))
            return ProblemError(Kind.DAMAGED, str(error))
        case FileNotFoundError():
            log.error("a stored file is missing", exc_info=error)
            detail = "A stored file is missing. The storage may be down. Try again shortly."
            return ProblemError(Kind.UNAVAILABLE, detail, {"Retry-After": "2"})
        case ClientDisconnect():
            return ProblemError(
                Kind.BAD_REQUEST, "The connection closed before the body ended. Send it again."
            )
        case HTTPException(status_code=404):
            return ProblemError(Kind.NOT_FOUND, f'"{request.url.path[:200]}" is not a route. See /docs.')
        case HTTPException(status_code=405):
            detail = f"This route does not take {request.method[:20]}. See /docs."
            return ProblemError(Kind.METHOD_NOT_ALLOWED, detail, _allowed(request) or error.headers)
        case HTTPException():
            return ProblemError(Kind.BAD_REQUEST, str(error.detail))
    raise error


def _allowed(request: Request) -> dict[str, str] | None:
    """The router names the methods of only the first handler at a path."""
    methods = request.app.openapi()["paths"].get(getattr(request.scope.get("route"), "path", None))
    return {"Allow": ", ".join(sorted(methods)).upper()} if methods else None


def _parameter_problem(details: Mapping[str, Any]) -> Problem:
    rule = details["msg"].replace("Input should", "this should").replace("String should", "this should")
    return Problem(
        str(details["loc"][1]), f"{rule}, but got {str(details.get('input'))[:60]!r}. Correct the value."
    )


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The `responses` of a route that can fail with these statuses."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}}
    retry = {
        "Retry-After": {"description": "Seconds to wait before trying again.", "schema": {"type": "integer"}}
    }
    return {
        status: {
            "description": " ".join(f"{k.value[1]} (`{k.type}`)." for k in Kind if k.value[0] == status),
            "content": content,
            **({"headers": retry} if status in (429, 503) else {}),
        }
        for status in statuses
    }
