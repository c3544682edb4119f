"""Lists, opens and resolves markets at the operator's command.

An *event* is a question with several markets, which are its *legs*. In a *choice* at most one leg
wins. In a *ladder* each leg asks whether one figure passes a threshold.
"""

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
from modelrank.feeds import parsing
from modelrank.feeds.legs import (
    MAX_LABEL_CHARS,
    MAX_LEGS,
    Membership,
    label_key,
    read_threshold,
    rung_label,
)
from modelrank.feeds.records import Listing, MarketVerdict
from modelrank.feeds.tape_calls import MAX_NAME_CHARS
from modelrank.ledger import meta
from modelrank.ledger.database import lock
from modelrank.ledger.outcomes import status_at, status_column
from modelrank.ledger.tables import Market
from modelrank.market import listings, resolution
from modelrank.operations.status import is_overdue
from modelrank.stats.coherence import coherent_ladder
from modelrank.stats.events import Direction

SOURCE = "operator"
_LISTED = {"id", "question", "price", "outcome", "resolution_probability", "manual", "source"}
# Prices typed to two decimals, such as three of 0.33, may miss a sum of 1 by this much.
ROUNDING = 0.015
_NUMBER = re.compile(r"\s*[+-]?[\d.,]+\s*%?\s*")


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


def _check_listing(listing: Listing) -> None:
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
    _check_listing(listing)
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


def choice(whole: Listing, texts: Sequence[str], *, exhaustive: bool) -> list[Listing]:
    """Returns one market for each option of a question, from texts like LABEL or LABEL=PRICE.
    Options with no price share the probability that the others leave.
    """
    given = [_with_price(text) for text in texts]
    labels = [label for label, _ in given]
    _check_labels(labels)
    stated = [price for _, price in given if price is not None]
    unpriced = len(given) - len(stated)
    left = 1 - sum(stated)
    if left < -ROUNDING or (unpriced and left <= 0):
        raise ValueError(f"The prices sum to {sum(stated):.0%}, and at most one option can win.")
    if exhaustive and not unpriced and left > ROUNDING:
        raise ValueError(f"The prices sum to {sum(stated):.0%}, and one option must win.")
    # Unless one must win, "none of these" takes a share too.
    shares = unpriced if exhaustive else unpriced + 1
    ids = _ids(whole, labels)
    one_of = frozenset(ids if exhaustive else ())
    return [
        _leg(
            whole,
            ids[rank],
            left / shares if price is None else price,
            Membership("choice", label, whole.question, rank=rank, one_of=one_of),
        )
        for rank, (label, price) in enumerate(given)
    ]


def ladder(whole: Listing, texts: Sequence[str], direction: Direction) -> list[Listing]:
    """Returns one market for each threshold of a figure, from texts like THRESHOLD or
    THRESHOLD=PRICE. If none has a price, the prices are evenly spaced.
    """
    given = [(read_threshold(text), price) for text, price in map(_with_price, texts)]
    given.sort(key=lambda rung: rung[0])
    thresholds = [threshold for (threshold, _), _ in given]
    dated = any(is_date for (_, is_date), _ in given)
    if any(is_date != dated for (_, is_date), _ in given):
        raise ValueError("The thresholds must all be numbers, or all dates.")
    labels = [rung_label(threshold, direction, dated=dated) for threshold in thresholds]
    _check_labels(labels)
    prices = [price for _, price in given if price is not None]
    if not prices:
        rising = [(place + 1) / (len(given) + 1) for place in range(len(given))]
        prices = rising if direction == "below" else rising[::-1]
    if len(prices) < len(given):
        raise ValueError("Give a price for every threshold, or for none.")
    if coherent_ladder(prices, [(threshold, direction) for threshold in thresholds]) != prices:
        raise ValueError("A threshold that is harder to meet cannot have the higher price.")
    members = [
        Membership("ladder", label, whole.question, threshold, direction, dated)
        for label, threshold in zip(labels, thresholds, strict=True)
    ]
    return [_leg(whole, *leg) for leg in zip(_ids(whole, labels), prices, members, strict=True)]


def create_event(session: Session, settings: Settings, legs: Sequence[Listing]) -> None:
    group = legs[0].group
    lock(session, "opening")
    if session.exec(select(Market.id).where(Market.group == group)).first():
        raise ModelRankError(f'A group already has the id "{group}". Give another with --id.')
    for leg in legs:
        _check_listing(leg)
    if len(open_markets(session, settings, legs[0].time, legs)) < len(legs):
        raise ModelRankError(f'An id that starts with "{group}:" is taken. Give another with --id.')


def _with_price(text: str) -> tuple[str, float | None]:
    """Splits LABEL=PRICE. An equals sign is part of the label unless only a number follows it."""
    name, equals, price = text.rpartition("=")
    if equals and _NUMBER.fullmatch(price):
        return " ".join(name.split()), parsing.probability(price)
    return " ".join(text.split()), None


def _check_labels(labels: Sequence[str]) -> None:
    if not 2 <= len(labels) <= MAX_LEGS:
        raise ValueError(f"Give it from 2 to {MAX_LEGS:,} times, once for each outcome.")
    seen = set()
    for label in labels:
        if not (0 < len(label) <= MAX_LABEL_CHARS and label.isprintable()):
            raise ValueError(f"A label is one line of 1 to {MAX_LABEL_CHARS} characters.")
        if label_key(label) in seen:
            raise ValueError(f'"{label}" is given twice.')
        seen.add(label_key(label))


def _ids(whole: Listing, labels: Sequence[str]) -> list[str]:
    """Returns each market's id, made from its label, or from its position if two would be alike."""
    names = ["-".join(re.findall(r"[\w.-]+", x.lower().replace(",", "")))[:40] for x in labels]
    if len(set(names) - {""}) < len(labels):
        names = [str(place + 1) for place in range(len(labels))]
    return [f"{whole.group or whole.id}:{name}" for name in names]


def _leg(whole: Listing, market: str, price: float, member: Membership) -> Listing:
    return replace(
        whole,
        id=market,
        question=whole.question and f"{whole.question} (YES: {member.label})",
        price=price,
        group=whole.group or whole.id,
        membership=member,
    )
