"""The ledger's format. Revisions are numbered files in `migrations/versions`."""

import importlib
import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, MetaData, inspect
from sqlmodel import SQLModel

from modelrank.config.errors import ModelRankError
from modelrank.ledger import tables

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).parent / "migrations"


def revisions() -> list[str]:
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def metadata() -> MetaData:
    """Imports every module of `tables`, and returns the metadata of all their tables."""
    for module in pkgutil.iter_modules(tables.__path__):
        importlib.import_module(f"{tables.__name__}.{module.name}")
    return SQLModel.metadata


def revision(connection: Connection) -> str | None:
    """Returns the number of the last migration applied, or None for an empty database.

    The number is read without Alembic, whose import would slow every command.
    """
    if not inspect(connection).has_table("alembic_version"):
        return None
    stored = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if stored is not None and stored not in revisions():
        raise ModelRankError(f"This ledger has format {stored}, from a newer ModelRank. Upgrade.")
    return stored


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def upgrade(connection: Connection) -> None:
    """Applies all missing migrations, and raises an error if they break any foreign key."""
    from alembic import command

    before = _orphans(connection)
    command.upgrade(alembic_config(connection), "head")
    if _orphans(connection) > before:
        raise ModelRankError("The upgrade would have lost rows, so the ledger is left as it was.")


def _orphans(connection: Connection) -> int:
    """Counts the rows whose foreign key names a missing row. PostgreSQL never has any."""
    if connection.dialect.name != "sqlite":
        return 0
    return len(connection.exec_driver_sql("PRAGMA foreign_key_check").all())
