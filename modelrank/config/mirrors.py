"""Settings for mirrored markets, which follow the prices and outcomes of other exchanges."""

from typing import Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section, Share, Source


class Mirror(Source):
    """The settings for mirroring one exchange, which means copying its markets and their prices.

    Its filters only choose which markets are opened. An opened market is followed to its end.
    """

    min_volume: NonNegativeFloat = 10_000.0
    """The least trading volume, in the exchange's own unit, that a market needs to be copied."""
    max_days: float = Field(default=90.0, gt=0, le=36_500)
    """A market is copied here only if its trading ends within this many days."""
    min_hours: float = Field(default=1.0, ge=0, le=24 * 365)
    """A market is not copied or traded within this many hours of its close, since its result can
    often be watched by then. A game is instead traded until play starts.
    """
    max_spread: Share = 0.2
    """The widest gap between the best ask and the best bid at which a market is copied. 0.2 means
    20 percentage points.
    """
    max_markets: NonNegativeInt = 10_000
    """The most markets from this exchange that are open here at one time."""
    whole_events: bool = True
    """Whether to copy every market of a question that has several, such as one for each
    candidate, even the thinly traded ones.
    """
    requests_per_second: float | None = Field(default=None, ge=0.1)
    """The most requests per second that are sent to this exchange. If unset, it is 20 for
    Polymarket, 5 for Kalshi and 7 for Manifold.
    """
    timeout_seconds: float = Field(default=20.0, gt=0, le=600)
    """How long to wait for each request to this exchange."""


class RestrictedMirror(Mirror):
    """An exchange whose terms may bar copying its markets. It is off until the user turns it on."""

    enabled: bool = False
    """Whether this exchange's markets are copied here. It is off by default because [its
    terms](services.md) may bar that. Setting `url` also turns it on.
    """

    @model_validator(mode="before")
    @classmethod
    def _a_url_turns_it_on(cls, table: Any) -> Any:
        return {"enabled": True, **table} if isinstance(table, dict) and table.get("url") else table


class ManifoldMirror(RestrictedMirror):
    min_volume: NonNegativeFloat = 1000.0
    """The least trading volume, in Manifold's mana, that a market needs to be copied."""


class Mirrors(Section):
    schedule: Schedule = "every 10m"
    """How often prices and outcomes are fetched from the exchanges whose markets are mirrored
    (copied here). Keep the interval well under `exchange.max_price_age_minutes`.
    """
    prefer_days: float = Field(default=30.0, ge=0, le=36_500)
    """When there is not room to copy every market, those that close within this many days come
    first.
    """
    watch_days: float = Field(default=14.0, ge=0, le=3650)
    """For how many days after a copied market is paid out its exchange is still checked for a
    changed outcome.
    """
    polymarket: Mirror = Field(default_factory=Mirror)
    kalshi: RestrictedMirror = Field(default_factory=RestrictedMirror)
    manifold: ManifoldMirror = Field(default_factory=ManifoldMirror)
