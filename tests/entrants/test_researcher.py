"""What LiteLLM really sends to each provider, and what is made of its own form of reply."""

import pytest

from tests.support.arena import add_meeting, answer, entries, searching
from tests.support.models import completion, failure

PAGE = {"url": "https://news.example/fed", "title": "Fed"}


def anthropic(searches, text, stop="end_turn"):
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "signed"}]
    for n in range(searches):
        found = [{"type": "web_search_result", "encrypted_content": "opaque", **PAGE}]
        use = {"id": f"srvtoolu_{n}", "name": "web_search", "input": {"query": f"fed {n}"}}
        blocks.append({"type": "server_tool_use", **use})
        blocks.append(
            {"type": "web_search_tool_result", "tool_use_id": use["id"], "content": found}
        )
    usage = {"input_tokens": 1000, "output_tokens": 100}
    return {
        **{"id": "m", "type": "message", "role": "assistant", "model": "claude-opus-5-5"},
        "stop_reason": stop,
        "content": [*blocks, {"type": "text", "text": text}],
        "usage": usage | {"server_tool_use": {"web_search_requests": searches}},
    }


def responses(searches):
    def message(text):
        part = {"type": "output_text", "text": text, "annotations": []}
        return {"type": "message", "id": "m", "role": "assistant", "content": [part]}

    def search(n):
        action = {"type": "search", "query": f"fed {n}", "sources": [{"type": "url", **PAGE}]}
        return {"type": "web_search_call", "id": f"ws{n}", "status": "completed", "action": action}

    return {
        **{"id": "r", "object": "response", "created_at": 1, "model": "m", "status": "completed"},
        "output": [message("Let me look."), *map(search, range(searches)), message(answer())],
        "usage": {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100},
    }


def gemini(searches):
    queries = [f"fed {n}" for n in range(searches)]
    chunks = [{"web": {"uri": PAGE["url"], "title": "Fed"}}]
    candidate = {
        "content": {"role": "model", "parts": [{"text": answer()}]},
        "finishReason": "STOP",
        "groundingMetadata": {"webSearchQueries": queries, "groundingChunks": chunks},
    }
    usage = {"promptTokenCount": 1000, "candidatesTokenCount": 100, "totalTokenCount": 1100}
    return {"candidates": [candidate], "usageMetadata": usage}


@pytest.fixture
def ask(arena, serve):
    """The bodies that were sent for one prediction, and its record."""

    def run(model_id, handle, **tables):
        server = serve(handle)
        user = arena.configure(
            {"name": "m", "model": model_id, "api_base": server.url}, **tables
        ).user
        add_meeting(user)
        user.run("arena", "predict")
        record = user.run("arena", "show", "fomc", "m", "--json").json
        return [request.json for request in server.requests], entries(user)["m"], record["searches"]

    return run


def test_anthropic(ask):
    [sent], entry, searches = ask("anthropic/claude-opus-5-5", lambda _: anthropic(3, answer()))
    assert sent["tools"] == [{"type": "web_search_20250305", "name": "web_search", "max_uses": 10}]
    assert (sent["thinking"]["type"], sent["output_config"]["effort"]) == ("adaptive", "max")
    assert (
        sent["max_tokens"] == 32_000 and "decision" in sent["output_format"]["schema"]["required"]
    )
    assert (entry["search"], entry["reasoning"], entry["searches"]) == ("provider", "max", 3)
    assert entry["cost_usd"] == pytest.approx(0.004 + 0.002 + 3 * 0.01)
    assert (searches[2]["query"], searches[2]["results"][0]["url"]) == ("fed 2", PAGE["url"])


def test_a_paused_turn_goes_on_with_the_searches_that_are_left(ask):
    def handle(request):
        tools = request.json.get("tools")
        if not tools:
            return anthropic(0, answer())
        return anthropic(min(6, tools[0]["max_uses"]), "So far, a cut.", "pause_turn")

    sent, entry, _ = ask("anthropic/claude-opus-5-5", handle)
    assert [body["tools"][0]["max_uses"] for body in sent[:2]] == [10, 4] and len(sent) == 3
    assert "opaque" in str(sent[1]["messages"][-1]) and "signed" in str(sent[1]["messages"][-1])
    assert (entry["status"], entry["searches"]) == ("ok", 10)


def test_openai(ask):
    [sent], entry, searches = ask("openai/gpt-6.2-sol", lambda _: responses(2))
    assert (sent["tools"], sent["max_tool_calls"]) == ([{"type": "web_search"}], 10)
    assert sent["reasoning"] == {"effort": "max"} and sent["text"]["format"]["strict"]
    assert (entry["search"], entry["reasoning"], entry["searches"]) == ("provider", "max", 2)
    assert entry["cost_usd"] == pytest.approx(0.002 + 0.001 + 2 * 0.01)
    assert searches[1]["query"] == "fed 1"


def test_xai(ask):
    [sent], entry, _ = ask("xai/grok-4.7", lambda _: responses(2))
    assert (sent["tools"], sent["reasoning"]) == ([{"type": "web_search"}], {"effort": "high"})
    assert entry["cost_usd"] == pytest.approx(0.002 + 0.0006 + 2 * 0.005)


def test_gemini_cannot_be_capped_so_its_count_is_recorded(ask):
    [sent], entry, searches = ask("gemini/gemini-4-carbon", lambda _: gemini(12))
    assert sent["tools"] == [{"googleSearch": {}}]
    assert sent["generationConfig"]["thinkingConfig"]["thinkingLevel"] == "high"
    assert entry["searches"] == 12 and "cannot be capped" in entry["notes"][0]
    assert entry["cost_usd"] == pytest.approx(0.004 + 0.002 + 12 * 0.014)
    assert searches[-1]["results"] == [PAGE]


@pytest.mark.parametrize("model_id", ["deepseek/deepseek-v4-pro", "moonshot/kimi-k3.1-pro"])
def test_a_tool_calling_provider_gets_exa(ask, news, model_id):
    def handle(request):
        return searching("fed") if len(request.json["messages"]) < 3 else completion(answer())

    news.publish("Fed signals a cut")
    sent, entry, _ = ask(model_id, handle, evidence=news.settings("exa"))
    assert all(body["tools"][0]["function"]["name"] == "search" for body in sent)
    assert all(b["reasoning_effort"] == "max" and "web_search_options" not in b for b in sent)
    assert sent[1]["messages"][2]["reasoning_content"] == "I should look."
    assert "Fed signals a cut" in sent[1]["messages"][3]["content"]
    assert (entry["search"], entry["reasoning"], entry["searches"]) == ("exa", "max", 1)


@pytest.mark.slow
def test_a_refused_setting_is_stepped_down_and_recorded(ask, news):
    def handle(request):
        if request.json["reasoning_effort"] != "high":
            return failure(400, "Invalid value for reasoning_effort")
        if "response_format" in request.json:
            return failure(400, "This response_format type is unavailable now")
        return failure(400, "No tools here") if "tools" in request.json else completion(answer())

    _, entry, _ = ask("deepseek/deepseek-v4-pro", handle, evidence=news.settings("exa"))
    assert (entry["status"], entry["search"], entry["reasoning"]) == ("ok", "none", "high")
    assert len(entry["notes"]) == 4 and all("refused" in note for note in entry["notes"])


def test_what_an_unknown_model_goes_without_is_said(arena, model):
    shown = arena.configure(model.entry()).user.run("arena", "panel").out
    assert "Exa is off or has no key" in shown and "No reasoning level was sent" in shown


def test_after_claude_refuses_its_own_turn_it_answers_from_what_it_found(ask, news):
    def handle(request):
        if "tools" not in request.json:
            return anthropic(0, answer())
        if len(request.json["messages"]) > 1:
            return failure(400, "`thinking` blocks in the latest message cannot be modified")
        turn = anthropic(0, "", "tool_use")
        thinking = turn["content"][0]
        use = {"type": "tool_use", "name": "search", "input": {"query": "fed"}}
        return turn | {"content": [thinking, use | {"id": "a"}, thinking, use | {"id": "b"}]}

    news.publish("Fed signals a cut")
    tables = {"evidence": news.settings("exa"), "arena": {"models": {"m": {"search": "exa"}}}}
    sent, entry, _ = ask("anthropic/claude-opus-5-5", handle, **tables)
    assert len(sent) == 3 and "Fed signals a cut" in str(sent[2]["messages"])
    assert (entry["status"], entry["reasoning"], entry["searches"]) == ("ok", "max", 2)


def test_openrouter_gets_its_reasoning_back_on_the_message_itself(ask, news):
    details = [{"type": "reasoning.encrypted", "data": "opaque"}]

    def handle(request):
        if len(request.json["messages"]) > 2:
            return completion(answer())
        reply = searching("fed")
        reply.body["choices"][0]["message"]["reasoning_details"] = details
        return reply

    sent, entry, _ = ask("openrouter/some/model", handle, evidence=news.settings("exa"))
    turn = sent[1]["messages"][2]
    assert turn["reasoning_details"] == details and "provider_specific_fields" not in turn
    assert entry["status"] == "ok"
