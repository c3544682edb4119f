"""Gathers the checks and runs them.

The checks of the database, the network, the strategies' files and the webhook are defined here.
"""

import time
import urllib.request
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Literal

import httpx

from modelrank.agents.context import Fleet
from modelrank.config.errors import ModelRankError
from modelrank.config.files import MB
from modelrank.config.secrets import redact
from modelrank.feeds import network
from modelrank.feeds.public import SourceOff
from modelrank.ledger import meta
from modelrank.ledger.disk import read_disk
from modelrank.operations import alerts
from modelrank.operations.doctor.check import Advice, Check, Skipped, private
from modelrank.operations.doctor.models import model_checks
from modelrank.operations.doctor.sources import source_checks, venue_checks
from modelrank.operations.doctor.workload import arena_checks, grid_checks
from modelrank.strategies.loader import Loaded

Result = Literal["ok", "advice", "skipped", "failed"]
AT_ONCE = 8
THROUGH_A_PROXY = (
    "A proxy looks names up for itself, so the guard on private addresses cannot be sure where a "
    "feed or a page leads. It refuses what this machine knows to be private, and a model's page "
    "whose name this machine cannot look up. Have the proxy refuse private addresses too."
)


@dataclass(frozen=True)
class Diagnosis:
    """The result of one check. `seconds` is set only if the check is timed."""

    name: str
    result: Result
    detail: str
    seconds: float | None = None


def all_checks(fleet: Fleet, loaded: Loaded, *, alert: bool = False) -> list[Check]:
    return [
        Check("database", partial(_database, fleet)),
        Check("network", _network),
        Check("mandates", partial(_mandates, loaded)),
        *model_checks(fleet),
        *source_checks(fleet),
        Check("webhook", partial(_webhook, fleet, send=alert)),
        *arena_checks(fleet),
        *grid_checks(fleet),
        *venue_checks(fleet),
    ]


def examine(checks: Sequence[Check], *, pay: bool) -> Iterator[Diagnosis]:
    """Runs the checks, and yields their results in order. Those that cost money need `pay`."""
    with ThreadPoolExecutor(AT_ONCE) as threads:
        yield from threads.map(partial(_diagnose, pay=pay), checks)


def _diagnose(check: Check, *, pay: bool) -> Diagnosis:
    if check.usd and not pay:
        return Diagnosis(check.name, "skipped", f"may cost ${check.usd:.2g}; add --yes to try it")
    began = time.monotonic()
    result, detail = _run(check)
    seconds = round(time.monotonic() - began, 1) if check.timed and result != "skipped" else None
    return Diagnosis(check.name, result, redact(detail), seconds)


def _run(check: Check) -> tuple[Result, str]:
    """Runs a check, and returns how it ended with what it found or the error that it raised."""
    try:
        return "ok", check.run()
    except Advice as advice:
        return "advice", str(advice)
    except (Skipped, SourceOff) as reason:
        return "skipped", str(reason)
    except ModelRankError as error:
        return "failed", str(error)
    except Exception as error:
        return "failed", str(getattr(error, "orig", None) or repr(error))


def _database(fleet: Fleet) -> str:
    """Checks that the ledger can be written, with a change that is then rolled back."""
    now = fleet.clock.now()
    with fleet.ledger.write() as session:
        disk = read_disk(session, now)
        meta.put(session, "examined", now.isoformat())
        session.flush()
        session.rollback()
    least = fleet.settings.operations.min_free_disk_mb * MB
    if disk.free_bytes is not None and disk.free_bytes < least:
        raise Advice(f"its disk has only {disk.free_bytes / MB:,.0f} MB left")
    place = f"PostgreSQL at {private(fleet.ledger.url)}"
    if fleet.ledger.is_sqlite:
        place = f"SQLite at {private(fleet.ledger.url.database)}"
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


def _network() -> str:
    """Describes the proxy and the trusted certificates, without contacting anything."""
    try:
        network.certificates()
        found = [network.proxy_for(f"{scheme}://any.example") for scheme in ("https", "http")]
    except httpx.HTTPError as error:
        raise ModelRankError(str(error)) from None
    variable = network.certificate_variable()
    trusted = f"those in {variable}" if variable else "the system's and Mozilla's"
    proxies = dict.fromkeys(private(network.public_name(proxy)) for proxy in found if proxy)
    if not proxies:
        return f"no proxy; the trusted certificates are {trusted}"
    way = f"through the proxy {' and '.join(proxies)}"
    if urllib.request.getproxies().get("no"):
        way += ", but for no_proxy"
    raise Advice(f"{way}; the trusted certificates are {trusted}. {THROUGH_A_PROXY}")
