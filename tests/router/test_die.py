from collections import Counter

import pytest

from modelrank.config.models import Die
from modelrank.ledger.tables import Wakeup
from modelrank.router import die


def test_weights_are_target_over_cost_within_bounds():
    assert die.weights({"a": 0.01, "b": 0.04, "new": None, "free": 0}, Die()) == pytest.approx(
        {"a": 2, "b": 0.5, "new": 1, "free": 10}
    )
    assert die.weights({"a": 1e-7, "b": 10}, Die()) == {"a": 10, "b": 0.1}
    assert die.weights({"a": 0.01}, Die(target_usd_per_call=0.03)) == pytest.approx({"a": 3})


@pytest.mark.slow
def test_roll_frequencies_match_the_weights():
    weights, rolls = {"a": 0.1, "b": 1, "c": 2.9, "d": 6}, 40_000
    counts = Counter(die.pick(weights, die.roll(5, f"copper-{n}")) for n in range(rolls))
    for name, weight in weights.items():
        share = weight / 10
        assert abs(counts[name] / rolls - share) < 4 * (share * (1 - share) / rolls) ** 0.5


@pytest.mark.slow
def test_each_roll_is_stored_with_the_weights_that_measured_costs_give(world, model):
    expensive = model.entry("expensive", input_usd_per_million=4, output_usd_per_million=16)
    world.configure(model.entry("cheap"), expensive, wakeup={"group_size": 1}).offer(*"abcdefghi")
    while world.wake():
        pass
    wakeups = world.rows(Wakeup)
    assert wakeups[0].weights == {"cheap": 1, "expensive": 1}
    assert wakeups[-1].weights == pytest.approx({"cheap": 2, "expensive": 0.5})
    assert [die.pick(w.weights, w.roll) for w in wakeups] == [b["model"] for b in model.bodies]


def test_a_name_pointed_at_another_id_is_a_new_model(world, model):
    world.configure(model.entry()).offer("a")
    world.wake()
    world.configure(model.entry(model="openai/other"))
    assert world.user.board()["small"]["calls"] == 0
    assert world.user.export("bets")[0]["model"] == "small (openai/small)"
