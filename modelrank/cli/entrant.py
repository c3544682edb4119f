"""Defines `modelrank entrant try`, which puts sample markets to one model, recipe or bot."""

from typing import Annotated

import typer

from modelrank.cli.parts import quote, show_parts
from modelrank.cli.shared import AsJson, home_of, ledger_of, show, show_json, tell
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count, dollars, percent

app = typer.Typer()
entrant_app = typer.Typer(no_args_is_help=True)
app.add_typer(entrant_app, name="entrant", help="Try a model, a recipe or a bot of your own.")


@entrant_app.command("try")
def try_(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A name from the settings' models or entrants.")],
    as_json: AsJson = False,
) -> None:
    """Put a sample brief to an entrant. It counts against the budget, not on the boards."""
    from modelrank.entrants import estimates, trial
    from modelrank.router.router import Router

    home = home_of(context)
    settings = home.settings()
    entrant = settings.competitor_named(name)
    with ledger_of(home) as ledger:
        router = Router(settings, ledger)
        brief = trial.trial_brief(router)
        likely = estimates.likely_usd(entrant, settings, *brief.tokens)
        asking = f"Asking {name} about {count(len(brief.cards), 'sample market')}."
        tell(asking if likely is None else f"{asking} Likely cost: about {dollars(likely)}.")
        tried = trial.try_entrant(router, name, brief)
    answer = tried.answer
    parts = tried.parts
    said = brief.form().to_data(answer.value)["forecasts"] if answer.value else []
    if as_json:
        ending = {"entrant": name, "status": answer.status, "error": answer.error}
        bill = {"cost_usd": tried.cost_usd, "seconds": tried.seconds}
        show_json(ending | {"forecasts": said} | bill | vars(parts))
    else:
        show_parts(parts)
        cards = {card.id: card for card in brief.cards}
        for forecast in said:
            card = cards[forecast["id"]]
            show(f"\n{card.id}: {card.question}")
            show(f"  {percent(forecast['probability'])} against a price of {percent(card.price)}")
            if forecast["reason"]:
                quote(forecast["reason"])
        if answer.status == "hold":
            show("\nIt passed on all of these markets.")
        show(f"\n{tried.bill}. Nothing was traded or scored.")
        if keys := [key for rules in settings.entrants if rules.name == name for key in rules.env]:
            show(f"That leaves out whatever it spent with {', '.join(keys)}.")
    if answer.status not in ("ok", "hold"):
        raise ModelRankError(f"{name} gave no forecast: {answer.error}")
