"""A client for a dpvar server. These names and `dpvar_client.types` are public; the rest is private."""

from dpvar_client._async.client import AsyncClient
from dpvar_client._errors import (
    ApiError,
    AuthError,
    ConflictError,
    DpvarError,
    DpvarWarning,
    InputError,
    JobFailedError,
    NotFoundError,
    RateLimitError,
    ServerError,
    UnreachableError,
    WaitTimeoutError,
)
from dpvar_client._frames import to_frame
from dpvar_client._sync.client import Client

__all__ = [
    "ApiError",
    "AsyncClient",
    "AuthError",
    "Client",
    "ConflictError",
    "DpvarError",
    "DpvarWarning",
    "InputError",
    "JobFailedError",
    "NotFoundError",
    "RateLimitError",
    "ServerError",
    "UnreachableError",
    "WaitTimeoutError",
    "to_frame",
]
