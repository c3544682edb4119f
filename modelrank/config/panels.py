"""Settings for panels, in which every entrant answers a market when it is first reviewed."""

from datetime import datetime, timedelta

from pydantic import Field

from modelrank.config.section import Section, Share

# Outside these prices nearly every entrant just repeats the price, so a panel would tell little.
LOWEST_PRICE = 0.02
HIGHEST_PRICE = 0.98


class Panels(Section):
    enabled: bool = True
    """Whether to hold [panels](method.md#panels): when a market is first reviewed, every entrant
    answers it, so that all can be compared on the same questions. Panels stay within the daily
    budget.
    """
    horizon_days: float = Field(default=30.0, gt=0, le=36_500)
    """A market gets a panel only if it closes within this many days. In a replay, any market that
    closes before the recorded data ends also qualifies.
    """
    budget_share: Share = 0.5
    """The largest share of `budget.usd_per_day` that panels may spend."""

    def takes(self, price: float, closes_at: datetime | None, now: datetime) -> bool:
        """Returns whether a market that has had no panel gets one at this review."""
        is_near = closes_at is not None and closes_at <= self.furthest_close(now)
        return self.enabled and is_near and LOWEST_PRICE <= price <= HIGHEST_PRICE

    def furthest_close(self, now: datetime) -> datetime:
        return now + timedelta(days=self.horizon_days)


class ReplayPanels(Panels):
    """Panel settings for a replay, where any market that closes within the tape is near enough.

    `horizon_days` exists to spare a live user a long wait for outcomes, which a replay does not
    have.
    """

    tape_end: datetime

    def furthest_close(self, now: datetime) -> datetime:
        return max(super().furthest_close(now), self.tape_end)
