"""What a call cost. Every board, list and command goes by the one rule here, which is `COST`.

A call is *billed* if it was answered, has a cost, or failed after the provider may have served it.
A call that our own crash cut off is charged to the caps, and is never billed to the model.

A billed call counts at its cost. Where that is unknown, it counts at the mean of its model's known
costs for the same purpose or, failing those, for strategies' turns. If the model was itself drawn
to answer such a turn, the mean of its other turns comes first, since an ensemble's or a
researcher's calls to it may be far longer. Each mean is over the whole ledger, so a call counts the
same wherever it is shown. A sum is unknown if any call in it still is.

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
# This error text is all that marks a lost call, and stored rows are hashed and cannot be edited. So
# it must never be reworded.
LOST = "lost: its worker stopped before the reply was stored"
# This is added to the request id of a reply that came after its call had been booked as lost.
LATE = "/late"
# The `cost_source` of a row that costs nothing in itself, such as a page read, or the row that
# holds an ensemble's combined answer.
FREE = "free"
# The `cost_source` of a cost that rests only on a service's own word.
STATED = "stated"
_ROLLED = select(Model).join(Wakeup).where(Wakeup.id == bindparam("wakeup"))

BILLED = and_(
    col(Call.error).is_distinct_from(LOST),
    or_(Call.status != "error", Call.charged_usd > 0, func.coalesce(Call.cost_usd, 0) > 0),
)
_OF_WAKEUP = select(Wakeup.model_id).where(Wakeup.id == Call.wakeup).correlate(Call)
# For a call in a strategy's turn, the entrant that was drawn to answer, whichever model was called.
# NULL for any other call.
ENTRANT = case(
    (col(Call.purpose).in_(RANKED), func.coalesce(_OF_WAKEUP.scalar_subquery(), Call.model_id))
)
# This holds if the called model was itself drawn to answer, and not called for an ensemble or a
# bot.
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
    """Maps each call's id to its cost in dollars, estimated if need be, or to None if unknown."""

    def of(self, calls: Iterable[Call]) -> float | None:
        return total(self[call.id] for call in calls)


def by_call(session: Session, *where: Any) -> Costs:
    """Returns the cost of each call that meets the SQL conditions, estimated if need be."""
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
    """Returns the cost of each answer that has a matching `PanelAnswer` row, or NaN if unknown.

    The result is keyed by attempt, which is one entrant's work on one prompt.
    """
    attempts = set(session.exec(select(PanelAnswer.attempt).where(*where).distinct()))
    wakeups = select(PanelAnswer.wakeup).where(*where)
    return by_attempt(session, attempts, col(Call.wakeup).in_(wakeups))


def by_attempt(
    session: Session, attempts: Collection[str], *where: Any, unbilled: float = nan
) -> dict[str, float]:
    """Returns the spend of the matching calls under each attempt, or NaN if it is unknown.

    An attempt is one entrant's work on one prompt, and is named by the key that its calls' keys
    begin with. One with no billed call gets `unbilled`.
    """
    found: dict[str, float] = defaultdict(float)
    for key, usd in by_key(session, *where).items():
        found[attempt_above(key, attempts)] += usd
    return {attempt: found.get(attempt, unbilled) for attempt in attempts}


def attempt_above(key: str, attempts: Collection[str]) -> str:
    """Returns the one of `attempts` that is this key or a parent of it, or "" if none is.

    Keys are paths: the call "wakeup/oil-3/repair" belongs to the attempt "wakeup/oil-3".
    """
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
    """Adds a call to the running sums behind its entrant's cost per answer. `times=-1` undoes it.

    Only billed calls in strategies' turns count. They count for the entrant that was drawn to
    answer, even if it is an ensemble and one of its models was paid.
    """
    if not RIGHTS[call.purpose].ranked:
        return
    model = session.exec(_ROLLED, params={"wakeup": call.wakeup}).first()
    if model is None and call.model_id:
        model = session.get_one(Model, call.model_id)
    if model:
        add_to_sums(model, call, times)


def add_to_sums(model: Model, call: Call, times: int = 1) -> None:
    """Adds a call made in a strategy's turn to this entrant's running sums of cost and answers."""
    if not is_billed(call):
        return
    model.answered_calls += times * (call.status != "error" and call.model_id == model.id)
    if call.cost_source != FREE:
        model.billed_calls += times
        if call.cost_usd is not None:
            model.measured_calls += times
            model.measured_picodollars += times * round(call.cost_usd * PICO)


def per_answer(model: Model) -> float | None:
    """Returns the entrant's spend per answer, or None if no cost is known.

    This decides how often the entrant is drawn to answer. It uses running sums, so that a draw need
    not read the calls. An unknown cost counts at the mean of the entrant's known ones. That is what
    `COST` gives, unless the entrant pays several models.
    """
    if not model.measured_calls:
        return None
    mean = model.measured_picodollars / model.measured_calls / PICO
    return mean * (model.billed_calls / max(model.answered_calls, 1))
