"""Forget the workers of earlier releases, and cancel the wakeups that they left in DBOS's queue.

Both were stored in a form that is no longer read. Nothing is lost: the ledger's own tables hold
every wakeup that had begun, and the next worker resumes it from there.
"""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.execute("DELETE FROM health WHERE kind = 'worker'")
    connection = op.get_bind()
    schema = "main" if connection.dialect.name == "sqlite" else "dbos"
    if sa.inspect(connection).has_table("workflow_status", schema):
        op.execute(
            f"UPDATE {schema}.workflow_status "
            "SET status = 'CANCELLED', deduplication_id = NULL, queue_name = NULL "
            "WHERE name = 'wakeup' AND status IN ('PENDING', 'ENQUEUED')"
        )
