"""The default length of reply suits models and caps that cannot take all of it."""

import pytest

from modelrank.ledger.tables import Call
from tests.support.models import failure, forecasting


def limits_sent(model):
    return [body["max_tokens"] for body in model.bodies]


@pytest.mark.parametrize(
    ("entry", "cap", "expected"),
    [
        ({}, 5, 32_000),
        ({"model": "openai/gpt-4o-mini"}, 5, 16_384),
        ({"output_usd_per_million": 30}, 1, 16_000),
        ({"output_usd_per_million": 30, "max_output_tokens": 32_000}, 1, 32_000),
    ],
)
def test_it_heeds_the_list_and_leaves_room_under_the_cap(arena, model, entry, cap, expected):
    entry = model.entry(**{"max_output_tokens": None} | entry)
    arena.configure(entry, budget={"usd_per_day": cap}).offer("a")
    assert arena.wake().status == "forecast" and limits_sent(model) == [expected]


@pytest.mark.parametrize(
    ("chosen", "status", "sent"),
    [(None, "forecast", [32_000, 16_000, 8000, 8000]), (20_000, "failed", [20_000, 20_000])],
)
def test_only_the_default_steps_down_when_a_server_refuses_it(arena, model, chosen, status, sent):
    def answer(body):
        if body["max_tokens"] > 8192:
            return failure(400, "max_tokens is too large: this model supports at most 8192.")
        return forecasting(70)(body)

    model.behaviour = answer
    arena.configure(model.entry(f"refusing-{chosen}", max_output_tokens=chosen))
    for market in "ab":
        arena.offer(market)
        arena.pass_time(hours=1)
        assert arena.wake().status == status
    assert limits_sent(model) == sent
    assert all(call.charged_usd == 0 for call in arena.rows(Call) if call.status == "error")
