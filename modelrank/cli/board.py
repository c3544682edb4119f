"""`board`."""

import gc
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.shared import (
    AsJson,
    demo_advice,
    dollars,
    figure,
    home_of,
    ledger_of,
    show,
    show_json,
    show_table,
    tell,
)

if TYPE_CHECKING:
    from modelrank.config.settings import Settings
    from modelrank.leaderboard.board import Board
    from modelrank.leaderboard.standings import Reference, Standing
    from modelrank.ledger.database import Ledger

app = typer.Typer()
WIDTH, NAME_WIDTH = 80, 22


@app.command()
def board(
    context: typer.Context,
    as_json: AsJson = False,
    all_time: Annotated[
        bool,
        typer.Option(
            "--all-time",
            help="Keep retired models and disabled strategies; all windows unless one is named.",
        ),
    ] = False,
    window: Annotated[
        int | None, typer.Option(help="Read this window. `export windows` lists them.")
    ] = None,
) -> None:
    """Rank the models by mana won per dollar, as of now."""
    # Most of this command's time goes on imports, which leave nothing for the collector to find.
    gc.disable()
    context.call_on_close(gc.enable)
    home = home_of(context)
    settings = home.settings()
    with ledger_of(home) as ledger:
        advice = demo_advice(home, ledger, "board")
        if as_json or not advice:
            print_board(ledger, settings, as_json=as_json, window=window, all_time=all_time)
        if advice:
            (tell if as_json else show)(advice)


def print_board(
    ledger: "Ledger",
    settings: "Settings",
    *,
    as_json: bool = False,
    window: int | None = None,
    all_time: bool = False,
) -> None:
    from modelrank.config.clock import SystemClock
    from modelrank.leaderboard.board import build_board

    with ledger.read() as session:
        now, rules = SystemClock().now(), settings.leaderboard
        result = build_board(session, now, settings.models, rules, window=window, all_time=all_time)
    if as_json:
        show_json(result.as_json())
    elif result.models:
        _draw(result)
    elif result.window is None and not result.active_strategies:
        show("The ledger is empty. Try `modelrank demo`, `modelrank replay` or `modelrank run`.")
    else:
        show("No model in the pool has run yet. `modelrank board --all-time` shows retired ones.")


def _draw(result: "Board") -> None:
    _say(_title(result))
    _say(
        f"Strategies {result.active_strategies:,}, decisions {result.decisions:,}, "
        f"trades {result.trades:,}, spend {dollars(result.spend_usd)}"
    )
    show()
    ranking = "Rank", "Model", "Resolved/$", "95% interval", "Unwind/$", "n"
    show_table(ranking, map(_ranking, result.models), left=2)
    show()
    trading = "Model", "Resolved", "Open", "Bets", "Spend", "Win rate (n)"
    show_table(trading, map(_trading, result.models))
    show()
    rows = [_forecasting(_name(s), s) for s in result.models]
    rows += [_forecasting(f"({r.name})", r) for r in result.references if r.forecasts]
    show_table(("Model", "Brier", "Skill", "95% interval", "n"), rows)
    show()
    for note in _notes(result):
        _say(note)


def _say(text: str) -> None:
    show(textwrap.fill(text, WIDTH, subsequent_indent="  "))


def _title(result: "Board") -> str:
    title = "All time"
    if result.window_start:
        until = f" to {result.window_end:%Y-%m-%d}" if result.window_end else ""
        title = f"Window {result.window}, from {result.window_start:%Y-%m-%d}{until}"
    if result.all_time:
        title += ", with retired models and disabled strategies"
    return f"Replay of past markets. {title}" if result.replay else title


def _ranking(s: "Standing") -> list[str]:
    best, worst = s.rank_range
    rank = str(best) if best == worst else f"{best}-{worst}"
    ends = s.intervals.get("resolved_per_usd")
    interval = " to ".join(map(_mana, ends)) if ends else "n/a"
    return [
        "n/a" if s.resolved_per_usd is None else rank,
        _name(s),
        _mana(s.resolved_per_usd),
        "too early" if s.too_early else interval,
        _mana(s.unwind_per_usd),
        f"{s.resolved_groups:,}",
    ]


def _trading(s: "Standing") -> list[str]:
    return [
        _name(s),
        _mana(s.resolved),
        _mana(s.open_exposure),
        f"{s.bets:,}",
        dollars(s.spend_usd) + "†" * s.at_list_price,
        f"{figure(s.win_rate, '.0%')} ({s.decided_holdings:,})",
    ]


def _forecasting(name: str, row: "Standing | Reference") -> list[str]:
    ends = row.intervals.get("skill")
    interval = f"{ends.low:+z.3f} to {ends.high:+z.3f}" if ends else "n/a"
    skill = figure(row.skill, "+z.3f")
    return [name, figure(row.brier, ".3f"), skill, interval, f"{row.forecasts:,}"]


def _name(s: "Standing") -> str:
    """Folded, not cut: long names often differ only at the end."""
    return textwrap.fill(s.model + "*" * s.local + " (retired)" * (not s.in_pool), NAME_WIDTH)


def _mana(value: float | None) -> str:
    size = abs(value or 0)
    for scale, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value and size >= max(0.99995 * scale, 10_000):
            return f"{value / scale:,.1f}{suffix}"
    return figure(value, "z.1f" if 0 < size < 10 else ",.0f")


def _notes(result: "Board") -> Iterator[str]:
    models = result.models
    if result.leader:
        yield f"{result.leader} leads, clear of every other model."
    if any(s.tied_with for s in models):
        yield "A range of ranks is a tie: the record cannot tell those models apart."
    if thin := [f"{s.model} about {s.groups_needed} more" for s in models if s.too_early]:
        yield f"Too early: a rank needs n = {result.min_groups}. Needed: {', '.join(thin)}."
    yield "n: resolved groups of related markets; decided holdings; scored forecasts."
    yield "Open: mana at risk. Skill: the price's Brier score less the model's."
    if any(s.resolved_per_usd is None for s in models):
        yield "A ratio is n/a when nothing was spent or no cost is known."
    if any(s.local for s in models):
        yield "* Local model: its spend is electricity."
    if any(s.at_list_price for s in models):
        yield "† At list price: the provider reported tokens, not a cost."
    if result.replay:
        yield "A replay flatters any model that was trained after its outcomes."
