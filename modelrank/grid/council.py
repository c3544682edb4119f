"""Smart Consensus: the panel's vote, weighted by how accurate each model had been until then."""

from dataclasses import dataclass

import numpy as np

from modelrank.config.grid import Scoring
from modelrank.grid.calls import Flags, groups
from modelrank.grid.cells import DAY
from modelrank.grid.rates import Evidence, Rate
from modelrank.grid.settlement import Scored
from modelrank.grid.standings import accuracy
from modelrank.stats.scores import Floats, Ints

# Weights that should cancel exactly can leave a rounding error, which must count as a tie.
TIE = 1e-12


@dataclass(frozen=True)
class Council:
    """`spread` is the council's accuracy less the best model's, in points."""

    smart: Rate
    majority: Rate
    best_model: str | None
    best: Rate
    spread: Rate
    settled_days: int


def trailing_accuracy(cell: Scored, model: Ints, time: Ints, days: int) -> Floats:
    """For each model and time, over what had settled in the days up to it. NaN without any."""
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


def council_weights(cell: Scored, voters: Scored, rules: Scoring) -> Floats:
    """As they stood at each voter's slot. A model without history has the least weight."""
    known = trailing_accuracy(cell, voters.model, voters.slot, rules.trailing_days)
    return np.fmax(known - 0.5, rules.min_council_weight)


def vote(question: Ints, side: Ints, weights: Floats) -> Ints:
    """The side taken on each question, which are numbered from 0."""
    lean = np.bincount(question, side * weights) / np.bincount(question, weights)
    return np.where(np.abs(lean) < TIE, 0, np.sign(lean)).astype(np.int64)


def council(cell: Scored, chosen: Flags, rules: Scoring) -> Council:
    """Over the `chosen` calls of one cell. The weights draw on all of its calls."""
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
        spread=Evidence(asked).difference(*both).times(100),
        settled_days=len(np.unique(asked.expiry[smart != 0] // DAY)),
    )


def _accuracy_of(side: Ints, asked: Scored) -> Rate:
    return Evidence(asked[side != 0]).mean((side == asked.move)[side != 0])


def _best_model(voters: Scored) -> int:
    """Of two that are as accurate, the one with more calls."""
    hits, trades = np.bincount(voters.model, voters.hit), np.bincount(voters.model, voters.traded)
    return max(np.flatnonzero(trades).tolist(), key=lambda m: (hits[m] / trades[m], trades[m]))
