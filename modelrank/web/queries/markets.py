"""Lists and searches the markets, and reads one market's history."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from sqlmodel import Session, and_, col, func, not_, null, or_, select

from modelrank.leaderboard.selection import Condition
from modelrank.ledger.tables import Market, Quote, Resolution
from modelrank.ledger.tables.market_events import MarketEvent, MarketLeg
from modelrank.web.queries.paging import PAGE, RowPage, SortOrder

# A market passes through these in order.
MarketStatus = Literal["open", "closed", "proposed", "paid"]
MARKETS = SortOrder(Market, (col(Market.created_at), col(Market.id)))
# No index serves a search for words, so one request reads this many markets and the next goes on.
SEARCH_REACH = 50_000
MAX_QUOTES = 10_000
# A search ignores these characters: accents, once split from their letters, and apostrophes.
_IGNORED = dict.fromkeys([*range(0x300, 0x370), *map(ord, "'`\u2018\u2019\u02bc")])


def listed(
    session: Session,
    now: datetime,
    status: str | None,
    words: Sequence[str],
    after: str | None,
    limit: int = PAGE,
    *,
    one_per_event: bool = False,
) -> RowPage[Market]:
    """Returns one page of the markets that have this status and all these words, newest first.

    With `one_per_event`, markets that are parts of one question appear once, as the newest that
    matches. A search reads at most `SEARCH_REACH` markets, so even an empty page may have a next.
    """
    with_status = _with_status(status, now)
    older = MARKETS.older_than(session, after)
    if not (words or one_per_event):
        return MARKETS.first(session, with_status + older, limit)
    wanted = [_plain(word) for word in words]
    title = _of_event(MarketEvent.title) if words else null()
    event_id = _of_event(MarketEvent.id) if one_per_event else null()
    query = select(Market.id, Market.question, title, event_id).where(*with_status)

    def is_match(row: Any) -> bool:
        name, question, title, _ = row
        text = _plain(f"{name} {question} {title or ''}") if wanted else ""
        return all(word in text for word in wanted)

    def is_on_earlier_page(event: str) -> bool:
        if not older:
            return False
        legs = select(MarketLeg.market).where(MarketLeg.event == event)
        passed = query.where(col(Market.id).in_(legs), not_(and_(*older)))
        return any(map(is_match, session.execute(passed).all()))

    matches: list[str] = []
    events: set[str] = set()
    last_read = go_on_after = None
    coming = query.where(*older).order_by(*MARKETS.falling).limit(SEARCH_REACH + 1)
    with session.execute(coming, execution_options={"yield_per": 2000 if words else 200}) as rows:
        for place, row in enumerate(rows):
            if place == SEARCH_REACH or len(matches) > limit:
                go_on_after = last_read
                break
            last_read, _, _, event = row
            if event in events or not is_match(row):
                continue
            if event is not None:
                events.add(event)
            if event is None or not is_on_earlier_page(event):
                matches.append(last_read)
    found = MARKETS.first(session, [col(Market.id).in_(matches)], limit)
    return RowPage(found.rows, found.next or go_on_after)


def _of_event(column: Any) -> Any:
    """Returns a subquery for a column of the larger question (event) that each market is part of.

    It is null for a market that stands alone.
    """
    query = select(column).select_from(MarketEvent).join(MarketLeg)
    query = query.where(MarketLeg.market == Market.id, col(MarketEvent.stands))
    return query.correlate(Market).scalar_subquery()


def _plain(text: str) -> str:
    """Returns text without case, accents or apostrophes, for searching.

    This is done in Python because SQLite and PostgreSQL disagree about which letters are the same.
    """
    return unicodedata.normalize("NFKD", text.replace("\u00b4", "")).casefold().translate(_IGNORED)


def _with_status(status: str | None, now: datetime) -> list[Condition]:
    """Returns SQL conditions for markets with this status, as `outcomes.status_at` defines it."""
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


def related(session: Session, market: Market, limit: int = 50) -> tuple[Sequence[Market], int]:
    """Returns up to `limit` other markets of this market's group, and the number of all others."""
    others = Market.group == market.group, Market.id != market.id
    first = session.exec(select(Market).where(*others).order_by(col(Market.id)).limit(limit)).all()
    return first, session.exec(select(func.count()).select_from(Market).where(*others)).one()
