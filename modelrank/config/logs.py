"""The structured log. It goes to standard error, so that standard output holds results alone."""

import sys
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any

import structlog

from modelrank.config.secrets import redact

Event = MutableMapping[str, Any]
SERIOUS = ("warning", "error", "critical")
_console = structlog.dev.ConsoleRenderer(colors=False, pad_event_to=0, sort_keys=False)


def for_people(event: Mapping[str, Any]) -> str:
    """Returns a log event as one readable line, with secrets redacted.

    Control characters are escaped, so that outside text cannot drive the terminal or fake a line.
    """
    shown = {key: value for key, value in event.items() if key != "exception"}
    if trace := event.get("exception"):
        shown["cause"] = str(trace).strip().rpartition("\n")[2]
    line = redact(_console(None, "", shown))
    line = " ".join(filter(None, map(str.strip, line.split("\n"))))
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def to_console(event: Event) -> None:
    """Prints the event to standard error if it is a warning or an error."""
    if event["level"] in SERIOUS:
        print(for_people({k: v for k, v in event.items() if k != "timestamp"}), file=sys.stderr)


sinks: list[Callable[[Event], None]] = [to_console]
"""The functions that receive every log event. Each must redact secrets from what it writes."""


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
