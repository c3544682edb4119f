"""Lists the past panels whose prompts can be asked again, without loading any prompt.

In a *panel*, the entrants all answer the same prompt so that they can be compared.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import func, select
from sqlmodel import Session, col

from modelrank.ledger import exclusions, meta
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.tables import Call, Market, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer, PanelBrief


@dataclass(slots=True)
class StoredPanel:
    """The markets that were put to the entrants for comparison in one turn of a strategy.

    `agents.stored_briefs.load` gives what they were shown.
    """

    wakeup: str
    time: datetime
    strategy: str
    # This is false if only the text sent to a model was kept, from which the prices cannot be
    # hidden.
    is_whole: bool
    markets: list[str] = field(default_factory=list)
    # This is the largest number of entrants that answered one of its markets at the time.
    answers: int = 0
    # This is true if one of the markets in this stored prompt is decided, and past the closing
    # time that the entrants were shown. A market that ended early waits until then. Most early
    # ends are YES, so counting them sooner would favour entrants that lean to YES.
    is_scored: bool = False


def stored_panels(session: Session, now: datetime, *where: Any) -> list[StoredPanel]:
    """Returns the past comparisons of entrants whose prompts can be asked again, oldest first.

    Answers that are excluded from scoring are ignored. `where` holds conditions on the first
    `PanelAnswer` of each market.
    """
    now = meta.replay_time(session) or now
    row: Any = PanelAnswer
    firsts = select(func.min(row.id).label("id"), func.count().label("answers"))
    by_market = firsts.where(exclusions.counts(row)).group_by(row.market).subquery()
    is_whole = select(col(PanelBrief.id)).where(col(PanelBrief.wakeup) == row.wakeup).exists()
    is_scored = DECIDED & YES_OR_NO & (func.coalesce(row.closes_at, row.time) <= now)
    query = (
        select(row.wakeup, row.time, col(Wakeup.strategy), is_whole)
        .add_columns(row.market, by_market.c.answers, is_scored)
        .join(by_market, by_market.c.id == row.id)
        .join(Wakeup, col(Wakeup.id) == row.wakeup)
        .join(Market, col(Market.id) == row.market)
        .where(is_whole | _has_a_prompt(), *where)
        .order_by(row.id)
    )
    found: dict[str, StoredPanel] = {}
    for wakeup, time, strategy, whole, market, answers, scored in session.execute(query):
        panel = found.setdefault(wakeup, StoredPanel(wakeup, time, strategy, whole))
        panel.markets.append(market)
        panel.answers = max(panel.answers, answers)
        panel.is_scored |= bool(scored)
    return list(found.values())


def _has_a_prompt() -> Any:
    """Returns the SQL condition that a plain model answered in this turn, so a prompt is stored.

    Only a plain model's call has both the exact key of its attempt and a count of input tokens.
    """
    seat: Any = PanelAnswer.__table__.alias()  # type: ignore[attr-defined]
    sent = select(col(Call.id)).join(seat, seat.c.attempt == Call.key)
    plain = col(Call.input_tokens).is_not(None)
    return sent.where(seat.c.wakeup == PanelAnswer.wakeup, plain).exists()
