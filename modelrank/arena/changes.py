"""What was changed about an event after it was first entered, and from what."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

from modelrank.arena.amounts import written
from modelrank.arena.catalysts import Value
from modelrank.arena.events import Event
from modelrank.display.formats import minute


@dataclass(frozen=True)
class Change:
    """It `bears_on_scores` if the event had an actual by then."""

    time: datetime
    what: str
    bears_on_scores: bool


def changes_of(event: Event, versions: Sequence[Any], actuals: Sequence[Any]) -> list[Change]:
    """Newest first, from its rows of arena_events and arena_actuals in the ledger's order."""
    found = list(_corrections(event, actuals))
    for before, after in pairwise(versions):
        scored = bool(actuals) and actuals[0].time <= after.time
        if before.happens_at != after.happens_at:
            times = f"from {minute(before.happens_at)} to {minute(after.happens_at)}"
            found.append(Change(after.time, f"the event was moved {times}", scored))
        if before.cancelled != after.cancelled:
            done = "cancelled" if after.cancelled else "brought back"
            found.append(Change(after.time, f"the event was {done}", scored))
    return sorted(found, key=lambda change: change.time)[::-1]


def value_of(actual: Any) -> Value | None:
    """Of a row of arena_actuals. None is a withdrawal."""
    value: Value | None = actual.category if actual.number is None else actual.number
    return value


def _corrections(event: Event, actuals: Sequence[Any]) -> Iterator[Change]:
    """A value that follows a withdrawal corrects the one that was withdrawn."""
    units = {spec.name: spec.unit for spec in event.fields}
    last: dict[str, str] = {}
    for row in actuals:
        before = last.get(row.field)
        if (value := value_of(row)) is None:
            yield Change(row.time, f"{row.field} of {before} was withdrawn", True)
            continue
        after = last[row.field] = written(value, units[row.field])
        if before is not None:
            yield Change(row.time, f"{row.field} was corrected from {before} to {after}", True)
