"""Settings for the catalyst arena, in which models research and predict scheduled events."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from modelrank.config.section import Section


class ResearchOptions(Section):
    """One model's overrides of how it searches and reasons in the arena."""

    search: Literal["auto", "provider", "exa", "none"] = "auto"
    """How this model searches the web: with its `provider`'s own search, with `exa`, or not at all
    (`none`). `auto` takes the best that the model is known to offer.
    """
    reasoning: Literal["auto", "max", "xhigh", "high", "medium", "low", "none"] = "auto"
    """The reasoning effort to ask of this model. `auto` is the highest that it is known to offer,
    and `none` sends no level.
    """
    usd_per_search: NonNegativeFloat | None = None
    """The provider's fee for one web search, in dollars. Set it if the listed fee is wrong."""


class Arena(Section):
    enabled: bool = True
    """Whether `modelrank run` has models predict the [arena's](arena.md) scheduled events, and
    fetches the real outcomes.
    """
    panel: tuple[str, ...] = ()
    """The names of the `[[models]]` that predict the arena's events. If empty, all competing models
    do.
    """
    lead_hours: float = Field(default=24.0, gt=0, le=24 * 365)
    """How many hours before an event the models are asked to predict it."""
    max_searches: int = Field(default=10, ge=0, le=10)
    """The most web searches that a model may make for one prediction."""
    max_rounds: int = Field(default=4, ge=1, le=4)
    """The most rounds of searching for one prediction. A round may hold several searches."""
    max_output_tokens: PositiveInt = 32_000
    """The longest reply in the arena, in tokens, for a hosted model that sets no
    `max_output_tokens` of its own. It is large because reasoning at the highest effort is long.
    """
    timeout_seconds: float = Field(default=900.0, gt=0, le=3600)
    """How long to wait for one request in the arena, for a model that sets no `timeout_seconds` of
    its own.
    """
    fetch_actuals_for_days: int = Field(default=120, ge=0, le=3650)
    """For how many days after an event its real outcome is looked up in public sources."""
    models: dict[str, ResearchOptions] = Field(default_factory=dict)
