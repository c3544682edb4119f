"""Draft the next migration from the tables: `python -m modelrank.ledger.migrations.draft WHAT`."""

import sys
from typing import Any, Literal

from alembic import command
from sqlalchemy import TypeDecorator, create_engine

from modelrank.ledger import schema


def plain_type(kind: str, item: Any, _context: object) -> str | Literal[False]:
    """Spell out our column types, so that a migration never changes when they do."""
    if kind == "type" and isinstance(item, TypeDecorator):
        return f"sa.{item.impl_instance!r}"
    return False


def draft(message: str) -> None:
    with create_engine("sqlite://").begin() as connection:
        schema.upgrade(connection)
        config = schema.alembic_config(connection)
        config.attributes["render_item"] = plain_type
        number = f"{len(schema.revisions()) + 1:04}"
        command.revision(config, message, autogenerate=True, rev_id=number)


if __name__ == "__main__":
    draft(" ".join(sys.argv[1:]))
