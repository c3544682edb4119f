"""Settings for alerts, health and reconciling spend."""

from modelrank.config.section import Section


class Operations(Section):
    pass
