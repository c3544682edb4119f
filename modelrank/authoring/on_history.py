"""Compares two strategies on past prompts from the ledger, each with the news of its time.

A *brief* is the content of such a prompt: markets, a strategy's title and text, and news. It was
stored when a *panel* was held, which means that all models were asked it. A *case* is a stored
brief with those of its markets that have been scored and that concern either strategy.

For each strategy, the model is sent the brief with that strategy's title and text, and all else as
it was. If the model has already answered that very brief, its stored answer is used.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

from sqlmodel import Session, col, func, select

from modelrank.agents import stored_briefs
from modelrank.agents.asking_again import ask_again, why_it_sees_the_present
from modelrank.agents.drafters import own_questions
from modelrank.agents.stored_panels import StoredPanel, stored_panels
from modelrank.authoring.billing import Bill
from modelrank.authoring.comparison import Comparison, Step, clean_first, cost_notice, power_notice
from modelrank.authoring.matches import listing_of, reaching
from modelrank.authoring.pairing import Pairing, pair_forecasts
from modelrank.authoring.results import Scorable
from modelrank.authoring.workspace import Workspace
from modelrank.config.clock import SystemClock
from modelrank.config.errors import ModelRankError
from modelrank.config.models import ModelSettings
from modelrank.display.formats import count
from modelrank.entrants import estimates
from modelrank.entrants.brief import MarketBrief
from modelrank.entrants.entrant import Attempt
from modelrank.evidence.cache import digest
from modelrank.forms.binary import Forecasts
from modelrank.ledger import clean_dates, meta, pool
from modelrank.ledger.exclusions import counts
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.own_orders import first_order_time
from modelrank.ledger.tables import Call, Market
from modelrank.ledger.tables.panels import SEARCHED, CaughtUpAnswer, PanelAnswer
from modelrank.router.request import Answer
from modelrank.router.router import Router
from modelrank.strategies.mandate import Mandate

# The most groups of related markets to compare on. This many can show a difference of about 0.02 in
# Brier score, and to halve that would cost four times as much.
MAX_GROUPS = 500


@dataclass(frozen=True)
class StoredBrief:
    """A past prompt with those of its markets to be scored, and the `prices` that it showed."""

    panel: StoredPanel
    markets: list[Market]
    prices: dict[str, float]

    @property
    def groups(self) -> set[str]:
        return {market.counted_group for market in self.markets}


def groups_in(cases: Sequence[StoredBrief]) -> int:
    return len({group for case in cases for group in case.groups})


def cases_for(
    workspace: Workspace, mandates: Sequence[Mandate], model: ModelSettings, *, every: bool
) -> list[StoredBrief]:
    """Returns the past prompts to compare these strategies on: their own first, then the newest.

    With `every`, markets that neither strategy would be given are included too. Which way a market
    resolved has no bearing on the choice.
    """
    own = {mandate.id for mandate in mandates}
    with workspace.ledger.read() as session:
        now = meta.replay_time(session) or SystemClock().now()
        panels = stored_panels(session, now)
        scored = _scored_markets(session, now)
        markets = [market for rows in scored.values() for market, _ in rows]
        native = [market.id for market in markets if not market.mirrored]
        drafted = own_questions(session, workspace.alone(model), native).get(model.name, set())
    wanted = {market.id for market in markets}
    if markets and not every:
        wanted = reaching(workspace, mandates, [listing_of(x, now) for x in markets])
    cases = []
    for panel in sorted(panels, key=lambda x: (x.strategy in own, x.time, x.wakeup), reverse=True):
        rows = [x for x in scored[panel.wakeup] if panel.strategy in own or x[0].id in wanted]
        if rows := [x for x in rows if x[0].id not in drafted]:
            prices = {market.id: price for market, price in rows}
            cases.append(StoredBrief(panel, [market for market, _ in rows], prices))
    return cases


def _scored_markets(session: Session, now: datetime) -> dict[str, list[tuple[Market, float]]]:
    """Returns the resolved markets that were put to all models, each with its price at the time.

    They are keyed by the id of the wakeup (a strategy's turn) in which they were first asked.
    """
    row: Any = PanelAnswer
    has_closed = func.coalesce(row.closes_at, row.time) <= now
    unmoved = row.time <= func.coalesce(first_order_time(row.market), row.time)
    firsts = select(func.min(row.id)).where(counts(row), has_closed, unmoved).group_by(row.market)
    query = select(row.wakeup, Market, row.price).join(Market, col(Market.id) == row.market)
    query = query.where(row.id.in_(firsts.correlate(None)), DECIDED, YES_OR_NO).order_by(row.id)
    found = defaultdict(list)
    for wakeup, market, price in session.exec(query):
        found[wakeup].append((market, price))
    return found


@dataclass
class _Side:
    """One strategy's `answers` so far, and the prompts still `to_ask`, by the past turn's id."""

    mandate: Mandate
    answers: dict[str, Answer[Forecasts]] = field(default_factory=dict)
    to_ask: dict[str, MarketBrief] = field(default_factory=dict)


class HistoryComparison(Comparison):
    def __init__(
        self,
        workspace: Workspace,
        mandates: Sequence[Mandate],
        model: ModelSettings,
        cases: Sequence[StoredBrief],
    ) -> None:
        if reason := why_it_sees_the_present(model):
            raise ModelRankError(f"{reason}, so it would see the outcomes. Name another --model.")
        self._settings = workspace.settings
        self._model = model
        self._router = Router(workspace.settings, workspace.ledger)
        self._sides = [_Side(mandate) for mandate in mandates]
        self._cases: list[StoredBrief] = []
        with workspace.ledger.write() as session:
            self._model_id = pool.register(session, model).id
        with workspace.ledger.read() as session:
            day = clean_dates.clean_date(session, model)
            timed = [(case, case.panel.time, case.groups) for case in cases]
            cases, about_memory = clean_first(timed, day, model, self._settings)
            self._take(session, cases)
            notices = [*self._about_briefs(), about_memory, self._about_cost(session)]
        names = mandates[0].label, mandates[1].label
        super().__init__(names, "ledger", notices, Bill(self._router))

    def run(self) -> Iterator[Step]:
        assert self.bill
        for name, side in zip("ab", self._sides, strict=True):
            yield from (_step(name, answer) for answer in side.answers.values())
            attempts = [self._attempt(side, wakeup) for wakeup in side.to_ask]
            self.bill.cover(attempt.key for attempt in attempts)
            change = partial(_under, side.mandate)
            width = self._settings.replay.concurrency
            with closing(ask_again(self._model.name, attempts, width, change)) as retakes:
                for retake in retakes:
                    answer = retake.answer
                    if retake.searched:
                        answer = Answer("invalid", error="the model searched today's web")
                    side.answers[retake.attempt.wakeup or ""] = answer
                    yield _step(name, answer)

    def result(self) -> Pairing:
        a, b = (list(self._forecasts(side)) for side in self._sides)
        return pair_forecasts(a, b, self._settings.leaderboard.min_groups)

    def _take(self, session: Session, cases: Sequence[StoredBrief]) -> None:
        groups: set[str] = set()
        for case in cases:
            if len(groups) >= max(MAX_GROUPS, self._settings.leaderboard.min_groups):
                break
            wakeup = case.panel.wakeup
            brief = stored_briefs.load(session, wakeup, self._settings.wakeup)
            if brief is None:
                continue
            groups |= case.groups
            self._cases.append(case)
            for side in self._sides:
                changed = _under(side.mandate, brief)
                is_same = changed.messages() == brief.messages()
                if is_same and (stored := _stored_answer(session, case, self._model_id)):
                    side.answers[wakeup] = stored
                else:
                    side.to_ask[wakeup] = changed

    def _attempt(self, side: _Side, wakeup: str) -> Attempt:
        told = digest(side.mandate.front.title, side.mandate.body)
        key = f"trial/again/{wakeup}/{self._model_id}/{told}"
        return Attempt(self._router, key, "trial", wakeup)

    def _about_briefs(self) -> list[str]:
        briefs = count(len(self._cases), "stored brief")
        markets = sum(len(case.markets) for case in self._cases)
        return [
            f"Using {briefs} of the ledger, each with the prices, evidence and notes of its time.",
            *power_notice(markets, groups_in(self._cases), self._settings),
        ]

    def _about_cost(self, session: Session) -> str:
        unpaid = []
        for side in self._sides:
            for wakeup, brief in side.to_ask.items():
                answered = Call.key == self._attempt(side, wakeup).key, Call.status != "error"
                if session.exec(select(Call.id).where(*answered)).first() is None:
                    unpaid.append(brief.tokens)
        read, written = sum(x[0] for x in unpaid), sum(x[1] for x in unpaid)
        usd = estimates.likely_usd(self._model, self._settings, read, written) if unpaid else 0.0
        reused = count(2 * len(self._cases) - len(unpaid), "stored answer")
        return f"Reusing {reused}. {cost_notice(usd, len(unpaid), self._model, self._settings)}"

    def _forecasts(self, side: _Side) -> Iterator[Scorable]:
        for case in self._cases:
            given = side.answers[case.panel.wakeup].value or Forecasts({})
            for market in case.markets:
                if (said := given.probabilities.get(market.id)) is None:
                    continue
                yield Scorable(
                    strategy=case.panel.strategy,
                    market=market.id,
                    time=case.panel.time,
                    version=side.mandate.version,
                    group=market.counted_group,
                    raw=said,
                    calibrated=said,
                    price=case.prices[market.id],
                    outcome=market.outcome or "",
                    question=market.question,
                    reason=given.reasons.get(market.id, ""),
                )


def _under(mandate: Mandate, brief: MarketBrief) -> MarketBrief:
    return replace(brief, title=mandate.front.title, mandate=mandate.body)


def _stored_answer(session: Session, case: StoredBrief, model_id: int) -> Answer[Forecasts] | None:
    """Returns the model's stored answer to this past prompt as it was worded then, or None.

    The model may have answered at the time, or later through `modelrank catch-up`.
    """
    table: Any
    for table in (PanelAnswer, CaughtUpAnswer):
        own = table.wakeup == case.panel.wakeup, table.model_id == model_id
        rows = session.exec(select(table).where(*own, table.market.in_(case.prices))).all()
        if len(rows) < len(case.markets):
            continue
        if rows[0].status == "ok":
            said = {row.market: row.probability for row in rows}
            return Answer("ok", Forecasts(said, {row.market: row.reason for row in rows}))
        if rows[0].status == "hold":
            return Answer("hold")
        fault = "searched the web" if rows[0].status == SEARCHED else "could not be read"
        return Answer("invalid", error=f"its stored answer {fault}")
    return None


def _step(side: str, answer: Answer[Forecasts]) -> Step:
    return Step(side, None if answer.status in ("ok", "hold") else answer.error or answer.status)
