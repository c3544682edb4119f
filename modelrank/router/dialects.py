"""Reads the parts of providers' replies that LiteLLM would misread, drop or fail on."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

Json = dict[str, Any]
# No model reads or writes more in one call.
MAX_TOKENS = 100_000_000
MAX_USD = 1000
XAI_TICKS_PER_USD = 1e10
_REASONING = ("reasoning_tokens", "thinking_tokens", "thoughtsTokenCount")
# These finish reasons mean that the provider failed in mid-answer, after sending HTTP 200.
_BROKEN_ENDINGS = ("error", "network_error", "insufficient_system_resource")


def standard(body: Any) -> Any:
    """Returns a copy of a reply's JSON that LiteLLM reads rightly. An unknown shape is kept."""
    if not isinstance(body, dict):
        return body
    body = deepcopy(body)
    usage = _usage(body)
    for holder, name in _counts(usage):
        holder[name] = int(float(holder[name])) if is_count(holder[name]) else 0
    _count_reasoning(usage, "prompt_tokens", "completion_tokens")
    _count_reasoning(usage, "input_tokens", "output_tokens")
    _count_cached(usage)
    # LiteLLM's calculator would repeat a stated cost, even one that `stated_cost` rejects.
    usage.pop("cost", None)
    usage.pop("cost_in_usd_ticks", None)
    if broke_off(body):
        # A reply that broke off holds no answer, but its tokens must still be priced.
        empty = {"role": "assistant", "content": ""}
        body["choices"] = [{"index": 0, "finish_reason": "stop", "message": empty}]
        body.pop("error", None)
    _join_parts(_object(_choice(body).get("message")))
    return body


def broke_off(body: Any) -> str | None:
    """Returns why a chat reply holds no answer although a model worked on it, or else None."""
    choice = _choice(body)
    if choice.get("finish_reason") in _BROKEN_ENDINGS:
        return str(_object(choice.get("error")).get("message") or choice["finish_reason"])
    if not choice and _usage(body).get("prompt_tokens") and not body.get("choices", True):
        return "it has no choices"
    return None


def is_count(value: Any) -> bool:
    try:
        return 0 <= float(value) <= MAX_TOKENS and float(value).is_integer()
    except (TypeError, ValueError, OverflowError):
        return False


def counts_are_sound(body: Any) -> bool:
    return all(is_count(holder[name]) for holder, name in _counts(_usage(body)))


def stated_reasoning(body: Any) -> int:
    """Returns the reasoning tokens that the provider states, or 0.

    LiteLLM's own figure is not used, since it may count the visible thoughts, which are a summary.
    """
    counts = _counts(_usage(standard(body)))
    return max((holder[name] for holder, name in counts if name in _REASONING), default=0)


def stated_cost(body: Any) -> float | None:
    """Returns the call's whole cost as the provider states it, or None if it states only a part.

    It is also None if the provider states no cost.
    """
    usage = _usage(body)
    if isinstance(ticks := usage.get("cost_in_usd_ticks"), int):
        return dollars(ticks, XAI_TICKS_PER_USD)
    cost = dollars(_object(usage.get("cost")).get("total_cost", usage.get("cost")))
    upstream = dollars(_object(usage.get("cost_details")).get("upstream_inference_cost"))
    # With the user's own key for the provider behind it, OpenRouter's `cost` is only its fee.
    # Otherwise the upstream cost is a part of `cost`.
    if usage.get("is_byok") or (upstream or 0.0) > (cost or 0.0) * 2:
        return upstream + (cost or 0.0) if upstream else None
    return cost


def dollars(value: Any, units_per_usd: float = 1.0) -> float | None:
    """Returns a stated amount in dollars, or None if it is no number or is implausible."""
    try:
        usd = float(value) / units_per_usd
    except (TypeError, ValueError, OverflowError):
        return None
    return usd if 0 <= usd <= MAX_USD else None


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _usage(body: Any) -> Json:
    return _object(_object(body).get("usage") or _object(body).get("usageMetadata"))


def _choice(body: Any) -> Json:
    choices = _object(body).get("choices")
    return _object(choices[0]) if choices and isinstance(choices, list) else {}


def _counts(usage: Json) -> Iterator[tuple[Json, str]]:
    """Yields each count of tokens, as the object that holds it and its name there."""
    for name, value in usage.items():
        if isinstance(value, dict):
            yield from _counts(value)
        elif value is not None and name.endswith(("_tokens", "TokenCount")):
            yield usage, name


def _count_reasoning(usage: Json, read: str, written: str) -> None:
    """Adds reasoning to the tokens written, where it is shown only apart or in the total."""
    if not isinstance(usage.get(read), int) or not isinstance(usage.get(written), int):
        return
    details = _object(usage.get(f"{written}_details"))
    reasoning = details.get("reasoning_tokens") or usage.get("reasoning_tokens") or 0
    left_out = (usage.get("total_tokens") or 0) - usage[read] - usage[written]
    if left_out <= 0 and reasoning > usage[written]:
        left_out = reasoning
    if left_out > 0:
        usage[written] += left_out
        usage["total_tokens"] = usage[read] + usage[written]
        usage[f"{written}_details"] = {"reasoning_tokens": max(reasoning, left_out)}


def _count_cached(usage: Json) -> None:
    """Copies Moonshot's and Mistral's counts of cached tokens to where LiteLLM looks for them."""
    details = _object(usage.get("prompt_tokens_details"))
    cached = usage.get("cached_tokens") or usage.get("num_cached_tokens")
    if cached and not details.get("cached_tokens"):
        usage["prompt_tokens_details"] = details | {"cached_tokens": cached}


def _join_parts(message: Json) -> None:
    """Turns content that is a list of parts into one text, and files any reasoning apart."""
    parts = message.get("content")
    if isinstance(parts, list):
        message["content"] = _text(parts)
        if thoughts := "".join(_text(_object(part).get("thinking")) for part in parts):
            message["reasoning_content"] = thoughts


def _text(parts: Any) -> str:
    if not isinstance(parts, list):
        return parts if isinstance(parts, str) else ""
    spoken = [part for part in parts if _object(part).get("type") not in ("thinking", "reasoning")]
    return "".join(_text(_object(part).get("text", part)) for part in spoken)
