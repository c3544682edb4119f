"""Settings for intervals and snapshots."""

from pydantic import Field

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section


class Leaderboard(Section):
    schedule: Schedule = "every 1h"
    """When the fleet stores a snapshot."""
    min_groups: int = Field(default=30, ge=2)
    """Resolved groups below which an entrant is too early."""
