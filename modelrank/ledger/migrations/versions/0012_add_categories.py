"""Add the category of a market and of a strategy"""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("markets", sa.Column("category", sa.String(), nullable=True))
    op.add_column("strategies", sa.Column("category", sa.String(), nullable=True))
