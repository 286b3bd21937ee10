"""JSON bodies. We read them ourselves, so that they get the limits and messages that files get."""

import hashlib
import json
from typing import Annotated, Any

from fastapi import Header, Request
from pydantic import BaseModel

from dpvar_service.problems import Kind, ProblemError
from dpvar_store.admission import Idempotency

SMALL_BODY_BYTES = 2**16

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Any unique text. Sending the same request with it again returns the first one's record.",
    ),
]

BODY_MODELS: dict[str, type[BaseModel]] = {}
"""The models that `json_content` has referred to, which the OpenAPI document must therefore define."""


def media_type(request: Request) -> str:
    """That of a body that can be read as it comes."""
    if (coding := request.headers.get("content-encoding", "identity")).strip().lower() != "identity":
        raise ProblemError(
            Kind.UNSUPPORTED_MEDIA_TYPE,
            f'Content-Encoding: a body must come unencoded, but got "{coding[:100]}". '
            "Compress the files of a multipart upload instead.",
        )
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def too_large(limit: int, remedy: str) -> ProblemError:
    return ProblemError(Kind.TOO_LARGE, f"body: this may have at most {limit:,} bytes. {remedy}")


def declared_length(request: Request) -> int:
    length = request.headers.get("content-length", "")
    return int(length) if length.isascii() and length.isdigit() else 0


async def json_bytes(request: Request, limit: int, remedy: str = "Send less.") -> bytes:
    if (kind := media_type(request)) != "application/json" and not kind.endswith("+json"):
        raise ProblemError(
            Kind.UNSUPPORTED_MEDIA_TYPE,
            f'Content-Type: this must be application/json, but got "{kind[:100]}". '
            "With curl, use --json, or add -H 'Content-Type: application/json'.",
        )
    if declared_length(request) > limit:
        raise too_large(limit, remedy)
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limit:
            raise too_large(limit, remedy)
    return bytes(body)


def idempotency(key: str | None, *request: object) -> Idempotency | None:
    """Two requests are the same if their JSON is, whatever the spacing and the order of fields."""
    if key is None:
        return None
    return Idempotency(key, hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest())


def json_content(model: type[BaseModel], example: object, *others: type[BaseModel]) -> dict[str, Any]:
    """The body may be one of the `others` instead."""
    BODY_MODELS.update({one.__name__: one for one in (model, *others)})
    schemas = [{"$ref": f"#/components/schemas/{one.__name__}"} for one in (model, *others)]
    return {"application/json": {"schema": {"anyOf": schemas} if others else schemas[0], "example": example}}


def documented_body(*contents: dict[str, Any], required: bool = True) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own body."""
    return {"requestBody": {"required": required, "content": {k: v for c in contents for k, v in c.items()}}}
