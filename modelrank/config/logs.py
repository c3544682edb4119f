"""The structured log. It goes to standard error, so that standard output holds results alone."""

import sys
from collections.abc import Callable, MutableMapping
from typing import Any

import structlog

from modelrank.config.secrets import redact

Event = MutableMapping[str, Any]
_console = structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0, sort_keys=False)


def to_console(event: Event) -> None:
    """Warnings and errors, for a person at a terminal."""
    if event["level"] in ("warning", "error", "critical"):
        shown = {key: value for key, value in event.items() if key != "timestamp"}
        print(redact(_console(None, "", shown)), file=sys.stderr)


sinks: list[Callable[[Event], None]] = [to_console]
"""Where events go. A sink redacts what it writes."""


def _deliver(_logger: object, _method: str, event: Event) -> Event:
    for sink in sinks:
        sink(event)
    raise structlog.DropEvent


log: structlog.typing.FilteringBoundLogger = structlog.wrap_logger(
    structlog.ReturnLogger(),
    processors=[
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
        _deliver,
    ],
)
