"""Combines the models' forecasts into indices of their mood, the *Outlook*, and a joint vote.

Each *cell*, which is one forecast horizon on one kind of chart, is combined separately. A *vote* is
a model's latest valid forecast, or *call*, on a coin. Its weight grows with its confidence and with
the model's recent accuracy, and halves with each horizon of age. `columns.INDICES` says what each
index means.

The *council* is the models voting together, and its vote is called Smart Consensus. There a vote's
weight rests only on the model's accuracy in the calls that had settled when it was cast.
"""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from modelrank.config.grid import Scoring
from modelrank.grid.calls import OK, SIDE_NAMES, SIDES, Flags, groups
from modelrank.grid.cells import CELLS, DAY, moment
from modelrank.grid.rates import Rate, TimeBlocks
from modelrank.grid.settlement import ScoredCalls
from modelrank.grid.standings import accuracy
from modelrank.stats.scores import Floats, Ints

# Weights that should cancel exactly can leave a rounding error, which must count as a tie.
TIE = 1e-12
# The models' mood is called Sideways while their sentiment, which runs from −100 (all short) to 100
# (all long), is nearer to 0 than this.
BAND = 20
# A model's latest forecast is left out of the indices once it is this many forecast horizons older
# than the newest, or `trailing_days` if that is longer. Its weight is then at most a thousandth,
# but the Conviction index ignores weights and would still count it in full.
RETIRED_AFTER_HORIZONS = 10


@dataclass(frozen=True)
class OutlookReading:
    """Indices that sum up the models' latest forecasts for one horizon and kind of chart.

    `n` counts those forecasts, and `slot` is the hour of the newest. `expected_move` is in percent.
    """

    n: int
    slot: datetime
    sentiment: float
    mood: str
    shares: dict[str, float]
    consensus: float
    expected_move: float | None
    conviction: float
    disagreement: float
    smart_consensus: str


class GridOutlook:
    """Computes indices of the models' mood at `time`, ignoring what was asked or settled later."""

    def __init__(self, scored: ScoredCalls, time: int, rules: Scoring) -> None:
        self._calls = scored[(scored.status == OK) & (scored.slot <= time)]
        self._time, self._rules = time, rules
        self._usual, self._spread = self._habits()

    def reading(self, cell: int, instrument: int | None = None) -> OutlookReading | None:
        """Returns the indices for one horizon and chart (`cell`), or None without forecasts.

        They cover one instrument, or all of them if `instrument` is None.
        """
        history = self._calls[self._calls.cell == cell]
        votes = self._latest(history, instrument, CELLS[cell].seconds)
        if not len(votes):
            return None
        weights, z = self._weights(history, votes), self._z(votes)
        shares = side_shares(votes.side, weights)
        sentiment = 100 * (shares["long"] - shares["short"])
        coins = [rows for _, rows in groups(votes.instrument)]
        splits = [disagreement(side_shares(votes.side[rows], weights[rows])) for rows in coins]
        trades = votes.side != 0
        return OutlookReading(
            n=len(votes),
            slot=moment(votes.slot.max()),
            sentiment=sentiment,
            mood=mood(sentiment),
            shares=shares,
            consensus=100 * max(shares.values()),
            expected_move=weighted_median(votes.take_profit[trades], weights[trades]),
            conviction=float(np.mean([50 + 25 * z[rows].mean() for rows in coins])),
            disagreement=float(np.mean(splits)),
            smart_consensus=self._smart(history, votes[votes.slot == votes.slot.max()]),
        )

    def _latest(self, history: ScoredCalls, instrument: int | None, horizon: int) -> ScoredCalls:
        """Returns each model's latest forecast on each instrument, unless it is too old."""
        calls = history if instrument is None else history[history.instrument == instrument]
        lasts = max(self._rules.trailing_days * DAY, RETIRED_AFTER_HORIZONS * horizon)
        # A forecast's weight halves with each horizon of age, so an older one's would round to 0.
        lasts = min(lasts, 1000 * horizon)
        rows = np.flatnonzero(calls.slot >= calls.slot.max(initial=0) - lasts)
        rows = rows[np.argsort(-calls.slot[rows])]
        voter = calls.model[rows] * len(calls.instruments) + calls.instrument[rows]
        return calls[rows[np.unique(voter, return_index=True)[1]]]

    def _weights(self, history: ScoredCalls, votes: ScoredCalls) -> Floats:
        everyone = np.arange(len(history.models))
        now = np.full(len(everyone), self._time)
        trust = trust_of(trailing_accuracy(history, everyone, now, self._rules.trailing_days))
        # Every index is a ratio of weights, so ages may count from the newest vote. Counted from
        # now, a long pause would round them all to 0.
        recency = 0.5 ** ((votes.slot.max() - votes.slot) / votes.horizon)
        return np.asarray(np.maximum(0.1, votes.confidence / 100) * trust[votes.model] * recency)

    def _habits(self) -> tuple[Floats, Floats]:
        """Returns the mean and standard deviation of each model's confidence in recent calls.

        Only settled calls count, and with fewer than two the mean is NaN. The deviation is at least
        1.
        """
        calls, since = self._calls, self._time - self._rules.trailing_days * DAY
        recent = calls[calls.settled & (calls.expiry > since) & (calls.expiry <= self._time)]
        usual, spread = np.full(len(calls.models), np.nan), np.ones(len(calls.models))
        for model, rows in groups(recent.model):
            if len(rows) > 1:
                stated = recent.confidence[rows]
                usual[model], spread[model] = stated.mean(), max(1.0, stated.std(ddof=1))
        return usual, spread

    def _z(self, votes: ScoredCalls) -> Floats:
        """Returns each forecast's confidence as a z-score against its model's usual, within ±3."""
        z = (votes.confidence - self._usual[votes.model]) / self._spread[votes.model]
        return np.asarray(np.clip(np.nan_to_num(z), -3, 3))

    def _smart(self, history: ScoredCalls, voters: ScoredCalls) -> str:
        weights = council_weights(history, voters, self._rules)
        return SIDE_NAMES[int(vote(np.zeros(len(voters), np.int64), voters.side, weights)[0])]


def trust_of(accuracies: Floats) -> Floats:
    """Returns each model's accuracy divided by the mean, within 0.5 to 1.5, or 1 if unknown."""
    known = accuracies[~np.isnan(accuracies)]
    if not known.any():
        return np.ones(len(accuracies))
    return np.asarray(np.nan_to_num(np.clip(accuracies / known.mean(), 0.5, 1.5), nan=1.0))


def side_shares(side: Ints, weights: Floats) -> dict[str, float]:
    return {name: float(weights[side == s].sum() / weights.sum()) for name, s in SIDES.items()}


def mood(sentiment: float) -> str:
    if abs(sentiment) < BAND - 100 * TIE:
        return "Sideways"
    return "Bullish" if sentiment > 0 else "Bearish"


def disagreement(shares: dict[str, float]) -> float:
    """Returns the entropy of the sides' shares, from 0 if all agree to 100 if evenly split."""
    return 100 * abs(sum(p * math.log(p) for p in shares.values() if p)) / math.log(3)


def weighted_median(values: Floats, weights: Floats) -> float | None:
    """Returns the weighted median, or None if there are no values.

    If the weight splits exactly in half between two values, the result is their midpoint.
    """
    if not len(values):
        return None
    middle = np.quantile(values, [0.5 - TIE, 0.5 + TIE], weights=weights, method="inverted_cdf")
    return float(middle.mean())


@dataclass(frozen=True)
class Council:
    """The accuracy of the models' weighted vote, of a simple majority and of the best model.

    `spread` is the weighted vote's accuracy less the best model's, in percentage points.
    """

    smart: Rate
    majority: Rate
    best_model: str | None
    best: Rate
    spread: Rate
    settled_days: int


def trailing_accuracy(cell: ScoredCalls, model: Ints, time: Ints, days: int) -> Floats:
    """Returns each `model[i]`'s accuracy on the calls that settled in the `days` up to `time[i]`.

    `cell` holds the calls to draw on. The accuracy is NaN if no long or short call settled then.
    """
    found = np.full(len(model), np.nan)
    for who, rows in groups(model):
        own = np.flatnonzero(cell.traded & (cell.model == who))
        own = own[np.argsort(cell.expiry[own])]
        hits = np.r_[0, np.cumsum(cell.hit[own])]
        start, end = (
            np.searchsorted(cell.expiry[own], time[rows] - back, "right")
            for back in (days * DAY, 0)
        )
        some = end > start
        found[rows[some]] = (hits[end] - hits[start])[some] / (end - start)[some]
    return found


def council_weights(cell: ScoredCalls, voters: ScoredCalls, rules: Scoring) -> Floats:
    """Returns each vote's weight, which is how far its model's recent accuracy was above 50%.

    The accuracy is that at the time of the vote, over the forecasts in `cell`. No weight is below
    `rules.min_council_weight`, which is also the weight of a model without history.
    """
    known = trailing_accuracy(cell, voters.model, voters.slot, rules.trailing_days)
    return np.fmax(known - 0.5, rules.min_council_weight)


def vote(question: Ints, side: Ints, weights: Floats) -> Ints:
    """Returns the side that wins each question's weighted vote: 1 long, -1 short, or 0 for a tie.

    `question` gives the question of each vote as a number from 0.
    """
    lean = np.bincount(question, side * weights) / np.bincount(question, weights)
    return np.where(np.abs(lean) < TIE, 0, np.sign(lean)).astype(np.int64)


def council(cell: ScoredCalls, chosen: Flags, rules: Scoring) -> Council:
    """Scores the models' joint votes over the `chosen` forecasts.

    `cell` holds the forecasts for one horizon and kind of chart. The votes' weights draw on all of
    them, chosen or not.
    """
    voters = cell[chosen & cell.settled]
    if not voters.traded.any():
        return Council(Rate(), Rate(), None, Rate(), Rate(), 0)
    _, first, question = np.unique(voters.question, return_index=True, return_inverse=True)
    asked = voters[first]
    smart = vote(question, voters.side, council_weights(cell, voters, rules))
    majority = vote(question, voters.side, np.ones(len(voters)))
    best = _best_model(voters)
    own, alone = voters.model == best, np.zeros(len(asked), np.int64)
    alone[question[own]] = voters.side[own]
    both = [((side == asked.move) * 1.0, (side != 0) * 1.0) for side in (smart, alone)]
    return Council(
        smart=_accuracy_of(smart, asked),
        majority=_accuracy_of(majority, asked),
        best_model=cell.models[best],
        best=accuracy(voters[own]),
        spread=TimeBlocks(asked).difference(*both).times(100),
        settled_days=len(np.unique(asked.expiry[smart != 0] // DAY)),
    )


def _accuracy_of(side: Ints, asked: ScoredCalls) -> Rate:
    return TimeBlocks(asked[side != 0]).mean((side == asked.move)[side != 0])


def _best_model(voters: ScoredCalls) -> int:
    """Returns the index of the most accurate model. A tie goes to the one with more trades."""
    hits, trades = np.bincount(voters.model, voters.hit), np.bincount(voters.model, voters.traded)
    return max(np.flatnonzero(trades).tolist(), key=lambda m: (hits[m] / trades[m], trades[m]))
