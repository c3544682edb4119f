"""Defines the `grid` group of commands, with `grid score` and `grid replay`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.grid import tables
from modelrank.cli.grid.reports import reports, seconds
from modelrank.cli.shared import AsJson, home_of, ledger_of, now, show_json, tell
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
    from modelrank.config.settings import Settings
    from modelrank.grid.replay import GridReplay

app = typer.Typer(
    name="grid", help="The price grid: every model calls the same charts.", no_args_is_help=True
)
app.add_typer(reports)


@app.command()
def score(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A CSV of recorded calls.")],
    candles: Annotated[Path, typer.Option(help="A folder of files named like BTCUSDT_1h.csv.")],
    as_json: AsJson = False,
) -> None:
    """Score recorded calls. No model is asked and nothing is stored."""
    from modelrank.grid.scoring import flat, score_files

    rules = home_of(context).settings().grid.scoring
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
    context: typer.Context,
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
    """Ask the panel about past candles. Run it again to resume."""
    from modelrank.config.settings import Home
    from modelrank.grid.asking import grid_panel
    from modelrank.grid.record import GridSelection, load_record
    from modelrank.grid.replay import GridReplay, plan
    from modelrank.grid.report import report

    home = home_of(context)
    settings, target = home.settings(), Home(into.expanduser()) if into else home
    grid_panel(settings)
    planned = plan(candles, settings, seconds(start, "--from"), seconds(until, "--until"), slots)
    with ledger_of(target) as ledger:
        session = GridReplay(planned, settings, ledger)
        usd = _announce(session, settings)
        if estimate:
            return
        agree_to_pay(unless=yes or not usd)
        _play(session, target.path)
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
