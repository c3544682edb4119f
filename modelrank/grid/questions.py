"""Loads one grid question in full, with its prompt and each model's verbatim reply."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from modelrank.config.errors import NotFound
from modelrank.grid.calls import DISTANCE_RULE, SIDES
from modelrank.grid.cells import CELLS, moment, stamp
from modelrank.grid.exports import call_rows
from modelrank.grid.record import GridRecord
from modelrank.grid.settlement import levels
from modelrank.ledger import pool
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.grid import GridForecast, GridQuestion


@dataclass(frozen=True)
class SlotQuestion:
    id: int
    instrument: str
    horizon: str
    timeframe: str
    slot: datetime


@dataclass(frozen=True)
class QuestionRecord(SlotQuestion):
    """A question with its prompt (`payload`) and every model's answer.

    Each answer is a row of the `calls` export, with its `reply` and any `error`. A long or a short
    call also has its `target_price` and `stop_price`.
    """

    payload: str
    answers: list[dict[str, Any]]


def cell_named(name: str) -> int:
    """Returns the index in CELLS of a horizon and chart named like "4H-1h", or raises NotFound."""
    for place, cell in enumerate(CELLS):
        if cell.name.lower() == name.lower().replace(" on ", "-").replace("/", "-"):
            return place
    raise NotFound(f'There is no cell "{name}". Choose from: {", ".join(c.name for c in CELLS)}.')


def latest_question(
    session: Session, record: GridRecord, instrument: str, cell: int, time: int
) -> int:
    name = record.scored.instruments[record.place_of(instrument) or 0]
    query = select(GridQuestion.id).where(
        GridQuestion.instrument == name, GridQuestion.cell == cell
    )
    query = query.where(GridQuestion.slot <= time).order_by(col(GridQuestion.slot).desc())
    if (found := session.exec(query.limit(1)).first()) is None:
        raise NotFound(f"{name} was not asked in {CELLS[cell].name} by {stamp(time)}.")
    return found


def heading(row: GridQuestion) -> SlotQuestion:
    return SlotQuestion(row.id, row.instrument, *CELLS[row.cell], moment(row.slot))


def question_record(
    session: Session, record: GridRecord, members: dict[int, pool.Member], number: int
) -> QuestionRecord:
    row, scored = session.get(GridQuestion, number), record.scored
    if row is None:
        raise NotFound(f"There is no question {number}.")
    ours = (scored.slot == row.slot) & (scored.cell == row.cell)
    ours &= scored.instrument == record.place_of(row.instrument)
    results = {call["model"]: call for call in call_rows(scored[ours], record.now)}
    query = select(GridForecast).where(GridForecast.question_id == number)
    rows = session.exec(query.order_by(col(GridForecast.model_id), col(GridForecast.id)))
    # A replay that asks a model again adds a row, and only the newest counts.
    newest = {forecast.model_id: forecast for forecast in rows}
    answers = []
    for forecast in newest.values():
        replies = select(Call.reply).where(Call.key == forecast.key, Call.status != "error")
        error = "no answer yet" if forecast.status == "asked" else forecast.error
        call = results[members[forecast.model_id].label]
        if (forecast.status, call["status"]) == ("ok", "invalid"):
            error = f"its target or its stop is not {DISTANCE_RULE}"
        said = {"reply": session.exec(replies).first(), "error": error}
        answers.append(call | _levels(call) | said)
    return QuestionRecord(**vars(heading(row)), payload=row.payload, answers=answers)


def _levels(call: dict[str, Any]) -> dict[str, float | None]:
    target = stop = None
    if call["entry"] and call["take_profit_pct"]:
        distances = call["take_profit_pct"], call["stop_loss_pct"]
        target, stop = levels(call["entry"], SIDES[call["side"]], *distances)
    return {"target_price": target, "stop_price": stop}
