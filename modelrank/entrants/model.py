"""Asks one model, with one call, and with a second if its reply cannot be read."""

from dataclasses import dataclass
from typing import TypeVar

from modelrank.config.models import ModelSettings
from modelrank.entrants.entrant import Attempt, Brief
from modelrank.forms.form import repair
from modelrank.router import availability, costly_calls, prices
from modelrank.router.budget import OverBudget
from modelrank.router.request import Answer

T = TypeVar("T")


@dataclass(frozen=True)
class OneModel:
    model: ModelSettings

    def answer(self, brief: Brief[T], attempt: Attempt) -> Answer[T]:
        if fault := brief.misfit(self.model):
            return Answer("unasked", error=fault)
        form = brief.form()
        request = attempt.request(self.model, brief.messages(), form)
        first = attempt.router.call(request, form.read)
        if not (first.needs_repair and form.repairable):
            return first
        second = attempt.router.call(repair(request, first), form.read)
        return first if second.status == "unasked" else second


@dataclass(frozen=True)
class CappedModel:
    """One model, with its longest reply cut so that a call can fit under the caps.

    A wakeup waits for room under the caps, so a call that is too large would wait for ever.
    """

    model: ModelSettings

    def answer(self, brief: Brief[T], attempt: Attempt) -> Answer[T]:
        settings = attempt.router.settings
        sent = prices.request_tokens(brief.messages(), brief.form().schema())
        shortened = costly_calls.within_caps(self.model, settings, sent)
        try:
            return OneModel(shortened).answer(brief, attempt)
        except OverBudget:
            with attempt.router.ledger.read() as session:
                pool = availability.model_rows(session, settings)
                if self.model.name not in costly_calls.too_expensive(pool, settings, sent):
                    raise
            return Answer("unasked", error=costly_calls.beyond_cap(self.model, settings))
