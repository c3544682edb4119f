"""Settings for what a model may read."""

from modelrank.config.section import Section


class Evidence(Section):
    pass
