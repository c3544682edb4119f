"""Reads what the fleet has lately done, into plain records. Every query is bounded or indexed."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlmodel import Session, col, func

from modelrank.agents import streaks
from modelrank.config.entrants import Competitor
from modelrank.config.settings import Settings
from modelrank.ledger import health, meta, seal
from modelrank.ledger.disk import Disk, read_disk
from modelrank.ledger.outcomes import status_column
from modelrank.ledger.pool import records
from modelrank.ledger.tables import Bet, Call, Market, Model, Reservation, Strategy, Wakeup
from modelrank.ledger.tables.questions import Question
from modelrank.questions.resolving import waiting
from modelrank.router import availability, budget, spend
from modelrank.router.availability import Cause
from modelrank.venues.reports import VenueStatus, read_venues

RECENT = timedelta(hours=24)
PAYOUT_GRACE = timedelta(hours=2)
OVERDUE_SHOWN = 10
AT_ITS_CAP = "at its cap"
# These words appear in `status --json`. A model that cannot be called for any other cause is shown
# as "sitting out".
_STATES = {
    Cause.PAUSED: "paused",
    Cause.TOO_EXPENSIVE: "too expensive",
    Cause.CAPPED: AT_ITS_CAP,
    Cause.SHORT_OF_MEMBERS: "short of members",
}


@dataclass(frozen=True)
class LastWakeup:
    id: str
    time: datetime
    strategy: str
    status: str
    error: str | None


@dataclass(frozen=True)
class Work:
    """The work of the last 24 hours. `wakeups` counts the wakeups by their status."""

    wakeups: dict[str, int]
    bets: int
    last_wakeup: LastWakeup | None


@dataclass(frozen=True)
class Money:
    """Today's budget, in dollars. A *lost* call was sent by a worker that died before it stored the
    reply.

    `held_usd` is the part of `spent_usd` that is only set aside, for calls in flight.
    """

    cap_usd: float
    spent_usd: float
    held_usd: float
    left_usd: float
    lost_calls: int
    lost_usd: float

    @property
    def charged_usd(self) -> float:
        return round(self.spent_usd - self.held_usd, 9)


@dataclass(frozen=True)
class ModelStatus:
    """One entrant's state, with its calls of the last 24 hours. `unpriced` counts the replies whose
    cost is unknown.
    """

    name: str
    paused: bool
    out_until: datetime | None
    out_reason: str | None
    calls: int
    errors: int
    invalid: int
    unpriced: int
    last_error: str | None
    usd_per_call: float | None
    spent_usd: float
    cap_usd: float | None
    too_dear: str | None  # why no call to it fits under the daily spending caps
    # Describes its latest turns if too many in a row failed, declined or said only 50%.
    useless: str | None
    state: str


@dataclass(frozen=True)
class StrategyStatus:
    id: str
    paused: bool
    cash: float
    out_of_cash: bool
    last_wakeup_at: datetime | None


@dataclass(frozen=True)
class MarketCounts:
    """Counts of markets. `overdue` ones closed long ago and have no outcome. `unpaid` ones have an
    outcome, but their payout is late.
    """

    by_status: dict[str, int]
    overdue: int
    longest_overdue: list[str]
    unpaid: int
    queued: int  # generated markets whose outcome a person must enter


@dataclass(frozen=True)
class HealthReport:
    """The health of a job, source or worker. `age_seconds` counts from its last success."""

    name: str
    ok_at: datetime | None
    age_seconds: float | None
    failing: bool
    failed_at: datetime | None
    error: str | None
    detail: dict[str, Any]


@dataclass(frozen=True)
class Status:
    """The state of one installation, as `modelrank status` reports it.

    `kind` is "live", or "replay" if it runs on past markets from a file, or None if it is unused.
    """

    time: datetime
    kind: str | None
    paused: bool
    work: Work
    budget: Money
    models: list[ModelStatus]
    strategies: list[StrategyStatus]
    markets: MarketCounts
    sources: list[HealthReport]
    jobs: list[HealthReport]
    workers: list[HealthReport]
    live_workers: list[str]
    disk: Disk
    seal_head: str | None
    venues: list[VenueStatus]


def read_status(session: Session, settings: Settings, now: datetime) -> Status:
    """Reads the fleet's state. `now` is the real time, but a replay's work is reported as of the
    replay's own clock.
    """
    at = meta.replay_time(session) or now
    return Status(
        time=at,
        kind=meta.get(session, "kind"),
        paused=meta.is_paused(session),
        work=_work(session, at),
        budget=_money(session, settings, now, at),
        models=_models(session, settings, now, at),
        strategies=_strategies(session, settings),
        markets=_markets(session, settings, at),
        sources=_health_reports(session, "source", now),
        jobs=_health_reports(session, "job", now),
        workers=_health_reports(session, "worker", now),
        live_workers=health.live_workers(session, now),
        disk=read_disk(session, now),
        seal_head=seal.head(session),
        venues=read_venues(session, settings, now),
    )


def is_overdue(settings: Settings, now: datetime) -> ColumnElement[bool]:
    """Returns the SQL condition that a market closed long ago and has no outcome.

    Markets that ModelRank generated itself are left out. They may close months before their answer
    is known, and are queued for the operator to decide if the answer is late.
    """
    long_ago = now - timedelta(hours=settings.operations.overdue_after_hours)
    late = col(Market.status).in_(("open", "closed")) & (col(Market.closes_at) <= long_ago)
    return late & col(Market.id).not_in(select(col(Question.market)))


def _work(session: Session, now: datetime) -> Work:
    recent = col(Wakeup.time) > now - RECENT
    placed = col(Bet.wakeup).in_(select(col(Wakeup.id)).where(recent))
    last = session.scalar(select(Wakeup).order_by(col(Wakeup.time).desc()).limit(1))
    return Work(
        dict(Counter(session.scalars(select(col(Wakeup.status)).where(recent)))),
        session.scalar(select(func.count()).where(placed)) or 0,
        LastWakeup(last.id, last.time, last.strategy, last.status, last.error) if last else None,
    )


def _money(session: Session, settings: Settings, now: datetime, at: datetime) -> Money:
    cap = settings.budget.usd_per_day
    spent = max(0.0, budget.spent(session, now.date()))
    unsettled = select(col(Reservation.usd)).where(col(Reservation.expires_at) <= now)
    written_off = select(col(Call.charged_usd)).where(
        col(Call.time) > at - RECENT, col(Call.error) == spend.LOST
    )
    lost = [*session.scalars(unsettled), *session.scalars(written_off)]
    in_flight = col(Reservation.expires_at) > now, col(Reservation.day) == now.date()
    held = min(spent, sum(session.scalars(select(col(Reservation.usd)).where(*in_flight)), 0.0))
    return Money(cap, spent, held, max(0.0, cap - spent), len(lost), sum(lost))


def _models(session: Session, settings: Settings, now: datetime, at: datetime) -> list[ModelStatus]:
    """Returns the status of every model and entrant, even one that is not in the ledger yet."""
    known: list[Competitor] = [*settings.models, *settings.recipes]
    rows = {row.name: row for row in records(session, known)}
    kind = col(Call.model_id), col(Call.status), col(Call.cost_usd).is_(None).label("unpriced")
    query = select(*kind, func.count().label("n"), func.max(Call.id).label("last"))
    tally = session.execute(query.where(col(Call.time) > at - RECENT).group_by(*kind)).all()
    found = []
    for model in known:
        row = rows.get(model.name) or Model(id=0, name=model.name, litellm_id="", label="")
        calls = [t for t in tally if t.model_id == row.id]
        found.append(_model(session, settings, row, calls, now))
    return found


def _model(
    session: Session, settings: Settings, row: Model, tally: list[Any], now: datetime
) -> ModelStatus:
    """Returns one entrant's status. `tally` counts its recent calls, by status and by whether their
    cost is known.
    """
    model = settings.competitor_named(row.name)
    absence = availability.absences(session, settings, [row], now).get(row.name)
    failed = max((t.last for t in tally if t.status in ("error", "invalid")), default=None)
    streak = streaks.streak_of(session, row.id)
    state = "giving nothing" if streak.is_telling else "ready"
    if absence:
        state = _STATES.get(absence.cause, "sitting out")
    return ModelStatus(
        name=model.name,
        paused=row.paused,
        out_until=absence.until if absence else None,
        out_reason=absence.reason if absence else None,
        calls=sum(t.n for t in tally),
        errors=sum(t.n for t in tally if t.status == "error"),
        invalid=sum(t.n for t in tally if t.status == "invalid"),
        unpriced=sum(t.n for t in tally if t.unpriced and t.status != "error"),
        last_error=failed and session.scalar(select(col(Call.error)).where(col(Call.id) == failed)),
        usd_per_call=spend.per_answer(row),
        spent_usd=max(0.0, budget.spent(session, now.date(), f"model:{row.id}")),
        cap_usd=model.usd_per_day,
        too_dear=absence.message if absence and absence.cause == Cause.TOO_EXPENSIVE else None,
        useless=str(streak) if streak.is_telling else None,
        state=state,
    )


def _strategies(session: Session, settings: Settings) -> list[StrategyStatus]:
    woke = select(func.max(Wakeup.time)).where(col(Wakeup.strategy) == Strategy.id)
    query = select(Strategy, woke.scalar_subquery()).where(col(Strategy.enabled))
    rows = session.execute(query.order_by(col(Strategy.id))).all()
    least = settings.sizing.min_stake
    return [
        StrategyStatus(row.id, row.paused, row.cash, row.cash < least, time) for row, time in rows
    ]


def _markets(session: Session, settings: Settings, now: datetime) -> MarketCounts:
    undecided = select(col(Market.id)).where(is_overdue(settings, now))
    overdue = session.scalars(undecided.order_by(col(Market.closes_at), col(Market.id))).all()
    unpaid = col(Market.status) == "proposed", col(Market.payable_at) <= now - PAYOUT_GRACE
    status = select(status_column(now).label("status")).subquery().c.status
    by_status = session.execute(select(status, func.count()).group_by(status)).all()
    return MarketCounts(
        dict(sorted(by_status)),
        len(overdue),
        list(overdue[:OVERDUE_SHOWN]),
        session.scalar(select(func.count()).where(*unpaid)) or 0,
        len(waiting(session)),
    )


def _health_reports(session: Session, kind: health.Kind, now: datetime) -> list[HealthReport]:
    return [
        HealthReport(
            **row.model_dump(exclude={"kind"}),
            age_seconds=(now - row.ok_at).total_seconds() if row.ok_at else None,
            failing=health.is_failing(row),
        )
        for row in health.reports(session, kind)
    ]
