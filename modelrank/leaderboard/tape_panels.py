"""What an exported tape carries of panels: their answers, and the evidence that was shown."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlmodel import Session, col, select

from modelrank.config.entrants import Competitor
from modelrank.evidence.own_files import MARK
from modelrank.feeds.tape_calls import CAUGHT_UP, LIVE, evidence_cell
from modelrank.leaderboard.answers import TABLES, counted_rows, joined
from modelrank.ledger.tables import Call, Market, Strategy, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router import spend

Row = dict[str, Any]
COLUMNS = "evidence panel markets_asked retried"


def subjects(session: Session) -> dict[str, str | None]:
    """Returns the category of the panel's strategy, for each market that has no category itself."""
    query = select(PanelAnswer.market, Strategy.category).where(*joined(PanelAnswer))
    lacking = col(Market.category).is_(None), Strategy.category != "other"  # which is the default
    return dict(session.exec(query.where(*lacking).distinct()).all())


def panel_rows(
    session: Session, rows: Callable[[Any], Iterator[Row]], entrants: Sequence[Competitor]
) -> Iterator[Row]:
    """Yields each panel answer that a board counts, in the order of time. `rows` runs a query."""
    counted = counted_rows(session, entrants)
    kinds = zip(TABLES, (LIVE, CAUGHT_UP), strict=True)
    tables = (_answers(session, rows, table, counted[table], panel) for table, panel in kinds)
    return heapq.merge(*tables, key=itemgetter("time"))


def _answers(
    session: Session, rows: Callable[[Any], Iterator[Row]], table: Any, counted: Any, panel: str
) -> Iterator[Row]:
    attempts = set(session.exec(select(table.attempt).distinct()))
    bills = spend.by_attempt(session, attempts, col(Call.wakeup).in_(select(table.wakeup)))
    copied = "time", "wakeup", "market", "price", "markets_asked", "model", "strategy"
    query = select(table.__table__, Wakeup.strategy).where(*joined(table), counted)
    for row in rows(query.order_by(table.time, table.id)):
        yield {name: row[name] for name in copied} | {
            "panel": panel,
            "closes_at": row["closes_at"] or "N/A",
            "probability": "hold" if row["status"] == "hold" else row["probability"],
            "call_status": row["status"],
            "cost_usd": spend.known(bills[row["attempt"]]),
        }


def with_evidence(session: Session, rows: Iterable[Row]) -> Iterator[Row]:
    """Yields the rows, adding a wakeup's evidence to its first row and to each market of its panel.

    An author's own files are left out.
    """
    wakeups: set[str] = set()
    markets: set[str] = set()
    for wakeup, own in groupby(rows, lambda row: row.get("wakeup")):
        cell = None
        for row in own:
            opens_a_panel = row.get("panel") and row["market"] not in markets
            if wakeup and not row.get("retried") and (opens_a_panel or wakeup not in wakeups):
                row["evidence"] = cell = _evidence(session, wakeup) if cell is None else cell
                wakeups.add(wakeup)
                markets.update([row["market"]] if opens_a_panel else [])
            yield row


def _evidence(session: Session, wakeup: str) -> str:
    items = session.exec(select(Wakeup.evidence).where(Wakeup.id == wakeup)).one()
    return evidence_cell([item for item in items if MARK not in item])
