"""Tenants' webhooks, and the messages that wait for them.

A message is recorded in the transaction that ends its job, and removed only once it is taken or given up.
"""

import base64
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, func, select

from dpvar_store.database import Database, Now
from dpvar_store.errors import ConflictError, NotFoundError
from dpvar_store.ids import new_id, searchable
from dpvar_store.records import Json
from dpvar_store.schema import deliveries, jobs, webhooks

SECRET_PREFIX = "whsec_"
MOST_WEBHOOKS = 10


@dataclass(frozen=True)
class WebhookRecord:
    id: str
    url: str
    secret: str
    created_at: float
    tried_at: float | None
    last_error: str | None
    waiting: int


@dataclass(frozen=True, eq=False)
class Delivery:
    id: str
    webhook_id: str
    job: Json
    created_at: float
    attempts: int
    """Those that have failed."""
    tenant: str
    url: str
    secret: str


_WAITING = select(func.count()).where(deliveries.c.webhook_id == webhooks.c.id).scalar_subquery()
_RECORDS: Select[*tuple[Any, ...]] = select(
    *webhooks.c["id", "url", "secret", "created_at", "tried_at", "last_error"], _WAITING
)
_DUE: Select[*tuple[Any, ...]] = (
    select(
        *deliveries.c["id", "webhook_id", "job", "created_at", "attempts"],
        *webhooks.c["tenant", "url", "secret"],
    )
    .join_from(deliveries, webhooks)
    .where(deliveries.c.due_at <= Now())
    .order_by(deliveries.c.due_at)
)


def announce_end(connection: Connection, job_id: str) -> None:
    theirs = select(webhooks.c.id, *jobs.c["kind", "status"]).join(jobs, jobs.c.tenant == webhooks.c.tenant)
    for webhook_id, kind, status in connection.execute(theirs.where(jobs.c.id == job_id)).all():
        row = {"webhook_id": webhook_id, "job": {"id": job_id, "kind": kind, "status": status}, "attempts": 0}
        connection.execute(
            deliveries.insert().values(id=new_id("msg"), created_at=Now(), due_at=Now(), **row)
        )


class Webhooks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, tenant: str, url: str) -> WebhookRecord:
        """Unlike a key, the secret is kept as it is, since each message is signed with it."""
        webhook_id, secret = new_id("whk"), SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        with self._database.write_for(tenant) as connection:
            count = select(func.count()).where(webhooks.c.tenant == tenant)
            if connection.execute(count).scalar_one() >= MOST_WEBHOOKS:
                raise ConflictError(f"You have {MOST_WEBHOOKS} webhooks, and may have no more. Delete one.")
            connection.execute(
                webhooks.insert().values(
                    id=webhook_id, tenant=tenant, url=url, secret=secret, created_at=Now()
                )
            )
            return WebhookRecord(*connection.execute(_RECORDS.where(webhooks.c.id == webhook_id)).one())

    def all(self, tenant: str) -> list[WebhookRecord]:
        own = _RECORDS.where(webhooks.c.tenant == tenant).order_by(webhooks.c.id)
        with self._database.read() as connection:
            return [WebhookRecord(*row) for row in connection.execute(own)]

    def delete(self, tenant: str, webhook_id: str) -> None:
        this = webhooks.delete().where(webhooks.c.id == searchable(webhook_id), webhooks.c.tenant == tenant)
        with self._database.write_for(tenant) as connection:
            if not connection.execute(this).rowcount:
                raise NotFoundError(
                    f'There is no webhook "{webhook_id[:80]}". List them with GET /v1/webhooks.'
                )

    def take(self, seconds: float, but_for: Collection[str] = ()) -> Delivery | None:
        """The next message that is due, and not for those webhooks. Unless renewed, it is soon due again."""
        with self._database.read() as connection:
            row = connection.execute(_DUE.where(webhooks.c.id.not_in(but_for)).limit(1)).first()
        if row is None:
            return None
        untaken = deliveries.update().where(deliveries.c.id == row.id, deliveries.c.due_at <= Now())
        with self._database.write() as connection:
            taken = connection.execute(untaken.values(due_at=Now() + seconds)).rowcount
        return Delivery(*row) if taken else None

    def renew(self, delivery: Delivery, seconds: float) -> None:
        this = (deliveries.c.id == delivery.id) & (deliveries.c.attempts == delivery.attempts)
        with self._database.write() as connection:
            connection.execute(deliveries.update().where(this).values(due_at=Now() + seconds))

    def settle(self, delivery: Delivery, error: str | None, again_in: float | None) -> None:
        this, hook = deliveries.c.id == delivery.id, webhooks.c.id == delivery.webhook_id
        with self._database.write() as connection:
            connection.execute(webhooks.update().where(hook).values(tried_at=Now(), last_error=error))
            if again_in is None:
                connection.execute(deliveries.delete().where(this))
            else:
                later = {"attempts": delivery.attempts + 1, "due_at": Now() + again_in}
                connection.execute(deliveries.update().where(this).values(**later))
