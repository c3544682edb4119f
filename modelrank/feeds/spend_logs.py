"""Reads a LiteLLM proxy's spend log, which says what it charged for each call."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel, Field, ValidationError

from modelrank.feeds.http import Client, SourceError

PAGE_SIZE = 1000
# The proxy counts at most this many rows for one query, so a longer period is read in halves.
ROW_CAP = 10_000
_REMEDY = "Set operations.spend_logs_key_env, or operations.reconcile_days = 0."
_TIME = "%Y-%m-%d %H:%M:%S"
_SECOND = timedelta(seconds=1)


class _Row(BaseModel):
    request_id: str
    litellm_call_id: str | None = None
    spend: float | None = None


class _Page(BaseModel):
    data: list[_Row]
    total_pages: int = Field(le=ROW_CAP)
    total_is_capped: bool = False


def read_spend(client: Client, start: datetime, end: datetime) -> dict[str, float]:
    """Returns the dollars that the proxy charged between `start` and `end`, by call id.

    Calls logged at $0 are left out, since that is also what the proxy logs when it has no price.
    """
    # Rows repeat when new ones push them onto the next page, and at the boundary when a long period
    # is fetched in halves.
    rows = {(row.request_id, row.litellm_call_id): row for row in _rows(client, start, end)}
    spend: dict[str, float] = defaultdict(float)
    for row in rows.values():
        if row.spend and 0 < row.spend <= 1000:
            spend[row.litellm_call_id or row.request_id] += row.spend
    return dict(spend)


def _rows(client: Client, start: datetime, end: datetime) -> Iterator[_Row]:
    first = _page(client, start, end, 1)
    if first.total_is_capped:
        middle = start + (end - start) // 2
        if middle - start < _SECOND:
            raise SourceError(f"the spend log has over {ROW_CAP:,} rows at {start:{_TIME}}")
        yield from _rows(client, start, middle)
        yield from _rows(client, middle, end)
        return
    yield from first.data
    for number in range(2, first.total_pages + 1):
        yield from _page(client, start, end, number).data


def _page(client: Client, start: datetime, end: datetime, number: int) -> _Page:
    span = {"start_date": f"{start:{_TIME}}", "end_date": f"{end:{_TIME}}"}
    try:
        query = span | {"page": number, "page_size": PAGE_SIZE}
        return _Page.model_validate(client.json("/spend/logs/v2", query))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise SourceError(f"the spend log is in an unknown form: {where}: {fault['msg']}") from None
    except SourceError as error:
        if error.status not in (401, 403):
            raise
        advice = "Either the proxy has no database, or this key may not read its spend logs"
        raise SourceError(f"{error}. {advice}. {_REMEDY}") from None
