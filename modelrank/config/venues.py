"""Settings for acting outside. A venue is off unless its table is there."""

from pydantic import Field, NonNegativeFloat

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section, Source, Variable


class VenueSettings(Source):
    entrant: str = Field(min_length=1)
    """The model or entrant that acts there."""
    submit: bool = False
    """Whether to send. If not, Metaculus's answers are kept and Manifold's orders are dry runs."""
    schedule: Schedule = "every 1m"
    """When the outbox is worked."""
    requests_per_second: float = Field(default=1.0, ge=0.1)
    """At most."""


class MetaculusSettings(VenueSettings):
    token_env: Variable = "METACULUS_TOKEN"
    """The variable that holds the bot's token."""
    tournaments: tuple[str | int, ...] = Field(min_length=1)
    """Ids or slugs."""
    schedule: Schedule = "every 5m"
    """When new questions are looked for."""


class ManifoldSettings(VenueSettings):
    api_key_env: Variable = "MANIFOLD_API_KEY"
    """The variable that holds the account's key."""
    mana_per_day: NonNegativeFloat = 200.0
    """The most that orders spend in a UTC day."""


class Venues(Section):
    metaculus: MetaculusSettings | None = None
    manifold: ManifoldSettings | None = None

    @property
    def enabled(self) -> dict[str, VenueSettings]:
        return {name: own for name, own in self if own and own.enabled}
