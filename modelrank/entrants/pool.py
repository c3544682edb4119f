"""Makes the entrant that a name in the settings stands for."""

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from modelrank.config.entrants import Recipe
from modelrank.config.settings import Settings
from modelrank.entrants.bot import PythonBot
from modelrank.entrants.ensemble import Ensemble
from modelrank.entrants.entrant import Attempt, Brief, Entrant
from modelrank.entrants.model import CappedModel
from modelrank.entrants.service import Service
from modelrank.entrants.web_researcher import WebResearcher
from modelrank.ledger.tables import Call
from modelrank.router.request import Answer
from modelrank.router.spend import FREE

T = TypeVar("T")


def entrant_named(settings: Settings, name: str) -> Entrant[Any, Any]:
    """Returns the entrant with this name in the settings.

    It can answer about markets, numbers or dates. `spend.of_attempt` tells what an answer cost.
    """
    found = settings.competitor_named(name)
    if not isinstance(found, Recipe):
        return CappedModel(found)
    rules = found.rules
    if rules.url:
        return Service(found)
    if rules.python:
        return Composite(found, PythonBot(rules))
    if rules.research:
        blind = not (rules.show_price and settings.wakeup.show_price)
        member = partial(WebResearcher, steps=rules.steps, blind=blind)
        return Composite(found, Ensemble(found, member))
    return Composite(found, Ensemble(found, CappedModel))


@dataclass(frozen=True)
class Composite:
    """An entrant whose `worker` makes any number of calls, all keyed under its attempt.

    The attempt ends with a row of its own in `calls`, which holds its answer and costs nothing.
    """

    recipe: Recipe
    worker: Entrant[Any, Any]

    def answer(self, brief: Brief[T], attempt: Attempt) -> Answer[T]:
        rules = self.recipe.rules
        brief = brief.adapted(show_price=rules.show_price, instructions=rules.instructions_text)
        form = brief.form()

        def work(call: Call) -> None:
            call.cost_usd = 0.0
            call.cost_source = FREE
            begun = replace(attempt, router=attempt.router.for_parts_of(call))
            answer = self.worker.answer(brief, begun)
            call.status = answer.status
            call.error = answer.error
            call.detail = dict(answer.detail)
            if answer.value is not None:
                call.reply = json.dumps(form.to_data(answer.value))

        # Only a bot is held to the deadline here. Combining stored replies late is harmless, but a
        # bot's code that ran late could learn what has happened since.
        deadline = attempt.deadline if rules.python else None
        expense = replace(attempt.expense(self.recipe), deadline=deadline)
        return attempt.paid_answer(expense, work, form)
