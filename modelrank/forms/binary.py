"""Defines the answer about yes-or-no markets, which is a reason and a probability for each.

An *event* is one question made of several markets, which are its *legs*, such as the candidates in
an election. They are answered together under one reason. Their probabilities are then made
*coherent*: corrected so that all can hold at once.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from numbers import Real
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainValidator, WithJsonSchema, create_model, model_validator

from modelrank.config.trading import Wakeups
from modelrank.forms.form import (
    WHOLE_PERCENT,
    Fields,
    Form,
    Json,
    clipped,
    entries,
    json_answer,
    percent,
    short_text,
    strict_object,
)
from modelrank.router.request import InvalidReply
from modelrank.stats.events import Event, coherent

PROBABILITY = "probability_percent"
LEGS = "percent_by_outcome"


@dataclass(frozen=True)
class Forecasts:
    """An answer about yes-or-no markets: a probability and a reason by market id, and any notes."""

    probabilities: dict[str, float]
    reasons: dict[str, str] = field(default_factory=dict)
    notes: str | None = None
    # An event is one question made of several markets. This maps each event's id to the largest
    # change that one of its probabilities needed, so that they could all hold at once.
    moved: dict[str, float] = field(default_factory=dict)
    # This maps the id of each market whose probability was changed to the value first given.
    said: dict[str, float] = field(default_factory=dict)

    def coherent(self, events: Sequence[Event]) -> "Forecasts":
        """Returns a copy in which each event's probabilities can all hold at once.

        An event is one question made of several markets. Rival outcomes, for example, may not sum
        to more than 1. The corrections are recorded in `moved` and `said`. Applying this twice
        changes nothing.
        """
        mended = coherent(self.probabilities, events)
        changes = {}
        for event in events:
            if legs := [leg.id for leg in event.legs if leg.id in mended]:
                changes[event.id] = max(abs(mended[x] - self.probabilities[x]) for x in legs)
        moved = {event: max(change, self.moved.get(event, 0)) for event, change in changes.items()}
        said = {x: given for x, given in self.probabilities.items() if given != mended[x]}
        return replace(self, probabilities=mended, moved=self.moved | moved, said=said | self.said)


def is_probability(given: object) -> bool:
    """Returns whether `given` is a number from 0 to 1. True and False do not count as numbers."""
    return isinstance(given, Real) and not isinstance(given, bool) and 0 <= given <= 1  # type: ignore[operator]


def key(index: int) -> str:
    """Returns the JSON key for the market at this index: "m1", "m2" and so on.

    Market ids are not used, because they can be long and some providers restrict property names.
    """
    return f"m{index + 1}"


@dataclass(frozen=True)
class BinaryForm(Form[Forecasts]):
    # This maps market ids to questions, for the markets that are not part of one of the `events`.
    questions: Mapping[str, str]
    rules: Wakeups
    events: Sequence[Event] = ()

    def schema(self) -> Json:
        schema = self._fields().strict_schema()
        for index, question in enumerate(self.questions.values()):
            schema["properties"][key(index)]["description"] = question[:300]
        return schema

    def read(self, text: str) -> Forecasts | None:
        markets = {key(index): market for index, market in enumerate(self.questions)}
        events = {event_key(index): event for index, event in enumerate(self.events)}
        found = json_answer(text, [*markets, *events, "hold"])
        if self.rules.allow_hold and str(found.get("hold")).lower() == "true":
            return None
        found |= {k: _by_leg_key(found.get(k), event) for k, event in events.items()}
        answer = self._fields().read(found, _worded).model_dump()
        percents = {market: answer[k][PROBABILITY] for k, market in markets.items()}
        reasons = {market: answer[k]["reason"] for k, market in markets.items()}
        for k, event in events.items():
            percents |= zip(event.markets, answer[k][LEGS], strict=True)
            reasons |= dict.fromkeys(event.markets, answer[k]["reason"])
        said = {market: round(given / 100, 12) for market, given in percents.items()}
        return Forecasts(said, reasons, answer.get("notes") or None).coherent(self.events)

    def _fields(self) -> type[Fields]:
        legs = tuple(len(event.legs) for event in self.events)
        return _fields(len(self.questions), legs, self.rules)

    def pooled(
        self, answers: Sequence[Forecasts], pool: Callable[[Sequence[float]], float]
    ) -> Forecasts:
        """Combines an ensemble's answers into one. `pool` merges each market's probabilities.

        Each market takes the reason of the member whose probability is nearest to the pooled one.
        Each event's `moved` is the largest correction that any member's answer, or the pooled one,
        needed.
        """
        found = Forecasts({}, notes=next((each.notes for each in answers if each.notes), None))
        for market in answers[0].probabilities:
            given = [each.probabilities[market] for each in answers]
            chance = pool(given)
            distances = [abs(probability - chance) for probability in given]
            nearest = answers[distances.index(min(distances))]
            found.probabilities[market] = chance
            found.reasons[market] = nearest.reasons.get(market, "")
        for event in answers[0].moved:
            found.moved[event] = max(each.moved.get(event, 0) for each in answers)
        return found.coherent(self.events)

    def to_data(self, answer: Forecasts) -> Json:
        forecasts = [
            {"id": market, "probability": chance, "reason": answer.reasons.get(market, "")}
            | ({"said": answer.said[market]} if market in answer.said else {})
            for market, chance in answer.probabilities.items()
        ]
        moved = {event: change for event, change in answer.moved.items() if change}
        more = {"notes": answer.notes, "moved": moved}
        return {"forecasts": forecasts} | {name: part for name, part in more.items() if part}

    def from_data(self, data: Json) -> Forecasts:
        found = Forecasts({}, notes=clipped(data.get("notes"), self.rules.notes_chars) or None)
        legs = [market for event in self.events for market in event.markets]
        for market, entry in entries(data, [*self.questions, *legs]).items():
            chance: Any = entry.get("probability")
            if not is_probability(chance):
                raise InvalidReply(f"it gave {chance!r:.60} for {market}, not a number from 0 to 1")
            found.probabilities[market] = float(chance)
            found.reasons[market] = clipped(entry.get("reason"), self.rules.reason_chars)
        # A stored answer's probabilities have been corrected already, so only its "moved" shows how
        # large the correction was.
        moved = data.get("moved")
        for event in self.events if isinstance(moved, dict) else ():
            if isinstance(change := data["moved"].get(event.id), float) and 0 < change <= 1:
                found.moved[event.id] = change
        return found.coherent(self.events)


@cache
def _fields(markets: int, legs: tuple[int, ...], rules: Wakeups) -> type[Fields]:
    class OneMarket(Fields):
        reason: Annotated[str, *short_text(rules.reason_chars)]
        probability_percent: Annotated[
            float, BeforeValidator(partial(percent, name=PROBABILITY)), WHOLE_PERCENT
        ]

        @model_validator(mode="before")
        @classmethod
        def _under_the_plain_name(cls, given: object) -> object:
            if not isinstance(given, dict):
                return given
            plain = given.get("probability")
            # The key "probability" does not say percent, so a 1 under it could mean certainty. It
            # is passed on as 1.0, which `percent` refuses as ambiguous.
            return {PROBABILITY: 1.0 if str(plain).strip() == "1" else plain} | given

    fields: dict[str, Any] = {key(index): OneMarket for index in range(markets)}
    for index, count in enumerate(legs):
        fields[event_key(index)] = _event_fields(count, rules.reason_chars)
    if rules.allow_hold:
        fields["hold"] = Annotated[object, WithJsonSchema({"type": "boolean"})]
    if rules.notes_chars:
        fields["notes"] = Annotated[str, *short_text(rules.notes_chars)]
    return create_model("Markets", __base__=Fields, **fields)


def _worded(name: str, fault: str | None) -> str:
    """Returns the message that tells the model what is wrong under one key of its reply."""
    if fault is None:
        figures = LEGS if name.startswith("e") else PROBABILITY
        return f'"{name}" needs an object with "reason" and "{figures}"'
    return f'"{name}": {fault}'


def event_key(index: int) -> str:
    return f"e{index + 1}"


def leg_key(index: int) -> str:
    """Returns the JSON key for a question's outcome at this index: "o1", "o2" and so on.

    The outcome's label is not used, because some providers restrict property names.
    """
    return f"o{index + 1}"


def _event_fields(legs: int, reason_chars: int) -> type[Fields]:
    keys = [leg_key(index) for index in range(legs)]
    schema = strict_object(dict.fromkeys(keys, WHOLE_PERCENT.json_schema))
    percents = PlainValidator(partial(_percents, keys=keys)), WithJsonSchema(schema)
    fields: dict[str, Any] = {
        "reason": Annotated[str, *short_text(reason_chars)],
        LEGS: Annotated[list[float], *percents],
    }
    return create_model("OneEvent", __base__=Fields, **fields)


def _by_leg_key(given: object, event: Event) -> object:
    """Returns the answer to a question of several outcomes, with its percents keyed by `leg_key`.

    The percents belong under `LEGS`. A model that is not held to the schema may name the outcomes
    by their labels, or put them beside the reason. A value that is not an object is returned
    unchanged, to be refused later.
    """
    if not isinstance(given, dict):
        return given
    figures = given.get(LEGS, given)
    if not isinstance(figures, dict):
        return given
    named = {name.strip().casefold(): value for name, value in figures.items()}
    keyed = {
        leg_key(index): named.get(leg_key(index), named.get(leg.label.casefold()))
        for index, leg in enumerate(event.legs)
    }
    return given | {LEGS: keyed}


def _percents(given: object, keys: list[str]) -> list[float]:
    figures = given if isinstance(given, dict) else {}
    if missing := [key for key in keys if figures.get(key) is None]:
        raise InvalidReply(f'"{LEGS}" must be an object with a percent for {", ".join(missing)}')
    texts = [str(figures[key]).strip() for key in keys]
    # Alone, 0.5 could be a fraction. Beside a figure above 1, it can only be a percent.
    in_percent = any(map(_is_above_one, texts))
    return [
        percent(f"{text.rstrip('%')}%" if in_percent else text, key)
        for key, text in zip(keys, texts, strict=True)
    ]


def _is_above_one(text: str) -> bool:
    with suppress(ValueError):
        return float(text.rstrip("%")) > 1
    return False
