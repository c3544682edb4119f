"""Reads Manifold's play-money markets. Each multiple-choice answer becomes a market of its own."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import quote

from pydantic import Field, StrictBool

from modelrank.config.clock import EPOCH
from modelrank.feeds import parsing
from modelrank.feeds.legs import Membership
from modelrank.feeds.mirrors.service import Page, Service, items_of
from modelrank.feeds.mirrors.sighting import (
    CamelReply,
    Id,
    Moment,
    Price,
    Question,
    Sighting,
)
from modelrank.feeds.records import PLAIN_VERDICTS, MarketVerdict
from modelrank.stats.events import Direction

PAGE = 1000
SITE = "https://manifold.markets/"
# Times are capped at this, since some authors set closing dates too far off for `datetime`.
LAST_MILLISECOND = 2e14
WITH_ANSWERS = ("MULTIPLE_CHOICE", "MULTI_NUMERIC", "DATE", "NUMBER")
SPLIT = "CHOOSE_MULTIPLE"
_NUMBER_RUNG = re.compile(
    r"(?:(?P<above>above|over|more than|at least|>=?|\u2265)"
    r"|below|under|less than|fewer than|at most|<=?|\u2264)"
    r"\s*(?P<before>[^\w\s.-]?)(?P<number>-?\d[\d,]*(?:\.\d+)?)(?P<after>\D*)"
)
_Rung = tuple[float, Direction, str]
"""An answer such as "above $5", read as its threshold, its direction and its unit as written."""


class _Tradable(CamelReply):
    """The fields that a market shares with each answer of a multiple-choice market."""

    id: Id
    probability: Price | None = None
    volume: float | None = None
    resolution: str | None = None
    resolution_probability: Price | None = None
    resolution_time: float | None = Field(default=None, ge=0)

    @property
    def own_verdict(self) -> MarketVerdict | None:
        """Returns the outcome that `resolution` stands for, or None if there is no known one.

        `resolution_probability` is a payout only if `resolution` is MKT, which pays in part.
        Otherwise it is just the last price.
        """
        if self.resolution == "MKT" and self.resolution_probability is not None:
            return MarketVerdict.paying(self.resolution_probability)
        return PLAIN_VERDICTS.get(self.resolution or "")


class ManifoldAnswer(_Tradable):
    index: float = 0.0
    text: Question
    is_other: bool | None = None


class _Weight(CamelReply):
    id: Id
    prob: Price


class ManifoldAnswers(CamelReply):
    """A market with several answers: how they are related, and what each one pays."""

    id: Id
    question: Question
    outcome_type: str
    should_answers_sum_to_one: StrictBool
    add_answers_mode: str | None = None
    is_resolved: StrictBool
    resolution: str | None = None
    answers: list[ManifoldAnswer]
    # `Manifold.single` adds these if the market resolved as split among answers.
    weights: list[_Weight] = Field(default_factory=list)

    @property
    def can_grow(self) -> bool:
        return self.add_answers_mode != "DISABLED"

    def id_of(self, answer: ManifoldAnswer) -> str:
        return f"{self.id}:{answer.id}"

    def memberships(self) -> dict[str, Membership]:
        """Returns, by answer id, whether each is an exclusive option, a threshold or neither."""
        if self.should_answers_sum_to_one:
            one_of = frozenset(() if self.can_grow else map(self.id_of, self.answers))
            return {
                x.id: Membership("choice", x.text, self.question, rank=x.index, one_of=one_of)
                for x in self.answers
            }
        return self._ladder() or {x.id: Membership("plain") for x in self.answers}

    def _ladder(self) -> dict[str, Membership]:
        """Returns the answers as thresholds on one figure, or nothing if they cannot be read so.

        The market's type says that the answers are thresholds, but only their text gives the
        values.
        """
        read = {"MULTI_NUMERIC": _number_rung, "DATE": _date_rung}.get(self.outcome_type)
        if read is None:
            return {}
        rungs = [rung for x in self.answers if (rung := read(x.text.strip().casefold()))]
        thresholds = {threshold for threshold, _, _ in rungs}
        if len(thresholds) < len(self.answers) or len({rung[1:] for rung in rungs}) != 1:
            return {}
        dated = self.outcome_type == "DATE"
        return {
            x.id: Membership("ladder", x.text, self.question, threshold, direction, dated)
            for x, (threshold, direction, _) in zip(self.answers, rungs, strict=True)
        }

    def verdict(self, answer: ManifoldAnswer) -> MarketVerdict | None:
        if self.is_resolved and self.resolution == "CANCEL":
            return MarketVerdict("CANCEL")
        if not self.should_answers_sum_to_one:
            return answer.own_verdict
        # Answers that sum to one get no resolution of their own, and keep showing their last price.
        if not self.is_resolved:
            return None
        if self.resolution in {x.id for x in self.answers}:
            return MarketVerdict("YES" if self.resolution == answer.id else "NO")
        weights = {x.id: x.prob for x in self.weights} if self.resolution == SPLIT else {}
        if answer.id in weights and math.isclose(sum(weights.values()), 1, abs_tol=0.001):
            return MarketVerdict.paying(weights[answer.id])
        return None

    def evidence(self, answer: ManifoldAnswer) -> dict[str, Any]:
        own = answer.fields("id", "resolution", "resolution_probability")
        weight = next((x.fields("prob") for x in self.weights if x.id == answer.id), {})
        return self.fields("is_resolved", "resolution") | {"answer": own | weight}


class _Market(_Tradable):
    question: Question
    text_description: str | None = None
    description: Any = None  # text in old replies, an editor's document in new ones
    url: str = ""
    outcome_type: str
    mechanism: str
    close_time: float | None = Field(default=None, ge=0)
    sports_start_timestamp: Moment = None
    is_resolved: StrictBool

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
        return self.own_verdict if self.is_resolved and self.binary else None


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
        """Returns one record for each answer of a multiple-choice market, or else one in all.

        Manifold's lists leave out the answers, so a market from a list always gives one record.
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


def _number_rung(text: str) -> _Rung | None:
    if found := _NUMBER_RUNG.fullmatch(text):
        with suppress(ValueError):
            threshold = parsing.number(found["number"], decimal_comma=False)
            unit = found["before"] + found["after"].strip().removesuffix("s")
            return threshold, "above" if found["above"] else "below", unit
    return None


def _date_rung(text: str) -> _Rung | None:
    """Reads an answer such as "before March 2027" as a threshold, or returns None.

    A year or a month stands for its first day.
    """
    word, _, date = text.partition(" ")
    if word != "before":
        return None
    for layout in ("%Y", "%B %Y", "%b %Y"):
        with suppress(ValueError):
            return datetime.strptime(date, layout).replace(tzinfo=UTC).timestamp(), "below", ""
    with suppress(ValueError):
        return parsing.time(date).timestamp(), "below", ""
    return None
