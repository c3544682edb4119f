"""Lists what was changed about an event after it was first entered, with the earlier values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from modelrank.arena.amounts import written
from modelrank.arena.catalysts import Value
from modelrank.arena.events import CatalystEvent
from modelrank.display.formats import minute


@dataclass(frozen=True)
class Change:
    """One change to an event. It `bears_on_scores` if the event already had an actual.

    A new source for the same value never does. Nor does a correction or a move of an event that is
    now cancelled.
    """

    time: datetime
    what: str
    bears_on_scores: bool


def changes_of(
    event: CatalystEvent, versions: Sequence[Any], actuals: Sequence[Any]
) -> list[Change]:
    """Returns the event's moves, cancellations and corrected actuals, newest first.

    `versions` and `actuals` are its rows of arena_events and arena_actuals, in the ledger's order.
    """
    found = list(_corrections(event, actuals))
    for before, after in pairwise(versions):
        scored = bool(actuals) and actuals[0].time <= after.time
        if before.happens_at != after.happens_at:
            times = f"from {minute(before.happens_at)} to {minute(after.happens_at)}"
            found.append(
                Change(after.time, f"the event was moved {times}", scored and not event.cancelled)
            )
        if before.cancelled != after.cancelled:
            done = "cancelled" if after.cancelled else "brought back"
            found.append(Change(after.time, f"the event was {done}", scored))
    return sorted(found, key=lambda change: change.time)[::-1]


def value_of(actual: Any) -> Value | None:
    """Returns the number or the category in a row of arena_actuals, or None for a withdrawal."""
    value: Value | None = actual.category if actual.number is None else actual.number
    return value


def _corrections(event: CatalystEvent, actuals: Sequence[Any]) -> Iterator[Change]:
    """Yields a change for each row that corrects or withdraws an earlier actual, or its source.

    A value that follows a withdrawal is reported as a correction of the withdrawn value.
    """
    units = {spec.name: spec.unit for spec in event.fields}
    standing: dict[str, Value | None] = {}
    last: dict[str, str] = {}
    counts = not event.cancelled
    for row in actuals:
        value, before = value_of(row), last.get(row.field)
        if row.field in standing and standing[row.field] == value:
            yield Change(row.time, f"the source of {row.field} was corrected", False)
        elif value is None:
            yield Change(row.time, f"{row.field} of {before} was withdrawn", counts)
        else:
            after = last[row.field] = written(value, units[row.field])
            if before is not None:
                what = f"{row.field} was corrected from {before} to {after}"
                yield Change(row.time, what, counts)
        standing[row.field] = value
