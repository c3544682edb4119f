"""Gives the fleet's state as Prometheus gauges. They are read from the ledger, so every process
reports the same figures.
"""

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from modelrank.operations.assessment.assess import Assessment
from modelrank.operations.status import Status

Values = float | None | Mapping[str, float | None]
Figure = tuple[str, str, Values]
"""A gauge's name, help text and value. A name written "name/label" has its values in a mapping."""
WAKEUP_STATUSES = ("forecast", "hold", "failed", "waiting", "started")


def exposition(found: Assessment, *, public: bool) -> bytes:
    """Returns the body of `/metrics`. A `public` one leaves out the jobs and the sources."""
    status = found.status
    registry = CollectorRegistry()
    figures = [*_fleet(found), *_models(status)]
    # The names of sources hold the operator's own addresses.
    figures += [] if public else _health_figures(status)
    for title, explanation, values in figures:
        name, _, label = f"modelrank_{title}".partition("/")
        if isinstance(values, Mapping):
            gauge = Gauge(name, explanation, [label], registry=registry)
            for key, value in values.items():
                if value is not None:
                    gauge.labels(key).set(value)
        elif values is not None:
            Gauge(name, explanation, registry=registry).set(values)
    return generate_latest(registry)


def _fleet(found: Assessment) -> Iterator[Figure]:
    status = found.status
    work, money, disk = status.work, status.budget, status.disk
    wakeups = dict.fromkeys(WAKEUP_STATUSES, 0) | work.wakeups
    last = work.last_wakeup.time.timestamp() if work.last_wakeup else None
    broke = sum(strategy.out_of_cash for strategy in status.strategies)
    yield "healthy", "0 when work has stopped.", not found.stalled
    yield "paused", "1 while the whole fleet is paused.", status.paused
    yield "concerns", "Things that need the operator.", len(found.concerns)
    yield "trading", "0 while a fault, a pause or a cap stops the whole fleet.", not found.stop
    yield "workers", "Workers with a recent heartbeat.", len(status.live_workers)
    yield "wakeups_24h/status", "Wakeups in the last 24 hours.", wakeups
    yield "bets_24h", "Bets in the last 24 hours.", work.bets
    yield "last_wakeup_timestamp_seconds", "When the latest wakeup began.", last
    yield "budget_usd", "The daily cap.", money.cap_usd
    yield "spent_usd", "Spent or set aside in this UTC day.", money.spent_usd
    yield "lost_calls_24h", "Calls cut off by a crash.", money.lost_calls
    yield "markets/status", "Markets.", status.markets.by_status
    yield "markets_overdue", "Markets long closed without an outcome.", status.markets.overdue
    yield "strategies_out_of_cash", "Strategies that cannot place a stake.", broke
    yield "ledger_bytes", "The size of the database.", disk.ledger_bytes
    yield "disk_free_bytes", "Free space beside a SQLite ledger.", disk.free_bytes


def _models(status: Status) -> Iterator[Figure]:
    for name, field, explanation in (
        ("calls_24h", "calls", "Calls in the last 24 hours."),
        ("errors_24h", "errors", "Calls that got no reply."),
        ("invalid_24h", "invalid", "Replies that could not be used."),
        ("unpriced_24h", "unpriced", "Replies of unknown cost."),
        ("spent_usd", "spent_usd", "Spent or set aside in this UTC day."),
    ):
        yield f"model_{name}/model", explanation, {m.name: getattr(m, field) for m in status.models}
    present = {m.name: not (m.paused or m.out_until or m.too_dear) for m in status.models}
    yield "model_available/model", "0 while it is paused or sits out.", present


def _health_figures(status: Status) -> Iterator[Figure]:
    for kind, reports in (("job", status.jobs), ("source", status.sources)):
        ages = {report.name: report.age_seconds for report in reports}
        failing = {report.name: report.failing for report in reports}
        yield f"{kind}_age_seconds/name", "Time since its last success.", ages
        yield f"{kind}_failing/name", "1 if its last try failed.", failing
