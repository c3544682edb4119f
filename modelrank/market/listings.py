"""Opens markets from listings, keeps mirrors at their outside prices, and closes markets.

A *listing* is a market as its source describes it at one moment. A *mirror* is a market that
follows another exchange's price, and a *native* market moves only through our own bets. A *quote*
is a row in a market's price history.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache

from sqlalchemy import ColumnElement, bindparam
from sqlalchemy.orm.attributes import flag_modified
from sqlmodel import Session, col, select, update
from sqlmodel.sql.expression import SelectOfScalar

from modelrank.feeds.records import Listing
from modelrank.ledger.database import append, batches
from modelrank.ledger.tables import Market, Quote
from modelrank.market import legs
from modelrank.market.amm import clamp_price
from modelrank.market.wordings import reword


def lock_markets(session: Session, ids: Collection[str]) -> dict[str, Market]:
    """Locks these markets until the transaction ends, and returns them by id.

    Every writer locks markets in the order of their ids, and strategies afterwards, so that no two
    writers can deadlock.
    """
    return {
        market.id: market
        for batch in batches(sorted(ids))
        for market in session.exec(_locking(), params={"ids": batch})
    }


@cache
def _locking() -> SelectOfScalar[Market]:
    query = select(Market).where(col(Market.id).in_(bindparam("ids"))).order_by(col(Market.id))
    return query.with_for_update(key_share=True).execution_options(populate_existing=True)


def open_native(session: Session, listings: Sequence[Listing], liquidity: float) -> list[str]:
    """Opens a market that only our own bets move for each new listing, and returns the new ids."""
    latest = {listing.id: listing for listing in listings}
    known = lock_markets(session, latest)
    new = [listing for listing in latest.values() if listing.id not in known]
    append(session, Market, [_new_market(listing, liquidity, mirrored=False) for listing in new])
    _add_quotes(session, new)
    legs.record(session, new)
    return [listing.id for listing in new]


def mirror(
    session: Session, listings: Sequence[Listing], liquidity: float, *, every_quote: bool = False
) -> None:
    """Opens or updates markets that follow another exchange's price and wording.

    The price is added to the market's history when it has moved, or always with `every_quote`.
    """
    markets = lock_markets(session, {listing.id for listing in listings})
    new: dict[str, Listing] = {}
    later = []
    for listing in listings:
        if listing.id in markets or listing.id in new:
            later.append(listing)
        else:
            new[listing.id] = listing
    append(session, Market, [_new_market(x, liquidity, mirrored=True) for x in new.values()])
    markets |= lock_markets(session, {listing.id for listing in later} - markets.keys())
    quoted = list(new.values())
    followed = list(new.values())
    for listing in later:
        market = markets[listing.id]
        if market.mirrored and market.outcome is None and listing.time >= market.quoted_at:
            if every_quote or clamp_price(listing.price) != market.price:
                quoted.append(listing)
            reword(session, market, listing.question, listing.description, listing.time)
            _follow(market, listing)
            followed.append(listing)
    _add_quotes(session, quoted)
    legs.record(session, followed)


def set_trading(session: Session, ids: Collection[str], *, trading: bool) -> None:
    """Halts or resumes markets that have no outcome yet."""
    for batch in batches(sorted(ids)):
        undecided = col(Market.id).in_(batch), col(Market.outcome).is_(None)
        _set_status(session, "open" if trading else "closed", *undecided)


def close_due(session: Session, now: datetime) -> None:
    _set_status(session, "closed", col(Market.status) == "open", col(Market.closes_at) <= now)


def _set_status(session: Session, status: str, *conditions: ColumnElement[bool]) -> None:
    chosen = select(Market.id).where(*conditions).order_by(col(Market.id))
    locked = chosen.with_for_update(key_share=True)
    session.exec(update(Market).where(col(Market.id).in_(locked)).values(status=status))


def _new_market(listing: Listing, liquidity: float, *, mirrored: bool) -> dict[str, object]:
    return {
        "id": listing.id,
        "question": listing.question,
        "description": listing.description,
        "group": listing.group or listing.id,
        "source": listing.source,
        "url": listing.url,
        "category": listing.category,
        "mirrored": mirrored,
        "liquidity": liquidity,
        "price": clamp_price(listing.price),
        "quoted_at": listing.time,
        "created_at": listing.time,
        "closes_at": listing.closes_at,
    }


def _follow(market: Market, listing: Listing) -> None:
    ran_out = market.closes_at is not None and market.closes_at <= listing.time
    if ran_out and listing.closes_at is not None and listing.closes_at > listing.time:
        # The source has postponed the close, so trading resumes.
        market.status = "open"
    market.price, market.quoted_at = clamp_price(listing.price), listing.time
    market.closes_at = listing.closes_at
    market.group = listing.group or market.group
    market.category = listing.category or market.category
    # SQLAlchemy batches the UPDATEs of consecutive rows only if they set the same columns.
    for column in ("price", "quoted_at", "closes_at", "status"):
        flag_modified(market, column)


def _add_quotes(session: Session, listings: Sequence[Listing]) -> None:
    rows = [{"time": x.time, "market": x.id, "price": clamp_price(x.price)} for x in listings]
    append(session, Quote, rows)
