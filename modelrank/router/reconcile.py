"""Bringing recorded spend in line with a proxy's own books, and accounting for lost calls."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import isclose
from urllib.parse import urlsplit

from sqlmodel import Session, col, func, select, update

from modelrank.config.logs import log
from modelrank.config.models import ModelSettings
from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.feeds.http import Client, SourceError
from modelrank.feeds.spend_logs import read_spend
from modelrank.ledger import health
from modelrank.ledger.database import Ledger, lock
from modelrank.ledger.tables import Call, DailySpend, Health, Reservation
from modelrank.ledger.tables.seal import CostCorrection
from modelrank.router import availability, budget, reservations, spend
from modelrank.router.purposes import RIGHTS

# A call counts as lost this long after its reservation expired. By then, a worker that was only
# slow or suspended has had time to store the reply.
LOST_AFTER = timedelta(minutes=30)
# The proxy writes its log in batches, and dates a call by its start where we date it by its end.
OVERLAP = timedelta(hours=3)
CLOCK_SKEW = timedelta(minutes=5)
BATCH = 200


@dataclass(frozen=True)
class Proxy:
    url: str
    key_env: str | None

    @property
    def name(self) -> str:
        parts = urlsplit(self.url)
        place = parts.netloc.rpartition("@")[2] + parts.path
        return f"spend log of {place}" + (f" ({self.key_env})" if self.key_env else "")

    def spend(self, start: datetime, end: datetime) -> dict[str, float]:
        key = self.key_env and secret(self.key_env)
        with Client(self.url, headers={"Authorization": f"Bearer {key}"} if key else {}) as client:
            return read_spend(client, start, end)


def reconcile(ledger: Ledger, settings: Settings, now: datetime) -> None:
    """Stores the calls that were lost, and corrects costs from the spend log of each proxy."""
    with ledger.write() as session:
        _write_off_lost_calls(session, now)
    with ledger.read() as session:
        found = proxies(session, settings, now)
    for proxy, model_ids in found.items():
        try:
            outcome = _reconcile_with(ledger, proxy, model_ids, settings, now)
            with ledger.write() as session:
                health.report(session, "source", proxy.name, now, detail=outcome)
        except SourceError as error:
            log.warning("cannot reconcile spend", error=str(error))
            with ledger.write() as session:
                health.report(session, "source", proxy.name, now, error=str(error))


def _write_off_lost_calls(session: Session, now: datetime) -> None:
    """Stores each long expired reservation as a failed call, still charged what it set aside."""
    lock(session, "budget")
    lost = select(Reservation).where(Reservation.expires_at <= now - LOST_AFTER)
    for held in session.exec(lost.order_by(col(Reservation.expires_at))).all():
        call = held.as_call(
            time=held.expires_at, status="error", error=spend.LOST, charged_usd=held.usd
        )
        reservations.settle(session, held, call)


def proxies(session: Session, settings: Settings, now: datetime) -> dict[Proxy, list[int]]:
    """Returns the proxies whose spend logs should be read, each with the ids of its models.

    A cost header in a recent reply reveals a proxy that the settings do not declare.
    """
    if not settings.operations.reconcile_days:
        return {}
    recent = col(Call.time) >= now - timedelta(days=settings.operations.reconcile_days)
    billed = select(Call.model_id).where(recent, Call.cost_source == "proxy").distinct()
    seen = set(session.exec(billed))
    found = defaultdict(list)
    for row in availability.model_rows(session, settings):
        model = settings.model_named(row.name)
        behind = model.is_proxied or (model.proxy is None and row.id in seen)
        if behind and not model.is_local and (proxy := _proxy_of(model, settings)):
            found[proxy].append(row.id)
    return dict(found)


def _proxy_of(model: ModelSettings, settings: Settings) -> Proxy | None:
    base = model.api_base or os.environ.get("LITELLM_PROXY_API_BASE")
    own = "LITELLM_PROXY_API_KEY" if model.provider == "litellm_proxy" else None
    key_env = settings.operations.spend_logs_key_env or model.api_key_env or own
    return Proxy(base.rstrip("/").removesuffix("/v1"), key_env) if base else None


def _reconcile_with(
    ledger: Ledger, proxy: Proxy, model_ids: list[int], settings: Settings, now: datetime
) -> dict[str, int]:
    earliest = now - timedelta(days=settings.operations.reconcile_days)
    with ledger.read() as session:
        start = _unchecked_since(session, proxy, model_ids, earliest)
    logged = proxy.spend(start - OVERLAP, now + CLOCK_SKEW)
    ids = sorted(logged)
    corrected = 0
    for first in range(0, len(ids), BATCH):
        with ledger.write() as session:
            batch = {name: logged[name] for name in ids[first : first + BATCH]}
            corrected += _correct_all(session, batch, model_ids, now)
    if corrected:
        log.info("costs corrected from the proxy's spend log", calls=corrected)
    return {"logged": len(ids), "corrected": corrected}


def _unchecked_since(
    session: Session, proxy: Proxy, model_ids: list[int], earliest: datetime
) -> datetime:
    """Returns when the log was last read or, if earlier, the oldest call that awaits its cost."""
    last = session.get(Health, ("source", proxy.name))
    if last is None or last.ok_at is None:
        return earliest
    awaiting = select(func.min(Call.time)).where(
        col(Call.time) >= earliest,
        col(Call.model_id).in_(model_ids),
        col(Call.charged_usd) > 0,
        col(Call.cost_source).is_distinct_from("proxy"),
    )
    return min(last.ok_at, session.exec(awaiting).one() or last.ok_at)


def _correct_all(
    session: Session, logged: Mapping[str, float], model_ids: list[int], now: datetime
) -> int:
    lock(session, "budget")
    ours = col(Call.request_id).in_(logged), col(Call.model_id).in_(model_ids)
    wrong = [
        call
        for call in session.exec(select(Call).where(*ours).order_by(col(Call.id)))
        if call.cost_source != "proxy"
        or not isclose(call.cost_usd or 0.0, logged[call.request_id], rel_tol=1e-6)
    ]
    for call in wrong:
        _correct(session, call, logged[call.request_id], now)
    return len(wrong)


def _correct(session: Session, call: Call, usd: float, now: datetime) -> None:
    """Stores a correction, and updates the call's cost, the daily totals and its entrant's sums."""
    session.add(
        CostCorrection(
            time=now,
            call_id=call.id,
            old_cost_usd=call.cost_usd,
            old_cost_source=call.cost_source,
            old_charged_usd=call.charged_usd,
            cost_usd=usd,
            cost_source="proxy",
        )
    )
    scopes = budget.scopes_of(call.model_id, call.strategy, RIGHTS[call.purpose].share)
    caps = update(DailySpend).where(
        col(DailySpend.day) == call.day, col(DailySpend.scope).in_(scopes)
    )
    session.exec(caps.values(usd=DailySpend.usd + (usd - call.charged_usd)))
    spend.count(session, call, -1)
    call.cost_usd = call.charged_usd = usd
    call.cost_source = "proxy"
    spend.count(session, call)
