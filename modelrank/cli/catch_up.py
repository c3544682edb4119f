"""Defines `modelrank catch-up`, in which an entrant answers stored questions that it missed."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.board import print_board
from modelrank.cli.shared import AsJson, home_of, ledger_of, now, show_json, tell
from modelrank.cli.spending import EstimateOnly, Yes, agree_to_pay, progress, resumable, tell_cost
from modelrank.config.errors import TryLater
from modelrank.display.formats import count, dollars

if TYPE_CHECKING:
    from modelrank.fleet.catch_up.run import CatchUp

app = typer.Typer()
RESULTS = ("answered", "unreadable", "dropped", "failed", "unasked")


@app.command("catch-up")
def catch_up(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A name from the settings' models or entrants.")],
    into: Annotated[
        Path | None, typer.Option(help="Use the ledger of the replay in this folder.")
    ] = None,
    vouch: Annotated[
        bool, typer.Option("--vouch", help="This bot or service uses nothing later than a brief.")
    ] = False,
    estimate: EstimateOnly = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Put to an entrant the panels that it missed and cannot remember. Run it again to resume."""
    from modelrank.config.settings import Home
    from modelrank.fleet.catch_up.run import CatchUp
    from modelrank.fleet.replay.lock import only_replay_in

    home = home_of(context)
    settings = home.settings()
    target = Home(into.expanduser()) if into else home
    # The lock comes first, or another run could answer the briefs that this one has listed.
    with ledger_of(target, create=False) as ledger, only_replay_in(target.path):
        work = CatchUp(settings, ledger, name, vouched=vouch)
        report = _announce(work)
        is_due = bool(work.missed.qualifying) and not estimate
        if is_due:
            agree_to_pay(unless=yes or work.likely_usd == 0)
        with resumable():
            try:
                if is_due:
                    _play(work, report)
            finally:
                if as_json:
                    show_json(report)
        if is_due and not as_json:
            print_board(ledger, settings)


def _announce(work: "CatchUp") -> dict[str, object]:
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
        **dict.fromkeys(RESULTS, 0),
        "spent_usd": 0.0,
    }


def _play(work: "CatchUp", report: dict[str, object]) -> None:
    """Runs the catch-up until it ends or must stop, and adds its counts and cost to `report`.

    If it must stop, such as at the budget's cap, the summary is printed and the board refreshed
    before `TryLater` is raised again.
    """
    from modelrank.leaderboard import snapshots
    from modelrank.ledger.seal import seal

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
    counts = ", ".join(f"{tally[name]:,} {name}" for name in RESULTS if tally[name])
    cost = "an unknown cost" if usd is None else dollars(usd)
    tell(f"Of {count(total, 'brief')}: {counts or 'none answered'}, for {cost}.")
    for error, times in errors.most_common(3):
        tell(f"  {times:,}: {error}")
    ledger = work.router.ledger
    snapshots.refresh(ledger, work.router.settings, now(), seal(ledger))
    if stop:
        raise stop
    tell()
