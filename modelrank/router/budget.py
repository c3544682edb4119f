"""Daily caps. Money is reserved before a call and settled after it, across all workers."""

from collections.abc import Mapping
from datetime import date, datetime

from sqlmodel import Session, col, delete, select

from modelrank.config.errors import TryLater
from modelrank.config.models import Budget, ModelSettings
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Call, DailySpend, Model, Reservation
from modelrank.router.availability import PICO

ALL = "all"
# A price list can be wrong, so a model's first calls are assumed to be dear until one is seen.
FIRST_CALL_USD = 0.25
PEAK_DECAY = 0.95
ROUNDING_USD = 1e-9


class OverBudget(TryLater):
    """A cap has no room for this call. `in_flight` says that room may come as others settle."""

    def __init__(self, message: str, in_flight: bool = False) -> None:
        super().__init__(message)
        self.in_flight = in_flight


def spent(session: Session, day: date, scope: str = ALL) -> float:
    row = session.get(DailySpend, (day, scope))
    return row.usd if row else 0.0


def reserve(
    session: Session,
    wanted: Reservation,
    rules: Budget,
    model: ModelSettings | None,
    now: datetime,
) -> None:
    """Set aside at least `wanted.usd`, or raise OverBudget."""
    lock(session, "budget")
    caps = _caps(wanted, rules, model)
    rows = _totals(session, wanted)
    record = session.get(Model, wanted.model_id) if wanted.model_id else None
    wanted.usd = max(wanted.usd, record.peak_usd or 0.0 if record else 0.0)
    for scope, (cap, setting) in caps.items():
        if rows[scope].usd + wanted.usd > cap + ROUNDING_USD:
            live = select(Reservation.request_id).where(Reservation.expires_at > now)
            raise OverBudget(
                f"${rows[scope].usd:.4f} of today's ${cap:g} is spent or set aside, and the next "
                f"call may cost ${wanted.usd:.4f}. Raise {setting}, or wait for the next UTC day.",
                in_flight=session.exec(live).first() is not None,
            )
    if record and record.peak_usd is None and not record.local:
        room = min(cap - rows[scope].usd for scope, (cap, _) in caps.items())
        wanted.usd = max(wanted.usd, min(FIRST_CALL_USD, room))
    for row in rows.values():
        row.usd += wanted.usd
    session.add(wanted)


def settle(session: Session, held: Reservation, call: Call) -> None:
    """Record the call, and replace its reservation with what it was charged."""
    lock(session, "budget")
    session.exec(delete(Reservation).where(col(Reservation.request_id) == held.request_id))
    for row in _totals(session, held).values():
        row.usd += call.charged_usd - held.usd
    session.add(call)
    if call.model_id is not None and call.status != "error":
        model = session.get_one(Model, call.model_id)
        if call.purpose == "fleet":
            measure(model, call.cost_usd)
        model.peak_usd = max(call.charged_usd, PEAK_DECAY * (model.peak_usd or 0.0))


def measure(model: Model, cost_usd: float | None) -> None:
    """Show the die what an answered fleet call cost."""
    if cost_usd is not None:
        model.measured_calls += 1
        model.measured_picodollars += round(cost_usd * PICO)


def _caps(
    held: Reservation, rules: Budget, model: ModelSettings | None
) -> Mapping[str, tuple[float, str]]:
    caps = {ALL: (rules.usd_per_day, "budget.usd_per_day")}
    if model and model.usd_per_day is not None:
        caps[f"model:{held.model_id}"] = (model.usd_per_day, f"{model.name}'s usd_per_day")
    if held.strategy and rules.usd_per_strategy_per_day is not None:
        setting = "budget.usd_per_strategy_per_day"
        caps[f"strategy:{held.strategy}"] = (rules.usd_per_strategy_per_day, setting)
    return caps


def _totals(session: Session, held: Reservation) -> dict[str, DailySpend]:
    scopes = [ALL]
    scopes += [f"model:{held.model_id}"] if held.model_id else []
    scopes += [f"strategy:{held.strategy}"] if held.strategy else []
    query = select(DailySpend).where(DailySpend.day == held.day, col(DailySpend.scope).in_(scopes))
    rows = {row.scope: row for row in session.exec(query)}
    for scope in scopes:
        if scope not in rows:
            rows[scope] = DailySpend(day=held.day, scope=scope)
            session.add(rows[scope])
    return rows
