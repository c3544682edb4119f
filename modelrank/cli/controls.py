"""Defines `modelrank pause` and `resume`, and `window`, which starts the leaderboard afresh."""

from typing import Annotated

import typer

from modelrank.cli.home import find_home, home_ledger, home_settings, reading
from modelrank.cli.shared import AsJson, now, show, show_json, show_table, tell, time_option
from modelrank.config.clock import iso

app = typer.Typer()
window_app = typer.Typer(name="window", help="Start or list scoring periods.", no_args_is_help=True)
app.add_typer(window_app)
Strategies = Annotated[list[str] | None, typer.Option("--strategy", help="By id. May be repeated.")]
Models = Annotated[list[str] | None, typer.Option("--model", help="By name. May be repeated.")]


@app.command()
def pause(strategies: Strategies = None, models: Models = None) -> None:
    """Stop a strategy, a model or, with no option, everything. Calls in flight finish."""
    _set_paused(strategies or [], models or [], paused=True)


@app.command()
def resume(strategies: Strategies = None, models: Models = None) -> None:
    """Undo a pause, and start calling again the models that were set aside after failures."""
    _set_paused(strategies or [], models or [], paused=False)


def _set_paused(strategies: list[str], models: list[str], *, paused: bool) -> None:
    from modelrank.ledger import meta
    from modelrank.operations import controls

    home = find_home()
    named = [*strategies, *models]
    with home_ledger(create=home.settings_file.exists()) as ledger, ledger.write() as session:
        meta.check_kind(session, "live")
        if not named:
            controls.pause_everything(session, paused)
        for name in strategies:
            controls.pause_strategy(session, home, name, paused, now())
        for name in models:
            controls.pause_model(session, home.settings(), name, paused)
        if not paused:
            controls.note_resumed(session, now())
        left = controls.paused_singly(session)
        if meta.is_paused(session):
            left.insert(0, "everything")
    show(f"{'Paused' if paused else 'Resumed'} {', '.join(named) or 'the fleet'}.")
    if left and not paused:
        tell(f"Still paused: {', '.join(left)}")


@window_app.command("new")
def new_window(
    reason: Annotated[str, typer.Option(help="What changed. Readers of the board see it.")],
    start: Annotated[
        str | None, typer.Option(help='A time in UTC, or "now". Default: the next UTC midnight.')
    ] = None,
) -> None:
    """Start a new scoring period (a window) on the leaderboard. Older ones stay readable."""
    from modelrank.leaderboard import snapshots
    from modelrank.ledger import meta
    from modelrank.operations import controls

    settings = home_settings()
    time = now()
    begins = None
    if start is not None:
        begins = time if start.strip().lower() == "now" else time_option("--start", start)
    with home_ledger(create=False) as ledger:
        with ledger.write() as session:
            replay_time = meta.replay_time(session)
            window, replaced = controls.new_window(
                session, settings, reason, begins, replay_time or time
            )
        if replay_time:
            snapshots.refresh_after_split(ledger, settings, time)
    show(f"A new window starts at {iso(window.start)}.")
    for other in replaced:
        show(f"It replaces the one that was set for {iso(other)}.")


@window_app.command("list")
def list_windows(as_json: AsJson = False) -> None:
    """List the leaderboard's scoring periods (windows), oldest first."""
    from modelrank.ledger.windows import all_windows

    with reading() as session:
        rows = [
            {"id": w.id, "start": iso(w.start), "reason": w.reason} for w in all_windows(session)
        ]
    if as_json:
        show_json(rows)
    else:
        show_table(("Id", "Start", "Reason"), (row.values() for row in rows), left=3)
