"""Settings for the price grid."""

from modelrank.config.section import Section


class Grid(Section):
    pass
