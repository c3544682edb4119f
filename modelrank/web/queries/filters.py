"""Reads a list's filter from its address, in the same way for pages, the API and downloads."""

from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, Query

from modelrank.web.queries.paging import MAX_ID

AfterId = Annotated[
    int | None, Query(ge=1, le=MAX_ID, description="The last id of the page before.")
]


@dataclass(frozen=True)
class Filter:
    """The conditions that narrow a list of wakeups, forecasts, bets or calls.

    With `window` or `all_time`, the list has only the rows that this view of the leaderboard
    counts.
    """

    model: str | None = None
    strategy: str | None = None
    market: str | None = None
    status: str | None = None
    window: int | None = None
    all_time: bool = False

    @property
    def query(self) -> dict[str, Any]:
        given = asdict(self) | {"all_time": "true" if self.all_time else None}
        return {name: value for name, value in given.items() if value is not None}

    def but(self, **changes: Any) -> "Filter":
        """Returns a copy of the filter with these fields changed."""
        return replace(self, **changes)


def _asked(
    model: str | None = None,
    strategy: str | None = None,
    market: str | None = None,
    status: str | None = None,
    window: Annotated[int | None, Query(description="What this window's board counts.")] = None,
    all_time: Annotated[bool, Query(description="What the all-time board counts.")] = False,
) -> Filter:
    return Filter(model, strategy, market, status, window, all_time)


Asked = Annotated[Filter, Depends(_asked)]
