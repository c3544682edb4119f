"""What a call cost. Every board, list and command goes by the one rule here, which is `COST`.

A call is *billed* if it was answered, has a cost, or failed after the provider may have served it.
A call that our own crash cut off is charged to the caps, and is never billed to the model.

A billed call counts at its cost. Where that is unknown, it counts at the mean of its model's known
costs for the same purpose or, failing those, for wakeups. A model's own wakeups come first for a
call in one of them, since a recipe's calls to it may be far longer. Each mean is over the whole
ledger, so a call counts the same wherever it is shown. A sum is unknown if any call in it still is.

An entrant's *spend* is that of every call of its attempts, whichever model or service was paid.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from math import isnan, nan
from typing import Any

from sqlalchemy import bindparam, case
from sqlmodel import Session, and_, col, func, or_, select

from modelrank.ledger.tables import Call, Model, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router.purposes import RANKED, RIGHTS

PICO = 10**12
# Sealed rows hold this text, and nothing else marks them, so it must never be reworded.
LOST = "lost: its worker stopped before the reply was stored"
# This is added to the request id of a reply that came after its call had been booked as lost.
LATE = "/late"
# The `cost_source` of a row that is no bill, such as a page read or the end of a recipe's attempt.
FREE = "free"
# The `cost_source` of a cost that rests only on a service's own word.
STATED = "stated"
_ROLLED = select(Model).join(Wakeup).where(Wakeup.id == bindparam("wakeup"))

BILLED = and_(
    col(Call.error).is_distinct_from(LOST),
    or_(Call.status != "error", Call.charged_usd > 0, func.coalesce(Call.cost_usd, 0) > 0),
)
_OF_WAKEUP = select(Wakeup.model_id).where(Wakeup.id == Call.wakeup).correlate(Call)
# The entrant that a wakeup's call is billed to, which is the rolled one. NULL for any other call.
ENTRANT = case(
    (col(Call.purpose).in_(RANKED), func.coalesce(_OF_WAKEUP.scalar_subquery(), Call.model_id))
)
# This holds if the model that was called is the rolled entrant, and not a recipe's member.
_IS_OWN = col(Call.model_id) == ENTRANT
# The database works these means out once for a query, and only if it meets an unknown cost.
_MEANS = (
    select(
        Call.model_id,
        Call.purpose,
        func.avg(Call.cost_usd).label("of_all"),
        func.avg(case((_IS_OWN, col(Call.cost_usd)))).label("of_own"),
    )
    .where(BILLED, col(Call.cost_source).is_distinct_from(FREE))
    .group_by(col(Call.model_id), col(Call.purpose))
    .cte("mean_costs")
    .prefix_with("MATERIALIZED")
)


def _mean(which: Any, purpose: Any) -> Any:
    alike = _MEANS.c.model_id.is_not_distinct_from(Call.model_id), _MEANS.c.purpose == purpose
    return select(which).where(*alike).correlate(Call).scalar_subquery()


_STAND_INS = (
    case((_IS_OWN, _mean(_MEANS.c.of_own, Call.purpose))),
    _mean(_MEANS.c.of_all, Call.purpose),
    _mean(_MEANS.c.of_all, "fleet"),
)
# What a call counts as: 0 unless it is billed, and NULL if no known cost can stand in for its own.
COST = case((BILLED, func.coalesce(Call.cost_usd, *_STAND_INS)), else_=0.0)


class Costs(dict[int, float | None]):
    """Maps the id of each call to the dollars that it counts as, or to None if that is unknown."""

    def of(self, calls: Iterable[Call]) -> float | None:
        return total(self[call.id] for call in calls)


def by_call(session: Session, *where: Any) -> Costs:
    """Returns what each call that meets the conditions counts as."""
    return Costs(session.exec(select(Call.id, COST).where(*where)).all())


def is_billed(call: Call) -> bool:
    """Returns whether a loaded call is billed. It must agree with the SQL condition `BILLED`."""
    served = call.status != "error" or call.charged_usd > 0 or bool(call.cost_usd)
    return served and call.error != LOST


def total(costs: Iterable[float | None]) -> float | None:
    """Returns the sum of these costs, or None if any of them is None or NaN."""
    return known(sum(nan if usd is None else usd for usd in costs))


def by_key(session: Session, *where: Any) -> dict[str, float]:
    """Returns the spend of the matching calls by key, with NaN where it is unknown.

    A key with no billed call is left out.
    """
    found: dict[str, float] = defaultdict(float)
    for key, usd in session.exec(select(Call.key, COST).where(BILLED, *where)):
        found[key] += nan if usd is None else usd
    return dict(found)


def by_panel_attempt(session: Session, *where: Any) -> dict[str, float]:
    """Returns the spend of each attempt behind the matching panel rows, or NaN if it is unknown."""
    attempts = set(session.exec(select(PanelAnswer.attempt).where(*where).distinct()))
    wakeups = select(PanelAnswer.wakeup).where(*where)
    return by_attempt(session, attempts, col(Call.wakeup).in_(wakeups))


def by_attempt(
    session: Session, attempts: Collection[str], *where: Any, unbilled: float = nan
) -> dict[str, float]:
    """Returns the spend of the matching calls under each attempt, or NaN if it is unknown.

    An attempt with no billed call gets `unbilled`.
    """
    found: dict[str, float] = defaultdict(float)
    for key, usd in by_key(session, *where).items():
        found[attempt_above(key, attempts)] += usd
    return {attempt: found.get(attempt, unbilled) for attempt in attempts}


def attempt_above(key: str, attempts: Collection[str]) -> str:
    """Returns the attempt that the call with this key was made under, or "" if there is none."""
    while key and key not in attempts:
        key = key.rpartition("/")[0]
    return key


def under(attempt: str) -> Any:
    """Returns the SQL condition for an attempt's calls: those with its key, or a key beneath it."""
    return or_(Call.key == attempt, col(Call.key).startswith(f"{attempt}/", autoescape=True))


def of_attempt(session: Session, attempt: str) -> float | None:
    """Returns all that an attempt cost, or None if the cost of some part is unknown."""
    return total(by_call(session, under(attempt)).values())


def known(usd: float) -> float | None:
    """Returns the dollars as a float, or None in place of NaN."""
    return None if isnan(usd) else float(usd)


def count(session: Session, call: Call, times: int = 1) -> None:
    """Adds a call to its entrant's running sums, which the die reads. A `times` of -1 undoes that.

    Only the billed calls of wakeups count, and for the entrant that was rolled, whoever was paid.
    """
    if not RIGHTS[call.purpose].ranked:
        return
    model = session.exec(_ROLLED, params={"wakeup": call.wakeup}).first()
    if model is None and call.model_id:
        model = session.get_one(Model, call.model_id)
    if model:
        add_to_sums(model, call, times)


def add_to_sums(model: Model, call: Call, times: int = 1) -> None:
    """Does what `count` does, where the entrant is at hand and the call is a wakeup's."""
    if not is_billed(call):
        return
    model.answered_calls += times * (call.status != "error" and call.model_id == model.id)
    if call.cost_source != FREE:
        model.billed_calls += times
        if call.cost_usd is not None:
            model.measured_calls += times
            model.measured_picodollars += times * round(call.cost_usd * PICO)


def per_answer(model: Model) -> float | None:
    """Returns the entrant's spend per answer, or None if no cost is known. The die goes by this.

    It uses running sums, so that a roll reads no call. An unknown cost counts at the mean of the
    entrant's known ones. That is what `COST` gives, unless the entrant pays several models.
    """
    if not model.measured_calls:
        return None
    mean = model.measured_picodollars / model.measured_calls / PICO
    return mean * (model.billed_calls / max(model.answered_calls, 1))
