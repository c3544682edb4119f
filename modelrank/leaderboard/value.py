"""Measures a model's *value*: its profit on bets for each dollar spent on the same markets."""

from dataclasses import dataclass

import numpy as np

from modelrank.leaderboard import figures
from modelrank.leaderboard.facts import Markets, Record
from modelrank.leaderboard.figures import Holdings
from modelrank.leaderboard.races import Pace, pace_of
from modelrank.stats.margins import Tally, tally
from modelrank.stats.scores import Floats, Ints


@dataclass(frozen=True)
class Value:
    """One model's value and how fast its record grows.

    `tally` is None until a market that cost something counts.
    """

    tally: Tally | None
    pace: Pace


def value_of(record: Record, held: Holdings, markets: Markets, group: Ints, now: int) -> Value:
    """Returns the value of one model, from its record and its holdings by market.

    `group` gives the group of each market, numbered from 0.
    """
    size = len(group)
    charges = record.charges
    first_asked = np.full(size, np.iinfo(np.int64).max)
    np.minimum.at(first_asked, charges.market, charges.time)
    np.minimum.at(first_asked, record.bets.market, record.bets.time)
    met = np.flatnonzero(first_asked < np.iinfo(np.int64).max)
    counts = markets.scored[met] & (markets.closes_at[met] <= now)
    rows = met[counts]

    def of_rows(market: Ints, amounts: Floats) -> Floats:
        return np.bincount(market, amounts, size)[rows].astype(float)

    found = tally(
        score=of_rows(held.market, figures.marked(held, markets)["resolved"]),
        size=of_rows(charges.market, charges.call_cost / charges.markets_asked),
        group=group[rows],
        market=rows,
        swing=of_rows(held.market, held.yes - held.no),
        price=of_rows(held.market, held.price),
    )
    due = np.maximum(markets.closes_at[met], markets.decided_at[met])
    return Value(found, pace_of(first_asked[met], due, group[met], counts, now))
