"""Add the events that markets are legs of, and their answers. Stored groups stay plain ones."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "market_events",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("form", sa.String(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("exhaustive", sa.Boolean(), nullable=False),
        sa.Column("dated", sa.Boolean(), nullable=False),
        sa.Column("stands", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "market_legs",
        sa.Column("market", sa.String(), sa.ForeignKey("markets.id"), primary_key=True),
        _event(),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("threshold", sa.Float(), nullable=True),
        sa.Column("direction", sa.String(), nullable=True),
        sa.Column("rank", sa.Float(), nullable=False),
    )
    op.create_table(
        "event_answers",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        _event(),
        sa.Column("form", sa.String(), nullable=False),
        sa.Column("wakeup", sa.String(), sa.ForeignKey("wakeups.id"), nullable=False),
        sa.Column("model_id", sa.Integer(), sa.ForeignKey("models.id"), nullable=True),
        sa.Column("on_panel", sa.Boolean(), nullable=False),
        sa.Column("markets", sa.JSON(), nullable=False),
        sa.Column("prices", sa.JSON(), nullable=False),
        sa.Column("probabilities", sa.JSON(), nullable=False),
        sa.Column("moved", sa.Float(), nullable=True),
    )
    op.add_column("wakeups", sa.Column("events", sa.JSON(), nullable=False, server_default="[]"))


def _event() -> sa.Column[str]:
    event = sa.ForeignKey("market_events.id")
    return sa.Column("event", sa.String(), event, nullable=False, index=True)
