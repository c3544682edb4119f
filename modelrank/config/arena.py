"""Settings for the catalyst arena."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from modelrank.config.section import Section


class ResearchOptions(Section):
    """One model's exceptions. "auto" is the most that it is known to offer."""

    search: Literal["auto", "provider", "exa", "none"] = "auto"
    """`auto` is the most that it is known to offer."""
    reasoning: Literal["auto", "max", "xhigh", "high", "medium", "low", "none"] = "auto"
    """`none` sends no level."""
    usd_per_search: NonNegativeFloat | None = None
    """The provider's fee, if not the listed one."""


class Arena(Section):
    enabled: bool = True
    """Whether `run` predicts and fetches actuals."""
    panel: tuple[str, ...] = ()
    """Names of models; else all."""
    lead_hours: float = Field(default=24.0, gt=0, le=24 * 365)
    """How long before an event it is asked."""
    max_searches: int = Field(default=10, ge=0, le=10)
    """For one prediction."""
    max_rounds: int = Field(default=4, ge=1, le=4)
    """Of searching."""
    max_output_tokens: PositiveInt = 32_000
    """For hosted models that set none, since reasoning at its highest is long."""
    timeout_seconds: float = Field(default=900.0, gt=0, le=3600)
    """For models that set none."""
    fetch_actuals_for_days: int = Field(default=120, ge=0, le=3650)
    """After the event."""
    models: dict[str, ResearchOptions] = Field(default_factory=dict)
