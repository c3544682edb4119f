"""What a call cost, and what one is likely to cost. An unknown cost is None, never 0."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.router.provider import Message, Reply, load_litellm

MILLION = 1e6


class Price(NamedTuple):
    """Dollars per token."""

    input: float
    output: float
    source: str  # electricity, settings or list

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return self.input * input_tokens + self.output * output_tokens


def estimate_tokens(text: str) -> int:
    """On the high side for prose, and about right for digits and punctuation."""
    return len(text.encode(errors="replace")) // 3 + 1


def message_tokens(messages: Sequence[Message]) -> int:
    return estimate_tokens(json.dumps(messages, ensure_ascii=False))


def request_tokens(messages: Sequence[Message], schema: Mapping[str, Any] | None) -> int:
    return message_tokens(messages) + estimate_tokens(json.dumps(schema))


def price_of(model: ModelSettings, settings: Settings) -> Price | None:
    if model.is_local and model.tokens_per_second:
        power = settings.electricity
        per_token = power.watts / 1000 * power.usd_per_kwh / 3600 / model.tokens_per_second
        return Price(per_token, per_token, "electricity")
    if model.input_usd_per_million is not None and model.output_usd_per_million is not None:
        rates = model.input_usd_per_million / MILLION, model.output_usd_per_million / MILLION
        return Price(*rates, "settings")
    # A proxy's alias may stand for any model, whatever its name suggests.
    return None if model.is_local or model.is_proxied else _list_price(model.model)


def budget_price(model: ModelSettings, settings: Settings) -> Price:
    """The price that the caps go by: the real one, or a stand-in so that none is bypassed."""
    rate = 0.0 if model.is_local else settings.budget.unpriced_usd_per_million / MILLION
    return price_of(model, settings) or Price(rate, rate, "unpriced")


def cost_of(
    reply: Reply, model: ModelSettings, settings: Settings
) -> tuple[float, str] | tuple[None, None]:
    if not model.is_local and reply.proxy_cost is not None:
        return reply.proxy_cost, "proxy"
    if not model.is_local and reply.provider_cost is not None:
        return reply.provider_cost, "provider"
    price = price_of(model, settings)
    if price is None or reply.input_tokens is None or reply.output_tokens is None:
        return None, None
    if price.source == "list":
        if reply.through_proxy:
            return None, None
        return sum(load_litellm().cost_per_token(model.model, usage_object=reply.usage)), "list"
    cost = price.of(reply.input_tokens, reply.output_tokens)
    if price.source == "settings" and model.cached_input_usd_per_million is not None:
        cached = min(reply.cached_tokens, reply.input_tokens)
        cost -= cached * (price.input - model.cached_input_usd_per_million / MILLION)
    return cost, price.source


def price_warnings(settings: Settings) -> list[str]:
    return [
        _price_warning(model, settings)
        for model in settings.models
        if price_of(model, settings) is None
    ]


def _price_warning(model: ModelSettings, settings: Settings) -> str:
    if model.is_local:
        return (
            f"{model.name} has no tokens_per_second, so its cost is unknown and its ratios are "
            "n/a. `modelrank doctor` measures it."
        )
    return (
        f"{model.name} has no known price. Unless its replies state a cost, its ratios are n/a "
        f"and the budget counts ${settings.budget.unpriced_usd_per_million:g} per million tokens. "
        "Set input_usd_per_million and output_usd_per_million."
    )


@cache
def _list_price(model_id: str) -> Price | None:
    try:
        info = load_litellm().get_model_info(model_id)
    except Exception:  # LiteLLM has no one type for "not listed"
        return None
    rates = info.get("input_cost_per_token"), info.get("output_cost_per_token")
    return Price(rates[0], rates[1], "list") if all(rates) else None
