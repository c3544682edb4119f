"""Manifold's play-money markets."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import quote

from pydantic import ConfigDict, Field, StrictBool
from pydantic.alias_generators import to_camel

from modelrank.config.clock import EPOCH
from modelrank.feeds.mirrors.manifold_answers import SPLIT, ManifoldAnswers, own_verdict
from modelrank.feeds.mirrors.service import Page, Service, items_of
from modelrank.feeds.mirrors.sighting import Id, MirrorReply, Moment, Price, Question, Sighting
from modelrank.feeds.records import MarketVerdict

PAGE = 1000
SITE = "https://manifold.markets/"
# Authors set closes in years that `datetime` cannot hold.
LAST_MILLISECOND = 2e14
WITH_ANSWERS = ("MULTIPLE_CHOICE", "MULTI_NUMERIC", "DATE", "NUMBER")


class _Market(MirrorReply):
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
    def has_answers(self) -> bool:
        return self.mechanism == "cpmm-multi-1" and self.outcome_type in WITH_ANSWERS

    @property
    def rules(self) -> str:
        old = self.description if isinstance(self.description, str) else ""
        return self.text_description or old

    @property
    def verdict(self) -> MarketVerdict | None:
        if not (self.is_resolved and self.binary):
            return None
        return own_verdict(self.resolution, self.resolution_probability)


class Manifold(Service):
    """The client for Manifold.

    Manifold has no batch request that tells whether markets have resolved or gives their rules, so
    those are fetched one market at a time.
    """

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
            event=market.id if market.has_answers else None,
            event_id=market.id if market.has_answers else None,
            is_event=market.has_answers,
            unfit=None if market.binary or market.has_answers else "not binary",
            verdict=market.verdict,
            resolved_at=_time(market.resolution_time),
            undecided=not market.is_resolved,
            doubt="resolved without a known outcome" if unclear else None,
            evidence=market.fields("is_resolved", "resolution", "resolution_probability"),
        )

    def read_several(self, item: Any, seen_at: datetime) -> list[Sighting]:
        """Returns a sighting for each answer of a multiple-choice market, or else for the market.

        Manifold's lists leave out the answers, so a listed market always gives a single sighting.
        """
        whole = self.read(item, seen_at)
        if whole.is_event and "shouldAnswersSumToOne" in item:
            return _of_answers(whole, ManifoldAnswers.model_validate(item))
        return [whole]

    def item_of(self, market: str) -> str:
        return market.partition(":")[0]

    def page(self, cursor: Any) -> Page:
        """Returns a page of open markets, newest first: the only order that pages to the end."""
        kinds = {} if self.settings.whole_events else {"contractType": "BINARY"}
        query = {"filter": "open", **kinds, "sort": "newest", "limit": PAGE}
        before = {"beforeTime": str(cursor)} if cursor else {}
        items = items_of(self.client.json("/search-markets", query | before))
        last = items[-1] if len(items) >= PAGE else None
        return items, last.get("createdTime") if isinstance(last, dict) else None

    def single(self, market: str) -> Any:
        path = f"/market/{quote(market, safe='')}"
        reply = self.client.json(path)
        if isinstance(reply, dict) and reply.get("resolution") == SPLIT and "answers" in reply:
            # What each answer pays is not in the market's own reply.
            return reply | {"weights": items_of(self.client.json(f"{path}/answers"))}
        return reply

    def event(self, event_id: str) -> list[Any]:
        return [self.single(event_id)]


def _of_answers(whole: Sighting, market: ManifoldAnswers) -> list[Sighting]:
    members = market.memberships()
    sightings = []
    for answer in market.answers:
        verdict = market.verdict(answer)
        resolved = market.is_resolved or bool(answer.resolution)
        stands_alone = members[answer.id].form == "plain" and answer.volume is not None
        sighting = replace(
            whole,
            id=market.id_of(answer),
            question=f"{whole.question} (YES: {answer.text})",
            price=answer.probability,
            volume=answer.volume if stands_alone else whole.volume,
            trading=whole.trading and not resolved,
            # The meaning of "Other" narrows each time that an answer is added.
            unfit="placeholder" if answer.is_other and market.can_grow else None,
            verdict=verdict,
            resolved_at=_time(answer.resolution_time) or whole.resolved_at,
            undecided=not resolved,
            doubt="resolved without a known outcome" if resolved and not verdict else None,
            evidence=market.evidence(answer),
            membership=members[answer.id],
            is_event=False,
        )
        sightings.append(sighting)
    return sightings


def _time(milliseconds: float | None) -> datetime | None:
    if milliseconds is None:
        return None
    return EPOCH + timedelta(milliseconds=min(milliseconds, LAST_MILLISECOND))
