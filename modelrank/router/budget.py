"""Daily caps. Money is reserved before a call and settled after it, across all workers."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache

from sqlalchemy import Delete, bindparam
from sqlmodel import Session, col, delete, select
from sqlmodel.sql.expression import SelectOfScalar

from modelrank.config.clock import midnight
from modelrank.config.entrants import Competitor
from modelrank.config.errors import TryLater
from modelrank.config.settings import Settings
from modelrank.ledger.database import append, lock
from modelrank.ledger.tables import Call, DailySpend, Model, Reservation
from modelrank.router import availability, spend
from modelrank.router.purposes import PANELS

ALL = "all"
SEARCH = "search"
# A price list can be wrong, so a model's first calls are assumed to be dear until one is seen.
FIRST_CALL_USD = 0.25
PEAK_DECAY = 0.95
ROUNDING_USD = 1e-9
DAY = timedelta(days=1)
LATE = "/late"


class OverBudget(TryLater):
    """A cap has no room for this call. `in_flight` says that room may come as others settle."""

    def __init__(
        self, message: str, in_flight: bool = False, scope: str = ALL, until: datetime | None = None
    ) -> None:
        super().__init__(message)
        self.in_flight, self.scope, self.until = in_flight, scope, until

    @property
    def is_of_one_model(self) -> bool:
        """Then a recipe goes on without that model. Under any other cap, its attempt waits."""
        return self.scope.startswith("model:")


@dataclass(frozen=True)
class Cap:
    """`head_start` of it is open at midnight, and the rest opens evenly over the day."""

    scope: str
    usd: float
    setting: str
    head_start: float = 1.0

    def allows(self, used: float, usd: float, now: datetime) -> bool:
        return self.room_at(used, usd, now) <= now

    def room_at(self, used: float, usd: float, now: datetime) -> datetime:
        """From when a call of `usd` fits, or else the end of the day.

        The pace looks at what is used and not at the call, or cheap calls would starve dear ones.
        """
        if used + usd > self.usd + ROUNDING_USD:
            return midnight(now) + DAY
        ahead = min(used, self.usd) - self.usd * self.head_start
        if ahead <= 0 or usd == 0:
            return midnight(now)
        return midnight(now) + DAY * (ahead / (self.usd * (1 - self.head_start)))


def caps(
    held: Reservation, settings: Settings, model: Competitor | None, head_start: float = 1.0
) -> list[Cap]:
    """Those that a call falls under. A strategy's own is not paced, since no other shares it."""
    rules = settings.budget
    found = [Cap(ALL, rules.usd_per_day, "budget.usd_per_day", head_start)]
    if model and model.usd_per_day is not None:
        setting = f"{model.name}'s usd_per_day"
        found.append(Cap(f"model:{held.model_id}", model.usd_per_day, setting, head_start))
    if held.strategy and rules.usd_per_strategy_per_day is not None:
        setting = "budget.usd_per_strategy_per_day"
        found.append(Cap(f"strategy:{held.strategy}", rules.usd_per_strategy_per_day, setting))
    if held.share == SEARCH:
        usd = rules.usd_per_day * settings.evidence.exa.budget_share
        found.append(Cap(SEARCH, usd, "evidence.exa.budget_share"))
    if held.share == PANELS:
        usd = rules.usd_per_day * settings.panels.budget_share
        found.append(Cap(PANELS, usd, "panels.budget_share"))
    return found


def spent(session: Session, day: date, scope: str = ALL) -> float:
    row = session.get(DailySpend, (day, scope))
    return row.usd if row else 0.0


def reserve(
    session: Session,
    wanted: Reservation,
    settings: Settings,
    model: Competitor | None,
    now: datetime,
    head_start: float = 1.0,
) -> None:
    """Set aside at least `wanted.usd`, or raise OverBudget."""
    lock(session, "budget")
    limits, rows = caps(wanted, settings, model, head_start), _totals(session, wanted)
    # Read again under the lock: another worker may just have seen what this model charges.
    record = (
        session.get(Model, wanted.model_id, populate_existing=True) if wanted.model_id else None
    )
    wanted.usd = max(wanted.usd, record.peak_usd or 0.0 if record else 0.0)
    for cap in limits:
        if not cap.allows(rows[cap.scope].usd, wanted.usd, now):
            raise refusal(session, cap, rows[cap.scope].usd, wanted.usd, now)
    if record and record.peak_usd is None and not record.local:
        room = min(cap.usd - rows[cap.scope].usd for cap in limits)
        wanted.usd = max(wanted.usd, min(FIRST_CALL_USD, room))
    for row in rows.values():
        row.usd += wanted.usd
    append(session, Reservation, [wanted.model_dump()])


def require_pace(session: Session, settings: Settings, now: datetime) -> None:
    """Raise OverBudget if the day's spending is ahead of its pace."""
    cap = Cap(ALL, settings.budget.usd_per_day, "budget.usd_per_day", settings.run.head_start)
    used = spent(session, now.date())
    if not cap.allows(used, ROUNDING_USD, now):
        raise refusal(session, cap, used, ROUNDING_USD, now)


def settle(session: Session, held: Reservation, call: Call) -> None:
    """Record the call, and replace its reservation with what it was charged. Safe to repeat."""
    lock(session, "budget")
    gone = session.connection().execute(_releasing(), {"request": held.request_id})
    released = held.usd
    if not gone.rowcount and (earlier := _earlier_record(session, call)):
        if earlier.status == call.status or call.status == "error":
            return
        # The call was booked as lost, and here is its reply after all.
        call = Call(**call.model_dump())  # a copy, since the transaction may be tried again
        call.request_id, released = call.request_id + LATE, 0.0
        call.charged_usd = max(0.0, call.charged_usd - earlier.charged_usd)
    append(session, Call, [call.model_dump(exclude={"id"})])
    for row in _totals(session, held).values():
        row.usd += call.charged_usd - released
    if entrant := spend.entrant_behind(session, call):
        spend.count(entrant, call)


def note_peak(session: Session, call: Call, cap_usd: float, now: datetime) -> None:
    """Raise the floor under the model's next reservations to what this reply was charged.

    A floor above a cap would keep the model off the die for good. So after one such call it only
    sits out the day, and the floor rises if its next call is as dear.
    """
    model = session.get_one(Model, call.model_id)
    if call.charged_usd > cap_usd + ROUNDING_USD and _charge_before(session, call) <= cap_usd:
        reason = f"one call cost ${call.charged_usd:.4g}, more than a day's cap of ${cap_usd:g}"
        availability.sit_out(session, model.id, midnight(now) + DAY, reason)
    else:
        model.peak_usd = max(call.charged_usd, PEAK_DECAY * (model.peak_usd or 0.0))


def _charge_before(session: Session, call: Call) -> float:
    query = select(Call.charged_usd).where(Call.model_id == call.model_id, Call.status != "error")
    return session.exec(query.order_by(col(Call.id).desc()).offset(1).limit(1)).first() or 0.0


def is_held(session: Session, key: str) -> bool:
    return session.exec(_holding(), params={"key": key}).first() is not None


def abandon(session: Session, key: str, now: datetime) -> None:
    """A request that is being sent anew was cut off. It stays charged, but nobody waits for it."""
    lock(session, "budget")
    for held in session.exec(_holding(), params={"key": key}):
        held.expires_at = min(held.expires_at, now)


def _earlier_record(session: Session, call: Call) -> Call | None:
    """The latest row for a call whose reservation is gone."""
    ids = call.request_id, call.request_id + LATE
    query = select(Call).where(col(Call.request_id).in_(ids)).order_by(col(Call.id).desc())
    return session.exec(query).first()


def refusal(session: Session, cap: Cap, used: float, usd: float, now: datetime) -> OverBudget:
    live = session.exec(select(Reservation).where(Reservation.expires_at > now))
    held = sum(r.usd for r in live if r.day == now.date() and cap.scope in _scopes(r))
    state = f"${used:.4f} of today's ${cap.usd:g} is spent or set aside"
    if usd > cap.usd + ROUNDING_USD:
        message = f"The next call may cost ${usd:.4f}, more than a whole day's ${cap.usd:g}. "
        message += f"Raise {cap.setting}, or lower the model's max_output_tokens."
    elif used + usd > cap.usd + ROUNDING_USD:
        message = f"{state}, and the next call may cost ${usd:.4f}. "
        message += f"Raise {cap.setting}, or wait for the next UTC day."
    else:
        message = f"{state}, which is ahead of the day's pace. "
        message += f"Wait, or raise {cap.setting} or run.head_start."
    in_flight = held > 0 and cap.allows(used - held, usd, now)
    return OverBudget(message, in_flight, cap.scope, cap.room_at(used, usd, now))


def _scopes(held: Reservation) -> list[str]:
    scopes = [ALL, held.share] if held.share else [ALL]
    scopes += [f"model:{held.model_id}"] if held.model_id else []
    return scopes + ([f"strategy:{held.strategy}"] if held.strategy else [])


def _totals(session: Session, held: Reservation) -> dict[str, DailySpend]:
    scopes = _scopes(held)
    found = session.exec(_spend_rows(), params={"day": held.day, "scopes": scopes})
    rows = {row.scope: row for row in found}
    for scope in scopes:
        if scope not in rows:
            rows[scope] = DailySpend(day=held.day, scope=scope)
            session.add(rows[scope])
    return rows


@cache
def _spend_rows() -> SelectOfScalar[DailySpend]:
    in_scope = col(DailySpend.scope).in_(bindparam("scopes"))
    return select(DailySpend).where(DailySpend.day == bindparam("day"), in_scope)


@cache
def _holding() -> SelectOfScalar[Reservation]:
    return select(Reservation).where(Reservation.key == bindparam("key"))


@cache
def _releasing() -> Delete:
    return delete(Reservation).where(col(Reservation.request_id) == bindparam("request"))
