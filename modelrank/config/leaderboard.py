"""Settings for the leaderboard: its ranks, its snapshots, and the model that it recommends."""

from pydantic import Field

from modelrank.config.schedule import Schedule
from modelrank.config.section import Section


class Leaderboard(Section):
    schedule: Schedule = "every 1h"
    """How often `modelrank run` stores a snapshot of the leaderboard: an interval, or a cron line
    in UTC.
    """
    min_groups: int = Field(default=30, ge=2)
    """How many resolved groups of related markets a model or bot needs to be ranked. With fewer, it
    is shown as too early to judge.
    """
    skill_per_doubling: float = Field(default=0.001, ge=0, le=1)
    """How much more skill an entrant must show, for each doubling of its cost, to be [the
    pick](method.md#the-pick), the recommended entrant. Skill is the market's Brier score minus the
    entrant's. At 0, the pick ignores cost.
    """
