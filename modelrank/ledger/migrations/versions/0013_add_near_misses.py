"""Add near misses."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "near_misses",
        sa.Column("strategy", sa.String(), sa.ForeignKey("strategies.id"), primary_key=True),
        sa.Column("market", sa.String(), sa.ForeignKey("markets.id"), primary_key=True, index=True),
        sa.Column("winner", sa.String(), nullable=False),
    )
    op.add_column("strategies", sa.Column("generalist", sa.Boolean(), nullable=True))
