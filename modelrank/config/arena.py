"""Settings for the catalyst arena."""

from modelrank.config.section import Section


class Arena(Section):
    pass
