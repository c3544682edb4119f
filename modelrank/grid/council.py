"""Computes Smart Consensus, a vote of all the models that is weighted by their recent accuracy.

The *council* is the models voting together. A vote's weight rests only on the calls that had
settled when it was cast.
"""

from dataclasses import dataclass

import numpy as np

from modelrank.config.grid import Scoring
from modelrank.grid.calls import Flags, groups
from modelrank.grid.cells import DAY
from modelrank.grid.rates import Rate, TimeBlocks
from modelrank.grid.settlement import ScoredCalls
from modelrank.grid.standings import accuracy
from modelrank.stats.scores import Floats, Ints

# Weights that should cancel exactly can leave a rounding error, which must count as a tie.
TIE = 1e-12


@dataclass(frozen=True)
class Council:
    """The accuracy in one cell of the weighted vote, of a simple majority and of the best model.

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

    The accuracy is taken at the vote's slot, from the calls in `cell`. No weight is below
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
    """Scores the models' joint votes over the `chosen` calls of one cell.

    The weights draw on all the calls in `cell`, chosen or not.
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
