"""Settings for intervals and snapshots."""

from pydantic import Field

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section


class Leaderboard(Section):
    schedule: Schedule = "every 1h"
    min_groups: int = Field(default=30, ge=2)
