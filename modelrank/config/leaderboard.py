"""Settings for intervals and snapshots."""

from modelrank.config.section import Section


class Leaderboard(Section):
    pass
