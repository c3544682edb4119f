"""Tells a webhook when a concern begins, and when it ends."""

import html
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from modelrank.agents.context import Fleet
from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.config.secrets import secret
from modelrank.config.settings import Settings
from modelrank.feeds.http import Client, SourceError
from modelrank.fleet.jobs import Job
from modelrank.ledger import meta
from modelrank.ledger.database import Ledger
from modelrank.operations.assessment.assess import assess

LINES_SHOWN = 10
LINE_CHARS = 700


@dataclass(frozen=True)
class Changes:
    """The messages of concerns, by key. `found` has all the present ones. `firing` has those that
    the webhook has yet to hear of, and `resolved` those that it heard of and that have ended.
    """

    found: dict[str, str]
    firing: dict[str, str]
    resolved: dict[str, str]


def read_changes(ledger: Ledger, settings: Settings, now: datetime) -> Changes | None:
    """Returns the concerns that have begun or ended since the webhook was last told, if any."""
    with ledger.read() as session:
        found = assess(session, settings, now).messages()
        told = json.loads(meta.get(session, "alerts") or "{}")
    found.pop("job:alerts", None)
    firing = {key: message for key, message in found.items() if key not in told}
    resolved = {key: message for key, message in told.items() if key not in found}
    return Changes(found, firing, resolved) if firing or resolved else None


def note_told(ledger: Ledger, changes: Changes) -> None:
    with ledger.write() as session:
        meta.put(session, "alerts", json.dumps(changes.found))


def send_changes(fleet: Fleet) -> None:
    """Posts the concerns that have begun or ended. They are noted as told only after the webhook
    has taken them, so a post that fails is tried again.
    """
    now = fleet.clock.now()
    if changes := read_changes(fleet.ledger, fleet.settings, now):
        post(fleet.settings, now, changes.firing, changes.resolved)
        note_told(fleet.ledger, changes)


def address(settings: Settings) -> str:
    variable = settings.operations.webhook_url_env
    if variable is None:
        raise ModelRankError("No webhook is named. Set operations.webhook_url_env.")
    url = secret(variable) or ""
    if not url.startswith(("http://", "https://")):
        raise ModelRankError(f"{variable} must hold the webhook's http:// or https:// address.")
    return url


def post(
    settings: Settings, now: datetime, firing: Mapping[str, str], resolved: Mapping[str, str]
) -> None:
    lines = [*firing.values(), *(f"Resolved: {message}" for message in resolved.values())]
    more = [f"And {len(lines) - LINES_SHOWN} more."] if len(lines) > LINES_SHOWN else []
    text = "\n".join(["ModelRank:", *(line[:LINE_CHARS] for line in lines[:LINES_SHOWN]), *more])
    body = {
        # Chat services read <...> as a link or a mention, and errors quote outside text.
        "text": html.escape(text, quote=False),
        "time": iso(now),
        "firing": dict(firing),
        "resolved": dict(resolved),
    }
    try:
        with Client(address(settings), timeout_seconds=10) as client:
            client.content(body=body)
    except SourceError as error:
        raise ModelRankError(f"The webhook did not take the alert: {error.reason}.") from None


def jobs(settings: Settings) -> list[Job]:
    if not settings.operations.webhook_url_env:
        return []
    return [Job("alerts", "every 30s", send_changes, once="after", order=95)]
