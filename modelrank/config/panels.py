"""Settings for panels, in which every model and bot answers a market when it is first asked."""

from datetime import datetime, timedelta

from pydantic import Field

from modelrank.config.section import Section, Share

# A market is put to all models only between these prices. Outside them nearly every model just
# repeats the price, so comparing the answers would tell little.
LOWEST_PRICE = 0.02
HIGHEST_PRICE = 0.98


class Panels(Section):
    enabled: bool = True
    """Whether to hold [panels](method.md#panels): when a market is first reviewed, every entrant
    answers it, so that all can be compared on the same questions. Panels stay within the daily
    budget.
    """
    horizon_days: float = Field(default=30.0, gt=0, le=36_500)
    """A market is put to every entrant (a panel) only if it closes within this many days. In a
    replay, any market that closes before the recorded data ends also qualifies.
    """
    budget_share: Share = 0.5
    """The largest share of `budget.usd_per_day` that may be spent on panels, in which every entrant
    answers the same markets.
    """

    def takes(self, price: float, closes_at: datetime | None, now: datetime) -> bool:
        """Returns whether a market with this price and close should be put to every model."""
        is_near = closes_at is not None and closes_at <= self.furthest_close(now)
        return self.enabled and is_near and LOWEST_PRICE <= price <= HIGHEST_PRICE

    def furthest_close(self, now: datetime) -> datetime:
        return now + timedelta(days=self.horizon_days)


class ReplayPanels(Panels):
    """The settings, in a replay, for which markets are put to every model.

    Any market that closes by `tape_end`, the end of the recorded data, is soon enough. The limit of
    `horizon_days` spares a live user a long wait for outcomes, and a replay has no such wait.
    """

    tape_end: datetime

    def furthest_close(self, now: datetime) -> datetime:
        return max(super().furthest_close(now), self.tape_end)
