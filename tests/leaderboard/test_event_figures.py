import random
from datetime import UTC, datetime
from math import log

import pytest

from tests.leaderboard.test_method import assert_read
from tests.support.events import offer_choice, option, rung
from tests.support.home import real_data
from tests.support.models import forecasting
from tests.support.reader import Reader


def answer(model, day, probabilities, outcomes, make=option, names="ABC", **more):
    said = {"model": model, "strategy": "s", "day": day, "price": 0.4, **more}
    wakeup = f"{model}-{day}-{more.get('event')}"
    return [
        make(name, probability=probability, outcome=outcome, wakeup=wakeup, **said)
        for name, probability, outcome in zip(names, probabilities, outcomes, strict=False)
    ]


@pytest.mark.slow
def test_a_choice_and_a_ladder_are_scored_whole_and_weighted_by_time(user):
    won = "YES", "NO"
    rows = answer("a", 1, (0.9, 0.6), won) + answer("a", 21, (0.8, 0.1), won)
    rows += answer("b", 1, (0.2, 0.2), won, strategy="t")
    rows += answer("a", 1, (0.5, 0.7), won, rung, (1, 2), event="rate")
    rows += answer("a", 1, (0.5, 0.4), won[::-1], rung, (1, 2), event="out of order")
    user.run("replay", user.tape(rows))
    expected = {
        "choices": 2,
        "choice_brier": 2 / 3 * (0.4**2 + 0.4**2) + 1 / 3 * (0.2**2 + 0.1**2),
        "choice_log_loss": -2 / 3 * log(0.6) - 1 / 3 * log(0.8),
        "market_choice_brier": 0.6**2 + 0.4**2,
        "ladders": 1,
        "ladder_brier": (0.4**2 + 0.6**2) / 2,
        "event_answers": 4,
        "mended_answers": 2,
        "mended_by": (0.3 + 0.1) / 2,
        "forecasts": 8,
    }
    row = user.board()["a"]
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    printed = " ".join(user.run("board", "--full").out.split())
    assert "On ladders" in printed and "were mended: a 2 of 4." in printed
    gap = user.run("versus", "a", "b", "--json").json["choices"]
    assert gap == {"difference": pytest.approx(0.68 - 0.32), "margin": None, "events": 1}


@pytest.mark.slow
def test_a_reader_gets_the_figures_of_events_from_the_exports(user):
    dice, rows = random.Random(1), []
    for n in range(6):
        winner, cleared = dice.randrange(4), dice.randrange(4)
        for model, day in dice.sample([(m, d) for m in "ab" for d in (1, 5, 20)], 3):
            said = [round(dice.random(), 2) for _ in range(3)]
            ends = ["YES" if leg == winner else "NO" for leg in range(3)]
            rows += answer(model, day, said, ends, event=f"c{n}")
            ends = ["YES" if leg < cleared else "NO" for leg in range(3)]
            rows += answer(model, day, said, ends, rung, (1, 2, 3), event=f"l{n}")
    user.run("replay", user.tape(rows))
    board = user.run("board", "--json").json
    assert sum(row["choices"] + row["ladders"] for row in board["models"]) == 36
    assert_read(board, Reader(user.export, 30), 1, datetime(2026, 2, 1, tzinfo=UTC))


@pytest.mark.slow
def test_two_winners_are_paid_and_reported_but_not_scored_as_a_choice(arena, user, model):
    model.behaviour = forecasting(45)
    arena.configure(model.entry())
    offer_choice(arena, {"a": 0.2, "b": 0.2})
    arena.wake()
    arena.pass_time(hours=1)
    arena.propose("a", "YES")
    arena.propose("b", "YES")
    arena.pay()
    row = user.board()["small"]
    assert (row["choices"], row["forecasts"], row["resolved"] > 0) == (0, 2, True)
    assert user.export("events")[0]["conflict"] == "more than one leg ended YES"
    for command in (["status"], ["board", "--full"]):
        assert "more than one leg" in " ".join(user.attempt(*command).out.split())
    board = user.run("board", "--json").json
    assert board["conflicts"] == [{"event": "cup", "reason": "more than one leg ended YES"}]
    assert_read(board, Reader(user.export, 30), 1, arena.clock.now())


@pytest.mark.slow
def test_the_world_cup(user):
    user.run("replay", real_data("world-cup-2026/tape.csv"))
    board = user.run("board", "--json").json
    found = {x.get("model") or x["name"]: x["choice_brier"] for x in board["models"]}
    found["market"] = board["references"][0]["choice_brier"]
    expected = {"claude": 0.4705, "grok": 0.4706, "chatgpt": 0.4729, "gemini": 0.4828}
    assert found == pytest.approx(expected | {"market": 0.4688}, abs=5e-5)
