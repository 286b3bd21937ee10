"""Record the columns that a token may read, and checksums of the records themselves."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("keys", Column("geography_columns", JSON, nullable=False, server_default="[]"))
    for table in ("releases", "jobs", "keys"):
        op.add_column(table, Column("seal", BigInteger))
    op.add_column("jobs", Column("spec_seal", BigInteger))
    op.add_column("jobs", Column("chunks_seal", BigInteger))
