"""Notices a model or a strategy whose turns (*wakeups*) keep giving no usable forecast.

A *streak* is a run of wakeups that failed, *held* (declined to forecast), or said 50% of every
market. A model that is paid for a long streak *sits out*: it is not asked for a while.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any

from sqlalchemy import select
from sqlmodel import Session, col, func

from modelrank.ledger import backoffs, meta
from modelrank.ledger.tables import Call, Forecast, Health, Model, Wakeup
from modelrank.router import availability
from modelrank.router.purposes import RANKED

LONGEST = 40
FAILURES_TO_TELL = 3
PAID_FAILURES_TO_SIT_OUT = 5
# These limits count every turn without a usable forecast. They are higher than those for failures,
# since a sound model may decline to forecast a few times in a row.
WAKEUPS_TO_TELL = 10
PAID_WAKEUPS_TO_SIT_OUT = 20
FIRST_SIT_OUT = timedelta(hours=1)
EVEN = 0.5
_ENDINGS = {"failed": "failed", "hold": "held", "forecast": "said 50% of every market"}


@dataclass(frozen=True)
class Streak:
    """A run of consecutive turns that failed, declined to forecast, or said 50% of every market.

    `wakeups` holds them latest first, each with its `status`, `error` and `charged` dollars.
    """

    wakeups: list[Any]

    @property
    def failures(self) -> list[Any]:
        """Returns the latest turns that failed, back to the last one that gave any answer."""
        return list(takewhile(lambda wakeup: wakeup.status == "failed", self.wakeups))

    @property
    def is_telling(self) -> bool:
        """Returns whether the streak is too long to be bad luck."""
        return len(self.failures) >= FAILURES_TO_TELL or len(self.wakeups) >= WAKEUPS_TO_TELL

    def __str__(self) -> str:
        found = {wakeup.status for wakeup in self.wakeups}
        endings = " or ".join(words for status, words in _ENDINGS.items() if status in found)
        more = " or more" if len(self.wakeups) == LONGEST else ""
        error = next((f" ({wakeup.error})" for wakeup in self.wakeups if wakeup.error), "")
        return f"it {endings} in its last {len(self.wakeups)}{more} wakeups{error}"


def streak_of(session: Session, model_id: int) -> Streak:
    """Returns the model's turns since it last gave a forecast other than 50%.

    Turns in which it was not really called are skipped.
    """
    calls = col(Call.wakeup) == Wakeup.id, col(Call.purpose).in_(RANKED)
    last_call = select(func.max(Call.id)).where(*calls).scalar_subquery()
    charged = select(func.sum(Call.charged_usd)).where(*calls).scalar_subquery()
    views = select(col(Forecast.id)).where(col(Forecast.wakeup) == Wakeup.id)
    usable = views.where(col(Forecast.raw) != EVEN).exists()
    shown = last_call.label("last_call"), charged.label("charged"), usable.label("usable")
    query = select(col(Wakeup.status), col(Wakeup.error), *shown)
    query = query.where(col(Wakeup.model_id) == model_id, col(Wakeup.finished_at).is_not(None))
    rows = session.execute(query.order_by(col(Wakeup.time).desc()).limit(LONGEST)).all()
    called = sorted((row for row in rows if row.last_call), key=lambda row: -row.last_call)
    return Streak(list(takewhile(lambda row: not row.usable, called)))


def trouble_of(session: Session, strategy: str) -> str | None:
    """Returns what went wrong if the strategy's last turn crashed or several failed, else None."""
    query = select(col(Wakeup.status), col(Wakeup.error), col(Wakeup.finished_at))
    query = query.where(col(Wakeup.strategy) == strategy, col(Wakeup.finished_at).is_not(None))
    newest_first = col(Wakeup.time).desc(), func.length(Wakeup.id).desc(), col(Wakeup.id).desc()
    rows = session.execute(query.order_by(*newest_first).limit(LONGEST)).all()
    crash = session.get(Health, ("wakeup", strategy))
    if crash and crash.failed_at and (not rows or rows[0].finished_at < crash.failed_at):
        return f"its last wakeup broke off ({crash.error})"
    failures = Streak(list(rows)).failures
    if len(failures) < FAILURES_TO_TELL:
        return None
    more = " or more" if len(failures) == LONGEST else ""
    return f"its last {len(failures)}{more} wakeups failed ({failures[0].error})"


def sit_out_if_useless(session: Session, model_id: int, now: datetime) -> None:
    """Stops asking a model for a while if it keeps being paid without giving a usable forecast.

    That takes several paid failures in a row, or a longer run of paid turns in which it failed,
    declined or said 50% of every market. Each further such turn doubles the wait, up to a limit.
    Nothing is done in a replay of past markets, which must not depend on real time.
    """
    if meta.get(session, "kind") != "live":
        return
    streak = streak_of(session, model_id)
    beyond = max(
        sum(wakeup.charged > 0 for wakeup in streak.failures) - PAID_FAILURES_TO_SIT_OUT,
        sum(wakeup.charged > 0 for wakeup in streak.wakeups) - PAID_WAKEUPS_TO_SIT_OUT,
    )
    if beyond >= 0:
        until = now + min(FIRST_SIT_OUT * 2 ** min(beyond, 10), backoffs.LONGEST)
        model = session.get_one(Model, model_id)
        availability.sit_out_unless_absent(session, model, until, f"{streak}, and was paid", now)
