"""`markets create`, for a choice or a ladder."""

import pytest

from modelrank.ledger.database import Ledger
from modelrank.ledger.market_events import load_events

CREATE = "markets", "create", "How will it end?", "--closes", "2999-01-01"


def created(user, *options):
    ids = user.run(*CREATE, "--id", "end", *options).out.split()
    with Ledger(user.home.ledger_url) as ledger, ledger.read() as session:
        (stored,) = load_events(session)
    assert stored.stands and stored.event.markets == ids
    return stored.event, {name: round(state.price, 3) for name, state in stored.states.items()}


def test_a_choice_is_opened_once_and_answered_whole(user, model):
    options = "--option", "Zoe=40%", "--option", "E=mc2", "--option", "Al", "--exhaustive"
    event, prices = created(user.configure(model.entry()), *options)
    assert (event.form, event.title, event.exhaustive) == ("choice", "How will it end?", True)
    assert prices == {"end:zoe": 0.4, "end:e-mc2": 0.3, "end:al": 0.3}
    again = user.attempt(*CREATE, "--id", "end", "--option", "x", "--option", "y")
    assert "already has the id" in again.err
    user.run("run", "--once")
    assert "Exactly one of its outcomes" in model.bodies[0]["messages"][1]["content"]


@pytest.mark.parametrize(
    ("options", "prices"),
    [
        ("--option C++ --option C#", {"end:1": 0.333, "end:2": 0.333}),
        ("--above 10 --above -2.5", {"end:above--2.5": 0.667, "end:above-10": 0.333}),
        ("--above 2%=0.9 --above 3%=20%", {"end:above-2": 0.9, "end:above-3": 0.2}),
        (
            "--below 2999-06-01 --below 2999-03-01",
            {"end:before-2999-03-01": 0.333, "end:before-2999-06-01": 0.667},
        ),
    ],
)
def test_ids_and_opening_prices(user, options, prices):
    event, found = created(user.configure(), *options.split())
    assert found == prices
    assert (event.exhaustive, event.dated) == (False, "2999" in options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--option a", "from 2 to"),
        ("--option a --option A", "given twice"),
        ("--option a --option =0.3", "A label is"),
        ("--option a=60 --option b", "not between 0 and 1"),
        ("--option a=0.6 --option b=0.6", "sum to 120%"),
        ("--option a=0.3 --option b=0.3 --exhaustive", "one option must win"),
        ("--exhaustive", "needs the outcomes"),
        ("--option a --option b --price 0.3", "only one of"),
        ("--above 1 --below 2", "only one of"),
        ("--above 1 --above 1.0", "given twice"),
        ("--above 1 --above high", "neither a number nor a date"),
        ("--above 1 --above 2999-01-01", "all be numbers"),
        ("--above 1=0.3 --above 2", "for every threshold"),
        ("--above 1=0.3 --above 2=0.6", "harder to meet"),
        ("--above 1 --above 2 --closes 2020-01-01", "has passed"),
    ],
)
def test_a_bad_event_is_refused_with_the_cause(user, options, cause):
    ran = user.configure().attempt(*CREATE, *options.split())
    assert ran.code == 1 and cause in ran.err
    assert user.run("markets", "list", "--json").json == []
