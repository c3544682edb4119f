"""Lists, opens and resolves markets at the operator's command."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement
from sqlmodel import Session, col, func, select

from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Settings
from modelrank.feeds.records import Listing, MarketVerdict
from modelrank.feeds.tape_calls import MAX_NAME_CHARS
from modelrank.ledger import meta
from modelrank.ledger.database import lock
from modelrank.ledger.outcomes import status_at, status_column
from modelrank.ledger.tables import Market
from modelrank.market import listings, resolution
from modelrank.operations.status import is_overdue

SOURCE = "operator"
_LISTED = {"id", "question", "price", "outcome", "resolution_probability", "manual", "source"}


def find_markets(
    session: Session, settings: Settings, now: datetime, status: str | None, text: str, limit: int
) -> tuple[list[dict[str, Any]], int]:
    """Returns the newest markets that match the status and the text, and how many match in all."""
    now = meta.replay_time(session) or now
    fits: list[ColumnElement[bool]] = [
        col(Market.id).icontains(text, autoescape=True)
        | col(Market.question).icontains(text, autoescape=True)
    ]
    if status == "overdue":
        fits.append(is_overdue(settings, now))
    elif status:
        fits.append(status_column(now) == str(status))
    query = select(Market).where(*fits).order_by(col(Market.created_at).desc(), col(Market.id))
    rows = [
        market.model_dump(include=_LISTED)
        | {
            "status": status_at(market, now),
            "closes_at": market.closes_at and iso(market.closes_at),
        }
        for market in session.exec(query.limit(limit or None))
    ]
    return rows, session.exec(select(func.count()).select_from(Market).where(*fits)).one()


def open_markets(
    session: Session, settings: Settings, now: datetime, offered: Sequence[Listing]
) -> list[Listing]:
    """Opens and returns the markets whose ids are new, using the last listing if an id is offered
    twice. The fleet matches them to strategies later.
    """
    latest = {listing.id: replace(listing, time=now) for listing in offered}
    lock(session, "opening")
    new = listings.open_native(session, list(latest.values()), settings.exchange.liquidity)
    return [latest[market] for market in new]


def id_for(question: str) -> str:
    """Returns a readable id that depends only on the question, so that repeating a command does not
    open a second market.
    """
    words = "-".join(re.findall(r"[a-z0-9]+", question.lower()))[:40].rstrip("-")
    digest = hashlib.sha256(ascii(question.strip()).encode()).hexdigest()[:6]
    return f"{words or 'market'}-{digest}"


def check_listing(listing: Listing) -> None:
    if not listing.question:
        raise ModelRankError("The question is empty.")
    for name in (listing.id, listing.group or listing.id):
        if not (0 < len(name) <= MAX_NAME_CHARS and name.isprintable()):
            raise ModelRankError(
                f"An id or a group is one line of 1 to {MAX_NAME_CHARS} characters."
            )
    if listing.closes_at and listing.closes_at <= listing.time:
        raise ModelRankError(f"--closes: {iso(listing.closes_at)} has passed.")


def create_market(session: Session, settings: Settings, listing: Listing) -> None:
    check_listing(listing)
    if not open_markets(session, settings, listing.time, [listing]):
        raise ModelRankError(f'A market already has the id "{listing.id}". Give another with --id.')


def resolve(
    session: Session,
    settings: Settings,
    now: datetime,
    market_id: str,
    verdict: MarketVerdict,
    note: str,
    known_at: datetime | None,
    *,
    correct: bool,
) -> str:
    """Enters an outcome by hand, and returns a sentence that says what happened. Replacing another
    outcome, or the time at which it was known, needs `correct`.
    """
    market = _locked(session, market_id)
    before = _outcome(market)
    was_paid = market.status == "paid"
    same = (market.outcome, market.resolution_probability) == (verdict.outcome, verdict.probability)
    if same and known_at in (None, market.decided_at):
        return f"{market_id} is already {before}. Nothing changed."
    if market.outcome and not correct:
        what = "when that was known" if same else "that"
        raise ModelRankError(f"{market_id} is already {before}. Add --correct to replace {what}.")
    if known_at and known_at > now:
        raise ModelRankError(f"--known-at: {iso(known_at)} is in the future.")
    rules = settings.exchange
    by_hand = _by_hand(note)
    if same:
        resolution.reopen(session, market_id, now, **by_hand)
    resolution.propose(session, market_id, verdict, now, rules, known_at=known_at, **by_hand)
    if resolution.pay(session, market_id, now):
        payout = "and paid"
    else:
        payout = f"to be paid from {iso((market.payable_at or now).replace(microsecond=0))}"
    reversal = f" The payout of {before} was reversed." if was_paid else ""
    return f"{market_id} is {_outcome(market)}, {payout}.{reversal}"


def reopen(session: Session, now: datetime, market_id: str, note: str) -> str:
    market = _locked(session, market_id)
    reversal = " Its payout was reversed." if market.status == "paid" else ""
    if not resolution.reopen(session, market_id, now, **_by_hand(note)):
        raise ModelRankError(f"{market_id} has no outcome to withdraw.")
    return f"{market_id} has no outcome now, and is {market.status}.{reversal}"


def _locked(session: Session, market_id: str) -> Market:
    if market := listings.lock_markets(session, [market_id]).get(market_id):
        return market
    raise ModelRankError(f'No market has the id "{market_id}". Try `markets list --search TEXT`.')


def _by_hand(note: str) -> dict[str, Any]:
    """Returns the arguments that mark a resolution as the operator's, with their note."""
    return {"source": SOURCE, "manual": True, "evidence": {"note": note} if note else None}


def _outcome(market: Market) -> str:
    share = market.resolution_probability
    return f"MKT at {share:g}" if market.outcome == "MKT" else str(market.outcome)
