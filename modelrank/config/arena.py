"""Settings for the catalyst arena."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from modelrank.config.section import Section


class ResearchOptions(Section):
    """One model's exceptions. "auto" is the most that it is known to offer."""

    search: Literal["auto", "provider", "exa", "none"] = "auto"
    reasoning: Literal["auto", "max", "xhigh", "high", "medium", "low", "none"] = "auto"
    usd_per_search: NonNegativeFloat | None = None


class Arena(Section):
    enabled: bool = True
    panel: tuple[str, ...] = ()
    lead_hours: float = Field(default=24.0, gt=0, le=24 * 365)
    max_searches: int = Field(default=10, ge=0, le=10)
    max_rounds: int = Field(default=4, ge=1, le=4)
    # For models that set none of their own: reasoning at its highest is long and slow.
    max_output_tokens: PositiveInt = 32_000
    timeout_seconds: float = Field(default=900.0, gt=0, le=3600)
    fetch_actuals_for_days: int = Field(default=120, ge=0, le=3650)
    models: dict[str, ResearchOptions] = Field(default_factory=dict)
