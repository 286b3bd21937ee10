"""The tables. A change here needs a migration; a test compares the two.

Times are seconds since 1970 by the database's clock, so that machines need not agree on the time.
The seals are checksums: see `seals.py`.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()

# One row. The arrays carry the same id, so that a database is never paired with another one's arrays.
identity = Table(
    "identity",
    metadata,
    Column("id", Text, primary_key=True),
    Column("has_arrays", Boolean, nullable=False),
)

tenants = Table(
    "tenants",
    metadata,
    Column("name", Text, primary_key=True),
    Column("served_at", Double, nullable=False),
)

releases = Table(
    "releases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
    Column("created_at", Double, nullable=False),
    Column("inline", Boolean, nullable=False),
    Column("summary", JSON, nullable=False),
    Column("stored_bytes", BigInteger, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    Column("seal", BigInteger),
    Index("releases_by_tenant", "tenant", "id"),
    Index("releases_by_idempotency_key", "tenant", "idempotency_key", unique=True),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
    Column("release_id", Text, ForeignKey("releases.id")),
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
    Column("seal", BigInteger),
    Column("spec_seal", BigInteger),
    Column("chunks_seal", BigInteger),
    Index("jobs_by_tenant", "tenant", "id"),
    Index("jobs_by_status", "status", "tenant"),
    Index("jobs_by_release", "release_id"),
    Index("jobs_by_idempotency_key", "tenant", "idempotency_key", unique=True),
)

# The chunks and the reduction of each unfinished job. A job's rows go when it ends.
tasks = Table(
    "tasks",
    metadata,
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("stop", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("progress", BigInteger, nullable=False),
    # While waiting, when the task may start. While leased, when the lease runs out.
    Column("due_at", Double, nullable=False),
    Column("lease", Text),
    Column("holder", Text),
    Column("diagnostics", JSON(none_as_null=True)),
    Column("step", JSON(none_as_null=True)),
    Index("tasks_by_state", "state", "job_id", "start"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("engine_version", Text, nullable=False),
    Column("slots", Integer, nullable=False),
    Column("alive_until", Double, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
    Column("name", Text),
    Column("digest", Text, nullable=False),
    Column("scopes", JSON, nullable=False),
    Column("job_id", Text, ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("revoked_at", Double),
    Column("geography_columns", JSON, nullable=False, server_default="[]"),
    Column("seal", BigInteger),
    Column("publication_id", Text),
    Index("keys_by_digest", "digest", unique=True),
    Index("keys_by_job", "job_id"),
)

publications = Table(
    "publications",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
    Column("name", Text, nullable=False),
    Column("job_id", Text, ForeignKey("jobs.id"), nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Index("publications_by_name", "tenant", "name", unique=True),
    Index("publications_by_job", "job_id"),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
    Column("url", Text, nullable=False),
    Column("secret", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("tried_at", Double),
    Column("last_error", Text),
    Index("webhooks_by_tenant", "tenant"),
)

# The messages that webhooks have yet to take. Each outlives its job.
deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    Column("webhook_id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), nullable=False),
    Column("job", JSON, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Double, nullable=False),
    Index("deliveries_by_webhook", "webhook_id"),
    Index("deliveries_by_time", "due_at"),
)

# By the key of a folder or a chunk among the arrays. See `checked.py`.
checksums = Table(
    "checksums",
    metadata,
    Column("key", Text, primary_key=True),
    Column("record_id", Text, nullable=False),
    Column("sha256", Text, nullable=False),
    Index("checksums_by_record", "record_id"),
)

# Folders of arrays that no record refers to, and when each may be removed.
garbage = Table(
    "garbage",
    metadata,
    Column("folder", Text, primary_key=True),
    Column("due_at", Double, nullable=False),
)
