"""Sends one request to a model through LiteLLM."""

import gc
import os
import re
import warnings
from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import Any

from modelrank.config.secrets import secret
from modelrank.router import transport, web_search
from modelrank.router.budget import OverBudget
from modelrank.router.failures import SIT_OUT_SECONDS, CallFailed, Fault, failure_of
from modelrank.router.interrupt import interrupt
from modelrank.router.reply import ALWAYS_THINKS, PROMPT_CUT_TO, Reply, chat_reply, responses_reply
from modelrank.router.request import Message, Request

# This key of a reply's detail says that LiteLLM's request bypassed `router.transport`, and so its
# limits of time and size.
UNWATCHED = "unwatched"
# A server's context window is a multiple of this many tokens, give or take a few for its chat
# template.
WINDOW_STEP = 1024
WINDOW_SLACK = 16
# A piece is a word or a run of punctuation. Tokenizers split many, and seldom join two.
_PIECE = re.compile(r"\w+|[^\w\s]+")
LEAST_TOKENS_PER_PIECE = 0.8
_importing = Lock()


@cache
def load_litellm() -> Any:
    """Import LiteLLM, which takes seconds, without letting it fetch anything or print."""
    with _importing:
        os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
        os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
        os.environ.setdefault("LITELLM_MODE", "PRODUCTION")  # or it loads any .env that it finds
        os.environ.setdefault("LITELLM_LOG", "CRITICAL")
        warnings.filterwarnings("ignore", "Items? .* on TypedDict class")  # of LiteLLM's own types
        import litellm

        litellm.suppress_debug_info = True
        # Its million objects live as long as we do, and each full collection would visit them all.
        gc.freeze()
        gc.set_threshold(20_000)  # a call makes thousands of objects, nearly all freed as it ends
        return litellm


def send(request: Request, request_id: str) -> Reply:
    """Sends the request to its model once, and returns the reply. Raises CallFailed on a fault."""
    model, messages, search = request.model, request.messages, request.search
    arguments = _arguments(request, request_id) | model.params | dict(request.options)
    is_short = model.is_ollama and model.is_local and model.max_output_tokens is None
    if is_short and "reasoning_effort" not in arguments:
        # Ollama's models think unless told not to, and the default reply has no room for that.
        arguments.setdefault("think", "low" if ALWAYS_THINKS in model.model else False)
    # LiteLLM edits the messages of some providers in place.
    copies = [dict(m) for m in messages]
    litellm = load_litellm()
    call_transport = transport.CallTransport(model.timeout_seconds)

    def call() -> Reply:
        if search and search.uses_responses_api:
            asked = web_search.responses_arguments(search, arguments)
            body = litellm.responses(input=copies, **asked).model_dump(warnings=False)
            return responses_reply(body, call_transport.http, litellm)
        asked = arguments | (web_search.chat_arguments(search) if search else {})
        response = litellm.completion(messages=copies, **asked)
        return chat_reply(response, call_transport.http, searched=search is not None)

    try:
        with interrupt.calling(model.name):
            reply = call_transport.run(call)
    except OverBudget:
        raise
    except Exception as error:  # LiteLLM also lets through whatever a malformed body raises
        raise failure_of(call_transport.http.lost or error, call_transport.http) from None
    if not call_transport.http.sent:
        reply.detail[UNWATCHED] = True
    if reply.input_tokens and _was_cut(messages, reply.input_tokens):
        reply.detail[PROMPT_CUT_TO] = reply.input_tokens
    return reply


def _was_cut(messages: Sequence[Message], tokens_read: int) -> bool:
    """Returns whether a server dropped a part of the prompt without saying so.

    Such a server reports about as many tokens read as its context window holds, and fewer than the
    prompt can have. A low count alone proves nothing, since some servers leave out what they had
    cached.
    """
    windows = round(tokens_read / WINDOW_STEP)
    if not windows or abs(tokens_read - windows * WINDOW_STEP) > WINDOW_SLACK:
        return False
    pieces = sum(len(_PIECE.findall(str(message.get("content") or ""))) for message in messages)
    return tokens_read < LEAST_TOKENS_PER_PIECE * pieces


def _arguments(request: Request, request_id: str) -> dict[str, Any]:
    model, schema = request.model, request.schema
    arguments: dict[str, Any] = {
        "model": model.model,
        "timeout": model.timeout_seconds,
        "max_tokens": model.output_limit,
        "max_retries": 0,  # retries are ours, so that each is reserved and recorded
    }
    if model.api_base:
        arguments["api_base"] = model.api_base
        arguments["extra_headers"] = {"x-litellm-call-id": request_id}
    if model.api_key_env:
        arguments["api_key"] = secret(model.api_key_env)
        if arguments["api_key"] is None:
            unset = f"{model.api_key_env} is not set"
            raise CallFailed(unset, retry_after=SIT_OUT_SECONDS, faults=[Fault.NO_KEY])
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
