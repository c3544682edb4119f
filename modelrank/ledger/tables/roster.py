"""The tables of entrants, strategies and scoring windows, and of the ledger's own state."""

from datetime import datetime
from typing import Any

from sqlalchemy import BigInteger
from sqlmodel import Field, SQLModel

from modelrank.ledger.tables.columns import document, prose, serial


class Meta(SQLModel, table=True):
    """Single facts about the ledger itself; see `ledger.meta`."""

    __tablename__ = "meta"

    key: str = Field(primary_key=True)
    value: str


class Model(SQLModel, table=True):
    """An entrant's *record*, to which its answers are credited. See `ledger.pool`.

    The entrant gets another record if its model id, its parameters or its code change, or if the
    provider answers with a different model.
    """

    __tablename__ = "models"

    id: int = serial()
    name: str
    litellm_id: str
    # Its `params`, or a digest of a bot's code. None until a run has seen them.
    setup: str | None = None
    # The model name in the latest reply, and the real time at which a reply first gave that name.
    served: str | None = prose(None)
    served_since: datetime | None = None
    # The model that really answers, if the provider has put another in place of the one asked for.
    substitute: str | None = prose(None)
    # Another model now answers under the same settings, with a record of its own.
    superseded: bool = False
    # What boards and exports show: the name, with what sets this record apart from the others.
    label: str
    local: bool = False
    in_pool: bool = True
    paused: bool = False
    failures_in_a_row: int = 0
    # `router.spend` keeps these totals. Costs are whole picodollars, so that the sum does not
    # depend on the order of the calls.
    billed_calls: int = 0
    answered_calls: int = 0
    measured_calls: int = 0
    measured_picodollars: int = Field(default=0, sa_type=BigInteger)
    # The cost of the most expensive recent call. At least this much budget is set aside before the
    # next call.
    peak_usd: float | None = None
    # Like `peak_usd`, but by kind of call, for the kinds whose size is unlike a strategy's usual
    # call, such as the arena's research. They are kept apart so as not to swell `peak_usd`.
    own_peaks: dict[str, float] = document(dict)
    # True if a reply showed that the model runs on a remote host, although its settings say that it
    # is local.
    hosted: bool = False


class Strategy(SQLModel, table=True):
    __tablename__ = "strategies"

    id: str = Field(primary_key=True)
    title: str = prose()
    algorithmic: bool = False
    enabled: bool = True
    paused: bool = False
    version: str = ""
    starting_cash: float
    cash: float
    notes: str = prose()
    wakeups: int = 0
    category: str | None = None
    generalist: bool | None = None


class MandateVersion(SQLModel, table=True):
    __tablename__ = "mandate_versions"

    strategy: str = Field(primary_key=True, foreign_key="strategies.id")
    version: str = Field(primary_key=True)
    time: datetime
    text: str = prose()


class Window(SQLModel, table=True):
    """The start of a period that a board scores under one set of rules. See `ledger.windows`."""

    __tablename__ = "windows"

    id: int = serial()
    start: datetime
    reason: str = prose()
    # The rules in force for bet sizes, the correction of probabilities and the prompt; see
    # `agents.rules`.
    rules: dict[str, Any] = document(dict)
    # The rules whose change opened this window. It is empty for the first window, and for one that
    # an operator opened.
    changed: list[str] = document(list)


class Health(SQLModel, table=True):
    """The latest success and failure of a job, a source or a worker."""

    __tablename__ = "health"

    kind: str = Field(primary_key=True)
    name: str = Field(primary_key=True)
    ok_at: datetime | None = None
    failed_at: datetime | None = None
    error: str | None = prose(None)
    detail: dict[str, Any] = document(dict)
