"""The tables of the hash chain that seals the ledger's rows, and of corrections to costs."""

from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import BigInteger, Index
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, serial
from modelrank.ledger.tables.exchange import Bet, Payout, Resolution
from modelrank.ledger.tables.spend import Call
from modelrank.ledger.tables.wakeups import Forecast

T = TypeVar("T", bound=type[SQLModel])


def sealed(model: T) -> T:
    """Marks a table, as a class decorator, so that its rows are sealed into the hash chain.

    The table needs `id: int = serial()`, and its committed rows must never change, except while
    their `status` is the one in the table's `info["pending"]`. A migration may add columns that are
    null in its rows, but must not rename or drop one.
    """
    table: Any = model.__table__  # type: ignore[attr-defined]
    if table.autoincrement_column is None or table.autoincrement_column.name != "id":
        raise TypeError(f"{table.name} needs a serial primary key named id to be sealed.")
    table.info["sealed"] = True
    return model


class Seal(SQLModel, table=True):
    """One link of the hash chain. It covers a table's rows since its last link, to `last_id`."""

    __tablename__ = "seals"
    __table_args__ = (Index("ix_seals_rows", "table_name", "last_id"),)

    id: int = serial()
    time: datetime
    table_name: str
    last_id: int = Field(sa_type=BigInteger)
    hash: str = Field(unique=True)
    # The table's columns at the time of sealing, so that adding a column leaves old links valid.
    columns: list[str] = document(list)
    # The start of each row's digest, by the row's id. It serves only to name a row that changed.
    marks: dict[str, str] = document(dict)


@sealed
class CostCorrection(SQLModel, table=True):
    """A call's cost as first recorded, and as corrected from the LiteLLM proxy's spend log."""

    __tablename__ = "cost_corrections"

    id: int = serial()
    time: datetime
    call_id: int = Field(foreign_key="calls.id", index=True, sa_type=BigInteger)
    old_cost_usd: float | None
    old_cost_source: str | None
    old_charged_usd: float
    cost_usd: float
    cost_source: str


for _fact in (Call, Forecast, Bet, Resolution, Payout):
    sealed(_fact)
