"""Gathering the checks, and running them."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.files import MB
from modelrank.config.secrets import redact
from modelrank.feeds.public import SourceOff
from modelrank.ledger import meta
from modelrank.ledger.disk import read_disk
from modelrank.operations import alerts
from modelrank.operations.doctor.arena import arena_checks
from modelrank.operations.doctor.check import Advice, Check, Skipped, private
from modelrank.operations.doctor.grid import grid_checks
from modelrank.operations.doctor.models import model_checks
from modelrank.operations.doctor.network import describe_network
from modelrank.operations.doctor.sources import source_checks
from modelrank.operations.doctor.venues import venue_checks
from modelrank.strategies.loader import Loaded

AT_ONCE = 8


@dataclass(frozen=True)
class Diagnosis:
    name: str
    result: Literal["ok", "advice", "skipped", "failed"]
    detail: str
    seconds: float | None = None


def all_checks(fleet: Fleet, loaded: Loaded, *, alert: bool = False) -> list[Check]:
    return [
        Check("database", partial(_database, fleet)),
        Check("network", describe_network),
        Check("mandates", partial(_mandates, loaded)),
        *model_checks(fleet),
        *source_checks(fleet),
        Check("webhook", partial(_webhook, fleet, send=alert)),
        *arena_checks(fleet),
        *grid_checks(fleet),
        *venue_checks(fleet),
    ]


def examine(checks: Sequence[Check], *, pay: bool) -> Iterator[Diagnosis]:
    """Runs the checks, and yields their findings in order. Those that cost money need `pay`."""
    threads = ThreadPoolExecutor(AT_ONCE)
    try:
        yield from threads.map(partial(_timed_finding, pay=pay), checks)
    finally:
        threads.shutdown(cancel_futures=True)


def _timed_finding(check: Check, *, pay: bool) -> Diagnosis:
    began = time.monotonic()
    finding = _finding(check, pay=pay)
    if not check.timed or finding.result == "skipped":
        return finding
    return replace(finding, seconds=round(time.monotonic() - began, 1))


def _finding(check: Check, *, pay: bool) -> Diagnosis:
    if check.usd and not pay:
        return Diagnosis(check.name, "skipped", f"may cost ${check.usd:.2g}; add --yes to try it")
    try:
        return Diagnosis(check.name, "ok", redact(check.run()))
    except Advice as advice:
        return Diagnosis(check.name, "advice", redact(str(advice)))
    except (Skipped, SourceOff) as reason:
        return Diagnosis(check.name, "skipped", redact(str(reason)))
    except Exception as error:
        known = isinstance(error, ModelRankError)
        cause = error if known else getattr(error, "orig", None) or repr(error)
        return Diagnosis(check.name, "failed", redact(str(cause)))


def _database(fleet: Fleet) -> str:
    now = fleet.clock.now()
    with fleet.ledger.write() as session:
        disk = read_disk(session, now)
        meta.put(session, "examined", now.isoformat())
        session.flush()
        session.rollback()
    if disk.free_bytes is not None and disk.free_bytes < (
        fleet.settings.operations.min_free_disk_mb * MB
    ):
        raise Advice(f"its disk has only {disk.free_bytes / MB:,.0f} MB left")
    url = fleet.ledger.url
    place = (
        f"SQLite at {private(url.database)}"
        if fleet.ledger.is_sqlite
        else f"PostgreSQL at {private(url)}"
    )
    return f"{place} can be read and written, and holds {disk.ledger_bytes / MB:,.1f} MB"


def _mandates(loaded: Loaded) -> str:
    enabled = sum(mandate.front.enabled for mandate in loaded.checked().values())
    if not enabled:
        raise Advice("none is enabled, so nothing will be forecast")
    return f"{enabled} enabled"


def _webhook(fleet: Fleet, *, send: bool) -> str:
    if not (send or fleet.settings.operations.webhook_url_env):
        raise Skipped("operations.webhook_url_env is not set, so no alerts are sent")
    alerts.address(fleet.settings)
    if not send:
        return "it has an address; --alert sends it a test"
    alerts.post(fleet.settings, fleet.clock.now(), {"test": "A test from `modelrank doctor`."}, {})
    return "it took a test alert"
