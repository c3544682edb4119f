"""Thinning a live ledger's outside quotes, once they are no longer recent.

A market keeps its opening price, each day's last price and widest swing, and each price that a
model met. Quotes are outside the seal, and no balance or score is worked out from them.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlmodel import Session, col, delete, func, or_, select

from modelrank.config.clock import midnight
from modelrank.ledger import meta
from modelrank.ledger.database import BATCH, Ledger
from modelrank.ledger.tables import Forecast, Market, Quote, Wakeup

DAY = timedelta(days=1)
# A day is thinned once it has been over for this long.
RECENT = timedelta(days=2)
SWING = 0.1
# The id up to which quotes are left as they are.
_DONE = "quotes_thinned"


class Seen(NamedTuple):
    time: datetime
    id: int
    price: float


class Met(NamedTuple):
    time: datetime
    price: float


def thin_quotes(ledger: Ledger, now: datetime) -> int:
    """Returns how many went. Those stored before its first run all stay."""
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
        for start in range(0, len(spare), BATCH):
            with ledger.write() as session:  # short, so that no trade waits
                session.exec(delete(Quote).where(col(Quote.id).in_(spare[start : start + BATCH])))
        with ledger.write() as session:
            meta.put(session, _DONE, str(ids[-1]))
        dropped += len(spare)


def _last_id(session: Session) -> int:
    return session.exec(select(func.max(Quote.id))).one() or 0


def _oldest_day(session: Session, now: datetime) -> range | None:
    """The ids of the first day that is not thinned yet, if it is old enough."""
    done = int(meta.get(session, _DONE) or 0)
    waiting = select(Quote).where(Quote.id > done, Quote.time <= now).order_by(col(Quote.id))
    first = session.exec(waiting.limit(1)).first()
    if first is None or midnight(first.time) + DAY + RECENT > now:
        return None
    later = session.exec(waiting.where(Quote.time >= midnight(first.time) + DAY).limit(1)).first()
    return range(done + 1, later.id if later else _last_id(session) + 1)


def _spare(session: Session, ids: range) -> Iterator[int]:
    query = select(Quote.market, Quote.time, Quote.id, Quote.price)
    query = query.where(col(Quote.id).between(ids[0], ids[-1])).order_by(col(Quote.id))
    by_market: dict[str, list[Seen]] = defaultdict(list)
    for market, time, number, price in session.exec(query):
        by_market[market].append(Seen(time, number, price))
    start = min(quotes[0].time for quotes in by_market.values())
    end = max(quotes[-1].time for quotes in by_market.values())
    new = select(Market.id, Market.created_at).where(col(Market.created_at).between(start, end))
    opened = dict(session.exec(new).all())
    met = _prices_met(session, start, end + RECENT)
    for market, quotes in by_market.items():
        kept = _needed(quotes, met[market])
        yield from (x.id for x in quotes if x.id not in kept and x.time != opened.get(market))


def _prices_met(session: Session, start: datetime, end: datetime) -> dict[str, list[Met]]:
    """By market: what wakeups were shown in that time, and what their forecasts traded at."""
    finished_at = col(Wakeup.finished_at)
    awake = col(Wakeup.time) <= end, or_(finished_at.is_(None), finished_at >= start)
    met = defaultdict(list)
    for asked_at, prices in session.exec(select(Wakeup.asked_at, Wakeup.prices).where(*awake)):
        for market, price in prices.items():
            met[market].append(Met(asked_at or start, price))
    theirs = col(Forecast.wakeup).in_(select(Wakeup.id).where(*awake))
    forecasts = select(Forecast.market, Forecast.time, Forecast.price).where(theirs)
    for market, time, price in session.exec(forecasts):
        met[market].append(Met(time, price))
    return met


def _needed(quotes: Sequence[Seen], met: Sequence[Met]) -> set[int]:
    """The ids to keep of one market's day."""
    last = quotes[-1]
    kept = {last.id}
    # A swing is a move that came back, which the day's last price would not show.
    low, high = sorted((quotes[0].price, last.price))
    widest = max(quotes, key=lambda quote: max(low - quote.price, quote.price - high))
    if not low - SWING < widest.price < high + SWING:
        kept.add(widest.id)
    for time, price in met:
        before = quotes[: bisect_right(quotes, time, key=lambda quote: quote.time)]
        # A quote is stamped a little before it is stored, so the one met may not be the latest.
        same = [quote for quote in before if quote.price == price]
        kept.update(quote.id for quote in same[-1:] or before[-1:])
    return kept
