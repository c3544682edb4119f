"""Reads all that the ledger holds about one wakeup, which is one turn of a strategy."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from sqlmodel import Session, col, select

from modelrank.config.errors import ModelRankError
from modelrank.entrants.parts import PanelParts, Parts, on_panel, parts_of
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Model, Reservation, Wakeup
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router import spend

T = TypeVar("T")


@dataclass(frozen=True)
class WakeupExplanation:
    """All that is stored about one turn of a strategy. `questions` has each market's question by
    its id. If all entrants were asked for comparison, `panel` has their answers by entrant label.
    """

    wakeup: Wakeup
    model: str | None
    calls: list[Call]
    costs: spend.Costs
    forecasts: list[Forecast]
    bets: list[Bet]
    questions: dict[str, str]
    panel: dict[str, list[PanelAnswer]]
    parts: Parts
    panel_parts: list[PanelParts]
    # This has the name of each model that was called, by its id.
    names: dict[int, str]


def read_explanation(session: Session, name: str | None) -> WakeupExplanation:
    """Reads the wakeup with this id, or else the latest wakeup of the strategy with this id. With
    no name, it reads the latest wakeup of all.
    """
    newest = select(Wakeup).order_by(col(Wakeup.time).desc(), col(Wakeup.id).desc()).limit(1)
    if name is None:
        wakeup = session.exec(newest).first()
    else:
        wakeup = session.get(Wakeup, name)
        wakeup = wakeup or session.exec(newest.where(Wakeup.strategy == name)).first()
    if wakeup is None:
        unknown = f'"{name}" is neither a wakeup nor a strategy that has woken.'
        raise ModelRankError(unknown if name else "No strategy has woken yet.")
    model = session.get_one(Model, wakeup.model_id).name if wakeup.model_id else None
    asked = select(Market.id, Market.question).where(col(Market.id).in_(wakeup.markets))
    questions = dict(session.exec(asked).all())
    every_call = rows_of_wakeup(session, Call, wakeup.id)
    calls = [call for call in every_call if call.purpose == "fleet"]
    costs = spend.by_call(session, Call.wakeup == wakeup.id)
    panel: dict[str, list[PanelAnswer]] = {}
    for answer in rows_of_wakeup(session, PanelAnswer, wakeup.id):
        panel.setdefault(session.get_one(Model, answer.model_id).label, []).append(answer)
    called = col(Model.id).in_({call.model_id for call in every_call})
    names = dict(session.exec(select(Model.id, Model.name).where(called)).all())
    return WakeupExplanation(
        wakeup=wakeup,
        model=model,
        calls=calls,
        costs=costs,
        forecasts=rows_of_wakeup(session, Forecast, wakeup.id),
        bets=rows_of_wakeup(session, Bet, wakeup.id),
        questions=questions,
        panel=panel,
        parts=parts_of(calls, costs),
        panel_parts=on_panel(every_call, costs),
        names=names,
    )


def rows_of_wakeup(session: Session, table: type[T], wakeup: str) -> list[T]:
    """Returns the rows of `table`, such as calls or bets, of one strategy turn, oldest first."""
    columns: Any = table
    return list(session.exec(select(table).where(columns.wakeup == wakeup).order_by(columns.id)))


def unanswered_call(session: Session, wakeup: str, now: datetime) -> str | None:
    """Returns a sentence about a call that this strategy turn sent and whose result is not stored,
    or None if there is no such call.
    """
    query = select(Reservation.expires_at).where(Reservation.wakeup == wakeup)
    if not (expiries := session.exec(query).all()):
        return None
    if max(expiries) > now:
        return "A call is in flight. It is billed when it ends."
    return "A call was sent, but its worker stopped before the reply came."
