"""Defines `modelrank strategy preview` and `strategy try`, which test a mandate before it runs."""

import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modelrank.cli.parts import show_parts
from modelrank.cli.shared import PROSE_WIDTH, AsJson, home_of, show, show_json, show_table, tell
from modelrank.cli.strategy import strategy_app
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count, dollars

if TYPE_CHECKING:
    from modelrank.authoring.matches import Claim
    from modelrank.authoring.preview import Preview
    from modelrank.forms.binary import Forecasts
    from modelrank.router.request import Answer

Reference = Annotated[
    str, typer.Argument(metavar="MANDATE", help="An id, a file, ID@VERSION or ID@bundled.")
]
TapeOption = Annotated[
    Path | None,
    typer.Option(
        help="A tape or a ForecastBench folder. "
        "Default: the ledger's open markets, or else the bundled sample."
    ),
]
ModelOption = Annotated[str | None, typer.Option(help="A name in the pool. Default: the cheapest.")]
SHOWN = 15


@strategy_app.command()
def preview(
    context: typer.Context, mandate: Reference, tape: TapeOption = None, as_json: AsJson = False
) -> None:
    """Show which markets match and why, the exact prompt, and its cost. Spends nothing."""
    from modelrank.authoring import preview as previews
    from modelrank.authoring.workspace import open_workspace

    with (
        open_workspace(home_of(context)) as workspace,
        previews.preview(workspace, workspace.mandate(mandate), tape) as seen,
    ):
        if as_json:
            show_json(_preview_json(seen))
        else:
            _show_markets(seen)
            _show_prompt(seen)


@strategy_app.command("try")
def try_(
    context: typer.Context,
    mandate: Reference,
    model: ModelOption = None,
    tape: TapeOption = None,
    as_json: AsJson = False,
) -> None:
    """Run one wakeup without trading. The call counts against the budget, not on the board."""
    from modelrank.authoring import preview as previews
    from modelrank.authoring.workspace import keep, open_workspace

    with open_workspace(home_of(context)) as workspace:
        tried = workspace.mandate(mandate)
        chosen = None if tried.algorithm else workspace.entrant(model)
        with previews.preview(workspace, tried, tape) as seen:
            previews.require_markets(seen)
            keep(workspace.home, tried)
            tell(f"{tried.label} on {count(len(seen.brief.cards), 'market')} from {seen.source}.")
            if chosen:
                tell(f"Asking {chosen.name}. Likely cost: {about(seen.usd(chosen))}.")
            outcome = previews.try_once(workspace, seen, chosen)
    given = outcome.answer
    usd = outcome.cost_usd
    parts = outcome.parts
    if not as_json:
        show_parts(parts)
    if given.status not in ("ok", "hold"):
        raise ModelRankError(
            f"No forecast: {given.error}\n"
            f"It cost {dollars(usd)}. `modelrank export transcripts` has every prompt and reply."
        )
    answer = _answer(seen, given) | {"model": chosen and chosen.name, "cost_usd": usd}
    (show_json if as_json else _show_answer)(answer | vars(parts))


def about(usd: float | None) -> str:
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
    questions = (textwrap.shorten(claim.listing.question, 120) for claim in claims[:SHOWN])
    show_table(("Question", heading), zip(questions, reasons, strict=False), left=2)
    if len(claims) > SHOWN:
        show(f"... and {len(claims) - SHOWN:,} more, which --json lists.")


def _show_prompt(seen: "Preview") -> None:
    if not seen.messages:
        return
    for message in seen.messages:
        show(f"\n--- {message['role']} message ---\n{message['content']}")
    read, written = seen.brief.tokens
    show(f"\n--- cost ---\nAbout {read:,} tokens in and {written:,} out, not counting reasoning.")
    for model in seen.settings.pool:
        show(f"{model.name}: {about(seen.usd(model))} a wakeup")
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
