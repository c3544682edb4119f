"""What narrows a list of wakeups, forecasts or bets, on the site and in the API alike."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Query

from modelrank.web.queries.paging import MAX_ID

_AFTER = Query(ge=1, le=MAX_ID, description="The last id of the page before.")


@dataclass(frozen=True)
class Filter:
    names: dict[str, str | None]
    after: int | str | None


def _of_wakeups(
    model: str | None = None,
    strategy: str | None = None,
    status: Literal["forecast", "hold", "failed", "waiting", "started"] | None = None,
    after: str | None = None,
) -> Filter:
    return Filter({"model": model, "strategy": strategy, "status": status}, after)


def _of_acts(
    model: str | None = None,
    strategy: str | None = None,
    market: str | None = None,
    after: Annotated[int | None, _AFTER] = None,
) -> Filter:
    return Filter({"model": model, "strategy": strategy, "market": market}, after)


WakeupFilter = Annotated[Filter, Depends(_of_wakeups)]
ActFilter = Annotated[Filter, Depends(_of_acts)]
