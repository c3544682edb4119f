"""The leaderboard as of now."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import numpy as np
from sqlmodel import Session

from modelrank.config.clock import iso
from modelrank.config.models import ModelSettings
from modelrank.leaderboard import figures
from modelrank.leaderboard.facts import Facts, Flags, Rows, load, micros
from modelrank.ledger import meta, pool, windows
from modelrank.ledger.windows import Span
from modelrank.stats.scores import Floats


@dataclass(frozen=True)
class Standing:
    model: str
    local: bool
    at_list_price: bool
    bets: int
    calls: int
    holds: int
    invalid_calls: int
    failed_calls: int
    spend_usd: float | None
    resolved: float
    total: float
    unwind: float
    liquidation: float
    resolved_per_usd: float | None
    total_per_usd: float | None
    unwind_per_usd: float | None
    resolved_bets: int
    win_rate: float | None
    decided_holdings: int
    forecasts: int
    brier: float | None
    log_loss: float | None
    calibrated_brier: float | None
    calibrated_log_loss: float | None
    market_brier: float | None
    market_log_loss: float | None


@dataclass(frozen=True)
class Board:
    generated_at: datetime
    window_start: datetime | None
    replay: bool
    active_strategies: int
    decisions: int
    trades: int
    spend_usd: float | None
    models: list[Standing]

    def as_json(self) -> dict[str, Any]:
        return {k: iso(v) if isinstance(v, datetime) else v for k, v in asdict(self).items()}


def build_board(session: Session, now: datetime, models: Sequence[ModelSettings] = ()) -> Board:
    """`models` is the pool in today's settings; see `ledger.pool.members`."""
    replay_time = meta.replay_time(session)
    span, facts = windows.span_at(session, replay_time or now), load(session)
    weights = figures.forecast_weights(facts)
    standings = [
        _standing(facts, span, model_id, member, weights)
        for model_id, member in pool.members(session, models).items()
        if member.in_pool
    ]
    standings.sort(key=_rank)
    spends = [s.spend_usd for s in standings if s.spend_usd is not None]
    return Board(
        generated_at=now,
        window_start=span.start,
        replay=replay_time is not None,
        active_strategies=int(facts.counted.sum()),
        decisions=sum(s.calls - s.invalid_calls for s in standings),
        trades=sum(s.bets for s in standings),
        spend_usd=sum(spends) if spends else None,
        models=standings,
    )


def _rank(standing: Standing) -> tuple[bool, float, float, str]:
    ratio = standing.resolved_per_usd
    return ratio is None, -(ratio or 0.0), -standing.resolved, standing.model


def _standing(
    facts: Facts, span: Span, model_id: int, member: pool.Member, weights: Floats
) -> Standing:
    def mine(rows: Rows) -> Flags:
        begun = rows.time >= micros(span.start) if span.start else True
        within = begun & (rows.time < micros(span.end))
        return np.asarray((rows.model == model_id) & facts.counted[rows.strategy] & within)

    bets, calls, status = mine(facts.bets), mine(facts.calls), facts.calls.status
    answered = calls & (status != "error")
    spend = figures.spend(facts.calls, answered)
    by_market = figures.profits(facts.bets, bets, facts.markets)
    resolved, total, unwind, liquidation = (float(x.sum()) for x in vars(by_market).values())
    right, holdings = figures.wins(facts.bets, bets, facts.markets)
    return Standing(
        model=member.label,
        local=member.local,
        at_list_price=bool(facts.calls.at_list_price[answered].any()),
        bets=int(bets.sum()),
        calls=int(answered.sum()),
        holds=int((status[calls] == "hold").sum()),
        invalid_calls=int((status[calls] == "invalid").sum()),
        failed_calls=int((status[calls] == "error").sum()),
        spend_usd=spend,
        resolved=resolved,
        total=total,
        unwind=unwind,
        liquidation=liquidation,
        resolved_per_usd=resolved / spend if spend else None,
        total_per_usd=total / spend if spend else None,
        unwind_per_usd=unwind / spend if spend else None,
        resolved_bets=int(facts.markets.decided[facts.bets.market[bets]].sum()),
        win_rate=right / holdings if holdings else None,
        decided_holdings=holdings,
        **asdict(figures.quality(facts, mine(facts.forecasts), weights)),
    )
