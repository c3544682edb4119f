"""The entrant behind each name in the settings."""

import json
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from modelrank.config.entrants import Recipe
from modelrank.config.settings import Settings
from modelrank.entrants.ensemble import Ensemble
from modelrank.entrants.entrant import Attempt, Brief, Entrant, stored_answer
from modelrank.entrants.model import CappedModel
from modelrank.ledger.tables import Call
from modelrank.router.request import Answer
from modelrank.router.spend import PARTS

T = TypeVar("T")


def entrant_named(settings: Settings, name: str) -> Entrant[Any, Any]:
    """It answers any brief, under any purpose. `spend.of_attempt` tells what that cost."""
    found = settings.competitor_named(name)
    if not isinstance(found, Recipe):
        return CappedModel(found)
    return Declared(found, Ensemble(found, CappedModel))


@dataclass(frozen=True)
class Declared:
    """An entrant of `[[entrants]]`, whose calls are keyed under its attempt.

    The attempt ends with a row of its own in `calls`, which holds its answer and costs nothing.
    """

    recipe: Recipe
    worker: Entrant[Any, Any]

    def answer(self, brief: Brief[T], attempt: Attempt) -> Answer[T]:
        rules = self.recipe.rules
        brief = brief.adapted(show_price=rules.show_price, instructions=rules.instructions_text)
        form = brief.form()

        def work(call: Call) -> None:
            begun = replace(attempt, router=attempt.router.past_the_pace(attempt.errand()))
            answer = self.worker.answer(brief, begun)
            call.status = "error" if answer.status == "unasked" else answer.status
            call.error = answer.error
            call.detail = dict(answer.detail)
            call.cost_usd = 0.0
            call.cost_source = PARTS
            if answer.value is not None:
                call.reply = json.dumps(form.to_data(answer.value))

        return stored_answer(attempt.router.run(attempt.errand(self.recipe), work), form)
