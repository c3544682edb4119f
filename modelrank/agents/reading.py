"""The evidence of a wakeup. Which model was rolled has no part in it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlmodel import select

from modelrank.agents.context import Fleet
from modelrank.agents.opening import Plan
from modelrank.entrants import brief
from modelrank.evidence import gather, ranking
from modelrank.evidence.gather import Gathered
from modelrank.ledger.tables import UNFINISHED, Call, Wakeup
from modelrank.router.prices import message_tokens

Evidence = Sequence[Mapping[str, Any]]
MAX_TEXT_CHARS = 500


def read_up(fleet: Fleet, plan: Plan) -> tuple[Evidence, Gathered]:
    """What the wakeup is shown and stores, and the same in full for an algorithm."""
    mandate = fleet.mandates.get(plan.strategy)
    if mandate is None or not gather.has_sources(fleet.router, mandate):
        return [], Gathered()
    questions = {card.id: card.question for card in plan.brief.cards}
    if plan.model_id is None:
        found = gather.gather(fleet.router, mandate, questions, search=False)
        found = replace(found, articles=found.articles[: ranking.MAX_RANKED])
        return _shown(found), found
    if not fleet.settings.evidence.max_tokens:
        return [], Gathered()
    if (evidence := _already_answered(fleet, plan)) is None:
        evidence = evidence_for(fleet, plan)
        _keep(fleet, plan, evidence)
    return evidence, Gathered()


def evidence_for(fleet: Fleet, plan: Plan) -> Evidence:
    """What a model is given to read: gathered, ranked and cut to fit."""
    questions = {card.id: card.question for card in plan.brief.cards}
    found = gather.gather(fleet.router, fleet.mandates[plan.strategy], questions, search=True)
    best = ranking.rank(found.articles, questions.values(), fleet.clock.now())
    return _fitted(fleet, plan, _shown(replace(found, articles=best)))


def _shown(found: Gathered) -> Evidence:
    cut = [replace(article, text=article.text[:MAX_TEXT_CHARS]) for article in found.articles]
    return [item.shown() for item in [*(series.item() for series in found.series), *cut]]


def _fitted(fleet: Fleet, plan: Plan, ranked: Evidence) -> Evidence:
    settings = fleet.settings
    bare = message_tokens(brief.messages(plan.brief, settings.wakeup))
    room = min(brief.room(settings.models), bare + settings.evidence.max_tokens)
    return brief.with_evidence(plan.brief, ranked, settings.wakeup, room).evidence


def _already_answered(fleet: Fleet, plan: Plan) -> Evidence | None:
    """A wakeup taken up after a crash reuses its paid reply, so it keeps what that reply saw."""
    paid = select(Call.id).where(Call.wakeup == plan.wakeup, Call.status != "error")
    with fleet.ledger.read() as session:
        return session.get_one(Wakeup, plan.wakeup).evidence if session.exec(paid).first() else None


def _keep(fleet: Fleet, plan: Plan, evidence: Evidence) -> None:
    with fleet.ledger.write() as session:
        wakeup = session.get_one(Wakeup, plan.wakeup)
        if wakeup.status in UNFINISHED:
            wakeup.evidence = [dict(item) for item in evidence]
