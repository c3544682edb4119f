"""Settings for the competing models and the money that they may spend."""

import hashlib
import json
import re
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from modelrank.config.dates import Dated
from modelrank.config.secrets import note_keys_in
from modelrank.config.section import Section, Url, Variable

LOCAL_CONTEXT_TOKENS = 8192
# The default limit on a reply, which is enough for a model to reason and then answer.
OUTPUT_TOKENS = 32_000

# These `params` say how a model is reached, and do not shape its answers.
_OF_TRANSPORT = re.compile(
    r"(api|aws|azure|vertex)_.*|(extra_)?headers|(max|num)_retries|timeout|metadata|user|keep_alive"
)


class ModelSettings(Dated):
    name: str = Field(min_length=1, max_length=100)
    """The model's name on the leaderboards and in commands. If you point the name at another
    `model`, it gets a new row, scored from scratch.
    """
    model: str = Field(min_length=1)
    """The model's id in LiteLLM, such as `"ollama_chat/llama3.2"`. Any model that LiteLLM can reach
    will do.
    """
    compete: bool = True
    """Whether the model competes by itself. If false, it is never drawn to forecast and has no row
    on the leaderboard, but `[[entrants]]` can still use it.
    """
    api_base: Url | None = None
    """The address to call in place of the provider's usual one. The provider's key is sent there
    only if `api_key_env` names it.
    """
    api_key_env: Variable | None = None
    """The environment variable that holds the model's API key, if it is not the provider's usual
    one.
    """
    input_usd_per_million: NonNegativeFloat | None = None
    """The price in dollars of a million input tokens, in place of the one that LiteLLM lists. Set
    `output_usd_per_million` too.
    """
    output_usd_per_million: NonNegativeFloat | None = None
    """The price in dollars of a million output tokens, in place of the one that LiteLLM lists. Set
    `input_usd_per_million` too.
    """
    cached_input_usd_per_million: NonNegativeFloat | None = None
    """The price in dollars of a million cached input tokens, if it differs from the input price."""
    proxy: bool | None = None
    """Whether the model is reached through a LiteLLM proxy. If unset, this is true for ids that
    start with `litellm_proxy/`.
    """
    local: bool | None = None
    """Whether the model runs on your own machine, so that its cost is its electricity. If unset,
    this is true for Ollama's models, except its cloud ones, and for any other model that has
    `tokens_per_second`.
    """
    tokens_per_second: PositiveFloat | None = None
    """The speed of a local model, from which its electricity cost is worked out. `modelrank doctor`
    measures it. Without it, the model's cost is unknown.
    """
    context_tokens: PositiveInt | None = None
    """The size of the model's context window, in tokens. If unset, a local model is taken to have
    8,192. The news in every prompt is cut to fit the smallest window among the competing models.
    """
    max_output_tokens: PositiveInt | None = None
    """The longest reply in tokens, including reasoning. If unset, it is 32,000, or less if
    LiteLLM's listed limit, a quarter of the context window or a low spending cap requires. A reply
    that is cut off is paid for, and is not asked for again.
    """
    response_format: Literal["json_schema", "json_object", "none"] = "json_schema"
    """How the model is asked to reply in JSON. If the provider refuses `json_schema`, then
    `json_object` is used, and then `none`, until `modelrank doctor` tries again.
    """
    timeout_seconds: PositiveFloat = 900
    """How long one request to the model may take, from start to end. A reply over 5 MB is also
    refused.
    """
    attempts: int = Field(default=3, ge=1, le=10)
    """The most times that a request is sent, counting the first, while it meets a time-out or an
    HTTP status of 429 or 5xx.
    """
    usd_per_day: NonNegativeFloat | None = None
    """The most dollars that may be spent on this model in one UTC day. `budget.usd_per_day` applies
    as well.
    """
    params: dict[str, Any] = Field(default_factory=dict)
    """More arguments to pass to LiteLLM, such as `{ reasoning_effort = "low" }`. Changing one that
    shapes the answers gives the model a new row on the leaderboard, scored from scratch.
    """

    @model_validator(mode="after")
    def _prices_come_in_pairs(self) -> Self:
        if (self.input_usd_per_million is None) != (self.output_usd_per_million is None):
            raise ValueError("needs both input_usd_per_million and output_usd_per_million.")
        return self

    @model_validator(mode="after")
    def _keys_in_params_are_secret(self) -> Self:
        note_keys_in(self.params)
        return self

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def setup(self) -> str:
        """Returns the `params` that shape the model's answers, as text that is safe to publish."""
        shaping = sorted(name for name in self.params if not _OF_TRANSPORT.fullmatch(name))
        return ", ".join(f"{name}={_shown(self.params[name])}" for name in shaping)

    @property
    def is_ollama(self) -> bool:
        return self.provider in ("ollama", "ollama_chat")

    @property
    def service(self) -> str:
        """Returns the provider's name as it is written in `run.calls_per_provider`."""
        return "ollama" if self.is_ollama else self.provider

    @property
    def is_local(self) -> bool:
        if self.local is None:
            if self.is_ollama:
                return not self.model.endswith(("-cloud", ":cloud"))
            return self.tokens_per_second is not None
        return self.local

    def as_hosted(self) -> Self:
        """Returns a copy that is marked as not local, and keeps the same context window.

        It is for a model that was taken to be local, but whose replies come from elsewhere.
        """
        return self.model_copy(update={"local": False, "context_tokens": self.window})

    @property
    def is_proxied(self) -> bool:
        return self.provider == "litellm_proxy" if self.proxy is None else self.proxy

    @property
    def window(self) -> int | None:
        """Returns the context window in tokens, or None for a hosted model that sets none."""
        return self.context_tokens or (LOCAL_CONTEXT_TOKENS if self.is_local else None)

    @property
    def output_limit(self) -> int:
        default = min(OUTPUT_TOKENS, self.window // 4) if self.window else OUTPUT_TOKENS
        return self.max_output_tokens or default


def _shown(value: Any) -> str:
    """Returns a number or a short word as it is, and a digest of any other value, which may be
    private.
    """
    text = json.dumps(value, sort_keys=True, default=str).strip('"').removesuffix(".0")
    is_plain = re.fullmatch(r"[a-z]{1,8}|-?[\d.]{1,12}", text)
    return text if is_plain else hashlib.sha256(text.encode()).hexdigest()[:8]


class Budget(Section):
    usd_per_day: NonNegativeFloat = 5.0
    """The most dollars that may be spent in one UTC day, on all models and paid
    searches together.
    """
    usd_per_strategy_per_day: NonNegativeFloat | None = None
    """The most dollars that any one strategy may spend in one UTC day. If unset, strategies have no
    cap of their own.
    """
    unpriced_usd_per_million: PositiveFloat = 10.0
    """The price in dollars of a million tokens that is counted against the spending caps when a
    model's real price is unknown.
    """


class Die(Section):
    """Settings for the weighted random draw that picks who forecasts at each turn of a strategy."""

    seed: int = 0
    """The seed of the die, the random draw that picks which model or other entrant answers at each
    turn of a strategy. The same seed and turn always give the same random number.
    """
    target_usd_per_call: PositiveFloat | None = None
    """In the random draw of who forecasts, each entrant's weight is this cost divided by its own
    cost per call, so cheaper ones are drawn more often. If unset, it is the geometric mean of the
    entrants' costs.
    """
    min_weight: float = Field(default=0.1, gt=0, le=1)
    """The least weight in the draw of who forecasts, however expensive an entrant is."""
    max_weight: float = Field(default=10.0, ge=1)
    """The greatest weight in the draw of who forecasts, however cheap an entrant is."""


class Electricity(Section):
    watts: PositiveFloat = 68.0
    """The power in watts that your machine draws while it runs a local model. It is used to work
    out that model's cost.
    """
    usd_per_kwh: PositiveFloat = 0.13
    """The price of your electricity, in dollars per kilowatt-hour."""
