"""The arena's arithmetic."""

from collections.abc import Iterable
from statistics import fmean
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modelrank.arena.catalysts import Value

CORRECT_FROM = 70.0
PLACES = 6


def field_score(predicted: "Value | None", actual: "Value", scale: float | None) -> float:
    """Without a scale the field is categorical. One left out scores 0."""
    if predicted is None:
        return 0.0
    if scale is None:
        return 100.0 * (str(predicted).strip().casefold() == str(actual).strip().casefold())
    return max(0.0, 100 - abs(float(predicted) - float(actual)) * scale)


def prediction_score(field_scores: Iterable[float]) -> float | None:
    """None while no field has an actual."""
    scores = list(field_scores)
    return round(fmean(scores), PLACES) if scores else None


def is_correct(score: float) -> bool:
    return score >= CORRECT_FROM
