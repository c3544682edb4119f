"""Settings for the pick, the ranks and snapshots."""

from pydantic import Field

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section


class Leaderboard(Section):
    schedule: Schedule = "every 1h"
    """When the fleet stores a snapshot."""
    min_groups: int = Field(default=30, ge=2)
    """Resolved groups below which an entrant is too early."""
    skill_per_doubling: float = Field(default=0.001, ge=0, le=1)
    """The skill that the pick wants for each doubling of the bill. At 0, it ignores cost."""
