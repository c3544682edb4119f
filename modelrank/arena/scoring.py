"""Scores an arena prediction from 0 to 100, field by field."""

from collections.abc import Iterable
from statistics import fmean
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modelrank.arena.catalysts import Value

CORRECT_FROM = 70.0
PLACES = 6


def field_score(predicted: "Value | None", actual: "Value", scale: float | None) -> float:
    """Returns a field's score from 0 to 100. `scale` is the points lost for each unit of error.

    Without a scale the field is categorical, and scores 100 or 0. A missing prediction scores 0.
    """
    if predicted is None:
        return 0.0
    if scale is None:
        return 100.0 * (str(predicted).strip().casefold() == str(actual).strip().casefold())
    return max(0.0, 100 - abs(float(predicted) - float(actual)) * scale)


def prediction_score(field_scores: Iterable[float]) -> float | None:
    """Returns the mean of a prediction's field scores, or None if no field has been scored."""
    scores = list(field_scores)
    return round(fmean(scores), PLACES) if scores else None


def is_correct(score: float) -> bool:
    return score >= CORRECT_FROM
