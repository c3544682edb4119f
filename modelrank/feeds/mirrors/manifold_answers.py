"""A Manifold market with several answers: its form, and what each answer pays."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import ConfigDict, Field, StrictBool
from pydantic.alias_generators import to_camel

from modelrank.feeds import parsing
from modelrank.feeds.legs import Membership
from modelrank.feeds.mirrors.sighting import Id, MirrorReply, Price, Question
from modelrank.feeds.records import PLAIN_VERDICTS, MarketVerdict
from modelrank.stats.events import Direction

SPLIT = "CHOOSE_MULTIPLE"
_NUMBER_RUNG = re.compile(
    r"(?:(?P<above>above|over|more than|at least|>=?|\u2265)"
    r"|below|under|less than|fewer than|at most|<=?|\u2264)"
    r"\s*(?P<before>[^\w\s.-]?)(?P<number>-?\d[\d,]*(?:\.\d+)?)(?P<after>\D*)"
)
_Rung = tuple[float, Direction, str]
"""One step of a ladder: its threshold, its direction, and its unit as written."""


class ManifoldAnswer(MirrorReply):
    model_config = ConfigDict(alias_generator=to_camel)

    id: Id
    index: float = 0.0
    text: Question
    probability: Price | None = None
    volume: float | None = None
    is_other: bool | None = None
    resolution: str | None = None
    resolution_probability: Price | None = None
    resolution_time: float | None = Field(default=None, ge=0)


class _Weight(MirrorReply):
    id: Id
    prob: Price


class ManifoldAnswers(MirrorReply):
    model_config = ConfigDict(alias_generator=to_camel)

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
        """Returns each answer's place in the choice or ladder, by the answer's id."""
        if self.should_answers_sum_to_one:
            one_of = frozenset(() if self.can_grow else map(self.id_of, self.answers))
            return {
                x.id: Membership("choice", x.text, self.question, rank=x.index, one_of=one_of)
                for x in self.answers
            }
        return self._ladder() or {x.id: Membership("plain") for x in self.answers}

    def _ladder(self) -> dict[str, Membership]:
        """Returns the answers as the steps of a ladder, or nothing if they do not form one.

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
            return own_verdict(answer.resolution, answer.resolution_probability)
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


def own_verdict(resolution: str | None, probability: float | None) -> MarketVerdict | None:
    """Returns the verdict for a Manifold resolution, or None if there is no known one.

    `probability` is used only under MKT. Under any other resolution it is just the last price.
    """
    if resolution == "MKT" and probability is not None:
        return MarketVerdict.paying(probability)
    return PLAIN_VERDICTS.get(resolution or "")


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
