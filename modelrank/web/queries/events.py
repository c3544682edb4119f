"""Reads events as the site shows them, with their legs and every answer to them.

An *event* is one question made of several markets, which are its *legs*. It is either a *choice*
among outcomes, or a *ladder* of thresholds for a number or a date.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, get_args

from sqlalchemy import select
from sqlmodel import Session, col

from modelrank.config.errors import NotFound
from modelrank.display.formats import listed
from modelrank.entrants.event_text import LABEL, factored
from modelrank.leaderboard.event_answers import scores_of
from modelrank.ledger.database import batches
from modelrank.ledger.exclusions import Exclusions
from modelrank.ledger.market_events import StoredEvent, events_of, load_events
from modelrank.ledger.outcomes import status_at
from modelrank.ledger.tables import Forecast, Market, Wakeup
from modelrank.ledger.tables.exclusions import Exclusion
from modelrank.ledger.tables.market_events import EventAnswer, MarketEvent
from modelrank.ledger.tables.panels import SEARCHED, CaughtUpAnswer, PanelAnswer
from modelrank.stats.coherence import TOLERANCE
from modelrank.web.context import Context
from modelrank.web.queries.markets import MarketStatus
from modelrank.web.queries.paging import RowPage, SortOrder

MAX_ANSWERS = 500
EVENTS = SortOrder(MarketEvent, (col(MarketEvent.id),))


@dataclass(frozen=True)
class EventLeg:
    """One market of a larger question: one of its options, or one of its thresholds.

    `outcome` is null until the market is decided. A date's `threshold` is in seconds since 1970.
    """

    market: str
    label: str
    threshold: float | None
    direction: str | None
    price: float
    status: str
    outcome: str | None


@dataclass(frozen=True)
class EventSummary:
    """A question made of several markets, which are its `legs`.

    `status` is that of the leg that is furthest from being paid. An event with a `conflict` is not
    scored, and that field gives the reason.
    """

    id: str
    title: str
    form: Literal["choice", "ladder"]
    exhaustive: bool
    dated: bool
    source: str
    status: str
    closes_at: datetime | None
    conflict: str | None
    legs: list[EventLeg]

    @property
    def winners(self) -> list[EventLeg]:
        return [leg for leg in self.legs if leg.outcome == "YES"]

    @property
    def is_decided(self) -> bool:
        return all(leg.outcome for leg in self.legs)

    @property
    def by_interest(self) -> list[EventLeg]:
        """The question's markets, with the most interesting first.

        A choice among outcomes has its winner first, then its undecided markets by falling price. A
        set of thresholds starts with the one whose price is nearest to 50%.
        """
        if self.form == "choice":
            places = {"YES": 0, None: 1}  # A leg that has lost is no favourite, whatever its price.
            return sorted(self.legs, key=lambda leg: (places.get(leg.outcome, 2), -leg.price))
        return sorted(self.legs, key=lambda leg: abs(leg.price - 0.5))


@dataclass(frozen=True)
class WholeAnswer:
    """One entrant's answer to all the legs (markets) of an event at once.

    `prices` holds the legs that were asked, and `probabilities` those that were answered. If the
    probabilities contradicted each other, `mended_by` is the largest change that was made to one.
    That is not recorded for an answer that was `caught_up` (given later). The scores are null until
    the event is decided. They stay null if the answer was `caught_up`, or is `excluded`, which
    gives the reason.
    """

    time: datetime
    wakeup: str
    strategy: str
    model: str | None
    model_id: int | None
    traded: bool
    on_panel: bool
    probabilities: dict[str, float]
    prices: dict[str, float]
    mended_by: float | None
    reason: str
    brier: float | None
    market_brier: float | None
    excluded: str | None
    caught_up: bool = False


@dataclass(frozen=True)
class EventRecord(EventSummary):
    """A question made of several markets, with its latest 500 answers, newest first."""

    answers: list[WholeAnswer]


def by_market(context: Context, markets: Collection[str]) -> dict[str, EventSummary]:
    """Returns the larger question that each of these markets is part of, if any, by market id."""
    found = _summaries(context, events_of(context.session, markets))
    return {leg.market: event for event in found for leg in event.legs if leg.market in markets}


def page_of(context: Context, after: str | None, limit: int) -> RowPage[EventSummary]:
    where = [col(MarketEvent.stands).is_(True), *EVENTS.older_than(context.session, after)]
    found = EVENTS.first(context.session, where, limit)
    ids = [row.id for row in found.rows]
    stored = sorted(load_events(context.session, ids), key=lambda x: ids.index(x.event.id))
    return RowPage(_summaries(context, stored), found.next)


def record_of(context: Context, name: str) -> EventRecord:
    stored = next(load_events(context.session, [name]), None)
    if stored is None or not stored.stands:
        raise NotFound(f'There is no event "{name}".')
    [summary] = _summaries(context, [stored])
    exclusions = Exclusions(context.session, col(Exclusion.market).in_(stored.states))
    answers = _answers(context, stored, exclusions) + _caught_up(context, stored, exclusions)
    answers.sort(key=lambda answer: answer.time, reverse=True)
    return EventRecord(**vars(summary), answers=answers[:MAX_ANSWERS])


def latest_answers(answers: Sequence[WholeAnswer]) -> list[WholeAnswer]:
    """Returns each entrant's latest answer that gave a probability, in order of name.

    `answers` must be newest first. An algorithm has no model, so its strategy identifies it.
    """
    latest: dict[object, WholeAnswer] = {}
    for answer in answers:
        if answer.probabilities:
            latest.setdefault(answer.model_id or answer.strategy, answer)
    return sorted(latest.values(), key=lambda answer: answer.model or answer.strategy)


def title_of(stored: StoredEvent) -> str:
    """Returns the event's title, or makes one if its source gave none.

    A made title is the wording that its markets' questions share. If that is under three words, it
    is the event's id and its markets' labels.
    """
    event = stored.event
    if event.title:
        return event.title
    labels = [leg.label for leg in event.legs]
    questions = [stored.states[market].question for market in event.markets]
    shared = factored(questions, labels, LABEL)[0].replace(LABEL, "…")
    return shared if len(shared.split()) > 2 else f"{event.id}: {listed(labels, 4)}"


def _summaries(context: Context, events: Sequence[StoredEvent]) -> list[EventSummary]:
    shown: Any = Market.id, Market.status, Market.closes_at, Market.source
    markets: dict[str, Any] = {}
    for batch in batches([market for stored in events for market in stored.states]):
        rows = context.session.execute(select(*shown).where(col(Market.id).in_(batch)))
        markets |= {row.id: row for row in rows}
    return [_summary(stored, markets, context.ledger_time) for stored in events]


def _summary(stored: StoredEvent, markets: dict[str, Any], now: datetime) -> EventSummary:
    event = stored.event
    legs = [
        EventLeg(
            market=leg.id,
            label=leg.label,
            threshold=leg.threshold,
            direction=leg.direction,
            price=stored.states[leg.id].price,
            status=status_at(markets[leg.id], now),
            outcome=stored.states[leg.id].outcome,
        )
        for leg in event.legs
    ]
    closes = [markets[market].closes_at for market in event.markets]
    return EventSummary(
        id=event.id,
        title=title_of(stored),
        form=event.form,
        exhaustive=event.exhaustive,
        dated=event.dated,
        source=markets[event.markets[0]].source,
        status=min((leg.status for leg in legs), key=get_args(MarketStatus).index),
        closes_at=max(closes) if all(closes) else None,
        conflict=stored.conflict,
        legs=legs,
    )


def _answers(context: Context, stored: StoredEvent, exclusions: Exclusions) -> list[WholeAnswer]:
    query = select(EventAnswer, col(Wakeup.strategy)).join(Wakeup)
    query = query.where(col(EventAnswer.event) == stored.event.id)
    query = query.order_by(col(EventAnswer.time).desc(), col(EventAnswer.id).desc())
    # An answer that was both bet on and used to compare entrants has two rows, but is shown once.
    seats: dict[tuple[str, int | None], list[EventAnswer]] = {}
    strategies = {}
    for row, strategy in context.session.execute(query.limit(2 * MAX_ANSWERS)):
        seats.setdefault((row.wakeup, row.model_id), []).append(row)
        strategies[row.wakeup] = strategy
    kept = list(seats.items())[:MAX_ANSWERS]
    reasons = _reasons(context.session, [rows[0] for _, rows in kept])
    sound = None if stored.conflict else stored
    answers = []
    for seat, rows in kept:
        row = rows[0]
        said = zip(row.markets, row.probabilities, strict=True)
        excluded = next(filter(None, (exclusions.reason(x, row) for x in row.markets)), None)
        scores = {} if excluded else scores_of(row, sound)
        answers.append(
            WholeAnswer(
                time=row.time,
                wakeup=row.wakeup,
                strategy=strategies[row.wakeup],
                model=context.label_of(row.model_id),
                model_id=row.model_id,
                traded=not all(each.on_panel for each in rows),
                on_panel=any(each.on_panel for each in rows),
                probabilities={market: chance for market, chance in said if chance is not None},
                prices=dict(zip(row.markets, row.prices, strict=True)),
                mended_by=row.moved if (row.moved or 0) > TOLERANCE else None,
                reason=reasons.get(seat, ""),
                brier=scores.get("brier"),
                market_brier=scores.get("market_brier"),
                excluded=excluded,
            )
        )
    return answers


def _caught_up(context: Context, stored: StoredEvent, exclusions: Exclusions) -> list[WholeAnswer]:
    """Returns the answers to this event that entrants gave later, by `modelrank catch-up`.

    Such an answer is not stored for every market of the event, so it gets no score for the event as
    a whole.
    """
    asked = col(CaughtUpAnswer.market).in_(stored.states), col(CaughtUpAnswer.status) != SEARCHED
    query = select(CaughtUpAnswer, col(Wakeup.strategy), col(Wakeup.prices)).join(Wakeup)
    seats: dict[tuple[str, int, str], list[CaughtUpAnswer]] = {}
    prices = {}
    for row, strategy, shown in context.session.execute(query.where(*asked)):
        seats.setdefault((row.wakeup, row.model_id, strategy), []).append(row)
        prices[row.wakeup] = {market: shown[market] for market in stored.states if market in shown}
    return [
        WholeAnswer(
            time=legs[0].time,
            wakeup=wakeup,
            strategy=strategy,
            model=context.label_of(model_id),
            model_id=model_id,
            traded=False,
            on_panel=True,
            probabilities={x.market: x.probability for x in legs if x.probability is not None},
            prices=prices[wakeup] | {x.market: x.price for x in legs},
            mended_by=None,
            reason=legs[0].reason,
            brier=None,
            market_brier=None,
            excluded=next(filter(None, (exclusions.reason(x.market, x) for x in legs)), None),
            caught_up=True,
        )
        for (wakeup, model_id, strategy), legs in seats.items()
    ]


def _reasons(session: Session, rows: Sequence[EventAnswer]) -> dict[tuple[str, int | None], str]:
    """Returns the reason given with each multi-market answer, keyed by its turn's and model's ids.

    The same reason is stored with each market of an answer, so only the first market's is read.
    """
    firsts = {row.markets[0] for row in rows}
    wakeups = {row.wakeup for row in rows}
    reasons: dict[tuple[str, int | None], str] = {}
    for table in (PanelAnswer, Forecast):
        query = select(col(table.wakeup), col(table.model_id), col(table.reason))
        query = query.where(col(table.market).in_(firsts), col(table.wakeup).in_(wakeups))
        reasons |= {(x.wakeup, x.model_id): x.reason for x in session.execute(query) if x.reason}
    return reasons
