"""Defines the `arena` commands that only read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.arena import tables
from modelrank.cli.shared import (
    AsJson,
    home_of,
    ledger_of,
    now,
    show,
    show_json,
    show_lines,
    show_table,
)
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import dollars

if TYPE_CHECKING:
    from sqlmodel import Session

    from modelrank.arena.record import EventResult

reports = typer.Typer()
EventId = Annotated[str, typer.Argument(help="Its id, as `arena events` lists it.")]
OfType = Annotated[str | None, typer.Option("--type", help="Only events of this type.")]


@contextmanager
def _reading(
    context: typer.Context, event: str | None = None, kind: str | None = None
) -> Iterator[tuple["Session", list["EventResult"]]]:
    """Yields a session and the arena's results, narrowed to one event or type if one is given."""
    from modelrank.arena.board import of_type
    from modelrank.arena.events import find_event
    from modelrank.arena.record import load_results
    from modelrank.ledger.pool import members

    home = home_of(context)
    with ledger_of(home) as ledger, ledger.read_to_show() as session:
        only = None if event is None else find_event(session, event)
        results = load_results(session, members(session, home.settings().models), now(), only)
        if kind and not of_type(results, kind):
            known = ", ".join(sorted({result.type for result in results})) or "none"
            raise ModelRankError(f'No event has the type "{kind}". Those on record: {known}.')
        yield session, of_type(results, kind)


@reports.command()
def board(context: typer.Context, kind: OfType = None, as_json: AsJson = False) -> None:
    """The ranking, with head-to-head leads, confidence and herding."""
    from modelrank.arena.board import board as work_out

    with _reading(context, kind=kind) as (_, results):
        (show_json if as_json else tables.print_board)(work_out(results))


@reports.command()
def events(context: typer.Context, kind: OfType = None, as_json: AsJson = False) -> None:
    """Every event, and the actuals that it still lacks."""
    with _reading(context, kind=kind) as (_, results):
        if as_json:
            show_json({"events": results})
        else:
            tables.print_events(results)


@reports.command("show")
def show_event(
    context: typer.Context,
    event: EventId,
    model: Annotated[str | None, typer.Argument(help="Show this model's whole record.")] = None,
    as_json: AsJson = False,
) -> None:
    """An event with every model's fields, or one model's prompt, searches and arithmetic."""
    from modelrank.arena.transcripts import transcript

    with _reading(context, event) as (session, [result]):
        if model is None:
            return (show_json if as_json else tables.print_result)(result)
        locked = {entry.model: entry for entry in result.predictions if entry.id}
        if model not in locked:
            have = ", ".join(locked) or "none"
            raise ModelRankError(f'"{model}" has no locked prediction. Those that have: {have}.')
        found = transcript(session, result, locked[model])
        return (show_json if as_json else tables.print_transcript)(found)


@reports.command()
def export(
    context: typer.Context,
    table: Annotated[str, typer.Argument(help="board, events, entries, predictions or actuals.")],
    kind: OfType = None,
) -> None:
    """Write a table as CSV, at full precision."""
    from modelrank.arena.exports import EXPORTS
    from modelrank.feeds.exporting import find

    with _reading(context, kind=kind) as (_, results):
        show_lines(find(table, EXPORTS).lines(results))


@reports.command()
def types(context: typer.Context) -> None:
    """The catalyst types, with their fields, units and scales."""
    from modelrank.arena.catalysts import load_types

    tables.print_types(load_types(home_of(context).path))


@reports.command()
def panel(context: typer.Context) -> None:
    """The search and reasoning that each model would be given. Nothing is sent."""
    from modelrank.arena.predicting import arena_panel
    from modelrank.entrants.research_setup import best_setup, set_aside

    settings = home_of(context).settings()
    setups = [(model, best_setup(model, settings)) for model in arena_panel(settings)]
    rows = [
        (model.name, setup.search, setup.reasoning, dollars(set_aside(model, setup, settings)))
        for model, setup in setups
    ]
    show_table(("Model", "Search", "Reasoning", "Set aside for a call"), rows, left=3)
    for model, setup in setups:
        for note in setup.notes:
            show(f"{model.name}: {note}")
