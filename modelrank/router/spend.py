"""What a model has spent. Every board, the die and trials go by this.

A call is *billed* if it was answered, has a cost, or failed after the provider may have served it.
A billed call counts at its cost or, where that is unknown, at the mean of the model's known ones.
A call that our own crash cut off is charged to the caps, and is never billed to the model.
An entrant's spend is that of every call of its attempts, whichever model or service was paid.
"""

from collections import defaultdict
from collections.abc import Collection
from math import isnan, nan
from typing import Any

import numpy as np
from sqlalchemy import bindparam, case
from sqlmodel import Session, and_, col, func, or_, select

from modelrank.ledger.tables import Call, Model, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router.purposes import RANKED, RIGHTS
from modelrank.stats.scores import Floats

PICO = 10**12
LOST = "lost: its worker stopped before the reply was stored"
# The `cost_source` of a row that is no bill, such as a page read or the end of a recipe's attempt.
FREE = "free"
# That of a cost which is only a service's own word.
STATED = "stated"
_ROLLED = select(Model).join(Wakeup).where(Wakeup.id == bindparam("wakeup"))

BILLED = and_(
    col(Call.error).is_distinct_from(LOST),
    or_(Call.status != "error", Call.charged_usd > 0, func.coalesce(Call.cost_usd, 0) > 0),
)
_OF_WAKEUP = select(Wakeup.model_id).where(Wakeup.id == Call.wakeup).correlate(Call)
# Whose spend a ranked call is: see `entrant_behind`. NULL for any other call.
ENTRANT = case(
    (col(Call.purpose).in_(RANKED), func.coalesce(_OF_WAKEUP.scalar_subquery(), Call.model_id))
)
# Of a model's ranked calls. NULL if no cost is known.
MEAN = col(Model.measured_picodollars) / float(PICO) / func.nullif(Model.measured_calls, 0)


def is_billed(call: Call) -> bool:
    """BILLED, for a row in hand."""
    served = call.status != "error" or call.charged_usd > 0 or bool(call.cost_usd)
    return served and call.error != LOST


def total(costs: Floats) -> float | None:
    """Of one model's billed calls, whose unknown costs are NaN. None if no cost is known."""
    known = costs[~np.isnan(costs)]
    return float(known.mean() * len(costs)) if len(known) else None


def by_key(session: Session, *where: Any) -> dict[str, float]:
    """The spend of these calls under each key, or NaN. A key with no billed call is left out.

    A model with no known cost among these calls goes by the mean of its ranked ones.
    """
    of_these = func.avg(Call.cost_usd).over(partition_by=col(Call.model_id))
    cost = func.coalesce(Call.cost_usd, of_these, MEAN)
    query = select(Call.key, cost).outerjoin(Model).where(BILLED, *where)
    found: dict[str, float] = defaultdict(float)
    for key, usd in session.exec(query):
        found[key] += nan if usd is None else usd
    return dict(found)


def by_panel_attempt(session: Session, *where: Any) -> dict[str, float]:
    """The spend of each attempt behind these panel rows, or NaN, with all calls keyed under it."""
    attempts = set(session.exec(select(PanelAnswer.attempt).where(*where).distinct()))
    wakeups = select(PanelAnswer.wakeup).where(*where)
    return by_attempt(session, attempts, col(Call.wakeup).in_(wakeups))


def by_attempt(
    session: Session, attempts: Collection[str], *where: Any, unbilled: float = nan
) -> dict[str, float]:
    """The spend, or NaN, of those of these calls that are keyed under each attempt."""
    found: dict[str, float] = defaultdict(float)
    for key, usd in by_key(session, *where).items():
        attempt = key
        while attempt and attempt not in attempts:
            attempt = attempt.rpartition("/")[0]
        found[attempt] += usd
    return {attempt: found.get(attempt, unbilled) for attempt in attempts}


def under(attempt: str) -> Any:
    """The condition for the calls of an attempt."""
    return or_(Call.key == attempt, col(Call.key).startswith(f"{attempt}/", autoescape=True))


def of_attempt(session: Session, attempt: str) -> float | None:
    """All that it cost. None if the cost of some part is unknown."""
    return known(sum(by_key(session, under(attempt)).values()))


def known(usd: float) -> float | None:
    return None if isnan(usd) else usd


def entrant_behind(session: Session, call: Call) -> Model | None:
    """Whose spend a ranked call is: the entrant that was rolled, whichever model it called."""
    if not (RIGHTS[call.purpose].ranked and is_billed(call)):
        return None
    rolled = session.exec(_ROLLED, params={"wakeup": call.wakeup}).first()
    return rolled or (session.get_one(Model, call.model_id) if call.model_id else None)


def count(model: Model, call: Call, times: int = 1) -> None:
    """Keep the running sums that the die reads. With `times` of -1, take the call back out."""
    if RIGHTS[call.purpose].ranked and is_billed(call):
        model.answered_calls += times * (call.status != "error" and call.model_id == model.id)
        if call.cost_source == FREE:
            return
        model.billed_calls += times
        if call.cost_usd is not None:
            model.measured_calls += times
            model.measured_picodollars += times * round(call.cost_usd * PICO)


def per_answer(model: Model) -> float | None:
    """Its spend, divided by its answered calls; for a recipe, by its answered attempts."""
    if not model.measured_calls:
        return None
    mean = model.measured_picodollars / model.measured_calls / PICO
    return mean * (model.billed_calls / max(model.answered_calls, 1))
