"""Settings for mirrored markets."""

from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section, Share, Source

KALSHI_TERMS = (
    "Kalshi is mirrored by default in this home, but its Developer Agreement is reported to bar "
    "storing its data and benchmarking with it. Read it, then set enabled = false or true under "
    "[mirrors.kalshi] in modelrank.toml."
)


class Mirror(Source):
    """The filters choose which markets are opened. An opened market is followed to its end."""

    min_volume: NonNegativeFloat = 10_000.0
    """In the service's own unit."""
    max_days: float = Field(default=90.0, gt=0, le=36_500)
    """The most time until trading ends."""
    min_hours: float = Field(default=1.0, ge=0, le=24 * 365)
    """The least. Nearer its close, a market's result can be watched, so it is not traded."""
    max_spread: Share = 0.2
    """Ask less bid."""
    max_markets: NonNegativeInt = 10_000
    """Open at one time."""
    whole_events: bool = False
    """Open every leg of an event. This sends more requests, so only `init` turns it on."""
    requests_per_second: float | None = Field(default=None, ge=0.1)
    """Else 20 for Polymarket, 5 for Kalshi and 7 for Manifold."""
    timeout_seconds: float = Field(default=20.0, gt=0, le=600)
    """For each request."""


class ManifoldMirror(Mirror):
    """Off until asked for, because Manifold's terms bar unapproved commercial or competing use."""

    enabled: bool = False
    """A `url` turns it on too."""
    min_volume: NonNegativeFloat = 1000.0
    """In mana."""

    @model_validator(mode="before")
    @classmethod
    def _a_url_turns_it_on(cls, table: Any) -> Any:
        return {"enabled": True, **table} if isinstance(table, dict) and table.get("url") else table


class Mirrors(Section):
    schedule: Schedule = "every 10m"
    """Keep it well under `exchange.max_price_age_minutes`."""
    prefer_days: float = Field(default=30.0, ge=0, le=36_500)
    """Markets that close this soon are opened first."""
    watch_days: float = Field(default=14.0, ge=0, le=3650)
    """How long after a payout a reversal is noticed."""
    polymarket: Mirror = Field(default_factory=Mirror)
    kalshi: Mirror = Field(default_factory=Mirror)
    manifold: ManifoldMirror = Field(default_factory=ManifoldMirror)

    @property
    def kalshi_is_on_unasked(self) -> bool:
        """True of homes from before `init` turned it off, which must keep their markets."""
        return "enabled" not in self.kalshi.model_fields_set
