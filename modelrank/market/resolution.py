"""Proposing, paying and correcting outcomes. A correction adds rows and deletes none."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy.orm.attributes import flag_modified
from sqlmodel import Session, col, func, insert, select

from modelrank.config.errors import ModelRankError
from modelrank.config.trading import Exchange
from modelrank.feeds.records import Verdict
from modelrank.ledger.outcomes import yes_value
from modelrank.ledger.tables import Bet, Market, Payout, Position, Resolution
from modelrank.market.exchange import lock_strategy
from modelrank.market.listings import lock_markets


class Proposal(NamedTuple):
    verdict: Verdict
    evidence: Mapping[str, Any]
    known_at: datetime | None


def propose(
    session: Session,
    market_id: str,
    verdict: Verdict,
    now: datetime,
    rules: Exchange,
    *,
    source: str,
    evidence: Mapping[str, Any] | None = None,
    manual: bool = False,
    known_at: datetime | None = None,
) -> bool:
    """Attach an outcome and stop trading. Another outcome already paid is reversed at once.

    Returns False, changing nothing, if the market already has this outcome.
    """
    market = _locked(session, market_id)
    if (market.outcome, market.resolution_probability) == (verdict.outcome, verdict.probability):
        return False
    was_paid = market.status == "paid"
    _attach(market, verdict, known_at, now, rules, manual=manual)
    step = _record(session, market, "proposed", now, source, evidence)
    if was_paid:
        _reverse(session, market, step)
    return True


def propose_first(
    session: Session, proposals: Mapping[str, Proposal], now: datetime, rules: Exchange, source: str
) -> None:
    """Propose for many markets in a few statements. One that has an outcome is left as it is."""
    steps = []
    for market in lock_markets(session, proposals).values():
        if market.outcome is None:
            verdict, evidence, known_at = proposals[market.id]
            _attach(market, verdict, known_at, now, rules, manual=False)
            # Neighbouring rows share one UPDATE only if it sets the same columns for each.
            flag_modified(market, "resolution_probability")
            steps.append(_step(market, "proposed", now, source, evidence))
    session.flush()
    if steps:
        session.exec(insert(Resolution).execution_options(render_nulls=True), params=steps)


def reopen(
    session: Session,
    market_id: str,
    now: datetime,
    *,
    source: str,
    evidence: Mapping[str, Any] | None = None,
    manual: bool = False,
) -> bool:
    """Withdraw the outcome, reversing any payout. Returns False if there was none."""
    market = _locked(session, market_id)
    if market.outcome is None:
        return False
    was_paid = market.status == "paid"
    market.status = "closed" if market.closes_at and market.closes_at <= now else "open"
    market.outcome = market.resolution_probability = market.decided_at = market.payable_at = None
    market.manual = False
    step = _record(session, market, "reopened", now, source, evidence)
    step.manual = manual
    if was_paid:
        _reverse(session, market, step)
    return True


def payable(session: Session, now: datetime) -> list[str]:
    due = select(Market.id).where(Market.status == "proposed", col(Market.payable_at) <= now)
    return sorted(session.exec(due))


def pay(session: Session, market_id: str, now: datetime) -> bool:
    """Pay a proposal whose time has come, exactly once.

    Where other workers trade, give each market its own transaction, to keep the order of locks.
    """
    market = _locked(session, market_id)
    if market.status != "proposed" or market.payable_at is None or market.payable_at > now:
        return False
    market.status = "paid"
    step = _record(session, market, "paid", now, "exchange", None)
    positions = _mark_positions(session, market, settled=True)
    value = yes_value(market.outcome, market.resolution_probability)
    if value is None:
        refunds = select(Bet.strategy, func.sum(Bet.stake - Bet.redeemed))
        owed = dict(
            session.exec(refunds.where(Bet.market == market.id).group_by(Bet.strategy)).all()
        )
    else:
        owed = {p.strategy: holding_value(p.shares, value) for p in positions}
    _transfer(session, market, step, owed, reversal=False)
    return True


def holding_value(shares: float, yes_pays: float) -> float:
    return shares * yes_pays if shares > 0 else -shares * (1 - yes_pays)


def _locked(session: Session, market_id: str) -> Market:
    market = lock_markets(session, [market_id]).get(market_id)
    if market is None:
        raise ModelRankError(f'No market has the id "{market_id}".')
    return market


def _record(
    session: Session,
    market: Market,
    kind: str,
    now: datetime,
    source: str,
    evidence: Mapping[str, Any] | None,
) -> Resolution:
    step = Resolution(**_step(market, kind, now, source, evidence))
    session.add(step)
    session.flush()
    return step


def _step(
    market: Market, kind: str, now: datetime, source: str, evidence: Mapping[str, Any] | None
) -> dict[str, Any]:
    return {
        "time": now,
        "market": market.id,
        "kind": kind,
        "outcome": market.outcome,
        "probability": market.resolution_probability,
        "manual": market.manual,
        "known_at": market.decided_at,
        "source": source,
        "evidence": dict(evidence or {}),
    }


def _attach(
    market: Market,
    verdict: Verdict,
    known_at: datetime | None,
    now: datetime,
    rules: Exchange,
    *,
    manual: bool,
) -> None:
    market.status, market.manual = "proposed", manual
    market.outcome, market.resolution_probability = verdict.outcome, verdict.probability
    # A correction changes what was known, not when: forecasts made since stay unscored.
    market.decided_at = min(known_at or market.decided_at or now, now)
    market.payable_at = now + timedelta(hours=rules.payout_delay_hours)


def _mark_positions(session: Session, market: Market, *, settled: bool) -> list[Position]:
    positions = list(session.exec(select(Position).where(Position.market == market.id)))
    for position in positions:
        position.settled = settled
    return positions


def _reverse(session: Session, market: Market, step: Resolution) -> None:
    _mark_positions(session, market, settled=False)
    paid = select(Payout.strategy, func.sum(Payout.amount)).where(Payout.market == market.id)
    owed = {who: -amount for who, amount in session.exec(paid.group_by(Payout.strategy))}
    _transfer(session, market, step, owed, reversal=True)


def _transfer(
    session: Session, market: Market, step: Resolution, owed: Mapping[str, float], *, reversal: bool
) -> None:
    for strategy, amount in sorted(owed.items()):
        if amount:
            lock_strategy(session, strategy).cash += amount
            market.house -= amount
            session.add(
                Payout(
                    time=step.time,
                    resolution_id=step.id,
                    market=market.id,
                    strategy=strategy,
                    amount=amount,
                    reversal=reversal,
                )
            )
