"""API keys, and tokens for one job or publication. Only a hash of each secret is kept."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, fields

from sqlalchemy import ColumnElement, bindparam, exists, func, or_, select

from dpvar_store import seals
from dpvar_store.database import Database, Now
from dpvar_store.errors import FAULT, DamagedRecordError, NotFoundError
from dpvar_store.ids import new_id, searchable
from dpvar_store.records import Scope
from dpvar_store.schema import jobs, keys, publications

TOKEN_PREFIX = "dpvar_public_"


@dataclass(frozen=True)
class KeyRecord:
    id: str
    tenant: str
    name: str | None
    scopes: list[str]
    job_id: str | None
    """Set for a token, which reaches this job alone."""
    publication_id: str | None
    """Set in its place for a token that reaches this publication alone."""
    geography_columns: list[str]
    """Those that a token may read, besides codes, names and the Bureau's areas."""
    created_at: float
    expires_at: float | None
    revoked_at: float | None


_RECORDS = select(*(keys.c[field.name] for field in fields(KeyRecord)), keys.c.seal)
# Built once, since every request runs one of them, and building costs more than running.
_CURRENT = _RECORDS.where(
    keys.c.digest == bindparam("digest"),
    keys.c.revoked_at.is_(None),
    or_(keys.c.expires_at.is_(None), keys.c.expires_at > Now()),
)
_ANY_KEY = select(exists().where(keys.c.job_id.is_(None), keys.c.publication_id.is_(None)))


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self,
        tenant: str,
        scopes: Iterable[Scope],
        *,
        name: str | None = None,
        job_id: str | None = None,
        publication_id: str | None = None,
        seconds: float | None = None,
        geography_columns: Iterable[str] = (),
    ) -> tuple[KeyRecord, str]:
        """The record and its secret, which cannot be had again. The prefix tells a public one at a glance."""
        is_token = bool(job_id or publication_id)
        secret = f"{TOKEN_PREFIX if is_token else 'dpvar_secret_'}{secrets.token_hex(24)}"
        key_id = new_id("tok" if is_token else "key")
        with self._database.write_for(tenant) as connection:
            owned = exists().where(jobs.c.id == searchable(job_id or ""), jobs.c.tenant == tenant)
            if job_id is not None and not connection.scalar(select(owned)):
                raise NotFoundError(f'There is no job "{job_id[:80]}". List them with GET /v1/jobs.')
            published = exists().where(publications.c.id == publication_id, publications.c.tenant == tenant)
            if publication_id is not None and not connection.scalar(select(published)):
                raise NotFoundError("The publication was just deleted.")
            row = keys.insert().values(
                id=key_id,
                tenant=tenant,
                name=name,
                digest=_digest(secret),
                scopes=sorted({scope.value for scope in scopes}),
                job_id=job_id,
                publication_id=publication_id,
                geography_columns=list(geography_columns),
                created_at=Now(),
                expires_at=None if seconds is None else Now() + seconds,
            )
            connection.execute(row)
            seals.KEY.set(connection, key_id)
            return KeyRecord(*connection.execute(_RECORDS.where(keys.c.id == key_id)).one()[:-1]), secret

    def find(self, secret: str) -> KeyRecord | None:
        """The key with this secret, unless it is revoked or has expired."""
        with self._database.read() as connection:
            row = connection.execute(_CURRENT, {"digest": _digest(secret)}).first()
        if row is not None and not seals.KEY.holds(row):
            raise DamagedRecordError("key", row.id, FAULT)
        return None if row is None else KeyRecord(*row[:-1])

    def any_created(self) -> bool:
        """Revoked keys count, so that revoking the last one does not throw the server open."""
        with self._database.read() as connection:
            return bool(connection.scalar(_ANY_KEY))

    def all(self, *, tenant: str | None = None, of: str | None = None) -> list[KeyRecord]:
        """With `of`, the tokens of that job or publication. Damaged ones no longer work, and are left out."""
        query = _RECORDS.order_by(keys.c.created_at, keys.c.id)
        if tenant is not None:
            query = query.where(keys.c.tenant == tenant)
        if of is not None:
            query = query.where(_of(of))
        with self._database.read() as connection:
            return [KeyRecord(*row[:-1]) for row in connection.execute(query) if seals.KEY.holds(row)]

    def revoke(self, key_id: str, *, of: str | None = None) -> None:
        """With `of`, only a token of that job or publication."""
        change = keys.update().where(keys.c.id == searchable(key_id))
        if of is not None:
            change = change.where(_of(of))
        with self._database.write() as connection:
            if not connection.execute(
                change.values(revoked_at=func.coalesce(keys.c.revoked_at, Now()))
            ).rowcount:
                listing = "a GET of `/tokens`" if of else "`dpvar keys list`"
                raise NotFoundError(f'There is no key or token "{key_id[:80]}". List them with {listing}.')


def _of(record_id: str) -> ColumnElement[bool]:
    return (keys.c.job_id == record_id) | (keys.c.publication_id == record_id)


def _digest(secret: str) -> str:
    # A secret has 192 random bits, so a slow, salted hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()
