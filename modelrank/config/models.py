"""Settings for the model pool and the money it may spend."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from modelrank.config.section import Section, Url, Variable

LOCAL_CONTEXT_TOKENS = 8192
# Enough to reason and then answer. `init` writes it. It is no default, since that would raise
# the bills of settings that were written without it.
REASONING_OUTPUT_TOKENS = 32_000


class ModelSettings(Section):
    name: str = Field(min_length=1, max_length=100)
    model: str = Field(min_length=1)
    # False keeps it off the die and the boards, as a member of recipes alone.
    compete: bool = True
    api_base: Url | None = None
    api_key_env: Variable | None = None
    input_usd_per_million: NonNegativeFloat | None = None
    output_usd_per_million: NonNegativeFloat | None = None
    cached_input_usd_per_million: NonNegativeFloat | None = None
    proxy: bool | None = None
    local: bool | None = None
    tokens_per_second: PositiveFloat | None = None
    context_tokens: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    response_format: Literal["json_schema", "json_object", "none"] = "json_schema"
    timeout_seconds: PositiveFloat = 180
    attempts: int = Field(default=3, ge=1, le=10)
    usd_per_day: NonNegativeFloat | None = None
    params: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _prices_come_in_pairs(self) -> Self:
        if (self.input_usd_per_million is None) != (self.output_usd_per_million is None):
            raise ValueError("needs both input_usd_per_million and output_usd_per_million.")
        return self

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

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
            return self.is_ollama or self.tokens_per_second is not None
        return self.local

    @property
    def is_proxied(self) -> bool:
        return self.provider == "litellm_proxy" if self.proxy is None else self.proxy

    @property
    def window(self) -> int | None:
        """The context window in tokens, where it is small enough to matter."""
        return self.context_tokens or (LOCAL_CONTEXT_TOKENS if self.is_local else None)

    @property
    def output_limit(self) -> int:
        return self.max_output_tokens or (min(4096, self.window // 4) if self.window else 4096)


class Budget(Section):
    usd_per_day: NonNegativeFloat = 5.0
    usd_per_strategy_per_day: NonNegativeFloat | None = None
    unpriced_usd_per_million: PositiveFloat = 10.0


class Die(Section):
    seed: int = 0
    target_usd_per_call: PositiveFloat | None = None
    min_weight: float = Field(default=0.1, gt=0, le=1)
    max_weight: float = Field(default=10.0, ge=1)


class Electricity(Section):
    watts: PositiveFloat = 68.0
    usd_per_kwh: PositiveFloat = 0.13
