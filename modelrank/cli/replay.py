"""Defines `modelrank replay`, which runs the strategies on recorded markets."""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.board import print_board, print_offers
from modelrank.cli.shared import home_of, ledger_of, option, tell
from modelrank.cli.spending import (
    EstimateOnly,
    Into,
    Yes,
    agree_to_pay,
    progress,
    resumable,
    tell_cost,
)
from modelrank.display.formats import count, dollars

if TYPE_CHECKING:
    from modelrank.config.settings import Home, Settings
    from modelrank.fleet.replay.run import Progress, Replay

app = typer.Typer()


@app.command()
def replay(
    context: typer.Context,
    path: Annotated[
        Path,
        typer.Argument(
            help='A ForecastBench folder, a tape (CSV), or "sample" for the bundled tape.'
        ),
    ],
    seed: Annotated[int | None, typer.Option(help="Seed of the die, in place of die.seed.")] = None,
    into: Into = None,
    start: Annotated[
        str | None,
        typer.Option("--from", help="Start on this day, not at the pool's latest clean date."),
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="First fetch ForecastBench into PATH.")
    ] = False,
    estimate: EstimateOnly = False,
    yes: Yes = False,
) -> None:
    """Run the whole fleet on recorded markets. Run it again to resume."""
    from modelrank.config.settings import Home
    from modelrank.feeds import parsing
    from modelrank.fleet.replay.inputs import SAMPLE_TAPE, read_inputs

    home = home_of(context)
    wanted = None if start is None else option("--from", parsing.time, start)
    if download:
        from modelrank.feeds.forecastbench_download import download_forecastbench

        download_forecastbench(path, home.settings(), tell)
    if path == Path("sample") and not path.exists():
        path = SAMPLE_TAPE
    tape, settings, mandates = read_inputs(home, path, seed)

    from modelrank.fleet.replay.run import Replay
    from modelrank.fleet.replay.start import from_its_start

    target = Home(into.expanduser()) if into else home
    bot_rates = _bot_rates(home, settings)
    with ledger_of(target) as ledger:
        session = Replay(from_its_start(tape, settings, ledger, wanted), settings, mandates, ledger)
        calls, may_spend = _announce(session, bot_rates)
        if estimate:
            return
        agree_to_pay(unless=yes or not may_spend)
        play(session, target, calls)
        print_board(ledger, settings)
        print_offers(ledger, settings, into)


def _bot_rates(home: "Home", settings: "Settings") -> dict[str, float]:
    """Returns what each bot spent per market in its last `entrant try`, in dollars by its name.

    Those trials are read from the home's ledger, even when the replay is stored in another.
    """
    if not settings.bot_names:
        return {}
    from modelrank.entrants.trial import tried_bot_rates

    with ledger_of(home) as ledger, ledger.read() as session:
        return tried_bot_rates(session, settings)


def _announce(session: "Replay", bot_rates: dict[str, float]) -> tuple[int, bool]:
    """Prints what the replay will do and what it is likely to cost.

    Returns the likely number of wakeups, and whether the replay may spend money.
    """
    from modelrank.fleet.replay.run import CUT_OFF_WARNING
    from modelrank.fleet.replay.start import cautions
    from modelrank.router.costly_calls import cap_warnings
    from modelrank.router.prices import price_warnings

    tape, settings, likely = session.tape, session.fleet.settings, session.estimate(bot_rates)
    markets = len({listing.id for listing in tape.listings})
    prices, outcomes = count(len(tape.listings), "price"), count(len(tape.endings), "outcome")
    tell(f"{count(markets, 'market')}, {prices}, {outcomes}.")
    for remark in (*tape.remarks, CUT_OFF_WARNING, *cautions(tape, session.fleet)):
        tell(remark)
    if session.resumes_at:
        tell(f"Resuming at {session.resumes_at:%Y-%m-%d %H:%M}.")
    if tape.calls:
        tell(f"{likely.calls:,} recorded calls: no model is called, and the cost is $0.")
        return likely.calls, False
    for warning in (*price_warnings(settings), *cap_warnings(settings)):
        tell(f"Warning: {warning}")
    if likely.unmatched:
        tell(f"Warning: {likely.unmatched:,} markets match no mandate, and none is a generalist.")
    calls = f"about {likely.calls + likely.panel_calls:,} calls"
    if likely.panel_calls:
        calls += f", {likely.panel_calls:,} of them for panels"
    bots = settings.bot_names
    unpriced = [name for name in likely.unpriced if name not in bots]
    tell_cost(likely.usd, unpriced, calls, settings.budget.usd_per_day)
    for name, rate in bot_rates.items():
        basis = f"{dollars(rate)} a market, as in its last try"
        tell(f"That counts {name} at {basis}, and each of its answers as one call.")
    if untried := ", ".join(name for name in bots if name not in bot_rates):
        tell(f"That leaves out any spending by {untried}, which `entrant try` shows.")
    return likely.calls, bool(likely.usd or (likely.calls and untried))


def play(
    session: "Replay", home: "Home", wakeups: int, watch: Callable[["Progress"], None] | None = None
) -> None:
    """Runs a replay to its end, then seals the ledger and refreshes the board's snapshot.

    Progress is shown against `wakeups`, the likely total. `watch` is called after every step.
    """
    from modelrank.fleet.replay.lock import only_replay_in
    from modelrank.leaderboard import snapshots
    from modelrank.ledger.seal import seal

    tally, errors = Counter[str](), Counter[str]()
    line = "Nothing to do"
    lock = only_replay_in(home.path)
    with resumable(), lock, progress(wakeups) as advance, closing(session.run()) as steps:
        for step in steps:
            line = _count(step, tally, errors)
            advance(min(tally["wakeups"], wakeups - 1), line)
            if watch:
                watch(step)
    fleet = session.fleet
    snapshots.refresh(fleet.ledger, fleet.settings, fleet.router.wall.now(), seal(fleet.ledger))
    tell(line)
    for error, times in errors.most_common(3):
        tell(f"  {times:,} failed: {error}")
    tell()


def _count(step: "Progress", tally: Counter[str], errors: Counter[str]) -> str:
    """Adds a step to the running totals `tally` and `errors`, and returns a line of progress."""
    if result := step.result:
        tally.update(wakeups=1, forecasts=result.forecasts, bets=result.bets)
        if result.status == "failed":
            tally["failed"] += 1
            errors[result.error or ""] += 1
    counts = (count(tally[f"{noun}s"], noun) for noun in ("wakeup", "forecast", "bet"))
    return f"{step.time:%Y-%m-%d}: {', '.join(counts)}, {tally['failed']:,} failed"
