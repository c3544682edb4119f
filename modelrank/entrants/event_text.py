"""Writes an event into a prompt, saying only once whatever its markets have in common.

An *event* is one question made of several markets, its *legs*, such as an election's candidates.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from modelrank.forms.binary import LEGS, event_key, leg_key
from modelrank.stats.events import Event

LABEL = "<outcome>"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


def shown(event: Event, cards: Mapping[str, Mapping[str, str]]) -> dict[str, Any]:
    """Returns the event as a prompt shows it. `cards` holds what each market would show alone."""
    own = [cards[market] for market in event.markets]
    labels = [leg.label for leg in event.legs]
    whole: dict[str, Any] = {"question": event.title}
    legs = [{"outcome": label} for label in labels]
    for name in ("question", "resolution_criteria"):
        texts = [card.get(name, "") for card in own]
        shared, details = factored(texts, labels, f"<{name}_detail>")
        # If the event has a title, each market's own question is shown only where it says more than
        # the market's label.
        if name == "question" and event.title:
            if not any(details):
                continue
            whole["each_outcome_asks"] = shared
        elif shared:
            whole[name] = shared
        for leg, detail in zip(legs, details, strict=True):
            leg |= {f"{name}_detail": detail} if detail else {}
    closes = {card.get("closes") for card in own}
    for leg, card in zip(legs, own, strict=True):
        if "closes" in card:
            (whole if len(closes) == 1 else leg)["closes"] = card["closes"]
        if "price" in card:
            leg["price"] = card["price"]
        if card.get("your_position", "none") != "none":
            leg["your_position"] = card["your_position"]
    whole["outcomes"] = {leg_key(index): leg for index, leg in enumerate(legs)}
    if event.others:
        whole["not_listed"] = f"{event.others} more outcomes"
        if event.form == "choice" and "price" in own[0]:
            whole["not_listed"] += f", priced at {round(event.others_price * 100, 1):g}% in all"
    return whole


def how_to_answer(index: int, event: Event, reason: str) -> str:
    keys = f'"{leg_key(0)}" to "{leg_key(len(event.legs) - 1)}"'
    shape = f'{{{reason}, "{LEGS}": {{<each of {keys}>: <0 to 100>}}}}'
    return f'Under "{event_key(index)}", put {shape}. {_constraint(event)}'


def _constraint(event: Event) -> str:
    if event.form == "ladder":
        figure = "date" if event.dated else "number"
        return (
            f"Its outcomes are thresholds on one {figure}, so several can resolve YES, "
            "and one that is harder to meet is never the likelier."
        )
    if event.exhaustive:
        return "Exactly one of its outcomes resolves YES, so the percents sum to 100."
    return (
        "At most one of its outcomes resolves YES, so the percents sum to 100 or less; "
        "the rest is the chance of none of them."
    )


def factored(texts: Sequence[str], labels: Sequence[str], gap: str) -> tuple[str, list[str]]:
    """Returns the wording that several markets' texts share, and the words that each one adds.

    `gap` marks the place of those words in the shared text.
    """
    if len(set(texts)) == 1:
        return texts[0], [""] * len(texts)
    # A sentence that is the same in every text may name one outcome, and must then keep that name.
    written = [_SENTENCE_END.split(text) for text in texts]
    same = [x for x in written[0] if all(x in sentences for sentences in written)]
    rests = [" ".join(x for x in sentences if x not in same) for sentences in written]
    general = [_without_label(rest, label) for rest, label in zip(rests, labels, strict=True)]
    # A label can also stand in a text by chance, so it is taken out only where that helps.
    splits = [_around_gap(versions, gap) for versions in (general, rests)]
    shared, details = min(splits, key=lambda split: sum(map(len, split[1])))
    place = next((i for i, sentence in enumerate(written[0]) if sentence not in same), len(same))
    return " ".join(filter(None, [*same[:place], shared, *same[place:]])), details


def _around_gap(texts: Sequence[str], gap: str) -> tuple[str, list[str]]:
    words = [text.split() for text in texts]
    start = _common_start(words)
    end = _common_start([own[len(start) :][::-1] for own in words])[::-1]
    details = [" ".join(own[len(start) : len(own) - len(end)]) for own in words]
    return " ".join([*start, *([gap] if any(details) else []), *end]), details


def _common_start(lists: Sequence[Sequence[str]]) -> list[str]:
    columns = zip(*lists, strict=False)
    return [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]


def _without_label(text: str, label: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(label)}(?!\w)", LABEL, text, flags=re.IGNORECASE)
