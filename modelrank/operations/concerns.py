"""What in the status needs an operator. `status`, the metrics and the alerts all go by this."""

from collections.abc import Iterator, Sequence

from modelrank.config.files import MB
from modelrank.config.settings import Settings
from modelrank.operations.status import ModelStatus, Pulse, Status
from modelrank.router.availability import CAPPED

BUDGET_LEFT = 0.05
CALLS_TO_JUDGE = 5
NAMES_SHOWN = 5
Concern = tuple[str, str]


def concerns(status: Status, settings: Settings) -> dict[str, str]:
    """Messages by a key that stays the same for as long as the trouble lasts."""
    found = dict(_fleet(status, settings))
    for model in status.models:
        found.update(_model(model))
    patience = settings.operations.stalled_after_minutes * 60
    for kind, pulses in (("job", status.jobs), ("source", status.sources)):
        found.update(_failing(kind, pulses, patience))
    return found


def _fleet(status: Status, settings: Settings) -> Iterator[Concern]:
    money, markets, free = status.budget, status.markets, status.disk.free_bytes
    if status.stalled:
        yield "stalled", f"Work has stopped. {status.stalled}"
    spent = money.charged_usd
    if spent and money.cap_usd - spent <= money.cap_usd * BUDGET_LEFT:
        yield "budget", f"${spent:.4g} of today's ${money.cap_usd:g} is spent."
    if money.lost_calls:
        yield "lost", f"Calls lost in a crash: {money.lost_calls}, charged ${money.lost_usd:.4g}."
    if broke := [row.id for row in status.strategies if row.out_of_cash]:
        yield "cash", f"Strategies out of cash: {_some(broke, len(broke))}."
    if markets.overdue and status.kind == "live":
        late = _some(markets.longest_overdue, markets.overdue)
        yield "overdue", f"Closed long ago, with no outcome: {late}."
    if markets.queued:
        advice = "`modelrank markets queue` lists them."
        yield "queue", f"Markets that wait for a person: {markets.queued}. {advice}"
    if markets.unpaid:
        yield "unpaid", f"Markets whose payout is late: {markets.unpaid}."
    if free is not None and free < settings.operations.min_free_disk_mb * MB:
        yield "disk", f"The ledger's disk has {free / MB:,.0f} MB left."


def _model(model: ModelStatus) -> Iterator[Concern]:
    key, failed = f"model:{model.name}", model.errors + model.invalid
    if model.paused:
        return
    if model.too_dear:
        yield key, model.too_dear
    elif model.out_until and model.out_reason != CAPPED:
        until = f"{model.out_until:%Y-%m-%dT%H:%MZ}"
        yield key, f"{model.name} sits out until {until}: {model.out_reason}"
    elif model.calls >= CALLS_TO_JUDGE and failed * 2 > model.calls:
        yield key, f"{model.name} failed {failed} of {model.calls} calls: {model.last_error}"
    if model.unpriced:
        message = f"{model.name} gave {model.unpriced} replies of unknown cost."
        yield f"price:{model.name}", f"{message} `modelrank doctor` says what to set."


def _failing(kind: str, pulses: Sequence[Pulse], patience: float) -> Iterator[Concern]:
    """One failure soon after a success is not yet a concern."""
    for pulse in pulses:
        if pulse.failing and (pulse.age_seconds is None or pulse.age_seconds > patience):
            yield f"{kind}:{pulse.name}", f"The {kind} {pulse.name} is failing: {pulse.error}"


def _some(names: Sequence[str], count: int) -> str:
    more = f" and {count - NAMES_SHOWN:,} more" if count > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more
