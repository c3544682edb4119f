"""Defines `modelrank markets list`, `import`, `create`, `resolve` and `reopen`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from modelrank.cli.controls import live_change
from modelrank.cli.shared import (
    AsJson,
    home_of,
    ledger_of,
    markets_app,
    now,
    option,
    show,
    show_json,
    show_table,
    tell,
)
from modelrank.config.errors import ModelRankError

if TYPE_CHECKING:
    from modelrank.feeds.records import Listing

MarketId = Annotated[str, typer.Argument(metavar="ID", help="As `markets list` shows it.")]
Note = Annotated[str, typer.Option(help="Why, or a link to the evidence. Kept on record.")]


class MarketState(StrEnum):
    open = "open"
    closed = "closed"
    proposed = "proposed"
    paid = "paid"
    overdue = "overdue"


@markets_app.command("list")
def list_markets(
    context: typer.Context,
    status: Annotated[MarketState | None, typer.Option(case_sensitive=False)] = None,
    search: Annotated[str, typer.Option(help="Text in the id or the question.")] = "",
    limit: Annotated[int, typer.Option(min=0, max=10**9, help="0 lists all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List markets, the newest first."""
    from modelrank.operations.manual_markets import find_markets

    home = home_of(context)
    settings = home.settings()
    with ledger_of(home, create=home.settings_file.exists()) as ledger, ledger.read() as session:
        rows, total = find_markets(session, settings, now(), status, search, limit)
    if as_json:
        show_json(rows)
    elif rows:
        show_table(
            ("Id", "Question", "Status", "Outcome", "Closes", "Price"),
            (
                (
                    *(row["id"], row["question"], row["status"], row["outcome"] or ""),
                    *((row["closes_at"] or "")[:10], f"{row['price']:.1%}"),
                )
                for row in rows
            ),
            left=5,
        )
    if total > len(rows) or not total:
        tell(f"{len(rows):,} of {total:,}. --limit 0 lists all." if total else "No markets.")


@markets_app.command("import")
def import_markets(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="A tape (CSV).")]
) -> None:
    """Open a tape's new ids as native markets, at their latest price."""
    from modelrank.feeds.tape import read_tape
    from modelrank.operations.manual_markets import open_markets

    tape = read_tape(file)
    for remark in tape.remarks:
        tell(remark)
    listings = tape.listings
    with live_change(context) as (session, settings, time):
        opened = open_markets(session, settings, time, listings)
    known = len({listing.id for listing in listings}) - len(opened)
    show(f"Markets opened: {len(opened):,}. Already known: {known:,}.")
    if past := sum(x.closes_at is not None and x.closes_at <= time for x in opened):
        tell(f"Warning: {past:,} of them closed in the past, and will not be traded.")


@markets_app.command()
def create(
    context: typer.Context,
    question: Annotated[str, typer.Argument(help="YES or NO, unless its outcomes are given.")],
    closes: Annotated[str, typer.Option(help="When trading stops, in UTC.")],
    price: Annotated[
        str | None, typer.Option(help="The opening price: 0.3 or 30%. Default: 0.5.")
    ] = None,
    criteria: Annotated[str, typer.Option(help="How it will be resolved.")] = "",
    market_id: Annotated[
        str | None, typer.Option("--id", help="Default: made from the question.")
    ] = None,
    group: Annotated[str | None, typer.Option(help="Shared by markets on one event.")] = None,
    options: Annotated[
        list[str] | None,
        typer.Option("--option", metavar="LABEL[=PRICE]", help="Of a choice. Repeat it."),
    ] = None,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="One of the options must win.")
    ] = False,
    above: Annotated[
        list[str] | None,
        typer.Option(metavar="X[=PRICE]", help="A ladder's rung: a number or a date. Repeat it."),
    ] = None,
    below: Annotated[
        list[str] | None,
        typer.Option(metavar="X[=PRICE]", help="The same, for YES if it is lower or earlier."),
    ] = None,
) -> None:
    """Open a native market, a choice or a ladder, and print each market's id."""
    from modelrank.feeds import parsing
    from modelrank.feeds.records import Listing
    from modelrank.operations import manual_events, manual_markets

    listing = Listing(
        id=(market_id or manual_markets.id_for(question)).strip(),
        question=question.strip(),
        time=now(),
        price=option("--price", parsing.probability, "0.5" if price is None else price),
        closes_at=option("--closes", parsing.time, closes),
        description=criteria,
        group=group,
        source="manual",
    )
    if sum(map(bool, (price, options, above, below))) > 1:
        raise ModelRankError("Give only one of --price, --option, --above and --below.")
    if exhaustive and not options:
        raise ModelRankError("--exhaustive needs the outcomes. Give each with --option.")
    legs = _legs(listing, options, above, below, exhaustive=exhaustive)
    with live_change(context) as (session, settings, _):
        if legs:
            manual_events.create_event(session, settings, legs)
        else:
            manual_markets.create_market(session, settings, listing)
    for opened in legs or [listing]:
        show(opened.id)


def _legs(
    whole: "Listing",
    options: list[str] | None,
    above: list[str] | None,
    below: list[str] | None,
    *,
    exhaustive: bool,
) -> list["Listing"]:
    """Returns one listing for each option or threshold of `whole`, or none for a yes/no market."""
    from modelrank.operations.manual_events import choice, ladder

    if options:
        return option("--option", partial(choice, whole, exhaustive=exhaustive), options)
    if above:
        return option("--above", partial(ladder, whole, direction="above"), above)
    if below:
        return option("--below", partial(ladder, whole, direction="below"), below)
    return []


@markets_app.command()
def resolve(
    context: typer.Context,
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
    """Enter an outcome by hand. It is paid after the usual delay."""
    from modelrank.feeds import parsing
    from modelrank.feeds.tape import read_verdict
    from modelrank.operations import manual_markets

    verdict = option("OUTCOME", read_verdict, outcome)
    known = option("--known-at", parsing.time, known_at) if known_at else None
    with live_change(context, create=False) as (session, settings, time):
        done = manual_markets.resolve(
            session, settings, time, market_id, verdict, note, known, correct=correct
        )
    show(done)


@markets_app.command()
def reopen(context: typer.Context, market_id: MarketId, note: Note = "") -> None:
    """Withdraw a market's outcome, reversing any payout."""
    from modelrank.operations import manual_markets

    with live_change(context, create=False) as (session, _, time):
        done = manual_markets.reopen(session, time, market_id, note)
    show(done)
