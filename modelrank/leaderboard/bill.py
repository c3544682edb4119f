"""Adds up the whole bill of a span of time, by purpose and by entrant.

The *spend* behind a ratio is that of wakeups alone. The *bill* is every billed call: panels, the
grid, the arena, the house's own calls and the operator's, for retired models and strategies too.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import case, literal, select
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func

from modelrank.display.formats import count, dollars
from modelrank.leaderboard.fetching import during
from modelrank.ledger.tables import Call
from modelrank.ledger.windows import Span
from modelrank.router import spend
from modelrank.router.purposes import RANKED

# The entrant that a call is charged to: its wakeup's, or else the model that was called.
WHOSE_CALL = func.coalesce(spend.ENTRANT, Call.model_id)
_PURPOSES = {
    "fleet": "wakeups",
    "panel": "panels",
    "house": "evidence and questions",
    "trial": "trials",
    "venue": "venues",
}


class BillLine(NamedTuple):
    """The total cost of one entrant's calls for one purpose.

    `uncounted` is the number of calls whose cost is unknown, which `usd` leaves out.
    """

    purpose: str
    entrant: int | None
    usd: float | None
    uncounted: int


@dataclass(frozen=True, kw_only=True)
class BillFigures:
    """A bill's figures, which method.md defines. The defaults serve snapshots that had no bill."""

    bill_usd: float | None = None
    bill_by_purpose: dict[str, float] = field(default_factory=dict)
    uncounted_calls: int = 0

    @property
    def bill_in_words(self) -> str:
        """Returns the bill by purpose as a phrase, with the largest amount first."""
        largest_first = sorted(self.bill_by_purpose.items(), key=lambda part: -part[1])
        parts = [f"{_PURPOSES.get(name, name)} {dollars(usd)}" for name, usd in largest_first]
        if self.uncounted_calls:
            parts.append(f"{count(self.uncounted_calls, 'call')} of unknown cost")
        return ", ".join(parts)


def bill_lines(session: Session, span: Span) -> list[BillLine]:
    """Returns the cost of the span's billed calls, by purpose and entrant.

    A call that a recipe made to a model or a search is charged to the recipe.
    """
    in_span = during(Call.time, span)
    is_ranked = col(Call.purpose).in_(RANKED)
    # Outside a wakeup, only its key ties a call to a recipe, whose attempt ends with a free row.
    endings = select(col(Call.key), col(Call.model_id)).where(
        ~is_ranked, col(Call.cost_source) == spend.FREE, col(Call.model_id).is_not(None)
    )
    recipes = dict(session.execute(endings).all())
    key: Any = case((is_ranked, ""), else_=col(Call.key)) if recipes else literal("")
    each = select(col(Call.purpose), WHOSE_CALL.label("who"), key.label("attempt"))
    calls = each.add_columns(spend.COST.label("usd")).where(spend.BILLED, *in_span).subquery()
    alike = calls.c.purpose, calls.c.who, calls.c.attempt
    sums = func.sum(calls.c.usd), func.count() - func.count(calls.c.usd)
    rows = session.execute(select(*alike, *sums).group_by(*alike).order_by(*alike))
    billed = [
        BillLine(purpose, recipes.get(spend.attempt_above(key, recipes), who), usd, uncounted)
        for purpose, who, key, usd, uncounted in rows
    ]
    return billed + _lost_lines(session, in_span)


def _lost_lines(session: Session, in_span: list[Any]) -> list[BillLine]:
    """Returns the calls that our own crash cut off, which the operator pays and no entrant bears.

    Only a proxy's log can tell their cost. One whose reply came after all is billed by that row.
    """
    late = aliased(Call)
    is_its_reply = col(late.request_id) == Call.request_id + spend.LATE
    has_reply = select(col(late.id)).where(is_its_reply).exists()
    sums = func.sum(Call.cost_usd), func.count() - func.count(col(Call.cost_usd))
    lost = select(col(Call.purpose), *sums).where(
        col(Call.error) == spend.LOST, ~has_reply, *in_span
    )
    rows = session.execute(lost.group_by(col(Call.purpose)))
    return [BillLine(purpose, None, usd, uncounted) for purpose, usd, uncounted in rows]


def bill_of(lines: Iterable[BillLine]) -> BillFigures:
    parts: dict[str, float] = defaultdict(float)
    uncounted = 0
    for line in lines:
        uncounted += line.uncounted
        if line.usd is not None:
            parts[line.purpose] += line.usd
    whole = sum(parts.values()) if parts else None
    return BillFigures(bill_usd=whole, bill_by_purpose=dict(parts), uncounted_calls=uncounted)
