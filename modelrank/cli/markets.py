"""Defines the `modelrank markets` commands.

A *native* market is opened and resolved here. A *mirrored* one follows another exchange, and a
*generated* one asks a question that ModelRank wrote from public data.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.home import find_home, home_ledger, home_settings, reading
from modelrank.cli.shared import AsJson, now, option, show, show_json, show_table, tell, time_option
from modelrank.config.clock import iso
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import tallied

if TYPE_CHECKING:
    from sqlmodel import Session

    from modelrank.config.settings import Settings
    from modelrank.mirrors.sync import Synced
    from modelrank.questions.passes import Pass

app = typer.Typer(name="markets", help="List, add and resolve markets.", no_args_is_help=True)
MarketId = Annotated[str, typer.Argument(metavar="ID", help="As `markets list` shows it.")]
Note = Annotated[str, typer.Option(help="Why, or a link to the evidence. Kept on record.")]
SYNC_STEPS = ("opened", "followed", "halted", "proposed", "withdrawn")
NO_MIRROR_ON = (
    "No mirror is on. Enable one under [mirrors] in modelrank.toml; with offline = true it also "
    "needs a url. `modelrank demo` needs no source."
)


class MarketState(StrEnum):
    open = "open"
    closed = "closed"
    proposed = "proposed"
    paid = "paid"
    overdue = "overdue"


@contextmanager
def _live_change(*, create: bool = True) -> Iterator[tuple["Session", "Settings", datetime]]:
    """Yields a write session on a live ledger, with the settings and the current time.

    A replay's ledger is refused. The models and strategies in the user's settings are not
    registered in the ledger, since a running process may share it and have other settings.
    """
    from modelrank.ledger import meta

    settings = home_settings()
    with home_ledger(create=create) as ledger, ledger.write() as session:
        meta.claim(session, "live")
        yield session, settings, now()


@app.command("list")
def list_markets(
    status: Annotated[MarketState | None, typer.Option(case_sensitive=False)] = None,
    search: Annotated[str, typer.Option(help="Text in the id or the question.")] = "",
    limit: Annotated[int, typer.Option(min=0, max=10**9, help="0 lists all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List markets, the newest first."""
    from modelrank.operations.manual_markets import find_markets

    home = find_home()
    settings = home.settings()
    with home_ledger(create=home.settings_file.exists()) as ledger, ledger.read() as session:
        rows, total = find_markets(session, settings, now(), status, search, limit)
    if as_json:
        show_json(rows)
    elif rows:
        cells = []
        for row in rows:
            outcome, closes = row["outcome"] or "", (row["closes_at"] or "")[:10]
            price = f"{row['price']:.1%}"
            cells.append((row["id"], row["question"], row["status"], outcome, closes, price))
        show_table(("Id", "Question", "Status", "Outcome", "Closes", "Price"), cells, left=5)
    if total > len(rows) or not total:
        tell(f"{len(rows):,} of {total:,}. --limit 0 lists all." if total else "No markets.")


@app.command("import")
def import_markets(file: Annotated[Path, typer.Argument(help="A CSV of markets.")]) -> None:
    """Open a CSV's new markets here, at their latest price. Only our own bets then move them."""
    from modelrank.feeds.tape import read_tape
    from modelrank.operations.manual_markets import open_markets

    tape = read_tape(file)
    for remark in tape.remarks:
        tell(remark)
    with _live_change() as (session, settings, time):
        opened = open_markets(session, settings, time, tape.listings)
    known = len({listing.id for listing in tape.listings}) - len(opened)
    show(f"Markets opened: {len(opened):,}. Already known: {known:,}.")
    if past := sum(x.closes_at is not None and x.closes_at <= time for x in opened):
        tell(f"Warning: {past:,} of them closed in the past, and will not be traded.")


@app.command()
def create(
    question: Annotated[str, typer.Argument(help="YES or NO, unless its outcomes are given.")],
    closes: Annotated[str, typer.Option(help="When trading stops, in UTC.")],
    price: Annotated[
        str | None, typer.Option(help="The opening price: 0.3 or 30%. Default: 0.5.")
    ] = None,
    criteria: Annotated[str, typer.Option(help="How it will be resolved.")] = "",
    market_id: Annotated[
        str | None, typer.Option("--id", help="Default: made from the question.")
    ] = None,
    group: Annotated[str | None, typer.Option(help="A name that related markets share.")] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="LABEL[=PRICE]", help="A possible outcome. Repeat it."),
    ] = None,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="One of the options must win.")
    ] = False,
    above: Annotated[
        list[str] | None,
        typer.Option(metavar="X[=PRICE]", help="YES if over this number or date. Repeat it."),
    ] = None,
    below: Annotated[
        list[str] | None,
        typer.Option(metavar="X[=PRICE]", help="YES if under this number or date. Repeat it."),
    ] = None,
) -> None:
    """Open your own market, or one for each outcome or threshold, and print each market's id."""
    from modelrank.feeds import parsing
    from modelrank.feeds.records import Listing
    from modelrank.operations import manual_markets

    listing = Listing(
        id=(market_id or manual_markets.id_for(question)).strip(),
        question=question.strip(),
        time=now(),
        price=option("--price", parsing.probability, "0.5" if price is None else price),
        closes_at=time_option("--closes", closes),
        description=criteria,
        group=group,
        source="manual",
    )
    if sum(map(bool, (price, options, above, below))) > 1:
        raise ModelRankError("Give only one of --price, --option, --above and --below.")
    if exhaustive and not options:
        raise ModelRankError("--exhaustive needs the outcomes. Give each with --option.")
    legs = []
    if options:
        choice = partial(manual_markets.choice, listing, exhaustive=exhaustive)
        legs = option("--option", choice, options)
    elif above:
        legs = option("--above", partial(manual_markets.ladder, listing, direction="above"), above)
    elif below:
        legs = option("--below", partial(manual_markets.ladder, listing, direction="below"), below)
    with _live_change() as (session, settings, _):
        if legs:
            manual_markets.create_event(session, settings, legs)
        else:
            manual_markets.create_market(session, settings, listing)
    for opened in legs or [listing]:
        show(opened.id)


@app.command()
def resolve(
    market_id: MarketId,
    outcome: Annotated[str, typer.Argument(help="YES, NO, CANCEL, or what YES pays: 0.4 or 40%.")],
    note: Note = "",
    known_at: Annotated[
        str | None, typer.Option(help="When it became known; later forecasts are not scored.")
    ] = None,
    correct: Annotated[
        bool, typer.Option("--correct", help="Replace another outcome, reversing any payout.")
    ] = False,
) -> None:
    """Enter a market's outcome by hand. It is paid out after exchange.payout_delay_hours."""
    from modelrank.feeds.tape import read_verdict
    from modelrank.operations import manual_markets

    verdict = option("OUTCOME", read_verdict, outcome)
    known = time_option("--known-at", known_at) if known_at else None
    with _live_change(create=False) as (session, settings, time):
        done = manual_markets.resolve(
            session, settings, time, market_id, verdict, note, known, correct=correct
        )
    show(done)


@app.command()
def reopen(market_id: MarketId, note: Note = "") -> None:
    """Withdraw a market's outcome, reversing any payout."""
    from modelrank.operations import manual_markets

    with _live_change(create=False) as (session, _, time):
        done = manual_markets.reopen(session, time, market_id, note)
    show(done)


@app.command()
def sync() -> None:
    """Fetch new markets, prices and outcomes once from the exchanges that are copied here."""
    from modelrank.fleet.startup import live_fleet
    from modelrank.mirrors.sync import NO_ANSWER, sync_mirrors

    fleet = live_fleet(find_home())
    with fleet.ledger:
        results = sync_mirrors(fleet.ledger, fleet.settings, fleet.clock)
    for synced in results:
        _show_synced(synced)
    if not any(synced.answered for synced in results):
        raise ModelRankError(NO_ANSWER if results else NO_MIRROR_ON)


def _show_synced(synced: "Synced") -> None:
    done = ", ".join(f"{synced.done[step]:,} {step}" for step in SYNC_STEPS)
    show(f"{synced.source}: {done if synced.answered else 'no answer'}")
    lines = {
        "filtered out": tallied(synced.filtered),
        "skipped": tallied(synced.skipped),
        "failed": synced.error,
        "left alone, as it asked, until": synced.rest_until and iso(synced.rest_until),
    }
    for label, text in lines.items():
        if text:
            show(f"  {label}: {text}")


@app.command()
def generate(
    kinds: Annotated[
        list[str] | None, typer.Argument(help="Kinds of question, such as fred. Default: all.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Generate questions from public data and the news now, as `run` does each night."""
    from modelrank.fleet.jobs import generate_now
    from modelrank.fleet.startup import live_fleet
    from modelrank.questions.kinds import kind_modules

    home = find_home()
    known = list(kind_modules(home.settings()))
    wanted = [name.lower() for name in kinds or known]
    if unknown := [name for name in wanted if name not in known]:
        raise ModelRankError(f'No kind is named "{unknown[0]}". There are: {", ".join(known)}.')
    fleet = live_fleet(home)
    with fleet.ledger:
        passes = generate_now(fleet, wanted)
    if as_json:
        show_json(
            [
                {"kind": name, "state": _state(x), "opened": x.done, "skipped": x.skipped}
                for name, x in passes.items()
            ]
        )
    else:
        cells = [(name, _state(x), _reasons(x), x.done) for name, x in passes.items()]
        show_table(("Kind", "State", "Skipped", "Opened"), cells, left=3)
    states = {_state(tally) for tally in passes.values()}
    if states == {"off"} or ("failed" in states and not any(x.answered for x in passes.values())):
        raise ModelRankError("No source answered. `modelrank demo` needs none.")


@app.command()
def queue(as_json: AsJson = False) -> None:
    """List the generated markets that wait for a person to decide them."""
    from modelrank.questions.resolving import touched_by_a_person, waiting

    with reading() as session:
        entries = [
            {
                "id": market.id,
                "question": market.question,
                "rule": market.description,
                "reason": "a person reopened it" if reopened else question.note,
                "cancel_at": None if reopened else iso(question.cancel_at.replace(microsecond=0)),
            }
            for question, market in waiting(session)
            for reopened in [touched_by_a_person(session, market.id)]
        ]
    if as_json:
        show_json(entries)
        return
    for entry in entries:
        show(f"{entry['id']}\n  {entry['question']}\n  Rule: {entry['rule']}")
        show(f"  Waits because: {entry['reason']}\n  Cancels: {entry['cancel_at'] or 'never'}\n")
    tell("Decide one with `modelrank markets resolve`." if entries else "Nothing waits.")


def _state(tally: "Pass") -> str:
    return "off" if tally.disabled else "failed" if tally.failed else "ok"


def _reasons(tally: "Pass") -> str:
    return "\n".join(x if n == 1 else f"{x} ({n})" for x, n in tally.skipped.most_common())
