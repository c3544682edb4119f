"""Defines the `modelrank strategy` commands, with which an author writes and tests a mandate.

A *mandate* is the Markdown file that defines a strategy.
"""

import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modelrank.cli.contents import StrategyContents
from modelrank.cli.explain import show_parts
from modelrank.cli.home import find_home
from modelrank.cli.shared import PROSE_WIDTH, AsJson, show, show_json, show_table, tell
from modelrank.config.clock import iso
from modelrank.config.errors import InputError, ModelRankError
from modelrank.display.formats import count, dollars, figure

if TYPE_CHECKING:
    from modelrank.authoring.matches import Claim
    from modelrank.authoring.preview import Preview
    from modelrank.forms.binary import Forecasts
    from modelrank.router.request import Answer

app = typer.Typer(
    name="strategy",
    help="Write, check, preview and try a strategy.",
    cls=StrategyContents,
    no_args_is_help=True,
)
Reference = Annotated[
    str, typer.Argument(metavar="MANDATE", help="An id, a file, ID@VERSION or ID@bundled.")
]
TapeOption = Annotated[
    Path | None,
    typer.Option(
        help="A CSV of recorded markets or a ForecastBench folder. "
        "Default: your open markets, or else the bundled sample."
    ),
]
ModelOption = Annotated[str | None, typer.Option(help="The model to ask. Default: the cheapest.")]
MARKETS_SHOWN = 15


@app.command()
def new(
    name: Annotated[str, typer.Argument(help="Its subject. A bundled id copies that strategy.")],
    keywords: Annotated[
        str | None, typer.Option(help="Words of the questions it should get, between commas.")
    ] = None,
) -> None:
    """Start a mandate (a strategy's file) in the home's strategies folder, and print its path."""
    from modelrank.authoring.drafts import new_mandate

    path, copied = new_mandate(find_home(), name, keywords)
    show(path)
    if copied:
        tell(f"This copy overrides the bundled mandate, which is now {path.stem}@bundled.")
    else:
        tell("The fleet leaves it alone until you set enabled: true.")
    tell(f"Edit it, then: modelrank strategy preview {path.stem}")


@app.command()
def check(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Files or ids. Default: all of your own.")
    ] = None,
) -> None:
    """Report every fault in strategy files at once, and keep each valid version for `compare`."""
    from modelrank.authoring.drafts import doubts, read_named
    from modelrank.authoring.workspace import keep

    home = find_home()
    settings = home.settings()
    mandates, problems = read_named(home, settings, files or [])
    for mandate in mandates:
        keep(home, mandate)
        state = "enabled" if mandate.front.enabled else "disabled"
        show(f"{mandate.label} is valid: {state}, {mandate.front.schedule}.")
        for doubt in doubts(mandate, settings):
            tell(f"Warning: {mandate.path} {doubt}")
    if problems:
        raise InputError(problems)
    if not mandates:
        show(f"{home.strategies} has no mandates. `modelrank strategy new NAME` starts one.")


@app.command("list")
def list_all(as_json: AsJson = False) -> None:
    """List the strategies: the bundled ones, then your own."""
    from modelrank.strategies.loader import load_mandates

    home = find_home()
    loaded = load_mandates(home.strategies, home.settings().strategies)
    rows = [
        {
            "id": mandate.id,
            "version": mandate.version,
            **mandate.front.model_dump(include={"title", "category", "schedule", "enabled"}),
            "bundled": not mandate.path.is_relative_to(home.strategies),
            "path": str(mandate.path),
        }
        for mandate in loaded.mandates.values()
    ]
    rows.sort(key=lambda row: not row["bundled"])
    if as_json:
        show_json({"strategies": rows})
    else:
        cells = (
            [
                *(row[name] for name in ("id", "version", "category", "schedule")),
                ("bundled" if row["bundled"] else "own") + ", disabled" * (not row["enabled"]),
            ]
            for row in rows
        )
        show_table(("Id", "Version", "Category", "Schedule", "From"), cells, left=5)
    loaded.checked()


@app.command()
def versions(
    name: Annotated[str, typer.Argument(help="A strategy's id.")],
    as_json: AsJson = False,
) -> None:
    """Show each version of a strategy's file, with what it earned in this ledger."""
    from modelrank.authoring.results import history
    from modelrank.authoring.workspace import open_workspace

    with open_workspace(find_home()) as workspace:
        results, current = history(workspace, name.lower())
    if as_json:
        rows = [asdict(r) | {"since": r.since and iso(r.since)} for r in results]
        show_json({"current": current, "versions": rows})
        return
    headings = "Version", "Since", "Wakeups", "Bets", "Resolved", "Brier", "Price's", "n"
    cells = (
        [
            r.version + " *" * (r.version == current),
            f"{r.since:%Y-%m-%d}" if r.since else "never run",
            *map(figure, (r.wakeups, r.bets, r.resolved)),
            *(figure(score, ".3f") for score in (r.brier, r.market_brier)),
            figure(r.forecasts),
        ]
        for r in results
    )
    show_table(headings, cells, left=2)
    show("\n* The file as it is now. n: scored forecasts. Price's: the price's Brier score.")
    if len(results) > 1:
        show("Versions met different markets and models. For a fair test:")
        show(f"  modelrank compare {name}@{results[-2].version} {name}@{results[-1].version}")


@app.command()
def preview(mandate: Reference, tape: TapeOption = None, as_json: AsJson = False) -> None:
    """Show which markets match and why, the exact prompt, and its cost. Spends nothing."""
    from modelrank.authoring import preview as previews
    from modelrank.authoring.workspace import open_workspace

    with (
        open_workspace(find_home()) as workspace,
        previews.preview(workspace, workspace.mandate(mandate), tape) as seen,
    ):
        if as_json:
            show_json(_preview_json(seen))
        else:
            _show_markets(seen)
            _show_prompt(seen)


@app.command("try")
def try_(
    mandate: Reference,
    model: ModelOption = None,
    tape: TapeOption = None,
    as_json: AsJson = False,
) -> None:
    """Run one turn of a strategy, with no trading or scoring. It counts against the budget."""
    from modelrank.authoring import preview as previews
    from modelrank.authoring.workspace import keep, open_workspace

    with open_workspace(find_home()) as workspace:
        tried = workspace.mandate(mandate)
        chosen = None if tried.algorithm else workspace.entrant(model)
        with previews.preview(workspace, tried, tape) as seen:
            previews.require_markets(seen)
            keep(workspace.home, tried)
            tell(f"{tried.label} on {count(len(seen.brief.cards), 'market')} from {seen.source}.")
            if chosen:
                tell(f"Asking {chosen.name}. Likely cost: {_about(seen.usd(chosen))}.")
            outcome = previews.try_once(workspace, seen, chosen)
    given = outcome.answer
    usd = outcome.cost_usd
    if not as_json:
        show_parts(outcome.parts)
    if given.status not in ("ok", "hold"):
        raise ModelRankError(
            f"No forecast: {given.error}\n"
            f"It cost {dollars(usd)}. `modelrank export transcripts` has every prompt and reply."
        )
    answer = _answer(seen, given) | {"model": chosen and chosen.name, "cost_usd": usd}
    (show_json if as_json else _show_answer)(answer | vars(outcome.parts))


def _about(usd: float | None) -> str:
    return "unknown" if usd is None else f"about {dollars(usd)}"


def _preview_json(seen: "Preview") -> dict[str, Any]:
    def row(claim: "Claim") -> dict[str, Any]:
        market = {"id": claim.listing.id, "question": claim.listing.question}
        return market | {"relevance": claim.match.relevance, "terms": claim.match.terms}

    models = seen.settings.pool if seen.messages else ()
    return {
        "strategy": seen.mandate.id,
        "version": seen.mandate.version,
        "matches": [row(claim) for claim in seen.claims if not claim.lost_to],
        "lost": [row(claim) | {"to": claim.lost_to} for claim in seen.claims if claim.lost_to],
        "messages": seen.messages,
        "cost_usd": {model.name: seen.usd(model) for model in models},
    }


def _show_markets(seen: "Preview") -> None:
    front = seen.mandate.front
    won = [claim for claim in seen.claims if not claim.lost_to]
    lost = [claim for claim in seen.claims if claim.lost_to]
    name = seen.mandate.label + ("" if front.enabled else ", once enabled,")
    show(f"{name} gets {len(won):,} of {count(seen.markets, 'market')} in {seen.source}.")
    if won:
        unsaid = "its algorithm" if front.algorithm else "no specialist"
        _table("Because of", won, [", ".join(claim.match.terms) or unsaid for claim in won])
    elif not (front.algorithm or front.generalist):
        show("Add keywords that its questions use, or give a --tape that has some.")
    if lost:
        show(f"\n{len(lost):,} more fit it, but go to a mandate that fits better.")
        _table("Goes to", lost, [", ".join(claim.lost_to) for claim in lost])


def _table(heading: str, claims: Sequence["Claim"], reasons: Sequence[str]) -> None:
    show()
    questions = (textwrap.shorten(claim.listing.question, 120) for claim in claims[:MARKETS_SHOWN])
    show_table(("Question", heading), zip(questions, reasons, strict=False), left=2)
    if len(claims) > MARKETS_SHOWN:
        show(f"... and {len(claims) - MARKETS_SHOWN:,} more, which --json lists.")


def _show_prompt(seen: "Preview") -> None:
    if not seen.messages:
        return
    for message in seen.messages:
        show(f"\n--- {message['role']} message ---\n{message['content']}")
    read, written = seen.brief.tokens
    show(f"\n--- cost ---\nAbout {read:,} tokens in and {written:,} out, not counting reasoning.")
    for model in seen.settings.pool:
        show(f"{model.name}: {_about(seen.usd(model))} a wakeup")
    if not seen.settings.pool:
        show("The pool has no model to price it with. `modelrank init` proposes some.")


def _answer(seen: "Preview", given: "Answer[Forecasts]") -> dict[str, Any]:
    said = given.value
    forecasts = [
        {"market": card.id, "question": card.question, "price": card.price}
        | {"probability": said.probabilities[card.id], "reason": said.reasons.get(card.id, "")}
        for card in seen.brief.cards
        if said and card.id in said.probabilities
    ]
    who = {"strategy": seen.mandate.id, "version": seen.mandate.version}
    return who | {"status": given.status, "forecasts": forecasts, "notes": said and said.notes}


def _show_answer(answer: dict[str, Any]) -> None:
    for row in answer["forecasts"]:
        show(f"\n{row['question']}")
        view = f"{row['probability']:.0%} against a price of {row['price']:.0%}. {row['reason']}"
        show(textwrap.fill(view, PROSE_WIDTH, initial_indent="  ", subsequent_indent="  "))
    if answer["status"] == "hold":
        show("\nIt passed on all of these markets.")
    if answer["notes"]:
        show("\n" + textwrap.fill(f"Notes: {answer['notes']}", PROSE_WIDTH))
    show(f"\nCost: {dollars(answer['cost_usd'])}. Nothing was traded or scored.")
