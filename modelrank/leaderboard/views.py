"""Every entrant's latest raw forecast of a market, as it stood after each new one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlmodel import Session, col, select

from modelrank.leaderboard.facts import micros
from modelrank.leaderboard.fetching import Arrays, FetchedColumn, fetch, indexes, time_column
from modelrank.ledger.exclusions import Exclusions, counts
from modelrank.ledger.tables import Forecast, Market
from modelrank.ledger.tables.market_events import EventAnswer, MarketLeg
from modelrank.ledger.tables.panels import PanelAnswer
from modelrank.stats.scores import Floats, Ints


@dataclass(frozen=True)
class Views:
    """A row for each instant at which a market was forecast, by market and then by time.

    `probability` and `said_at` have a column for each entrant, and are NaN until it has answered.
    """

    market: Ints
    time: Ints
    price: Floats
    probability: Floats
    said_at: Floats

    @property
    def entrants(self) -> Ints:
        return np.asarray(np.count_nonzero(~np.isnan(self.probability), axis=1))

    @property
    def median(self) -> Floats:
        # NaN sorts last. This is many times quicker than `nanmedian` on short rows.
        ordered = np.sort(self.probability, axis=1)
        rows = np.arange(len(ordered))
        count = self.entrants
        middle: Floats = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
        return middle

    def where(self, wanted: Any) -> "Views":
        return Views(**{name: column[wanted] for name, column in vars(self).items()})

    def latest(self) -> "Views":
        return self.where(_is_last(self.market))


def load_views(session: Session, markets: list[str], *chosen: Any) -> Views:
    """Reads the entrants' forecasts of the markets that the conditions in `chosen` select.

    `markets` must list the ids of those markets. A market's number is its place in that list.
    """
    numbers = indexes(markets)

    def read(table: Any, probability: Any) -> Arrays:
        columns = {
            "market": FetchedColumn(table.market, object, numbers.__getitem__),
            "model": FetchedColumn(table.model_id, np.int64),
            "time": time_column(session, table.time),
            "price": FetchedColumn(table.price, float),
            "probability": FetchedColumn(probability, float),
        }
        answered = table.model_id.is_not(None), probability.is_not(None), counts(table)
        of_these = table.market == Market.id, *chosen
        return fetch(session, columns, *answered, *of_these, order=table.id)

    panels = read(PanelAnswer, col(PanelAnswer.probability))
    wakeups = read(Forecast, col(Forecast.raw))
    legs = _panel_legs(session, numbers, chosen)
    said = {name: np.concatenate([legs[name], panels[name], wakeups[name]]) for name in panels}
    order = np.lexsort((said["time"], said["market"]))
    return _carried_forward(**{name: column[order] for name, column in said.items()})


def _panel_legs(session: Session, numbers: Mapping[str, int], chosen: Any) -> Arrays:
    """Returns the panels' answers to events, with a row for each leg.

    A leg that is priced near 0 or 1 has no panel row of its own, so it is found only here.
    """
    events = select(MarketLeg.event).join(Market).where(*chosen)
    query = select(EventAnswer).where(col(EventAnswer.on_panel), col(EventAnswer.event).in_(events))
    excluded = Exclusions(session)
    rows = [
        (numbers[market], answer.model_id, micros(answer.time), price, chance)
        for answer in session.exec(query.order_by(col(EventAnswer.id)))
        for market, price, chance in zip(
            answer.markets, answer.prices, answer.probabilities, strict=True
        )
        if market in numbers and chance is not None and not excluded.reason(market, answer)
    ]
    whole = [(name, np.int64) for name in ("market", "model", "time")]
    table = np.array(rows, [*whole, ("price", float), ("probability", float)])
    return {name: table[name] for name in table.dtype.names or ()}


def _carried_forward(
    market: Ints, model: Ints, time: Ints, price: Floats, probability: Floats
) -> Views:
    instants = np.flatnonzero(_is_last(market) | _is_last(time))
    entrants = np.unique(model)
    latest = np.full((len(instants), len(entrants)), np.nan)
    said_at = latest.copy()
    for column, entrant in enumerate(entrants):
        own_rows = np.where(model == entrant, np.arange(len(model)), -1)
        last = np.maximum.accumulate(own_rows)[instants]
        has_answered = (last >= 0) & (market[last] == market[instants])
        latest[has_answered, column] = probability[last[has_answered]]
        said_at[has_answered, column] = time[last[has_answered]]
    return Views(market[instants], time[instants], price[instants], latest, said_at)


def _is_last(values: Ints) -> Any:
    """Returns which values are the last in a run of equal values."""
    return np.diff(values, append=values[-1:] + 1) != 0
