"""Why the store refuses. Every message is fit to show to the caller."""

import errno

FAULT = "its record in the database is not as it was written"


class StoreError(Exception):
    pass


class NotFoundError(StoreError):
    """There is no such record. Another tenant's record looks the same."""


class ConflictError(StoreError):
    """The record's state forbids the change."""


class KeyReusedError(StoreError):
    """An idempotency key came back with another request."""


class QuotaError(StoreError):
    """The tenant has as much as it may have."""


class UnavailableError(StoreError):
    """The database or the storage does not answer. The same call may work later."""


class DiskFullError(StoreError):
    def __init__(self) -> None:
        super().__init__(
            "The server's disk is full. Delete jobs or releases that are no longer needed, "
            "or ask the operator for more space, and then try again."
        )


class DamagedRecordError(StoreError):
    def __init__(self, kind: str, record_id: str, fault: str) -> None:
        again = {"release": "upload the release again", "job": "submit the job again with its seed"}
        super().__init__(
            f"The stored {kind} {record_id} is damaged: {fault}. Ask the operator to restore it "
            f"from a backup and run `dpvar verify`, or {again.get(kind, 'to revoke it and make another')}."
        )


class SetupError(StoreError):
    """The settings point at something that this version cannot use."""


def is_disk_full(error: BaseException) -> bool:
    """Whether `error`, or what caused it, comes from a full disk or a used-up disk quota."""
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, DiskFullError):
            return True
        if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        cause = cause.__cause__ or cause.__context__
    return False
