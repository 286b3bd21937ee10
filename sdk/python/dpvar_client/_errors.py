"""What the client raises, and how a reply becomes one of those."""

from collections.abc import Sequence

import httpx

from dpvar_client.types import InputProblem, Job


class DpvarWarning(UserWarning):
    """Something that the server inferred or approximated. Read it before printing any number."""


class DpvarError(Exception):
    """The base of every error of this package."""


class UnreachableError(DpvarError):
    """No whole reply came, for as long as the client retries."""


class ApiError(DpvarError):
    """The server refused a request. The message is its `detail`."""

    detail: str
    status: int
    type: str
    problems: list[InputProblem]
    request_id: str | None

    def __init__(
        self,
        detail: str,
        status: int = 0,
        type: str = "about:blank",
        problems: Sequence[InputProblem] = (),
        request_id: str | None = None,
    ) -> None:
        super().__init__(detail)
        self.detail = detail
        self.status = status
        self.type = type
        self.problems = list(problems)
        self.request_id = request_id


class InputError(ApiError):
    """400, 413, 415 or 422. `problems` has the place and the remedy of each fault."""


class AuthError(ApiError):
    """401 or 403."""


class NotFoundError(ApiError):
    """404."""


class ConflictError(ApiError):
    """409, such as estimates of a job that has not succeeded."""


class RateLimitError(ApiError):
    """429, for longer than the client retries."""


class ServerError(ApiError):
    """500 and above."""


class _AboutJob(DpvarError):
    job: Job

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job


class JobFailedError(_AboutJob):
    """The job that was waited for failed, or was cancelled. `job` is its record."""

    def __str__(self) -> str:
        error = self.job["error"]
        return f"Job {self.job['id']} " + (f"failed: {error['detail']}" if error else "was cancelled.")


class WaitTimeoutError(_AboutJob, TimeoutError):
    """The job had not ended in time. It goes on, and `job` is its record."""

    def __str__(self) -> str:
        return f"Job {self.job['id']} is still {self.job['status']}. Wait for it again, or cancel it."


_BY_STATUS: dict[int, type[ApiError]] = {
    **dict.fromkeys((400, 413, 415, 422), InputError),
    **dict.fromkeys((401, 403), AuthError),
    404: NotFoundError,
    409: ConflictError,
    429: RateLimitError,
}


def refusal(reply: httpx.Response) -> ApiError:
    status, request_id = reply.status_code, reply.headers.get("x-request-id")
    kind = ServerError if status >= 500 else _BY_STATUS.get(status, ApiError)
    try:
        problem = reply.json()
        return kind(problem["detail"], status, problem["type"], problem["problems"], request_id)
    except (ValueError, KeyError, TypeError):
        moved = f", pointing to {reply.headers['location']}" if "location" in reply.headers else ""
        detail = f"{reply.url} answered {status} {reply.reason_phrase}{moved}. That is not a reply of dpvar's"
        return kind(f"{detail}: check the address, and any proxy in front of it.", status)
