"""Defines `modelrank ask` and `entrant try`, which ask models and bots without scoring them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from modelrank.cli.explain import show_parts
from modelrank.cli.home import find_home, home_ledger, home_settings
from modelrank.cli.shared import AsJson, quote, say, show, show_json, show_table, tell
from modelrank.cli.spending import Yes, agree_to_pay
from modelrank.config.errors import ModelRankError
from modelrank.display.formats import count, dollars, percent

if TYPE_CHECKING:
    from modelrank.entrants.question import Question
    from modelrank.router.router import Router

app = typer.Typer()
Json = dict[str, Any]
entrant_app = typer.Typer(no_args_is_help=True)
app.add_typer(entrant_app, name="entrant", help="Try a model, a combination of models, or a bot.")


@app.command()
def ask(
    question: Annotated[str, typer.Argument(help="Yes or no, unless an option says otherwise.")],
    closes: Annotated[str | None, typer.Option(metavar="TIME", help="When it is settled.")] = None,
    criteria: Annotated[str, typer.Option(help="What exactly decides the question.")] = "",
    option: Annotated[
        list[str] | None, typer.Option(help="An outcome; repeat it. Exactly one must come true.")
    ] = None,
    unit: Annotated[str | None, typer.Option(help="The answer is a number in this unit.")] = None,
    expect: Annotated[
        tuple[float, float] | None,
        typer.Option(
            metavar="LOW HIGH",
            help="The number's rough range. An answer far off is taken to be in another unit.",
        ),
    ] = None,
    date: Annotated[bool, typer.Option("--date", help="The answer is a date.")] = False,
    entrant: Annotated[
        list[str] | None,
        typer.Option("--entrant", "--model", help="Whom to ask; repeat for more. Default: all."),
    ] = None,
    strategy: Annotated[
        str | None, typer.Option(help="Also use the text and sources of the strategy with this id.")
    ] = None,
    file: Annotated[
        list[Path] | None, typer.Option(help="Your own notes or CSV as evidence; repeat for more.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Ask the demo's local models, and keep nothing.")
    ] = False,
    estimate: Annotated[bool, typer.Option("--estimate", help="State the cost, and stop.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Put your own question to the models and bots. It appears on no leaderboard or web page."""
    from modelrank.operations.asking import prepare, question_of

    asked = question_of(question, closes, criteria, option or (), unit, date, expect)
    with _router(demo=demo) as router:
        inquiry = prepare(find_home(), router, asked, entrant or (), strategy, file or ())
        tell(inquiry.likely_cost())
        if estimate:
            return
        agree_to_pay(unless=yes or demo)
        found = inquiry.run()
    if as_json:
        show_json(found)
    else:
        _print(asked, found)


@contextmanager
def _router(*, demo: bool) -> Iterator["Router"]:
    """Yields a router that calls the user's models, and records the calls in the user's ledger.

    With `demo`, it calls small local models, and records the calls in a ledger that is thrown away.
    """
    from modelrank.authoring.workspace import scratch_ledger
    from modelrank.demo.pool import local_pool
    from modelrank.router.router import Router

    settings = home_settings()
    if not demo:
        with home_ledger() as ledger:
            yield Router(settings, ledger)
        return
    tell("The demo's tiny models show how this works. Do not rely on their answers.")
    with local_pool((), settings.offline, tell) as pool, scratch_ledger() as ledger:
        yield Router(settings.model_copy(update={"models": tuple(pool), "entrants": ()}), ledger)


def _print(question: "Question", found: Json) -> None:
    answers = found["answers"]
    answered = [answer for answer in answers if not answer["error"]]
    say(question.text)
    say(f"Median of {count(len(answered), 'answer')}: {_in_words(question, found)}")
    show()
    if question.options:
        rows = (
            [x, *(percent(a["options"][x]) for a in [found, *answered])] for x in question.options
        )
        show_table(("Option", "Median", *(answer["model"] for answer in answered)), rows)
        show()
    for answer in answers:
        who = f"{answer['model']} ({dollars(answer['cost_usd'])})"
        if answer["error"]:
            say(f"{who} gave no answer: {answer['error']}")
        else:
            mended = " (mended)" if answer.get("mended") else ""
            say(f"{who}: {_in_words(question, answer)}{mended}. {answer['reason']}")
    show("\nSources:" if found["sources"] else "\nNo evidence was found to show them.")
    for source in found["sources"]:
        about = filter(None, [source["source"], (source["published"] or "").partition("T")[0]])
        show(f"- {source['title']} ({', '.join(about)}) {source['url'] or ''}".rstrip())
    show(
        f"\nThe answers cost {dollars(found['cost_usd'])}." if found["cost_usd"] is not None else ""
    )


def _in_words(question: "Question", said: Json) -> str:
    """Describes an answer briefly: as a range, as the likeliest option, or as a probability."""
    if scale := question.scale:
        write = str if scale.dated else scale.written
        low, middle, high = (write(said["percentiles"][name]) for name in ("p10", "p50", "p90"))
        return f"{middle}, and 80% likely from {low} to {high}"
    if question.options:
        likeliest = max(question.options, key=said["options"].get)
        return f"{likeliest} leads, at {percent(said['options'][likeliest])}"
    return percent(said["probability"])


@entrant_app.command("try")
def try_(
    name: Annotated[str, typer.Argument(help="A name from the settings' models or entrants.")],
    as_json: AsJson = False,
) -> None:
    """Ask a model or bot about sample markets. It counts against the budget, but is not scored."""
    from modelrank.entrants import estimates, trial
    from modelrank.router.router import Router

    settings = home_settings()
    entrant = settings.competitor_named(name)
    with home_ledger() as ledger:
        router = Router(settings, ledger)
        brief = trial.trial_brief(router)
        likely = estimates.likely_usd(entrant, settings, *brief.tokens)
        asking = f"Asking {name} about {count(len(brief.cards), 'sample market')}."
        tell(asking if likely is None else f"{asking} Likely cost: about {dollars(likely)}.")
        tried = trial.try_entrant(router, name, brief)
    answer = tried.answer
    said = brief.form().to_data(answer.value)["forecasts"] if answer.value else []
    if as_json:
        ending = {"entrant": name, "status": answer.status, "error": answer.error}
        bill = {"cost_usd": tried.cost_usd, "seconds": tried.seconds}
        show_json(ending | {"forecasts": said} | bill | vars(tried.parts))
    else:
        show_parts(tried.parts)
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
