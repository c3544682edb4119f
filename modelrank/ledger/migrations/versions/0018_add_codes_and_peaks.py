"""Add a code to each backoff, and to each model its peaks by purpose and where it runs"""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

# How the reasons for which a model sat out were worded, and the code of each.
CODES = {
    "its own daily cap has no room": "capped",
    "5 wakeups in a row got no reply%": "no replies",
    "% is not set": "no key",
}


def upgrade() -> None:
    op.add_column("backoffs", sa.Column("code", sa.String(), nullable=False, server_default=""))
    op.add_column("models", sa.Column("own_peaks", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column(
        "models", sa.Column("hosted", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    backoffs = sa.table("backoffs", sa.column("key"), sa.column("reason"), sa.column("code"))
    for wording, code in CODES.items():
        worded = backoffs.c.key.like("model/%"), backoffs.c.reason.like(wording)
        op.execute(backoffs.update().where(*worded).values(code=code))
