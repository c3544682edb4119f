"""What a call cost, and what one is likely to cost. An unknown cost is None, never 0."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from modelrank.config.models import ModelSettings
from modelrank.config.settings import Settings
from modelrank.ledger.tables import Call
from modelrank.router.dialects import dollars
from modelrank.router.provider import load_litellm
from modelrank.router.reply import Reply
from modelrank.router.request import Message, Request
from modelrank.router.web_search import TOKENS_PER_SEARCH, WebSearch

MILLION = 1e6
# A prompt and a reply of this many tokens fall in the lowest tier of any price.
SHORT = 1000


class TokenPrice(NamedTuple):
    """A model's dollars per token, and where they come from."""

    input: float
    output: float
    source: str  # electricity, settings or list

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return self.input * input_tokens + self.output * output_tokens


def estimate_tokens(text: str) -> int:
    """Estimates a text's tokens: too many for prose, and about right for digits and punctuation."""
    return len(text.encode(errors="replace")) // 3 + 1


def message_tokens(messages: Sequence[Message]) -> int:
    return estimate_tokens(json.dumps(messages, ensure_ascii=False))


def request_tokens(messages: Sequence[Message], schema: Mapping[str, Any] | None) -> int:
    return message_tokens(messages) + estimate_tokens(json.dumps(schema))


def price_of(model: ModelSettings, settings: Settings) -> TokenPrice | None:
    """Returns a model's price from electricity, the settings or LiteLLM's list, or else None."""
    if model.is_local and model.tokens_per_second:
        power = settings.electricity
        per_token = power.watts / 1000 * power.usd_per_kwh / 3600 / model.tokens_per_second
        return TokenPrice(per_token, per_token, "electricity")
    if model.input_usd_per_million is not None and model.output_usd_per_million is not None:
        rates = model.input_usd_per_million / MILLION, model.output_usd_per_million / MILLION
        return TokenPrice(*rates, "settings")
    return _list_price(model.model) if listing(model) else None


def budget_price(model: ModelSettings, settings: Settings) -> TokenPrice:
    """Returns the price used to enforce the daily caps: the real one, or a default if unknown."""
    rate = 0.0 if model.is_local else settings.budget.unpriced_usd_per_million / MILLION
    return price_of(model, settings) or TokenPrice(rate, rate, "unpriced")


def at_most(
    model: ModelSettings, settings: Settings, sent: int, search: WebSearch | None = None
) -> float:
    """Returns the most that a call may cost: `sent` tokens, every search and the longest reply."""
    price = budget_price(model, settings)
    usd = price.of(sent, model.output_limit)
    if price.source == "list":
        # A long prompt or a faster tier of service can cost more than the plain rates.
        tier = model.params.get("service_tier")
        usd = max(usd, sum(_listed(model.model, sent, model.output_limit, tier)))
    if search:
        usd += search.limit * (search.usd_each + price.of(TOKENS_PER_SEARCH, 0))
    return usd


def most_for(request: Request, settings: Settings) -> float:
    """Returns the most that this request may cost, which is what it must set aside."""
    sent = request_tokens(request.messages, request.schema)
    # The model also reads the tools and the response format that are among the options.
    sent += message_tokens([dict(request.options)]) if request.options else 0
    return at_most(request.model, settings, sent, request.search)


def bill(call: Call, reply: Reply, request: Request, settings: Settings) -> None:
    """Writes on `call` the reply's tokens, its cost, and the sum to count against daily caps."""
    model = request.model.as_hosted() if "remote_host" in reply.detail else request.model
    call.input_tokens, call.output_tokens = reply.input_tokens, reply.output_tokens
    call.cost_usd, call.cost_source = _cost_of(reply, model, settings)
    fees = request.search.usd_each * reply.detail["search_count"] if request.search else 0.0
    if call.cost_usd is not None:
        # A cost that the provider or the proxy states has the fees in it.
        call.cost_usd += 0.0 if call.cost_source in ("provider", "proxy") else fees
        call.charged_usd = call.cost_usd
    elif reply.input_tokens is not None and reply.output_tokens is not None:
        stand_in = budget_price(model, settings)
        call.charged_usd = stand_in.of(reply.input_tokens, reply.output_tokens) + fees


def _cost_of(
    reply: Reply, model: ModelSettings, settings: Settings
) -> tuple[float, str] | tuple[None, None]:
    """Returns a reply's cost and its source, or two Nones. A stated cost comes before a price."""
    price = price_of(model, settings)
    stated = (
        [] if model.is_local else [(reply.proxy_cost, "proxy"), (reply.provider_cost, "provider")]
    )
    for usd, source in stated:
        if usd:
            return usd, source
    if price is None:
        # Providers also state zero when they do not know, so zero counts only without a price.
        return next(((0.0, source) for usd, source in stated if usd == 0), (None, None))
    if reply.input_tokens is None or reply.output_tokens is None:
        return None, None
    cost = price.of(reply.input_tokens, reply.output_tokens)
    if price.source == "list":
        if reply.through_proxy:
            return None, None
        calculated = _calculated(reply, model)
        return cost if calculated is None else calculated, "list"
    if price.source == "settings" and model.cached_input_usd_per_million is not None:
        cached = min(reply.cached_tokens, reply.input_tokens)
        cost -= cached * (price.input - model.cached_input_usd_per_million / MILLION)
    return cost, price.source


def _calculated(reply: Reply, model: ModelSettings) -> float | None:
    """Returns a reply's cost by LiteLLM's calculator, or None if that gives no usable figure.

    It knows the rates for caches, long prompts, tiers of service and hours of the day.
    """
    litellm, response = load_litellm(), reply.response
    tier = getattr(response, "service_tier", None) or model.params.get("service_tier")
    try:
        if "search_count" in reply.detail:
            # The tokens alone, since the settings may name the fee for a search.
            parts = litellm.cost_per_token(
                model.model, usage_object=response.usage, service_tier=tier
            )
            usd = sum(parts)
        else:
            # Without this, LiteLLM takes Groq's "openai/gpt-oss" for a model of OpenAI's.
            seller = model.provider if "/" in model.model else None
            usd = litellm.completion_cost(
                response, model.model, custom_llm_provider=seller, service_tier=tier
            )
    except Exception:  # the reply is paid for, and must be stored whatever is wrong with its usage
        return None
    # A cost of zero is believed only if the model refused to answer.
    return dollars(usd) if usd or reply.detail["finish_reason"] == "content_filter" else None


def price_warnings(settings: Settings) -> list[str]:
    """Returns a warning, with its remedy, for each model that has no known price."""
    unpriced = [model for model in settings.models if price_of(model, settings) is None]
    return [_price_warning(model, settings) for model in unpriced]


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


def listing(model: ModelSettings) -> dict[str, Any]:
    """Returns the model's entry in LiteLLM's list of models and prices, or an empty one."""
    # A proxy's alias may stand for any model, and LiteLLM would ask a server about Ollama's.
    return {} if model.is_local or model.is_proxied or model.is_ollama else _entry(model.model)


@cache
def _entry(model_id: str) -> dict[str, Any]:
    try:
        return dict(load_litellm().get_model_info(model_id))
    except Exception:  # LiteLLM has no one type for "not listed"
        return {}


@cache
def _list_price(model_id: str) -> TokenPrice | None:
    entry = _entry(model_id)
    rates = [entry.get("input_cost_per_token") or 0.0, entry.get("output_cost_per_token") or 0.0]
    if not all(rates):  # it may be listed by tiers alone
        rates = [usd / SHORT for usd in _listed(model_id, SHORT, SHORT)]
    return TokenPrice(rates[0], rates[1], "list") if all(rates) else None


def _listed(model_id: str, read: int, written: int, tier: str | None = None) -> tuple[float, float]:
    """Returns the list cost of the tokens read and of those written, or zeros if it is unknown."""
    try:
        for_read, for_written = load_litellm().cost_per_token(
            model_id, prompt_tokens=read, completion_tokens=written, service_tier=tier
        )
    except Exception:  # LiteLLM has no one type for "not listed"
        return 0.0, 0.0
    return for_read, for_written
