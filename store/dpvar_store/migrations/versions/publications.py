"""Add publications and webhooks, and allow jobs that have no stored release."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _allow_no_release()
    op.add_column("tasks", Column("step", JSON(none_as_null=True)))
    op.create_table(
        "publications",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
        Column("name", Text, nullable=False),
        Column("job_id", Text, ForeignKey("jobs.id"), nullable=False),
        Column("created_at", Double, nullable=False),
        Column("updated_at", Double, nullable=False),
    )
    op.create_index("publications_by_name", "publications", ["tenant", "name"], unique=True)
    op.create_index("publications_by_job", "publications", ["job_id"])
    op.add_column("keys", Column("publication_id", Text))
    op.create_table(
        "webhooks",
        Column("id", Text, primary_key=True),
        Column("tenant", Text, ForeignKey("tenants.name"), nullable=False),
        Column("url", Text, nullable=False),
        Column("secret", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("tried_at", Double),
        Column("last_error", Text),
    )
    op.create_index("webhooks_by_tenant", "webhooks", ["tenant"])
    op.create_table(
        "deliveries",
        Column("id", Text, primary_key=True),
        Column("webhook_id", Text, ForeignKey("webhooks.id", ondelete="CASCADE"), nullable=False),
        Column("job", JSON, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("due_at", Double, nullable=False),
    )
    op.create_index("deliveries_by_webhook", "deliveries", ["webhook_id"])
    op.create_index("deliveries_by_time", "deliveries", ["due_at"])


def _allow_no_release() -> None:
    """SQLite must build the table anew, and dropping the old one would delete the rows that refer to it."""
    children = ("tasks", "keys") if op.get_bind().dialect.name == "sqlite" else ()
    for table in children:
        op.execute(f"CREATE TABLE spared_{table} AS SELECT * FROM {table}")
        op.execute(f"DELETE FROM {table}")
    with op.batch_alter_table("jobs") as jobs:
        jobs.alter_column("release_id", existing_type=Text, nullable=True)
    for table in children:
        op.execute(f"INSERT INTO {table} SELECT * FROM spared_{table}")
        op.drop_table(f"spared_{table}")
