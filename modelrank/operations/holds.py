"""What the caps hold back, asked of the code that refuses calls."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlmodel import Session, col, select

from modelrank.config.settings import Settings
from modelrank.fleet.live import backlog, timetable
from modelrank.ledger.tables import Call, Health, Model, Wakeup
from modelrank.router import availability, budget

_REASONS = {
    "budget": "the day's budget cannot pay for the next call",
    "pace": "the day's pace holds wakeups back",
    "cap:strategy": "the cap on each strategy's spend holds wakeups back",
    "cap:model": "a model's own cap holds wakeups back",
}


@dataclass(frozen=True)
class Hold:
    """`message` is the router's refusal, with the sums and the setting to raise."""

    key: str
    message: str
    since: datetime
    until: datetime

    @property
    def reason(self) -> str:
        return _REASONS[self.key]


def held_wakeups(session: Session, settings: Settings, now: datetime) -> dict[str, Hold]:
    """By strategy. One that has room by now is about to be taken up, and is left out."""
    pool = {row.id: row for row in availability.pool_rows(session, settings)}
    head_start = settings.run.head_start if timetable.is_kept(session) else 1.0
    waiting = select(Wakeup.id, Wakeup.strategy, Wakeup.model_id, Wakeup.time)
    found = {}
    for name, strategy, model_id, time in session.exec(waiting.where(Wakeup.status == "waiting")):
        if model_id not in pool:
            continue
        refusal = session.get(Health, ("refusal", strategy))
        asked = refusal.detail.get(name, 0.0) if refusal else 0.0
        if hold := _hold(session, settings, strategy, pool[model_id], now, head_start, asked):
            found[strategy] = replace(hold, since=time)
    return found


def empty_budget(session: Session, settings: Settings, now: datetime) -> Hold | None:
    """If what is left of the day's budget pays for no model that the die could roll."""
    if not budget.spent(session, now.date()):
        return None
    rows = availability.rollable(session, availability.pool_rows(session, settings), settings, now)
    rows.sort(key=lambda row: backlog.next_call(settings, None, row, now).usd)
    hold = _hold(session, settings, None, rows[0], now) if rows else None
    if hold is None or hold.key != "budget":
        return None
    last_call = session.exec(select(Call.time).order_by(col(Call.id).desc()).limit(1)).first()
    return replace(hold, since=min(last_call or now, now))


def _hold(
    session: Session,
    settings: Settings,
    strategy: str | None,
    row: Model,
    now: datetime,
    head_start: float = 1.0,
    asked: float = 0.0,
) -> Hold | None:
    """The longest of them. `asked` is what the router was last asked to set aside."""
    call = backlog.next_call(settings, strategy, row, now)
    usd = max(call.usd, asked)
    found = []
    for cap in budget.caps(call, settings, settings.competitor_named(row.name), head_start):
        used = budget.spent(session, now.date(), cap.scope)
        if cap.allows(used, usd, now):
            continue
        refusal = budget.refusal(session, cap, used, usd, now)
        if not refusal.in_flight:
            key = "budget" if cap.scope == budget.ALL else f"cap:{cap.scope.partition(':')[0]}"
            is_pace = replace(cap, head_start=1.0).allows(used, usd, now)
            until = cap.room_at(used, usd, now)
            found.append(Hold("pace" if is_pace else key, str(refusal), now, until))
    return max(found, key=lambda hold: hold.until, default=None)
