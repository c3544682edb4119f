"""Adds up the whole bill of a span of time, by what the calls were for and by entrant.

The *spend* in profit per dollar covers only the turns in which a model could bet. The *bill* is
every billed call: also those that compare entrants, run the other benchmarks, gather evidence or
serve the operator, and those of retired models and strategies.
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

# The entrant that a call is charged to. In a strategy's turn that is the entrant drawn to answer,
# and otherwise it is the model that was called.
WHOSE_CALL = func.coalesce(spend.ENTRANT, Call.model_id)
_PURPOSES = {
    "fleet": "wakeups",
    "panel": "panels",
    "house": "evidence and questions",
    "trial": "trials",
    "venue": "venues",
}


class BillLine(NamedTuple):
    """The total cost of one entrant's calls for one purpose, such as "grid" or "trial".

    `uncounted` is the number of calls whose cost is unknown, which `usd` leaves out.
    """

    purpose: str
    entrant: int | None
    usd: float | None
    uncounted: int


@dataclass(frozen=True, kw_only=True)
class BillFigures:
    """The cost of all billed calls, as method.md defines it.

    The defaults serve boards that were stored before these fields existed.
    """

    bill_usd: float | None = None
    bill_by_purpose: dict[str, float] = field(default_factory=dict)
    uncounted_calls: int = 0

    @property
    def bill_in_words(self) -> str:
        """Returns the bill's parts, largest first, as in "grid $2.10, trials $0.40"."""
        largest_first = sorted(self.bill_by_purpose.items(), key=lambda part: -part[1])
        parts = [f"{_PURPOSES.get(name, name)} {dollars(usd)}" for name, usd in largest_first]
        if self.uncounted_calls:
            parts.append(f"{count(self.uncounted_calls, 'call')} of unknown cost")
        return ", ".join(parts)


def bill_lines(session: Session, span: Span) -> list[BillLine]:
    """Returns the cost of the span's billed calls, by what they were for and by entrant.

    An entrant made of models, such as an ensemble, is charged for its calls to them and for its
    searches.
    """
    in_span = during(Call.time, span)
    is_ranked = col(Call.purpose).in_(RANKED)
    # Outside a strategy's turn, only a call's key shows that an ensemble or the like made it. Each
    # try by such an entrant ends with a free row, whose key begins the keys of its calls.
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
    """Returns the cost of calls that our own crash cut off, which is charged to no entrant.

    Only a proxy's log can tell their cost. A call whose reply came after all is left out, since the
    row of that reply bills it.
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
