"""Keeps a model away from the questions that it drafted.

Some questions are drafted by a model from the news. Such a market opens at a price near the
drafter's own estimate, so the drafter's skill against that price measures nothing. A question is an
entrant's *own* if the entrant is that model under any name, is an ensemble or a researcher that
uses it, or is a bot that called it while answering.
"""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import bindparam
from sqlmodel import Session, col, select

from modelrank.config.entrants import Competitor, Recipe
from modelrank.config.settings import Settings
from modelrank.entrants.entrant import Attempt
from modelrank.ledger.exclusions import AnswerKey, ExclusionReason, exclude
from modelrank.ledger.tables import Call, Model
from modelrank.ledger.tables.questions import Question
from modelrank.router import spend

# This statement is built once, since every answer runs it and building one is slow.
_DRAFTERS = (
    select(Question.market, Model.litellm_id)
    .join(Model, col(Model.name) == col(Question.terms)["drafted_by"].as_string())
    .where(col(Question.market).in_(bindparam("markets", expanding=True)))
)


def own_questions(
    session: Session, settings: Settings, markets: Collection[str]
) -> dict[str, set[str]]:
    """Returns, by entrant name, those of the markets that one of the entrant's models wrote.

    An entrant with none is left out.
    """
    drafters = _drafters(session, markets)
    found = {x.name: _drafted_by(_model_ids(x), drafters) for x in settings.pool}
    return {name: own for name, own in found.items() if own}


def exclude_own(
    session: Session,
    model_id: int | None,
    attempt: Attempt,
    markets: Collection[str],
    now: datetime,
) -> set[str]:
    """Excludes from scoring an entrant's answers to questions that one of its models wrote.

    Returns the ids of those markets.
    """
    if not (model_id and attempt.wakeup and (drafters := _drafters(session, markets))):
        return set()
    name = session.get_one(Model, model_id).name
    called = select(Model.litellm_id).join(Call, col(Call.model_id) == Model.id)
    ids = set(session.exec(called.where(Call.wakeup == attempt.wakeup, spend.under(attempt.key))))
    ids = ids.union(*(_model_ids(x) for x in attempt.router.settings.pool if x.name == name))
    own = _drafted_by(ids, drafters)
    answers = [AnswerKey(market, attempt.wakeup, model_id) for market in sorted(own)]
    exclude(session, answers, ExclusionReason.DRAFTER, now)
    return own


def _drafters(session: Session, markets: Collection[str]) -> list[tuple[str, str]]:
    """Returns (market, LiteLLM model id) for each of the markets that a model wrote.

    A market stores only its writer's name, so it gets a pair for every id that the name has had.
    """
    return list(session.exec(_DRAFTERS, params={"markets": list(markets)}))


def _drafted_by(model_ids: Collection[str], drafters: list[tuple[str, str]]) -> set[str]:
    return {market for market, model_id in drafters if model_id in model_ids}


def _model_ids(entrant: Competitor) -> set[str]:
    return {x.model for x in entrant.members} if isinstance(entrant, Recipe) else {entrant.model}
