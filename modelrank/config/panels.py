"""Settings for panels."""

from datetime import datetime, timedelta

from pydantic import Field

from modelrank.config.section import Section, Share

# Outside these prices, nearly every answer is the price, and tells little.
LOWEST_PRICE = 0.02
HIGHEST_PRICE = 0.98


class Panels(Section):
    enabled: bool = True
    """Every entrant answers a market's first review, within the day's cap."""
    horizon_days: float = Field(default=30.0, gt=0, le=36_500)
    """The furthest close that gets a panel. In a replay, any close within the tape does too."""
    budget_share: Share = 0.5
    """The most of a day's cap that panels take."""

    def takes(self, price: float, closes_at: datetime | None, now: datetime) -> bool:
        """Whether a market that has had no panel gets one at this review."""
        is_near = closes_at is not None and closes_at <= self.furthest_close(now)
        return self.enabled and is_near and LOWEST_PRICE <= price <= HIGHEST_PRICE

    def furthest_close(self, now: datetime) -> datetime:
        return now + timedelta(days=self.horizon_days)


class ReplayPanels(Panels):
    """The horizon spares a live user a long wait. A replay waits for no close within its tape."""

    tape_end: datetime

    def furthest_close(self, now: datetime) -> datetime:
        return max(super().furthest_close(now), self.tape_end)
