"""Settings for panels."""

from datetime import datetime, timedelta

from pydantic import Field

from modelrank.config.section import Section, Share

# Outside these prices, nearly every answer is the price, and tells little.
LOWEST_PRICE = 0.02
HIGHEST_PRICE = 0.98


class Panels(Section):
    # Off unless the settings say so, since panels raise the bill. `init` turns them on.
    enabled: bool = False
    horizon_days: float = Field(default=30.0, gt=0, le=36_500)
    budget_share: Share = 0.5

    def takes(self, price: float, closes_at: datetime | None, now: datetime) -> bool:
        """Whether a market that has had no panel gets one at this review."""
        is_near = closes_at is not None and closes_at <= now + timedelta(days=self.horizon_days)
        return self.enabled and is_near and LOWEST_PRICE <= price <= HIGHEST_PRICE
