"""Stores one hour's questions on price charts, asks the grid's models, and records the answers.

`estimate` says beforehand what the asking will cost.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import product

from sqlmodel import Session, col, select

from modelrank.config.errors import ModelRankError
from modelrank.config.grid import Grid
from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.estimates import attempt_usd, unpriced
from modelrank.entrants.model import OneModel
from modelrank.entrants.panel import Outcome, Seat, ask_panel, panel_of
from modelrank.grid import store
from modelrank.grid.candles import Prices
from modelrank.grid.cells import CELLS, DAY, cadence
from modelrank.grid.form import ANSWER_TOKENS, WORDING, ChartBrief, Forecast, NoChart, payload
from modelrank.ledger import pool
from modelrank.ledger.tables.grid import GridForecast, GridQuestion
from modelrank.router.request import Answer
from modelrank.router.router import Router

ANSWERED = ("ok", "invalid")
SeatOutcome = Outcome[Answer[Forecast]]
# A chart is mostly digits, which take more tokens than words do.
CHARACTERS_PER_TOKEN = 2
_USUAL_ROW = "2024-01-01 00:00,42283.58,42554.57,42261.02,42475.23,1271.7\n"


@dataclass
class SlotCounts:
    """Counts of what happened when one hour's questions were asked.

    `asked` counts the calls by status. `errors` counts failed calls by reason, and `skipped` counts
    by reason the questions that could not be asked.
    """

    asked: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)


@dataclass(frozen=True)
class GridEstimate:
    """The expected number of calls and their cost in dollars, without reasoning tokens.

    `unpriced` names the models with no known price, which are counted at the price that the budget
    assumes for them.
    """

    calls: float
    usd: float
    unpriced: list[str]
    warnings: list[str]


def grid_panel(settings: Settings) -> list[ModelSettings]:
    """Returns the models that the grid asks. Raises ModelRankError if there are none."""
    try:
        panel = panel_of(settings, settings.grid.panel)
    except ModelRankError as error:
        raise ModelRankError(f"grid.panel: {error}") from None
    if not panel:
        raise ModelRankError("The grid has no models. Add [[models]], or name some in grid.panel.")
    return panel


def cells_due(rules: Grid, slot: int) -> list[int]:
    """Returns the indexes in CELLS of the horizons and charts that are asked at the hour `slot`."""
    return [i for i, cell in enumerate(CELLS) if slot % cadence(cell, rules.slot_hours) == 0]


def questions_per_day(rules: Grid) -> float:
    return len(rules.instruments) * sum(DAY / cadence(cell, rules.slot_hours) for cell in CELLS)


def estimate(settings: Settings, questions: float) -> GridEstimate:
    panel, text = grid_panel(settings), WORDING + _USUAL_ROW * settings.grid.chart_candles
    tokens = len(text) / CHARACTERS_PER_TOKEN, ANSWER_TOKENS
    return GridEstimate(
        questions * len(panel),
        questions * sum(attempt_usd(model, settings, *tokens) for model in panel),
        unpriced(panel, settings),
        [f"{m.name}: {problem}." for m in panel if (problem := ChartBrief(text).misfit(m))],
    )


def _pose(
    session: Session, rules: Grid, prices: Mapping[str, Prices], slot: int, tally: SlotCounts
) -> dict[int, str]:
    """Stores the questions of the hour `slot`, and returns the prompt of each by its id.

    A question that is already stored keeps its prompt. One that lacks candles is counted in
    `tally`.
    """
    stored = session.exec(select(GridQuestion).where(GridQuestion.slot == slot))
    questions = {(question.instrument, question.cell): question for question in stored}
    for cell, name in product(cells_due(rules, slot), prices):
        try:
            if (name, cell) not in questions:
                text = payload(name, prices[name], CELLS[cell], slot, rules.chart_candles)
                new = GridQuestion(slot=slot, instrument=name, cell=cell, payload=text)
                session.add(questions.setdefault((name, cell), new))
        except NoChart as reason:
            tally.skipped[f"{name}: {reason}"] += 1
    session.flush()
    return {question.id: question.payload for question in questions.values()}


def forecasts_at(session: Session, slot: int) -> Sequence[GridForecast]:
    query = select(GridForecast).join(GridQuestion).where(GridQuestion.slot == slot)
    return session.exec(query.order_by(col(GridForecast.id))).all()


def ask_slot(router: Router, prices: Mapping[str, Prices], slot: int, *, live: bool) -> SlotCounts:
    """Asks every model its unanswered questions of the hour `slot`, and records the results.

    If `live`, there is a deadline, and a model that fails or is over budget is never asked that
    question again. A replay has no deadline, asks again where a model failed, and raises
    OverBudget.
    """
    tally = SlotCounts()
    rules = router.settings.grid
    with router.ledger.write() as session:
        store.begin_change(session)
        payloads = _pose(session, rules, prices, slot, tally)
        panel = {pool.register(session, model).id: model for model in grid_panel(router.settings)}
        newest = {row.key: row for row in forecasts_at(session, slot) if row.model_id in panel}
        for question_id, model_id in product(payloads, panel):
            pending = GridForecast(question_id=question_id, model_id=model_id)
            session.add(newest.setdefault(pending.key, pending))
    wanted = ("asked",) if live else ("asked", "failed", "late")
    rows = {key: row for key, row in newest.items() if row.status in wanted}
    seats = [Seat(key, panel[row.model_id]) for key, row in rows.items()]

    def ask(seat: Seat) -> Answer[Forecast]:
        brief = ChartBrief(payloads[rows[seat.key].question_id], ladder=seat.model.is_ollama)
        attempt = Attempt(router.answering_for(rows[seat.key].model_id), seat.key, "grid")
        return OneModel(seat.model).answer(brief, attempt)

    outcomes = ask_panel(
        router.settings,
        seats,
        ask,
        per_model=rules.calls_per_model,
        seconds=rules.answer_within_seconds if live else None,
    )
    with closing(outcomes):
        if live:
            for outcome in outcomes:
                _record(router, rows, [outcome], tally)
            return tally
        batch = list(outcomes)
    _record(router, rows, [outcome for outcome in batch if not outcome.refusal], tally)
    if refusal := next((outcome.refusal for outcome in batch if outcome.refusal), None):
        raise refusal
    return tally


def close_unanswered(session: Session, through: int) -> None:
    """Marks as late every forecast that still awaits an answer, up to the hour `through`.

    While one is pending, no later row can join the ledger's chain of hashes, which reveals edits.
    """
    left_open = GridForecast.status == "asked", GridQuestion.slot <= through
    rows = session.exec(select(GridForecast).join(GridQuestion).where(*left_open)).all()
    if rows:
        store.begin_change(session)
    for row in rows:
        row.status = "late"
        row.error = "the fleet stopped before an answer was recorded"


def _record(
    router: Router,
    rows: Mapping[str, GridForecast],
    batch: Sequence[SeatOutcome],
    tally: SlotCounts,
) -> None:
    """Stores each outcome on its row, which `rows` holds by key, and counts it in `tally`."""
    with router.ledger.write() as session:
        store.begin_change(session)
        for outcome in batch:
            row = session.get_one(GridForecast, rows[outcome.seat.key].id)
            # A finished row may already be in the ledger's chain of hashes, which an edit would
            # break. So a new row takes its place.
            if row.status != "asked":
                row = GridForecast(question_id=row.question_id, model_id=row.model_id)
            row.status, row.error = _ending(outcome)
            if outcome.result and outcome.result.value:
                row.sqlmodel_update(outcome.result.value.model_dump())
            session.add(row)
            tally.asked[row.status] += 1
            if row.error:
                tally.errors[f"{outcome.seat.model.name}: {row.error}"] += 1


def _ending(outcome: SeatOutcome) -> tuple[str, str | None]:
    """Returns the status and the error message to store for one model's attempt."""
    if outcome.late:
        return "late", "no answer in time"
    if outcome.result is None:
        return "failed", str(outcome.refusal)
    answer = outcome.result
    return answer.status if answer.status in ANSWERED else "failed", answer.error
