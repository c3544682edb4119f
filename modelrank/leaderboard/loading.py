"""Reads the ledger's markets, bets, forecasts, calls and wakeups into the arrays of `facts`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import Text, cast, select
from sqlmodel import Session, col, func

from modelrank.config.entrants import Competitor
from modelrank.leaderboard import facts
from modelrank.leaderboard.answers import PanelRecord, load_panels
from modelrank.leaderboard.facts import NO_MODEL, load_strategies
from modelrank.leaderboard.fetching import BATCH, FetchedColumn, fetch, indexes, time_column
from modelrank.ledger.exclusions import counts
from modelrank.ledger.outcomes import DECIDED, YES_OR_NO, yes_value
from modelrank.ledger.own_orders import moved_markets
from modelrank.ledger.tables import Bet, Call, Forecast, Market, Wakeup
from modelrank.ledger.tables.exchange import COUNTED_GROUP
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.router import spend
from modelrank.router.purposes import RANKED


@dataclass(frozen=True)
class Facts:
    strategies: facts.StrategyFacts
    markets: facts.Markets
    record: facts.Record
    panels: PanelRecord


def load(session: Session, entrants: Sequence[Competitor]) -> Facts:
    """Reads every row that a board may count. `entrants` are those in today's settings."""
    panels = load_panels(session, entrants)
    strategies = panels.strategies
    market_ids, markets = _markets(session)
    reader = Reader(session, indexes(strategies.id), indexes(market_ids))
    forecasts = reader.forecasts(markets)
    calls, charges = reader.calls()
    record = facts.Record(reader.bets(), forecasts, calls, reader.wakeups(), charges)
    return Facts(strategies, markets, record, panels)


def load_bets(session: Session, *where: Any) -> tuple[facts.Bets, facts.Markets]:
    """Reads the bets that match `where`, and only the markets that those bets are on."""
    market_ids, markets = _markets(
        session, col(Market.id).in_(select(col(Bet.market)).where(*where))
    )
    reader = Reader(session, indexes(load_strategies(session).id), indexes(market_ids))
    return reader.bets(*where), markets


def _markets(session: Session, *where: Any) -> tuple[list[str], facts.Markets]:
    briefed = select(func.min(PanelAnswer.closes_at)).where(
        col(PanelAnswer.market) == Market.id, counts(PanelAnswer)
    )
    close = func.coalesce(briefed.scalar_subquery(), Market.closes_at, Market.created_at)
    columns = {
        "id": FetchedColumn(Market.id, object),
        "outcome": FetchedColumn(Market.outcome, object),
        "probability": FetchedColumn(Market.resolution_probability, object),
        "group": FetchedColumn(COUNTED_GROUP, object, facts.group_code),
        "price": FetchedColumn(Market.price, float),
        "liquidity": FetchedColumn(Market.liquidity, float),
        "decided": FetchedColumn(DECIDED, bool),
        "paid": FetchedColumn(col(Market.status) == "paid", bool),
        "scored": FetchedColumn(DECIDED & YES_OR_NO, bool),
        "decided_at": time_column(session, func.coalesce(Market.decided_at, Market.created_at)),
        "closes_at": time_column(session, close),
    }
    found = fetch(session, columns, *where)
    yes_pays = np.array(list(map(yes_value, found.pop("outcome"), found.pop("probability"))), float)
    return found.pop("id").tolist(), facts.Markets(**found, yes_pays=yes_pays)


@dataclass(frozen=True)
class Reader:
    """Reads the ledger's rows into arrays.

    `strategies` and `markets` map each id to the number that stands for it in the arrays.
    """

    session: Session
    strategies: Mapping[str, int]
    markets: Mapping[str, int]

    def bets(self, *where: Any) -> facts.Bets:
        columns = self._who(Bet, Bet.position_opened_at) | {
            "market": FetchedColumn(Bet.market, object, self.markets.__getitem__),
            "yes": FetchedColumn(col(Bet.side) == "YES", bool),
            "stake": FetchedColumn(Bet.stake, float),
            "shares": FetchedColumn(Bet.shares, float),
            "price": FetchedColumn(Bet.price_before, float),
        }
        return facts.Bets(**fetch(self.session, columns, counts(Bet), *where, order=Bet.id))

    def forecast_columns(self) -> dict[str, FetchedColumn]:
        return self._who(Forecast, Forecast.time) | {
            "market": FetchedColumn(Forecast.market, object, self.markets.__getitem__),
            "raw": FetchedColumn(Forecast.raw, float),
            "calibrated": FetchedColumn(Forecast.calibrated, float),
            "price": FetchedColumn(Forecast.price, float),
        }

    def forecasts(self, markets: facts.Markets) -> facts.Scored:
        """Returns the scored forecasts, without those made after our own order moved the price."""
        found = fetch(self.session, self.forecast_columns(), counts(Forecast))
        forecasts = facts.scored(facts.ForecastRows(**found), markets)
        moved_at = np.full(len(self.markets), np.iinfo(np.int64).max)
        for market, time in moved_markets(self.session).items():
            moved_at[self.markets[market]] = facts.micros(time)
        return forecasts.where(forecasts.time <= moved_at[forecasts.market])

    def calls(self) -> tuple[facts.Calls, facts.Charges]:
        asked = select(cast(Wakeup.markets, Text)).where(col(Wakeup.id) == Call.wakeup)
        columns = self._who(Call, Call.time) | {
            "model": FetchedColumn(func.coalesce(spend.ENTRANT, NO_MODEL), np.int64),
            "paid_to": FetchedColumn(func.coalesce(Call.model_id, NO_MODEL), np.int64),
            **{s: FetchedColumn(col(Call.status) == s, bool) for s in ("hold", "invalid", "error")},
            "billed": FetchedColumn(spend.BILLED, bool),
            "cost": FetchedColumn(spend.COST, float),
            "at_list_price": FetchedColumn(col(Call.cost_source) == "list", bool),
            "asked": FetchedColumn(func.coalesce(asked.scalar_subquery(), "[]"), object),
        }
        found = fetch(self.session, columns, col(Call.purpose).in_(RANKED))
        lists = found.pop("asked")
        calls = facts.Calls(**found)
        return calls, self._charges(calls.where(calls.billed), lists[calls.billed].tolist())

    def _charges(self, billed: facts.Calls, lists: list[str]) -> facts.Charges:
        """Returns a row for each billed call and each market that it asked about.

        `lists` holds the markets of each call as JSON, which is parsed fastest in bulk.
        """
        sizes: list[int] = []
        markets: list[int] = []
        for start in range(0, len(lists), BATCH):
            asked = json.loads(f"[{','.join(lists[start : start + BATCH])}]")
            sizes += map(len, asked)
            markets += map(self.markets.__getitem__, chain.from_iterable(asked))
        count = np.array(sizes, np.int64)
        return facts.Charges(
            model=billed.model.repeat(count),
            strategy=billed.strategy.repeat(count),
            time=billed.time.repeat(count),
            market=np.array(markets, np.int64),
            call_cost=billed.cost.repeat(count),
            markets_asked=count.repeat(count),
        )

    def wakeups(self) -> facts.WakeupRows:
        failed = {"failed": FetchedColumn(col(Wakeup.status) == "failed", bool)}
        return facts.WakeupRows(**fetch(self.session, self._who(Wakeup, Wakeup.time) | failed))

    def _who(self, table: Any, time: Any) -> dict[str, FetchedColumn]:
        return {
            "model": FetchedColumn(func.coalesce(table.model_id, NO_MODEL), np.int64),
            "strategy": FetchedColumn(table.strategy, object, self.strategies.__getitem__),
            "time": time_column(self.session, time),
        }
