"""Create the tables."""

import secrets

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Text

revision = "0001"
down_revision = None


def upgrade() -> None:
    identity = op.create_table(
        "identity",
        Column("id", Text, primary_key=True),
        Column("has_arrays", Boolean, nullable=False),
    )
    op.create_table(
        "tenants",
        Column("name", Text, primary_key=True),
        Column("served_at", Double, nullable=False),
    )
    op.create_table(
        "releases",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
        Column("created_at", Double, nullable=False),
        Column("inline", Boolean, nullable=False),
        Column("summary", JSON, nullable=False),
        Column("stored_bytes", BigInteger, nullable=False),
        Column("idempotency_key", Text),
        Column("fingerprint", Text),
        Index("releases_by_tenant", "tenant", "id"),
        Index("releases_by_idempotency_key", "tenant", "idempotency_key", unique=True),
    )
    op.create_table(
        "jobs",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
        Column("release_id", Text, ForeignKey("releases.id"), nullable=False),
        Column("kind", Text, nullable=False),
        Column("extends", Text),
        Column("status", Text, nullable=False),
        Column("engine_version", Text, nullable=False),
        Column("input_hash", Text, nullable=False),
        Column("seed", BigInteger),
        Column("total", BigInteger, nullable=False),
        Column("pinned", Boolean, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("served_at", Double, nullable=False),
        Column("started_at", Double),
        Column("finished_at", Double),
        Column("done", BigInteger, nullable=False),
        Column("retries", Integer, nullable=False),
        Column("work_seconds", Double, nullable=False),
        Column("stored_bytes", BigInteger, nullable=False),
        Column("result", Text),
        Column("idempotency_key", Text),
        Column("fingerprint", Text),
        Column("cost", JSON, nullable=False),
        Column("diagnostics", JSON, nullable=False),
        Column("warnings", JSON, nullable=False),
        Column("error", JSON(none_as_null=True)),
        Column("summary", JSON(none_as_null=True)),
        Column("chunks", JSON(none_as_null=True)),
        Column("spec", JSON, nullable=False),
        Index("jobs_by_tenant", "tenant", "id"),
        Index("jobs_by_status", "status", "tenant"),
        Index("jobs_by_release", "release_id"),
        Index("jobs_by_idempotency_key", "tenant", "idempotency_key", unique=True),
    )
    op.create_table(
        "tasks",
        Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("stop", BigInteger, nullable=False),
        Column("state", Text, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("progress", BigInteger, nullable=False),
        Column("due_at", Double, nullable=False),
        Column("lease", Text),
        Column("holder", Text),
        Column("diagnostics", JSON(none_as_null=True)),
        Index("tasks_by_state", "state", "job_id", "start"),
    )
    op.create_table(
        "workers",
        Column("id", Text, primary_key=True),
        Column("engine_version", Text, nullable=False),
        Column("slots", Integer, nullable=False),
        Column("alive_until", Double, nullable=False),
    )
    op.create_table(
        "keys",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
        Column("name", Text),
        Column("digest", Text, nullable=False),
        Column("scopes", JSON, nullable=False),
        Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE")),
        Column("created_at", Double, nullable=False),
        Column("expires_at", Double),
        Column("revoked_at", Double),
        Index("keys_by_digest", "digest", unique=True),
        Index("keys_by_job", "job_id"),
    )
    op.create_table(
        "garbage",
        Column("folder", Text, primary_key=True),
        Column("due_at", Double, nullable=False),
    )
    op.bulk_insert(identity, [{"id": secrets.token_hex(16), "has_arrays": False}])
