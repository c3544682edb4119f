"""Settings for acting outside. A venue is off unless its table is there."""

from pydantic import Field, NonNegativeFloat

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section, Source, Variable


class VenueSettings(Source):
    entrant: str = Field(min_length=1)
    submit: bool = False
    schedule: Schedule = "every 1m"
    requests_per_second: float = Field(default=1.0, ge=0.1)


class MetaculusSettings(VenueSettings):
    token_env: Variable = "METACULUS_TOKEN"
    tournaments: tuple[str | int, ...] = Field(min_length=1)
    schedule: Schedule = "every 5m"


class ManifoldSettings(VenueSettings):
    api_key_env: Variable = "MANIFOLD_API_KEY"
    mana_per_day: NonNegativeFloat = 200.0


class Venues(Section):
    metaculus: MetaculusSettings | None = None
    manifold: ManifoldSettings | None = None

    @property
    def enabled(self) -> dict[str, VenueSettings]:
        return {name: own for name, own in self if own and own.enabled}
