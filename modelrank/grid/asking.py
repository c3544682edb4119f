"""Putting a slot's questions to the panel, live or in a replay."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

from sqlmodel import Session, col, select

from modelrank.config.errors import ModelRankError
from modelrank.config.grid import Grid
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.entrants.panel import Outcome, ask_panel, panel_of
from modelrank.grid import store
from modelrank.grid.candles import Prices
from modelrank.grid.cells import CELLS, cadence
from modelrank.grid.payload import (
    LADDER_SCHEMA,
    SCHEMA,
    Forecast,
    NoChart,
    most_tokens,
    payload,
    read_forecast,
)
from modelrank.ledger import pool
from modelrank.ledger.tables import Call
from modelrank.ledger.tables.grid import GridForecast, GridQuestion
from modelrank.router.budget import OverBudget
from modelrank.router.router import Answer, Request, Router

ANSWERED = ("ok", "invalid")
Heard = Outcome[Answer[Forecast]]


@dataclass
class Tally:
    """`asked` counts by status; `errors` and `skipped` count by reason."""

    asked: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)


def grid_panel(settings: Settings) -> list[ModelSettings]:
    try:
        panel = panel_of(settings, settings.grid.panel)
    except ModelRankError as error:
        raise ModelRankError(f"grid.panel: {error}") from None
    if not panel:
        raise ModelRankError("The grid has no models. Add [[models]] to modelrank.toml.")
    return panel


def cells_due(rules: Grid, slot: int) -> list[int]:
    return [i for i, cell in enumerate(CELLS) if slot % cadence(cell, rules.slot_hours) == 0]


def pose(
    router: Router, prices: Mapping[str, Prices], slot: int, tally: Tally
) -> list[GridQuestion]:
    """Store the slot's questions, with a row for each model. No payload is ever rewritten."""
    rules, panel = router.settings.grid, grid_panel(router.settings)
    with router.ledger.write() as session:
        store.begin_change(session)
        stored = session.exec(select(GridQuestion).where(GridQuestion.slot == slot))
        questions = {(question.instrument, question.cell): question for question in stored}
        for name, cell in ((name, cell) for cell in cells_due(rules, slot) for name in prices):
            try:
                if (name, cell) not in questions:
                    text = payload(name, prices[name], CELLS[cell], slot, rules.chart_candles)
                    new = GridQuestion(slot=slot, instrument=name, cell=cell, payload=text)
                    session.add(questions.setdefault((name, cell), new))
            except NoChart as reason:
                tally.skipped[f"{name}: {reason}"] += 1
        ids = [pool.register(session, model).id for model in panel]
        session.flush()
        known = {(row.question_id, row.model_id) for row in forecasts_at(session, slot)}
        pairs = ((question.id, model) for question in questions.values() for model in ids)
        session.add_all(
            GridForecast(question_id=q, model_id=m) for q, m in pairs if (q, m) not in known
        )
    return list(questions.values())


def forecasts_at(session: Session, slot: int) -> Sequence[GridForecast]:
    query = select(GridForecast).join(GridQuestion).where(GridQuestion.slot == slot)
    return session.exec(query.order_by(col(GridForecast.id))).all()


def ask_slot(router: Router, prices: Mapping[str, Prices], slot: int, *, live: bool) -> Tally:
    """Live, there is a deadline, and a model that fails or is over budget is absent for good.

    A replay has no deadline, asks absent models again, and raises OverBudget.
    """
    tally, rules = Tally(), router.settings.grid
    rows, requests = _requests(router, pose(router, prices, slot, tally), slot, live)
    outcomes = ask_panel(
        router.settings,
        requests,
        lambda request: _call(router, request),
        per_model=rules.calls_per_model,
        seconds=rules.answer_within_seconds if live else None,
    )
    refusal: OverBudget | None = None
    with closing(outcomes):
        for batch in ([outcome] for outcome in outcomes) if live else [list(outcomes)]:
            if not live:
                refusal = next((heard.refusal for heard in batch if heard.refusal), None)
                batch = [heard for heard in batch if not heard.refusal]
            _record(router, [(rows[heard.request.key], heard) for heard in batch], tally)
    if refusal:
        raise refusal
    return tally


def _requests(
    router: Router, questions: Iterable[GridQuestion], slot: int, live: bool
) -> tuple[dict[str, GridForecast], list[Request]]:
    payloads = {question.id: question.payload for question in questions}
    with router.ledger.read() as session:
        panel = {pool.register(session, model).id: model for model in grid_panel(router.settings)}
        rows = {
            row.key: row
            for row in forecasts_at(session, slot)
            if row.model_id in panel
            and (row.status == "asked" or (row.status == "failed" and not live))
        }
    return rows, [
        _request(key, panel[row.model_id], payloads[row.question_id]) for key, row in rows.items()
    ]


def _request(key: str, model: ModelSettings, text: str) -> Request:
    schema = LADDER_SCHEMA if model.is_ollama else SCHEMA
    return Request(key, "grid", model, [{"role": "user", "content": text}], schema)


def too_long(text: str, model: ModelSettings) -> str | None:
    """The payload is the same for all, so it cannot be cut to fit one model."""
    if model.window and most_tokens(text) + model.output_limit > model.window:
        return (
            f"the payload and the answer may not fit its window of {model.window:,} tokens. "
            "Lower grid.chart_candles or its max_output_tokens"
        )
    return None


def _call(router: Router, request: Request) -> Answer[Forecast]:
    if problem := too_long(request.messages[0]["content"], request.model):
        return Answer("error", error=problem)
    return router.call(request, read_forecast)


def _record(router: Router, batch: Sequence[tuple[GridForecast, Heard]], tally: Tally) -> None:
    with router.ledger.write() as session:
        store.begin_change(session)
        costs = costs_of(session, [row.key for row, _ in batch])
        for row, heard in batch:
            row.status, row.error = _ending(heard)
            row.cost_usd = costs[row.key]
            if heard.result and heard.result.value:
                row.sqlmodel_update(vars(heard.result.value))
            session.add(row)
            tally.asked[row.status] += 1
            if row.error:
                tally.errors[f"{heard.request.model.name}: {row.error}"] += 1


def _ending(heard: Heard) -> tuple[str, str | None]:
    if heard.late:
        return "late", "no answer in time"
    if heard.result is None:
        return "failed", str(heard.refusal)
    answer = heard.result
    return answer.status if answer.status in ANSWERED else "failed", answer.error


def costs_of(session: Session, keys: Sequence[str]) -> dict[str, float | None]:
    """What the replies under each key cost. None if that is not known."""
    costs: dict[str, float | None] = dict.fromkeys(keys, 0.0)
    replies = select(Call.key, Call.cost_usd).where(Call.status != "error")
    for key, cost in session.exec(replies.where(col(Call.key).in_(keys))):
        so_far = costs[key]
        costs[key] = None if cost is None or so_far is None else so_far + cost
    return costs
