"""Reads panel rows into arrays, and scores them.

A *panel row* is one entrant's answer about one market, on a question that every entrant was given
alike. Its *skill* is the price's Brier score less its own. Its *paper profit* is what it would have
won as the only bet of a fresh strategy.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sqlmodel import Session, case, col, func, select, true

from modelrank.config.entrants import Competitor
from modelrank.config.trading import Exchange, Sizing, Strategies
from modelrank.leaderboard.event_answers import EventAnswers, load_event_answers
from modelrank.leaderboard.facts import ArrayRows, Flags, StrategyFacts, load_strategies
from modelrank.leaderboard.fetching import (
    Arrays,
    FetchedColumn,
    Numbering,
    fetch,
    indexes,
    time_column,
)
from modelrank.leaderboard.hindsight import remembered
from modelrank.ledger import exclusions
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO
from modelrank.ledger.own_orders import first_order_time
from modelrank.ledger.tables import Call, Market, Strategy, Wakeup
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.ledger.tables.panels import SEARCHED, CaughtUpAnswer, PanelAnswer
from modelrank.ledger.windows import Span
from modelrank.market.amm import MAX_PRICE, MIN_PRICE, SLACK
from modelrank.router import spend
from modelrank.stats.margins import Tally, tally
from modelrank.stats.scores import Floats, Ints, brier

Score = Literal["skill", "paper_profit"]
# A market's subject is its own category, or else that of the strategy which asked about it.
SUBJECT = func.coalesce(Market.category, Strategy.category, "other")
TABLES: tuple[Any, Any] = (PanelAnswer, CaughtUpAnswer)
NO_PANELS = "No panel is on record, in which every model answers the same question."

# What an answer would have won as a bet (its paper profit) is worked out with these defaults and
# never the user's settings, so that it means the same on every ledger.
RULES = Sizing()
BANKROLL = Strategies().starting_cash
LIQUIDITY = Exchange().liquidity


@dataclass(frozen=True)
class Answers(ArrayRows):
    """Answers to the questions that all entrants were asked, in ledger order, an array per column.

    `market` and `group` are numbered from 0, among these rows alone. Scores are NaN until the
    market is decided YES or NO. A score's *swing* is its value if YES less its value if NO.
    """

    id: Ints  # in `PanelAnswer`, or in `CaughtUpAnswer` if `caught_up`
    caught_up: Flags  # given later, to the stored question
    market: Ints
    group: Ints
    subject: Ints  # a place in `PanelRecord.subjects`
    closes_at: Ints  # as known when it was asked; the time of asking if none was known
    has_close: Flags
    due: Ints  # when it joins the board's scores: the later of its close and its outcome
    price: Floats
    probability: Floats  # NaN if the entrant declined, or its reply was unreadable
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

    def counted(self, now: int) -> "Answers":
        return self.where(self.counts(now))

    def by_model(self) -> dict[int, "Answers"]:
        """Returns each model's rows, in order of its id."""
        return {model_id: self.of_model(model_id) for model_id in np.unique(self.model).tolist()}

    def tally(
        self, score: Score, chosen: Flags | None = None, *, per_usd: bool = False
    ) -> Tally | None:
        """Returns the mean of a score over the `chosen` rows, or with `per_usd` its sum per dollar.

        The rows must be those of one model. The chosen ones must be scored and past their close.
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
    """All the ledger's answers on panels, in which every entrant is asked the same question."""

    answers: Answers
    subjects: list[str]
    events: EventAnswers  # answers to multi-market questions, whether on a panel or not
    strategies: StrategyFacts

    def answers_in(self, span: Span, models: list[int], *, all_time: bool = False) -> Answers:
        """Returns the answers of these models that the board of this span of time covers."""
        covered = self.strategies.in_view(all_time=all_time)
        return self.answers.within(span.of_panels, covered, models)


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

    Excluded answers do not count, nor do late answers whose outcomes the model may remember from
    its training. `entrants`, from today's settings, says when each one's training ended.
    """
    return {
        PanelAnswer: exclusions.counts(PanelAnswer),
        CaughtUpAnswer: exclusions.counts(CaughtUpAnswer) & ~remembered(session, entrants),
    }


def load_panels(
    session: Session, entrants: Sequence[Competitor], *, excluded_too: bool = False
) -> PanelRecord:
    """Reads the answers to questions that were put to every entrant.

    Those given at the time come first, then those given later. Answers that were no fair test are
    left out, unless `excluded_too` is set.
    """
    strategies = load_strategies(session)
    wanted = dict.fromkeys(TABLES, true()) if excluded_too else counted_rows(session, entrants)
    names: dict[str, Numbering] = defaultdict(Numbering)
    live, late = (_load_rows(session, table, strategies, names, wanted[table]) for table in TABLES)
    found = {name: np.concatenate([live.pop(name), late[name]]) for name in late}
    found["due"] = np.maximum(found["closes_at"], found.pop("decided_at"))
    found |= scores(found["probability"], found["price"], found["outcome"])
    events = load_event_answers(session, strategies)
    return PanelRecord(Answers(**found), list(names["subject"]), events, strategies)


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
    bills = costs_of_attempts(session, row, attempts)
    of_attempt = np.array([bills[attempt] for attempt in attempts], float)
    found["cost"] = of_attempt[found.pop("attempt")] / found.pop("markets_asked")
    found["caught_up"] = np.full(len(found["id"]), row is CaughtUpAnswer)
    return found


def costs_of_attempts(session: Session, row: Any, attempts: Collection[str]) -> dict[str, float]:
    """Returns the cost of all the calls of each attempt, or NaN where that is unknown.

    An attempt is one entrant's try at one question. `row` is the one of `TABLES` that names them.
    """
    of_table = col(Call.wakeup).in_(select(row.wakeup))
    return spend.by_attempt(session, attempts, of_table) if attempts else {}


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


def paper_profits(probability: Floats, price: Floats) -> tuple[Floats, Floats]:
    """Returns what a bet on each probability would win if the outcome is YES, and if it is NO.

    Each is sized as a new strategy's only bet. This repeats `agents.sizing.decide` and the fill for
    whole arrays, since a call for each row would be slow. A test checks that the two agree.
    """
    yes = probability > price
    chance = np.where(yes, probability, 1 - probability)
    share_price = np.where(yes, price, 1 - price)
    other = LIQUIDITY * np.sqrt(share_price / (1 - share_price))
    own = LIQUIDITY**2 / other
    belief = np.clip(chance, MIN_PRICE, MAX_PRICE)
    to_reach_belief = LIQUIDITY * np.sqrt(belief / (1 - belief)) - other
    stake = np.minimum(_kelly(chance, own, other), to_reach_belief)
    stake = np.minimum(stake, RULES.market_cap * BANKROLL)
    in_band = (price >= RULES.min_open_price - SLACK) & (price <= RULES.max_open_price + SLACK)
    has_edge = np.abs(probability - price) >= RULES.min_edge - SLACK
    stake = np.where(in_band & has_edge & (stake >= RULES.min_stake), stake, 0.0)
    won = own * stake / (other + stake)
    return np.where(yes, won, 0.0 - stake), np.where(yes, 0.0 - stake, won)


def _kelly(chance: Floats, own: Floats, other: Floats) -> Floats:
    wealth = RULES.kelly_fraction * BANKROLL
    k = LIQUIDITY**2
    linear = (2 * chance - 1) * k
    root = np.sqrt(linear**2 + 4 * chance * (1 - chance) * (wealth + own) * (wealth + other) * k)
    stake: Floats = 2 * chance * k * (wealth + other) / (linear + root) - other
    return stake
