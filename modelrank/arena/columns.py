"""Describes the columns of the arena's board, and writes its values and scores as text."""

from modelrank.arena.scoring import PLACES, is_correct
from modelrank.display.columns import Column, higher_is_better, lower_is_better, written_as
from modelrank.display.formats import dollars, figure


def written(value: float | str | None, unit: str | None = None) -> str:
    """Formats a predicted or true value, which is a number in this unit or a choice."""
    if value is None or isinstance(value, str):
        return value or "none"
    return f"{value:,.10g} {unit or ''}".strip()


def written_score(score: float | None) -> str:
    """Formats a score with one decimal, or more if rounding would carry it over the pass mark.

    A score of 69.96 is not correct, so it must not be shown as 70.0.
    """
    places = 1
    while score and places < PLACES and is_correct(round(score, places)) != is_correct(score):
        places += 1
    return figure(score, f".{places}f")


SCORE = higher_is_better(
    "avg_score",
    "Score",
    "95% interval",
    written_as(".1f"),
    about="The mean over its resolved events, from 0 to 100.",
)
CORRECT = higher_is_better(
    "correct",
    "Correct",
    "of resolved",
    about="Predictions that scored 70 or more.",
)
MISSED = Column("missed", "Missed", "not asked", order="ascending")
FAILED = lower_is_better(
    "failed",
    "Failed",
    "scored 0",
    about="Events on which its answer was invalid, was late or never came.",
)
SHARED = higher_is_better(
    "shared_score",
    "Shared",
    "events that all had",
    written_as(".1f"),
    about="The score over only the events that every model was asked.",
)
SECONDS = lower_is_better(
    "avg_seconds",
    "Secs",
    "an answer",
    about="The mean time of an answer, over all of its calls.",
)
TOKENS = lower_is_better(
    "avg_tokens",
    "Tokens",
    "an answer",
    about="The mean number read and written for an answer.",
)
COST = lower_is_better(
    "cost_usd",
    "Cost",
    "with searches",
    dollars,
    about="Dollars for all that it was asked, failures included.",
)
