"""Add the stored briefs of panels, and the answers that entrants give to them later."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "panel_briefs",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("wakeup", sa.String(), sa.ForeignKey("wakeups.id"), nullable=False, unique=True),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "caught_up_answers",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("time", TIME, nullable=False, index=True),
        sa.Column("market", sa.String(), sa.ForeignKey("markets.id"), nullable=False),
        sa.Column("price", sa.Float(), nullable=False),
        sa.Column("closes_at", TIME, nullable=True),
        sa.Column("wakeup", sa.String(), sa.ForeignKey("wakeups.id"), nullable=False, index=True),
        sa.Column("model_id", sa.Integer(), sa.ForeignKey("models.id"), nullable=False),
        sa.Column("attempt", sa.String(), nullable=False),
        sa.Column("markets_asked", sa.Integer(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("probability", sa.Float(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.UniqueConstraint("market", "model_id", "wakeup"),
    )
