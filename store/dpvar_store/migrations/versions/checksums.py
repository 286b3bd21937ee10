"""Record a digest of what is stored."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "checksums",
        Column("key", Text, primary_key=True),
        Column("record_id", Text, nullable=False),
        Column("sha256", Text, nullable=False),
    )
    op.create_index("checksums_by_record", "checksums", ["record_id"])
