"""Markets, and one market's history."""

from collections.abc import Sequence
from datetime import datetime

from sqlmodel import Session, col, or_, select

from modelrank.ledger.tables import Market, Quote, Resolution
from modelrank.web.queries.paging import PAGE, Condition, Order, Slice

MARKETS = Order(Market, (col(Market.created_at), col(Market.id)))
# No index serves a search for words, so one request reads this many markets and the next goes on.
SEARCH_REACH = 5000
MAX_QUOTES = 10_000


def listed(
    session: Session,
    now: datetime,
    status: str | None,
    words: Sequence[str],
    after: str | None,
    limit: int = PAGE,
) -> Slice[Market]:
    where = _with_status(status, now) + MARKETS.older_than(session, after)
    if not words:
        return MARKETS.first(session, where, limit)
    reach = select(Market.id).where(*where).order_by(*MARKETS.falling).offset(SEARCH_REACH - 1)
    last = session.exec(reach.limit(1)).first()
    where += [~MARKETS.older_than(session, last)[1]] if last else []
    where += [col(Market.created_at) >= session.get_one(Market, last).created_at] if last else []
    where += [col(Market.question).icontains(word, autoescape=True) for word in words]
    found = MARKETS.first(session, where, limit)
    return Slice(found.rows, found.next or last)


def _with_status(status: str | None, now: datetime) -> list[Condition]:
    """As `ledger.outcomes.status_at` tells it."""
    stored, closes = col(Market.status), col(Market.closes_at)
    if status == "open":
        return [stored == "open", or_(closes.is_(None), closes > now)]
    if status == "closed":
        return [stored.in_(("open", "closed")), or_(stored == "closed", closes <= now)]
    return [stored == status] if status else []


def quotes(session: Session, market: str) -> list[tuple[datetime, float]]:
    query = select(Quote.time, Quote.price).where(Quote.market == market)
    latest = session.exec(query.order_by(col(Quote.id).desc()).limit(MAX_QUOTES)).all()
    return [(time, price) for time, price in reversed(latest)]


def resolutions(session: Session, market: str) -> Sequence[Resolution]:
    query = select(Resolution).where(Resolution.market == market)
    return session.exec(query.order_by(col(Resolution.id))).all()


def related(session: Session, market: Market, limit: int = 12) -> Sequence[Market]:
    query = select(Market).where(Market.group == market.group, Market.id != market.id)
    return session.exec(query.order_by(col(Market.id)).limit(limit)).all()
