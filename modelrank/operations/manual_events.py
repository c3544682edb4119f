"""Opens an operator's own event, from the typed texts of its legs.

A *leg* is one market of an event. In a *choice* at most one leg wins. In a *ladder* each leg asks
whether one figure passes a threshold.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import Session, select

from modelrank.config.errors import ModelRankError
from modelrank.config.settings import Settings
from modelrank.feeds import parsing
from modelrank.feeds.legs import (
    MAX_LABEL_CHARS,
    MAX_LEGS,
    Membership,
    label_key,
    read_threshold,
    rung_label,
)
from modelrank.feeds.records import Listing
from modelrank.ledger.database import lock
from modelrank.ledger.tables import Market
from modelrank.operations.manual_markets import check_listing, open_markets
from modelrank.stats.coherence import coherent_ladder
from modelrank.stats.events import Direction

# Prices typed to two decimals, such as three of 0.33, may miss a sum of 1 by this much.
ROUNDING = 0.015
_NUMBER = re.compile(r"\s*[+-]?[\d.,]+\s*%?\s*")


def choice(whole: Listing, texts: Sequence[str], *, exhaustive: bool) -> list[Listing]:
    """Returns one market for each option of a question, from texts like LABEL or LABEL=PRICE.
    Options with no price share the probability that the others leave.
    """
    given = [_with_price(text) for text in texts]
    labels = [label for label, _ in given]
    _check_labels(labels)
    stated = [price for _, price in given if price is not None]
    unpriced = len(given) - len(stated)
    left = 1 - sum(stated)
    if left < -ROUNDING or (unpriced and left <= 0):
        raise ValueError(f"The prices sum to {sum(stated):.0%}, and at most one option can win.")
    if exhaustive and not unpriced and left > ROUNDING:
        raise ValueError(f"The prices sum to {sum(stated):.0%}, and one option must win.")
    # Unless one must win, "none of these" takes a share too.
    shares = unpriced if exhaustive else unpriced + 1
    ids = _ids(whole, labels)
    one_of = frozenset(ids if exhaustive else ())
    return [
        _leg(
            whole,
            ids[rank],
            left / shares if price is None else price,
            Membership("choice", label, whole.question, rank=rank, one_of=one_of),
        )
        for rank, (label, price) in enumerate(given)
    ]


def ladder(whole: Listing, texts: Sequence[str], direction: Direction) -> list[Listing]:
    """Returns one market for each threshold of a figure, from texts like THRESHOLD or
    THRESHOLD=PRICE. If none has a price, the prices are evenly spaced.
    """
    given = [(read_threshold(text), price) for text, price in map(_with_price, texts)]
    given.sort(key=lambda rung: rung[0])
    thresholds = [threshold for (threshold, _), _ in given]
    dated = any(is_date for (_, is_date), _ in given)
    if any(is_date != dated for (_, is_date), _ in given):
        raise ValueError("The thresholds must all be numbers, or all dates.")
    labels = [rung_label(threshold, direction, dated=dated) for threshold in thresholds]
    _check_labels(labels)
    prices = [price for _, price in given if price is not None]
    if not prices:
        rising = [(place + 1) / (len(given) + 1) for place in range(len(given))]
        prices = rising if direction == "below" else rising[::-1]
    if len(prices) < len(given):
        raise ValueError("Give a price for every threshold, or for none.")
    if coherent_ladder(prices, [(threshold, direction) for threshold in thresholds]) != prices:
        raise ValueError("A threshold that is harder to meet cannot have the higher price.")
    members = [
        Membership("ladder", label, whole.question, threshold, direction, dated)
        for label, threshold in zip(labels, thresholds, strict=True)
    ]
    return [_leg(whole, *leg) for leg in zip(_ids(whole, labels), prices, members, strict=True)]


def create_event(session: Session, settings: Settings, legs: Sequence[Listing]) -> None:
    group = legs[0].group
    lock(session, "opening")
    if session.exec(select(Market.id).where(Market.group == group)).first():
        raise ModelRankError(f'A group already has the id "{group}". Give another with --id.')
    for leg in legs:
        check_listing(leg)
    if len(open_markets(session, settings, legs[0].time, legs)) < len(legs):
        raise ModelRankError(f'An id that starts with "{group}:" is taken. Give another with --id.')


def _with_price(text: str) -> tuple[str, float | None]:
    """Splits LABEL=PRICE. An equals sign is part of the label unless only a number follows it."""
    name, equals, price = text.rpartition("=")
    if equals and _NUMBER.fullmatch(price):
        return " ".join(name.split()), parsing.probability(price)
    return " ".join(text.split()), None


def _check_labels(labels: Sequence[str]) -> None:
    if not 2 <= len(labels) <= MAX_LEGS:
        raise ValueError(f"Give it from 2 to {MAX_LEGS:,} times, once for each outcome.")
    seen = set()
    for label in labels:
        if not (0 < len(label) <= MAX_LABEL_CHARS and label.isprintable()):
            raise ValueError(f"A label is one line of 1 to {MAX_LABEL_CHARS} characters.")
        if label_key(label) in seen:
            raise ValueError(f'"{label}" is given twice.')
        seen.add(label_key(label))


def _ids(whole: Listing, labels: Sequence[str]) -> list[str]:
    """Returns each market's id, made from its label, or from its position if two would be alike."""
    names = ["-".join(re.findall(r"[\w.-]+", x.lower().replace(",", "")))[:40] for x in labels]
    if len(set(names) - {""}) < len(labels):
        names = [str(place + 1) for place in range(len(labels))]
    return [f"{whole.group or whole.id}:{name}" for name in names]


def _leg(whole: Listing, market: str, price: float, member: Membership) -> Listing:
    return replace(
        whole,
        id=market,
        question=whole.question and f"{whole.question} (YES: {member.label})",
        price=price,
        group=whole.group or whole.id,
        membership=member,
    )
