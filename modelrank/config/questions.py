"""Settings for generating and resolving markets."""

from modelrank.config.section import Section


class Questions(Section):
    pass
