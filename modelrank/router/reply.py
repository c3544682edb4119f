"""A model's reply, read from what LiteLLM returns and from what the provider really sent.

`judge` then decides whether it is an answer, a hold (no forecast is given) or invalid.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from modelrank.config.secrets import redact, redacted
from modelrank.router import dialects, web_search
from modelrank.router.failures import REFUSAL, CallFailed
from modelrank.router.request import Answer, InvalidReply, Request
from modelrank.router.transport import HttpResult

# This key of a reply's detail holds the tokens that a server read, if it cut the prompt short.
PROMPT_CUT_TO = "prompt_cut_to"
# Ollama's models with this in their name take a level of thinking, and cannot turn it off.
ALWAYS_THINKS = "gpt-oss"
_PROXY = "x-litellm-"
T = TypeVar("T")


@dataclass(frozen=True)
class Reply:
    """A model's reply. Its token counts are None if the provider gave none, or impossible ones."""

    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None  # reasoning included
    cached_tokens: int = 0
    provider_cost: float | None = None
    proxy_cost: float | None = None
    through_proxy: bool = False
    # What else the model sent: why it stopped, its tool calls, reasoning and citations.
    detail: dict[str, Any] = field(default_factory=dict)
    # Why the reply holds no answer although it is billed, such as a provider's error midway.
    broke_off: str | None = None
    # The name of the model that answered, as the provider reports it.
    served: str | None = None
    # For LiteLLM's cost calculator.
    response: Any = None


def chat_reply(response: Any, http: HttpResult, *, searched: bool) -> Reply:
    choice = response.choices[0]
    extras = choice.message.model_dump(exclude_none=True, exclude={"role", "content"})
    detail = {"finish_reason": choice.finish_reason, **extras}
    detail |= web_search.chat_report(response) if searched else {}
    text = choice.message.content or ""
    of_provider = extras.get("provider_specific_fields", {})
    if refusal := extras.get("refusal") or of_provider.get("refusal"):
        text = text or str(refusal)
        detail["finish_reason"] = "content_filter"
    if not text.strip() and detail["finish_reason"] == "stop":
        # A server that misses the end of the reasoning files the answer under it too.
        text = extras.get("reasoning_content") or text
    return _reply(text, detail, response, http)


def responses_reply(body: dict[str, Any], http: HttpResult, litellm: Any) -> Reply:
    usage = body.get("usage") or {}
    items = body["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls = [item for item in items if item["type"] == "web_search_call"]
    cited = [note for part in parts for note in part.get("annotations") or ()]
    ending = "length" if body.get("status") == "incomplete" else "stop"
    filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
    if filtered or any(part.get("refusal") for part in parts):
        ending = "content_filter"
    counts = litellm.Usage(
        usage.get("input_tokens"),
        usage.get("output_tokens"),
        prompt_tokens_details=usage.get("input_tokens_details"),
        completion_tokens_details=usage.get("output_tokens_details"),
    )
    text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
    detail = {"finish_reason": ending, **web_search.report(calls, cited, usage)}
    response = litellm.ModelResponse(usage=counts, service_tier=body.get("service_tier"))
    return _reply(text, detail, response, http)


def _served(body: Any) -> str | None:
    """Returns the name of the model that answered, or None if the reply gives none.

    It is read from the provider's own body, since LiteLLM may fill in the name that was asked for.
    """
    name = body.get("model") or body.get("modelVersion") if isinstance(body, dict) else None
    if not isinstance(name, str):
        return None
    # A local server may give the path of its weights, whose folders are nobody's business.
    bare = re.split(r"[/\\]", name)[-1] if re.match(r"[/~.]|\w:\\", name) else name
    return "".join(filter(str.isprintable, redact(bare)))[:100].strip() or None


def _reply(text: str, detail: dict[str, Any], response: Any, http: HttpResult) -> Reply:
    usage = getattr(response, "usage", None)
    read = getattr(usage, "prompt_tokens", None)
    written = getattr(usage, "completion_tokens", None)
    sound = dialects.is_count(read) and dialects.is_count(written)
    counted = sound and (read or written) and dialects.counts_are_sound(http.body)
    cached = getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", None)
    if counted and (reasoning := dialects.stated_reasoning(http.body)):
        detail["reasoning_tokens"] = reasoning
    if isinstance(http.body, dict) and (host := http.body.get("remote_host")):
        detail["remote_host"] = str(host)  # Ollama passed the call on to a hosted model
    if web_search.shows_in(http.body):
        detail["searched"] = True
    return Reply(
        text=redacted(text),
        input_tokens=read if counted else None,
        output_tokens=written if counted else None,
        cached_tokens=cached or 0,
        provider_cost=dialects.stated_cost(http.body),
        proxy_cost=dialects.dollars(http.headers.get(f"{_PROXY}response-cost")),
        through_proxy=f"{_PROXY}call-id" in http.headers,
        detail=redacted(detail),
        broke_off=dialects.broke_off(http.body),
        served=_served(http.body),
        response=response,
    )


def judge(
    text: str, detail: Mapping[str, Any], read: Callable[[str], T | None], request: Request
) -> Answer[T]:
    """Returns the answer that a reply amounts to: "ok", "invalid", or "hold" if it gives none.

    The status is "hold" if the model declined to forecast, or stopped to use an offered tool.

    Raises CallFailed if the model saw only a part of the prompt, since that is no answer to it.
    """
    if tokens := detail.get(PROMPT_CUT_TO):
        raise CallFailed(
            f"its server read only {tokens:,} tokens of the prompt; give the server a larger "
            "window, or set context_tokens to the one that it has"
        )
    paused = is_paused_turn(detail)
    if (request.options.get("tools") and detail.get("tool_calls")) or (request.search and paused):
        return Answer("hold", reply=text, detail=detail)
    ending = detail.get("finish_reason")
    if ending == "content_filter":
        return Answer("invalid", error=REFUSAL, reply=text, detail=detail)
    # Reasoning that was cut short may hold a draft, which is not the model's answer.
    unfinished = ending == "length" and "<think>" in text and "</think>" not in text
    try:
        value = read("" if unfinished else text)
    except InvalidReply as problem:
        error = _cut_short(request) if ending == "length" else str(problem)
        return Answer("invalid", error=error, reply=text, detail=detail)
    return Answer("hold" if value is None else "ok", value, reply=text, detail=detail)


def is_paused_turn(detail: Mapping[str, Any]) -> bool:
    """Returns whether Anthropic paused its own search, and waits to be told to go on."""
    return (detail.get("provider_specific_fields") or {}).get("stop_reason") == "pause_turn"


def _cut_short(request: Request) -> str:
    model = request.model
    mend = "raise max_output_tokens, or lower the model's reasoning_effort"
    if model.is_ollama:
        # For most of Ollama's models, any reasoning_effort turns thinking on.
        least = '"low"' if ALWAYS_THINKS in model.model else "false"
        mend = f"raise max_output_tokens and context_tokens, or set params = {{ think = {least} }}"
    limit = f"{model.output_limit:,} tokens, reasoning included"
    return f"the reply ran into its limit of {limit}; {mend}"
