"""Settings for the model pool and the money it may spend."""

import hashlib
import json
import re
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from modelrank.config.dates import Dated
from modelrank.config.section import Section, Url, Variable

LOCAL_CONTEXT_TOKENS = 8192
# Enough for a model to reason and then answer.
OUTPUT_TOKENS = 32_000

# These `params` say how a model is reached, and do not shape its answers.
_OF_TRANSPORT = re.compile(
    r"(api|aws|azure|vertex)_.*|(extra_)?headers|(max|num)_retries|timeout|metadata|user|keep_alive"
)


class ModelSettings(Dated):
    name: str = Field(min_length=1, max_length=100)
    """Its name on the boards. Pointing it at another `model` starts a new record."""
    model: str = Field(min_length=1)
    """Any LiteLLM id."""
    compete: bool = True
    """False keeps it off the die and the boards, as a member of entrants alone."""
    api_base: Url | None = None
    """Another address. The provider's key is sent there only if `api_key_env` names it."""
    api_key_env: Variable | None = None
    """The variable that holds its key, if not the provider's usual one."""
    input_usd_per_million: NonNegativeFloat | None = None
    """Its price, in place of LiteLLM's list. Give the output price too."""
    output_usd_per_million: NonNegativeFloat | None = None
    """Likewise."""
    cached_input_usd_per_million: NonNegativeFloat | None = None
    """The price of cached tokens, if not the input price."""
    proxy: bool | None = None
    """It is behind a LiteLLM proxy, as `litellm_proxy/` ids are."""
    local: bool | None = None
    """It is charged for electricity, as are Ollama's models, but for its cloud's, and any other
    with `tokens_per_second`."""
    tokens_per_second: PositiveFloat | None = None
    """A local model's throughput, which `doctor` measures. Without it the cost is unknown."""
    context_tokens: PositiveInt | None = None
    """Its window; 8,192 if local. Evidence is cut to the smallest in the pool."""
    max_output_tokens: PositiveInt | None = None
    """The longest reply, reasoning included. Else 32,000, or less where LiteLLM's list, a quarter
    of the window or a low cap requires. A cut reply is paid for, and not asked for again."""
    response_format: Literal["json_schema", "json_object", "none"] = "json_schema"
    """One that is refused steps down to the next, until `doctor` tries again."""
    timeout_seconds: PositiveFloat = 900
    """For each whole request. A reply over 5 MB is refused too."""
    attempts: int = Field(default=3, ge=1, le=10)
    """Requests for one call, while it meets a time-out, a 429 or a 5xx."""
    usd_per_day: NonNegativeFloat | None = None
    """Its own cap."""
    params: dict[str, Any] = Field(default_factory=dict)
    """More arguments for LiteLLM, such as `{ reasoning_effort = "low" }`. A change to those
    that shape an answer starts a new record."""

    @model_validator(mode="after")
    def _prices_come_in_pairs(self) -> Self:
        if (self.input_usd_per_million is None) != (self.output_usd_per_million is None):
            raise ValueError("needs both input_usd_per_million and output_usd_per_million.")
        return self

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def setup(self) -> str:
        """The `params` that shape its answers, in words that may be shown to anyone."""
        shaping = sorted(name for name in self.params if not _OF_TRANSPORT.fullmatch(name))
        return ", ".join(f"{name}={_shown(self.params[name])}" for name in shaping)

    @property
    def is_ollama(self) -> bool:
        return self.provider in ("ollama", "ollama_chat")

    @property
    def service(self) -> str:
        """The name that `run.calls_per_provider` knows it by."""
        return "ollama" if self.is_ollama else self.provider

    @property
    def is_local(self) -> bool:
        if self.local is None:
            if self.is_ollama:
                return not self.model.endswith(("-cloud", ":cloud"))
            return self.tokens_per_second is not None
        return self.local

    def as_hosted(self) -> Self:
        """For a model that was taken for local, but whose replies come from elsewhere."""
        return self.model_copy(update={"local": False, "context_tokens": self.window})

    @property
    def is_proxied(self) -> bool:
        return self.provider == "litellm_proxy" if self.proxy is None else self.proxy

    @property
    def window(self) -> int | None:
        """The context window in tokens, where it is small enough to matter."""
        return self.context_tokens or (LOCAL_CONTEXT_TOKENS if self.is_local else None)

    @property
    def output_limit(self) -> int:
        default = min(OUTPUT_TOKENS, self.window // 4) if self.window else OUTPUT_TOKENS
        return self.max_output_tokens or default


def _shown(value: Any) -> str:
    """A number or a short word as it is, and anything else as a digest, since it may be private."""
    text = json.dumps(value, sort_keys=True, default=str).strip('"').removesuffix(".0")
    is_plain = re.fullmatch(r"[a-z]{1,8}|-?[\d.]{1,12}", text)
    return text if is_plain else hashlib.sha256(text.encode()).hexdigest()[:8]


class Budget(Section):
    usd_per_day: NonNegativeFloat = 5.0
    """The cap on all spend in a UTC day."""
    usd_per_strategy_per_day: NonNegativeFloat | None = None
    """The cap for each strategy."""
    unpriced_usd_per_million: PositiveFloat = 10.0
    """What the caps count for tokens of unknown price."""


class Die(Section):
    seed: int = 0
    """With the wakeup's id, it decides each roll."""
    target_usd_per_call: PositiveFloat | None = None
    """The cost that has weight 1; else the pool's geometric mean."""
    min_weight: float = Field(default=0.1, gt=0, le=1)
    """The least weight of an entrant."""
    max_weight: float = Field(default=10.0, ge=1)
    """The greatest."""


class Electricity(Section):
    watts: PositiveFloat = 68.0
    """What a local model draws."""
    usd_per_kwh: PositiveFloat = 0.13
    """What power costs."""
