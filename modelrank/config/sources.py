"""Settings for public data services."""

from modelrank.config.section import Section


class Sources(Section):
    pass
