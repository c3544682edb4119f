"""One request through LiteLLM, and what its failure means."""

import gc
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from threading import Lock
from typing import Any

import httpx

from modelrank.config.models import ModelSettings
from modelrank.config.secrets import redact, secret
from modelrank.feeds import waiting
from modelrank.router import web_search
from modelrank.router.web_search import WebSearch

Message = dict[str, Any]
LONGEST_WAIT_SECONDS = 20.0
REFUSED_SECONDS = 3600.0
_NO_CREDIT = re.compile(r"insufficient.(quota|credit|balance|funds)|credit balance|billing", re.I)
_PROXY = "llm_provider-x-litellm-"
_importing = Lock()


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    provider_cost: float | None = None
    proxy_cost: float | None = None
    through_proxy: bool = False
    # What else the model sent: why it stopped, its tool calls, reasoning and citations.
    detail: dict[str, Any] = field(default_factory=dict)
    usage: Any = None


class CallFailed(Exception):
    """No reply. `retry_after` is how long the provider asked for, or how long to leave it alone."""

    def __init__(
        self, message: str, retry: bool = False, retry_after: float = 0, may_be_billed: bool = False
    ) -> None:
        super().__init__(redact(message)[:500])
        self.retry = retry
        self.retry_after = retry_after
        self.may_be_billed = may_be_billed


@cache
def load_litellm() -> Any:
    """Import LiteLLM, which takes seconds, without letting it fetch anything or print."""
    with _importing:
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
        os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it loads any .env that it finds
        os.environ.setdefault("LITELLM_LOG", "CRITICAL")
        import litellm

        litellm.suppress_debug_info = True
        # Its million objects live as long as we do, and each full collection would visit them all.
        gc.freeze()
        gc.set_threshold(20_000)  # a call makes thousands of objects, nearly all freed as it ends
        return litellm


def send(
    model: ModelSettings,
    messages: Sequence[Message],
    schema: Mapping[str, Any] | None,
    options: Mapping[str, Any],
    request_id: str,
    search: WebSearch | None = None,
) -> Reply:
    arguments = _arguments(model, schema, request_id) | model.params | dict(options)
    # LiteLLM edits the messages of some providers in place.
    copies = [dict(m) for m in messages]
    try:
        if search and search.uses_responses_api:
            arguments = web_search.responses_arguments(search, arguments)
            return _responses_reply(load_litellm().responses(input=copies, **arguments))
        arguments |= web_search.chat_arguments(search) if search else {}
        response = load_litellm().completion(messages=copies, **arguments)
        reply = _reply(response)
        reply.detail.update(web_search.chat_report(response) if search else {})
        return reply
    except Exception as error:  # LiteLLM also lets through whatever a malformed body raises
        raise _failure(error) from None


def _arguments(
    model: ModelSettings, schema: Mapping[str, Any] | None, request_id: str
) -> dict[str, Any]:
    arguments: dict[str, Any] = {
        "model": model.model,
        "timeout": model.timeout_seconds,
        "max_tokens": model.output_limit,
        "max_retries": 0,  # retries are ours, so that each is reserved and recorded
    }
    if model.api_base:
        arguments |= {
            "api_base": model.api_base,
            "extra_headers": {"x-litellm-call-id": request_id},
        }
    if model.api_key_env:
        arguments["api_key"] = secret(model.api_key_env)
        if arguments["api_key"] is None:
            raise CallFailed(f"{model.api_key_env} is not set", retry_after=REFUSED_SECONDS)
    elif model.api_base and model.provider != "litellm_proxy" and not model.is_ollama:
        # Otherwise the provider's real key would be sent to this other address.
        arguments["api_key"] = "none"
    if model.is_proxied:
        arguments["extra_body"] = {"num_retries": 0}
    if model.is_ollama and model.window:
        arguments["num_ctx"] = model.window
    if schema and model.response_format == "json_schema":
        strict = {"name": "answer", "strict": True, "schema": schema}
        arguments["response_format"] = {"type": "json_schema", "json_schema": strict}
    elif schema and model.response_format == "json_object":
        arguments["response_format"] = {"type": "json_object"}
    return arguments


def _reply(response: Any) -> Reply:
    choice, usage = response.choices[0], getattr(response, "usage", None)
    headers = response._hidden_params.get("additional_headers") or {}
    counted = bool(usage and (usage.prompt_tokens or usage.completion_tokens))
    extras = choice.message.model_dump(exclude_none=True, exclude={"role", "content"})
    return Reply(
        text=_clean(choice.message.content or ""),
        input_tokens=usage.prompt_tokens if usage and counted else None,
        output_tokens=usage.completion_tokens if usage and counted else None,
        cached_tokens=getattr(getattr(usage, "prompt_tokens_details", None), "cached_tokens", 0)
        or 0,
        provider_cost=_dollars(getattr(usage, "cost", None)),
        proxy_cost=_dollars(headers.get(f"{_PROXY}response-cost")),
        through_proxy=f"{_PROXY}call-id" in headers,
        detail={"finish_reason": choice.finish_reason, **extras},
        usage=usage,
    )


def _responses_reply(response: Any) -> Reply:
    body = response.model_dump(warnings=False)
    usage, items = body.get("usage") or {}, body["output"]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls = [item for item in items if item["type"] == "web_search_call"]
    cited = [note for part in parts for note in part.get("annotations") or ()]
    sent, got = usage.get("input_tokens"), usage.get("output_tokens")
    cached = (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0
    text = "\n".join(part.get("text") or "" for part in parts)
    ending = "length" if body.get("status") == "incomplete" else "stop"
    return Reply(
        text=_clean(text),
        input_tokens=sent if sent or got else None,
        output_tokens=got if sent or got else None,
        cached_tokens=cached,
        detail={"finish_reason": ending, **web_search.report(calls, cited, usage)},
        usage=load_litellm().Usage(sent, got, prompt_tokens_details={"cached_tokens": cached}),
    )


def _clean(text: str) -> str:
    """Half a surrogate pair could not be quoted back in a request for repair."""
    return redact(text).encode(errors="replace").decode()


def _dollars(value: Any) -> float | None:
    try:
        return float(value) if 0 <= float(value) <= 1000 else None
    except (TypeError, ValueError):
        return None


def _failure(error: Exception) -> CallFailed:
    litellm = load_litellm()
    message = " ".join(str(error).replace("litellm.", "").split()) or type(error).__name__
    status = getattr(error, "status_code", None)
    if status in (401, 402, 403, 404) or (status in (400, 429) and _NO_CREDIT.search(message)):
        return CallFailed(message, retry_after=REFUSED_SECONDS)
    billed = _may_be_billed(error)
    if isinstance(error, litellm.Timeout):
        return CallFailed(message, retry=True, may_be_billed=billed)
    if isinstance(status, int) and (status == 429 or status >= 500):
        headers = getattr(error, "litellm_response_headers", None)
        headers = headers or getattr(getattr(error, "response", None), "headers", None) or {}
        wait = waiting.retry_after(headers) or 0.0
        return CallFailed(message, wait <= LONGEST_WAIT_SECONDS, wait, billed)
    return CallFailed(message, may_be_billed=billed)


def _may_be_billed(error: BaseException) -> bool:
    """Unless the request never left, or the provider itself turned it down.

    LiteLLM calls most faults a 500, so the causes behind its error tell what happened.
    """
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
            return False
        if isinstance(cause, httpx.HTTPStatusError):
            return not _is_refusal(cause.response.status_code)
        cause = cause.__cause__ or cause.__context__
    status = getattr(error, "status_code", None)
    return not (isinstance(status, int) and 400 <= status < 500 and _is_refusal(status))


def _is_refusal(status: int) -> bool:
    """The others are time-outs and gateways' errors, behind which a model may have answered."""
    return status in (500, 501, 503, 529) or (status < 500 and status not in (408, 499))
