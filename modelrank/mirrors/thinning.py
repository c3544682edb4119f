"""Deletes most of a live ledger's *quotes*, the stored outside prices, once they are old.

A market keeps its opening price, each day's last price and widest swing, and each price that a
model was shown or traded at. Deleting the rest is safe: quotes are not in the chain of hashes that
shows tampering, and no balance or score is computed from them.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlmodel import Session, col, delete, func, or_, select

from modelrank.config.clock import DAY, midnight
from modelrank.ledger import meta
from modelrank.ledger.database import Ledger, batches
from modelrank.ledger.tables import Forecast, Market, Quote, Wakeup

# A day's spare prices are deleted once the day has been over for this long.
RECENT = timedelta(days=2)
# A day's most extreme price is kept if it lies at least this far outside the range between the
# day's first and last prices.
SWING = 0.1
# This key in the ledger's metadata holds the id up to which quotes are left as they are.
_DONE = "quotes_thinned"


class _StoredPrice(NamedTuple):
    """One stored quote of a market."""

    time: datetime
    id: int
    price: float


class _UsedPrice(NamedTuple):
    """A price that a model was shown or traded at, and when."""

    time: datetime
    price: float


def thin_quotes(ledger: Ledger, now: datetime) -> int:
    """Deletes the old quotes that are not needed, and returns how many it deleted.

    Quotes that were stored before this first ran are all kept.
    """
    with ledger.write() as session:
        if meta.get(session, _DONE) is None:
            meta.put(session, _DONE, str(_last_id(session)))
    dropped = 0
    while True:
        with ledger.read() as session:
            ids = _oldest_day(session, now)
            if not ids:
                return dropped
            spare = sorted(_spare(session, ids))
        for batch in batches(spare):
            # Each transaction is kept short, so that no trade has to wait.
            with ledger.write() as session:
                session.exec(delete(Quote).where(col(Quote.id).in_(batch)))
        with ledger.write() as session:
            meta.put(session, _DONE, str(ids[-1]))
        dropped += len(spare)


def _last_id(session: Session) -> int:
    return session.exec(select(func.max(Quote.id))).one() or 0


def _oldest_day(session: Session, now: datetime) -> range | None:
    """Returns the quote ids of the first day not yet thinned, or None if that is too recent."""
    done = int(meta.get(session, _DONE) or 0)
    waiting = select(Quote).where(Quote.id > done, Quote.time <= now).order_by(col(Quote.id))
    first = session.exec(waiting.limit(1)).first()
    if first is None or midnight(first.time) + DAY + RECENT > now:
        return None
    later = session.exec(waiting.where(Quote.time >= midnight(first.time) + DAY).limit(1)).first()
    return range(done + 1, later.id if later else _last_id(session) + 1)


def _spare(session: Session, ids: range) -> Iterator[int]:
    """Yields the ids of the quotes in this range that can be deleted."""
    query = select(Quote.market, Quote.time, Quote.id, Quote.price)
    query = query.where(col(Quote.id).between(ids[0], ids[-1])).order_by(col(Quote.id))
    by_market: dict[str, list[_StoredPrice]] = defaultdict(list)
    for market, time, number, price in session.exec(query):
        by_market[market].append(_StoredPrice(time, number, price))
    start = min(quotes[0].time for quotes in by_market.values())
    end = max(quotes[-1].time for quotes in by_market.values())
    new = select(Market.id, Market.created_at).where(col(Market.created_at).between(start, end))
    opened = dict(session.exec(new).all())
    used = _prices_used(session, start, end + RECENT)
    for market, quotes in by_market.items():
        kept = _needed(quotes, used[market])
        yield from (x.id for x in quotes if x.id not in kept and x.time != opened.get(market))


def _prices_used(session: Session, start: datetime, end: datetime) -> dict[str, list[_UsedPrice]]:
    """Returns, by market, the prices that models were shown or traded at in this period."""
    finished_at = col(Wakeup.finished_at)
    awake = col(Wakeup.time) <= end, or_(finished_at.is_(None), finished_at >= start)
    used = defaultdict(list)
    for asked_at, prices in session.exec(select(Wakeup.asked_at, Wakeup.prices).where(*awake)):
        for market, price in prices.items():
            used[market].append(_UsedPrice(asked_at or start, price))
    theirs = col(Forecast.wakeup).in_(select(Wakeup.id).where(*awake))
    forecasts = select(Forecast.market, Forecast.time, Forecast.price).where(theirs)
    for market, time, price in session.exec(forecasts):
        used[market].append(_UsedPrice(time, price))
    return used


def _needed(quotes: Sequence[_StoredPrice], used: Sequence[_UsedPrice]) -> set[int]:
    """Returns the ids to keep among one market's quotes of one day.

    They are the last quote, the widest swing, and the quote behind each price in `used`.
    """
    last = quotes[-1]
    kept = {last.id}
    # A swing is a move that came back, which the day's last price would not show.
    low, high = sorted((quotes[0].price, last.price))
    widest = max(quotes, key=lambda quote: max(low - quote.price, quote.price - high))
    if not low - SWING < widest.price < high + SWING:
        kept.add(widest.id)
    for time, price in used:
        before = quotes[: bisect_right(quotes, time, key=lambda quote: quote.time)]
        # A quote is stamped a little before it is stored, so a model may have seen an earlier quote
        # than the latest one by time.
        same = [quote for quote in before if quote.price == price]
        kept.update(quote.id for quote in same[-1:] or before[-1:])
    return kept
