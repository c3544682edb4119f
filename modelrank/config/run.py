"""Settings for the live fleet and its workers."""

from modelrank.config.section import Section


class Run(Section):
    pass
