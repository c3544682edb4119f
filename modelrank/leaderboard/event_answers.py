"""Reads and scores whole answers to events. method.md states each rule.

An *event* is one question whose *legs* are markets. At most one leg of a *choice* ends YES, and the
legs of a *ladder* are thresholds on one number or date.
"""

from dataclasses import dataclass, fields, replace
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select
from sqlmodel import Session, col

from modelrank.leaderboard.facts import NO_MODEL, ArrayRows, Flags, StrategyFacts, micros
from modelrank.leaderboard.fetching import Numbering, indexes
from modelrank.ledger.exclusions import Exclusions, counts
from modelrank.ledger.market_events import StoredEvent, load_events
from modelrank.ledger.tables import Market, Wakeup
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.ledger.tables.market_events import EventAnswer, MarketLeg
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.stats.coherence import TOLERANCE
from modelrank.stats.event_scores import choice_brier, choice_log_loss, ladder_score
from modelrank.stats.margins import Lead, lead_between, tally
from modelrank.stats.scores import Floats, Ints, time_weights

# The NumPy type of the values in each kind of column.
_KINDS: dict[Any, Any] = {Ints: np.int64, Flags: bool, Floats: float, NDArray[np.object_]: object}


@dataclass(frozen=True, order=True)
class Conflict:
    """A multi-market question whose outcomes cannot all be right, as when two options both won."""

    event: str
    reason: str


@dataclass(frozen=True)
class EventAnswers(ArrayRows):
    """Answers to events in ledger order, with one array for each column.

    An event is one question made of several markets, its legs. An answer's scores are NaN until
    every leg that was asked is decided YES or NO.
    """

    wakeup: Ints
    event: Ints
    group: Ints  # shared by the same event on different exchanges
    decided_at: Ints  # when the last of its markets was decided
    closes_at: Ints  # its markets' latest close, as known when all entrants were asked
    is_choice: Flags
    on_panel: Flags
    # The largest change that was needed to make its probabilities consistent. It is NaN if the
    # entrant declined to forecast, or its reply was unreadable.
    moved: Floats
    brier: Floats
    market_brier: Floats
    log_loss: Floats  # NaN unless the event is a choice among outcomes
    # Its weight in the board's means. It is 0 if the answer is not scored, or if it is `on_panel`,
    # which means recorded to compare entrants and not to bet on.
    weight: Floats
    conflict: NDArray[np.object_]  # its event's Conflict, or None


@dataclass(frozen=True, kw_only=True)
class EventFigures:
    choices: int = 0
    choice_brier: float | None = None
    choice_log_loss: float | None = None
    market_choice_brier: float | None = None
    ladders: int = 0
    ladder_brier: float | None = None
    market_ladder_brier: float | None = None
    event_answers: int = 0
    mended_answers: int = 0
    mended_by: float | None = None


def load_event_answers(session: Session, strategies: StrategyFacts) -> EventAnswers:
    events = {stored.event.id: stored for stored in load_events(session)}
    conflicts = {name: Conflict(name, why) for name, x in events.items() if (why := x.conflict)}
    sound = {name: stored for name, stored in events.items() if name not in conflicts}
    last_close = select(col(MarketLeg.event), func.max(PanelAnswer.closes_at))
    last_close = last_close.join(PanelAnswer, col(PanelAnswer.market) == MarketLeg.market)
    last_close = last_close.where(counts(PanelAnswer))
    closes = dict(session.execute(last_close.group_by(col(MarketLeg.event))).all())
    groups = dict(session.execute(select(col(MarketLeg.event), COUNTED_GROUP).join(Market)).all())
    table: Any = EventAnswer.__table__  # type: ignore[attr-defined]
    query = select(table, col(Wakeup.strategy)).join(Wakeup).order_by(col(EventAnswer.id))
    excluded = Exclusions(session)
    strategy = indexes(strategies.id)
    wakeups = Numbering()
    numbers = Numbering()
    group_numbers = Numbering()
    rows = [
        {
            "model": row.model_id or NO_MODEL,
            "strategy": strategy[row.strategy],
            "time": micros(row.time),
            "wakeup": wakeups[row.wakeup],
            "event": numbers[row.event],
            "group": group_numbers[groups.get(row.event, row.event)],
            "closes_at": micros(closes.get(row.event) or row.time),
            "is_choice": row.form == "choice",
            "on_panel": row.on_panel,
            "moved": row.moved,
            "decided_at": 0,
            "conflict": conflicts.get(row.event),
        }
        | scores_of(row, sound.get(row.event))
        for row in session.execute(query)
        if not any(excluded.reason(market, row) for market in row.markets)
    ]
    columns = {
        field.name: np.array([row.get(field.name) for row in rows], _KINDS[field.type])
        for field in fields(EventAnswers)
    }
    return _weighted(EventAnswers(**columns))


def scores_of(row: Any, stored: StoredEvent | None) -> dict[str, float]:
    """Returns the scores of one answer to a multi-market question, or {} if it cannot be scored.

    A market that was given no probability is scored as if its price had been given.
    """
    outcomes = []
    times = []
    for market in row.markets:
        leg = stored.states.get(market) if stored else None
        if not (leg and leg.outcome in ("YES", "NO") and leg.decided_at):
            return {}
        outcomes.append(float(leg.outcome == "YES"))
        times.append(leg.decided_at)
    if min(times) <= row.time:
        return {}
    said = [
        x if x is not None else price
        for x, price in zip(row.probabilities, row.prices, strict=True)
    ]
    score = choice_brier if row.form == "choice" else ladder_score
    return {
        "decided_at": micros(max(times)),
        "brier": score(said, outcomes),
        "market_brier": score(row.prices, outcomes),
        "log_loss": choice_log_loss(said, outcomes) if row.form == "choice" else nan,
    }


def _weighted(rows: EventAnswers) -> EventAnswers:
    scored = ~np.isnan(rows.brier) & ~rows.on_panel
    kept = rows.where(scored)
    series = np.unique(kept.strategy * len(rows) + kept.event, return_inverse=True)[1]
    ends = np.zeros(len(kept), np.int64)
    np.maximum.at(ends, series, kept.decided_at)
    weight = np.zeros(len(rows))
    weight[scored] = time_weights(series, kept.time, ends[series])
    return replace(rows, weight=weight)


def event_figures(rows: EventAnswers) -> EventFigures:
    choices = rows.where((rows.weight > 0) & rows.is_choice)
    ladders = rows.where((rows.weight > 0) & ~rows.is_choice)
    # An answer that was both bet on and used to compare entrants has two rows, but counts once.
    once = np.unique(np.c_[rows.model, rows.wakeup, rows.event], axis=0, return_index=True)[1]
    moved = rows.moved[once]
    mended = moved[moved > TOLERANCE]
    return EventFigures(
        choices=len(choices),
        choice_brier=_mean(choices.brier, choices.weight),
        choice_log_loss=_mean(choices.log_loss, choices.weight),
        market_choice_brier=_mean(choices.market_brier, choices.weight),
        ladders=len(ladders),
        ladder_brier=_mean(ladders.brier, ladders.weight),
        market_ladder_brier=_mean(ladders.market_brier, ladders.weight),
        event_answers=int((~np.isnan(moved)).sum()),
        mended_answers=len(mended),
        mended_by=_mean(mended),
    )


def conflicts_in(rows: EventAnswers) -> list[Conflict]:
    return sorted(set(filter(None, rows.conflict)))


def event_lead(rows: EventAnswers, a: int, b: int, now: int) -> Lead | None:
    """Returns how much lower model `a`'s Brier score is than `b`'s, on events that both answered.

    An event is one question made of several markets. If both models were asked it together more
    than once, only the first time is used.
    """
    counted = rows.where(rows.on_panel & ~np.isnan(rows.brier) & (rows.closes_at <= now))
    seats: dict[tuple[int, int], dict[int, float]] = {}
    for event, time, model, brier in zip(
        counted.event, counted.time, counted.model, counted.brier, strict=True
    ):
        seats.setdefault((event, time), {}).setdefault(model, brier)
    pairs: dict[int, tuple[float, float]] = {}
    for (event, _), scores in sorted(seats.items()):
        if a in scores and b in scores:
            pairs.setdefault(event, (scores[a], scores[b]))
    of_a, of_b = np.reshape(list(pairs.values()), (-1, 2)).T
    group_of = dict(zip(counted.event, counted.group, strict=True))
    groups = np.array([group_of[event] for event in pairs], np.int64)
    return lead_between(tally(of_b, group=groups), tally(of_a, group=groups))


def _mean(values: Floats, weights: Floats | None = None) -> float | None:
    return float(np.average(values, weights=weights)) if len(values) else None
