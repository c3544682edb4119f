"""Putting a wakeup's group to the model that was rolled."""

from dataclasses import dataclass

from modelrank.agents import prompt
from modelrank.agents.answer import Views, answer_schema, read_views
from modelrank.agents.context import Fleet
from modelrank.agents.opening import Plan
from modelrank.router import affording, availability, prices
from modelrank.router.budget import OverBudget
from modelrank.router.router import Request


@dataclass(frozen=True)
class Opinion:
    """`status` is a call's (ok, hold, invalid, error), unfit if none could be made, or waiting."""

    status: str
    views: Views | None = None
    error: str | None = None


def ask_model(fleet: Fleet, plan: Plan) -> Opinion:
    rules, brief = fleet.settings.wakeup, plan.brief
    model = next((m for m in fleet.settings.models if (m.name, m.model) == plan.model), None)
    if model is None:
        return Opinion("unfit", error="the model that was rolled has left the pool")
    if model.window and not prompt.fits(brief, rules, prompt.room([model])):
        fault = f"the mandate and one market do not fit in {model.window} tokens"
        return Opinion("unfit", error=f"{fault}; raise context_tokens or shorten the mandate")
    messages = prompt.messages(brief, rules)
    schema = answer_schema([card.question for card in brief.cards], rules)
    sent = prices.request_tokens(messages, schema)
    request = Request(
        key=f"wakeup/{plan.wakeup}",
        purpose="fleet",
        model=affording.within_caps(model, fleet.settings, sent),
        messages=messages,
        schema=schema,
        wakeup=plan.wakeup,
        strategy=plan.strategy,
    )
    markets = [card.id for card in brief.cards]
    try:
        answer = fleet.router.ask(request, lambda text: read_views(text, markets, rules))
    except OverBudget as reason:
        with fleet.ledger.read() as session:
            pool = availability.pool_rows(session, fleet.settings)
            if model.name in affording.too_dear(pool, fleet.settings, sent):
                return Opinion("unfit", error=affording.beyond_cap(model, fleet.settings))
        return Opinion("waiting", error=str(reason))
    return Opinion(answer.status, answer.value, answer.error)
