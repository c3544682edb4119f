"""Describes a market's place in an event, in the same way for every source.

An *event* is one question made of several markets, which are its *legs*. In a *choice*, at most one
leg ends YES. In a *ladder*, each leg (or *rung*) is a threshold on the same figure.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from modelrank.config.clock import EPOCH, iso
from modelrank.feeds import parsing
from modelrank.stats.events import Direction

MAX_LABEL_CHARS = 200
MAX_LEGS = 1000


@dataclass(frozen=True, slots=True)
class Membership:
    """How a market belongs to an event, which is a question made of all the markets of one group.

    In a "choice", at most one market ends YES. In a "ladder", each is a threshold on the same
    figure. "plain" means that the source says the group is neither.
    """

    form: Literal["choice", "ladder", "plain"]
    label: str = ""
    title: str = ""  # the event's own question, if this source or reply has it
    threshold: float | None = None
    direction: Direction | None = None
    dated: bool = False  # the threshold is a time, in seconds since 1970
    rank: float = 0.0  # orders the legs of a choice
    # These are the ids of the markets of which one must end YES, if that is known. The choice
    # counts as covering every outcome only once all of them are stored as part of it.
    one_of: frozenset[str] = frozenset()


def label_key(label: str) -> str:
    """Returns a label without the case and spacing that a model's reply may not keep."""
    return " ".join(parsing.composed(label).casefold().split())


def read_threshold(
    text: str, *, decimal_comma: bool | None = None, day_first: bool | None = None
) -> tuple[float, bool]:
    """Returns a threshold as a number, and whether it is a time in seconds since 1970.

    A percentage keeps its figure, so "4.5%" gives 4.5.
    """
    try:
        return parsing.number(text.strip().removesuffix("%"), decimal_comma=decimal_comma), False
    except parsing.AmbiguousNumber:
        raise
    except ValueError:
        pass
    try:
        return parsing.time(text, day_first=day_first).timestamp(), True
    except parsing.NotATime:
        raise ValueError(f'"{text:.40}" is neither a number nor a date.') from None


def threshold_time(threshold: float) -> datetime:
    return EPOCH + timedelta(seconds=threshold)


def rung_label(threshold: float, direction: str, *, dated: bool = False) -> str:
    if not dated:
        return f"{direction} {threshold:,.15g}"
    time = iso(threshold_time(threshold)).removesuffix("T00:00:00Z")
    return f"{'after' if direction == 'above' else 'before'} {time}"
