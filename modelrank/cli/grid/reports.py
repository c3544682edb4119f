"""Defines the `grid` commands that read stored results from the ledger."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.grid import tables
from modelrank.cli.shared import AsJson, home_of, now, reading, show_json, show_lines, show_table

if TYPE_CHECKING:
    from sqlmodel import Session

    from modelrank.grid.record import GridRecord
    from modelrank.grid.report import GridReport

reports = typer.Typer()
Instrument = Annotated[str | None, typer.Option(help="One coin, such as BTC. Default: all.")]
Days = Annotated[
    int | None,
    typer.Option(min=1, max=36_500, help="Only the last days: settled, or in a replay asked."),
]
Epoch = Annotated[int | None, typer.Option(help="Only calls asked in this epoch.")]
At = Annotated[str | None, typer.Option(help="As of this past time.")]


def seconds(text: str | None, option: str) -> int | None:
    """Parses an option's time into seconds since 1970, or returns None if it was not given."""
    from modelrank.feeds import parsing

    try:
        return None if text is None else int(parsing.time(text).timestamp())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def _record(context: typer.Context, session: "Session", at: str | None = None) -> "GridRecord":
    from modelrank.grid.record import load_record

    time = seconds(at, "--at")
    record = load_record(session, home_of(context).settings(), now())
    return record if time is None else record.at(time)


def _report_command(name: str, draw: Callable[["GridReport"], None], summary: str) -> None:
    """Adds the command `grid NAME`, which builds the grid's report and prints it with `draw`."""

    @reports.command(name, help=summary)
    def command(
        context: typer.Context,
        instrument: Instrument = None,
        days: Days = None,
        epoch: Epoch = None,
        at: At = None,
        as_json: AsJson = False,
    ) -> None:
        from modelrank.grid.record import GridSelection
        from modelrank.grid.report import report

        with reading(context) as session:
            found = report(_record(context, session, at), GridSelection(instrument, days, epoch))
        if as_json:
            show_json(found)
        else:
            tables.print_heading(found)
            draw(found)


_report_command("board", tables.print_board, "Each model's accuracy, bank and cost.")
_report_command("outlook", tables.print_outlook, "The indices of the nine cells.")
_report_command("cells", tables.print_cells, "Accuracy by horizon and timeframe.")
_report_command("council", tables.print_council, "Smart Consensus against the best single model.")


@reports.command()
def calibration(
    context: typer.Context,
    instrument: Instrument = None,
    days: Days = None,
    epoch: Epoch = None,
    as_json: AsJson = False,
) -> None:
    """Whether confidence means what it says."""
    from modelrank.grid.record import GridSelection
    from modelrank.grid.report import calibration_report

    with reading(context) as session:
        found = calibration_report(
            _record(context, session), GridSelection(instrument, days, epoch)
        )
    (show_json if as_json else tables.print_calibration)(found)


@reports.command()
def question(
    context: typer.Context,
    instrument: Annotated[str, typer.Argument(help="Such as BTC.")],
    cell: Annotated[str, typer.Argument(help="Horizon and timeframe, such as 4H-1h.")],
    at: Annotated[
        str | None, typer.Option(help="The last slot by this time. Default: now.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """One payload, with each model's verbatim answer."""
    from modelrank.grid.questions import cell_named, latest_question, question_record
    from modelrank.ledger import pool

    with reading(context) as session:
        record, time = _record(context, session), seconds(at, "--at")
        number = latest_question(session, record, instrument, cell_named(cell), time or record.now)
        members = pool.members(session, home_of(context).settings().models)
        found = question_record(session, record, members, number)
    (show_json if as_json else tables.print_question)(found)


@reports.command()
def epochs(context: typer.Context, as_json: AsJson = False) -> None:
    """When the grid or its scoring changed, and how."""
    from modelrank.grid.record import load_epochs

    with reading(context) as session:
        found = load_epochs(session, home_of(context).settings(), now())
    if as_json:
        show_json({"epochs": found})
    else:
        rows = ((e.number, f"{e.start:%Y-%m-%d %H:%M}", e.reason) for e in found)
        show_table(("Epoch", "Start", "Change"), rows, left=3)


@reports.command()
def snapshot(
    context: typer.Context,
    day: Annotated[str, typer.Argument(help="Such as 2026-03-31.")],
    as_json: AsJson = False,
) -> None:
    """The grid as it stood when that day began."""
    from modelrank.grid import snapshots
    from modelrank.grid.cells import moment

    with reading(context) as session:
        found = snapshots.read(session, moment(seconds(day, "DAY") or 0).date())
    (show_json if as_json else tables.print_all)(found)


@reports.command()
def export(
    context: typer.Context,
    table: Annotated[str, typer.Argument(help="calls, models, cells or calibration.")],
    instrument: Instrument = None,
    days: Days = None,
    epoch: Epoch = None,
) -> None:
    """Write a table as CSV, at full precision."""
    from modelrank.feeds.exporting import find
    from modelrank.grid.exports import EXPORTS
    from modelrank.grid.record import GridSelection

    wanted = find(table, EXPORTS)
    with reading(context) as session:
        show_lines(wanted.lines(_record(context, session), GridSelection(instrument, days, epoch)))
