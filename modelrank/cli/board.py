"""`board`."""

from typing import TYPE_CHECKING

import typer

from modelrank.cli.shared import (
    AsJson,
    dollars,
    figure,
    home_of,
    ledger_of,
    show,
    show_json,
    show_table,
)

if TYPE_CHECKING:
    from modelrank.config.settings import Settings
    from modelrank.leaderboard.board import Board, Standing
    from modelrank.ledger.database import Ledger

app = typer.Typer()


@app.command()
def board(context: typer.Context, as_json: AsJson = False) -> None:
    """Rank the models by mana won per dollar, as of now."""
    home = home_of(context)
    settings = home.settings()
    with ledger_of(home) as ledger:
        print_board(ledger, settings, as_json=as_json)


def print_board(ledger: "Ledger", settings: "Settings", *, as_json: bool = False) -> None:
    from modelrank.config.clock import SystemClock
    from modelrank.leaderboard.board import build_board

    with ledger.read() as session:
        result = build_board(session, SystemClock().now(), settings.models)
    if as_json:
        show_json(result.as_json())
    else:
        _draw(result)


def _draw(result: "Board") -> None:
    if not result.models:
        show("The ledger is empty. Try `modelrank demo`, `modelrank replay` or `modelrank run`.")
        return
    show(f"{'Replay, from' if result.replay else 'Window from'} {result.window_start:%Y-%m-%d}")
    show(
        f"{result.active_strategies:,} strategies, {result.decisions:,} decisions, "
        f"{result.trades:,} trades, {dollars(result.spend_usd)} spent\n"
    )
    show_table(
        (
            "Model",
            "Resolved/$",
            "Unwind/$",
            "Resolved",
            "Bets",
            "Spend",
            "Win rate",
            "Brier",
            "Price",
        ),
        map(_row, result.models),
    )


def _row(s: "Standing") -> list[str]:
    return [
        s.model + "*" * s.local,
        figure(s.resolved_per_usd),
        figure(s.unwind_per_usd),
        figure(s.resolved),
        f"{s.bets:,}",
        dollars(s.spend_usd) + "†" * s.at_list_price,
        f"{figure(s.win_rate, '.0%')} ({s.decided_holdings})",
        f"{figure(s.brier, '.3f')} ({s.forecasts})",
        figure(s.market_brier, ".3f"),
    ]
