"""Reads panel rows into arrays, and scores them.

A *panel row* is one entrant's answer about one market of a brief that every entrant was given. Its
*skill* is the price's Brier score less its own. Its *paper profit* is what it would have won as the
only bet of a fresh strategy.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sqlmodel import Session, case, col, func, select, true

from modelrank.config.entrants import Competitor
from modelrank.leaderboard.event_answers import EventAnswers, load_event_answers
from modelrank.leaderboard.facts import ArrayRows, Flags, StrategyFacts
from modelrank.leaderboard.fetching import (
    Arrays,
    FetchedColumn,
    Numbering,
    fetch,
    indexes,
    time_column,
)
from modelrank.leaderboard.hindsight import remembered
from modelrank.leaderboard.paper import paper_profits
from modelrank.ledger import exclusions
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.own_orders import first_order_time
from modelrank.ledger.tables import Call, Market, Strategy, Wakeup
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.ledger.tables.panels import SEARCHED, CaughtUpAnswer, PanelAnswer
from modelrank.router import spend
from modelrank.stats.margins import Tally, tally
from modelrank.stats.scores import Floats, Ints, brier

Score = Literal["skill", "paper_profit"]
# A tape's category, or else that of the strategy whose brief it was.
SUBJECT = func.coalesce(Market.category, Strategy.category, "other")
TABLES: tuple[Any, Any] = (PanelAnswer, CaughtUpAnswer)


@dataclass(frozen=True)
class Answers(ArrayRows):
    """Panel rows in ledger order, with one array for each column.

    `market` and `group` are numbered from 0, among these rows alone. Scores are NaN until the
    market is decided YES or NO. A score's *swing* is its value if YES less its value if NO.
    """

    id: Ints  # in its own table
    caught_up: Flags  # given later, to the stored brief
    market: Ints
    group: Ints
    subject: Ints  # a place in `PanelRecord.subjects`
    closes_at: Ints  # as the brief knew it; the brief's own time where it knew none
    has_close: Flags
    due: Ints  # when it began to count, or is expected to
    price: Floats
    probability: Floats  # NaN for a hold or an unreadable reply
    outcome: Floats  # 1 for YES and 0 for NO
    cost: Floats  # NaN where unknown
    skill: Floats
    skill_swing: Floats
    paper_profit: Floats
    paper_profit_swing: Floats

    def counts(self, now: int) -> Flags:
        """Returns which rows are scored and past their close, and so count on a board.

        Markets that end early are mostly surprises to YES, so counting them at once would be
        biased.
        """
        return ~np.isnan(self.skill) & (self.closes_at <= now)

    def tally(
        self, score: Score, chosen: Flags | None = None, *, per_usd: bool = False
    ) -> Tally | None:
        """Returns the mean of a score over the `chosen` rows, or with `per_usd` its sum per dollar.

        The rows must be those of one model, and must all count.
        """
        rows = slice(None) if chosen is None else np.flatnonzero(chosen)
        return tally(
            score=getattr(self, score)[rows],
            size=self.cost[rows] if per_usd else 1.0,
            group=self.group[rows],
            market=self.market[rows],
            swing=getattr(self, f"{score}_swing")[rows],
            price=self.price[rows],
        )

    def shared_with(self, other: "Answers") -> Flags:
        return np.isin(self.market, other.market)


@dataclass(frozen=True)
class PanelRecord:
    answers: Answers
    subjects: list[str]
    events: EventAnswers  # answers to events, whether or not they were given on a panel


def joined(row: Any) -> tuple[Any, ...]:
    """Returns the conditions that join a row of one of `TABLES` to its market and strategy.

    They also drop the rows of a model that searched the web, which are never scored.
    """
    return (
        row.market == Market.id,
        row.wakeup == Wakeup.id,
        col(Wakeup.strategy) == Strategy.id,
        row.status != SEARCHED,
    )


def counted_rows(session: Session, entrants: Sequence[Competitor]) -> dict[Any, Any]:
    """Returns, for each of `TABLES`, the SQL condition that a board counts one of its rows.

    `entrants` is the pool in today's settings, whose clean dates decide on caught-up rows.
    """
    return {
        PanelAnswer: exclusions.counts(PanelAnswer),
        CaughtUpAnswer: exclusions.counts(CaughtUpAnswer) & ~remembered(session, entrants),
    }


def load_panels(
    session: Session,
    strategies: StrategyFacts,
    entrants: Sequence[Competitor],
    *,
    excluded_too: bool = False,
) -> PanelRecord:
    """Reads every panel row that counts: the live ones, and then those that were caught up."""
    wanted = dict.fromkeys(TABLES, true()) if excluded_too else counted_rows(session, entrants)
    names: dict[str, Numbering] = defaultdict(Numbering)
    live, late = (_load_rows(session, table, strategies, names, wanted[table]) for table in TABLES)
    found = {name: np.concatenate([live.pop(name), late[name]]) for name in late}
    found["due"] = np.maximum(found["closes_at"], found.pop("decided_at"))
    found |= scores(found["probability"], found["price"], found["outcome"])
    return PanelRecord(
        Answers(**found), list(names["subject"]), load_event_answers(session, strategies)
    )


def _load_rows(
    session: Session,
    row: Any,
    strategies: StrategyFacts,
    names: dict[str, Numbering],
    wanted: Any,
) -> Arrays:
    attempts = Numbering()
    unmoved = row.time <= func.coalesce(first_order_time(Market.id), row.time)
    outcome = case(
        (DECIDED & YES_OR_NO & unmoved, case((col(Market.outcome) == "YES", 1), else_=0))
    )
    columns = {
        "id": FetchedColumn(row.id, np.int64),
        "model": FetchedColumn(row.model_id, np.int64),
        "strategy": FetchedColumn(Wakeup.strategy, object, indexes(strategies.id).__getitem__),
        "time": time_column(session, row.time),
        "market": FetchedColumn(row.market, object, names["market"].__getitem__),
        "group": FetchedColumn(COUNTED_GROUP, object, names["group"].__getitem__),
        "subject": FetchedColumn(SUBJECT, object, names["subject"].__getitem__),
        "closes_at": time_column(session, func.coalesce(row.closes_at, row.time)),
        "has_close": FetchedColumn(row.closes_at.is_not(None), bool),
        "price": FetchedColumn(row.price, float),
        "probability": FetchedColumn(row.probability, float),
        "attempt": FetchedColumn(row.attempt, object, attempts.__getitem__),
        "markets_asked": FetchedColumn(row.markets_asked, float),
        "outcome": FetchedColumn(outcome, float),
        "decided_at": time_column(session, func.coalesce(Market.decided_at, row.time)),
    }
    found = fetch(session, columns, *joined(row), wanted, order=row.id)
    bills = (
        spend.by_attempt(session, attempts, col(Call.wakeup).in_(select(row.wakeup)))
        if attempts
        else {}
    )
    of_attempt = np.array([bills[attempt] for attempt in attempts], float)
    found["cost"] = of_attempt[found.pop("attempt")] / found.pop("markets_asked")
    found["caught_up"] = np.full(len(found["id"]), row is CaughtUpAnswer)
    return found


def scores(probability: Floats, price: Floats, outcome: Floats) -> Arrays:
    """Returns the score columns of `Answers`. A row with no probability has a skill of 0."""
    said = np.where(np.isnan(probability), price, probability)
    if_yes, if_no = paper_profits(said, price)
    return {
        "skill": brier(price, outcome) - brier(said, outcome),
        "skill_swing": 2 * (said - price),
        "paper_profit": outcome * if_yes + (1 - outcome) * if_no,
        "paper_profit_swing": if_yes - if_no,
    }
