"""The door, as a client of OpenAI's protocol meets it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import Barrier, Event

import httpx
import pytest

from modelrank.config.models import ModelSettings
from modelrank.entrants.bot_calls import BotCalls, model_meant, wait_for_late_calls
from modelrank.entrants.bot_door import CHAT, MAX_BODY_BYTES, CallRefused, open_door
from modelrank.entrants.entrant import Attempt
from modelrank.entrants.trial import trial_brief
from modelrank.ledger.tables import Call
from tests.support.entrants import CALL_USD, using
from tests.support.fleet import until
from tests.support.models import failure

HELLO = {"model": "small", "messages": [{"role": "user", "content": "Hello."}]}


@pytest.fixture
def connect(arena, model):
    """Opens a door to one attempt. Returns a client that has its `calls` and a `chat` function."""
    model.behaviour = lambda _: "Hi."
    arena.configure(model.entry(attempts=1))
    with ExitStack() as stack:

        def connect(limit=20):
            attempt = Attempt(arena.router, "one", "panel")
            calls = BotCalls(trial_brief(arena.router), attempt, limit)
            door = stack.enter_context(open_door({CHAT: calls.chat}, ["small"]))
            headers = {"Authorization": f"Bearer {door.token}"}
            client = httpx.Client(base_url=door.url, headers=headers, verify=False, timeout=60)
            client.calls = calls
            client.chat = lambda **more: client.post("chat/completions", json=HELLO | more)
            return stack.enter_context(client)

        yield connect


def test_a_request_passes_through_but_cannot_redirect_the_router(connect, model, serve):
    elsewhere = serve(lambda _: {})
    tool = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}
    passed = {"tools": [tool], "temperature": 0.3, "response_format": {"type": "json_object"}}
    model.behaviour = lambda _: using("look", at="bees")
    reply = connect().chat(**passed, api_base=elsewhere.url, max_tokens=10**6).json()
    assert model.bodies == [HELLO | passed | {"max_tokens": 4096}] and not elsewhere.requests
    [choice] = reply["choices"]
    assert choice["finish_reason"] == "tool_calls" and choice["message"]["content"] is None
    assert choice["message"]["tool_calls"][0]["function"]["arguments"] == '{"at": "bees"}'
    assert reply["usage"] == {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}


@pytest.mark.parametrize(
    ("asked", "meant"),
    [
        ("fast", "fast"),
        ("openai/fast", "fast"),
        ("openrouter/acme/mini", "fast"),
        ("acme/mini", "fast"),
        ("mini", "fast"),
        ("openai/mini", "fast"),
        ("openai/high", "high"),
        ("big", "fits several models. Ask for one by its name: low, high."),
        ("gpt-9", "ask for one of these: fast, low, high."),
    ],
)
def test_a_model_is_named_by_its_name_or_its_id(asked, meant):
    ids = {"fast": "openrouter/acme/mini", "low": "openai/big", "high": "openai/big"}
    pool = [ModelSettings(name=name, model=model) for name, model in ids.items()]
    if meant in ids:
        assert model_meant(asked, pool).name == meant
    else:
        with pytest.raises(CallRefused, match=meant):
            model_meant(asked, pool)


def test_a_bad_request_gets_its_mend_and_costs_nothing(connect, model):
    stale = {"Authorization": connect().headers["Authorization"]}
    client = connect()
    replies = [
        (client.chat(model="gpt-9"), 404, "one of these: small"),
        (client.chat(messages=[]), 400, "messages: List should have at least 1 item"),
        (client.chat(n=3), 400, "n: Input should be 1"),
        (client.chat(web_search_options={}), 400, "leave it out"),
        (client.chat(tools=[{"type": "web_search"}]), 400, "should be 'function'"),
        (client.chat(user="x" * MAX_BODY_BYTES), 413, "over 4 MB"),
        (client.post("chat/completions", content="[" * 5000), 400, "Invalid JSON"),
        (client.post("responses", json=HELLO), 404, "Use the chat completions API"),
        (client.post("chat/completions", json=HELLO, headers=stale), 401, "OPENAI_API_KEY"),
    ]
    for reply, status, words in replies:
        assert reply.status_code == status and words in reply.json()["error"]["message"]
    assert not model.requests and client.chat().status_code == 200
    assert [x["id"] for x in client.get("models").json()["data"]] == ["small"]


def test_samples_run_side_by_side_and_are_not_paid_for_twice(connect, model, arena):
    together = Barrier(4, timeout=60)
    model.behaviour = lambda _: f"Sample {together.wait()}."
    for client in (connect(limit=4), connect(limit=4)):
        with ThreadPoolExecutor(4) as threads:
            replies = [threads.submit(client.chat) for _ in range(4)]
        said = {x.result().json()["choices"][0]["message"]["content"] for x in replies}
        assert len(said) == len(model.requests) == 4
        fifth = client.chat()
        assert (fifth.status_code, fifth.headers["x-should-retry"]) == (402, "false")
    assert sum(call.cost_usd for call in arena.rows(Call)) == pytest.approx(4 * CALL_USD)


def test_a_reply_that_took_two_tries_is_found_at_the_first_in_a_later_run(connect, model):
    replies = [failure(500), "Hi."]
    model.behaviour = lambda _: replies.pop(0)
    first = connect()
    assert [first.chat().status_code for _ in range(2)] == [502, 200]
    assert connect().chat().status_code == 200 and len(model.requests) == 2


def test_tools_count_toward_the_cap(connect, model, arena):
    arena.configure(model.entry(max_output_tokens=100), budget={"usd_per_day": 0.01})
    tool = {"type": "function", "function": {"name": "look", "description": "word " * 20_000}}
    assert connect().chat(tools=[tool]).status_code == 402 and not model.requests


def test_an_image_passes_only_inline_where_its_size_is_known(connect, model):
    def showing(url):
        image = {"type": "image_url", "image_url": {"url": url}}
        return connect().chat(messages=[{"role": "user", "content": [image]}])

    refused = showing(f"{model.url}/chart.png")
    assert refused.status_code == 400 and "as a data: URL" in refused.text and not model.requests
    assert showing("data:image/png;base64,AAAA").status_code == 200


def test_a_pause_stops_the_attempt(connect, model, arena):
    client = connect()
    arena.user.run("pause")
    refused = client.chat()
    assert refused.status_code == 402 and "paused" in refused.text
    assert client.calls.stopped_by and not model.requests


def test_at_the_end_a_call_in_flight_is_billed_and_a_waiting_one_is_not_sent(connect, model, arena):
    released = Event()
    model.behaviour = lambda _: released.wait(60) and "Late."
    arena.configure(model.entry(), run={"calls_per_provider": {"openai": 1}})
    client = connect(limit=2)
    with ThreadPoolExecutor(3) as threads:
        replies = [threads.submit(client.chat) for _ in range(3)]
        # The third is refused only once the other two have been taken.
        until(lambda: model.requests and any(reply.done() for reply in replies), 60)
        client.calls.end(0)
        assert not arena.rows(Call)
        released.set()
        wait_for_late_calls()
    assert [call.cost_usd for call in arena.rows(Call)] == [pytest.approx(CALL_USD)]
    assert len(model.requests) == 1 and not arena.faults()
