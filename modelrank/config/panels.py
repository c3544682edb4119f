"""Settings for panels."""

from pydantic import Field

from modelrank.config.section import Section, Share


class Panels(Section):
    # Off unless the settings say so, since panels raise the bill. `init` turns them on.
    enabled: bool = False
    horizon_days: float = Field(default=30.0, gt=0, le=36_500)
    budget_share: Share = 0.5
