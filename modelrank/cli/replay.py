"""Defines `modelrank replay` and `catch-up`, which ask models and bots questions from the past.

A replay runs the strategies on recorded markets. In a catch-up, one model or bot answers the stored
questions that the others were asked and it missed.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.board import print_board, print_offers
from modelrank.cli.home import find_home, home_ledger, home_settings
from modelrank.cli.shared import AsJson, show_json, tell, time_option
from modelrank.cli.spending import (
    EstimateOnly,
    Into,
    Yes,
    agree_to_pay,
    progress,
    resumable,
    tell_cost,
)
from modelrank.config.errors import TryLater
from modelrank.display.formats import count, dollars

if TYPE_CHECKING:
    from modelrank.config.settings import Home, Settings
    from modelrank.fleet.catch_up.run import CatchUp
    from modelrank.fleet.replay.run import Progress, Replay
    from modelrank.router.router import Router

app = typer.Typer()
CATCH_UP_RESULTS = ("answered", "unreadable", "dropped", "failed", "unasked")


@app.command()
def replay(
    path: Annotated[
        Path,
        typer.Argument(
            help='A CSV of recorded markets, a ForecastBench folder, or "sample" for a bundled CSV.'
        ),
    ],
    seed: Annotated[
        int | None,
        typer.Option(help="Seeds the random draw of who forecasts, in place of die.seed."),
    ] = None,
    into: Into = None,
    start: Annotated[
        str | None,
        typer.Option("--from", help="The first day. Default: after every model's training."),
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="First fetch ForecastBench into PATH.")
    ] = False,
    estimate: EstimateOnly = False,
    yes: Yes = False,
) -> None:
    """Run all the strategies on recorded markets. Run it again to resume."""
    from modelrank.fleet.replay.inputs import SAMPLE_TAPE, read_inputs

    home = find_home()
    wanted = None if start is None else time_option("--from", start)
    if download:
        from modelrank.feeds.forecastbench_download import download_forecastbench

        download_forecastbench(path, home.settings(), tell)
    if path == Path("sample") and not path.exists():
        path = SAMPLE_TAPE
    tape, settings, mandates = read_inputs(home, path, seed)

    from modelrank.fleet.replay.run import Replay
    from modelrank.fleet.replay.start import from_its_start

    bot_rates = _bot_rates(settings)
    with home_ledger(into) as ledger:
        session = Replay(from_its_start(tape, settings, ledger, wanted), settings, mandates, ledger)
        calls, may_spend = _announce_replay(session, bot_rates)
        if estimate:
            return
        agree_to_pay(unless=yes or not may_spend)
        play(session, find_home(into), calls)
        print_board(ledger, settings)
        print_offers(ledger, settings, into)


def _bot_rates(settings: "Settings") -> dict[str, float]:
    """Returns what each bot spent per market in its last `entrant try`, in dollars by its name.

    Those trials are read from the home's ledger, even when the replay is stored in another.
    """
    if not settings.bot_names:
        return {}
    from modelrank.entrants.trial import tried_bot_rates

    with home_ledger() as ledger, ledger.read() as session:
        return tried_bot_rates(session, settings)


def _announce_replay(session: "Replay", bot_rates: dict[str, float]) -> tuple[int, bool]:
    """Prints what the replay will do and what it is likely to cost.

    Returns the likely number of strategies' turns, and whether the replay may spend money.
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
        tell(f"{count(likely.calls, 'recorded call')}: no model is called, and the cost is $0.")
        return likely.calls, False
    for warning in (*price_warnings(settings), *cap_warnings(settings)):
        tell(f"Warning: {warning}")
    if likely.unmatched:
        tell(f"Warning: {likely.unmatched:,} markets match no mandate, and none is a generalist.")
    calls = f"about {likely.all_calls:,} calls"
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
    """Runs a replay to its end, then hashes its new rows and stores a leaderboard snapshot.

    Progress is shown against `wakeups`, the likely number of strategies' turns. `watch` is called
    after every step.
    """
    from modelrank.fleet.replay.lock import only_replay_in

    tally, errors = Counter[str](), Counter[str]()
    line = "Nothing to do"
    lock = only_replay_in(home.path)
    with resumable(), lock, progress(wakeups) as advance, closing(session.run()) as steps:
        for step in steps:
            line = _count(step, tally, errors)
            advance(min(tally["wakeups"], wakeups - 1), line)
            if watch:
                watch(step)
    _refresh_board(session.fleet.router)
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


@app.command("catch-up")
def catch_up(
    name: Annotated[str, typer.Argument(help="A name from the settings' models or entrants.")],
    into: Annotated[
        Path | None, typer.Option(help="Ask the questions of the replay in this folder.")
    ] = None,
    vouch: Annotated[
        bool,
        typer.Option(
            "--vouch",
            help="Promise that this bot or service uses nothing later than each question.",
        ),
    ] = False,
    estimate: EstimateOnly = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Ask a model or bot the past questions that it missed. Run it again to resume.

    Only questions from after its training are asked, so that it cannot know their outcomes.
    """
    from modelrank.fleet.catch_up.run import CatchUp
    from modelrank.fleet.replay.lock import only_replay_in

    settings = home_settings()
    # The lock is taken before the missed questions are listed, or another run could answer them in
    # between.
    with home_ledger(into, create=False) as ledger, only_replay_in(find_home(into).path):
        work = CatchUp(settings, ledger, name, vouched=vouch)
        report = _announce_catch_up(work)
        is_due = bool(work.missed.qualifying) and not estimate
        if is_due:
            agree_to_pay(unless=yes or work.likely_usd == 0)
        with resumable():
            try:
                if is_due:
                    _play_catch_up(work, report)
            finally:
                if as_json:
                    show_json(report)
        if is_due and not as_json:
            print_board(ledger, settings)


def _announce_catch_up(work: "CatchUp") -> dict[str, object]:
    """Prints what would be asked and its likely cost, and returns those facts for --json."""
    from modelrank.ledger import clean_dates

    name, missed = work.entrant.name, work.missed
    briefs, early = len(missed.qualifying), len(missed.too_early)
    markets = sum(len(panel.markets) for panel in missed.qualifying)
    scored = sum(panel.is_scored for panel in missed.qualifying)
    tell(f"{name} can know nothing from {missed.clean_date} on.")
    if early:
        tell(f"That leaves out {count(early, 'earlier brief')}.")
    if early and (undated := clean_dates.undated(work.entrant)):
        tell(f"For an earlier date, give {', '.join(undated)} {clean_dates.MEND}.")
    if briefs:
        tell(
            f"It has missed {count(briefs, 'brief')} since, of which {scored:,} can be scored now."
        )
        unpriced = [name] if work.likely_usd is None else []
        cap = work.router.settings.budget.usd_per_day
        tell_cost(work.likely_usd or 0.0, unpriced, count(markets, "market"), cap)
    else:
        tell("It has nothing to catch up on.")
        tell(f"Any panel that it misses from {missed.clean_date} on will qualify.")
    return {
        "entrant": name,
        "clean_date": missed.clean_date,
        "briefs": briefs,
        "scored_briefs": scored,
        "earlier_briefs": early,
        "markets": markets,
        "likely_usd": work.likely_usd,
        **dict.fromkeys(CATCH_UP_RESULTS, 0),
        "spent_usd": 0.0,
    }


def _play_catch_up(work: "CatchUp", report: dict[str, object]) -> None:
    """Asks the missed questions until done or stopped, and adds the counts and cost to `report`.

    If it must stop, such as at the budget's cap, the summary is printed and the board refreshed
    before `TryLater` is raised again.
    """
    tally, errors = Counter[str](), Counter[str]()
    total, stop = len(work.missed.qualifying), None
    try:
        with progress(total) as advance, closing(work.run()) as results:
            for result in results:
                tally[result.status] += 1
                errors.update([result.error] if result.error else [])
                advance(tally.total(), f"{tally.total():,} of {count(total, 'brief')}")
    except TryLater as reason:
        stop = reason
    finally:
        usd = work.spent_usd()
        report |= {**tally, "spent_usd": usd}
    counts = ", ".join(f"{tally[name]:,} {name}" for name in CATCH_UP_RESULTS if tally[name])
    cost = "an unknown cost" if usd is None else dollars(usd)
    tell(f"Of {count(total, 'brief')}: {counts or 'none answered'}, for {cost}.")
    for error, times in errors.most_common(3):
        tell(f"  {times:,}: {error}")
    _refresh_board(work.router)
    if stop:
        raise stop
    tell()


def _refresh_board(router: "Router") -> None:
    """Adds the ledger's new rows to its hash chain, and stores a leaderboard snapshot."""
    from modelrank.leaderboard import snapshots
    from modelrank.ledger.seal import seal

    snapshots.refresh(router.ledger, router.settings, router.wall.now(), seal(router.ledger))
