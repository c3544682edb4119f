"""Proposes, pays and corrects the outcomes of markets.

An outcome is first *proposed*, which stops trading, and is *paid* after a delay that leaves time to
correct it. Each such *step* is a row of the resolutions table. A correction adds steps and
reversing payouts, and deletes nothing.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy.orm.attributes import flag_modified
from sqlmodel import Session, col, func, select, update

from modelrank.config.errors import ModelRankError
from modelrank.config.trading import Exchange
from modelrank.feeds.records import MarketVerdict
from modelrank.ledger.database import append, batches
from modelrank.ledger.outcomes import yes_value
from modelrank.ledger.tables import Bet, Market, Payout, Position, Resolution
from modelrank.market.exchange import lock_strategy
from modelrank.market.listings import lock_markets


class Proposal(NamedTuple):
    verdict: MarketVerdict
    evidence: Mapping[str, Any]
    known_at: datetime | None


def propose(
    session: Session,
    market_id: str,
    verdict: MarketVerdict,
    now: datetime,
    rules: Exchange,
    *,
    source: str,
    evidence: Mapping[str, Any] | None = None,
    manual: bool = False,
    known_at: datetime | None = None,
) -> bool:
    """Gives the market an outcome and stops its trading.

    If a different outcome was already paid, that payment is reversed at once. Returns False,
    changing nothing, if the market already has this outcome.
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
    """Proposes outcomes for many markets in a few statements, skipping any that has an outcome."""
    steps = []
    for market in lock_markets(session, proposals).values():
        if market.outcome is None:
            verdict, evidence, known_at = proposals[market.id]
            _attach(market, verdict, known_at, now, rules, manual=False)
            # SQLAlchemy batches the UPDATEs of consecutive rows only if they set the same columns.
            flag_modified(market, "resolution_probability")
            steps.append(_step(market, "proposed", now, source, evidence))
    append(session, Resolution, steps)


def reopen(
    session: Session,
    market_id: str,
    now: datetime,
    *,
    source: str,
    evidence: Mapping[str, Any] | None = None,
    manual: bool = False,
) -> bool:
    """Withdraws the outcome, reversing any payout. Returns False if there was none."""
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
    return bool(pay_all(session, [market_id], now))


def pay_all(session: Session, ids: Collection[str], now: datetime) -> list[str]:
    """Pays each of these markets whose payout is due, exactly once, and returns the ids paid.

    If other workers may be trading, pay each market in its own transaction. That keeps to the rule
    that markets are locked before strategies, which prevents deadlocks.
    """
    due = {
        market.id: market
        for market in lock_markets(session, ids).values()
        if market.status == "proposed" and market.payable_at and market.payable_at <= now
    }
    for batch in batches(list(due)):
        _pay(session, {market_id: due[market_id] for market_id in batch}, now)
    return list(due)


def _pay(session: Session, markets: Mapping[str, Market], now: datetime) -> None:
    append(session, Resolution, [_step(m, "paid", now, "exchange", None) for m in markets.values()])
    latest = select(Resolution.market, func.max(col(Resolution.id))).group_by(Resolution.market)
    steps = dict(session.exec(latest.where(col(Resolution.market).in_(markets))).all())
    values = {m.id: yes_value(m.outcome, m.resolution_probability) for m in markets.values()}
    owed = {
        (market, strategy): holding_value(shares, value)
        for market, strategy, shares in _mark_positions(session, markets, settled=True)
        if (value := values[market]) is not None
    }
    if cancelled := [market for market, value in values.items() if value is None]:
        refunds = select(Bet.market, Bet.strategy, func.sum(Bet.stake - Bet.redeemed))
        refunds = refunds.where(col(Bet.market).in_(cancelled)).group_by(Bet.market, Bet.strategy)
        owed |= {(market, strategy): amount for market, strategy, amount in session.exec(refunds)}
    _transfer(session, markets, steps, owed, now, reversal=False)
    for market in markets.values():
        market.status = "paid"
        # Marking this column as changed in every market lets SQLAlchemy batch their UPDATEs.
        flag_modified(market, "house")


def holding_value(shares: float, yes_pays: float) -> float:
    """Returns what `shares` (negative for NO) pay in all, if a YES share pays `yes_pays`."""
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
    verdict: MarketVerdict,
    known_at: datetime | None,
    now: datetime,
    rules: Exchange,
    *,
    manual: bool,
) -> None:
    market.status, market.manual = "proposed", manual
    market.outcome, market.resolution_probability = verdict.outcome, verdict.probability
    # A correction keeps the time of the first outcome unless it gives its own, so that forecasts
    # made after that time stay unscored.
    market.decided_at = min(known_at or market.decided_at or now, now)
    market.payable_at = now + timedelta(hours=rules.payout_delay_hours)


def _mark_positions(
    session: Session, markets: Collection[str], *, settled: bool
) -> Sequence[tuple[str, str, float]]:
    """Sets `settled` on these markets' positions, and returns each (market, strategy, shares)."""
    change = update(Position).where(col(Position.market).in_(markets)).values(settled=settled)
    held = change.returning(col(Position.market), col(Position.strategy), col(Position.shares))
    return [(market, strategy, shares) for market, strategy, shares in session.execute(held)]


def _reverse(session: Session, market: Market, step: Resolution) -> None:
    _mark_positions(session, [market.id], settled=False)
    paid = select(Payout.strategy, func.sum(Payout.amount)).where(Payout.market == market.id)
    by_strategy = session.exec(paid.group_by(Payout.strategy))
    owed = {(market.id, strategy): -amount for strategy, amount in by_strategy}
    _transfer(session, {market.id: market}, {market.id: step.id}, owed, step.time, reversal=True)


def _transfer(
    session: Session,
    markets: Mapping[str, Market],
    steps: Mapping[str, int],
    owed: Mapping[tuple[str, str], float],
    now: datetime,
    *,
    reversal: bool,
) -> None:
    """Moves play money from the markets' own accounts to strategies, and records each payout.

    `owed` maps a market and a strategy to an amount, which is negative if the strategy must pay.
    `steps` maps each market to the id of the resolution row that causes its payouts.
    """
    owed = {key: amount for key, amount in sorted(owed.items()) if amount}
    strategies = {name: lock_strategy(session, name) for name in sorted({s for _, s in owed})}
    rows, shared = [], {"time": now, "reversal": reversal}
    for (market, strategy), amount in owed.items():
        payout = {"market": market, "strategy": strategy, "amount": amount}
        rows.append(shared | payout | {"resolution_id": steps[market]})
    append(session, Payout, rows)
    for (market, strategy), amount in owed.items():
        strategies[strategy].cash += amount
        markets[market].house -= amount
