"""Proper scores of one answer to a choice or a ladder (see `events`). Lower is better.

`outcomes` has 1 for each of the event's markets that ended YES and 0 for each that ended NO.
"""

from collections.abc import Sequence
from math import fsum, log

from modelrank.stats.scores import LOG_LOSS_CLIP


def choice_brier(probabilities: Sequence[float], outcomes: Sequence[float]) -> float:
    return fsum((p - outcome) ** 2 for p, outcome in zip(probabilities, outcomes, strict=True))


def choice_log_loss(probabilities: Sequence[float], outcomes: Sequence[float]) -> float:
    """Returns minus the log of the probability that was given to the winning outcome.

    If no listed outcome won, it uses the probability that was left over for "none of these".
    """
    won = [p for p, outcome in zip(probabilities, outcomes, strict=True) if outcome]
    return -log(max(won[0] if won else 1 - fsum(probabilities), LOG_LOSS_CLIP))


def ladder_score(probabilities: Sequence[float], outcomes: Sequence[float]) -> float:
    """Returns the mean Brier score over markets that each ask about a threshold of one number."""
    return choice_brier(probabilities, outcomes) / len(outcomes)
