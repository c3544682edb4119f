"""Defines the `arena` commands. From `arena board` on, they only read."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modelrank.arena.columns import written
from modelrank.cli.arena import tables
from modelrank.cli.home import find_home, home_ledger, home_settings
from modelrank.cli.shared import (
    AsJson,
    now,
    show,
    show_json,
    show_lines,
    show_table,
    tell,
    time_option,
)
from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import dollars

if TYPE_CHECKING:
    from sqlmodel import Session

    from modelrank.arena.record import EventResult

app = typer.Typer(
    name="arena",
    help="The catalyst arena: every model predicts the same scheduled events.",
    no_args_is_help=True,
)
MAX_REMARKS = 20
LONG_AGO = timedelta(days=30)
EventId = Annotated[str, typer.Argument(help="Its id, as `arena events` lists it.")]
OfType = Annotated[str | None, typer.Option("--type", help="Only events of this type.")]


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="A CSV: model,event,field,predicted,actual,scale.")],
    as_json: AsJson = False,
) -> None:
    """Score recorded predictions. No model is asked and nothing is stored."""
    from modelrank.arena.recorded import score_file
    from modelrank.arena.standings import shared_events, standings

    recorded = score_file(file)
    for remark in recorded.remarks[:MAX_REMARKS]:
        tell(remark)
    rows = standings(recorded.scores)
    if as_json:
        show_json({"models": [vars(row) for row in rows]})
    else:
        tables.print_standings(rows, len(shared_events(recorded.scores)))


@app.command()
def add(
    kind: Annotated[str, typer.Argument(metavar="TYPE", help="`arena types` lists them.")],
    title: Annotated[str, typer.Argument(help='Such as "NVIDIA Q4 2027 earnings".')],
    at: Annotated[str, typer.Option(help="When the outcome becomes known; UTC without a zone.")],
    details: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Such as ticker=NVDA.")
    ] = None,
    name: Annotated[str, typer.Option("--id", help="Default: made from the title.")] = "",
    description: Annotated[str, typer.Option(help="Neutral background. Give no consensus.")] = "",
    fields: Annotated[str, typer.Option(help="Ask only these, such as revenue,eps_gaap.")] = "",
    scales: Annotated[str, typer.Option(help="Other scales, such as revenue=100.")] = "",
) -> None:
    """Add a scheduled event to predict. Its wording can be changed until a model has been asked."""
    from modelrank.arena import events
    from modelrank.arena.catalysts import load_types

    home = find_home()
    given = {"type": kind, "title": title, "time": at, "id": name, "description": description}
    given |= {"fields": fields, "scales": scales}
    for pair in details or ():
        key, equals, text = pair.partition("=")
        if not equals or given.get(key.strip().lower()):
            raise ModelRankError(f'"{pair:.40}" must be a detail, given once, like ticker=NVDA.')
        given[key.strip().lower()] = text
    try:
        event = events.draw_up(load_types(home.path), given)
        with home_ledger() as ledger, events.writing(ledger, then_seal=True) as session:
            known = events.versions(session, event.id)
            if known and known[-1].happens_at != event.time:
                advice = "Give this one another --id, or use `modelrank arena move`."
                raise ValueError(f"{event.id} exists with another time. {advice}")
            done = events.add(session, event, now())
    except ValueError as error:
        raise ModelRankError(str(error)) from None
    if known and known[-1].cancelled:
        undo = f"`modelrank arena cancel {event.id} --undo` brings it back"
        show(f"{event.id}: {done}, and still cancelled. {undo}.")
    else:
        tables.print_event_added(event, done, home.settings().arena)


@app.command("import")
def import_calendar(
    file: Annotated[Path, typer.Argument(help="A CSV or TOML calendar: type, time, title...")],
) -> None:
    """Add a calendar's events. Importing it again adds only what is new."""
    from modelrank.arena import calendar
    from modelrank.arena.catalysts import load_types

    home = find_home()
    with home_ledger() as ledger:
        counts = calendar.import_calendar(ledger, file, load_types(home.path), now())
    past = f"; {counts['past']:,} left out as already past" * bool(counts["past"])
    listed = ", ".join(f"{counts[word]:,} {word}" for word in ("added", "changed", "unchanged"))
    show(f"Events: {listed}{past}.")


@app.command()
def move(
    event: EventId,
    to: Annotated[str, typer.Argument(metavar="TIME", help="UTC without a zone.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask about a past time.")] = False,
) -> None:
    """Give an event another time. Predictions made after that time stop counting."""

    time = time_option("TIME", to)
    if time <= now() and not yes:
        _agree_to_backdate(time)
    show(f"{_change(event, time=time)} is now at {iso(time)}.")


def _agree_to_backdate(time: datetime) -> None:
    """Warns that moving an event to a past time voids later predictions, and asks for consent.

    Without a terminal nobody can be asked. The move is then refused only if the time is more than
    `LONG_AGO` in the past, which suggests a mistyped year.
    """
    warning = f"{iso(time)} has passed, so predictions made since then would not count."
    if sys.stdin.isatty():
        typer.confirm(f"{warning} Move it?", abort=True, err=True)
    elif time < now() - LONG_AGO:
        raise ModelRankError(f"{warning} Nothing was moved. If the time is right, add --yes.")
    else:
        tell(warning)


@app.command()
def cancel(
    event: EventId,
    undo: Annotated[bool, typer.Option("--undo", help="Bring it back.")] = False,
) -> None:
    """Take an event out of the scores. Its record stays."""
    show(f"{_change(event, cancelled=not undo)} is {'back' if undo else 'cancelled'}.")


def _change(name: str, **changes: Any) -> str:
    """Saves a new version of the named event with these changes, and returns the event's id."""
    from modelrank.arena import events

    with home_ledger(create=False) as ledger, events.writing(ledger, then_seal=True) as session:
        event = events.find_event(session, name)
        try:
            events.save(session, replace(event, **changes), now())
        except ValueError as error:
            raise ModelRankError(str(error)) from None
    return event.id


@app.command()
def predict(
    event: Annotated[str | None, typer.Argument(help="Default: those that are due.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="Ask only this model.")] = None,
) -> None:
    """Ask the models for their predictions now, at your expense. A stored one is never redone."""
    from modelrank.arena import events, predicting
    from modelrank.arena.predicting import arena_panel
    from modelrank.entrants.panel import panel_of
    from modelrank.router.router import Router

    home = find_home()
    settings = home.settings()
    panel = panel_of(settings, model) if model else arena_panel(settings)
    if not panel:
        raise ModelRankError(f"There is no model to ask. Add [[models]] to {home.settings_file}.")
    with home_ledger(create=False) as ledger:
        router = Router(settings, ledger)
        predicting.close_past(ledger, now())
        with ledger.read() as session:
            asked = [events.find_event(session, event)] if event else predicting.due(router)
        for each in asked:
            if each.cancelled or each.time <= now():
                why = "is cancelled" if each.cancelled else f"happened at {iso(each.time)}"
                raise ModelRankError(f"{each.id} {why}, so a prediction is refused.")
        if not asked:
            return show(f"No event is due within {settings.arena.lead_hours:g} hours.")
        tell(f"Asking {', '.join(each.name for each in panel)}. Research can take minutes.")
        reports = tables.print_reports(predicting.predict(router, asked, panel, insist=True))
        advice = predicting.how_to_repeat(router, reports)
    if not reports:
        show("Every prediction is already locked.")
    if unfinished := sum(not report.locked for report in reports):
        raise ModelRankError(f"Not locked: {unfinished}. {advice}")
    if failed := sum(report.status != "ok" for report in reports):
        raise ModelRankError(f"Locked as failures: {failed}.")
    return None


@app.command()
def actual(
    event: EventId,
    values: Annotated[
        list[str],
        typer.Argument(metavar="FIELD=VALUE...", help="Such as revenue=23.86B decision=hold."),
    ],
    source: Annotated[
        str | None, typer.Option(help="Where it comes from. A correction needs one.")
    ] = None,
) -> None:
    """Record or correct an event's actual values. The value "withdrawn" takes one back."""
    from modelrank.arena.actuals import enter_typed

    with home_ledger(create=False) as ledger:
        for found, done in enter_typed(ledger, event, values, source, now()):
            show(f"{found.spec.name}: {written(found.value, found.spec.unit)} ({done})")


@app.command()
def import_actuals(
    file: Annotated[Path, typer.Argument(help="A CSV: event,field,actual and perhaps source.")],
) -> None:
    """Record the events' actual values from a file."""
    from modelrank.arena import actuals

    with home_ledger(create=False) as ledger:
        counts = actuals.import_actuals(ledger, file, now())
    words = "recorded", "corrected", "unchanged", "empty"
    show(f"Actuals: {', '.join(f'{counts[word]:,} {word}' for word in words)}.")


@app.command()
def fetch(
    event: Annotated[str | None, typer.Argument(help="Default: every recent one.")] = None,
) -> None:
    """Fetch past events' missing actual values from the SEC, FRED and openFDA."""
    from modelrank.arena.events import find_event
    from modelrank.arena.fetching import fetch_actuals

    with home_ledger(create=False) as ledger:
        with ledger.read() as session:
            only = find_event(session, event) if event else None
        result = fetch_actuals(ledger, home_settings(), now(), only)
    for each, found in result.found:
        value = written(found.value, found.spec.unit)
        show(f"{each.id} {found.spec.name}: {value} ({found.source})")
    for (name, field), why in result.waiting.items():
        show(f"{name} {field}: waiting for {why}")
    if not result.found and not result.waiting:
        show("No past event lacks an actual that a source could give.")
    if result.faults:
        raise ModelRankError("A source failed. Try again later, or use `modelrank arena actual`.")


@contextmanager
def _reading(
    event: str | None = None, kind: str | None = None
) -> Iterator[tuple["Session", list["EventResult"]]]:
    """Yields a session and the arena's results, narrowed to one event or type if one is given."""
    from modelrank.arena.board import of_type
    from modelrank.arena.events import find_event
    from modelrank.arena.record import load_results
    from modelrank.ledger.pool import members

    with home_ledger() as ledger, ledger.read_to_show() as session:
        only = None if event is None else find_event(session, event)
        results = load_results(session, members(session, home_settings().models), now(), only)
        if kind and not of_type(results, kind):
            known = ", ".join(sorted({result.type for result in results})) or "none"
            raise ModelRankError(f'No event has the type "{kind}". Those on record: {known}.')
        yield session, of_type(results, kind)


@app.command()
def board(kind: OfType = None, as_json: AsJson = False) -> None:
    """Rank the models, with head-to-head leads, confidence, and errors that all of them shared."""
    from modelrank.arena.board import board as work_out

    with _reading(kind=kind) as (_, results):
        (show_json if as_json else tables.print_board)(work_out(results))


@app.command("events")
def list_events(kind: OfType = None, as_json: AsJson = False) -> None:
    """List every event, and the actual values that it still lacks."""
    with _reading(kind=kind) as (_, results):
        if as_json:
            show_json({"events": results})
        else:
            tables.print_events(results)


@app.command("show")
def show_event(
    event: EventId,
    model: Annotated[str | None, typer.Argument(help="Show this model's whole record.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show every model's prediction of an event, or one model's prompt, searches and scoring."""
    from modelrank.arena.transcripts import transcript

    with _reading(event) as (session, [result]):
        if model is None:
            return (show_json if as_json else tables.print_result)(result)
        locked = {entry.model: entry for entry in result.predictions if entry.id}
        if model not in locked:
            have = ", ".join(locked) or "none"
            raise ModelRankError(f'"{model}" has no locked prediction. Those that have: {have}.')
        found = transcript(session, result, locked[model])
        return (show_json if as_json else tables.print_transcript)(found)


@app.command()
def export(
    table: Annotated[str, typer.Argument(help="board, events, entries, predictions or actuals.")],
    kind: OfType = None,
) -> None:
    """Write a table as CSV, at full precision."""
    from modelrank.arena.exports import EXPORTS
    from modelrank.feeds.exporting import find

    with _reading(kind=kind) as (_, results):
        show_lines(find(table, EXPORTS).lines(results))


@app.command()
def types() -> None:
    """List the types of event, with the fields to predict, their units and their scoring scales."""
    from modelrank.arena.catalysts import load_types

    tables.print_types(load_types(find_home().path))


@app.command("panel")
def show_panel() -> None:
    """Show the web search and reasoning effort that each model would get. Nothing is sent."""
    from modelrank.arena.predicting import arena_panel
    from modelrank.entrants.research_setup import best_setup, set_aside

    settings = home_settings()
    setups = [(model, best_setup(model, settings)) for model in arena_panel(settings)]
    rows = [
        (model.name, setup.search, setup.reasoning, dollars(set_aside(model, setup, settings)))
        for model, setup in setups
    ]
    show_table(("Model", "Search", "Reasoning", "Set aside for a call"), rows, left=3)
    for model, setup in setups:
        for note in setup.notes:
            show(f"{model.name}: {note}")
