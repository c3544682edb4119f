"""Asks several models at once, or one model several times, and combines their answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Any, TypeVar

from modelrank.config.entrants import EntrantSettings, Recipe
from modelrank.config.models import ModelSettings
from modelrank.entrants.entrant import Attempt, Brief, Entrant
from modelrank.entrants.panel import Seat, ask_panel
from modelrank.forms.form import Form, Json
from modelrank.router.request import Answer

T = TypeVar("T")


def pooled(probabilities: Sequence[float], combine: str = "median", extremize: float = 1) -> float:
    """Returns the median or mean probability, with its log odds multiplied by `extremize`."""
    middle = median(probabilities) if combine == "median" else fmean(probabilities)
    yes = middle**extremize
    no = (1 - middle) ** extremize
    return round(float(yes / (yes + no)), 12)


@dataclass(frozen=True)
class Ensemble:
    """Asks several models the same question, and combines their answers into one.

    `recipe` lists the models, and `member` makes the entrant that asks one of them.
    """

    recipe: Recipe
    member: Callable[[ModelSettings], Entrant[Any, Any]]

    def answer(self, brief: Brief[T], attempt: Attempt) -> Answer[T]:
        form = brief.form()
        numbered = enumerate(self.recipe.members, 1)
        seats = [Seat(attempt.part(number).key, model) for number, model in numbered]

        def work(seat: Seat) -> Answer[T]:
            return self.member(seat.model).answer(brief, replace(attempt, key=seat.key))

        # Every model is waited for, even if the budget refused one. Otherwise a call could still be
        # in flight when the ensemble is tried again.
        outcomes = list(ask_panel(attempt.router.settings, seats, work, per_model=len(seats)))
        by_key: dict[str, Answer[T]] = {}
        for outcome in outcomes:
            if outcome.refusal and not outcome.refusal.is_of_one_model:
                raise outcome.refusal
            by_key[outcome.seat.key] = outcome.result or Answer("error", error=str(outcome.refusal))
        members = [_kept(seat, by_key[seat.key], form) for seat in seats]
        return _verdict([by_key[seat.key] for seat in seats], members, form, self.recipe.rules)


def _kept(seat: Seat, answer: Answer[T], form: Form[T]) -> Json:
    """Returns one member's answer as it is stored with the ensemble's attempt."""
    said = {} if answer.value is None else form.to_data(answer.value)
    outcome = {"status": answer.status, "error": answer.error}
    return {"key": seat.key, "model": seat.model.name, **outcome, **said}


def _verdict(
    answers: Sequence[Answer[T]], members: list[Json], form: Form[T], rules: EntrantSettings
) -> Answer[T]:
    """Returns the combined answer if most of the models gave one.

    Otherwise the status is "hold" if most answered or declined to forecast, and else a failure with
    its reasons.
    """
    detail = {"members": members}
    values = [answer.value for answer in answers if answer.value is not None]
    statuses = [answer.status for answer in answers]
    if 2 * len(values) > len(answers):
        value = form.pooled(values, lambda each: pooled(each, rules.combine, rules.extremize))
        return Answer("ok", value, detail=detail)
    if 2 * (len(values) + statuses.count("hold")) > len(answers):
        return Answer("hold", detail=detail)
    if len(answers) == 1 or set(statuses) == {"unasked"}:
        codes = {"faults": answers[0].faults} if answers[0].faults else {}
        return Answer(statuses[0], error=answers[0].error, detail=detail | codes)
    faults = dict.fromkeys(f"{x['model']}: {x['error']}" for x in members if x["error"])
    error = f"only {len(values)} of {len(answers)} members answered ({'; '.join(faults)})"
    has_reply = bool({"ok", "hold", "invalid"} & set(statuses))
    return Answer("invalid" if has_reply else "error", error=error, detail=detail)
