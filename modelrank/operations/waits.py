"""Finds the strategies that a spending cap makes wait, by asking the code that refuses calls."""

from dataclasses import dataclass
from datetime import datetime

from sqlmodel import Session, col, select

from modelrank.config.settings import Settings
from modelrank.entrants.estimates import next_call
from modelrank.fleet.live import timetable
from modelrank.ledger.tables import Call, Health, Wakeup
from modelrank.router import availability
from modelrank.router.budget import ALL, Allowance, OverBudget

_REASONS = {
    "budget": "the day's budget cannot pay for the next call",
    "pace": "the day's pace holds wakeups back",
    "cap:strategy": "the cap on each strategy's spend holds wakeups back",
    "cap:model": "a model's own cap holds wakeups back",
}


@dataclass(frozen=True)
class Wait:
    """A wait for money. `message` says why the call was refused, with the dollar amounts and the
    setting to raise.
    """

    key: str
    message: str
    since: datetime
    until: datetime

    @property
    def reason(self) -> str:
        return _REASONS[self.key]


def waiting_wakeups(session: Session, settings: Settings, now: datetime) -> dict[str, Wait]:
    """Returns, by strategy id, the wait for money that delays its present turn. A turn whose call
    would now fit under the caps is about to go on, so it is left out.
    """
    pool = {row.id: row for row in availability.pool_rows(session, settings)}
    head_start = settings.run.head_start if timetable.is_kept(session) else 1.0
    allowance = Allowance(session, settings, now, head_start)
    waiting = select(Wakeup.id, Wakeup.strategy, Wakeup.model_id, Wakeup.time)
    found = {}
    for name, strategy, model_id, time in session.exec(waiting.where(Wakeup.status == "waiting")):
        if model_id not in pool:
            continue
        refusal = session.get(Health, ("refusal", strategy))
        asked = refusal.detail.get(name, 0.0) if refusal else 0.0
        spender, usd = next_call(pool[model_id], strategy, settings)
        if wait := _wait(allowance.refusal(spender, max(usd, asked)), since=time):
            found[strategy] = wait
    return found


def empty_budget(session: Session, settings: Settings, now: datetime) -> Wait | None:
    """Returns a wait for money if the rest of the day's budget cannot pay for one call to any
    available model.
    """
    allowance = Allowance(session, settings, now)
    if not allowance.used[ALL]:
        return None
    rows = availability.rollable(session, availability.pool_rows(session, settings), settings, now)
    calls = [next_call(row, None, settings) for row in rows]
    if not calls:
        return None
    cheapest = min(calls, key=lambda call: allowance.needed(*call))
    last_call = session.exec(select(Call.time).order_by(col(Call.id).desc()).limit(1)).first()
    wait = _wait(allowance.refusal(*cheapest), since=min(last_call or now, now))
    return wait if wait and wait.key == "budget" else None


def _wait(refusal: OverBudget | None, since: datetime) -> Wait | None:
    """Turns a refused call into a wait for money. Returns None for a pause, which is reported
    elsewhere, and for a wait that lasts only until calls in flight end.
    """
    if refusal is None or refusal.until is None or refusal.in_flight:
        return None
    key = "budget" if refusal.scope == ALL else f"cap:{refusal.scope.partition(':')[0]}"
    return Wait("pace" if refusal.code == "pace" else key, str(refusal), since, refusal.until)
