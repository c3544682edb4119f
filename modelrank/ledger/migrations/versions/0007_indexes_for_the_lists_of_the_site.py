"""Indexes for the lists of the site"""

from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    with op.batch_alter_table("bets", schema=None) as batch_op:
        batch_op.create_index("ix_bets_pair", ["strategy", "model_id", "id"], unique=False)

    with op.batch_alter_table("forecasts", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_forecasts_pair"))
        batch_op.create_index("ix_forecasts_pair", ["strategy", "model_id", "id"], unique=False)
        batch_op.create_index("ix_forecasts_model", ["model_id", "id"], unique=False)
        batch_op.create_index("ix_forecasts_strategy", ["strategy", "id"], unique=False)

    with op.batch_alter_table("markets", schema=None) as batch_op:
        batch_op.create_index("ix_markets_newest", ["created_at", "id"], unique=False)
        batch_op.create_index(
            "ix_markets_status_newest", ["status", "created_at", "id"], unique=False
        )

    with op.batch_alter_table("positions", schema=None) as batch_op:
        batch_op.create_index(
            "ix_positions_open", ["strategy", "settled", "opened_at", "market"], unique=False
        )

    with op.batch_alter_table("wakeups", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_wakeups_status"))
        batch_op.create_index("ix_wakeups_status", ["status", "strategy", "time"], unique=False)
        batch_op.create_index(
            "ix_wakeups_model_status", ["model_id", "status", "time"], unique=False
        )
        batch_op.create_index("ix_wakeups_pair", ["strategy", "model_id", "time"], unique=False)
        batch_op.create_index("ix_wakeups_status_time", ["status", "time"], unique=False)
