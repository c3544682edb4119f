"""Settings for mirrored markets."""

from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section, Share, Source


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
    whole_events: bool = True
    """Open every leg of an event, thinly traded ones too."""
    requests_per_second: float | None = Field(default=None, ge=0.1)
    """Else 20 for Polymarket, 5 for Kalshi and 7 for Manifold."""
    timeout_seconds: float = Field(default=20.0, gt=0, le=600)
    """For each request."""


class RestrictedMirror(Mirror):
    """A service whose terms may bar this use. It stays off until the settings ask for it."""

    enabled: bool = False
    """A `url` turns it on too."""

    @model_validator(mode="before")
    @classmethod
    def _a_url_turns_it_on(cls, table: Any) -> Any:
        return {"enabled": True, **table} if isinstance(table, dict) and table.get("url") else table


class ManifoldMirror(RestrictedMirror):
    min_volume: NonNegativeFloat = 1000.0
    """In mana."""


class Mirrors(Section):
    schedule: Schedule = "every 10m"
    """Keep it well under `exchange.max_price_age_minutes`."""
    prefer_days: float = Field(default=30.0, ge=0, le=36_500)
    """Markets that close this soon are opened first."""
    watch_days: float = Field(default=14.0, ge=0, le=3650)
    """How long after a payout a reversal is noticed."""
    polymarket: Mirror = Field(default_factory=Mirror)
    kalshi: RestrictedMirror = Field(default_factory=RestrictedMirror)
    manifold: ManifoldMirror = Field(default_factory=ManifoldMirror)
