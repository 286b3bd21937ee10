"""What is checked, under the tenant's lock, before a release or a job is recorded."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import Connection, Table, func, select

from dpvar_store.errors import KeyReusedError, QuotaError
from dpvar_store.records import UNFINISHED
from dpvar_store.schema import jobs, releases


@dataclass(frozen=True)
class Quota:
    """What one tenant may have at a time. None is no limit."""

    active_jobs: int | None = None
    stored_bytes: int | None = None


@dataclass(frozen=True)
class Idempotency:
    """A caller's key for a request, and a hash of that request."""

    key: str
    fingerprint: str

    @property
    def columns(self) -> dict[str, str]:
        return {
            "idempotency_key": hashlib.sha256(self.key.encode()).hexdigest(),
            "fingerprint": self.fingerprint,
        }


def replayed(
    connection: Connection, table: Table, tenant: str, idempotency: Idempotency | None
) -> str | None:
    """The id of the record that an earlier request with this key made."""
    if idempotency is None:
        return None
    same_key = table.c.idempotency_key == idempotency.columns["idempotency_key"]
    earlier = select(table.c.id, table.c.fingerprint).where(table.c.tenant == tenant, same_key)
    if (row := connection.execute(earlier).first()) is None:
        return None
    if row.fingerprint != idempotency.fingerprint:
        raise KeyReusedError(
            f"Idempotency-Key: this key made {row.id} from a different request. "
            "Send the same request again, or use a new key."
        )
    return str(row.id)


def check_active_jobs(connection: Connection, tenant: str, quota: Quota) -> None:
    if quota.active_jobs is None:
        return
    count = select(func.count()).where(jobs.c.status.in_(UNFINISHED), jobs.c.tenant == tenant)
    if (active := connection.execute(count).scalar_one()) >= quota.active_jobs:
        raise QuotaError(
            f"You have {active:,} jobs queued or running, and may have {quota.active_jobs:,}. "
            "Wait for one to finish, or cancel one."
        )


def check_storage(connection: Connection, tenant: str, quota: Quota, more: int) -> None:
    """An unfinished job counts with its estimated size."""
    if quota.stored_bytes is None:
        return
    sums = [select(func.sum(t.c.stored_bytes)).where(t.c.tenant == tenant) for t in (releases, jobs)]
    used = sum(int(connection.scalar(total) or 0) for total in sums)
    if used + more > quota.stored_bytes:
        raise QuotaError(
            f"This needs {more:,} bytes, and you use {used:,} of your {quota.stored_bytes:,}. "
            "Delete jobs or releases that are no longer needed."
        )
