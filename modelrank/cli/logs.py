"""Defines `modelrank logs`, which prints or follows the workers' log."""

import json
from collections import deque
from contextlib import suppress
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.shared import home_of, show, tell

if TYPE_CHECKING:
    from modelrank.config.logs import Event

app = typer.Typer()


@app.command()
def logs(
    context: typer.Context,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")] = False,
    strategy: Annotated[str | None, typer.Option(help="Only this strategy's events.")] = None,
    model: Annotated[str | None, typer.Option(help="Only this model's events.")] = None,
    warnings: Annotated[bool, typer.Option("--warnings", help="Only warnings and errors.")] = False,
    lines: Annotated[
        int, typer.Option("--lines", "-n", min=0, max=10**9, help="How many past events.")
    ] = 50,
    as_json: Annotated[
        bool, typer.Option("--json", help="One JSON object a line, with tracebacks.")
    ] = False,
) -> None:
    """Show what the workers of this home have logged."""
    from modelrank.config.logfile import LogFile
    from modelrank.config.logs import SERIOUS, for_people

    def wanted(event: "Event") -> bool:
        level = event.get("level")
        return (
            strategy in (None, event.get("strategy"))
            and model in (None, event.get("model"))
            and (level in SERIOUS if warnings else as_json or level != "debug")
        )

    file = LogFile.of(home_of(context))
    with suppress(KeyboardInterrupt):
        events = file.events(follow=follow)
        past = takewhile(lambda event: event is not None, events)
        latest = deque((event for event in past if event and wanted(event)), maxlen=lines)
        if not latest and lines:
            tell(f"No such events in {file.path}{' yet' if follow else ''}.")
        for event in chain(latest, (event for event in events if event and wanted(event))):
            show(json.dumps(event) if as_json else for_people(event))
