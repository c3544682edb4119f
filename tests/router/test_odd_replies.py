"""What some providers and servers do, beyond the replies that all of them give."""

import gzip
import json
import socket
import threading
import time
import tracemalloc
from contextlib import suppress
from dataclasses import replace

import pytest

from modelrank.config.secrets import redact
from modelrank.router import availability, prices
from modelrank.router.failures import REFUSAL
from tests.support.models import completion, failure
from tests.support.providers import PROVIDERS, Provider, Said, forecast
from tests.support.server import Response

OWN = Provider("openai/own", (1, 4, 1), listed=False)
ROUTED = PROVIDERS["openrouter"]
# The two ways in which LiteLLM sends: through OpenAI's library, and by itself.
both_clients = pytest.mark.parametrize(
    "provider", [OWN, PROVIDERS["anthropic"]], ids=["sdk", "own"]
)


def using(**usage):
    return completion(forecast(), usage=usage)


def saying(finish_reason="stop", **message):
    reply = completion(None)
    reply.body["choices"][0]["message"] |= message
    reply.body["choices"][0]["finish_reason"] = finish_reason
    return reply


def tier(name):
    return Response(using().body | {"service_tier": name})


def upstream(usd):
    return {"cost_details": {"upstream_inference_cost": usd}}


BILLS = {
    "reasoning only in the total": (OWN, using(total_tokens=3100), 0.0094),
    "the same, at a list price": (PROVIDERS["openai"], using(total_tokens=3100), 0.023),
    "reasoning only beside the total": (OWN, using(reasoning_tokens=2000), 0.0094),
    "own key": (ROUTED, using(cost=0, **upstream(0.02)), 0.02),
    "own key and a fee": (ROUTED, using(cost=0.001, is_byok=True, **upstream(0.02)), 0.021),
    "own key, and only the fee": (ROUTED, using(cost=0.00001, is_byok=True), 0.00105),
    "a stated zero": (ROUTED, using(cost=0), 0.00105),
    "a proxy's zero": (OWN, completion(forecast(), headers={"x-litellm-response-cost": 0}), 0.0014),
    "a free model": (Provider("openrouter/some/model:free", ()), using(cost=0), 0),
    "ticks": (PROVIDERS["xai"], using(cost_in_usd_ticks=70_000_000), 0.007),
    "counts as decimals": (OWN, using(prompt_tokens=1000.0), 0.0014),
    "a price by tiers": (Provider("dashscope/qwen-flash", ()), using(), 0.00009),
    "a more expensive tier of service": (PROVIDERS["openai"], tier("priority"), 0.006),
    "a long prompt": (PROVIDERS["xai"], completion(forecast(), tokens=(250_000, 100)), 1.0012),
}


@pytest.mark.parametrize(("provider", "reply", "usd"), BILLS.values(), ids=BILLS)
def test_the_most_complete_figure_is_believed(stand_in, provider, reply, usd):
    assert stand_in.use(provider).ask(reply).status == "ok"
    assert stand_in.calls[0].cost_usd == pytest.approx(usd) == stand_in.charged


def test_deepseeks_list_price_is_the_full_one_or_the_off_peak_half(stand_in):
    provider, said = replace(PROVIDERS["deepseek"], listed=True), Said(forecast(), 2000, 800)
    stand_in.use(provider).ask(provider.reply(said))
    assert round(stand_in.charged / provider.cost(said), 6) in (1, 0.5)


def test_a_more_expensive_tier_of_service_is_reserved_for(stand_in):
    def reserved(**more):
        settings = stand_in.use(PROVIDERS["openai"], **more).world.fleet.settings
        return prices.at_most(settings.models[0], settings, 1000)

    assert reserved(params={"service_tier": "priority"}) == pytest.approx(2 * reserved())


@pytest.mark.parametrize(
    "reply",
    [
        saying(content=[{"type": "text", "text": part} for part in forecast().partition(",")]),
        saying(content="", reasoning_content=f"So: {forecast()}"),
        saying(content=None, reasoning=forecast()),
        saying("length", content=forecast() + " " * 500),
        Response(
            gzip.compress(json.dumps(using().body).encode()), 200, {"Content-Encoding": "gzip"}
        ),
        Response("\n \n" + json.dumps(using().body)),
    ],
)
def test_an_answer_is_found_wherever_it_is_put(stand_in, reply):
    assert stand_in.use(OWN).ask(reply).value.probabilities == {"a": 0.7}


@pytest.mark.parametrize(
    "message", [{"reasoning_content": forecast()}, {"content": f"<think>{forecast()} But"}]
)
def test_a_draft_in_reasoning_that_was_cut_is_no_answer(stand_in, message):
    assert stand_in.use(OWN).ask(saying("length", **message)).status == "invalid"


@pytest.mark.parametrize("given", ['"probability": 1.0', '"probability": 1'])
def test_a_one_that_may_mean_certainty_is_asked_again(stand_in, given):
    first = completion(f'{{"m1": {{{given}}}}}')
    assert stand_in.use(OWN).ask(first, completion(forecast(99))).value.probabilities == {"a": 0.99}


@pytest.mark.parametrize(
    "reply",
    [
        saying("error", content=forecast()),
        saying("insufficient_system_resource", content="{"),
        Response(using().body | {"choices": []}),
    ],
)
def test_a_reply_that_broke_off_is_billed_by_its_usage_and_asked_for_again(stand_in, reply):
    assert stand_in.use(OWN).ask(reply, using()).status == "ok"
    assert [(c.status, c.cost_usd) for c in stand_in.calls] == [
        (status, pytest.approx(0.0014)) for status in ("error", "ok")
    ]


def groq_rejects(generation):
    fault = {"message": "Does not match the schema.", "code": "json_validate_failed"}
    return Response({"error": fault | {"failed_generation": generation}}, 400)


FAULTS = {
    "a firewall's page": (Response("<html>Blocked</html>", 403), (1, False, False)),
    "a status inside a 200": (
        Response({"error": {"code": 429, "message": "x"}}),
        (2, False, False),
    ),
    "Groq's own check": (groq_rejects("Insufficient funds"), (1, True, False)),
    "Qwen's quota for a minute": (
        failure(429, "insufficient_quota: Allocated quota exceeded"),
        (2, False, False),
    ),
    "a 402 while calls are in flight": (failure(402, "in-flight requests"), (2, False, False)),
    "an echo of the prompt": (
        Response({"detail": [{"msg": "Bad", "input": "Bank has insufficient funds"}]}, 422),
        (1, False, False),
    ),
}


@pytest.mark.parametrize(("reply", "outcome"), FAULTS.values(), ids=FAULTS)
def test_a_fault_of_one_request_costs_that_request(stand_in, reply, outcome):
    assert stand_in.use(OWN).ask(reply).status == "error"
    assert (len(stand_in.server.requests), stand_in.charged > 1e-9, stand_in.sits_out) == outcome


def test_refusals_in_a_row_do_not_make_a_model_sit_out(stand_in):
    answer = stand_in.use(OWN).ask(OWN.fault("content"))
    with stand_in.world.ledger.write() as session:
        for _ in range(availability.FAILURES_BEFORE_SITTING_OUT):
            now = stand_in.world.clock.now()
            availability.note_attempt(session, stand_in.calls[0].model_id, answer, now)
    assert answer.error.startswith(REFUSAL) and not stand_in.sits_out


def test_a_format_steps_down_twice_and_is_kept_only_if_that_helped(stand_in, capsys):
    def formats(*replies):
        stand_in.ask(*replies)
        return [OWN.format_of(request.json) for request in stand_in.server.requests]

    refusal, every = OWN.fault("format"), ["json_schema", "json_object", "none"]
    stand_in.use(OWN)
    assert formats(refusal) == formats(refusal, refusal, using()) == every
    assert formats(using()) == ["none"]
    assert capsys.readouterr().err.count("stepped down") == 1


@pytest.mark.slow
@both_clients
@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\nSlow: "])
def test_the_time_limit_bounds_a_reply_that_drips(stand_in, provider, start):
    over = threading.Event()

    def drip(listener):
        with listener.accept()[0] as connection, suppress(ConnectionError):
            connection.sendall(start)
            for _ in range(200):
                connection.sendall(b" ")
                if over.wait(0.1):
                    return

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        stand_in.use(provider).ask(provider.reply(Said(forecast())))  # LiteLLM's imports
        stand_in.use(provider, api_base=url, timeout_seconds=0.5, attempts=1)
        started = time.monotonic()
        answer = stand_in.ask(None)
        over.set()
    assert time.monotonic() - started < 8, "it drips for 20 s"
    assert "time" in answer.error.lower() and stand_in.charged > 0


@pytest.mark.slow
@both_clients
@pytest.mark.parametrize("zipped", [False, True])
def test_a_huge_reply_is_refused_without_being_held(stand_in, provider, zipped):
    body = b" " * 50_000_000
    reply = Response(gzip.compress(body, 1), 200, {"Content-Encoding": "gzip"})
    stand_in.use(provider).ask(provider.fault("500"))  # LiteLLM's imports
    tracemalloc.start()
    try:
        answer = stand_in.ask(reply if zipped else Response(body))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert answer.error == "the reply is over 5 MB" and peak < 25e6
    assert len(stand_in.calls) == 1 and stand_in.charged > 0


def test_a_key_is_struck_from_every_part_of_a_reply(stand_in):
    echo = "The key is key-of-the-stand-in."
    answer = stand_in.use(OWN).ask(saying(content=forecast(), reasoning_content=echo))
    assert answer.detail["reasoning_content"] == "The key is [redacted]."
    assert "key-of" not in str(stand_in.calls)


@pytest.mark.parametrize(
    "url", ["postgresql://db/x?password=hunter2", "postgresql://db/x?a=1&sslpassword=hunter2&b=2"]
)
def test_a_password_is_struck_from_an_address(url):
    assert redact(url) == url.replace("hunter2", "[redacted]")
