"""Manifold's play-money markets."""

from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

from pydantic import ConfigDict, Field, StrictBool
from pydantic.alias_generators import to_camel

from modelrank.feeds.mirrors.service import Page, Service, items_of
from modelrank.feeds.mirrors.sighting import Id, Moment, Price, Question, Reply, Sighting
from modelrank.feeds.records import Verdict

PAGE = 1000
SITE = "https://manifold.markets/"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Authors set closes in years that `datetime` cannot hold.
LAST_MILLISECOND = 2e14


class _Market(Reply):
    model_config = ConfigDict(alias_generator=to_camel)

    id: Id
    question: Question
    text_description: str | None = None
    description: Any = None  # text in old replies, an editor's document in new ones
    url: str = ""
    outcome_type: str
    mechanism: str
    probability: Price | None = None
    close_time: float | None = Field(default=None, ge=0)
    sports_start_timestamp: Moment = None
    volume: float | None = None
    is_resolved: StrictBool
    resolution: str | None = None
    resolution_probability: Price | None = None
    resolution_time: float | None = Field(default=None, ge=0)

    @property
    def binary(self) -> bool:
        return (self.outcome_type, self.mechanism) == ("BINARY", "cpmm-1")

    @property
    def rules(self) -> str:
        old = self.description if isinstance(self.description, str) else ""
        return self.text_description or old

    @property
    def verdict(self) -> Verdict | None:
        """Except under MKT, resolutionProbability is only the last price."""
        if not (self.is_resolved and self.binary):
            return None
        if self.resolution == "MKT" and self.resolution_probability is not None:
            return Verdict.paying(self.resolution_probability)
        plain = {"YES": Verdict("YES"), "NO": Verdict("NO"), "CANCEL": Verdict("CANCEL")}
        return plain.get(self.resolution or "")


class Manifold(Service):
    """It has no batch that tells whether a market has resolved, nor one that gives its rules."""

    name = "manifold"
    address = "https://api.manifold.markets/v0"
    per_second = 7
    lists_rules = False

    @staticmethod
    def read(item: Any, seen_at: datetime) -> Sighting:
        market = _Market.model_validate(item)
        unclear = market.is_resolved and not market.verdict
        return Sighting(
            id=market.id,
            time=seen_at,
            question=market.question,
            description=market.rules,
            closes_at=_time(market.close_time),
            price=market.probability,
            volume=market.volume,
            trading=not market.is_resolved and not market.resolution,
            starts_at=market.sports_start_timestamp,
            url=market.url if market.url.startswith(SITE) else None,
            unfit=None if market.binary else "not binary",
            verdict=market.verdict,
            resolved_at=_time(market.resolution_time),
            undecided=not market.is_resolved,
            doubt="resolved without a known outcome" if unclear else None,
            evidence=market.fields("is_resolved", "resolution", "resolution_probability"),
        )

    def page(self, cursor: Any) -> Page:
        """Newest first, the only order that can be paged to the end."""
        query = {"filter": "open", "contractType": "BINARY", "sort": "newest", "limit": PAGE}
        before = {"beforeTime": str(cursor)} if cursor else {}
        items = items_of(self.client.json("/search-markets", query | before))
        last = items[-1] if len(items) >= PAGE else None
        return items, last.get("createdTime") if isinstance(last, dict) else None

    def single(self, market: str) -> Any:
        return self.client.json(f"/market/{quote(market, safe='')}")


def _time(milliseconds: float | None) -> datetime | None:
    if milliseconds is None:
        return None
    return EPOCH + timedelta(milliseconds=min(milliseconds, LAST_MILLISECOND))
