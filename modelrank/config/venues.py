"""Settings for venues, the outside sites where an entrant posts forecasts or places orders.

A venue is off unless the settings file has a table for it.
"""

from pydantic import Field, NonNegativeFloat

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section, Source, Variable


class VenueSettings(Source):
    entrant: str = Field(min_length=1)
    """The name of the model or entrant whose forecasts are used on this site."""
    submit: bool = False
    """Whether anything is really sent to the site. If false, answers for Metaculus are only stored,
    and orders for Manifold are only dry runs.
    """
    schedule: Schedule = "every 1m"
    """How often the forecasts or orders that are waiting are sent to the site: an interval, or a
    cron line in UTC.
    """
    requests_per_second: float = Field(default=1.0, ge=0.1)
    """The most requests per second that are sent to the site."""


class MetaculusSettings(VenueSettings):
    token_env: Variable = "METACULUS_TOKEN"
    """The environment variable that holds the token of your Metaculus bot account."""
    tournaments: tuple[str | int, ...] = Field(min_length=1)
    """The Metaculus tournaments whose questions are answered, each given by its id or by the name
    in its address.
    """
    schedule: Schedule = "every 5m"
    """How often Metaculus is checked for new questions, and waiting answers are sent."""


class ManifoldSettings(VenueSettings):
    api_key_env: Variable = "MANIFOLD_API_KEY"
    """The environment variable that holds the API key of your Manifold account."""
    mana_per_day: NonNegativeFloat = 200.0
    """The most mana, Manifold's play money, that your orders may spend in one UTC day."""


class Venues(Section):
    metaculus: MetaculusSettings | None = None
    manifold: ManifoldSettings | None = None

    @property
    def enabled(self) -> dict[str, VenueSettings]:
        return {name: own for name, own in self if own and own.enabled}
