"""Defines the `grid` commands. Only `grid replay` calls a model or changes the ledger."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.grid import tables
from modelrank.cli.home import find_home, home_ledger, home_settings, reading
from modelrank.cli.shared import AsJson, now, show_json, show_lines, show_table, tell
from modelrank.cli.spending import (
    EstimateOnly,
    Into,
    NowAndThen,
    Yes,
    agree_to_pay,
    resumable,
    tell_cost,
)
from modelrank.display.formats import count

if TYPE_CHECKING:
    from sqlmodel import Session

    from modelrank.config.settings import Settings
    from modelrank.grid.record import GridRecord
    from modelrank.grid.replay import GridReplay
    from modelrank.grid.report import GridReport

app = typer.Typer(
    name="grid", help="The price grid: every model calls the same charts.", no_args_is_help=True
)
Instrument = Annotated[str | None, typer.Option(help="One coin, such as BTC. Default: all.")]
Days = Annotated[
    int | None,
    typer.Option(min=1, max=36_500, help="Only the last days: settled, or in a replay asked."),
]
Epoch = Annotated[int | None, typer.Option(help="Only this period, as `grid epochs` lists it.")]
At = Annotated[str | None, typer.Option(help="As of this past time.")]


@app.command()
def score(
    file: Annotated[Path, typer.Argument(help="A CSV of recorded calls.")],
    candles: Annotated[Path, typer.Option(help="A folder of files named like BTCUSDT_1h.csv.")],
    as_json: AsJson = False,
) -> None:
    """Score recorded price predictions. No model is asked and nothing is stored."""
    from modelrank.grid.scoring import flat, score_files

    rules = home_settings().grid.scoring
    scores = score_files(file, candles, rules, int(time.time()))
    for remark in scores.remarks:
        tell(remark)
    banks = {row.model: rules.bank + row.profit for row in scores.models}
    if as_json:
        models = [flat(row) | {"bank": banks[row.model]} for row in scores.models]
        show_json({"models": models, "references": scores.references})
    else:
        tables.print_standings(scores.models, scores.references, banks)


@app.command()
def replay(
    candles: Annotated[Path, typer.Argument(help="A folder of files named like BTCUSDT_1h.csv.")],
    start: Annotated[
        str | None, typer.Option("--from", help="Default: when all nine cells have a chart.")
    ] = None,
    until: Annotated[str | None, typer.Option(help="Stop before this time.")] = None,
    slots: Annotated[int | None, typer.Option(min=1, help="Stop after this many slots.")] = None,
    into: Into = None,
    estimate: EstimateOnly = False,
    yes: Yes = False,
) -> None:
    """Ask the models to predict past price charts. Run it again to resume."""
    from modelrank.grid.asking import grid_panel
    from modelrank.grid.record import GridSelection, load_record
    from modelrank.grid.replay import GridReplay, plan
    from modelrank.grid.report import report

    settings = home_settings()
    grid_panel(settings)
    planned = plan(candles, settings, _seconds(start, "--from"), _seconds(until, "--until"), slots)
    with home_ledger(into) as ledger:
        session = GridReplay(planned, settings, ledger)
        usd = _announce(session, settings)
        if estimate:
            return
        agree_to_pay(unless=yes or not usd)
        _play(session, find_home(into).path)
        with ledger.read() as stored:
            found = report(load_record(stored, settings, now()), GridSelection())
    tables.print_all(found)


def _announce(session: "GridReplay", settings: "Settings") -> float:
    """Prints what the replay will ask and its likely cost, and returns that cost in dollars."""
    from modelrank.grid.cells import stamp

    plan, likely = session.plan, session.estimate()
    span = f"from {stamp(plan.slots[0])} to {stamp(plan.slots[-1])}"
    tell(f"{', '.join(plan.prices)}: {count(len(plan.slots), 'slot')} {span}.")
    for remark in (*plan.remarks, *likely.warnings):
        tell(remark)
    tell("Warning: a model trained after these dates may remember the prices.")
    tell_cost(
        likely.usd, likely.unpriced, f"up to {likely.calls:,.0f} calls", settings.budget.usd_per_day
    )
    return likely.usd


def _play(session: "GridReplay", folder: Path) -> None:
    from modelrank.fleet.replay.lock import only_replay_in
    from modelrank.grid.asking import SlotCounts
    from modelrank.grid.cells import stamp

    total = SlotCounts()
    lines = NowAndThen()
    line = "Nothing was left to ask."
    with resumable(), only_replay_in(folder):
        for slot, tally in session.run():
            for name, counts in vars(tally).items():
                getattr(total, name).update(counts)
            counted = (f"{total.asked[name]:,} {name}" for name in ("ok", "invalid", "failed"))
            line = f"{stamp(slot)}: {', '.join(counted)}"
            lines.tell(line)
        tell(line)
        tell(f"Daily snapshots taken: {len(list(session.snapshots())):,}.")
    for label, reasons in (("not scored", total.errors), ("not asked", total.skipped)):
        for why, number in reasons.most_common(5):
            tell(f"  {number:,} {label}: {why}")
    tell()


def _seconds(text: str | None, option: str) -> int | None:
    """Parses an option's time into seconds since 1970, or returns None if it was not given."""
    from modelrank.feeds import parsing

    try:
        return None if text is None else int(parsing.time(text).timestamp())
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint=option) from None


def _record(session: "Session", at: str | None = None) -> "GridRecord":
    from modelrank.grid.record import load_record

    time = _seconds(at, "--at")
    record = load_record(session, home_settings(), now())
    return record if time is None else record.at(time)


def _report_command(name: str, draw: Callable[["GridReport"], None], summary: str) -> None:
    """Adds the command `grid NAME`, which builds the grid's report and prints it with `draw`."""

    @app.command(name, help=summary)
    def command(
        instrument: Instrument = None,
        days: Days = None,
        epoch: Epoch = None,
        at: At = None,
        as_json: AsJson = False,
    ) -> None:
        from modelrank.grid.record import GridSelection
        from modelrank.grid.report import report

        with reading() as session:
            found = report(_record(session, at), GridSelection(instrument, days, epoch))
        if as_json:
            show_json(found)
        else:
            tables.print_heading(found)
            draw(found)


_report_command("board", tables.print_board, "Each model's accuracy, bank and cost.")
_report_command("outlook", tables.print_outlook, "The indices of the nine cells.")
_report_command("cells", tables.print_cells, "Accuracy by horizon and timeframe.")
_report_command("council", tables.print_council, "The models' joint call against the best model.")


@app.command()
def calibration(
    instrument: Instrument = None,
    days: Days = None,
    epoch: Epoch = None,
    as_json: AsJson = False,
) -> None:
    """Show whether the models are right as often as their stated confidence says."""
    from modelrank.grid.record import GridSelection
    from modelrank.grid.report import calibration_report

    with reading() as session:
        found = calibration_report(_record(session), GridSelection(instrument, days, epoch))
    (show_json if as_json else tables.print_calibration)(found)


@app.command()
def question(
    instrument: Annotated[str, typer.Argument(help="Such as BTC.")],
    cell: Annotated[str, typer.Argument(help="Horizon and timeframe, such as 4H-1h.")],
    at: Annotated[
        str | None, typer.Option(help="The last slot by this time. Default: now.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show one question's prompt, with each model's verbatim answer."""
    from modelrank.grid.questions import cell_named, latest_question, question_record
    from modelrank.ledger import pool

    with reading() as session:
        record, time = _record(session), _seconds(at, "--at")
        number = latest_question(session, record, instrument, cell_named(cell), time or record.now)
        members = pool.members(session, home_settings().models)
        found = question_record(session, record, members, number)
    (show_json if as_json else tables.print_question)(found)


@app.command()
def epochs(as_json: AsJson = False) -> None:
    """List the epochs, which are periods under one set of rules, and what changed at each."""
    from modelrank.grid.record import load_epochs

    with reading() as session:
        found = load_epochs(session, home_settings(), now())
    if as_json:
        show_json({"epochs": found})
    else:
        rows = ((e.number, f"{e.start:%Y-%m-%d %H:%M}", e.reason) for e in found)
        show_table(("Epoch", "Start", "Change"), rows, left=3)


@app.command()
def snapshot(
    day: Annotated[str, typer.Argument(help="Such as 2026-03-31.")],
    as_json: AsJson = False,
) -> None:
    """Show the grid's results as they stood when that day began."""
    from modelrank.grid import snapshots
    from modelrank.grid.cells import moment

    with reading() as session:
        found = snapshots.read(session, moment(_seconds(day, "DAY") or 0).date())
    (show_json if as_json else tables.print_all)(found)


@app.command()
def export(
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
    with reading() as session:
        show_lines(wanted.lines(_record(session), GridSelection(instrument, days, epoch)))
