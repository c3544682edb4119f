"""The leaderboard as of now."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from sqlmodel import Session

from modelrank.config.clock import iso
from modelrank.config.leaderboard import Leaderboard
from modelrank.config.models import ModelSettings
from modelrank.leaderboard.facts import Facts, Flags, Record
from modelrank.leaderboard.loading import load
from modelrank.leaderboard.standings import Reference, Standing, rank_models, references
from modelrank.ledger import meta, pool, windows
from modelrank.ledger.windows import Span


@dataclass(frozen=True)
class Board:
    generated_at: datetime
    window: int | None
    window_start: datetime | None
    window_end: datetime | None
    window_reason: str | None
    all_time: bool
    replay: bool
    active_strategies: int
    decisions: int
    trades: int
    spend_usd: float | None
    min_groups: int
    leader: str | None  # only where one model is clearly above all the others
    models: list[Standing]
    references: list[Reference]

    def as_json(self) -> dict[str, Any]:
        return {k: iso(v) if isinstance(v, datetime) else v for k, v in asdict(self).items()}


@dataclass(frozen=True)
class Scope:
    """What a board covers, and the rows that this leaves."""

    span: Span
    all_time: bool
    replay: bool
    members: dict[int, pool.Member]
    strategies: Flags  # algorithmic ones too, though no row of theirs is in `record`
    record: Record


def build_board(
    session: Session,
    now: datetime,
    models: Sequence[ModelSettings] = (),
    rules: Leaderboard | None = None,
    *,
    window: int | None = None,
    all_time: bool = False,
) -> Board:
    """`models` is the pool in today's settings; see `ledger.pool.members`.

    `all_time` keeps retired models and disabled strategies, over all windows unless one is named.
    """
    span = span_of(session, now, window, all_time=all_time)
    facts = load(session)
    scope = scope_of(session, facts, span, models, all_time=all_time)
    return board_of(facts, scope, now, rules or Leaderboard())


def span_of(
    session: Session, now: datetime, window: int | None = None, *, all_time: bool = False
) -> Span:
    if window is not None:
        return windows.span_numbered(session, window)
    return Span() if all_time else windows.span_at(session, meta.replay_time(session) or now)


def scope_of(
    session: Session, facts: Facts, span: Span, models: Sequence[ModelSettings], *, all_time: bool
) -> Scope:
    known = pool.members(session, models)
    kept = [model_id for model_id, member in known.items() if member.in_pool or all_time]
    strategies = facts.strategies.enabled | all_time
    record = facts.record.within(span, strategies & ~facts.strategies.algorithmic, kept)
    # A model that only ever served another benchmark is on record too, but was never retired.
    members = {i: known[i] for i in kept if known[i].in_pool or record.has(i)}
    return Scope(span, all_time, meta.replay_time(session) is not None, members, strategies, record)


def board_of(facts: Facts, scope: Scope, now: datetime, rules: Leaderboard) -> Board:
    standings = rank_models(scope.record, facts.markets, scope.members, rules.min_groups)
    spends = [s.spend_usd for s in standings if s.spend_usd is not None]
    return Board(
        generated_at=now,
        window=scope.span.number,
        window_start=scope.span.start,
        window_end=scope.span.end,
        window_reason=scope.span.reason,
        all_time=scope.all_time,
        replay=scope.replay,
        active_strategies=int((facts.strategies.enabled & ~facts.strategies.algorithmic).sum()),
        decisions=sum(s.calls - s.invalid_calls for s in standings),
        trades=sum(s.bets for s in standings),
        spend_usd=sum(spends) if spends else None,
        min_groups=rules.min_groups,
        leader=sole_leader(standings),
        models=standings,
        references=references(scope.record, facts.markets),
    )


def sole_leader(standings: Sequence[Standing]) -> str | None:
    """A model with no rival that has a Resolved/$ leads nobody."""
    contested = len(standings) > 1 and standings[1].resolved_per_usd is not None
    return standings[0].model if contested and standings[0].rank_range == (1, 1) else None
