import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from modelrank.config.trading import Wakeups
from modelrank.entrants.brief import Card, MarketBrief
from modelrank.entrants.event_text import factored
from modelrank.router.prices import message_tokens
from modelrank.router.request import InvalidReply
from modelrank.stats.events import Event, Leg

NOW = datetime(2026, 3, 1, tzinfo=UTC)
RULES = "It resolves YES if {} is named. A tie goes to the elder. The source is the academy."
quick = settings(max_examples=60, derandomize=True, deadline=None)


def choice(labels=("Ann", "Bob", "Cy"), **more):
    return Event("prize", "choice", tuple(Leg(f"p-{x}", x) for x in labels), "Who wins?", **more)


def ladder(directions=("above",) * 3):
    legs = tuple(Leg(f"r{i}", f"{way} {i}", i, way) for i, way in enumerate(directions))
    return Event("rate", "ladder", legs)


def brief_of(event, *plain):
    cards = [
        Card(x.id, f"Will {x.label} win?", RULES.format(x.label), event.id, NOW, 0.3 / (i + 1))
        for i, x in enumerate(event.legs)
    ]
    return MarketBrief("T", "M", NOW, "", [*plain, *cards], Wakeups(), events=[event])


def read(event, figures):
    if isinstance(figures, list):
        figures = {f"o{i + 1}": figure for i, figure in enumerate(figures)}
    reply = {"e1": {"reason": "why", "percent_by_outcome": figures}}
    return brief_of(event).form().read(json.dumps(reply))


def chances(event, figures):
    return list(read(event, figures).probabilities.values())


def test_an_incoherent_choice_is_rescaled_and_says_how_far():
    answer = read(choice(), [60, 60, 80])
    assert list(answer.probabilities.values()) == pytest.approx([0.3, 0.3, 0.4])
    assert answer.moved == pytest.approx({"prize": 0.4})
    assert answer.coherent([choice()]) == answer


def test_only_an_exhaustive_choice_is_scaled_up():
    assert chances(choice(), [10, 10, 30]) == [0.1, 0.1, 0.3]
    assert chances(choice(exhaustive=True), [10, 10, 30]) == pytest.approx([0.2, 0.2, 0.6])


def test_a_ladder_out_of_order_is_fitted():
    assert chances(ladder(), [80, 30, 50]) == pytest.approx([0.8, 0.4, 0.4])
    assert chances(ladder(["below"] * 3), [10, 50, 30]) == pytest.approx([0.1, 0.4, 0.4])


@quick
@given(st.lists(st.integers(0, 100), min_size=2, max_size=12), st.booleans())
def test_any_reply_to_a_choice_becomes_coherent_and_a_coherent_one_is_kept(said, exhaustive):
    mended = chances(choice([f"n{i}" for i in range(len(said))], exhaustive=exhaustive), said)
    assert min(mended) >= 0
    assert (1 - 1e-9 if exhaustive else 0) <= sum(mended) <= 1 + 1e-9
    if sum(said) == 100 or (sum(said) < 100 and not exhaustive):
        assert mended == [x / 100 for x in said]


@quick
@given(st.lists(st.tuples(st.integers(0, 100), st.booleans()), min_size=2, max_size=12))
def test_any_reply_to_a_ladder_becomes_coherent_and_a_coherent_one_is_kept(rungs):
    event = ladder(["above" if up else "below" for _, up in rungs])
    mended = chances(event, [said for said, _ in rungs])
    clearing = [p if up else 1 - p for p, (_, up) in zip(mended, rungs, strict=True)]
    assert clearing == pytest.approx(sorted(clearing, reverse=True))
    assert event.coherent(mended) == mended


def test_legs_may_be_named_by_label_and_a_small_percent_is_read_beside_large_ones():
    assert chances(choice(), {"ann": "70%", "Bob": 0.5, "O3": 1.0}) == [0.7, 0.005, 0.01]


@pytest.mark.parametrize(
    ("figures", "fault"),
    [([0.5, 0.3, 0.2], "fraction"), ([50, 30], "for o3"), ([50, 130, 1], "o2 must"), (7, "o1")],
)
def test_an_unreadable_event_is_asked_again(figures, fault):
    with pytest.raises(InvalidReply, match=fault):
        read(choice(), figures)


def test_an_event_is_shown_once_beside_a_plain_market():
    brief = brief_of(choice(), Card("rain", "Rain?", "", "rain", None, 0.5))
    prompt = brief.messages()[1]["content"]
    assert prompt.count("A tie goes to the elder") == 1
    assert '"o2": {"outcome": "Bob", "price": "15%"}' in prompt
    assert "if <outcome> is named" in prompt
    assert brief.form().schema()["required"] == ["m1", "e1", "hold", "notes"]


def test_what_differs_between_legs_is_never_lost():
    texts = ["Ann is out. Over 5 mm in May wins. End.", "Ann is out. Over 9 mm in May wins. End."]
    shared = "Ann is out. Over <x> mm in May wins. End."
    assert factored(texts, ["Ann", "Bob"], "<x>") == (shared, ["5", "9"])


def test_an_event_too_long_for_the_window_loses_its_least_likely_legs():
    brief = brief_of(choice([f"Candidate {i}" for i in range(30)], exhaustive=True))
    shrunk = brief.shrunk_to(message_tokens(brief.messages()) - 100)
    (event,) = shrunk.events
    assert event.markets == [card.id for card in brief.cards[: 30 - event.others]]
    assert not event.exhaustive
    assert f"{event.others} more outcomes, priced at" in shrunk.messages()[1]["content"]
