"""Putting a wakeup's group to the model that was rolled."""

from dataclasses import dataclass

from modelrank.agents.context import Fleet
from modelrank.agents.opening import Plan
from modelrank.forms.binary import Forecasts, answer_schema, read_views
from modelrank.router import availability, costly_calls, prices
from modelrank.router.budget import OverBudget
from modelrank.router.router import Request


@dataclass(frozen=True)
class Opinion:
    """`status` is a call's (ok, hold, invalid, error), unfit if none could be made, or waiting."""

    status: str
    views: Forecasts | None = None
    error: str | None = None


def ask_model(fleet: Fleet, plan: Plan) -> Opinion:
    rules, brief = fleet.settings.wakeup, plan.brief
    model = next((m for m in fleet.settings.models if (m.name, m.model) == plan.model), None)
    if model is None:
        return Opinion("unfit", error="the model that was rolled has left the pool")
    if model.window and not brief.fits(brief, rules, brief.room([model])):
        fault = f"the mandate and one market do not fit in {model.window} tokens"
        return Opinion("unfit", error=f"{fault}; raise context_tokens or shorten the mandate")
    messages = brief.messages(brief, rules)
    schema = answer_schema([card.question for card in brief.cards], rules)
    sent = prices.request_tokens(messages, schema)
    request = Request(
        key=f"wakeup/{plan.wakeup}",
        purpose="fleet",
        model=costly_calls.within_caps(model, fleet.settings, sent),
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
            if model.name in costly_calls.too_dear(pool, fleet.settings, sent):
                return Opinion("unfit", error=costly_calls.beyond_cap(model, fleet.settings))
        return Opinion("waiting", error=str(reason))
    return Opinion(answer.status, answer.value, answer.error)
