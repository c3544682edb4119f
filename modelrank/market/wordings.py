"""Follows a source that rewords a question after it has opened.

Each wording is kept. If the meaning may have changed, the answers given so far are excluded from
scoring, and the market is asked again as if it were new.
"""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import bindparam, union
from sqlmodel import Session, col, select, update

from modelrank.ledger.exclusions import AnswerKey, ExclusionReason, counts, exclude
from modelrank.ledger.tables import Assignment, Forecast, Market
from modelrank.ledger.tables.columns import cleaned
from modelrank.ledger.tables.exclusions import Wording
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.market.meaning import may_differ

DESCRIPTION_CHARS = 10_000
"""The description of a market that is copied from another exchange is cut to this length."""
# This statement is built once, since every answer runs it and building one is slow.
_REWORDED = select(Wording.market).where(
    col(Wording.market).in_(bindparam("markets", expanding=True)),
    col(Wording.meaning_changed),
    col(Wording.replaced_at) > bindparam("time"),
)


def reword(
    session: Session, market: Market, question: str, description: str, now: datetime
) -> None:
    """Gives a locked market this wording. An empty text leaves the stored one as it is."""
    question = _to_store(question, market.question)
    description = _to_store(description, market.description)
    if (question, description) == (market.question, market.description):
        return
    changed = may_differ(market.question, question) or _rules_differ(market, description)
    old = market.model_dump(include={"question", "description"})
    session.add(Wording(market=market.id, replaced_at=now, meaning_changed=changed, **old))
    market.question, market.description = question, description
    if changed:
        exclude(session, _answers(session, market.id), ExclusionReason.REWORDED, now)
        unseen = update(Assignment).values(tried_at=None, reviewed_at=None, reviewed_price=None)
        session.exec(unseen.where(col(Assignment.market) == market.id))
        market.matched_with = None  # it may now suit other strategies


def reworded_since(session: Session, markets: Collection[str], time: datetime) -> set[str]:
    """Returns the ids of those `markets` whose meaning may have changed after `time`."""
    return set(session.exec(_REWORDED, params={"markets": list(markets), "time": time}))


def earlier_wordings(session: Session, market: str) -> list[Wording]:
    """Returns the wordings that the market had before its current one, newest first."""
    query = select(Wording).where(Wording.market == market).order_by(col(Wording.id).desc())
    return list(session.exec(query))


def _to_store(text: str, stored: str) -> str:
    """Returns `text` cleaned as the ledger would store it, or `stored` if `text` is empty.

    Without the cleaning, a text that the ledger alters would look like a new wording at every sync.
    """
    return stored if text in ("", stored) else cleaned(text)


def _rules_differ(market: Market, description: str) -> bool:
    """Returns whether the new description may mean something else than the stored one."""
    old = market.description
    if len(description) == DESCRIPTION_CHARS:
        # The description was cut to the limit, so a clarification near the top may have pushed old
        # sentences past the cut. Only the sentences in the first half of the limit must still be
        # there.
        old = old[: old.rfind(". ", 0, DESCRIPTION_CHARS // 2) + 1]
    return may_differ(old, description, market.question)


def _answers(session: Session, market: str) -> list[AnswerKey]:
    wakeups = (
        select(table.wakeup).where(table.market == market, counts(table, ExclusionReason.REWORDED))
        for table in (Forecast, PanelAnswer)
    )
    return [AnswerKey(market, wakeup) for wakeup in sorted(session.scalars(union(*wakeups)))]
