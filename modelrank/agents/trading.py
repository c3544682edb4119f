"""Ends a *wakeup*, one turn of a strategy: sizes bets, trades and stores notes, atomically."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

from sqlalchemy import Update, bindparam, update
from sqlalchemy.orm import class_mapper
from sqlmodel import Session, col, select

from modelrank.agents import drafters, rules
from modelrank.agents.answer_rows import add_event_rows
from modelrank.agents.context import Fleet
from modelrank.agents.opening import OpenedWakeup
from modelrank.agents.panels import convene
from modelrank.agents.sizing import Book, Decision, LastTrade, Rule, decide
from modelrank.config.settings import Settings
from modelrank.entrants.brief import MarketBrief
from modelrank.forms.binary import Forecasts
from modelrank.ledger import meta
from modelrank.ledger.database import append
from modelrank.ledger.exclusions import AnswerKey, ExclusionReason, exclude
from modelrank.ledger.tables import UNFINISHED, Assignment, Forecast, Market, Wakeup
from modelrank.ledger.tables.market_events import MarketLeg
from modelrank.market.amm import Reserves
from modelrank.market.exchange import Account, Order, halt_reason
from modelrank.market.wordings import reworded_since
from modelrank.router.request import Answer

_STATUS = {"ok": "forecast", "hold": "hold"}
# This statement is built once, since every answer runs it and building one is slow.
_WAKEUP = select(Wakeup).where(Wakeup.id == bindparam("id"))


@dataclass(frozen=True)
class Result:
    """How a strategy's turn ended. `status` is forecast, hold (it declined), failed or waiting."""

    wakeup: str
    status: str
    forecasts: int = 0
    bets: int = 0
    error: str | None = None


@dataclass(frozen=True)
class Review:
    """The time and the prices at which an answer is scored.

    They are the current ones, or those in the prompt if the answer is stale: it came too late, or
    the rules changed meanwhile. Nothing is traded on a stale answer, nor in the `excluded` markets.
    """

    time: datetime
    prices: Mapping[str, float]
    is_stale: bool = False
    excluded: Collection[str] = ()


def close_wakeup(
    session: Session,
    fleet: Fleet,
    plan: OpenedWakeup,
    answer: Answer[Forecasts],
    calibrated: Mapping[str, float],
) -> Result:
    """Ends a strategy's turn: trades on the answer, and marks its markets as reviewed.

    If the markets qualify, the same prompt is queued for the other entrants, to compare them. Bets
    are sized here, with the markets locked, since prices move while a model thinks.
    """
    account = Account(session, plan.strategy, [card.id for card in plan.brief.cards])
    wakeup = session.exec(_WAKEUP, params={"id": plan.wakeup}).one()
    now = fleet.clock.now()
    if wakeup.status not in UNFINISHED:
        return Result(wakeup.id, wakeup.status, error=wakeup.error)
    if answer.status == "waiting":
        wakeup.status, wakeup.error = "waiting", answer.error
        return Result(wakeup.id, wakeup.status, error=wakeup.error)
    if answer.value and (account.strategy.paused or meta.is_paused(session)):
        # The reply is stored, so the wakeup resumes after the pause even if the caps are full.
        wakeup.status, wakeup.error = "started", None
        return Result(wakeup.id, "waiting", error="Nothing is traded during a pause.")
    reworded = _exclude_reworded(account, plan, now)
    own = drafters.exclude_own(session, plan.model_id, plan.attempt(fleet), account.markets, now)
    is_stale = now > plan.brief.stale_at or rules.changed_between(session, plan.brief.now, now)
    review = review_of(account, plan.brief, now, is_stale=is_stale)
    review = replace(review, excluded=reworded | own)
    result = act_on(account, wakeup, plan.brief, answer, calibrated, fleet.settings, review)
    wakeup.finished_at = now
    if not is_stale:
        convene(session, fleet, plan, answer)
    # The prices are read again after trading. Otherwise the strategy's own bets would look like a
    # price move that calls for another review.
    review = review_of(account, plan.brief, now, is_stale=is_stale)
    prices = _remainders(session, plan.brief, now, fleet.settings) | {**review.prices}
    reviewed = {market: price for market, price in prices.items() if market not in reworded}
    _mark_reviewed(account, answer.status, replace(review, prices=reviewed))
    plan.driver.note(session, wakeup, answer)
    return result


def act_on(
    account: Account,
    wakeup: Wakeup,
    brief: MarketBrief,
    answer: Answer[Forecasts],
    calibrated: Mapping[str, float],
    settings: Settings,
    review: Review,
) -> Result:
    """Stores an answer's forecasts, bets and notes, and marks the wakeup as finished."""
    wakeup.status = _STATUS.get(answer.status, "failed")
    wakeup.error = answer.error
    wakeup.finished_at = review.time
    bets = 0
    if said := answer.value:
        if said.notes:
            account.strategy.notes = wakeup.notes = said.notes
        with account:
            bets = _trade(account, wakeup, said, calibrated, settings, review)
        answered = [event for event in brief.events if event.id in said.moved]
        who = {"time": review.time, "wakeup": wakeup.id, "model_id": wakeup.model_id}
        add_event_rows(account.session, answered, said, review.prices, on_panel=False, **who)
    return Result(wakeup.id, wakeup.status, len(calibrated), bets, wakeup.error)


def review_of(
    account: Account, brief: MarketBrief, now: datetime, *, is_stale: bool = False
) -> Review:
    if is_stale:
        return Review(brief.now, {card.id: card.price for card in brief.cards}, is_stale=True)
    return Review(now, {card.id: account.markets[card.id].price for card in brief.cards})


def _exclude_reworded(account: Account, plan: OpenedWakeup, now: datetime) -> set[str]:
    """Excludes the answers to questions that were reworded while the entrant was at work."""
    reworded = reworded_since(account.session, account.markets, plan.brief.now)
    answers = [AnswerKey(market, plan.wakeup) for market in sorted(reworded)]
    exclude(account.session, answers, ExclusionReason.REWORDED, now)
    return reworded


def _remainders(
    session: Session, brief: MarketBrief, now: datetime, settings: Settings
) -> dict[str, float]:
    """Returns the prices of all open markets of each question that was too large to show whole.

    Such a question has a market for each of many outcomes. All are marked as reviewed, or the ones
    that were left out of the prompt would stay due.
    """
    if not (cut := [event.id for event in brief.events if event.others]):
        return {}
    legs = session.exec(select(Market).join(MarketLeg).where(col(MarketLeg.event).in_(cut)))
    return {leg.id: leg.price for leg in legs if not halt_reason(leg, now, settings.exchange)}


def _trade(
    account: Account,
    wakeup: Wakeup,
    said: Forecasts,
    calibrated: Mapping[str, float],
    settings: Settings,
    review: Review,
) -> int:
    bets, forecasts = 0, []
    for market_id, probability in calibrated.items():
        book = _book(account, market_id, review.prices)
        decision = _decide(account.markets[market_id], probability, book, settings, review)
        forecasts.append(
            {
                "time": review.time,
                "wakeup": wakeup.id,
                "strategy": wakeup.strategy,
                "model_id": wakeup.model_id,
                "market": market_id,
                "raw": said.probabilities[market_id],
                "calibrated": probability,
                "price": review.prices[market_id],
                "reason": said.reasons.get(market_id, ""),
                "stake": decision.stake,
                "rule": decision.rule.value,
                "bankroll": book.bankroll,
            }
        )
        if decision.stake:
            side, stake = decision.side, decision.stake
            order = Order(market_id, side, stake, probability, wakeup.id, wakeup.model_id)
            bets += len(account.fill(order, review.time, settings.exchange))
    append(account.session, Forecast, forecasts)
    return bets


def _decide(
    market: Market, probability: float, book: Book, settings: Settings, review: Review
) -> Decision:
    """Returns the bet to make in a market, which has no stake if it may not be traded."""
    if market.id in review.excluded:
        return Decision("YES", 0.0, Rule.EXCLUDED)
    if review.is_stale:
        return Decision("YES", 0.0, Rule.OLD_ANSWER)
    if reason := halt_reason(market, review.time, settings.exchange):
        return Decision("YES", 0.0, Rule(reason))
    return decide(Reserves.at(market.price, market.liquidity), probability, book, settings.sizing)


def _book(account: Account, market_id: str, reviewed: Collection[str]) -> Book:
    # The limit on stakes in related markets applies both to this market's own group and to the
    # markets answered in the same prompt, so the larger of the two sums is used.
    in_event = account.paid_by_group.get(account.markets[market_id].counted_group, 0.0)
    beside = [account.positions[x] for x in sorted(reviewed) if x in account.positions]
    in_wakeup = sum(position.paid for position in beside if not position.settled)
    cash, group_paid = account.strategy.cash, max(in_event, in_wakeup)
    held = account.positions.get(market_id)
    if held is None:
        return Book(cash, account.bankroll, group_paid=group_paid)
    last = LastTrade(held.last_probability, held.last_price, held.last_price_left)
    return Book(cash, account.bankroll, held.shares, held.paid, group_paid, last)


def _mark_reviewed(account: Account, status: str, review: Review) -> None:
    """Notes in the strategy's queue that these markets were tried.

    After a failure the markets stay due, but go to the back of the queue.
    """
    rows = [
        {"who": account.strategy.id, "what": market, "now": review.time, "price": price}
        for market, price in review.prices.items()
    ]
    if rows:
        account.session.connection().execute(_marking(status), rows)


@cache
def _marking(status: str) -> Update:
    now = bindparam("now", type_=class_mapper(Assignment).c.tried_at.type)
    retry = status == "error" and col(Assignment.tried_at).is_distinct_from(now)
    row = col(Assignment.strategy) == bindparam("who"), col(Assignment.market) == bindparam("what")
    change = update(Assignment).where(*row).values(retry=retry, tried_at=now)
    if status in ("ok", "hold"):
        return change.values(reviewed_at=now, reviewed_price=bindparam("price"))
    return change
