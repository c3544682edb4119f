"""Servers that think unasked or cut a prompt, and a LiteLLM that sends in another way."""

import json
from itertools import count

import pytest

from modelrank.config.trading import Wakeups
from modelrank.entrants.entrant import Attempt, Prompt
from modelrank.entrants.model import OneModel
from modelrank.forms.binary import BinaryForm
from modelrank.ledger.tables import Call, Forecast
from modelrank.router import transport
from tests.operations.test_doctor import examine
from tests.support.models import completion, failure, forecasting
from tests.support.providers import forecast


def thinker(request):
    """An Ollama model that thinks up to its limit unless it is told not to."""
    if request.path != "/api/chat":
        return {}
    message = {"role": "assistant", "content": forecasting(70)(request.json)}
    if request.json.get("think") is False:
        return {"message": message, "done": True, "prompt_eval_count": 700, "eval_count": 60}
    message |= {"content": "", "thinking": "Let me see."}
    return {"message": message, "done": True, "done_reason": "length"}


@pytest.mark.parametrize("params", [{}, {"reasoning_effort": "low"}])
def test_an_ollama_model_that_thinks_answers_by_default_or_as_advised(arena, serve, params):
    entry = {"name": "q", "model": "ollama_chat/qwen3", "api_base": serve(thinker).url}
    arena.configure(entry | {"params": params}).offer("m")
    if params:
        assert "set params = { think = false }" in arena.wake().error
        arena.configure(entry | {"params": {"think": False}}).offer("n")
    assert arena.wake().status == "forecast"


@pytest.mark.parametrize(("words", "status"), [(4000, "failed"), (1000, "forecast")])
def test_an_answer_to_a_prompt_that_the_server_cut_is_not_scored(arena, model, words, status):
    arena.user.mandate("general", "---\ngeneralist: true\n---\n" + "Be calm " * (words // 2))
    model.behaviour = lambda body: completion(forecasting(70)(body), tokens=(2050, 100))
    arena.configure(model.entry()).offer("m")
    assert arena.wake().status == status
    (call,) = arena.rows(Call)
    assert call.cost_usd == pytest.approx(0.00245)
    if status == "failed":
        assert not arena.rows(Forecast)
        result, detail = examine(arena.user, "--yes")["small: trial"]
        assert result == "failed" and "read only 2,050 tokens" in detail


def test_doctor_fails_if_litellm_sends_past_the_transport(arena, model, monkeypatch):
    monkeypatch.setattr(transport.CallTransport, "run", lambda _, call: call())
    result, detail = examine(arena.configure(model.entry()).user, "--yes")["small: trial"]
    assert result == "failed" and "cannot watch" in detail


def test_a_schema_refused_for_its_size_leaves_smaller_requests_theirs(arena, model):
    def behave(body):
        is_large = len(json.dumps(body.get("response_format"))) > 2000
        return failure(400, "The compiled grammar is too large.") if is_large else forecast()

    def formats(markets):
        model.requests.clear()
        form = BinaryForm({f"q{n}": "Will it?" for n in range(markets)}, Wakeups())
        attempt = Attempt(arena.router, f"ask/{next(numbers)}", "ask")
        OneModel(arena.router.settings.models[0]).answer(Prompt("Say.", "JSON.", form), attempt)
        return [body["response_format"]["type"] for body in model.bodies]

    numbers = count()
    model.behaviour = behave
    arena.configure(model.entry())
    assert formats(40)[:2] == ["json_schema", "json_object"]
    assert formats(1) == ["json_schema"] and "json_schema" not in formats(40)
