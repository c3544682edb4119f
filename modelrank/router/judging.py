"""Decides whether a reply is an answer, a hold (no forecast is given) or invalid."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from modelrank.router.failures import REFUSAL, CallFailed
from modelrank.router.provider import ALWAYS_THINKS, PROMPT_CUT_TO
from modelrank.router.request import Answer, InvalidReply, Request

T = TypeVar("T")


def judge(
    text: str, detail: Mapping[str, Any], read: Callable[[str], T | None], request: Request
) -> Answer[T]:
    """Returns the answer that a reply amounts to. Stopping to use an offered tool is a hold.

    Raises CallFailed if the model saw only a part of the prompt, since that is no answer to it.
    """
    if tokens := detail.get(PROMPT_CUT_TO):
        raise CallFailed(
            f"its server read only {tokens:,} tokens of the prompt; give the server a larger "
            "window, or set context_tokens to the one that it has"
        )
    paused = (detail.get("provider_specific_fields") or {}).get("stop_reason") == "pause_turn"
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


def _cut_short(request: Request) -> str:
    model = request.model
    mend = "raise max_output_tokens, or lower the model's reasoning_effort"
    if model.is_ollama:
        # For most of Ollama's models, any reasoning_effort turns thinking on.
        least = '"low"' if ALWAYS_THINKS in model.model else "false"
        mend = f"raise max_output_tokens and context_tokens, or set params = {{ think = {least} }}"
    limit = f"{model.output_limit:,} tokens, reasoning included"
    return f"the reply ran into its limit of {limit}; {mend}"
