import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from modelrank.ledger.tables import Call, Model, Reservation
from modelrank.ledger.tables.backoffs import Backoff
from modelrank.operations.status import read_status
from modelrank.router.budget import OverBudget
from modelrank.router.prices import price_warnings
from modelrank.router.router import Request, Router
from tests.support.models import completion, failure
from tests.support.server import Response

UNPRICED = {"input_usd_per_million": None, "output_usd_per_million": None}


def call(world, key="k", **more):
    messages = [{"role": "user", "content": "Hello"}]
    request = Request(key, "house", model=world.fleet.settings.models[0], messages=messages, **more)
    return world.router.call(request, str)


@pytest.mark.parametrize(
    ("entry", "reply", "cost", "source"),
    [
        ({}, {}, 0.0014, "settings"),
        (
            {"cached_input_usd_per_million": 0.1},
            {"usage": {"prompt_tokens_details": {"cached_tokens": 800}}},
            0.00068,
            "settings",
        ),
        ({}, {"usage": {"cost": 0.007}}, 0.007, "provider"),
        ({}, {"headers": {"x-litellm-response-cost": "0.009"}}, 0.009, "proxy"),
        (UNPRICED | {"model": "openai/gpt-6-luna"}, {}, 0.00015, "list"),
        (
            UNPRICED | {"model": "openai/gpt-6-luna"},
            {"headers": {"x-litellm-call-id": "an alias that the proxy cannot price"}},
            None,
            None,
        ),
        ({"tokens_per_second": 11}, {}, 100 / 3600 * 0.068 * 0.13, "electricity"),
        (UNPRICED, {"tokens": (100, 900)}, None, None),
        ({}, {"tokens": (0, 0)}, None, None),
    ],
)
def test_a_cost_comes_from_the_best_source_and_is_never_made_up(
    world, model, entry, reply, cost, source
):
    model.behaviour = lambda _: completion("Hi", **reply)
    call(world.configure(model.entry(**entry)))
    (row,) = world.rows(Call)
    assert (row.cost_usd, row.cost_source) == (pytest.approx(cost), source)
    assert row.charged_usd > 0


def test_an_unpriced_model_is_warned_of_and_has_no_ratios(world, model):
    world.configure(model.entry(**UNPRICED)).offer("a")
    world.wake()
    assert "no known price" in price_warnings(world.fleet.settings)[0]
    standing = world.user.board()["small"]
    assert standing["calls"] == 1 and standing["spend_usd"] is standing["total_per_usd"] is None


def test_a_stored_reply_is_not_paid_for_again(world, model):
    model.behaviour = lambda _: "Hi"
    world.configure(model.entry())
    assert call(world).value == call(world).value == "Hi"
    assert len(model.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "requests", "sits_out"),
    [
        (failure(500), 2, False),
        (failure(429), 2, False),
        (failure(400), 1, False),
        (failure(401), 1, True),
        (failure(402), 1, True),
        (failure(429, "insufficient_quota"), 1, True),
        (failure(429, headers={"Retry-After": 10_800}), 1, True),
    ],
)
def test_only_passing_faults_are_retried_and_each_try_is_a_row(
    world, model, reply, requests, sits_out
):
    model.behaviour = lambda _: reply
    assert call(world.configure(model.entry(attempts=2))).status == "error"
    assert len(model.requests) == len(world.rows(Call)) == requests
    assert bool(world.rows(Backoff)) == sits_out
    assert world.rows(Reservation) == []


@pytest.mark.parametrize("body", ["<html>Bad gateway</html>", {"choices": []}, b"\xff\xfe"])
def test_a_malformed_body_is_a_failed_call(world, model, body):
    model.behaviour = lambda _: Response(body)
    assert call(world.configure(model.entry(attempts=1))).status == "error"


def test_a_time_out_counts_against_the_budget_since_it_may_be_billed(world, model):
    model.behaviour = lambda _: time.sleep(2) or "Late"
    assert call(world.configure(model.entry(attempts=1, timeout_seconds=0.2))).status == "error"
    (row,) = world.rows(Call)
    assert row.cost_usd is None and row.charged_usd > 0


@pytest.mark.slow
def test_seventy_calls_at_once_stay_within_what_is_left(world, model):
    model.behaviour = lambda _: completion("Hi", tokens=(50_000, 0))
    world.configure(model.entry(), budget={"usd_per_day": 0.1})

    def attempt(n):
        try:
            return call(world, f"k{n}").status
        except OverBudget:
            return "refused"

    with ThreadPoolExecutor(70) as threads:
        assert list(threads.map(attempt, range(70))).count("ok") == len(model.requests) == 2
    world.configure(model.entry(), budget={"usd_per_day": 0.2})
    assert attempt(70) == "ok" and world.faults() == []


def test_a_key_is_sent_to_its_model_and_kept_out_of_the_ledger(world, model, monkeypatch):
    monkeypatch.setenv("SMALL_PASS", "hunter2-hunter2")
    model.behaviour = lambda _: failure(401, "Incorrect key: hunter2-hunter2")
    answer = call(world.configure(model.entry(api_key_env="SMALL_PASS")))
    assert model.requests[0].headers["authorization"] == "Bearer hunter2-hunter2"
    assert "hunter2" not in f"{answer}{world.rows(Call)}{world.rows(Model)}"


@pytest.mark.slow
def test_a_providers_key_is_not_sent_to_another_address(world, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    model.behaviour = lambda _: "Hi"
    call(world.configure(model.entry()))
    assert "sk-for" not in str(model.requests[0].headers)


@pytest.mark.parametrize("form", ["json_schema", "json_object", "none"])
def test_the_schema_is_sent_unless_the_settings_say_otherwise(world, model, form):
    model.behaviour = lambda _: "Hi"
    call(world.configure(model.entry(response_format=form)), schema={"type": "object"})
    assert model.bodies[0].get("response_format", {"type": "none"})["type"] == form


def test_nothing_waits_for_the_money_of_a_call_that_a_crash_cut_off(world, model, monkeypatch):
    def die(*_, **__):
        raise KeyboardInterrupt

    model.behaviour = lambda _: "Hi"
    world.configure(model.entry(timeout_seconds=1), budget={"usd_per_day": 0.25})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Router, "_settle", die)
        call(world)

    with pytest.raises(OverBudget) as refusal:
        call(world)

    assert not refusal.value.in_flight
    with world.ledger.read() as session:
        money = read_status(session, world.fleet.settings, world.clock.now()).budget
    assert (money.lost_calls, money.lost_usd, money.left_usd) == (1, 0.25, 0)
