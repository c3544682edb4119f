"""Add the newest forecast at the opening of a grid epoch"""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    op.add_column("grid_epochs", sa.Column("after_forecast_id", sa.BigInteger(), nullable=True))
